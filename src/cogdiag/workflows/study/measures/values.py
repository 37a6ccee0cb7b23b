"""Figures of one replication, and the kinds that several measures share."""

import numpy as np
from numpy.typing import ArrayLike

from cogdiag.arrays import Flags, Ints
from cogdiag.workflows.simulation.effects import LEVEL

# Each is a number or several, of which the summary takes the mean; NaN does not count.
Values = dict[str, ArrayLike | None]


def rejections(p: ArrayLike | None, has_effect: Flags | None = None) -> Values:
    """How often tests reject; by whether they should, if that is known."""
    values = np.asarray(p, float)
    untested = np.isnan(values)
    rejected = np.where(untested, np.nan, values < LEVEL)
    if has_effect is None:
        return {"rejected": rejected, "untested": untested}
    return {
        "false_positives": rejected[~has_effect],
        "power": rejected[has_effect],
        "untested": untested,
    }


def covered(true: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> ArrayLike:
    """Whether each interval holds its true value, up to rounding."""
    value, low, high = (np.asarray(each, float) for each in (true, lower, upper))
    return np.where(np.isnan(low), np.nan, (low - 1e-9 <= value) & (value <= high + 1e-9))


def q_recovery(found: Ints, true: Ints, given: Ints | None = None) -> Values:
    """How much of a Q-matrix is right, and how it changed from the one that was `given`."""
    right = found == true
    values: Values = {"entries": right, "items": right.all(axis=1), "whole": right.all()}
    if given is None:
        return values
    return values | {"mended": right[given != true], "spoiled": ~right[given == true]}
