"""The proportion of an item's variance over classes that each possible q-vector accounts for."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.errors import UnavailableError
from cogdiag.likelihood.posterior import PatternCounts
from cogdiag.models.classes import Classes
from cogdiag.models.model import Model
from cogdiag.results.fit import Fit

MOST_LATENT_GROUPS = 3**12  # over all candidates together
_ENTRIES_AT_ONCE = 2**17
_FLAT = 1e-12  # a variance below this is rounding error
_TIE_DIGITS = 9  # candidates that agree this far differ only by rounding


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every q-vector with its PVAF, for each row of the Q-matrix.

    Attributes
    ----------
    vectors : ndarray
        Candidates x attributes, in canonical profile order; the first is all zeros.
    pvaf : ndarray
        Rows x candidates; NaN for a row whose success does not vary over classes.
    counts : PatternCounts
    """

    vectors: Ints
    pvaf: Floats
    counts: PatternCounts

    @cached_property
    def sizes(self) -> Ints:
        """The number of attributes in each candidate."""
        return np.count_nonzero(self.vectors, axis=1)

    def find(self, vectors: Ints) -> Ints:
        """The position of each of `vectors`."""
        places = 10 ** np.arange(self.vectors.shape[1])
        order = (codes := self.vectors @ places).argsort()
        return order[codes.searchsorted(vectors @ places, sorter=order)]

    def of(self, vectors: Ints) -> Floats:
        """The PVAF of one vector per row."""
        return self.pvaf[np.arange(len(vectors)), self.find(vectors)]

    def best(self, allowed: Flags) -> Ints:
        """Per row, the allowed candidate of highest PVAF; of equals, the first."""
        return np.where(allowed, self.pvaf.round(_TIE_DIGITS), -1).argmax(axis=1)

    def simplest(self, allowed: Flags, cutoff: float) -> Ints:
        """Per row, the best of the smallest allowed candidates above the cut-off.

        Where locks keep all of them below it, the cut-off is a share of the best that they allow.
        """
        highest = np.where(allowed, self.pvaf, 0).max(axis=1, keepdims=True)
        passing = self.pvaf > np.where(highest > cutoff, cutoff, cutoff * highest)
        enough = allowed & (passing | ~(self.pvaf < highest))  # the best counts, even if NaN
        fewest = np.where(enough, self.sizes, self.sizes.max()).min(axis=1, keepdims=True)
        return self.best(enough & (self.sizes == fewest))


def require_feasible(model: Model) -> None:
    """Refuse a model whose candidates cannot all be tried."""
    levels = model.classes.levels
    if prod(2 * count - 1 for count in levels) > MOST_LATENT_GROUPS:
        raise UnavailableError(
            f"Q-matrix validation would try {prod(levels) - 1:,} q-vectors for each item; the "
            "limit is that of 12 binary attributes. Validate parts of the test apart."
        )
    if max(levels) > 2 and any(each.sees_levels for each in model.item_models):
        raise UnavailableError(
            "Q-matrix validation looks for the level that an item needs, but a GDM item responds "
            "to every level. Validate a G-DINA fit."
        )


def candidates_of(fit: Fit) -> Candidates:
    """Compute the PVAF of every candidate from the fit's posteriors."""
    classes, posterior = fit.model.classes, fit.plug_in.posterior
    counts = posterior.pattern_counts(posterior.every_attribute)
    # A later step of a graded item says nothing about classes that do not reach it.
    sizes = np.where(fit.model.q.step_of_row[:, None] > 1, counts.answered, counts.sizes)
    shares = sizes / sizes.sum(axis=1, keepdims=True).clip(min=1e-300)
    success = (counts.right + 1e-10) / (counts.answered + 2e-10)
    deviations = (success - (success * shares).sum(axis=1, keepdims=True)) * shares
    vectors = _all_vectors(classes.attributes, classes.levels)
    variances = _between_latent_groups(classes, shares, deviations)
    variances = variances[:, np.ravel_multi_index(tuple(vectors.T), classes.levels)]
    highest = variances.max(axis=1, keepdims=True)
    passed, answered = counts.right.sum(axis=1), counts.answered.sum(axis=1)
    varies = (highest[:, 0] > _FLAT) & (np.minimum(passed, answered - passed) > 1e-9)
    return Candidates(vectors, variances / np.where(varies[:, None], highest, np.nan), counts)


@lru_cache(maxsize=8)
def _all_vectors(attributes: tuple[str, ...], levels: tuple[int, ...]) -> Ints:
    return Classes(attributes, levels).profiles


def _between_latent_groups(classes: Classes, shares: Floats, deviations: Floats) -> Floats:
    """Rows x the grid of candidates: the variance of success between each one's latent groups.

    Pooling one attribute at a time gives the latent groups of all candidates in 3^K steps, not 4^K.
    """
    pool, gather = zip(*map(_poolings, classes.levels), strict=True)
    grids = np.zeros((2, prod(classes.levels), len(shares)))
    grids[:, np.ravel_multi_index(tuple(classes.profiles.T), classes.levels)] = (
        shares.T,
        deviations.T,
    )
    size, variances = max(_ENTRIES_AT_ONCE // prod(map(len, gather)), 1), []
    for begin in range(0, len(shares), size):
        mass, total = (_along_each_axis(grid[:, begin : begin + size], pool) for grid in grids)
        variances.append(_along_each_axis((total**2 / mass.clip(min=1e-300)).T, gather))
    return np.vstack(variances)


def _along_each_axis(grid: Floats, matrices: tuple[Floats, ...]) -> Floats:
    """Multiply each axis of a flattened grid by its matrix; columns come back as rows."""
    n_columns = grid.shape[1]
    for matrix in matrices:
        grid = grid.reshape(len(matrix), -1).T @ matrix
    return grid.reshape(n_columns, -1)


@lru_cache
def _poolings(n_levels: int) -> tuple[Floats, Floats]:
    """Levels x groups (all; below and from each level up), and groups x the Q entry of each."""
    levels = np.arange(n_levels)
    pool = np.hstack([levels[:, None] >= levels, levels[:, None] < levels[1:]])
    gather = np.vstack([np.eye(n_levels), np.eye(n_levels)[1:]])
    return frozen(pool.astype(float)), frozen(gather)
