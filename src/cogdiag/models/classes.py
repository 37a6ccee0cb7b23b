"""The latent classes: every attribute profile that the levels and the hierarchy allow."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from math import log10, prod

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.errors import InputError, LimitError
from cogdiag.models.elimination import Elimination

MOST_CLASSES = 2**23
_BYTES_PER_CLASS = 200  # about the least that a fit needs
_MOST_COUNTED_BY_LISTING = 2**10  # up to here the list is the quicker way, and is soon needed
_MOST_WRITTEN_OUT = 10**15


def count_in_words(count: int) -> str:
    """A number of classes, which may have hundreds of digits."""
    return f"{count:,}" if count < _MOST_WRITTEN_OUT else f"about 10^{log10(count):.0f}"


def profile_order(profiles: Ints) -> Ints:
    """The order 000, 100, 010, 001, 110, ...: by total, then by the earliest attributes."""
    return np.lexsort((*(-profiles.T[::-1]), profiles.sum(axis=1, dtype=np.int16)))


def profile_labels(profiles: Ints) -> list[str]:
    """Write each row of levels as a string of digits."""
    digits = np.ascontiguousarray(profiles + ord("0"), np.uint8)
    return digits.view(f"S{profiles.shape[1]}")[:, 0].astype(str).tolist()


@dataclass(frozen=True)
class Classes:
    """A set of latent classes, which may be too many to list.

    Only `len` and what has an entry for each class meet the limit of `MOST_CLASSES`.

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
        if self.hierarchy:
            self._prerequisites  # noqa: B018 (refuses a cycle)

    def __len__(self) -> int:
        self.require_listable()
        return self.count

    @cached_property
    def count(self) -> int:
        """The number of classes, however large."""
        if not self.hierarchy:
            return prod(self.levels)
        if prod(self.levels) > _MOST_COUNTED_BY_LISTING:
            with suppress(LimitError):  # a tangled hierarchy may leave few enough to list
                return Elimination(self.levels, self.hierarchy).count()
        return len(self._permitted_profiles)

    def require_listable(self) -> None:
        """Refuse classes that are too many to list."""
        if self.count > MOST_CLASSES:
            raise self._too_many(self.count)

    @cached_property
    def canonical_attributes(self) -> list[int]:
        """Attribute positions, sorted by name."""
        return sorted(range(len(self.attributes)), key=self.attributes.__getitem__)

    @cached_property
    def profiles(self) -> Ints:
        """Classes x attributes: each class's levels, with columns in the user's order."""
        self.require_listable()
        canonical = self.canonical_attributes
        if self.hierarchy:
            profiles = self._permitted_profiles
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

    def permits(self, profiles: Ints) -> Flags:
        """Whether each profile is one of the classes."""
        return (profiles < self.levels).all(axis=1) & (self.lowest_with(profiles) == profiles).all(
            1
        )

    def highest_permitted(self, profiles: Ints, attribute: int) -> Ints:
        """The highest level of `attribute` that each profile's prerequisites allow."""
        return self._highest(dict(enumerate(profiles.T)), len(profiles), attribute)

    def lowest_with(self, levels: Ints) -> Ints:
        """The lowest permitted profiles that reach these rows of levels."""
        lowest = levels.copy()
        for attribute, prerequisites in reversed(self._prerequisites.items()):
            for needed in prerequisites:
                least = np.minimum(lowest[..., attribute], self.levels[needed] - 1)
                lowest[..., needed] = np.maximum(lowest[..., needed], least)
        return lowest

    @cached_property
    def implied(self) -> Ints:
        """Attributes x attributes: the level of the second that the first's top level needs.

        A lower level of the first needs the lesser of itself and that.
        """
        return frozen(self.lowest_with(np.diag(np.array(self.levels, np.int8) - 1)))

    def _highest(self, columns: Mapping[int, Ints], n_profiles: int, attribute: int) -> Ints:
        highest = np.full(n_profiles, self.levels[attribute] - 1, np.int8)
        for needed in self._prerequisites[attribute]:
            unfinished = columns[needed] < self.levels[needed] - 1
            np.minimum(highest, columns[needed], out=highest, where=unfinished)
        return highest

    @cached_property
    def _permitted_profiles(self) -> Ints:
        table, order = np.empty((0, 1), np.int8), list(self._prerequisites)  # attributes x profiles
        for attribute in order:
            highest = self._highest(
                dict(zip(order, table, strict=False)), table.shape[1], attribute
            )
            if (count := len(highest) + int(highest.sum())) > MOST_CLASSES:
                raise self._too_many(count, "over ")
            levels, parents = np.nonzero(np.arange(self.levels[attribute])[:, None] <= highest)
            table = np.vstack([table.take(parents, axis=1), levels.astype(np.int8)])
        return table[np.argsort(order)].T

    @cached_property
    def _prerequisites(self) -> dict[int, list[int]]:
        """Those of each attribute, which itself comes after them."""
        needs: dict[int, list[int]] = {k: [] for k in range(len(self.levels))}
        for needed, needing in self.hierarchy:
            needs[needing].append(needed)
        try:
            return {k: needs[k] for k in TopologicalSorter(needs).static_order()}
        except CycleError as error:
            cycle = " -> ".join(self.attributes[k] for k in error.args[1])
            raise InputError(f"The hierarchy has a cycle: {cycle}. Remove one link.") from None

    def _too_many(self, count: int, qualifier: str = "") -> LimitError:
        amount = f"{qualifier}{count_in_words(count)} latent classes"
        if count < _MOST_WRITTEN_OUT:
            amount += f", which would need at least {count * _BYTES_PER_CLASS / 2**30:,.0f} GB"
        return LimitError(
            f"{len(self.levels):,} attributes give {amount}; the limit is {MOST_CLASSES:,} "
            "(23 binary attributes). A hierarchy among the attributes, merging attributes, or "
            "fitting parts of the test apart would help. If the Q-matrix has items as columns, "
            "transpose it."
        )
