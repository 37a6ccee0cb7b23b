"""Excel workbooks: their cells, and which of their sheets are meant."""

import io
import re
import zipfile
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cogdiag.data.cells import UNSAVED, label
from cogdiag.data.names import listing, pick, plain
from cogdiag.data.options import FileOptions
from cogdiag.data.source import Source
from cogdiag.data.tables.grid import SAMPLE_ROWS, find_shape, tidy
from cogdiag.data.tables.table import RawTable, within
from cogdiag.errors import InputError
from cogdiag.silencing import ignoring

# Of the sheets by name, the names of those that could hold what is being read.
Chooser: TypeAlias = Callable[[Mapping[str, RawTable]], list[str]]
Grid: TypeAlias = list[list[str]]

# openpyxl knows the elements of Strict Open XML only under their usual namespaces.
_STRICT = re.compile(rb"purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument|drawingml)/")
_USUAL = rb"schemas.openxmlformats.org/\1/2006/"


def read_workbook(path: Path, options: FileOptions, choose: Chooser) -> RawTable:
    """The sheets that the options name or else the one that fits, with a note on the others."""
    grids, errors, hidden = _read_grids(path)
    if not grids:
        raise InputError(f"{path} is empty.")

    def table(name: str, options: FileOptions = options) -> RawTable:
        origin = f"{path.name}, sheet '{name}'" if len(grids) > 1 else path.name
        return _table(grids[name], errors[name], origin, options)

    if options.sheet:
        wanted = options.sheet[0] if len(options.sheet) == 1 else options.sheet
        with within(path):
            names = [[*grids][at] for at in pick(wanted, [*grids], "sheet")]
    else:
        names = shown = [name for name in grids if name not in hidden] or [*grids]
        if len(shown) > 1:
            # A header's row holds for the sheet that is meant; the others may be shorter.
            unaided = replace(options, header=None)
            names = choose({name: table(name, unaided) for name in shown}) or shown
    if len(names) > 1 and (options.prefix or not options.sheet):
        raise _ambiguous(path, names, options)
    tables = {name: table(name) for name in names}
    chosen = tables[names[0]] if len(names) == 1 else _stack(tables, path.name)
    others = tuple(name for name in grids if name not in names)
    source = Source(chosen.header, path.resolve(), tuple(names), others, path.name)
    return replace(chosen, source=source).noting(*source.sheet_notes)


def _ambiguous(path: Path, names: list[str], options: FileOptions) -> InputError:
    advice = f"Choose one, as in {options.option('sheet', names[0])}."
    if not options.prefix:
        advice += (
            f" To stack them, give {options.option('sheet', ','.join(names))}; "
            f"{options.option('groups', 'sheet')} then makes each a group."
        )
    sheets = listing(names, len(names))
    return InputError(f"{path} has several sheets that could be meant: {sheets}. {advice}")


def _read_grids(path: Path) -> tuple[dict[str, Grid], dict[str, list[str]], set[str]]:
    """The sheets that hold anything, the error cells of each, and the hidden ones."""
    source = _in_usual_namespaces(path)
    grids, errors = {}, {}
    # The warnings are about styles and charts, which we do not read.
    with ignoring(UserWarning), closing(_open(source, values=True)) as book:
        hidden = {sheet.title for sheet in book.worksheets if sheet.sheet_state != "visible"}
        for sheet in book.worksheets:
            grids[sheet.title], errors[sheet.title] = _read_sheet(source, sheet)
    return {name: grid for name, grid in grids.items() if any(map(any, grid))}, errors, hidden


