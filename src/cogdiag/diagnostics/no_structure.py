"""Independent items: their likelihood, and a test of whether the responses are more than that."""

from math import sqrt

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.diagnostics.moments import rows_by_group, runs
from cogdiag.diagnostics.one_ability import BaselineFit
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread

# Only weighs the pairs of items: the test holds its level whatever the true correlation.
_ATTRIBUTE_CORRELATION = 0.3


@one_blas_thread()
def no_structure(fit: Fit) -> BaselineFit:
    """Fit a success rate to each step in each group."""
    loglik, n_params = 0.0, 0
    for rows in rows_by_group(fit).values():
        counts = np.zeros((2, len(fit.model.steps)))
        for run in runs(len(rows), counts.shape[1]):
            binary, weights = fit.sample.binary[rows[run]], fit.sample.weights[rows[run]]
            counts += [weights @ (binary == outcome) for outcome in (0, 1)]
        taken, seen = np.broadcast_to(counts.sum(axis=0), counts.shape), counts > 0
        loglik += float(counts[seen] @ np.log(counts[seen] / taken[seen]))
        n_params += int(np.count_nonzero(taken[0]))
    return BaselineFit(loglik, n_params)


@one_blas_thread()
def association_p(fit: Fit) -> float:
    """The one-sided p-value of independence within groups, against items that go together.

    The statistic adds up products of standard scores over respondents and pairs of items. A pair
    weighs more the more attributes it shares. One sum has far more power in a small class than a
    likelihood ratio on many degrees of freedom.
    """
    from scipy.special import chdtrc

    pairs = _pair_weights(fit)
    if not pairs.any():
        return 1.0
    total = variance = cubes = 0.0
    for rows in rows_by_group(fit).values():
        means, deviations = _means_and_deviations(fit, rows)
        for run in runs(len(rows), len(pairs)):
            scores, weights = fit.responses.scores[rows[run]], fit.sample.weights[rows[run]]
            standard = np.where(scores >= 0, (scores - means) / deviations, 0)
            variances = 2 * weights**2 * ((standard**2 @ pairs**2) * standard**2).sum(axis=1)
            total += weights @ ((standard @ pairs) * standard).sum(axis=1)
            variance, cubes = variance + variances.sum(), cubes + (variances**1.5).sum()
    if variance < 1e-12:
        return 1.0
    # The sum is skewed, so it is referred to the chi-square that has its first three moments.
    skew_of_one = 8 * np.sum(pairs @ pairs * pairs) / (2 * np.sum(pairs**2)) ** 1.5
    df = 8 / max(skew_of_one * cubes / variance**1.5, 1e-3) ** 2
    return float(chdtrc(df, max(df + total * sqrt(2 * df / variance), 0)))


def _pair_weights(fit: Fit) -> Floats:
    q = fit.model.q
    needs = np.zeros((len(q.items), len(q.attributes)))
    np.maximum.at(needs, q.item_of_row, q.entries > 0)
    between = np.where(np.eye(len(q.attributes)), 1, _ATTRIBUTE_CORRELATION)
    shared = needs @ between @ needs.T
    lengths = np.sqrt(shared.diagonal())
    return np.where(np.eye(len(needs)), 0, shared / np.outer(lengths, lengths))


def _means_and_deviations(fit: Fit, rows: Ints) -> tuple[Floats, Floats]:
    """Of each item's scores; one that does not vary has an infinite deviation, and drops out."""
    sums = np.zeros((3, len(fit.responses.items)))
    for run in runs(len(rows), sums.shape[1]):
        scores, weights = fit.responses.scores[rows[run]], fit.sample.weights[rows[run]]
        points = scores.clip(min=0).astype(float)
        sums += [weights @ part for part in (scores >= 0, points, points**2)]
    means, squares = sums[1:] / sums[0].clip(min=1e-300)
    variances = squares - means**2
    return means, np.sqrt(np.where(variances > 1e-12, variances, np.inf))
