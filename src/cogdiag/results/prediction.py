"""The probability of a right answer, for respondents and items."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.data import Log, Reading, Responses
from cogdiag.data.cells import texts
from cogdiag.data.names import listing
from cogdiag.data.response_input.reading import response_table
from cogdiag.data.response_input.wanted import Wanted, read_wanted
from cogdiag.data.responses import holding
from cogdiag.errors import CogdiagWarning, InputError, LimitError
from cogdiag.estimation.solution import Solution

MOST_PREDICTIONS = 25_000_000  # in a table of respondents x items
_UNKNOWN = -1
Scorer = Callable[..., Solution]  # a calibration's `evaluate`


def predict(
    fit: Solution, score: Scorer, source: Any, reading: Reading
) -> pd.Series | pd.DataFrame:
    """`Fit.predict`."""
    if source is None:
        return _for_every_item(fit)
    q = fit.model.q
    if not isinstance(source, Responses) and (
        wanted := read_wanted(response_table(source, q, reading), q, reading)
    ):
        return for_wanted(fit, score, wanted)
    return _for_every_item(score(source, reading=reading))


def for_wanted(fit: Solution, score: Scorer, wanted: Wanted) -> pd.Series:
    """A probability for each wanted row. An id that the fit lacks gets the population's."""
    row_of_id = _rows_of(fit.responses, wanted.ids)
    rows, found = row_of_id[wanted.persons], np.empty(len(wanted.items))
    if (known := rows != _UNKNOWN).any():
        found[known] = fit.posterior.right_answers(rows[known], wanted.items[known])
    if len(strangers := wanted.ids[row_of_id == _UNKNOWN]):
        items, places = np.unique(wanted.items[~known], return_inverse=True)
        found[~known] = _in_the_population(fit, score, items)[places]
        warnings.warn(
            f"{len(strangers):,} of the {len(wanted.ids):,} ids are not among the respondents "
            f"({listing(strangers, 3)}), so their probabilities are those of the population.",
            CogdiagWarning,
            stacklevel=4,
        )
    return pd.Series(found, wanted.index, name="probability", copy=False)


def _for_every_item(fit: Solution) -> pd.DataFrame:
    n_rows, items = fit.responses.n_rows, fit.model.q.items
    if n_rows * len(items) > MOST_PREDICTIONS:
        raise LimitError(
            f"{n_rows:,} respondents x {len(items):,} items are past the limit of "
            f"{MOST_PREDICTIONS:,} predictions. Give a table with the columns 'id' and 'item', and "
            "a row for each prediction that you want."
        )
    found = _grid(fit, np.arange(len(items)))
    return pd.DataFrame(found, fit.responses.index, list(items), copy=False)


def _grid(fit: Solution, items: Ints) -> Floats:
    """Every row x these items."""
    n_rows = fit.responses.n_rows
    rows = np.arange(n_rows, dtype=np.int32).repeat(len(items))
    found = fit.posterior.right_answers(rows, np.tile(items.astype(np.int32), n_rows))
    return found.reshape(n_rows, len(items))


def _rows_of(responses: Responses, ids: pd.Index) -> Ints:
    """The row of each id; in a repeated test, that of its latest occasion."""
    own, rows = texts(responses.index.to_flat_index()), np.arange(responses.n_rows)
    if responses.occasions:
        rows = responses.occasions.of_row.argsort(kind="stable")
    elif len(repeats := ids.intersection(own[own.duplicated()])):
        raise InputError(
            f"The responses have several rows with the id {listing(repeats, 3)}, so it is not "
            "clear whose answer to predict. Give each respondent an id of their own."
        )
    rows = rows[~own[rows].duplicated(keep="last")]
    return np.append(rows, _UNKNOWN)[own[rows].get_indexer(ids)]


def _in_the_population(fit: Solution, score: Scorer, items: Ints) -> Floats:
    """What somebody without responses would do, over the groups in the fit's proportions."""
    groups = fit.model.cohorts
    sizes = fit.group_sizes.reshape(len(groups) or 1, -1).sum(axis=1)
    nobody = holding(
        Log.of_matrix(np.empty((len(sizes), 0), np.int8)),
        items=fit.model.q.items,
        groups=np.arange(len(groups)) if groups else None,
        group_names=groups,
    )
    return np.average(_grid(score(nobody), items), axis=0, weights=sizes if sizes.any() else None)
