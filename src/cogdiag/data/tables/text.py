"""Text files: delimited, in Mplus's free format, or of fixed width."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, filterfalse, islice, pairwise
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.data.cells import is_blank, number
from cogdiag.data.names import matches, numbered
from cogdiag.data.options import FileOptions
from cogdiag.data.tables.grid import (
    SAMPLE_ROWS,
    Rows,
    Shape,
    find_shape,
    is_empty,
    tidy,
    too_long,
    without_empty_rows,
)
from cogdiag.data.tables.regular import read_regular
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import (
    ID_HEADING,
    ITEM_HEADING,
    LONG_ITEM_HEADING,
    RESPONSE_HEADING,
    SCORE_HEADING,
    is_heading,
)
from cogdiag.errors import InputError
from cogdiag.interface import option

_SEPARATORS = ("\t", ";", ",", "|", " ")
# A table of scores holds too few words to tell one single-byte encoding from another.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 1 << 20


def read_text(path: Path, options: FileOptions, rows: int | None) -> Iterator[RawTable]:
    """The cells of a text file as text, ``rows`` lines at a time."""
    encoding, notes = options.encoding or _encoding(path), []
    if options.encoding is None and not encoding.lower().startswith("utf"):
        notes.append(
            f"{path.name} is not UTF-8, and was read as {encoding}. If letters come out wrong, "
            f"name its encoding with {options.option('encoding')}."
        )
    try:
        with path.open(encoding=encoding) as file:
            for table in _tables(file, path, options, rows):
                yield table.noting(*notes)
    except UnicodeError:
        raise InputError(
            f"{path} is not all {encoding} text. Name its encoding, as in "
            f"{options.option('encoding', 'windows-1252')}, or save it as 'CSV UTF-8'."
        ) from None


def _encoding(path: Path) -> str:
    import chardet

    with path.open("rb") as file:
        blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
        # ASCII is the same in all of them, so the sample is the first block with anything else.
        start = next(blocks, b"")
        sample = next(filterfalse(bytes.isascii, chain([start], blocks)), start)
        sample += file.read(_SAMPLE_BYTES)  # by which chardet sees that a letter may be cut off
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES + 100, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise InputError(f"{path} is not text, nor of a known format. Save it as CSV or .xlsx.")
    return found["encoding"].replace("ascii", "utf-8")


def _tables(file: TextIO, path: Path, options: FileOptions, rows: int | None) -> Iterator[RawTable]:
    origin, opened = path.name, file
    lines = list(islice(_from_start(file), SAMPLE_ROWS + int(options.header or 0)))
    separator = options.separator or _separator(lines)
    spaced = separator == " " and not options.widths
    if options.widths:
        file, separator = _rewritten(_cut(_from_start(file), options.widths, origin)), "\t"
    elif options.record_lines or (not options.separator and _mixes_separators(lines, separator)):
        records = _records(_from_start(file), options.record_lines or 1, origin)
        file, separator, spaced = _rewritten(records), "\t", True
    sample = list(islice(_split(_from_start(file), separator), len(lines)))
    shape = find_shape(sample, origin, options)
    # Rows are passed over here, as pandas counts them otherwise where quotes hold a line break.
    for _ in islice(_split(_from_start(file), separator), shape.first_row):
        pass
    kinds = _kinds(sample[shape.first_row :], shape, options)
    above = lines[: shape.first_row + 1]
    if rows is None and file is opened and _suits_arrow(file.encoding, separator, above):
        repetitive = _repetitive(kinds, shape, options)
        if columns := read_regular(path, separator, shape.first_row, repetitive):
            numbers = np.arange(len(columns[0]), dtype=np.int32) + shape.first_row + 1
            table = without_empty_rows(columns, numbers, shape, origin)
            yield replace(table, decimal_comma=separator == ";")
            return
    try:
        frames = pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=list(kinds),
            dtype=kinds,
            skip_blank_lines=False,
            skipinitialspace=True,
            na_filter=False,
            chunksize=rows,
            iterator=True,
        )
        for frame in _with_progress(frames, opened, path):
            table = tidy(frame, shape, origin)
            yield _full(table) if spaced else replace(table, decimal_comma=separator == ";")
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise too_long(origin, int(found[1]) + shape.first_row, shape.width) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            row = int(found[1]) + shape.first_row + 1
            raise InputError(f'{origin}, row {row}: a quote (") is never closed.') from None
        raise


def _with_progress(
    frames: Iterable[pd.DataFrame], file: TextIO, path: Path
) -> Iterator[pd.DataFrame]:
    """The task lasts until the last piece has been used, so it covers that work too."""
    done = 0
    with progress.task(f"Going through {path.name}", path.stat().st_size) as advance:
        for frame in frames:
            yield frame
            before, done = done, file.buffer.tell()
            advance(done - before)


def _from_start(file: TextIO) -> Iterator[str]:
    """A file's lines, read no further than they are taken."""
    file.seek(0)
    return (line.removeprefix("\ufeff") for line in iter(file.readline, ""))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [cell.strip() for cell in row]


