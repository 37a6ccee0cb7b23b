"""One shape for frames, arrays and files: columns that know where they came from."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.data.cells import UNSAVED, Column, coded, distinct, label, labels_of
from cogdiag.data.names import find, listing, numbered, pick, plain
from cogdiag.data.source import Source
from cogdiag.data.words import is_heading
from cogdiag.errors import InputError
from cogdiag.interface import option

_R_NA = np.iinfo(np.int32).min

_MOST_COLUMNS_LISTED = 100


@dataclass(frozen=True, eq=False)
class RawTable:
    """Uninterpreted cells, by column."""

    columns: Sequence[Column] | np.ndarray
    header: tuple[str, ...] | None
    n_rows: int
    origin: str  # what the table is, or its file's name: no folder, as notes go into reports
    index: pd.Index | None = None  # a frame's own
    lines: np.ndarray | None = None  # each row's number in its file, as a spreadsheet shows it
    from_text: bool = False  # if so, columns are categorical only to save memory
    decimal_comma: bool = False  # whether the format says that a comma is a decimal mark
    cell_lines: Callable[[int, int], int] | None = None  # where a long table had each cell
    notes: tuple[str, ...] = ()  # what was assumed or left out so far
    empty_lines: tuple[int, ...] = ()  # rows that held nothing, and are gone
    unsaved: bool = False  # whether any cell is a formula without a value
    stacked: bool = False  # whether the last column is ours, and names each row's sheet
    source: Source | None = None

    @property
    def row_numbers(self) -> np.ndarray:
        """What messages call each row."""
        return np.arange(1, self.n_rows + 1) if self.lines is None else self.lines

    @property
    def names(self) -> tuple[str, ...]:
        """The header; without one, columns go by their number from 1."""
        return self.header or numbered("", len(self.columns))

    def headed(self, *kinds: re.Pattern[str]) -> list[int]:
        """The positions of the columns whose heading is of one of these kinds."""
        return list(_headed(self.header or (), kinds))

    def find(self, name: str, what: str) -> int:
        """The position of the column that an option names."""
        with within(self.origin):
            return find(label(name), self.names, f"{what} column")[0]

    def pick(self, wanted: Any, what: str) -> list[int]:
        """The positions of the columns that an option lists."""
        with within(self.origin):
            return pick(wanted, self.names, f"{what} column")

    def noting(self, *notes: str) -> "RawTable":
        """The table with more notes."""
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def take(self, rows: Ints) -> "RawTable":
        """Only the rows at these positions, under their old numbers."""
        lines = self.cell_lines
        return replace(
            self,
            columns=[column[rows] for column in self.columns],
            n_rows=len(rows),
            index=None if self.index is None else self.index[rows],
            lines=self.row_numbers[rows],
            cell_lines=(lambda row, column: lines(rows[row], column)) if lines else None,
        )

    def leave_out(self, rows: Mapping[int, str], why: str) -> "RawTable":
        """The table without these rows, and with a note that names each by number and label."""
        if not rows:
            return self
        named = [f"row {self.row_numbers[row]} ('{rows[row]}')" for row in sorted(rows)]
        kept = self.take(np.delete(np.arange(self.n_rows), list(rows)))
        return kept.noting(f"{self.origin}: left out {why}: {', '.join(named)}.")

    def column_listing(self, columns: Iterable[int]) -> str:
        """These columns, by name or else by number, for a note."""
        header = self.header or [""] * len(self.columns)
        names = [listing([header[c]]) if header[c] else f"column {c + 1}" for c in columns]
        rest = len(names) - _MOST_COLUMNS_LISTED
        return ", ".join(names[:_MOST_COLUMNS_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")

    def require_values(self, columns: Iterable[int | None]) -> None:
        """Refuse a formula without a stored value in any of these columns."""
        for column in [each for each in columns if each is not None] if self.unsaved else ():
            for row, text in enumerate(labels_of(self.columns[column])):
                if text.startswith(UNSAVED):
                    raise InputError(
                        f"{self.place(row, column)}: cell {text.removeprefix(UNSAVED)} is a "
                        "formula whose value was not stored. Open the workbook in Excel or "
                        "LibreOffice and save it, which stores the values."
                    )

    def number_rows(self, column: int, *, fold: bool) -> tuple[Ints, Ints]:
        """A code for each row's label, in order of appearance, and the first row of each code."""
        codes, labels = coded(self.columns[column])
        if (empty := np.array([not text for text in labels])[codes]).any():
            raise InputError(
                f"{self.place(int(empty.argmax()), column)} is empty; every response needs one. "
                f"If the row is no response, give {option('skip_rows')}."
            )
        merged = pd.factorize(np.array([*map(plain, labels)] if fold else labels, object))[0]
        first_of_code, first_of_label = np.full((2, len(labels)), self.n_rows, np.int32)
        np.minimum.at(first_of_code, codes, np.arange(self.n_rows, dtype=np.int32))
        np.minimum.at(first_of_label, merged, first_of_code)
        first_rows, renumbered = np.unique(first_of_label[merged], return_inverse=True)
        return renumbered.astype(np.int32)[codes], first_rows[first_rows < self.n_rows]

    def require_constant(self, column: int, first_row: Ints, id_column: int, of: str) -> None:
        """Refuse a value that differs from that in the first row ``of`` its respondent or item."""
        codes, labels = coded(self.columns[column])
        codes = pd.factorize(np.array(labels, object))[0].astype(np.int32)[codes]
        if (differs := codes != codes[first_row]).any():
            row = int(differs.argmax())
            raise InputError(
                f"{self.place(row, column, id_column)}: '{self.cell(row, column)}' differs from "
                f"'{self.cell(first_row[row], column)}' in this {of}'s first row."
            )

    def cell(self, row: int, column: int) -> str:
        """One cell as text."""
        return label(self.columns[column][row])

    def is_padding(self, column: int) -> bool:
        """Whether a column has neither name nor values, as a stray delimiter leaves."""
        if self.header is None:
            unnamed = self.from_text
        else:
            unnamed = not self.header[column] or self.header[column].startswith("Unnamed: ")
        if not unnamed:
            return False
        cells = self.columns[column]
        return not any(distinct(cells[:100])[1]) and not any(distinct(cells)[1])

    def place(self, row: int, column: int | None = None, id_column: int | None = None) -> str:
        """Where a row or cell is, for a message."""
        line = self.cell_lines(row, column or 0) if self.cell_lines else self.row_numbers[row]
        place = f"{self.origin}, row {line}"
        if id_column is not None:
            place += f" (id '{self.cell(row, id_column)}')"
        elif self.index is not None and not self.index.equals(pd.RangeIndex(self.n_rows)):
            place += f" (index '{self.index[row]}')"
        if column is None:
            return place
        name = self.header and self.header[column]
        return f"{place}, column '{name}'" if name else f"{place}, column {column + 1}"

    def first_label(self, row: int) -> str:
        """The first cell of a row that holds anything."""
        return next(filter(None, (self.cell(row, c) for c in range(len(self.columns)))), "")

    def with_index_if_named(self, options: Iterable[str]) -> "RawTable":
        """The table with its index as columns, if an option names the index."""
        named = set(options).difference(self.names)
        if named and self.index is not None and not named.isdisjoint(self.index.names):
            return replace(self.with_index_as_columns(), index=self.index)
        return self

    def with_index_as_columns(self) -> "RawTable":
        """The table with its frame's index in front of the other columns."""
        if self.index is None:
            return self
        front = from_frame(self.index.to_frame(index=False), self.origin)
        header = (*(label(name) for name in self.index.names), *self.names)
        return replace(self, columns=[*front.columns, *self.columns], header=header, index=None)


