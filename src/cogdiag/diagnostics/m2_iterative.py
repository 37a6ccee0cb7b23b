"""M2 of a long test by conjugate gradients, which never form the margins' covariance.

A hundred items have 5,050 margins. Factoring their covariance takes 4e10 operations, where a
product with it takes under a million, and some thirty products suffice.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from cogdiag.arrays import Flags, Floats
from cogdiag.diagnostics.margins import Margins
from cogdiag.diagnostics.span import Columns, Span
from cogdiag.engine.margins.covariance import Answered, ItemMoments, Products, add_covariances
from cogdiag.threads import map_in_threads

_LEAST_MARGINS = 1_000
_SETS_PER_PART = 256  # of answered items; the threads share the parts
# The error of the statistic is about the square of the residual's.
_TOLERANCE, _MOST_ITERATIONS = 1e-5, 500
# How many of a matrix product's operations take as long as one of ours in all its iterations.
_RELATIVE_COST = 300


class Standardized:
    """One group's margins, with the items centred and scaled: those are nearly uncorrelated."""

    def __init__(self, margins: Margins) -> None:
        self.margins, (means, variances) = margins, margins.item_moments
        self._items = ItemMoments(means.T.copy(), variances.T.copy(), margins.proportions)
        patterns, weights = margins.answered
        parts = [slice(at, at + _SETS_PER_PART) for at in range(0, len(weights), _SETS_PER_PART)]
        self._parts = [_answered(patterns[part], weights[part]) for part in parts]
        both_vary = (variances * margins.proportions) @ variances.T
        self._diagonal = (both_vary * ((patterns.T * weights) @ patterns))[margins.pairs]
        self._transform = self._standardizing()

    def _standardizing(self) -> csr_array:
        margins, (first, second) = self.margins, self.margins.pairs
        means, variances, proportions = self._items
        mean = proportions @ means
        sd = np.sqrt(proportions @ (variances + (means - mean) ** 2))
        sd[-1] = 1  # of the constant item
        every, is_single = np.arange(len(margins)), second == len(mean) - 1
        single, pairs = np.zeros(len(mean), int), every[~is_single]
        single[first[is_single]] = every[is_single]
        rows = np.concatenate([every, pairs, pairs])
        columns = np.concatenate([every, single[first[pairs]], single[second[pairs]]])
        values = np.concatenate([np.ones(len(every)), -mean[second[pairs]], -mean[first[pairs]]])
        scales = np.sqrt(margins.counts) / (sd[first] * sd[second])
        return csr_array((values * scales[rows], (rows, columns)))

    def whiten(self, columns: Columns) -> Columns:
        """Transform margins x columns; sparse ones stay so."""
        return self._transform @ columns

    def covariance_times(self, vector: Floats) -> Floats:
        """The covariance of the transformed margins, times a vector."""
        margins, means = self.margins, self._items.means
        weights = (vector @ self._transform) / margins.counts
        coefficients = np.zeros((means.shape[1], means.shape[1]))
        coefficients[margins.pairs] = coefficients.T[margins.pairs] = weights
        slopes = means @ coefficients
        complete = Products((slopes * means).sum(axis=1) / 2, slopes)

        def add_up(sets: Answered) -> Floats:
            own = Products(np.empty(len(means)), np.empty_like(means))
            by_class, by_item = np.zeros_like(means), np.zeros_like(coefficients)
            add_covariances(self._items, sets, coefficients, complete, own, by_class, by_item)
            return by_item + means.T @ by_class

        half = np.sum(map_in_threads(add_up, self._parts, margins.fit.settings.n_threads), axis=0)
        product = (half + half.T)[margins.pairs] + self._diagonal * weights
        return self.whiten(product / margins.counts)


def _answered(patterns: Flags, weights: Floats) -> Answered:
    lists_missing = patterns.mean(axis=1) > 0.5
    sets, listed = np.nonzero(patterns != lists_missing[:, None])
    begins = sets.searchsorted(np.arange(len(patterns) + 1))
    return Answered(patterns.astype(float), weights, lists_missing, begins, listed.copy())


def is_quicker(groups: Sequence[Margins]) -> bool:
    """Whether iterating takes less time than factoring."""
    factoring = iterating = 0.0
    for group in groups:
        patterns, n_classes = group.answered[0], len(group.proportions)
        n_seen, n_items = patterns.sum(axis=1), patterns.shape[1]
        factoring += len(group) ** 2 * (len(group) / 3 + len(patterns) + n_classes)
        iterating += (3 + 2 * np.minimum(n_seen, n_items - n_seen)).sum() * n_items * n_classes
    return max(map(len, groups)) >= _LEAST_MARGINS and _RELATIVE_COST * iterating < factoring


def quadratic_form(groups: Sequence[Standardized], residuals: Floats, span: Span) -> float | None:
    """That of residuals outside `span`, in their inverse covariance; None if it is elusive."""
    ends = np.cumsum([len(group.margins) for group in groups])

    def times(vector: Floats) -> Floats:
        parts = zip(groups, np.split(vector, ends[:-1]), strict=True)
        product = np.concatenate([group.covariance_times(part) for group, part in parts])
        return span.outside(product)

    covariance = LinearOperator((len(residuals),) * 2, times, dtype=float)
    solution, failed = cg(covariance, residuals, rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS)
    return None if failed else float(solution @ residuals)
