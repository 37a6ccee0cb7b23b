"""A model whose attributes are sampled one at a time, so that there can be hundreds."""

from dataclasses import dataclass, fields
from functools import cached_property
from math import prod
from typing import NamedTuple, NoReturn

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.models.attributewise.structure import Traits, needs_classes
from cogdiag.models.model import Model
from cogdiag.models.steps import Step


class StepTable(NamedTuple):
    """How each step's pattern follows from the skills, with a run of *needs* for each step."""

    first_need: Ints
    skills: Ints  # per need
    strides: Ints  # per need: what having the skill adds to the pattern's code
    first_pattern: Ints  # per step
    latent_groups: Ints  # per pattern of each step, in the order of their codes


@dataclass(frozen=True, eq=False)
class TraitModel(Model):
    """A model with a higher-order structure, whose classes are never listed.

    Attributes
    ----------
    traits : tuple of str
    trait_of_attribute : tuple of int
    """

    traits: tuple[str, ...] = ()
    trait_of_attribute: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, model: Model, traits: tuple[str, ...], trait_of_attribute: tuple[int, ...]
    ) -> "TraitModel":
        """A plain model, whose attributes depend on these traits."""
        given = {each.name: getattr(model, each.name) for each in fields(Model)}
        return cls(**given, traits=traits, trait_of_attribute=trait_of_attribute)

    @cached_property
    def structure(self) -> Traits:
        """How the attributes depend on the traits."""
        return Traits(
            self.structure_name, self.classes, self.n_groups, self.traits, self.trait_of_attribute
        )

    @property
    def is_listable(self) -> bool:
        """Never."""
        return False

    def require_listable(self, subject: str = "This") -> NoReturn:
        """Refuse `subject`, which needs the classes."""
        raise needs_classes(self.classes, subject)

    @cached_property
    def step_table(self) -> StepTable:
        """The steps as the sampler takes them."""
        layouts, skill_of = (
            [self._layouts[step.row] for step in self.steps],
            self.structure.skill_of,
        )
        needs = {
            layout: [
                (skill_of[k, level], prod(layout.levels[at + 1 :]))
                for at, (k, least) in enumerate(
                    zip(layout.attributes, layout.thresholds, strict=True)
                )
                for level in ([least] if least else range(1, layout.levels[at]))
            ]
            for layout in set(layouts)
        }
        skills, strides = np.array([need for each in layouts for need in needs[each]]).T
        sizes = [len(each.latent_group_of_code) for each in layouts]
        within = np.concatenate([each.latent_group_of_code for each in layouts])
        return StepTable(
            np.cumsum([0, *(len(needs[each]) for each in layouts)]),
            skills,
            strides,
            np.cumsum([0, *sizes]),
            (within + self.first_latent_groups[:-1].repeat(sizes)).astype(np.uint32),
        )

    def pattern_shape(self, step: Step) -> tuple[int, ...]:
        """The grid of a step's patterns: how many levels it sees of each of its attributes."""
        return self._layouts[step.row].levels

    @cached_property
    def steps_by_group(self) -> Ints:
        """Groups x rows of the Q-matrix: `steps_of` each group."""
        if self.copies:
            return np.array([self.steps_of(group) for group in range(self.n_groups)])
        return np.broadcast_to(self.steps_of(0), (self.n_groups, len(self.steps)))
