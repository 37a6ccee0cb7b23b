"""Draw how much easier, and how much sharper, each attribute's items are than the test's.

An item's easiness and gap lie around the test's centres plus the mean effect of its attributes, so
an item with few answers borrows most from those that measure the same thing.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import loops_are_short, routine
from cogdiag.engine.item_blocks import EASINESS, GAP, ItemPrior, ItemState
from cogdiag.engine.item_densities import pair_density
from cogdiag.engine.metropolis import accepts, log_normal, propose

# The normal prior of the logarithm of the effects' standard deviation.
SPREAD_MEAN, _SPREAD_SD = log(0.2), 0.8
_FAMILIES = np.array([EASINESS, GAP])


class AttributeItems(NamedTuple):
    """A run of items for each attribute."""

    first: Ints
    pairs: Ints  # where the item's ends are among the parameters
    shares: Floats  # one over its number of attributes


class Effects(NamedTuple):
    """Each array has a row for easiness, and one for the gap."""

    values: Floats  # x attributes
    log_spreads: Floats
    step_sizes: Floats  # x attributes, and then the spread


@routine
def _move(
    prior: ItemPrior, items: ItemState, own: AttributeItems, k: int, side: int, shift: float
) -> float:
    """Move an attribute's items' centres, and give their log density there."""
    family, density = _FAMILIES[side], 0.0
    scale = exp(items.hyper[family + 1])
    for at in range(own.first[k], own.first[k + 1]):
        items.offsets[own.pairs[at] + side] += shift * own.shares[at]
        density += pair_density(prior, items, own.pairs[at], family, scale)
    return density


@routine
def draw_effects(
    rng: Generator,
    prior: ItemPrior,
    items: ItemState,
    own: AttributeItems,
    effects: Effects,
    tuning: bool,
) -> None:
    """Move each effect once, and their spreads."""
    loops_are_short()
    for side in range(len(effects.values)):
        values, steps, before = (
            effects.values[side],
            effects.step_sizes[side],
            effects.log_spreads[side],
        )
        spread, squares = exp(before), 0.0
        for k in range(len(values)):
            shift = propose(rng, steps[k])
            gain = log_normal(values[k] + shift, 0.0, spread) - log_normal(values[k], 0.0, spread)
            gain -= _move(prior, items, own, k, side, 0.0)
            gain += _move(prior, items, own, k, side, shift)
            if accepts(rng, gain, steps, k, tuning):
                values[k] += shift
            else:
                for at in range(own.first[k], own.first[k + 1]):
                    items.offsets[own.pairs[at] + side] -= shift * own.shares[at]
            squares += values[k] ** 2
        after = before + propose(rng, steps[len(values)])
        gain = 0.5 * squares * (exp(-2.0 * before) - exp(-2.0 * after)) + len(values) * (
            before - after
        )
        gain += log_normal(after, SPREAD_MEAN, _SPREAD_SD) - log_normal(
            before, SPREAD_MEAN, _SPREAD_SD
        )
        if accepts(rng, gain, steps, len(values), tuning):
            effects.log_spreads[side] = after
