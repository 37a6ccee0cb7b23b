"""Class proportions that covariates tilt, without a table of every stratum and class.

A class's tilt is a product over the levels that it has, and so the product of two factors, one for
each half of the levels. Laid on a grid of the halves' patterns, every sum over classes or strata is
a product of small matrices.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.paths import Initial
from cogdiag.models.persons.strata import Strata

_LEAST_LOG_FACTOR = -100


class Grid(NamedTuple):
    """Where each class lies among the patterns of the two halves of the levels."""

    has: Floats  # classes x levels
    patterns: tuple[Floats, Floats]  # of each half: patterns x all levels
    places: Ints  # 2 x classes

    @classmethod
    def of(cls, has: Flags) -> "Grid":
        """From classes x levels."""
        is_early = np.arange(has.shape[1]) < has.shape[1] // 2
        (early, rows), (late, columns) = (
            np.unique(has & half, axis=0, return_inverse=True) for half in (is_early, ~is_early)
        )
        places = np.array([rows.ravel(), columns.ravel()], np.uint32)
        return cls(has.astype(float), (early.astype(float), late.astype(float)), places)


class Tilted:
    """Each stratum's proportions, from groups x classes at mean covariates and levels x slopes."""

    def __init__(self, grid: Grid, first: Floats, slopes: Floats, strata: Strata) -> None:
        self._grid, self._first, self._slopes, self._strata = grid, first, slopes, strata
        self._covariates = strata.covariates[:, 0].T
        # Patterns come before strata, so that NumPy's loops are long.
        logs = [(patterns @ slopes) @ self._covariates for patterns in grid.patterns]
        self._shifts = [each.max(axis=0) for each in logs]
        self._early, self._late = (
            np.exp(np.maximum(each - shift, _LEAST_LOG_FACTOR))
            for each, shift in zip(logs, self._shifts, strict=True)
        )
        self._on_grid = np.zeros((len(first), len(self._early), len(self._late)))
        self._on_grid[:, *grid.places] = first
        masses = self._early * self._times(self._on_grid, self._late)
        self._totals = masses.sum(axis=0)
        self._early /= self._totals
        self._early_shares = masses / self._totals

    def _times(self, matrices: Floats, factors: Floats) -> Floats:
        """Each stratum's factors times its group's matrix."""
        out = np.empty((matrices.shape[1], factors.shape[1]))
        for matrix, members in zip(matrices, self._strata.members, strict=True):
            out[:, members] = matrix @ factors[:, members]
        return out

    @property
    def initial(self) -> Initial:
        """As the engine takes them."""
        early, late = self._early.T.copy(), self._late.T.copy()
        return Initial(self._first, self._strata.groups, early, late, self._grid.places)

    def proportions(self) -> Floats:
        """Strata x classes."""
        rows, columns = self._grid.places
        return self._first[self._strata.groups] * (self._early[rows] * self._late[columns]).T

    @cached_property
    def shares(self) -> Floats:
        """Strata x levels: the share who have each."""
        early, late = self._grid.patterns
        late_shares = self._late * self._times(self._on_grid.swapaxes(1, 2), self._early)
        return self._early_shares.T @ early + late_shares.T @ late

    def kept(self, weights: Floats) -> Floats:
        """Groups x classes: the sizes expected among strata of these weights, over `first`."""
        weighted = self._early * weights
        sums = [weighted[:, each] @ self._late[:, each].T for each in self._strata.members]
        return np.array(sums)[:, *self._grid.places]

    def loglik(self, moments: Floats) -> float:
        """The slopes' part in the log-likelihood of known classes.

        Their `moments` are levels x terms: the sums of the covariates of those who have a level.
        """
        normalisers = np.log(self._totals) + sum(self._shifts)
        return float(np.vdot(self._slopes, moments) - self._strata.weights @ normalisers)

    def gradient(self, moments: Floats) -> Floats:
        """Of that, by the slopes."""
        return (moments - ((self._covariates * self._strata.weights) @ self.shares).T).ravel()

    def information(self) -> Floats:
        """What known classes would tell of the slopes, given the first proportions."""
        has, covariates, weights = self._grid.has, self._covariates, self._strata.weights
        second = np.empty(2 * self._slopes.shape)
        for one, other in zip(*np.triu_indices(len(covariates)), strict=True):
            sizes = self._first * self.kept(weights * covariates[one] * covariates[other])
            second[:, one, :, other] = second[:, other, :, one] = (has.T * sizes.sum(axis=0)) @ has
        means = (self.shares.T[:, None] * covariates).reshape(self._slopes.size, -1)
        return second.reshape(len(means), -1) - (means * weights) @ means.T
