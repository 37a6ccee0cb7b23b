"""A Q-matrix with values, as the search holds it."""

from dataclasses import dataclass
from math import inf

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.tiles import LatentGroups
from cogdiag.workflows.discovery.beliefs import Origins
from cogdiag.workflows.discovery.masks import entries_of


@dataclass(frozen=True, eq=False)
class Candidate:
    """Classes stand in the order of their masks. A start has no likelihood yet.

    Attributes
    ----------
    origins : tuple
        For each attribute, those of the experts that it stands for.
    vectors : ndarray
        Each step's attributes, as a mask.
    probabilities : ndarray
        Steps x classes.
    proportions : ndarray
        Groups x classes.
    loglik : float
    n_params : int
    vector_charge, param_charge : float
        What the log-likelihood is charged for the choice of q-vectors, and for the parameters.
    """

    origins: Origins
    vectors: Ints
    probabilities: Floats
    proportions: Floats
    loglik: float = -inf
    n_params: int = 0
    vector_charge: float = 0.0
    param_charge: float = 0.0

    @property
    def size(self) -> int:
        """The number of attributes."""
        return len(self.origins)

    @property
    def entries(self) -> Ints:
        """Steps x attributes."""
        return entries_of(self.vectors, self.size)

    @property
    def score(self) -> float:
        """The charged log-likelihood, which the search raises."""
        return self.loglik - self.vector_charge - self.param_charge

    @property
    def latent_groups(self) -> LatentGroups:
        """One for each class, so that the E-step's counts serve any q-vector."""
        return LatentGroups.one_per_class(*self.probabilities.shape)
