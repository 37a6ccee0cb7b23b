"""Replace a command's files in a folder together, and leave everything else there alone."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cogdiag.data import refuse_overwrite
from cogdiag.data.scratch import scratch, turn
from cogdiag.data.writing import cannot_write
from cogdiag.errors import InputError

# Names the files in a folder that an earlier run of the same command wrote.
Earlier = Callable[[Path], Collection[str]]


def if_all_present(*names: str) -> Earlier:
    """Know an earlier run by its whole set of files."""
    return lambda folder: names if all((folder / name).is_file() for name in names) else ()


def require_room(
    folder: Path, names: Iterable[str], earlier: Earlier, inputs: Iterable[Path | None] = ()
) -> None:
    """Refuse to write `names` over an input, or over any file that `earlier` does not name."""
    folder, names = folder.expanduser(), list(names)
    with ExitStack() as stack:
        try:
            if not folder.is_dir():  # whatever appears there meanwhile is checked on writing
                return
            stack.enter_context(turn(folder))  # another run may be moving its files in
        except OSError as error:
            raise cannot_write(folder, error) from error
        _own_files(folder, names, earlier, inputs)


def _own_files(
    folder: Path, names: list[str], earlier: Earlier, inputs: Iterable[Path | None]
) -> Collection[str]:
    """The `earlier` files, if no others are in the way of `names`."""
    refuse_overwrite([folder / name for name in names], inputs)
    own = earlier(folder)
    if foreign := [name for name in names if name not in own and (folder / name).exists()]:
        raise InputError(
            f"{folder / foreign[0]} would be overwritten, and is not from an earlier run of this "
            "kind. Choose another folder, or move that file."
        )
    return own


@contextmanager
def replacing_files(
    folder: Path, earlier: Earlier, *, inputs: Collection[Path] = (), record: str = ""
) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files take their places in `folder`.

    The `earlier` files go at the same time, unless they are among the `inputs`. The `record`, by
    which `earlier` knows the others, goes last and comes first, so no kill leaves them without it.
    """
    folder = folder.expanduser()
    try:
        with ExitStack() as undo:
            _make_folder(folder, undo)
            with scratch(folder) as new:
                yield new
                written = [path for path in new.rglob("*") if path.is_file()]
                names = sorted(path.relative_to(new).as_posix() for path in written)
                with turn(folder) as old:
                    own = _own_files(folder, names, earlier, inputs)
                    going = [name for name in own if _can_go(folder / name, inputs)]
                    going.sort(key=lambda name: name == record)
                    names.sort(key=lambda name: name != record)
                    _move(
                        [(folder / name, old / name) for name in going]
                        + [(new / name, folder / name) for name in names]
                    )
            undo.pop_all()
    except OSError as error:
        raise cannot_write(error.filename or folder, error) from error


def _can_go(path: Path, inputs: Collection[Path]) -> bool:
    return path.is_file() and not any(each.exists() and path.samefile(each) for each in inputs)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for missing in [each for each in (*reversed(folder.parents), folder) if not each.exists()]:
        missing.mkdir(parents=True, exist_ok=True)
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
