"""What every kind of transition between occasions provides."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.paths import Initial, Markov
from cogdiag.models.classes import Classes
from cogdiag.models.persons.strata import Strata
from cogdiag.models.structures.base import StructureTerm

NO_MATRICES, NO_RATES = np.empty((2, 0, 0, 0, 0))
NO_CORNERS = np.empty(0, np.uint32)


class Transitions(ABC):
    """How profiles change over each interval between occasions, in each group.

    *Tallies* are those of `engine.paths.smooth`: strata x intervals x moves.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    is_saturated: ClassVar[bool] = False  # whether it contains every other kind

    def __init__(
        self, classes: Classes, n_groups: int, n_intervals: int, forgetting: bool, n_terms: int = 0
    ) -> None:
        self.classes, self.n_groups, self.n_intervals = classes, n_groups, n_intervals
        self.forgetting, self.n_terms = forgetting, n_terms

    @cached_property
    def levels(self) -> list[tuple[int, int]]:
        """Each attribute with each level above zero, after its prerequisites and else by name."""
        classes, columns = self.classes, self.classes.level_columns
        alone = np.zeros((len(columns), len(classes.levels)), np.int8)
        alone[np.arange(len(columns)), [k for k, _ in columns]] = [level for _, level in columns]
        depths = classes.lowest_with(alone).sum(axis=1).tolist()
        keys = {
            pair: (depth, classes.attributes[pair[0]])
            for pair, depth in zip(columns, depths, strict=True)
        }
        return sorted(columns, key=keys.__getitem__)

    @cached_property
    def display_order(self) -> list[int]:
        """The positions in `levels` of `Classes.level_columns`."""
        return [self.levels.index(pair) for pair in self.classes.level_columns]

    @cached_property
    def has(self) -> Flags:
        """Classes x levels."""
        attributes, levels = np.array(self.levels).T
        return self.classes.profiles[:, attributes] >= levels

    @cached_property
    def prerequisites(self) -> Flags:
        """Levels x the other levels that every class with it has."""
        lacks = (~self.has).astype(np.float32)
        return (self.has.T.astype(np.float32) @ lacks == 0) & ~np.eye(len(self.levels), dtype=bool)

    @cached_property
    def is_open_to(self) -> Flags:
        """Classes x levels: whether the class has the level's prerequisites."""
        return (~self.has).astype(np.float32) @ self.prerequisites.T.astype(np.float32) == 0

    @property
    @abstractmethod
    def n_params(self) -> int:
        """The number of free parameters."""

    @property
    @abstractmethod
    def n_moves(self) -> int:
        """The length of an interval's tally."""

    @abstractmethod
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each entry of the parameter vector."""

    @abstractmethod
    def from_rates(self, rates: Floats) -> Floats:
        """The parameters under which levels change independently; see `ByAttribute.split`."""

    def neutral(self) -> Floats:
        """Parameters under which most levels stay as they were."""
        shape = self.n_groups, self.n_intervals, len(self.levels), 2
        return self.from_rates(np.broadcast_to([0.3, 0.8 if self.forgetting else 1.0], shape))

    @abstractmethod
    def markov(self, params: Floats, initial: Initial, strata: Strata) -> Markov:
        """The chain of each stratum, as the engine takes it."""

    @abstractmethod
    def update(self, params: Floats, tallies: Floats, strata: Strata) -> Floats:
        """Parameters that fit the tallies at `params` better."""

    @abstractmethod
    def gains(self, chain: Markov, tallies: Floats, strata: Ints) -> Floats:
        """Rows x intervals x levels: the expected gains, from rows of tallies of these strata."""

    @abstractmethod
    def directions(self, params: Floats, tallies: Floats, strata: Strata) -> tuple[Ints, Ints]:
        """Per parameter that is free here: the entry that rises, and the one that falls, or -1."""

    @abstractmethod
    def gradients(self, params: Floats, tallies: Floats, strata: Strata) -> Floats:
        """Strata x entries of the parameter vector: the log-likelihood's derivatives."""

    @abstractmethod
    def terms(self) -> list[StructureTerm]:
        """What each entry is. Its group counts the groups' occasions: it is the interval's end."""

    def _interval_ends(self) -> list[int]:
        n_occasions = self.n_intervals + 1
        return [at for at in range(self.n_groups * n_occasions) if at % n_occasions]
