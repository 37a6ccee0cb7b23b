"""Equivalence classes: the sets of latent classes that some items do not tell apart."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.models.classes import Classes


@dataclass(frozen=True, eq=False)
class EquivalenceClasses:
    """A partition of the latent classes.

    Attributes
    ----------
    classes : Classes
    of_class : ndarray
        Each latent class's equivalence class.
    firsts : ndarray
        Each equivalence class's first latent class.
    """

    classes: Classes
    of_class: Ints
    firsts: Ints

    @classmethod
    def by(cls, classes: Classes, keys: Ints) -> "EquivalenceClasses":
        """Join the classes of equal key, in the order of their first members."""
        _, firsts, of_class = np.unique(keys, return_index=True, return_inverse=True)
        order = firsts.argsort()
        return cls(classes, frozen(order.argsort()[of_class]), frozen(firsts[order]))

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def joins_any(self) -> bool:
        """Whether any equivalence class holds several latent classes."""
        return len(self.firsts) < len(self.of_class)

    @cached_property
    def sizes(self) -> Ints:
        """The number of latent classes in each."""
        return np.bincount(self.of_class)

    @cached_property
    def members(self) -> Ints:
        """The latent classes, one equivalence class after the other."""
        return self.of_class.argsort(kind="stable")

    @cached_property
    def begins(self) -> Ints:
        """Where each equivalence class begins in `members`."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def ranges(self) -> tuple[Ints, Ints]:
        """Equivalence classes x attributes: the lowest and the highest level in each."""
        grouped, begins = self.classes.profiles[self.members], self.begins
        return np.minimum.reduceat(grouped, begins), np.maximum.reduceat(grouped, begins)

    @cached_property
    def varying(self) -> Flags:
        """Per attribute: whether it differs within some equivalence class."""
        if not self.joins_any:
            return np.zeros(len(self.classes.levels), bool)
        return np.asarray(np.not_equal(*self.ranges).any(axis=0))

    def totals(self, by_class: Floats) -> Floats:
        """Add up rows x latent classes within each equivalence class."""
        if not self.joins_any:
            return by_class
        return np.array([np.bincount(self.of_class, row) for row in by_class])

    def shared_out(self, totals: Floats, proportions: Floats) -> Floats:
        """Split rows x equivalence classes among the latent classes, as their proportions are."""
        if not self.joins_any:
            return totals
        return proportions * (totals / self.totals(proportions))[:, self.of_class]
