"""Sums over all the profiles that a hierarchy permits, taken one attribute at a time.

This is variable elimination. Its cost depends on how tangled the hierarchy is, and not on the
number of profiles: in a chain or a tree, no table spans more than two attributes.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.errors import LimitError

# Of all tables together. With a few hundred values of a trait for each, they take 300 MB.
_MOST_ENTRIES = 2**17


class _Table(NamedTuple):
    attributes: tuple[int, ...]  # one for each axis, in the order in which they are summed
    values: np.ndarray  # with one more axis at the end, for the cases


class Elimination:
    """Sums over the profiles that these pairs of a prerequisite and an attribute permit."""

    def __init__(self, levels: Sequence[int], hierarchy: Sequence[tuple[int, int]]) -> None:
        self._levels, self._hierarchy = levels, hierarchy
        self._order = list(_fewest_neighbours_first(levels, hierarchy))

    def count(self) -> int:
        """The number of permitted profiles."""
        ones = [np.ones((count, 1), object) for count in self._levels]  # Python's own integers
        tables, count = self._tables(ones), 1
        for attribute, neighbours in self._order:
            sums = self._product(tables, attribute, neighbours).sum(axis=0)
            if neighbours:
                tables[neighbours[0]].append(_Table(neighbours, sums))
            else:
                count *= sums[0]
        return count

    def draw(
        self, weights: Floats, probabilities: Sequence[Floats], n: int, rng: np.random.Generator
    ) -> Ints:
        """Draw from a mixture of independent attributes, given that the profile is permitted.

        `probabilities` holds each attribute's levels x the cases, which have these `weights`.
        """
        tables, log_weights, cumulative = self._tables(probabilities), np.log(weights), []
        for attribute, neighbours in self._order:
            running = self._product(tables, attribute, neighbours).cumsum(axis=0)
            # Scaled, so that a product over a thousand attributes does not underflow.
            largest = running[-1].reshape(-1, len(weights)).max(axis=0).clip(min=1e-300)
            log_weights += np.log(largest)
            cumulative.append(running)
            if neighbours:
                tables[neighbours[0]].append(_Table(neighbours, running[-1] / largest))
        shares = np.exp(log_weights - log_weights.max())
        cases = rng.choice(len(shares), n, p=shares / shares.sum())
        profiles = np.empty((len(self._levels), n), np.int8)
        for (attribute, neighbours), running in zip(
            self._order[::-1], cumulative[::-1], strict=True
        ):
            edges = running[:, *profiles[list(neighbours)], cases]
            profiles[attribute] = (edges[:-1] <= rng.random(n) * edges[-1]).sum(axis=0)
        return profiles.T

    def _tables(self, by_level: Sequence[np.ndarray]) -> list[list[_Table]]:
        """For each attribute, the tables among whose attributes it is the first to be summed."""
        tables = [[_Table((k,), values)] for k, values in enumerate(by_level)]
        turn = {attribute: at for at, (attribute, _) in enumerate(self._order)}
        for needed, needing in self._hierarchy:
            below, above = np.ogrid[: self._levels[needed], : self._levels[needing]]
            permitted = ((above <= below) | (below == self._levels[needed] - 1))[..., None]
            if turn[needed] < turn[needing]:
                tables[needed].append(_Table((needed, needing), permitted))
            else:
                tables[needing].append(_Table((needing, needed), permitted.swapaxes(0, 1)))
        return tables

    def _product(
        self, tables: list[list[_Table]], attribute: int, neighbours: tuple[int, ...]
    ) -> np.ndarray:
        """Of an attribute's tables: its levels x those of each neighbour x the cases."""
        axes = (attribute, *neighbours)
        factors = (
            np.expand_dims(values, [at for at, k in enumerate(axes) if k not in attributes])
            for attributes, values in tables[attribute]
        )
        return reduce(np.multiply, factors)


def _fewest_neighbours_first(
    levels: Sequence[int], hierarchy: Sequence[tuple[int, int]]
) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Each attribute in its turn, with the later ones that its table spans, in their turn."""
    linked: dict[int, set[int]] = {k: set() for k in range(len(levels))}
    for needed, needing in hierarchy:
        linked[needed].add(needing)
        linked[needing].add(needed)
    spans, n_entries = {}, 0
    while linked:
        attribute = min(linked, key=lambda k: len(linked[k]))
        neighbours = spans[attribute] = linked.pop(attribute)
        for k in neighbours:
            linked[k] = (linked[k] | neighbours) - {k, attribute}
        n_entries += prod(levels[k] for k in (attribute, *neighbours))
        if n_entries > _MOST_ENTRIES:
            raise LimitError(
                "The hierarchy is too tangled to sum over its profiles without listing them. "
                "Fewer links would help: leave out those that follow from others."
            )
    turn = {attribute: at for at, attribute in enumerate(spans)}
    for attribute, neighbours in spans.items():
        yield attribute, tuple(sorted(neighbours, key=turn.__getitem__))
