"""The E-step: likelihoods, expected counts and posteriors, a tile of classes at a time.

A *latent group* is a set of classes that share their success probability on one step. A *point*
holds those probabilities, and then each group's class proportions. *Counts* hold each latent
group's wrong and right answers, and then each group's class sizes.
"""

from math import log
from typing import Any

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, kernel, routine
from cogdiag.engine.lanes import (
    MEDIUM,
    NARROW,
    WIDE,
    add,
    load,
    medium,
    multiply,
    narrow,
    store,
    times,
    total,
    wide,
)
from cogdiag.engine.rows import Rows
from cogdiag.engine.tiles import LatentGroups, Tile, fill_tile, fold_tile, rounded

# A likelihood is kept as a value and a shift: value / _BOOST ** shift.
_BOOST = 1e100
_TINY = 1e-180  # below this a row's lesser classes may have underflowed, and it is boosted
_NEGLIGIBLE = 1e-20  # a row's posterior mass in a tile, if it is lost in the rounding of any count


@inlined
def _multiply_leaves(rows: Rows, row: int, tile: Tile, zeros: Any, ones: Any, stride: int) -> float:
    running = zeros
    for lane in range(0, tile.width, stride):
        product = ones
        for at in range(rows.first_leaf[row], rows.first_leaf[row + 1]):
            leaf = rows.leaves[np.uint32(at)] * tile.width + lane
            product = multiply(product, load(tile.products, leaf, ones))
        store(tile.joint, lane, product)
        running = add(running, product)
    return np.float64(total(running))


@inlined
def _add_to_leaves(rows: Rows, row: int, tile: Tile, weight: Any, stride: int) -> None:
    for lane in range(0, tile.width, stride):
        mass = multiply(load(tile.joint, lane, weight), weight)
        for at in range(rows.first_leaf[row], rows.first_leaf[row + 1]):
            leaf = rows.leaves[np.uint32(at)] * tile.width + lane
            store(tile.sums, leaf, add(load(tile.sums, leaf, mass), mass))


@inlined
def fill_joint(rows: Rows, row: int, tile: Tile) -> tuple[float, float]:
    """Put a row's proportion x likelihood in ``tile.joint``; return their sum and its shift."""
    zero, one = rounded(0.0, tile), rounded(1.0, tile)
    if tile.width < WIDE:
        value = _multiply_leaves(rows, row, tile, narrow(zero), narrow(one), NARROW)
    else:
        value = _multiply_leaves(rows, row, tile, wide(zero), wide(one), WIDE)
    if value > _TINY or tile.joint.itemsize < 8:  # in single precision, the caller checks
        return value, 0.0
    leaves = rows.leaves[rows.first_leaf[row] : rows.first_leaf[row + 1]]
    return _fill_joint_boosting(leaves, tile.products, tile.joint)


@routine
def _fill_joint_boosting(leaves: Ints, products: Floats, joint: Floats) -> tuple[float, float]:
    """The same for a row so long that its product would underflow."""
    width, value, shift, ones = len(joint), 1.0, 0.0, narrow(joint.dtype.type(1.0))
    for at in range(len(leaves) + 1):
        boost = 1.0
        while 0.0 < value * boost < 1.0 / _BOOST:
            boost, shift = boost * _BOOST, shift + 1.0
        value, boosts = 0.0, narrow(joint.dtype.type(boost))
        for lane in range(0, width, NARROW):
            product = multiply(load(joint, lane, ones), boosts) if at else ones
            if at < len(leaves):
                product = multiply(product, load(products, leaves[at] * width + lane, ones))
            store(joint, lane, product)
            value += total(product)
    return value, shift if value > 0.0 else np.inf


@inlined
def _unboost(shifts: float) -> float:
    return 1.0 if shifts == 0.0 else _BOOST**-shifts if shifts > 0.0 else 0.0


@routine
def _add_to_row_sums(rows: Rows, tile: Tile, first_tile: bool) -> None:
    values, shifts = tile.row_values, tile.row_shifts
    for row in range(len(rows.weights)):
        value, shift = fill_joint(rows, row, tile)
        if not first_tile:
            least = min(shift, shifts[row])
            before = values[row] * _unboost(shifts[row] - least)
            value, shift = before + value * _unboost(shift - least), least
        values[row], shifts[row] = value, shift


@inlined
def _posterior_scale(rows: Rows, row: int, tile: Tile, only_tile: bool) -> tuple[float, float]:
    """Fill ``tile.joint``; return its sum, and the factor that makes it the row's posterior."""
    value, shift = fill_joint(rows, row, tile)
    if only_tile:
        tile.row_values[row], tile.row_shifts[row] = value, shift
        return value, 1.0 / value
    return value, _unboost(shift - tile.row_shifts[row]) / tile.row_values[row]


@inlined
def _count_in_one_vector(rows: Rows, tile: Tile, ones: Any, width: int) -> int:
    """Where a vector holds all classes, a row's posterior never leaves the registers."""
    for row in range(len(rows.weights)):
        begin, end = rows.first_leaf[row], rows.first_leaf[row + 1]
        joint = ones
        for at in range(begin, end):
            joint = multiply(joint, load(tile.products, rows.leaves[np.uint32(at)] * width, ones))
        value = total(joint)
        if not value > _TINY:
            return row
        tile.row_values[row], tile.row_shifts[row] = value, 0.0
        mass = times(joint, rounded(rows.weights[row], tile) / value)
        for at in range(begin, end):
            leaf = rows.leaves[np.uint32(at)] * width
            store(tile.sums, leaf, add(load(tile.sums, leaf, mass), mass))
    return len(rows.weights)


