"""Tables with a row per response."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.data.cells import Column, distinct
from cogdiag.data.names import ID_HEADING, ITEM_HEADING, is_heading, matches, plain
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.table import Table
from cogdiag.errors import InputError

_ITEM_HEADING = re.compile(f"{ITEM_HEADING.pattern}|variable")
_SCORE_HEADING = re.compile("(item)?score|(is)?correct|points")
_RESPONSE_HEADING = re.compile("resp(onse)?|answer|option|choice|value|y")


@dataclass(frozen=True)
class LongColumns:
    """The positions of who answered, which item, and how."""

    id: int
    item: int
    response: int


def long_columns(table: Table, q: QMatrix, id: str | None, *, keyed: bool) -> LongColumns | None:
    """The three columns of a long table, or None if the table is wide."""
    item = _first(table, _ITEM_HEADING)
    if item is None or any(matches(q.items, table.names)):
        return None
    kinds = [_RESPONSE_HEADING, _SCORE_HEADING] if keyed else [_SCORE_HEADING, _RESPONSE_HEADING]
    response = _first(table, *kinds)
    if response is None:
        return None
    person = _first(table, ID_HEADING, skip=response) if id is None else table.find(id, "id")
    if person is None and len(table.columns) == 3:
        (person,) = {0, 1, 2} - {item, response}
    if person is None:
        raise InputError(
            f"{table.origin} has a row per response, so it needs an id column; "
            "name it with id= (--id)."
        )
    if not q.named and not any(matches(q.items, distinct(table.columns[item])[1])):
        raise InputError(
            f"{table.origin} has a row per response, so the Q-matrix needs item names."
        )
    return LongColumns(person, item, response)


def widen(table: Table, long: LongColumns, carried: Sequence[int]) -> Table:
    """A row per respondent, in order of first appearance: id, ``carried`` columns and items."""
    person, first_rows = _number(table, long.id, fold=False)
    item, item_rows = _number(table, long.item, fold=True)
    rows = np.full((len(item_rows), len(first_rows)), -1, np.int32)
    rows[item, person] = np.arange(table.n_rows)
    if (overwritten := rows[item, person] != np.arange(table.n_rows)).any():
        row = int(overwritten.argmax())
        raise InputError(
            f"{table.place(rows[item[row], person[row]], id_column=long.id)}: a second response to "
            f"item '{table.cell(row, long.item)}'. Keep one, or give each occasion its own id."
        )
    for column in carried:
        _require_constant(table, column, first_rows[person], long.id)
    kept = list(dict.fromkeys([long.id, *carried]))
    columns = [table.columns[column][first_rows] for column in kept]
    columns += _spread(table.columns[long.response], rows)
    header = [table.names[column] for column in kept]
    header += [table.cell(row, long.item) for row in item_rows]
    return replace(
        table,
        columns=columns,
        header=tuple(header),
        n_rows=len(first_rows),
        index=None,
        lines=table.row_numbers[first_rows],
        cell_lines=lambda row, column: table.row_numbers[
            first_rows[row] if column < len(kept) else rows[column - len(kept), row]
        ],
    )


def _first(table: Table, *kinds: re.Pattern[str], skip: int | None = None) -> int | None:
    for kind in kinds:
        for column, name in enumerate(table.header or ()):
            if column != skip and is_heading(name, kind):
                return column
    return None


def _number(table: Table, column: int, *, fold: bool) -> tuple[Ints, Ints]:
    """A code for each row's label, in order of appearance, and the first row of each code."""
    codes, labels = distinct(table.columns[column])
    if "" in labels:
        row = int((codes == labels.index("")).argmax())
        raise InputError(f"{table.place(row, column)} is empty; every response needs one.")
    codes = pd.factorize(np.array([*map(plain, labels)] if fold else labels, object))[0][codes]
    return codes, np.unique(codes, return_index=True)[1]


def _spread(responses: Column, rows: Ints) -> list[Column]:
    codes, labels = distinct(responses)
    merged, spellings = pd.factorize(np.array([*labels, ""], object))
    codes = merged[np.append(codes, len(labels))]  # so that row -1 is an empty cell
    kind = pd.CategoricalDtype(spellings)
    return [pd.Categorical.from_codes(codes[each], dtype=kind) for each in rows]


def _require_constant(table: Table, column: int, first_row: Ints, id_column: int) -> None:
    codes, labels = distinct(table.columns[column])
    codes = pd.factorize(np.array(labels, object))[0][codes]
    if (differs := codes != codes[first_row]).any():
        row = int(differs.argmax())
        raise InputError(
            f"{table.place(row, column, id_column)}: '{table.cell(row, column)}' differs from "
            f"'{table.cell(first_row[row], column)}' in this respondent's first row."
        )