def _separator(lines: Sequence[str]) -> str:
    """The first separator that splits most rows; a comma comes after those it may lie within."""
    lines = [line for line in lines if line.strip()]
    for separator in _SEPARATORS:
        split = [len(row) > 1 for row in _split(lines, separator)]
        if 2 * sum(split) > len(split) or (len(split) > 2 and all(split[-2:])):
            return separator
    return ","


def _kinds(body: Rows, shape: Shape, options: FileOptions) -> dict[int, object]:
    """Scores are read as categories, which is fast but turns 007 into 7; all else as text."""
    names = shape.header or numbered("", shape.width)
    labels = {hit for hits in matches(options.label_columns, names) for hit in hits}
    for column, name in enumerate(names):
        if is_heading(name, ID_HEADING):
            labels.add(column)
        if is_heading(name, ITEM_HEADING):
            labels |= {0, column}
    kinds: dict[int, object] = {}
    # One spare column catches a row that is too long, which pandas can cut short in silence.
    for column in range(shape.width + 1):
        cells = {row[column] for row in body if column < len(row)} - {"99", "-9", "-99"}
        scores = column not in labels and all(len(cell) == 1 or is_blank(cell) for cell in cells)
        kinds[column] = "category" if scores else str
    return kinds


def _suits_arrow(encoding: str, separator: str, down_to_data: Sequence[str]) -> bool:
    """Arrow parts UTF-8 at one byte, and counts the rows above the data by their lines."""
    is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    line_by_line = len(list(_split(down_to_data, separator))) == len(down_to_data)
    return is_utf8 and line_by_line and separator.isascii() and separator != " "


def _repetitive(kinds: dict[int, object], shape: Shape, options: FileOptions) -> dict[int, bool]:
    """Which columns hold few values: scores and, in a table with a row per response, names."""
    names = shape.header or numbered("", shape.width)
    answers = any(is_heading(name, SCORE_HEADING, RESPONSE_HEADING) for name in names)
    long = answers and any(is_heading(name, LONG_ITEM_HEADING) for name in names)
    named = {hit for hits in matches(options.label_columns, names) for hit in hits}
    headings = (ID_HEADING, LONG_ITEM_HEADING, SCORE_HEADING, RESPONSE_HEADING)
    return {
        column: kinds[column] == "category"
        or (long and (column in named or is_heading(name, *headings)))
        for column, name in enumerate(names)
    }


def _full(table: RawTable) -> RawTable:
    """Where spaces separate the values, a short row does not say which of them it lacks."""
    if (short := is_empty(table.columns[-1])).any():
        raise InputError(
            f"{table.place(int(short.argmax()))} has fewer than {len(table.columns)} values. "
            "Where spaces separate the values, write a missing one as '.' or '*'. If the columns "
            f"have fixed widths, give {option('widths')}; if a respondent takes several lines, "
            f"{option('record_lines')}."
        )
    return replace(table, empty_lines=())


def _values(line: str) -> list[str]:
    return line.replace(",", " ").split()


def _mixes_separators(lines: Sequence[str], separator: str) -> bool:
    """Whether these are numbers alone that one separator does not part, as Mplus allows."""
    if any(number(value) is None for line in lines for value in _values(line)):
        return False
    cells = {cell for row in _split(lines, separator) for cell in row}
    return any(number(cell) is None or cell.endswith(",") for cell in cells)


def _records(lines: Iterable[str], wrap: int, origin: str) -> Iterator[list[str]]:
    """Each record in the place of its last line, so that rows keep their numbers."""
    record, taken = [], 0
    for line in lines:
        record += _values(line)
        taken += bool(line.strip())
        if taken == wrap:
            yield record
            record, taken = [], 0
        else:
            yield []
    if taken:
        raise InputError(f"{origin} ends within a record of {wrap} lines.")


def _cut(lines: Iterable[str], widths: Sequence[int], origin: str) -> Iterator[list[str]]:
    edges = [0, *accumulate(widths)]
    for row, line in enumerate(lines, 1):
        if line[edges[-1] :].strip():
            raise InputError(
                f"{origin}, row {row} has {len(line.rstrip())} characters, but {option('widths')} "
                f"covers {edges[-1]}. Add a width for the rest."
            )
        yield [line[start:end].strip() for start, end in pairwise(edges)]


def _rewritten(records: Iterable[Sequence[str]]) -> TextIO:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(records)
    return text
