"""What the structures share that pass through the attributes one level at a time."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cogdiag.arrays import Flags, Floats
from cogdiag.engine import structure_draws
from cogdiag.engine.lanes import WIDE
from cogdiag.engine.structure_draws import ClassPrior, StructureParameters
from cogdiag.models.structures.base import Structure

_CLASSES_AT_ONCE = 16_384


class Stepwise(Structure):
    """Each level of each attribute is passed or failed, once its prerequisites are met.

    Without levels or a hierarchy, that is simply whether each attribute is mastered.
    """

    @cached_property
    def attribute_levels(self) -> list[tuple[int, int]]:
        """Pairs of an attribute and a level."""
        canonical, levels = self.classes.canonical_attributes, self.classes.levels
        return [(k, level) for k in canonical for level in range(1, levels[k])]

    @cached_property
    def _outcomes(self) -> Flags:
        """For each class, the attribute levels that it passed and then those that it failed."""
        profiles, allowed = self.classes.profiles, self.classes.highest_permitted
        passed = [profiles[:, k] >= level for k, level in self.attribute_levels]
        failed = [
            (profiles[:, k] == level - 1) & (allowed(profiles, k) >= level)
            for k, level in self.attribute_levels
        ]
        return np.column_stack(passed + failed)

    @cached_property
    def grid(self) -> Floats:
        """The values that a trait can have."""
        return np.linspace(-6, 6, 25) if self.n_groups == 1 else np.linspace(-4, 4, 25)

    @cached_property
    def _normal(self) -> Floats:
        density = np.exp(-(self.grid**2) / 2)
        return density / density.sum()

    def _trait_prior(
        self, slopes: int, first_slope: float, n_locations: int
    ) -> tuple[ClassPrior, StructureParameters]:
        """The sampler's terms for attribute levels that depend on a trait."""
        passed, failed = np.hsplit(self._outcomes, 2)
        outcomes = np.full(passed.shape, structure_draws.NOT_REACHED, np.int8)
        outcomes[passed], outcomes[failed] = structure_draws.PASSED, structure_draws.FAILED
        nodes, weights = np.pad([self.grid, self._normal], ((0, 0), (0, WIDE - len(self.grid))))
        prior = ClassPrior(np.empty((0, 0)), outcomes, nodes, weights, slopes, -np.inf, np.inf)
        return prior, StructureParameters(
            np.zeros((n_locations, len(self.attribute_levels))),
            np.full(len(self.attribute_levels), first_slope),
            np.tile(weights, (self.n_groups, 1)),
            np.full(1, np.inf),
        )

    def _conditionals(self, logits: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """For runs of classes: their outcomes, and their probability under each row of logits."""
        logs = -np.logaddexp(0, np.concatenate([-logits, logits], axis=1))
        for begin in range(0, len(self.classes), _CLASSES_AT_ONCE):
            run = slice(begin, begin + _CLASSES_AT_ONCE)
            outcomes = self._outcomes[run].astype(float)
            yield run, outcomes, np.exp(logs @ outcomes.T)
