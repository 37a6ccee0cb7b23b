"""Models that a diagnostic fits only for their likelihood, with its own rule for the classes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from cogdiag.arrays import Floats
from cogdiag.models.equivalence import EquivalenceClasses
from cogdiag.models.model import Model
from cogdiag.models.structures.base import Mixture
from cogdiag.models.structures.saturated import Saturated

Rule = Callable[[Floats], Floats]


class _RuledProportions(Saturated):
    """Class proportions whose M-step is a given rule."""

    rule: Rule

    def mixture(self, equivalence: EquivalenceClasses) -> Mixture:
        return Mixture(self, equivalence)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        return self.rule(sizes).ravel().clip(*self.bounds())


@dataclass(frozen=True, eq=False)
class RestrictedModel(Model):
    """A model for `Problem.run_em`, whose structure's parameters are the class proportions.

    Attributes
    ----------
    rule : callable
        From expected class sizes (groups x classes) to the likeliest proportions that are allowed.
    """

    structure_name: str = "restricted"
    rule: Rule = field(kw_only=True)

    @cached_property
    def structure(self) -> Saturated:
        """The proportions, kept to the rule."""
        structure = _RuledProportions(self.structure_name, self.classes, self.n_groups)
        structure.rule = self.rule
        return structure
