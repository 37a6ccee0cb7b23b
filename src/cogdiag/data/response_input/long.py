"""Tables with a row per response."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.data.cells import Column, distinct
from cogdiag.data.names import ID_HEADING, ITEM_HEADING, is_heading, matches, plain
from cogdiag.data.options import Reading, option
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.tables.table import Table
from cogdiag.errors import InputError

_ITEM_HEADING = re.compile(f"{ITEM_HEADING.pattern}|variable")
_SCORE_HEADING = re.compile("(item)?score|(is)?correct|points")
_RESPONSE_HEADING = re.compile("resp(onse)?|answer|option|choice|value|y")


def is_long(table: Table, q: QMatrix, *, with_id: bool = False) -> bool:
    """Whether a table has columns for the item and the response, and none named like an item."""
    if _first(table, _ITEM_HEADING) is None or any(matches(q.items, table.names)):
        return False
    if with_id and _first(table, ID_HEADING) is None:
        return False
    return _first(table, _SCORE_HEADING, _RESPONSE_HEADING) is not None


def widen(table: Table, q: QMatrix, reading: Reading) -> tuple[Table, Reading]:
    """A row per respondent, in order of first appearance, and the options for that table."""
    if reading.by_position:
        raise InputError(
            f"{table.origin} has a row per response, so its items have no order to match by. "
            "Use the same item names in the Q-matrix, and leave out --by-position."
        )
    long = _long_columns(table, q, reading)
    carried = [table.find(name, what) for what, name in reading.named_columns.items()]
    used = {long.id, long.item, long.response, *carried}
    table.require_values(used)
    others = [c for c in range(len(table.columns) - table.stacked) if c not in used]
    if ignored := [column for column in others if not table.is_padding(column)]:
        table = table.noting(
            f"{table.origin} has a row per response, in {table.column_listing([long.response])}. "
            f"Ignored columns: {table.column_listing(ignored)}."
        )
    return _widened(table, long, carried), replace(reading, id=table.names[long.id])


@dataclass(frozen=True)
class _LongColumns:
    """The positions of who answered, which item, and how."""

    id: int
    item: int
    response: int


def _long_columns(table: Table, q: QMatrix, reading: Reading) -> _LongColumns:
    kinds = [_SCORE_HEADING, _RESPONSE_HEADING]
    item = _first(table, _ITEM_HEADING)
    response = _first(table, *(kinds if reading.key is None else kinds[::-1]))
    assert item is not None and response is not None
    if reading.id is None:
        person = _first(table, ID_HEADING, skip=response)
    else:
        person = table.find(reading.id, "id")
    if person is None and len(table.columns) == 3:
        (person,) = {0, 1, 2} - {item, response}
    if person is None:
        raise InputError(
            f"{table.origin} has a row per response, so it needs an id column; "
            f"name it with {option('id')}."
        )
    if not q.named and not any(matches(q.items, distinct(table.columns[item])[1])):
        raise InputError(
            f"{table.origin} has a row per response, so the Q-matrix needs item names."
        )
    return _LongColumns(person, item, response)


def _widened(table: Table, long: _LongColumns, carried: Sequence[int]) -> Table:
    person, first_rows = number_rows(table, long.id, fold=False)
    item, item_rows = number_rows(table, long.item, fold=True)
    rows = np.full((len(item_rows), len(first_rows)), -1, np.int32)
    rows[item, person] = np.arange(table.n_rows)
    if (overwritten := rows[item, person] != np.arange(table.n_rows)).any():
        row = int(overwritten.argmax())
        raise InputError(
            f"{table.place(rows[item[row], person[row]], id_column=long.id)}: a second response to "
            f"item '{table.cell(row, long.item)}'. Keep one, or give each occasion its own id."
        )
    for column in carried:
        require_constant(table, column, first_rows[person], long.id, "respondent")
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
        stacked=False,
        unsaved=False,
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


def number_rows(table: Table, column: int, *, fold: bool) -> tuple[Ints, Ints]:
    """A code for each row's label, in order of appearance, and the first row of each code."""
    codes, labels = distinct(table.columns[column])
    if "" in labels:
        row = int((codes == labels.index("")).argmax())
        raise InputError(
            f"{table.place(row, column)} is empty; every response needs one. "
            f"If the row is no response, give {option('skip_rows')}."
        )
    codes = pd.factorize(np.array([*map(plain, labels)] if fold else labels, object))[0][codes]
    return codes, np.unique(codes, return_index=True)[1]


def _spread(responses: Column, rows: Ints) -> list[Column]:
    codes, labels = distinct(responses)
    merged, spellings = pd.factorize(np.array([*labels, ""], object))
    codes = merged[np.append(codes, len(labels))]  # so that row -1 is an empty cell
    kind = pd.CategoricalDtype(spellings)
    return [pd.Categorical.from_codes(codes[each], dtype=kind) for each in rows]


def require_constant(table: Table, column: int, first_row: Ints, id_column: int, of: str) -> None:
    """Refuse a value that differs from that in the first row ``of`` the same respondent or item."""
    codes, labels = distinct(table.columns[column])
    codes = pd.factorize(np.array(labels, object))[0][codes]
    if (differs := codes != codes[first_row]).any():
        row = int(differs.argmax())
        raise InputError(
            f"{table.place(row, column, id_column)}: '{table.cell(row, column)}' differs from "
            f"'{table.cell(first_row[row], column)}' in this {of}'s first row."
        )
