"""From the coefficients of an item's strategies to its probabilities, and back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine import strategies
from cogdiag.models.links import Link

_BOUNDS = np.array([1e-6, 1 - 1e-6])  # wider than those of any estimate


@dataclass(frozen=True, eq=False)
class StrategyMix:
    """A generalised multiple-strategy model on one item.

    Attributes
    ----------
    terms : ndarray
        Latent groups x strategies x terms, of which the intercept is first.
    link : Link
    selection : int
    """

    terms: Floats
    link: Link
    selection: int

    @cached_property
    def design(self) -> Floats:
        """As the engine takes it."""
        return np.concatenate([[self.selection, *self.terms.shape[1:]], self.terms.ravel()])

    def successes(self, coefficients: Floats) -> Floats:
        """Latent groups x strategies: the probability of a right answer by that strategy."""
        return self.link.inverse(self.terms @ coefficients)

    def shares(self, coefficients: Floats) -> Floats:
        """Latent groups x strategies: the probability of choosing it."""
        weights = self.successes(coefficients) ** self.selection
        return weights / weights.sum(axis=1, keepdims=True)

    def probabilities(self, coefficients: Floats) -> Floats:
        """Each latent group's probability of a right answer."""
        return (self.shares(coefficients) * self.successes(coefficients)).sum(axis=1)

    def jacobian(self, coefficients: Floats) -> Floats:
        """Latent groups x terms: the derivatives of those."""
        each, mixed = self.successes(coefficients), self.probabilities(coefficients)[:, None]
        rises = self.shares(coefficients) * (1 + self.selection * (1 - mixed / each))
        return np.einsum("gs,gst->gt", rises * self.link.slope(each), self.terms)

    def coefficients(self, probabilities: Floats) -> Floats:
        """Those that give these probabilities, or else the nearest to them."""
        answers = np.column_stack([1 - probabilities, probabilities]).ravel()
        work = np.empty(strategies.work_needed(self.design))
        (least, most), int_work = self.link.of(_BOUNDS), np.empty((2, work.shape[1]), np.int64)
        strategies.likeliest_coefficients(
            self.design,
            self.link.code,
            answers,
            least,
            most,
            int_work[:0, :2].copy(),
            work,
            int_work,
        )
        return work[0, : self.terms.shape[2]]
