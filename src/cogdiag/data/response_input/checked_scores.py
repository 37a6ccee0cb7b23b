"""The scores in a table's matched columns, checked: a matrix, or a log if they are sparse."""

from dataclasses import replace

import numpy as np

from cogdiag.arrays import Ints, frozen
from cogdiag.data.log import MISSING, Log
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input import advice
from cogdiag.data.response_input.matching import Match
from cogdiag.data.response_input.scores import Coding, read_scores
from cogdiag.data.response_input.widened import Widened, is_sparse
from cogdiag.data.responses import MOST_CELLS
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import LimitError
from cogdiag.interface import option


def checked_scores(
    table: RawTable, match: Match, q: QMatrix, coding: Coding, *, first: bool
) -> Ints | Log:
    """The ``first`` scores of a table must also show what its blanks are."""
    if isinstance(table.columns, Widened):
        return _of_long(table, table.columns, match, q, coding, first)
    present = [item for item, column in enumerate(match.items) if column is not None]
    if match.by_occasion or not is_sparse(table.n_rows * len(present), table.n_rows, len(q.items)):
        return _of_wide(table, match, q, coding, first)
    # One form of a large bank is read as a test of its own.
    key = {at: coding.key[item] for at, item in enumerate(present) if item in coding.key}
    form = replace(match, items=[match.items[item] for item in present])
    log = Log.of_matrix(_of_wide(table, form, q.select(present), replace(coding, key=key), first))
    return log._replace(items=frozen(np.array(present, np.int32)[log.items]))


def _of_wide(table: RawTable, match: Match, q: QMatrix, coding: Coding, first: bool) -> Ints:
    table.require_values(match.items)
    scores = read_scores(table, match.items, q, coding)
    advice.require_scores(scores, table, match, q, coding)
    if first:
        advice.require_wrong_answers(scores, table, match, coding.reading)
    return scores


def _of_long(
    table: RawTable, columns: Widened, match: Match, q: QMatrix, coding: Coding, first: bool
) -> Ints | Log:
    given, blank = columns.scored(match.items, q, coding), coding.score("", 0, 1)
    advice.require_long_scores(given, table, match, q, coding)
    if first:
        advice.require_long_wrong_answers(given, table, match, coding.reading)
    if is_sparse(len(columns.rows), table.n_rows, len(q.items)):
        if blank == MISSING and not match.by_occasion:
            return given.as_log(table.n_rows)
        _require_room_for_all(table, q, coding)
    unlisted = [MISSING if column is None else blank for column in match.items]
    return given.as_matrix(table.n_rows, np.array(unlisted, np.int8))


def _require_room_for_all(table: RawTable, q: QMatrix, coding: Coding) -> None:
    """Refuse an option that needs every cell of a sparse table, if they are too many."""
    if table.n_rows * len(q.items) <= MOST_CELLS:
        return
    remedy = f"Give each response its occasion in a column, and name that in {option('occasion')}."
    if coding.reading.blanks == "wrong":
        remedy = (
            f"With {option('blanks', 'wrong')}, every item that somebody did not meet is wrong "
            "too. If only the empty scores are, write 0 in them."
        )
    raise LimitError(
        f"{table.origin}: {table.n_rows:,} respondents x {len(q.items):,} items are past the limit "
        f"of {MOST_CELLS:,} cells. {remedy}"
    )
