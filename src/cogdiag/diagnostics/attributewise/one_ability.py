"""What one continuous ability predicts, from a log of responses."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_expit, softmax

from cogdiag.arrays import Floats, Ints
from cogdiag.models.links import expit
from cogdiag.threads import stop_if_cancelled

_NODES = np.linspace(-4, 4, 25)
_STEPS = 25
_PRIOR_PRECISIONS = np.array(
    [1.0, 8.0]
)  # of an item's intercept and slope, around the items' means


def predictions(answers: csr_array, weights: Floats, rows: Ints, items: Ints) -> Floats:
    """The probability of a right answer for these pairs, under a two-parameter logistic model.

    `answers` has a row per respondent, and two columns per item: for a wrong and a right answer.
    """
    design = np.column_stack([np.ones_like(_NODES), _NODES])
    values, by_item = np.tile([0.0, 1.0], (answers.shape[1] // 2, 1)), answers.T.tocsr()
    for _ in range(_STEPS):
        stop_if_cancelled()
        log_odds = values @ design.T
        logs = log_expit(np.stack([-log_odds, log_odds], axis=1)).reshape(-1, len(_NODES))
        posterior = softmax(answers @ logs - _NODES**2 / 2, axis=1)
        wrong, right = (
            (by_item @ (posterior * weights[:, None])).reshape(len(values), 2, -1).swapaxes(0, 1)
        )
        rates, n = expit(log_odds), wrong + right
        gradients = (right - n * rates) @ design - _PRIOR_PRECISIONS * (
            values - values.mean(axis=0)
        )
        information = np.einsum(
            "jn,na,nb->jab", n * rates * (1 - rates), design, design, optimize=True
        )
        values += np.linalg.solve(information + np.diag(_PRIOR_PRECISIONS), gradients[..., None])[
            ..., 0
        ].clip(-1, 1)
    rates = expit(values @ design.T)
    found = np.zeros(len(rows))
    for at_node, of_items in zip(posterior.T, rates.T, strict=True):
        found += at_node[rows] * of_items[items]
    return found
