"""Which option was chosen, on the items whose options the Q-matrix codes."""

from collections.abc import Sequence

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.data.cells import coded, is_blank, meaning
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.scores import Coding
from cogdiag.data.response_input.widened import Widened
from cogdiag.data.responses import MOST_CELLS, Chosen
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import InputError, LimitError

_MOST_CHOICES = MOST_CELLS // 4  # of a long table, at four bytes each


def read_choices(
    table: RawTable, by_occasion: Sequence[list[int | None]], q: QMatrix, coding: Coding
) -> dict[str, Chosen]:
    """Each such item's options, from its column at each occasion; a row's occasions stand in turn.

    A blank that counts as wrong, and a recoded value, show no option.
    """
    if isinstance(table.columns, Widened) and table.n_rows * len(q.options) > _MOST_CHOICES:
        raise LimitError(
            f"{table.n_rows:,} respondents x {len(q.options):,} items with coded options are past "
            f"the limit of {_MOST_CHOICES:,}. Give the Q-matrix one row for each item."
        )
    choices = {}
    for item, name in enumerate(q.items if q.options else ()):
        if name not in q.options:
            continue
        listed = q.options[name].labels
        if coding.key[item] != meaning(listed[0]):
            raise InputError(
                f"The answer key of item '{name}' is not '{listed[0]}', which the Q-matrix has as "
                "its key. Mark the right option there, as in B*."
            )
        known = {meaning(label): (place, label) for place, label in enumerate(listed)}
        codes = np.full((table.n_rows, len(by_occasion)), -1, np.int32)
        for occasion, columns in enumerate(by_occasion):
            if (column := columns[item]) is None:
                continue
            of_row, texts = coded(table.columns[column])
            places = np.full(len(texts), -1, np.int32)
            for at, text in enumerate(texts):
                if _is_choice(text, item, coding) and (meaning(text) in known or at in of_row):
                    places[at], _ = known.setdefault(meaning(text), (len(known), text))
            codes[:, occasion] = places.take(of_row)
        if 0 in known and known[0][0] >= len(listed) and _are_scores(codes, known):
            raise InputError(
                f"{table.origin}: item '{name}' holds only 0 and 1, which look like scores. Its "
                "options are coded, so give the option that each respondent chose."
            )
        choices[name] = Chosen(codes.ravel(), tuple(label for _, label in known.values()))
    return choices


def _are_scores(codes: Ints, known: dict[str | float, tuple[int, str]]) -> bool:
    """Whether the options that were chosen are 0 and 1 alone, of which 1 is not the key."""
    places = [known[score][0] for score in (0, 1) if score in known]
    return 0 not in places and bool(np.isin(codes, [-1, *places]).all())


def _is_choice(text: str, item: int, coding: Coding) -> bool:
    is_scored = is_blank(text) or meaning(text) in coding.reading.recoded
    return not is_scored and coding.score(text, item, 1) >= 0
