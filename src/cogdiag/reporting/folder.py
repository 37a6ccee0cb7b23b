"""Replace a set of files in a folder together, and leave everything else there alone."""

import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cogdiag.data import refuse_overwrite
from cogdiag.data.writing import cannot_write


@contextmanager
def replacing_files(
    folder: Path, *, outdated: Iterable[str] = (), inputs: Collection[Path] = ()
) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files take their places in `folder`.

    The `outdated` files go at the same time, unless they are among the `inputs`.
    """
    folder = folder.expanduser()
    try:
        with ExitStack() as undo:
            _make_folder(folder, undo)
            with _scratch(folder) as scratch:
                new, old = scratch / "new", scratch / "old"
                new.mkdir()
                yield new
                names = sorted(path.relative_to(new) for path in new.rglob("*") if path.is_file())
                refuse_overwrite([folder / each for each in names], inputs)
                gone = [Path(each) for each in outdated if not _is_among(folder / each, inputs)]
                present = [each for each in sorted({*names, *gone}) if (folder / each).is_file()]
                _move(
                    [(folder / each, old / each) for each in present]
                    + [(new / each, folder / each) for each in names]
                )
            undo.pop_all()
    except OSError as error:
        raise cannot_write(error.filename or folder, error) from error


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    # Not tempfile's: its folders are private, and on Windows files stay so when they move out.
    scratch = folder / f".cogdiag-{secrets.token_hex(4)}"
    scratch.mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _is_among(path: Path, inputs: Collection[Path]) -> bool:
    return path.exists() and any(each.exists() and path.samefile(each) for each in inputs)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for missing in [each for each in (*reversed(folder.parents), folder) if not each.exists()]:
        missing.mkdir(exist_ok=True)
        undo.callback(_remove_if_empty, missing)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _move(moves: list[tuple[Path, Path]]) -> None:
    """Make all of these moves, or none: a spreadsheet may have locked one of the files."""
    with ExitStack() as undo:
        for source, target in moves:
            _make_folder(target.parent, undo)
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