def _read_sheet(source: Path | io.BytesIO, sheet: Any) -> tuple[Grid, list[str]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    grid: Grid = []
    errors, valueless = [], set()
    for row in sheet.iter_rows():
        grid.append([_shown(cell) for cell in row])
        for cell in row:
            if cell.data_type == "e":
                errors.append(cell.coordinate)
            elif cell.value is None and cell.data_type == "n" and cell is not EMPTY_CELL:
                valueless.add(cell.coordinate)
    if valueless:  # a formula whose value was never stored looks like an empty cell
        with closing(_open(source, values=False)) as book:
            for cell in chain.from_iterable(book[sheet.title].iter_rows()):
                if cell.data_type == "f" and cell.coordinate in valueless:
                    grid[cell.row - 1][cell.column - 1] = UNSAVED + cell.coordinate
    return grid, errors


def _open(source: Path | io.BytesIO, *, values: bool) -> Any:
    import openpyxl

    book = openpyxl.load_workbook(source, read_only=True, data_only=values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs store a wrong size
    return book


def _in_usual_namespaces(path: Path) -> Path | io.BytesIO:
    with zipfile.ZipFile(path) as archive:
        if not _STRICT.search(archive.read("_rels/.rels")):
            return path
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as usual:
            for name in archive.namelist():
                usual.writestr(name, _STRICT.sub(_USUAL, archive.read(name)))
    return copy


def _shown(cell: Any) -> str:
    """A cell's text; a format such as 000 gives an id its leading zeros."""
    text = "" if cell.data_type == "e" else label(cell.value)
    if cell.data_type == "n" and text.isdecimal() and not cell.number_format.strip("0"):
        return text.zfill(len(cell.number_format))
    return text


def _table(grid: Grid, errors: list[str], origin: str, options: FileOptions) -> RawTable:
    width = max(at for row in grid for at, text in enumerate(row, 1) if text)
    height = max(at for at, row in enumerate(grid, 1) if any(row))
    rows = [(row + [""] * width)[:width] for row in grid[:height]]
    shape = find_shape(rows[: SAMPLE_ROWS + int(options.header or 0)], origin, options)
    frame = pd.DataFrame(rows[shape.first_row :], columns=range(width), dtype=object)
    unsaved = any(text.startswith(UNSAVED) for row in rows for text in row)
    table = replace(tidy(frame, shape, origin), unsaved=unsaved)
    if errors:
        return table.noting(
            f"{origin}: cells that show an error count as empty: {listing(errors)}."
        )
    return table


def _stack(tables: Mapping[str, RawTable], origin: str) -> RawTable:
    """Sheets one below the other, their columns matched by name, and a column ``sheet``."""
    if len({table.header is None for table in tables.values()}) > 1:
        raise InputError(f"{origin}: some of the sheets have a header and some have none.")
    frames, names = [], dict[str, str]()
    for table in tables.values():
        # A name that repeats within a sheet is matched by the order of its columns.
        folded = [plain(name) for name in table.names]
        keys = [f"{name} {folded[:at].count(name)}" for at, name in enumerate(folded)]
        frames.append(pd.DataFrame(dict(zip(keys, table.columns, strict=True)), dtype=object))
        for key, name in zip(keys, table.names, strict=True):
            names.setdefault(key, name)
    notes: list[str] = []
    for table, frame in zip(tables.values(), frames, strict=True):
        notes += table.notes
        if absent := [name for key, name in names.items() if name and key not in frame]:
            notes.append(f"{table.origin} lacks {listing(absent)}, which count as empty there.")
    whole = pd.concat(frames).fillna("")
    sheets = np.repeat(np.array([*tables], object), [table.n_rows for table in tables.values()])
    lines = [f"{line} of sheet '{name}'" for name, t in tables.items() for line in t.row_numbers]
    return RawTable(
        [*(whole[key].to_numpy() for key in names), sheets],
        None if next(iter(tables.values())).header is None else (*names.values(), "sheet"),
        len(sheets),
        origin,
        lines=np.array(lines, object),
        from_text=True,
        notes=tuple(notes),
        empty_lines=tuple(line for table in tables.values() for line in table.empty_lines),
        unsaved=any(table.unsaved for table in tables.values()),
        stacked=True,
    )
