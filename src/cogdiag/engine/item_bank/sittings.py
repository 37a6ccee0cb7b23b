"""One step of many adaptive tests: choose an item, and take in its answer.

Each respondent has *reserved* items which, with those given, meet all constraints. An item is
given only if that stays so when it joins them, or replaces one of them. So no test can end up
unable to meet its constraints (van der Linden and Reese's shadow test, without solving anew).
"""

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, kernel, routine

FREE, RESERVED, GIVEN = 0, 1, 2
NO_ITEM = -1


@inlined
def _fits(item: int, replaced: int, counted: Ints, counts: Ints, limits: Ints) -> bool:
    for rule in range(len(counts)):
        count = counts[rule] + counted[item, rule]
        if replaced != item:
            count -= counted[replaced, rule]
        if not limits[rule, 0] <= count <= limits[rule, 1]:
            return False
    return True


@routine
def _place_for(item: int, status: Ints, counted: Ints, counts: Ints, limits: Ints) -> int:
    """The reserved item that `item` can replace, or itself if it needs to replace none."""
    if status[item] != FREE:
        return item if status[item] == RESERVED else NO_ITEM
    for other in range(len(status)):
        if status[other] == RESERVED and _fits(item, other, counted, counts, limits):
            return other
    return item if _fits(item, item, counted, counts, limits) else NO_ITEM


@kernel
def choose(
    rows: Ints, merits: Floats, status: Ints, counted: Ints, counts: Ints, limits: Ints, out: Ints
) -> None:
    """Write each row's allowed item of highest finite merit, and the item whose place it takes.

    `counted` is items x constraints, `counts` has each respondent's given and reserved items under
    each constraint, and `limits` the least and the most. `merits` is overwritten.
    """
    for at, row in enumerate(rows):
        while True:
            item, highest = NO_ITEM, -np.inf
            for each in range(merits.shape[1]):
                if merits[at, each] > highest and status[row, each] != GIVEN:
                    item, highest = each, merits[at, each]
            out[at, 0] = out[at, 1] = item
            if item == NO_ITEM:
                break
            out[at, 1] = _place_for(item, status[row], counted, counts[row], limits)
            if out[at, 1] != NO_ITEM:
                break
            merits[at, item] = -np.inf


@kernel
def take_in(
    rows: Ints, places: Ints, chances: Floats, by_draw: Floats, totals: Floats, posterior: Floats
) -> None:
    """Update these rows' posteriors under each draw (rows x classes x draws), and their mean.

    `places` has, for each of the rows and each class, the answer's row of `chances`.
    """
    n_classes, n_draws = by_draw.shape[1:]
    for at, row in enumerate(rows):
        own = by_draw[row]
        totals[:] = 0
        for each in range(n_classes):
            likelihoods = chances[places[at, each]]
            for draw in range(n_draws):
                own[each, draw] *= likelihoods[draw]
                totals[draw] += own[each, draw]
        for draw in range(n_draws):
            totals[draw] = 1 / totals[draw]
        for each in range(n_classes):
            total = 0.0
            for draw in range(n_draws):
                own[each, draw] *= totals[draw]
                total += own[each, draw]
            posterior[row, each] = total / n_draws
