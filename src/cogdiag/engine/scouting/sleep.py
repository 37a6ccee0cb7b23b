"""An E-step in single precision, on the classes that are awake.

At a maximum most classes of a large model are empty, and EM takes many steps to empty or to refill
one. So a small class that is shrinking falls *asleep*: it gets the least proportion, and costs
nothing. A *roll call* visits all classes, and wakes those that would grow.
"""

from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import routine
from cogdiag.engine.estep import expect
from cogdiag.engine.lanes import MEDIUM, NARROW, WIDE
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.rows import Rows
from cogdiag.engine.tiles import LatentGroups, Tile, allocate_tile

# Proportions are scaled up by this, to use the upper half of single precision's range too.
_SCALE = 1e30
_LEAST_VALUE = 1e-25  # of a row's scaled likelihood, if its lesser classes are not to underflow
_TRIAL_PROPORTION = 1e-12  # of a sleeping class in a roll call
_GROWING = 1.001
# A class that was woken must get this much smaller before it sleeps again, so that runs settle.
_LIGHTER_SLEEP = 0.2
_MOST_ENTRIES_IN_ONE_TILE, _TILE_WIDTH = 1_000_000, 128


class Awake(NamedTuple):
    """Working memory for one thread: the E-step's inputs and counts, for some of the classes."""

    classes: Ints
    of_class: Ints
    point: Floats
    counts: Floats
    tile: Tile
    scaling: float  # what the scale of the proportions adds to the log-likelihood


def allocate_awake(rows: Rows, latent_groups: LatentGroups, n_counts: int) -> Awake:
    """Allocate that memory."""
    n_classes = latent_groups.of_class.shape[1]
    most = max(_MOST_ENTRIES_IN_ONE_TILE // len(rows.parent), _TILE_WIDTH)
    widest = LatentGroups(latent_groups.of_class[:, :most], latent_groups.first)
    tile = allocate_tile([rows], widest, whole=True, dtype=np.float32)
    point, counts = np.empty((2, n_counts))
    classes, scaling = np.empty(n_classes, np.uint32), float(rows.weights.sum()) * log(_SCALE)
    return Awake(classes, latent_groups.of_class.flatten(), point, counts, tile, scaling)


@routine
def list_awake(proportions: Floats, roll_call: bool, classes: Ints) -> int:
    """Write the classes to visit, and return their number."""
    n_awake = 0
    for each in range(len(classes)):
        awake = roll_call
        for at in range(each, len(proportions), len(classes)):
            awake |= proportions[at] > LEAST_PROPORTION
        classes[n_awake] = each
        n_awake += awake
    return n_awake


@routine
def expect_awake(
    rows: Rows,
    latent_groups: LatentGroups,
    point: Floats,
    awake: Awake,
    n_awake: int,
    counts: Floats,
) -> float:
    """Write the counts at `point`, and return the log-likelihood: NaN if a row underflows."""
    (n_steps, n_classes), classes = latent_groups.of_class.shape, awake.classes[:n_awake]
    n_items, own = latent_groups.first[n_steps], awake.tile
    if n_awake < n_classes:
        of_class = awake.of_class[: n_steps * n_awake].reshape((n_steps, n_awake))
        for step in range(n_steps):
            for at, each in enumerate(classes):
                of_class[step, at] = latent_groups.of_class[step, each]
        latent_groups = LatentGroups(of_class, latent_groups.first)
    for at in range(n_items):
        awake.point[at], awake.counts[2 * at], awake.counts[2 * at + 1] = point[at], 0.0, 0.0
    for group in range(rows.n_groups):
        proportions, scaled = point[n_items + group * n_classes :], awake.point[n_items:]
        for at, each in enumerate(classes):
            scaled[group * n_awake + at] = _SCALE * max(proportions[each], _TRIAL_PROPORTION)
    stride = NARROW if n_awake <= MEDIUM or own.width < WIDE else WIDE
    width = -(-n_awake // stride) * stride
    width = width if width <= own.width else _TILE_WIDTH
    tile = Tile(width, own.outcomes, own.products, own.sums, own.joint, *own[5:])
    first_visit = min(n_awake, 0)  # for a literal 0, Numba would compile the E-step again
    loglik = expect(rows, latent_groups, awake.point, tile, awake.counts, first_visit, 2 * n_awake)
    for at in range(2 * n_items):
        counts[at] = awake.counts[at]
    for at in range(2 * n_items, len(counts)):
        counts[np.uint32(at)] = 0.0
    for group in range(rows.n_groups):
        sizes, found = counts[2 * n_items + group * n_classes :], awake.counts[2 * n_items :]
        for at, each in enumerate(classes):
            sizes[each] = found[group * n_awake + at]
    underflowed = False
    for row in range(len(rows.weights)):
        underflowed |= not tile.row_values[row] > _LEAST_VALUE
    return np.nan if underflowed else loglik - awake.scaling


@routine
def sleep_and_wake(
    proportions: Floats, sizes: Floats, least_sizes: Floats, may_sleep: bool, roll_call: bool
) -> int:
    """Change one group's expected `sizes` to that effect; return the number of classes woken."""
    total, n_woken = 0.0, 0
    for size in sizes:
        total += size
    for at, size in enumerate(sizes):
        if proportions[at] > LEAST_PROPORTION:
            if may_sleep and size < min(least_sizes[at], total * proportions[at]):
                sizes[at] = 0.0
        elif roll_call and least_sizes[at] and size > _GROWING * _TRIAL_PROPORTION * total:
            sizes[at], n_woken = least_sizes[at], n_woken + 1
            least_sizes[at] *= _LIGHTER_SLEEP
        else:
            sizes[at] = 0.0
    return n_woken
