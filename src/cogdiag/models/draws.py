"""Draws from the posterior of a model's parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.engine.tiles import LatentGroups
from cogdiag.models.constraints import nearest_allowed
from cogdiag.models.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    """Values that a model's parameters may have, all equally probable.

    Attributes
    ----------
    model : Model
    probabilities : ndarray
        Draws x the model's latent groups.
    structure_params : ndarray
        Draws x the parameters of the class distribution.
    """

    model: Model
    probabilities: Floats
    structure_params: Floats

    def __len__(self) -> int:
        return len(self.probabilities)

    def __repr__(self) -> str:
        return f"<Draws: {len(self):,} of {self.model.title}>"

    def __getitem__(self, which: Ints | slice) -> "Draws":
        return Draws(self.model, self.probabilities[which], self.structure_params[which])

    @cached_property
    def proportions(self) -> Floats:
        """Draws x groups x classes."""
        return frozen(np.array([*map(self.model.structure.proportions, self.structure_params)]))

    def means(self) -> tuple[Floats, Floats]:
        """The mean of the success probabilities, and of the structure's parameters.

        An item whose effects add up is averaged on its link's scale, so that they still do.
        """
        model, probabilities = self.model, self.probabilities.mean(axis=0)
        for block in model.blocks:
            design = block.steps[0].design
            if not (design.is_saturated or block.fixed):
                link = design.model.link
                mean = link.of(self.probabilities[:, block.latent_groups]).mean(axis=0)
                probabilities[block.latent_groups] = link.inverse(mean)
        params = self.structure_params.mean(axis=0, dtype=float)
        # Draws that were clipped to a bound no longer add up exactly.
        return nearest_allowed(model, probabilities), params.clip(*model.structure.bounds())

    def latent_groups_for(self, other: Model) -> LatentGroups:
        """The latent groups, with the steps in the order of another model of the same items."""
        latent_groups, labels = self.model.latent_groups, [step.label for step in self.model.steps]
        if labels == [step.label for step in other.steps]:
            return latent_groups
        order = [labels.index(step.label) for step in other.steps]
        return LatentGroups(latent_groups.of_class[order], latent_groups.first[[*order, -1]])


def size_of_a_draw(model: Model) -> int:
    """How many numbers the class distribution takes in one draw."""
    return max(model.n_groups * len(model.classes), model.structure.n_params)
