"""One shape for frames, arrays and files: columns that know where they came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.data.cells import Column, distinct, label
from cogdiag.data.names import find, numbered
from cogdiag.errors import InputError


@dataclass(frozen=True, eq=False)
class Table:
    """Uninterpreted cells, by column."""

    columns: Sequence[Column] | np.ndarray
    header: tuple[str, ...] | None
    n_rows: int
    origin: str  # the file's name, or what the table is, for messages
    index: pd.Index | None = None  # a frame's own
    lines: Ints | None = None  # each row's number in its file, as a spreadsheet shows it
    from_text: bool = False  # if so, columns are categorical only to save memory
    decimal_comma: bool = False  # whether the format says that a comma is a decimal mark
    cell_lines: Callable[[int, int], int] | None = None  # where a long table had each cell

    @property
    def row_numbers(self) -> Ints:
        """What messages call each row."""
        return np.arange(1, self.n_rows + 1) if self.lines is None else self.lines

    @property
    def names(self) -> tuple[str, ...]:
        """The header; without one, columns go by their number from 1."""
        return self.header or numbered("", len(self.columns))

    def find(self, name: str, what: str) -> int:
        """The position of the column that an option names."""
        try:
            return find(label(name), self.names, f"{what} column")[0]
        except InputError as error:
            raise InputError(f"{self.origin}: {error}") from None

    def cell(self, row: int, column: int) -> str:
        """One cell as text."""
        return label(self.columns[column][row])

    def is_padding(self, column: int) -> bool:
        """Whether a column has neither name nor values, as a stray delimiter leaves."""
        if self.header is None:
            unnamed = self.from_text
        else:
            unnamed = not self.header[column] or self.header[column].startswith("Unnamed: ")
        return unnamed and not any(distinct(self.columns[column])[1])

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

    def with_index_if_named(self, options: Iterable[object]) -> "Table":
        """The table with its index as columns, if an option names the index."""
        named = {option for option in options if isinstance(option, str)}.difference(self.names)
        if named and self.index is not None and not named.isdisjoint(self.index.names):
            return replace(self.with_index_as_columns(), index=self.index)
        return self

    def with_index_as_columns(self) -> "Table":
        """The table with its frame's index in front of the other columns."""
        if self.index is None:
            return self
        front = from_frame(self.index.to_frame(index=False), self.origin)
        header = (*(label(name) for name in self.index.names), *self.names)
        return replace(self, columns=[*front.columns, *self.columns], header=header, index=None)


def from_frame(frame: pd.DataFrame, origin: str) -> Table:
    """View a frame's columns without copying them."""
    # Going through a Series per column would take longer than a whole fit.
    arrays = getattr(frame, "_iter_column_arrays", None)
    columns = list(arrays()) if arrays else [column.values for _, column in frame.items()]
    names = frame.columns.tolist()
    header = None if names == list(range(len(names))) else tuple(map(label, names))
    return Table(columns, header, len(frame), origin, frame.index)


def from_memory(source: Any, origin: str) -> Table:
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
    return Table(array.T, None, len(array), origin)