@lru_cache(maxsize=32)  # reading one table asks for most kinds several times
def _headed(header: tuple[str, ...], kinds: tuple[re.Pattern[str], ...]) -> tuple[int, ...]:
    return tuple(at for at, name in enumerate(header) if is_heading(name, *kinds))


@contextmanager
def within(origin: object) -> Iterator[None]:
    """Say in which file or table a name was sought."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def from_frame(frame: pd.DataFrame, origin: str) -> RawTable:
    """View a frame's columns without copying them."""
    # Going through a Series per column would take longer than a whole fit.
    arrays = getattr(frame, "_iter_column_arrays", None)
    columns = list(arrays()) if arrays else [column.values for _, column in frame.items()]
    names = frame.columns.tolist()
    header = None if names == list(range(len(names))) else tuple(map(label, names))
    return RawTable([*map(_without_r_na, columns)], header, len(frame), origin, frame.index)


def from_memory(source: Any, origin: str) -> RawTable:
    """A frame, a mapping of columns, an array or nested lists as a table."""
    if isinstance(source, pd.DataFrame):
        return from_frame(source, origin)
    try:
        if isinstance(source, Mapping):
            return from_frame(pd.DataFrame(source), origin)
        array = np.asarray(source)
    except ValueError:
        raise InputError(f"{origin}: rows or columns differ in length.") from None
    if array.ndim != 2:
        raise InputError(
            f"{origin}: expected a path, a DataFrame or a two-dimensional array, "
            f"got {type(source).__name__} of shape {array.shape}."
        )
    if isinstance(source, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(source), np.nan, array)
    return RawTable(_without_r_na(array).T, None, len(array), origin)


def _without_r_na(cells: Column) -> Column:
    """R's integer NA reaches Python as the lowest 32-bit number."""
    if type(cells) is np.ndarray and cells.dtype == np.int32 and cells.min(initial=0) == _R_NA:
        return np.where(cells == _R_NA, np.nan, cells)
    return cells
