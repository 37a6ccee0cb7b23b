"""What every structure provides."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.structure_draws import ClassPrior, Parameters
from cogdiag.errors import LimitError
from cogdiag.models.classes import Classes

_MOST_DESIGN_ENTRIES = 2**27


class Term(NamedTuple):
    """What one entry of a structure's parameter vector is."""

    kind: str  # proportion, rate, effect, intercept, slope or weight
    group: int | None  # None if all groups share it
    attributes: tuple[int, ...] = ()
    level: int | None = None
    trait: float | None = None


class Structure(ABC):
    """A family of class distributions, one distribution per group."""

    def __init__(self, classes: Classes, n_groups: int) -> None:
        self.classes, self.n_groups = classes, n_groups

    @property
    @abstractmethod
    def n_params(self) -> int:
        """The number of free parameters, over all groups."""

    @abstractmethod
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each entry of the parameter vector."""

    @abstractmethod
    def neutral(self) -> Floats:
        """Parameters that favour no attribute."""

    @abstractmethod
    def proportions(self, params: Floats) -> Floats:
        """Groups x classes."""

    @abstractmethod
    def update(self, params: Floats, sizes: Floats) -> Floats:
        """Parameters that fit the expected class `sizes` (groups x classes) better."""

    @abstractmethod
    def jacobian(self, params: Floats, group: int) -> Floats:
        """Classes x free parameters: the derivatives of one group's proportions."""

    @abstractmethod
    def terms(self) -> list[Term]:
        """What each entry of the parameter vector is."""

    @abstractmethod
    def prior(self) -> tuple[ClassPrior, Parameters]:
        """The family as the sampler takes it, and where a chain starts."""

    @abstractmethod
    def from_draws(self, drawn: Parameters, proportions: Floats) -> Floats:
        """Draws x entries of the parameter vector, from a row of the sampler's own per draw."""

    def approximate(self, proportions: Floats, n_updates: int = 3) -> Floats:
        """Parameters whose distribution lies near `proportions`."""
        params = self.neutral()
        for _ in range(n_updates):
            params = self.update(params, proportions)
        return params

    def _in_columns_of(self, group: int, block: Floats) -> Floats:
        """Widen one group's derivatives with zeros for the other groups' parameters."""
        width = block.shape[1]
        return np.pad(block, ((0, 0), (group * width, (self.n_groups - 1 - group) * width)))

    def _refuse_large(self, n_columns: int) -> None:
        if len(self.classes) * n_columns > _MOST_DESIGN_ENTRIES:
            raise LimitError(
                f"{len(self.classes):,} classes x {n_columns:,} structural parameters is past the "
                f"limit of {_MOST_DESIGN_ENTRIES:,}. A higher-order structure needs far fewer."
            )
