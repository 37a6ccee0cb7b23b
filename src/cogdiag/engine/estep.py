"""The E-step: likelihoods, expected counts and posteriors, a tile of classes at a time.

A *cell* is a set of classes that share one success probability on one step. A *point* holds the
cells' probabilities and then each group's class proportions. *Counts* hold each cell's wrong and
right answers side by side, and then each group's class sizes.
"""

from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, kernel, routine
from cogdiag.engine.lanes import LANES, add, aligned, load, multiply, repeat, store, total
from cogdiag.engine.rows import Rows

# A likelihood is kept as a value and a shift: value / _BOOST ** shift.
_BOOST = 1e100
_TINY = 1e-180
_NEGLIGIBLE = 1e-20
# One tile needs one pass over the rows and several need two, but a tile should fit the cache.
_MOST_ENTRIES_IN_ONE_TILE = 500_000
_TILE_WIDTH = 64


class Cells(NamedTuple):
    """Which cell each class falls into on each step."""

    of_class: Ints  # steps x classes, counted within the step
    first: Ints  # per step, and one past the end


class Tile(NamedTuple):
    """Working memory for one thread."""

    width: int
    factors: Floats  # outcomes x width: the probability of each response
    tallies: Floats  # outcomes x width: the expected number of each response
    products: Floats  # nodes x width
    sums: Floats  # nodes x width
    joint: Floats  # width
    row_values: Floats
    row_shifts: Floats


