"""Means and products of item scores, as observed and as the model implies them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.data import QMatrix
from cogdiag.errors import UnavailableError
from cogdiag.results.fit import Calibration, Fit

_ENTRIES_AT_ONCE = 2**20
_COPIES_IN_CACHE = 32  # runs this much shorter stay there


def runs(count: int, width: int) -> Iterator[slice]:
    """Cut `count` rows of `width` entries into runs that take little memory."""
    size = max(_ENTRIES_AT_ONCE // width, 256)
    return (slice(begin, begin + size) for begin in range(0, count, size))


def rows_by_group(fit: Fit) -> dict[int, Ints]:
    """The rows that count, for each group that has any."""
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    sample = fit.sample
    rows = np.flatnonzero(sample.counted)
    groups = sample.groups[rows]
    return {int(group): rows[groups == group] for group in np.flatnonzero(np.bincount(groups))}


def reaching_scores(calibration: Calibration, group: int, classes: slice | Ints) -> Floats:
    """Rows of the Q-matrix x classes: the probability of that step's score or a higher one."""
    model = calibration.model
    probabilities = calibration.step_probabilities(classes)[model.steps_of(group)]
    for row in np.flatnonzero(model.q.step_of_row > 1):
        probabilities[row] *= probabilities[row - 1]
    return probabilities


def mean_and_square(q: QMatrix, reaching: Floats) -> tuple[Floats, Floats]:
    """Items x classes: the expected score, and its expected square."""
    if not q.graded:
        return reaching, reaching
    firsts = np.flatnonzero(q.step_of_row == 1)
    squares = reaching * (2 * q.step_of_row[:, None] - 1)
    return np.add.reduceat(reaching, firsts), np.add.reduceat(squares, firsts)


class PairMoments(NamedTuple):
    """Items x items: means over those who answered both; NaN where nobody did."""

    mean: Floats  # of the row's item
    square: Floats  # of the row's item
    product: Floats  # the diagonal has no meaning

    @property
    def variance(self) -> Floats:
        """Of the row's item."""
        return self.square - self.mean**2

    @property
    def correlation(self) -> Floats:
        """NaN where either item does not vary."""
        sd = np.sqrt(np.where(self.variance > 1e-12, self.variance, np.nan))
        return (self.product - self.mean * self.mean.T) / (sd * sd.T)


def pair_moments(fit: Fit) -> tuple[Floats, PairMoments, PairMoments]:
    """The weighted count, and the observed and expected moments, of every pair of items.

    Each group adds to a pair's expectation in proportion to its share of that pair's respondents.
    """
    n_items = len(fit.model.q.items)
    counts, (observed, expected) = np.zeros((n_items, n_items)), np.zeros((2, 3, n_items, n_items))
    for group, rows in rows_by_group(fit).items():
        in_group, sums = observed_sums(fit, rows)
        counts += in_group
        observed += sums
        expected += in_group * _implied(fit.estimates, group)
    divisor = np.where(counts > 0, counts, np.nan)
    return counts, PairMoments(*observed / divisor), PairMoments(*expected / divisor)


def observed_sums(fit: Fit, rows: Ints) -> tuple[Floats, Floats]:
    """Among these rows: each pair's weighted count, and the sums behind its `PairMoments`."""
    n_items = len(fit.model.q.items)
    counts, sums = np.zeros((n_items, n_items)), np.zeros((3, n_items, n_items))
    for run in runs(len(rows), _COPIES_IN_CACHE * n_items):
        scores, weights = fit.responses.scores[rows[run]], fit.sample.weights[rows[run], None]
        values = scores.clip(min=0).astype(float)
        seen = np.ones((len(scores), 1)) if scores.min() >= 0 else (scores >= 0).astype(float)
        weighted = values * weights
        counts += (seen * weights).T @ seen
        sums[0] += (totals := weighted.T @ seen)
        sums[1] += (weighted * values).T @ seen if scores.max() > 1 else totals
        sums[2] += weighted.T @ values
    return counts, sums


def _implied(calibration: Calibration, group: int) -> Floats:
    q, proportions = calibration.model.q, calibration.proportions[group]
    moments = np.zeros((3, len(q.items), len(q.items)))
    for run in runs(len(proportions), len(q.entries)):
        mean, square = mean_and_square(q, reaching_scores(calibration, group, run))
        moments[0] += (mean @ proportions[run])[:, None]
        moments[1] += (square @ proportions[run])[:, None]
        moments[2] += (mean * proportions[run]) @ mean.T
    return moments
