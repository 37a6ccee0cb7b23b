"""Several responses of one respondent to one item, of which a fit takes one."""

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data.cells import Column, distinct, is_numeric, label, numbers
from cogdiag.data.options import Reading
from cogdiag.data.response_input.scores import Coding
from cogdiag.data.response_input.time_order import as_moments
from cogdiag.data.responses import MISSING
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import ORDER_HEADINGS, TIME_HEADING, is_heading
from cogdiag.errors import InputError
from cogdiag.interface import option

_LEAST_EPOCH_TIME = 1e8  # smaller numbers under "time" may say how long a response took


def repeated(persons: Ints, items: Ints) -> tuple[Ints, Ints]:
    """The rows whose respondent has several for the item, and a code for each one's pair."""
    n_items = np.int64(items.max()) + 1
    pairs = persons * n_items + items
    pairs.sort()
    if not (again := pairs[1:] == pairs[:-1]).any():
        return np.zeros(0, int), np.zeros(0, int)
    del pairs
    rows = (persons * n_items + items).argsort(kind="stable")
    rows = rows[np.append(again, False) | np.append(False, again)]
    return rows, persons[rows] * n_items + items[rows]


def second_response(
    table: RawTable, rows: Ints, pairs: Ints, id_column: int, item_column: int
) -> InputError:
    """The error for the first row that repeats another."""
    row = int(rows[1:][pairs[1:] == pairs[:-1]].min())
    return InputError(
        f"{table.place(row, id_column=id_column)}: a second response to item "
        f"'{table.cell(row, item_column)}'. To keep one attempt of each, give "
        f"{option('attempts', 'first')} or {option('attempts', 'last')}. If the test was repeated, "
        f"name the column of the occasions in {option('occasion')}."
    )


def order_column(table: RawTable, reading: Reading, free: list[int]) -> int | None:
    """The column that says which attempt came first, if one is asked for and there is one."""
    if reading.attempt_order is not None:
        return table.find(reading.attempt_order, "attempt order")
    for heading in ORDER_HEADINGS if reading.attempts else ():
        for column in table.headed(heading):
            if column in free and not _may_be_durations(table, column):
                return column
    return None


def other_attempts(
    table: RawTable, rows: Ints, pairs: Ints, response: int, order: int | None, reading: Reading
) -> tuple[Ints, str]:
    """Those of the `repeated` rows that are left out, and a note on them."""
    unanswered = _unanswered(table.columns[response][rows], reading)
    sign, left = 1 if reading.attempts == "first" else -1, []
    for moments in [rows] if order is None else _moments(table, rows, order, unanswered):
        ranked = np.lexsort((sign * rows, sign * moments, unanswered, pairs))
        left.append(np.sort(rows[ranked[1:][pairs[1:] == pairs[:-1]]]))
    if order is None:
        by = f"by row. If a column gives their order, name it in {option('attempt_order')}"
    elif all(np.array_equal(left[0], other) for other in left[1:]):
        by = f"by {table.column_listing([order])}"
    else:
        raise InputError(
            f"{table.origin}: the dates in {table.column_listing([order])} may have the day or "
            "the month first, which changes the order of the attempts. Write them as 2025-12-31."
        )
    return left[0], (
        f"{table.origin}: left out {len(left[0]):,} of {table.n_rows:,} responses as repeated "
        f"attempts, and kept each respondent's {reading.attempts} at an item, {by}."
    )


def _may_be_durations(table: RawTable, column: int) -> bool:
    if not is_heading(table.names[column], TIME_HEADING):
        return False
    cells = table.columns[column][:100]
    values, is_text = numbers(cells)
    if is_text.any():
        return not as_moments([text for text in distinct(cells)[1] if text])
    return not (values >= _LEAST_EPOCH_TIME).any()


def _unanswered(cells: Column, reading: Reading) -> Flags:
    """A row without a response is no attempt, and is kept only if there is none."""
    codes, labels = distinct(cells)
    return np.array([Coding(reading).score(text, 0, 1) == MISSING for text in labels])[codes]


def _moments(table: RawTable, rows: Ints, column: int, unanswered: Flags) -> list[Floats]:
    """When each of these rows was, for every way in which its dates can be read."""
    cells = table.columns[column][rows]
    if cells.dtype.kind in "mM":
        ways = [pd.Series(cells).rank().to_numpy()]
    elif is_numeric(cells):
        ways = [cells.astype(float)]
    else:
        codes, labels = distinct(cells)
        ways = [moments[codes] for moments in as_moments(labels)]
    if not ways:
        raise InputError(
            f"{table.origin}: {table.column_listing([column])} does not hold numbers or dates of "
            f"one format, as in 2025-12-31 14:30, but '{label(cells[0])}' and others. Correct it, "
            f"or name another column that orders the attempts in {option('attempt_order')}."
        )
    if (unknown := np.isnan(ways[0]) & ~unanswered).any():
        raise InputError(
            f"{table.place(int(rows[unknown].min()), column)} is empty, so the attempts at this "
            "item have no order. Fill it in, or remove the row."
        )
    return ways
