"""What to tell a user whose responses are not scores. Advice that would lose answers is none."""

import re
from collections import Counter

import numpy as np

from cogdiag.arrays import Flags, Ints
from cogdiag.data.cells import is_blank, labels_of, number
from cogdiag.data.names import listing
from cogdiag.data.options import Reading
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.matching import Match
from cogdiag.data.response_input.scores import INVALID, Coding, out_of
from cogdiag.data.response_input.widened import Scored
from cogdiag.data.responses import MISSING
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import InputError
from cogdiag.interface import option

_MISSING_CODE = re.compile(r"[789]|66+|77+|88+|9+[6-9]")
_PARTLY = re.compile("part|half|teil|halb|%|[½¼¾]")
_EVIDENCE_ROWS = 2_000  # enough to show a coding, and quick in a file of any length
_LEAST_ROWS_WITH_BLANKS = 3  # one or two respondents may well skip what they do not know


def require_scores(scores: Ints, table: RawTable, match: Match, q: QMatrix, coding: Coding) -> None:
    """Refuse the first cell that is no score, with the option that fits what the table holds."""
    if scores.min(initial=0) > INVALID:
        return
    row, item = divmod(int(scores.argmin()), scores.shape[1])
    column = match.items[item]
    assert column is not None
    cell = table.cell(row, column)
    rows = slice(max(row - _EVIDENCE_ROWS, 0), row + _EVIDENCE_ROWS)
    near, strays = scores[rows], Counter[str]()
    for at, each in enumerate(match.items):
        if each is not None:
            strays.update(labels_of(table.columns[each][rows][near[:, at] == INVALID]))
    advice = _remedy(cell, item, coding, strays, near, near[:, item])
    faulty = np.count_nonzero((near == INVALID).any(axis=1))
    throughout = 2 * (scores[row] == INVALID).sum() > len(q.items) > 1
    if throughout and faulty < max(len(near) / 4, 2) < len(near) and not table.stacked:
        skipping = ",".join(map(str, [*coding.reading.skipped, table.row_numbers[row]]))
        skip = f"If the row is no respondent, give {option('skip_rows', skipping)}."
        # One code throughout may be an absentee's; a lone row of various ones is no answers.
        # Skipping comes last, as it would drop the absentee from the results.
        various = len({text.casefold() for text in strays}) > 1
        advice = skip if faulty == 1 and various else f"{advice} {skip}"
    raise InputError(
        f"{table.place(row, column, match.id)}: {_fault(cell, item, q, coding)}. {advice}"
    )


def require_long_scores(
    given: Scored, table: RawTable, match: Match, q: QMatrix, coding: Coding
) -> None:
    """`require_scores` for a table with a row per response."""
    if given.scores.min(initial=0) > INVALID:
        return
    first = int(given.scores.argmin())
    row, item = int(given.rows[first]), int(given.items[first])
    cell, near = given.labels[given.spellings[first]], abs(given.rows - row) <= _EVIDENCE_ROWS
    strays = Counter(given.labels[at] for at in given.spellings[near & (given.scores == INVALID)])
    own = given.scores[given.items == item]
    raise InputError(
        f"{table.place(row, match.items[item], match.id)}: {_fault(cell, item, q, coding)}. "
        f"{_remedy(cell, item, coding, strays, given.scores[near], own)}"
    )


def require_wrong_answers(scores: Ints, table: RawTable, match: Match, reading: Reading) -> None:
    """Refuse a table in which blanks may stand for the zeros that it lacks."""
    if reading.blanks or reading.key is not None or not scores[:100].all() or not scores.all():
        return
    blank = np.zeros(len(scores), bool)
    for item, column in enumerate(match.items):
        if column is not None:
            rows = np.flatnonzero(scores[:, item] == MISSING)[:_EVIDENCE_ROWS]
            blank[rows] |= np.array([*map(is_blank, labels_of(table.columns[column][rows]))], bool)
    _refuse_blanks(blank & (scores > 0).any(axis=1), table)


def require_long_wrong_answers(
    given: Scored, table: RawTable, match: Match, reading: Reading
) -> None:
    """`require_wrong_answers` for a table with a row per response, where no row is a blank."""
    if reading.blanks or reading.key is not None or not given.scores.all():
        return
    written = ~np.array([*map(is_blank, given.labels)])[given.spellings]
    filled, right = (
        np.bincount(given.rows[which], minlength=table.n_rows)
        for which in (written, given.scores > 0)
    )
    _refuse_blanks((filled < len(match.items) - match.items.count(None)) & (right > 0), table)


