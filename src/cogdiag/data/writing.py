"""Writing files that are whole, spare the inputs and are safe to open in a spreadsheet."""

import codecs
import csv
import io
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa

from cogdiag.data.cells import texts
from cogdiag.data.scratch import scratch
from cogdiag.data.tables.files import PathLike
from cogdiag.errors import CogdiagError, InputError

_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NEEDS_QUOTES = r'[",\r\n]'
_PLAIN_HEADINGS = {"-2LL": "deviance"}  # ours that would need an apostrophe
_ROWS_AT_ONCE = 50_000


def refuse_overwrite(outputs: PathLike | Iterable[PathLike | None], inputs: Any) -> None:
    """Raise an `InputError` if an input, another output or a folder is in an output's way.

    Parameters
    ----------
    outputs, inputs
        Paths. Entries of any other kind, such as frames or None, are passed over.
    """
    sources, taken = _paths(inputs), set[Path]()
    for output in _paths(outputs):
        _require_room(output)
        if (target := output.resolve()) in taken:
            raise InputError(f"Two outputs name the same file, {output}. Give each its own.")
        taken.add(target)
        for source in sources:
            with suppress(OSError):  # a file that does not exist cannot be overwritten
                if target.samefile(source):
                    raise InputError(
                        f"Writing {output} would overwrite the input {source}. "
                        "Choose another output."
                    )


@contextmanager
def replacing(path: PathLike, *, inputs: Any = (), within: Path | None = None) -> Iterator[Path]:
    """Write a file completely or not at all.

    Parameters
    ----------
    path
        The file to create or replace. Its folders are made as needed.
    inputs
        Paths that must not be overwritten.
    within
        Where the file waits until it is complete, if its own folder is slow to list.

    Yields
    ------
    pathlib.Path
        A temporary path with the same extension, which becomes ``path`` if the block succeeds.
    """
    refuse_overwrite([path], inputs)
    target = Path(path).expanduser().resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch(within or target.parent) as folder:
            yield (temporary := folder / target.name)
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except OSError as error:
        raise cannot_write(path, error) from error


@contextmanager
def replacing_text(path: PathLike) -> Iterator[TextIO]:
    """As `replacing`, with the file open for UTF-8 text whose line ends stay as they are."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        yield file


@contextmanager
def replacing_csv(path: PathLike) -> Iterator[TextIO]:
    """As `replacing_text`, with a byte-order mark first unless all the text is ASCII.

    Excel needs the mark for accents, but other programs may take it for part of a heading.
    """
    with replacing(path) as temporary:
        with temporary.open("w", encoding="utf-8", newline="") as file:
            yield file
        if not all(map(bytes.isascii, _blocks(temporary))):
            unmarked = temporary.rename(temporary.with_suffix(".unmarked"))
            with temporary.open("wb") as marked:
                marked.write(codecs.BOM_UTF8)
                marked.writelines(_blocks(unmarked))


def cannot_write(path: PathLike, error: OSError) -> CogdiagError:
    """The error for a failed write. Windows denies access to a file that a spreadsheet has open."""
    hint = (
        " If another program has it open, close it." if isinstance(error, PermissionError) else ""
    )
    return CogdiagError(f"Cannot write {path}: {error.strerror or error}.{hint}")


def write_csv(frame: pd.DataFrame, target: PathLike | TextIO, *, header: bool = True) -> None:
    """Write a frame and its index as UTF-8 CSV; see `replacing_csv` for the byte-order mark.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    frame
        The table. Missing values become empty cells.
    target
        A path, which is replaced only by a complete file, or an open text file.
    header
        Whether to start with the columns' names.
    """
    if isinstance(target, str | os.PathLike):
        with replacing_csv(target) as file:
            return write_csv(frame, file, header=header)
    if header:
        headings = [" ".join(map(str, n)) if isinstance(n, tuple) else n for n in frame.columns]
        headings = [_PLAIN_HEADINGS.get(name, name) for name in headings]
        names = _cells(pd.Index([*frame.index.names, *headings], dtype=object)).to_pylist()
        csv.writer(target, lineterminator="\n").writerow(names)
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        target.write(_lines(frame.iloc[start : start + _ROWS_AT_ONCE]))


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            yield block


def _require_room(output: Path) -> None:
    try:
        if output.resolve().exists() and not output.resolve().is_file():
            raise InputError(f"Cannot write {output}: it is a folder or a device. Name a file.")
        for parent in output.parents:
            if parent.exists() and not parent.is_dir():
                raise InputError(f"Cannot write into {parent}: it is a file. Name a folder.")
    except OSError as error:
        raise cannot_write(output, error) from error


def _paths(given: Any) -> list[Path]:
    entries = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [Path(each).expanduser() for each in entries if isinstance(each, str | os.PathLike)]


def _lines(frame: pd.DataFrame) -> str:
    import pyarrow.compute as pc
    import pyarrow.csv

    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    levels = [texts(each.to_numpy()) if each.dtype.kind == "f" else each for each in levels]
    columns = [_cells(values) for values in (*levels, *(column for _, column in frame.items()))]
    # Arrow quotes either all text or none of it.
    quoted = any(
        pc.any(pc.match_substring_regex(column, _NEEDS_QUOTES)).as_py()
        for column in columns
        if column.type == pa.string()
    )
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="needed" if quoted else "none"
    )
    buffer = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns, names=[""] * len(columns)), buffer, options)
    return buffer.getvalue().decode()


def _cells(values: pd.Series | pd.Index) -> pa.Array:
    """Numbers as they are, and anything else as text that is no formula."""
    import pyarrow.compute as pc

    if values.dtype.kind in "biuf":
        return pa.array(values, from_pandas=True)
    text = pa.array(values.astype("string"), from_pandas=True).cast(pa.string())
    if not pc.any(risky := pc.match_substring_regex(text, _FORMULA)).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
