"""What to tell a user whose responses are not scores. Advice that would lose answers is none."""

import re
from collections import Counter

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.data.cells import is_blank, labels_of, number
from cogdiag.data.matching import Match
from cogdiag.data.names import listing
from cogdiag.data.options import Reading, option
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.responses import MISSING
from cogdiag.data.scores import INVALID, Coding, out_of
from cogdiag.data.table import Table
from cogdiag.errors import InputError

_MISSING_CODE = re.compile(r"-\d+|[789]|66+|77+|88+|9+[6-9]")
_PARTLY = re.compile("part|half|teil|halb|%|[½¼¾]")
_EVIDENCE_ROWS = 2_000
_LEAST_ROWS_WITH_BLANKS = 3  # one or two respondents may well skip what they do not know


def require_scores(scores: Ints, table: Table, match: Match, q: QMatrix, coding: Coding) -> None:
    """Refuse the first cell that is no score, with the option that fits what the table holds."""
    if scores.min(initial=0) > INVALID:
        return
    row, item = divmod(int(scores.argmin()), scores.shape[1])
    column, top = match.items[item], int(q.max_scores[item])
    assert column is not None
    cell = table.cell(row, column)
    rows = slice(max(row - _EVIDENCE_ROWS, 0), row + _EVIDENCE_ROWS)
    near, strays = scores[rows], Counter[str]()
    for at, each in enumerate(match.items):
        if each is not None:
            strays.update(labels_of(table.columns[each][rows][near[:, at] == INVALID]))
    if item in coding.key:
        expected = "an option like those in the key"
        advice = f"{_as_missing(cell)} If it is a wrong answer, give {_recoding({cell: 0})}."
    else:
        expected = "a score of 0 or 1" if top == 1 else f"a score from 0 to {top}"
        advice = _advice(cell, strays, set(np.unique(near)), set(np.unique(near[:, item])))
    if 2 * (scores[row] == INVALID).sum() > len(q.items) > 1 and not coding.reading.skipped:
        rare = 4 * (near == INVALID).any(axis=1).sum() < len(near)
        if rare and not table.cell_lines and not table.stacked:
            skipping = option("skip_rows", str(table.row_numbers[row]))
            advice += f" If the row is no respondent, leave it out with {skipping}."
    raise InputError(f"{table.place(row, column, match.id)}: '{cell}' is not {expected}. {advice}")


def require_wrong_answers(scores: Ints, table: Table, match: Match, reading: Reading) -> None:
    """Refuse a table in which blanks may stand for the zeros that it lacks."""
    if reading.blanks or reading.key is not None or not scores[:100].all() or not scores.all():
        return
    blank = np.zeros(len(scores), bool)
    for item, column in enumerate(match.items):
        if column is not None:
            rows = np.flatnonzero(scores[:, item] == MISSING)[:_EVIDENCE_ROWS]
            blank[rows] |= np.array([*map(is_blank, labels_of(table.columns[column][rows]))], bool)
    if np.count_nonzero(blank & (scores > 0).any(axis=1)) >= _LEAST_ROWS_WITH_BLANKS:
        raise InputError(
            f"{table.origin} has right answers and empty cells, but no 0. If an empty cell is a "
            f"wrong answer, give {option('blanks', 'wrong')}; if nobody gave a wrong answer, "
            f"{option('blanks', 'missing')}."
        )


def _advice(cell: str, strays: Counter[str], found: set[int], in_column: set[int]) -> str:
    """``strays`` are the cells that are no scores, and ``found`` the scores beside them."""
    value = number(cell)
    if out_of(cell) or _PARTLY.search(cell.casefold()) or (value is not None and value % 1 > 0):
        return (
            "It looks like partial credit, which needs whole scores 0, 1, 2, ... and each item's "
            f"top score in {option('graded')}. Or score each answer as right or wrong."
        )
    if value is None:
        return _advice_on_word(cell, [text for text, _ in strays.most_common()], found)
    values = {each for text in strays if (each := number(text)) is not None}
    if _MISSING_CODE.fullmatch(f"{value:.0f}") and {0, 1} <= found and value - 1 not in values:
        return _as_missing(cell)
    if value < 0 or (_MISSING_CODE.fullmatch(cell) and value > 9):
        return f"{_as_missing(cell)} If it is a wrong answer, give {_recoding({cell: 0})}."
    if 0 in in_column and 1 not in in_column and (1 not in found or strays[cell] > 2):
        points = dict.fromkeys((f"{v:g}" for v in sorted(values) if v > 0 and v % 1 == 0), 1)
        advice = f"If a right answer earns {cell} points, give {_recoding({cell: 1})}"
        if 1 < len(points) <= 8:
            advice += f", and likewise for other items' full marks among {listing(points)}"
        return f"{advice}. {_as_missing(cell)}" if value == 9 else f"{advice}."
    graded = f"If the item is graded, declare its top score with {option('graded')}."
    if 0 not in found and values == {2}:
        return f"If 1 is wrong and 2 is right, give {_recoding({'1': 0, '2': 1})}. {graded} {_AS_OPTION}"
    if value > 8:
        return f"Correct the cell. {graded}" if strays[cell] > 2 else _as_missing(cell)
    return f"{graded} {_AS_OPTION} Otherwise correct the cell."


def _advice_on_word(cell: str, words: list[str], found: set[int]) -> str:
    if {0, 1} <= found:
        return f"{_as_missing(cell)} If it stands for a score, give it one with {option('recode')}."
    if 0 in found or 1 in found:
        verdict, score = ("right", 1) if 0 in found else ("wrong", 0)
        advice = f"If it is a {verdict} answer, give {_recoding({cell: score})}."
        # The commonest word is the score that the table lacks.
        return advice if cell == words[0] and 0 in found else f"{advice} {_as_missing(cell)}"
    if len({word.casefold() for word in words}) == 1:
        return (
            f"If it marks a right answer and empty cells are wrong, give {_recoding({cell: 1})} "
            f"and {option('blanks', 'wrong')}."
        )
    return (
        f"The items hold {listing(words, 5)}. If these say right and wrong, give each its score "
        f"with {option('recode')}, as VALUE=1,VALUE=0. {_AS_OPTION}"
    )


_AS_OPTION = f"If responses are chosen options, give the answers with {option('key')}."


def _as_missing(cell: str) -> str:
    return f"If it means no response, declare it with {option('missing', cell)}."


def _recoding(scores: dict[str, int]) -> str:
    return option("recode", ",".join(f"{text}={score}" for text, score in scores.items()))