def _refuse_blanks(right_and_blank: Flags, table: RawTable) -> None:
    if np.count_nonzero(right_and_blank) >= _LEAST_ROWS_WITH_BLANKS:
        raise InputError(
            f"{table.origin} has right answers and empty cells, but no 0. If an empty cell is a "
            f"wrong answer, give {option('blanks', 'wrong')}; if nobody gave a wrong answer, "
            f"{option('blanks', 'missing')}."
        )


def _fault(cell: str, item: int, q: QMatrix, coding: Coding) -> str:
    if item in coding.key:
        return f"'{cell}' is not an option like those in the key"
    top = q.max_scores[item]
    return f"'{cell}' is not a score " + ("of 0 or 1" if top == 1 else f"from 0 to {top}")


def _remedy(
    cell: str, item: int, coding: Coding, strays: Counter[str], near: Ints, own: Ints
) -> str:
    """``near`` are the scores around the cell, and ``own`` those of its item."""
    if item in coding.key:
        return f"{_as_missing(cell)} If it is a wrong answer, give {_recoding({cell: 0})}."
    return _advice(cell, strays, _found(near), _found(own))


def _found(scores: Ints) -> set[int]:
    """Which of wrong (0) and credited (1) occur."""
    return set(np.unique(scores[scores >= 0].clip(max=1)).tolist())


def _advice(cell: str, strays: Counter[str], found: set[int], in_column: set[int]) -> str:
    """``strays`` are the cells that are no scores, and ``found`` the scores beside them."""
    value, spellings = number(cell), {text.casefold() for text in strays}
    # A value that is common where 0 or 1 never occurs is that score, and no missing code.
    if len(spellings) == 1 and strays[cell] > 2 and found != {0, 1} and not out_of(cell):
        return _as_lacking_score(cell, found)
    partly = out_of(cell) or _PARTLY.search(cell.casefold()) or (value or 0) % 1 > 0
    if partly and (found or len(spellings) > 2):
        return (
            "It looks like partial credit, which needs whole scores 0, 1, 2, ... and each item's "
            f"top score in {option('graded')}. Or score each answer as right or wrong."
        )
    if value is not None:
        values = {each for text in strays if (each := number(text)) is not None}
        return _advice_on_number(cell, value, values, found, in_column, strays[cell] > 2)
    if len(spellings) > 1 and not (in_column and found == {0, 1}):
        return (
            f"The items hold {listing(dict(strays.most_common()), 5)}. If these say right and "
            f"wrong, give their scores in {option('recode')}, as VALUE=1,VALUE=0. {_as_option()}"
        )
    return f"{_as_missing(cell)} If it stands for a score, give it one with {option('recode')}."


def _as_lacking_score(cell: str, found: set[int]) -> str:
    if not found:
        return (
            f"If it marks a right answer and empty cells are wrong, give {_recoding({cell: 1})} "
            f"and {option('blanks', 'wrong')}."
        )
    if 0 in found:
        return f"If that is what a right answer gets, give {_recoding({cell: 1})}."
    if number(cell) == 2:
        recoding = _recoding({"1": 0, "2": 1})
        return f"If 1 is wrong and 2 is right, give {recoding}. {_as_graded()} {_as_option()}"
    return f"If that is what a wrong answer gets, give {_recoding({cell: 0})}."


def _advice_on_number(
    cell: str, value: float, values: set[float], found: set[int], in_column: set[int], common: bool
) -> str:
    if in_column == {0} and value > 1 and (common or 1 not in found) and value not in (9, 99):
        return (
            f"If a right answer earns {cell} points, give {_recoding({cell: 1})}, and likewise "
            "for the full marks of other items."
        )
    if value < 0 or (_MISSING_CODE.fullmatch(f"{value:.0f}") and value - 1 not in values - {8, 98}):
        return _as_missing(cell)
    if value > 8:
        return f"Correct the cell. {_as_graded()}" if common else _as_missing(cell)
    return f"{_as_graded()} {_as_option()} Otherwise correct the cell."


def _as_option() -> str:
    return f"If responses are chosen options, give the answers with {option('key')}."


def _as_graded() -> str:
    return f"If the item is graded, declare its top score with {option('graded')}."


def _as_missing(cell: str) -> str:
    return f"If it means no response, declare it with {option('missing', cell)}."


def _recoding(scores: dict[str, int]) -> str:
    return option("recode", ",".join(f"{text}={score}" for text, score in scores.items()))
