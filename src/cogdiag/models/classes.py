"""The latent classes: every attribute profile that the levels and the hierarchy allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from math import prod

import numpy as np

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.errors import InputError, LimitError

MOST_CLASSES = 2**23


def profile_order(profiles: Ints) -> Ints:
    """The order 000, 100, 010, 001, 110, ...: by total, then by the earliest attributes."""
    return np.lexsort((*(-profiles.T[::-1]), profiles.sum(axis=1, dtype=np.int16)))


def profile_labels(profiles: Ints) -> list[str]:
    """Write each row of levels as a string of digits."""
    digits = np.ascontiguousarray(profiles + ord("0"), np.uint8)
    return digits.view(f"S{profiles.shape[1]}")[:, 0].astype(str).tolist()


@dataclass(frozen=True)
class Classes:
    """A set of latent classes.

    The classes stand in profile order with the attributes sorted by name, so that nothing
    computed from them depends on the order of the Q-matrix's columns.

    Attributes
    ----------
    attributes : tuple of str
        Names, in the user's order.
    levels : tuple of int
        The number of levels of each attribute.
    hierarchy : tuple of (int, int)
        Pairs of a prerequisite and the attribute that needs it.
    """

    attributes: tuple[str, ...]
    levels: tuple[int, ...]
    hierarchy: tuple[tuple[int, int], ...] = ()

    def __post_init__(self) -> None:
        if not self.hierarchy:
            self._refuse_too_many(prod(self.levels))
        else:
            self._prerequisites_first()  # refuses a cycle

    def __len__(self) -> int:
        return len(self.profiles)

    @cached_property
    def canonical_attributes(self) -> list[int]:
        """Attribute positions, sorted by name."""
        return sorted(range(len(self.attributes)), key=self.attributes.__getitem__)

    @cached_property
    def profiles(self) -> Ints:
        """Classes x attributes: each class's levels, with columns in the user's order."""
        canonical = self.canonical_attributes
        if self.hierarchy:
            profiles = self._permitted_profiles()
            return frozen(np.asfortranarray(profiles[profile_order(profiles[:, canonical])]))
        grid = np.indices([self.levels[k] for k in canonical], np.int8).reshape(len(canonical), -1)
        falling = grid[:, ::-1]
        order = falling.sum(axis=0, dtype=np.int16).argsort(kind="stable")
        profiles = np.empty_like(grid)
        profiles[canonical] = falling.take(order, axis=1)
        return frozen(profiles.T)

    @cached_property
    def labels(self) -> list[str]:
        """Each class's profile as a string, such as ``"101"``."""
        return profile_labels(self.profiles)

    @cached_property
    def display_order(self) -> Ints:
        """The classes in profile order with the attributes as the user gave them."""
        return frozen(profile_order(self.profiles))

    @cached_property
    def level_columns(self) -> list[tuple[int, int]]:
        """Each attribute with each of its levels above zero."""
        return [(k, level) for k, count in enumerate(self.levels) for level in range(1, count)]

    def reaching(self, profiles: Ints | None = None) -> Floats:
        """Profiles (by default, all) x `level_columns`: 1 where the profile reaches that level."""
        attributes, levels = np.array(self.level_columns).T
        profiles = self.profiles if profiles is None else profiles
        return (profiles[:, attributes] >= levels).astype(float)

    def find(self, profiles: Ints) -> Ints:
        """The class of each profile, or -1 where it is not permitted."""
        known, wanted = (
            np.ascontiguousarray(table + 1, np.int8).view(f"S{len(self.levels)}")[:, 0]
            for table in (self.profiles, profiles)
        )
        order = known.argsort()
        found = order[np.searchsorted(known, wanted, sorter=order).clip(max=len(known) - 1)]
        return np.where(known[found] == wanted, found, -1)

    def highest_permitted(self, profiles: Ints, attribute: int) -> Ints:
        """The highest level of `attribute` that each profile's prerequisites allow."""
        highest = np.full(len(profiles), self.levels[attribute] - 1, np.int8)
        for needed, needing in self.hierarchy:
            if needing == attribute:
                unfinished = profiles[:, needed] < self.levels[needed] - 1
                np.minimum(highest, profiles[:, needed], out=highest, where=unfinished)
        return highest

    def lowest_with(self, levels: Ints) -> Ints:
        """The lowest permitted profiles that reach these rows of levels."""
        lowest = levels.copy()
        for attribute in reversed(self._prerequisites_first()):
            for needed in (a for a, b in self.hierarchy if b == attribute):
                least = lowest[..., attribute].clip(max=self.levels[needed] - 1)
                lowest[..., needed] = np.maximum(lowest[..., needed], least)
        return lowest

    def _permitted_profiles(self) -> Ints:
        profiles = np.zeros((1, len(self.levels)), np.int8)
        for attribute in self._prerequisites_first():
            highest = self.highest_permitted(profiles, attribute)
            self._refuse_too_many(len(profiles) + int(highest.sum()))
            parts = [profiles[highest >= level] for level in range(self.levels[attribute])]
            for level, part in enumerate(parts):
                part[:, attribute] = level
            profiles = np.concatenate(parts)
        return profiles

    def _prerequisites_first(self) -> Sequence[int]:
        needs = {k: [a for a, b in self.hierarchy if b == k] for k in range(len(self.levels))}
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = " -> ".join(self.attributes[k] for k in error.args[1])
            raise InputError(f"The hierarchy has a cycle: {cycle}. Remove one link.") from None

    def _refuse_too_many(self, count: int) -> None:
        if count > MOST_CLASSES:
            raise LimitError(
                f"{len(self.levels)} attributes give {'over ' * bool(self.hierarchy)}{count:,} "
                f"latent classes, which would need at least {count * 200 / 2**30:,.0f} GB; the "
                f"limit is {MOST_CLASSES:,} (23 binary attributes). A hierarchy among the "
                "attributes, merging attributes, or fitting parts of the test apart would help. "
                "If the Q-matrix has items as columns, transpose it."
            )
