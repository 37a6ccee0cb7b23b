"""Models that a diagnostic fits only for their likelihood, with restricted class proportions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from cogdiag.arrays import Floats
from cogdiag.models.equivalence import EquivalenceClasses
from cogdiag.models.model import Model
from cogdiag.models.structures.base import Mixture
from cogdiag.models.structures.saturated import Saturated

Update = Callable[[Floats], Floats]


class _RestrictedProportions(Saturated):
    """Class proportions whose M-step is a given function."""

    update_proportions: Update

    def mixture(self, equivalence: EquivalenceClasses) -> Mixture:
        return Mixture(self, equivalence)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        return self.update_proportions(sizes).ravel().clip(*self.bounds())


@dataclass(frozen=True, eq=False)
class RestrictedModel(Model):
    """A model for `Problem.run_em`, whose structure's parameters are the class proportions.

    Attributes
    ----------
    update_proportions : callable
        From expected class sizes (groups x classes) to the likeliest proportions that are allowed.
    """

    structure_name: str = "restricted"
    update_proportions: Update = field(kw_only=True)

    @cached_property
    def structure(self) -> Saturated:
        """The proportions, under the restriction."""
        structure = _RestrictedProportions(self.structure_name, self.classes, self.n_groups)
        structure.update_proportions = self.update_proportions
        return structure
