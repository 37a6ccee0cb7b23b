"""Tables with a row per response."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Ints
from cogdiag.data.cells import coded, labels_of
from cogdiag.data.names import matches
from cogdiag.data.options import Reading
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.attempts import (
    order_column,
    other_attempts,
    repeated,
    second_response,
)
from cogdiag.data.response_input.matching import role_columns
from cogdiag.data.response_input.occasions import spelt_alike
from cogdiag.data.response_input.row_values import row_values
from cogdiag.data.response_input.widened import Widened
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import (
    ID_HEADING,
    LONG_ITEM_HEADING,
    ORDER_HEADINGS,
    RESPONSE_HEADING,
    SCORE_HEADING,
)
from cogdiag.errors import InputError
from cogdiag.interface import option


def is_long(table: RawTable, q: QMatrix, *, with_id: bool = False) -> bool:
    """Whether a table has columns for the item and the response, and none named like an item."""
    if item_column(table, q) is None:
        return False
    if with_id and not table.headed(ID_HEADING):
        return False
    return bool(table.headed(SCORE_HEADING, RESPONSE_HEADING))


def item_column(table: RawTable, q: QMatrix) -> int | None:
    """The column that names each row's item, in a table with no column named like an item."""
    headed = table.headed(LONG_ITEM_HEADING)
    return headed[0] if headed and not any(matches(q.items, table.names)) else None


def id_column(table: RawTable, reading: Reading, taken: Sequence[int]) -> int:
    """The column that says whose each row is: the named, a recognised, or the only other one."""
    if reading.id is not None:
        return table.find(reading.id, "id")
    others = [column for column in range(len(table.columns)) if column not in taken]
    if headed := [column for column in table.headed(ID_HEADING) if column in others]:
        return headed[0]
    if len(others) != 1 or others[0] in table.headed(*ORDER_HEADINGS):
        raise InputError(
            f"{table.origin} has a row per response, so it needs an id column; "
            f"name it with {option('id')}."
        )
    return others[0]


def widen(table: RawTable, q: QMatrix, reading: Reading) -> tuple[RawTable, Reading]:
    """A row per respondent, in order of first appearance, and the options for that table."""
    if reading.by_position:
        raise InputError(
            f"{table.origin} has a row per response, so its items have no order to match by. "
            f"Use the same item names in the Q-matrix, and leave out {option('by_position')}."
        )
    long = _long_columns(table, q, reading)
    carried = role_columns(table, reading)
    used = {long.id, long.item, long.response, *carried}
    order = order_column(table, reading, [c for c in range(len(table.columns)) if c not in used])
    used |= set() if order is None else {order}
    table.require_values(used)
    others = [c for c in range(len(table.columns) - table.stacked) if c not in used]
    if q.source and q.source == table.source:
        others = [column for column in others if table.names[column] not in q.source.used_columns]
    if ignored := [column for column in others if not table.is_padding(column)]:
        table = table.noting(
            f"{table.origin} has a row per response, in {table.column_listing([long.response])}. "
            f"Ignored columns: {table.column_listing(ignored)}."
        )
    person, first_rows = table.number_rows(long.id, fold=False)
    if reading.occasion is None:
        for column in carried:
            table.require_constant(column, first_rows[person], long.id, "respondent")
    else:
        when = row_values(table, long.id, "occasion", reading.occasion)
        occasion = spelt_alike(when, reading)[0]
        person = pd.factorize(person * np.int64(occasion.max() + 1) + occasion)[0]
        first_rows = np.unique(person, return_index=True)[1]
        table = _filled(table, {*carried} - {long.id}, person, long.id)
        if not isinstance(reading.occasion, str):
            reading = replace(reading, occasion=when.cells[first_rows])
    wide = _widened(table, long, carried, person, first_rows, order, reading)
    return wide, replace(reading, id=table.names[long.id])


def _filled(table: RawTable, carried: set[int], person: Ints, ids: int) -> RawTable:
    """The table with a value that stands beside one response beside the others of that sitting."""
    columns = list(table.columns)
    for column in sorted(carried):
        values = row_values(table, ids, "", table.names[column])
        columns[column] = values.per_person(person, "value").cells
    return replace(table, columns=columns)


@dataclass(frozen=True)
class _LongColumns:
    """The positions of who answered, which item, and how."""

    id: int
    item: int
    response: int


def _long_columns(table: RawTable, q: QMatrix, reading: Reading) -> _LongColumns:
    item = table.headed(LONG_ITEM_HEADING)[0]
    scored, chosen = table.headed(SCORE_HEADING), table.headed(RESPONSE_HEADING)
    response = (scored + chosen if reading.key is None else chosen + scored)[0]
    person = id_column(table, reading, [item, response])
    if not q.named and not any(matches(q.items, coded(table.columns[item])[1])):
        raise InputError(
            f"{table.origin} has a row per response, so the Q-matrix needs item names."
        )
    return _LongColumns(person, item, response)


def _widened(
    table: RawTable,
    long: _LongColumns,
    carried: Sequence[int],
    person: Ints,
    first_rows: Ints,
    order: int | None,
    reading: Reading,
) -> RawTable:
    item, item_rows = table.number_rows(long.item, fold=True)
    rows, pairs = repeated(person, item)
    kept: slice | Flags = slice(None)
    if len(rows):
        if reading.attempts is None:
            raise second_response(table, rows, pairs, long.id, long.item)
        left, note = other_attempts(table, rows, pairs, long.response, order, reading)
        table, kept = table.noting(note), np.ones(table.n_rows, bool)
        kept[left] = False
    front = list(dict.fromkeys([long.id, *carried]))
    spellings, labels = coded(table.columns[long.response])
    columns = Widened(
        [table.columns[column][first_rows] for column in front],
        len(first_rows),
        len(item_rows),
        person[kept],
        item[kept],
        spellings[kept],
        labels,
    )
    header = [table.names[column] for column in front]
    header += labels_of(table.columns[long.item][item_rows])

    def line_of(row: int, column: int) -> int:
        if column < len(front):
            return table.row_numbers[first_rows[row]]
        return table.row_numbers[kept][columns.response_at(row, column)]

    return replace(
        table,
        columns=columns,
        header=tuple(header),
        n_rows=len(first_rows),
        index=None,
        stacked=False,
        unsaved=False,
        lines=table.row_numbers[first_rows],
        cell_lines=line_of,
    )