@inlined
def _count_in_strides(rows: Rows, tile: Tile, zeros: Any, ones: Any, stride: int) -> int:
    for row in range(len(rows.weights)):
        value = _multiply_leaves(rows, row, tile, zeros, ones, stride)
        if not value > _TINY:
            return row
        tile.row_values[row], tile.row_shifts[row] = value, 0.0
        weight = times(ones, rounded(rows.weights[row] / value, tile))
        _add_to_leaves(rows, row, tile, weight, stride)
    return len(rows.weights)


@routine
def _count_unboosted(rows: Rows, tile: Tile) -> int:
    """Count the rows in a tile of all classes, up to the first that needs boosting: return it.

    This is most of a fit's work. With nothing else in them, these loops are twice as fast.
    """
    zero, one = rounded(0.0, tile), rounded(1.0, tile)
    if tile.width == NARROW:
        return _count_in_one_vector(rows, tile, narrow(one), NARROW)
    if tile.width == MEDIUM:
        return _count_in_one_vector(rows, tile, medium(one), MEDIUM)
    if tile.width == WIDE:
        return _count_in_one_vector(rows, tile, wide(one), WIDE)
    return _count_in_strides(rows, tile, wide(zero), wide(one), WIDE) if tile.width > WIDE else 0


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
        if not 1.0 / _BOOST < product < _BOOST:
            loglik, product = loglik + log(product), 1.0
    return loglik + log(product) - shifts * log(_BOOST)


@kernel
def expect(
    rows: Rows,
    latent_groups: LatentGroups,
    point: Floats,
    tile: Tile,
    counts: Floats,
    begin: int,
    end: int,
) -> float:
    """Add to the expected counts at `point`; the last call returns the log-likelihood there.

    Several tiles are each visited twice: to sum each row's likelihood, and then to count. This
    call makes the visits from `begin` to `end`, of twice the number of tiles.
    """
    n_tiles = -(-latent_groups.of_class.shape[1] // tile.width)
    only_tile = n_tiles == 1
    for visit in range(max(begin, int(only_tile)), min(end, 2 * n_tiles)):
        first_class = visit % n_tiles * tile.width
        fill_tile(rows, latent_groups, point, tile, first_class)
        if visit < n_tiles:
            _add_to_row_sums(rows, tile, visit == 0)
            continue
        for at in range(len(rows.parent) * tile.width):
            tile.sums[at] = 0.0
        for row in range(_count_unboosted(rows, tile) if only_tile else 0, len(rows.weights)):
            value, scale = _posterior_scale(rows, row, tile, only_tile)
            weight = rounded(scale * rows.weights[row], tile)
            if tile.width < WIDE:
                _add_to_leaves(rows, row, tile, narrow(weight), NARROW)
            elif only_tile or value * scale > _NEGLIGIBLE:
                _add_to_leaves(rows, row, tile, wide(weight), WIDE)
        fold_tile(rows, latent_groups, tile, first_class, counts)
    return _log_likelihood(rows.weights, tile) if end >= 2 * n_tiles else np.nan


@kernel
def posterior(
    rows: Rows, latent_groups: LatentGroups, points: Floats, tile: Tile, out: Floats
) -> None:
    """Add each row's posterior over the classes, at each of `points`, to `out`."""
    n_classes = latent_groups.of_class.shape[1]
    only_tile = n_classes <= tile.width
    for point in points:
        for first_class in range(0, 0 if only_tile else n_classes, tile.width):
            fill_tile(rows, latent_groups, point, tile, first_class)
            _add_to_row_sums(rows, tile, first_class == 0)
        for first_class in range(0, n_classes, tile.width):
            fill_tile(rows, latent_groups, point, tile, first_class)
            used = min(tile.width, n_classes - first_class)
            for row in range(len(rows.weights)):
                _, scale = _posterior_scale(rows, row, tile, only_tile)
                first, scales = row * n_classes + first_class, narrow(scale)
                for lane in range(0, used - used % NARROW, NARROW):
                    mass = multiply(load(tile.joint, lane, scales), scales)
                    store(out, first + lane, add(load(out, first + lane, mass), mass))
                for lane in range(used - used % NARROW, used):
                    out[row, first_class + lane] += tile.joint[lane] * scale


@kernel
def count(
    rows: Rows, latent_groups: LatentGroups, posteriors: Floats, tile: Tile, counts: Floats
) -> None:
    """Add to the expected counts under given rows x classes of `posteriors`."""
    n_classes = posteriors.shape[1]
    for first_class in range(0, n_classes, tile.width):
        used = min(tile.width, n_classes - first_class)
        for at in range(len(rows.parent) * tile.width):
            tile.sums[at] = 0.0
        for lane in range(tile.width):
            tile.joint[lane] = 0.0
        for row in range(len(rows.weights)):
            own = posteriors[row, first_class:]
            for lane in range(used):
                tile.joint[lane] = own[lane]
            _add_to_leaves(rows, row, tile, narrow(rows.weights[row]), NARROW)
        fold_tile(rows, latent_groups, tile, first_class, counts)


def row_log_likelihoods(tile: Tile) -> Floats:
    """Each row's log-likelihood, from the last pass that used `tile`."""
    return np.log(tile.row_values) - tile.row_shifts * log(_BOOST)
