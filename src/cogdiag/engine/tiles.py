"""The E-step's tables for one tile of classes: filled down the trees, and folded back up.

A *tile* is a run of classes short enough for its tables to stay in the processor's cache. Each
class has a *lane*: its column in those tables.
"""

from typing import Any, NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, routine
from cogdiag.engine.lanes import (
    MEDIUM,
    NARROW,
    WIDE,
    add,
    aligned,
    load,
    multiply,
    narrow,
    only,
    store,
    total,
    wide,
)
from cogdiag.engine.rows import Rows

# One tile needs one pass over the rows and several need two, but a tile should fit the cache.
_MOST_ENTRIES_IN_ONE_TILE = 500_000
_TILE_WIDTH = 64
_FEW_LATENT_GROUPS = 4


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


def allocate_tile(
    chunks: list[Rows],
    latent_groups: LatentGroups,
    *,
    whole: bool = False,
    dtype: type = np.float64,
) -> Tile:
    """Allocate working memory that serves any of `chunks`; if `whole`, all classes at once."""
    n_classes, n_outcomes = latent_groups.of_class.shape[1], 2 * chunks[0].n_steps
    n_nodes = max(len(rows.parent) for rows in chunks)
    stride = NARROW if n_classes <= MEDIUM else WIDE
    width = -(-n_classes // stride) * stride
    if width * n_nodes > _MOST_ENTRIES_IN_ONE_TILE and not whole:
        width = min(width, _TILE_WIDTH)
    memory = aligned((n_outcomes + 2 * n_nodes + 1) * width, dtype)
    outcomes, joint = memory[: n_outcomes * width], memory[-width:]
    products, sums = memory[len(outcomes) : -width].reshape(2, -1)
    values, shifts = np.empty((2, max(len(rows.weights) for rows in chunks)))
    return Tile(width, outcomes, products, sums, joint, values, shifts)


@inlined
def rounded(value: float, tile: Tile) -> Any:
    """The value in the tile's precision."""
    return tile.joint.dtype.type(value)


@inlined
def _multiply_down(rows: Rows, tile: Tile, ones: Any, stride: int) -> None:
    width, products = tile.width, tile.products
    for lane in range(0, width, stride):
        store(products, rows.n_groups * width + lane, ones)
    for node in range(rows.n_groups + 1, len(rows.parent)):
        parent, outcome = rows.parent[node] * width, rows.outcome[node] * width
        for lane in range(0, width, stride):
            above = load(products, parent + lane, ones)
            factor = load(tile.outcomes, outcome + lane, ones)
            store(products, node * width + lane, multiply(above, factor))


@inlined
def _add_up(rows: Rows, tile: Tile, zeros: Any, stride: int) -> None:
    width, sums, outcomes = tile.width, tile.sums, tile.outcomes
    for lane in range(0, 2 * rows.n_steps * width, stride):
        store(outcomes, lane, zeros)
    for node in range(len(rows.parent) - 1, rows.n_groups, -1):
        parent, outcome = rows.parent[node] * width, rows.outcome[node] * width
        for lane in range(0, width, stride):
            mass = load(sums, node * width + lane, zeros)
            store(sums, parent + lane, add(load(sums, parent + lane, mass), mass))
            store(outcomes, outcome + lane, add(load(outcomes, outcome + lane, mass), mass))


@inlined
def _add_by_latent_group(
    groups: Ints, masses: Floats, width: int, answers: Floats, zeros: Any
) -> None:
    """Add the masses of one step's wrong answers, and from `width` on those of its right ones."""
    # One by one, each sum would wait for the last of its latent group.
    whole = len(groups) - len(groups) % NARROW if len(answers) <= 2 * _FEW_LATENT_GROUPS else 0
    for group in range(len(answers) // 2 if whole else 0):
        wrong = right = zeros
        for lane in range(0, whole, NARROW):
            wrong = add(wrong, only(groups, lane, group, load(masses, lane, zeros)))
            right = add(right, only(groups, lane, group, load(masses, width + lane, zeros)))
        answers[2 * group] += total(wrong)
        answers[2 * group + 1] += total(right)
    for lane in range(whole, len(groups)):
        own = 2 * groups[np.uint32(lane)]
        answers[np.uint32(own)] += masses[np.uint32(lane)]
        answers[np.uint32(own + 1)] += masses[np.uint32(width + lane)]


@routine
def fill_tile(
    rows: Rows, latent_groups: LatentGroups, point: Floats, tile: Tile, first_class: int
) -> None:
    """Compute every node's likelihood in the classes from `first_class` on."""
    n_steps, n_classes = latent_groups.of_class.shape
    width, outcomes, products = tile.width, tile.outcomes, tile.products
    used, first = min(width, n_classes - first_class), latent_groups.first
    for step in range(n_steps):
        groups, successes = latent_groups.of_class[step, first_class:], point[first[step] :]
        wrong, right = outcomes[2 * step * width :], outcomes[(2 * step + 1) * width :]
        for lane in range(used):
            success = successes[groups[lane]]
            wrong[lane], right[lane] = 1.0 - success, success
        for lane in range(used, width):
            wrong[lane] = right[lane] = 0.0
    for group in range(rows.n_groups):
        proportions = point[first[n_steps] + group * n_classes + first_class :]
        for lane in range(width):
            products[group * width + lane] = proportions[lane] if lane < used else 0.0
    if width < WIDE:
        _multiply_down(rows, tile, narrow(rounded(1.0, tile)), NARROW)
    else:
        _multiply_down(rows, tile, wide(rounded(1.0, tile)), WIDE)


@routine
def fold_tile(
    rows: Rows, latent_groups: LatentGroups, tile: Tile, first_class: int, counts: Floats
) -> None:
    """Add the posterior mass that the nodes have gathered to the counts."""
    n_steps, n_classes = latent_groups.of_class.shape
    width, sums, outcomes = tile.width, tile.sums, tile.outcomes
    used, zeros = min(width, n_classes - first_class), narrow(rounded(0.0, tile))
    if width < WIDE:
        _add_up(rows, tile, zeros, NARROW)
    else:
        _add_up(rows, tile, wide(rounded(0.0, tile)), WIDE)
    first = latent_groups.first
    for step in range(n_steps):
        groups = latent_groups.of_class[step, first_class : first_class + used]
        answers = counts[2 * first[step] : 2 * first[step + 1]]
        _add_by_latent_group(groups, outcomes[2 * step * width :], width, answers, zeros)
    for group in range(rows.n_groups):
        sizes = counts[2 * first[n_steps] + group * n_classes + first_class :]
        for lane in range(used):
            sizes[lane] = sums[group * width + lane]
