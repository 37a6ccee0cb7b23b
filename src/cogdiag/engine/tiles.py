"""The E-step's tables for one tile of classes: filled down the trees, and folded back up.

A *tile* is a run of classes short enough for its tables to stay in the processor's cache. Each
class has a *lane*: its column in those tables.
"""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, routine
from cogdiag.engine.lanes import NARROW, WIDE, add, aligned, load, multiply, narrow, store
from cogdiag.engine.rows import Rows

# One tile needs one pass over the rows and several need two, but a tile should fit the cache.
_MOST_ENTRIES_IN_ONE_TILE = 500_000
_TILE_WIDTH = 64
# A leap of EM may take a latent group's probabilities past a sum of one.
_LEAST_REMAINDER = 1e-9


class LatentGroups(NamedTuple):
    """Which latent group each class falls into on each step."""

    of_class: Ints  # steps x classes, counted within the step
    first: Ints  # per step, and one past the end

    @classmethod
    def one_per_class(cls, n_steps: int, n_classes: int) -> "LatentGroups":
        """The groups whose counts say how each class did on each step."""
        own = np.arange(n_classes, dtype=np.uint16 if n_classes <= 2**16 else np.uint32)
        return cls(np.tile(own, (n_steps, 1)), np.arange(n_steps + 1) * n_classes)


class Tile(NamedTuple):
    """Working memory for one thread."""

    width: int
    outcomes: Floats  # outcomes x width: each response's probability, and later its count
    products: Floats  # nodes x width: the likelihood of the responses that lead to the node
    sums: Floats  # nodes x width: the posterior mass of the rows that pass through it
    joint: Floats  # width: one row's class proportions times its likelihoods
    row_values: Floats  # each row's likelihood, as `estep` keeps it
    row_shifts: Floats


def allocate_tile(chunks: list[Rows], latent_groups: LatentGroups, *, whole: bool = False) -> Tile:
    """Allocate working memory that serves any of `chunks`; if `whole`, all classes at once."""
    n_classes, n_outcomes = latent_groups.of_class.shape[1], int(chunks[0].first_outcome[-1])
    n_nodes = max(len(rows.parent) for rows in chunks)
    stride = NARROW if n_classes <= WIDE - NARROW else WIDE
    width = -(-n_classes // stride) * stride
    if width * n_nodes > _MOST_ENTRIES_IN_ONE_TILE and not whole:
        width = min(width, _TILE_WIDTH)
    memory = aligned((n_outcomes + 2 * n_nodes + 1) * width)
    outcomes, joint = memory[: n_outcomes * width], memory[-width:]
    products, sums = memory[len(outcomes) : -width].reshape(2, -1)
    values, shifts = np.empty((2, max(len(rows.weights) for rows in chunks)))
    return Tile(width, outcomes, products, sums, joint, values, shifts)


@inlined
def _fill_outcomes(
    groups: Ints, point: Floats, first: int, tile: Tile, first_outcome: int, n_categories: int
) -> None:
    """One step's probabilities, in the latent `groups` of the classes from the tile's first on."""
    width, last = tile.width, len(groups) - 1
    for lane in range(width):
        own = first + (n_categories - 1) * groups[np.uint32(min(lane, last))]
        at, remainder = first_outcome * width + lane, 1.0
        for category in range(1, n_categories):
            probability = point[np.uint32(own + category - 1)]
            tile.outcomes[np.uint32(at + category * width)] = probability
            remainder -= probability
        if n_categories > 2:
            remainder = max(remainder, _LEAST_REMAINDER)
        tile.outcomes[np.uint32(at)] = remainder


@inlined
def _count_outcomes(
    groups: Ints, counts: Floats, first: int, tile: Tile, first_outcome: int, n_categories: int
) -> None:
    """Add one step's outcomes to the answers of those latent groups."""
    for lane in range(min(tile.width, len(groups))):
        own, at = first + n_categories * groups[np.uint32(lane)], first_outcome * tile.width + lane
        for category in range(n_categories):
            mass = tile.outcomes[np.uint32(at + category * tile.width)]
            counts[np.uint32(own + category)] += mass


@routine
def fill_tile(
    rows: Rows, latent_groups: LatentGroups, point: Floats, tile: Tile, first_class: int
) -> None:
    """Compute every node's likelihood in the classes from `first_class` on."""
    n_steps, n_classes = latent_groups.of_class.shape
    width, outcomes, products, ones = tile.width, tile.outcomes, tile.products, narrow(1.0)
    last = min(width, n_classes - first_class) - 1
    first, further = latent_groups.first, 0  # the entries so far for categories past the second
    for step in range(n_steps):
        groups, outcome = latent_groups.of_class[step, first_class:], rows.first_outcome[step]
        n_categories = rows.first_outcome[step + 1] - outcome
        if n_categories == 2:  # told the number, the compiler removes the loop over them
            _fill_outcomes(groups, point, first[step] + further, tile, outcome, 2)
        else:
            _fill_outcomes(groups, point, first[step] + further, tile, outcome, n_categories)
            further += (n_categories - 2) * (first[step + 1] - first[step])
    for group in range(rows.n_groups):
        proportions = point[first[n_steps] + further + group * n_classes + first_class :]
        for lane in range(width):
            products[group * width + lane] = proportions[lane] if lane <= last else 0.0
    for lane in range(0, width, NARROW):
        store(products, rows.n_groups * width + lane, ones)
    for node in range(rows.n_groups + 1, len(rows.parent)):
        parent, outcome = rows.parent[node] * width, rows.outcome[node] * width
        for lane in range(0, width, NARROW):
            above, factor = (
                load(products, parent + lane, ones),
                load(outcomes, outcome + lane, ones),
            )
            store(products, node * width + lane, multiply(above, factor))


@routine
def fold_tile(
    rows: Rows, latent_groups: LatentGroups, tile: Tile, first_class: int, counts: Floats
) -> None:
    """Add the posterior mass that the nodes have gathered to the counts."""
    n_steps, n_classes = latent_groups.of_class.shape
    width, sums, outcomes, zeros = tile.width, tile.sums, tile.outcomes, narrow(0.0)
    used = min(width, n_classes - first_class)
    for at in range(len(outcomes)):
        outcomes[at] = 0.0
    for node in range(len(rows.parent) - 1, rows.n_groups, -1):
        parent, outcome = rows.parent[node] * width, rows.outcome[node] * width
        for lane in range(0, width, NARROW):
            mass = load(sums, node * width + lane, zeros)
            store(sums, parent + lane, add(load(sums, parent + lane, mass), mass))
            store(outcomes, outcome + lane, add(load(outcomes, outcome + lane, mass), mass))
    first, further = latent_groups.first, 0  # as in `fill_tile`
    for step in range(n_steps):
        groups, outcome = latent_groups.of_class[step, first_class:], rows.first_outcome[step]
        n_categories = rows.first_outcome[step + 1] - outcome
        if n_categories == 2:
            _count_outcomes(groups, counts, 2 * first[step] + further, tile, outcome, 2)
        else:
            _count_outcomes(groups, counts, 2 * first[step] + further, tile, outcome, n_categories)
            further += (n_categories - 2) * (first[step + 1] - first[step])
    for group in range(rows.n_groups):
        sizes = counts[2 * first[n_steps] + further + group * n_classes + first_class :]
        for lane in range(used):
            sizes[lane] = sums[group * width + lane]
