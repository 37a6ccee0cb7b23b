"""Which option was chosen, on the items whose options the Q-matrix codes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogdiag.data.cells import distinct, is_blank, meaning
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.scores import Coding
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import InputError


def read_choices(
    table: RawTable, by_occasion: Sequence[list[int | None]], q: QMatrix, coding: Coding
) -> dict[str, pd.Categorical]:
    """Each such item's options, from its column at each occasion; a row's occasions stand in turn.

    A blank that counts as wrong, and a recoded value, show no option.
    """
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
        spellings = {meaning(label): label for label in listed}
        codes = np.full((table.n_rows, len(by_occasion)), -1)
        for occasion, columns in enumerate(by_occasion):
            if (column := columns[item]) is None:
                continue
            of_row, labels = distinct(table.columns[column])
            chosen = [text for text in labels if _is_choice(text, item, coding)]
            spellings |= {meaning(text): text for text in chosen if meaning(text) not in spellings}
            places = {meant: place for place, meant in enumerate(spellings)}
            found = dict(zip(chosen, (places[meaning(text)] for text in chosen), strict=True))
            codes[:, occasion] = np.array([found.get(text, -1) for text in labels])[of_row]
        options = pd.Index(list(spellings.values()))
        choices[name] = pd.Categorical.from_codes(codes.ravel(), options)
    return choices


def _is_choice(text: str, item: int, coding: Coding) -> bool:
    is_scored = is_blank(text) or meaning(text) in coding.reading.recoded
    return not is_scored and coding.score(text, item, 1) >= 0
