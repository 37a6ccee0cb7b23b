"""What an option says about each row, as a column of the table or as values beside it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Ints
from cogdiag.data.cells import Column, distinct, is_blank, is_numeric, label, meaning
from cogdiag.data.names import plain
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import InputError
from cogdiag.interface import option

THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class RowValues:
    """A cell per row. ``declared`` has the categories that the user's own data type lists."""

    cells: Column
    place: Callable[[int], str]
    declared: tuple[str, ...] = ()

    def take(self, rows: Ints) -> "RowValues":
        """The cells of these rows."""
        return replace(self, cells=self.cells[rows], place=lambda row: self.place(rows[row]))

    def absent(self, missing: frozenset[str | float]) -> tuple[Flags, Flags]:
        """Which cells are empty, and which hold a code for "missing"."""
        if is_numeric(self.cells) and not missing:  # far quicker than a label for each number
            return np.isnan(self.cells), np.zeros(len(self.cells), bool)
        codes, labels = distinct(self.cells)
        blank = np.array([is_blank(text) for text in labels], bool)
        return blank[codes], np.array([meaning(text) in missing for text in labels], bool)[codes]

    def require_present(self, what: str, missing: frozenset[str | float]) -> None:
        """Refuse an empty cell, or one that holds a code for "missing"."""
        blank, declared = self.absent(missing)
        if blank.any():
            row = int(blank.argmax())
            raise InputError(
                f"{self.place(row)}: the {what} is missing. Give one, or remove the row."
            )
        if declared.any():
            row = int(declared.argmax())
            code = label(self.cells[row])
            raise InputError(
                f"{self.place(row)}: the {what} is '{code}', which is declared missing. Give the "
                f"row its {what}, or remove it. If '{code}' is a real {what}, declare it missing "
                f"for the items alone, with {option('recode', f'{code}=NA')}."
            )

    def require_clear_marks(self, what: str, decimal_comma: bool) -> None:
        """Refuse numbers in which a comma or a point might separate thousands."""
        if is_numeric(self.cells):
            return
        codes, labels = distinct(self.cells)
        commas = [text for text in labels if "," in text]
        mixed = any("." in text for text in labels)
        if commas and (mixed or (not decimal_comma and all(map(THOUSANDS.fullmatch, commas)))):
            row = int((codes == labels.index(commas[0])).argmax())
            raise InputError(
                f"{self.place(row)}: the {what} '{commas[0]}' is ambiguous. Write all {what}s "
                "with a decimal point and without thousands separators."
            )

    def sources(self, persons: Ints, *, numeric: bool) -> tuple[Ints, Flags]:
        """For each row, its person's first row with a value, and whether its own value differs."""
        codes, labels = distinct(self.cells)
        given = ~np.array([is_blank(text) for text in labels])[codes]
        meant = np.array([meaning(text) if numeric else plain(text) for text in labels], object)
        codes = pd.factorize(meant)[0][codes]
        given_first = np.argsort(~given, kind="stable")
        _, first, person = np.unique(persons[given_first], return_index=True, return_inverse=True)
        source = np.empty(len(persons), int)
        source[given_first] = given_first[first][person]
        return source, given & (codes != codes[source])

    def per_person(self, persons: Ints, what: str, *, numeric: bool = False) -> "RowValues":
        """Each person's one value on all their rows; it need be given on only one."""
        source, differs = self.sources(persons, numeric=numeric)
        if differs.any():
            row = int(differs.argmax())
            raise InputError(
                f"{self.place(row)}: the {what} is '{label(self.cells[row])}', but the same person "
                f"has '{label(self.cells[source[row]])}' in an earlier row. A person has one "
                f"{what}: correct one of the two, or leave it empty."
            )
        return self.take(source)


def row_values(table: RawTable, id_column: int | None, what: str, given: Any) -> RowValues:
    """The column that is named, or the values that are given."""
    column = table.find(given, what) if isinstance(given, str) else None
    cells = _per_row(table, what, given) if column is None else table.columns[column]
    declares = isinstance(cells, pd.Categorical) and (column is None or not table.from_text)
    declared = tuple(map(label, cells.categories)) if declares else ()
    return RowValues(cells, lambda row: table.place(row, column, id_column), declared)


def _per_row(table: RawTable, what: str, given: Any) -> Column:
    shape = getattr(given, "shape", None) or np.array(given, dtype=object).shape
    if shape != (table.n_rows,):
        raise InputError(
            f"{what} must be a column's name or one value for each of the {table.n_rows} rows; "
            f"got {type(given).__name__} of shape {shape}."
        )
    values = pd.Series(given)
    index = table.index
    # A Series with the frame's labels in another order means those rows.
    reordered = isinstance(given, pd.Series) and index is not None and not index.equals(given.index)
    if reordered and values.index.is_unique and values.index.isin(index).all():
        values = values.reindex(index)
    return values.values