def allocate_tile(chunks: list[Rows], cells: Cells) -> Tile:
    """Allocate working memory that serves any of `chunks`."""
    n_steps, n_classes = cells.of_class.shape
    n_nodes = max(len(rows.parent) for rows in chunks)
    n_rows = max(len(rows.weights) for rows in chunks)
    width = -(-n_classes // LANES) * LANES
    if width * n_nodes > _MOST_ENTRIES_IN_ONE_TILE:
        width = min(width, _TILE_WIDTH)
    memory, outcomes = aligned((4 * n_steps + 2 * n_nodes + 1) * width), 2 * n_steps * width
    nodes = memory[2 * outcomes : -width].reshape(2, -1)
    return Tile(
        width,
        memory[:outcomes],
        memory[outcomes : 2 * outcomes],
        nodes[0],
        nodes[1],
        memory[-width:],
        np.empty(n_rows),
        np.empty(n_rows),
    )


@routine
def _fill_tile(rows: Rows, cells: Cells, point: Floats, tile: Tile, first_class: int) -> None:
    n_steps, n_classes = cells.of_class.shape
    width, factors, products = tile.width, tile.factors, tile.products
    used = min(width, n_classes - first_class)
    for step in range(n_steps):
        chances, cell_of = point[cells.first[step] :], cells.of_class[step, first_class:]
        wrong, right = factors[2 * step * width :], factors[(2 * step + 1) * width :]
        for lane in range(width):
            right[lane] = chances[cell_of[lane]] if lane < used else 0.0
            wrong[lane] = 1.0 - right[lane]
    for group in range(rows.n_groups):
        proportions = point[cells.first[n_steps] + group * n_classes + first_class :]
        for lane in range(width):
            products[group * width + lane] = proportions[lane] if lane < used else 0.0
    for lane in range(0, width, LANES):
        store(products, rows.n_groups * width + lane, repeat(1.0))
    for node in range(rows.n_groups + 1, len(rows.parent)):
        parent, outcome = rows.parent[node] * width, rows.outcome[node] * width
        for lane in range(0, width, LANES):
            product = multiply(load(products, parent + lane), load(factors, outcome + lane))
            store(products, node * width + lane, product)


@inlined
def _fill_joint(leaves: Ints, begin: int, end: int, tile: Tile) -> tuple[float, float]:
    """Put a row's proportion x likelihood in ``tile.joint``; return their sum and its shift."""
    width, products, joint = tile.width, tile.products, tile.joint
    running, lane = repeat(0.0), 0
    while lane < width:
        product, at = load(products, leaves[begin] * width + lane), begin + 1
        while at < end:
            product = multiply(product, load(products, leaves[at] * width + lane))
            at += 1
        store(joint, lane, product)
        running = add(running, product)
        lane += LANES
    value = total(running)
    if value > _TINY:
        return value, 0.0
    return _fill_joint_boosting(leaves[begin:end], products, joint)


@routine
def _fill_joint_boosting(leaves: Ints, products: Floats, joint: Floats) -> tuple[float, float]:
    """The same for a row so long that its product would underflow."""
    width, value, shift = len(joint), 1.0, 0.0
    for lane in range(0, width, LANES):
        store(joint, lane, repeat(1.0))
    for leaf in leaves:
        boost = 1.0
        while 0.0 < value * boost < 1.0 / _BOOST:
            boost, shift = boost * _BOOST, shift + 1.0
        running = repeat(0.0)
        for lane in range(0, width, LANES):
            boosted = multiply(load(joint, lane), repeat(boost))
            product = multiply(boosted, load(products, leaf * width + lane))
            store(joint, lane, product)
            running = add(running, product)
        value = total(running)
    if value < _TINY:
        for lane in range(width):
            joint[lane] *= _BOOST
        value, shift = value * _BOOST, shift + 1.0
    return value, shift if value > 0.0 else np.inf


@routine
def _sum_over_tiles(rows: Rows, cells: Cells, point: Floats, tile: Tile) -> None:
    values, shifts = tile.row_values, tile.row_shifts
    for first_class in range(0, cells.of_class.shape[1], tile.width):
        _fill_tile(rows, cells, point, tile, first_class)
        for row in range(len(rows.weights)):
            begin, end = rows.first_leaf[row], rows.first_leaf[row + 1]
            value, shift = _fill_joint(rows.leaves, begin, end, tile)
            if first_class == 0:
                values[row], shifts[row] = value, shift
            elif shift < shifts[row]:
                values[row], shifts[row] = (
                    value + values[row] * _BOOST ** (shift - shifts[row]),
                    shift,
                )
            else:
                values[row] += (
                    value if shift == shifts[row] else value * _BOOST ** (shifts[row] - shift)
                )


@inlined
def _posterior_scale(rows: Rows, row: int, tile: Tile, only_tile: bool) -> tuple[float, float]:
    """Fill ``tile.joint``; return its sum, and the factor that makes it the row's posterior."""
    value, shift = _fill_joint(rows.leaves, rows.first_leaf[row], rows.first_leaf[row + 1], tile)
    if only_tile:
        tile.row_values[row], tile.row_shifts[row] = value, shift
        return value, 1.0 / value
    if shift == tile.row_shifts[row]:
        return value, 1.0 / tile.row_values[row]
    return value, _BOOST ** (tile.row_shifts[row] - shift) / tile.row_values[row]


@routine
def _fold_tile(rows: Rows, cells: Cells, tile: Tile, first_class: int, counts: Floats) -> None:
    n_steps, n_classes = cells.of_class.shape
    width, sums, tallies = tile.width, tile.sums, tile.tallies
    used = min(width, n_classes - first_class)
    for at in range(0, len(tallies), LANES):
        store(tallies, at, repeat(0.0))
    for node in range(len(rows.parent) - 1, rows.n_groups, -1):
        parent, outcome = rows.parent[node] * width, rows.outcome[node] * width
        for lane in range(0, width, LANES):
            mass = load(sums, node * width + lane)
            store(sums, parent + lane, add(load(sums, parent + lane), mass))
            store(tallies, outcome + lane, add(load(tallies, outcome + lane), mass))
    for step in range(n_steps):
        answers, cell_of = counts[2 * cells.first[step] :], cells.of_class[step, first_class:]
        wrong, right = tallies[2 * step * width :], tallies[(2 * step + 1) * width :]
        for lane in range(used):
            answers[2 * cell_of[lane]] += wrong[lane]
            answers[2 * cell_of[lane] + 1] += right[lane]
    for group in range(rows.n_groups):
        sizes = counts[2 * cells.first[n_steps] + group * n_classes + first_class :]
        for lane in range(used):
            sizes[lane] = sums[group * width + lane]


@routine
def _log_likelihood(weights: Floats, tile: Tile) -> float:
    # Multiplying the rows of weight one spares most logarithms.
    loglik, product, shifts = 0.0, 1.0, 0.0
    for row in range(len(weights)):
        shifts += weights[row] * tile.row_shifts[row]
        if weights[row] != 1.0:
            loglik += weights[row] * log(tile.row_values[row])
            continue
        product *= tile.row_values[row]
        if product < 1.0 / _BOOST:
            loglik, product = loglik + log(product), 1.0
    return loglik + log(product) - shifts * log(_BOOST)


@kernel
def expect(rows: Rows, cells: Cells, point: Floats, tile: Tile, counts: Floats) -> float:
    """Write the expected counts at `point`, and return the log-likelihood there."""
    width, sums, leaves = tile.width, tile.sums, rows.leaves
    only_tile = cells.of_class.shape[1] <= width
    if not only_tile:
        _sum_over_tiles(rows, cells, point, tile)
    for at in range(len(counts)):
        counts[at] = 0.0
    for first_class in range(0, cells.of_class.shape[1], width):
        _fill_tile(rows, cells, point, tile, first_class)
        for at in range(0, len(rows.parent) * width, LANES):
            store(sums, at, repeat(0.0))
        for row in range(len(rows.weights)):
            value, scale = _posterior_scale(rows, row, tile, only_tile)
            if not only_tile and value * scale < _NEGLIGIBLE:
                continue
            begin, end = rows.first_leaf[row], rows.first_leaf[row + 1]
            weight, lane = repeat(scale * rows.weights[row]), 0
            while lane < width:
                mass, at = multiply(load(tile.joint, lane), weight), begin + 0
                while at < end:
                    leaf = leaves[at] * width + lane
                    store(sums, leaf, add(load(sums, leaf), mass))
                    at += 1
                lane += LANES
        _fold_tile(rows, cells, tile, first_class, counts)
    return _log_likelihood(rows.weights, tile)


@kernel
def posterior(rows: Rows, cells: Cells, point: Floats, tile: Tile, out: Floats) -> None:
    """Write each row's posterior over the classes."""
    n_classes = cells.of_class.shape[1]
    only_tile = n_classes <= tile.width
    if not only_tile:
        _sum_over_tiles(rows, cells, point, tile)
    for first_class in range(0, n_classes, tile.width):
        _fill_tile(rows, cells, point, tile, first_class)
        for row in range(len(rows.weights)):
            _, scale = _posterior_scale(rows, row, tile, only_tile)
            target = out[row, first_class:]
            for lane in range(min(tile.width, n_classes - first_class)):
                target[lane] = tile.joint[lane] * scale
