"""One step of many adaptive tests: choose an item, and take in its answer.

Each respondent has *reserved* items which, with those given, meet all constraints. An item is given
only if a short search finds a new reserve that goes with it. So no test can end up unable to meet
its constraints: this is van der Linden and Reese's shadow test, without solving anew at each step.
"""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, kernel, routine

FREE, RESERVED, GIVEN = 0, 1, 2
_DROPPED = 3  # from the reserve, by the search that is going on
NO_ITEM = -1
_MOVES_PER_RESERVED = 4


class Rules(NamedTuple):
    """The constraints, by item."""

    of_items: Ints  # those under which each item counts, item after item
    first: Ints  # per item, and one past the end
    counted: Ints  # constraints x items: 1 where it counts
    limits: Ints  # constraints x the least and the most


class Reserves(NamedTuple):
    """Some respondents' items."""

    status: Ints  # respondents x items
    counts: Ints  # respondents x constraints: the given and the reserved


@inlined
def _breach(rules: Rules, rule: int, count: int) -> int:
    return max(rules.limits[rule, 0] - count, count - rules.limits[rule, 1], 0)


@inlined
def _count(rules: Rules, counts: Ints, item: int, change: int) -> None:
    for at in range(rules.first[item], rules.first[item + 1]):
        counts[rules.of_items[at]] += change


@routine
def _best_move(
    rules: Rules, rule: int, change: int, status: Ints, counts: Ints, merits: Floats, last: int
) -> int:
    """Of a constraint's items, the one whose coming or going leaves the least breach in all."""
    best, least, movable = NO_ITEM, np.inf, FREE if change > 0 else RESERVED
    for item in range(len(status)):
        if status[item] != movable or not rules.counted[rule, item] or item == last:
            continue
        rise = -change * merits[item]
        for at in range(rules.first[item], rules.first[item + 1]):
            own = rules.of_items[at]
            rise += _breach(rules, own, counts[own] + change) - _breach(rules, own, counts[own])
        if rise < least:
            best, least = item, rise
    return best


@routine
def _make_room(item: int, rules: Rules, status: Ints, counts: Ints, merits: Floats) -> bool:
    """Give an item, and mend one breach after another by changing the reserve."""
    n_reserved, last = 0, item
    for each in status:
        n_reserved += each == RESERVED
    _count(rules, counts, item, 1 if status[item] == FREE else 0)
    status[item] = GIVEN
    for _ in range(_MOVES_PER_RESERVED * n_reserved + 1):
        # The last come first, as the first is the length, which says least about what to move.
        rule = len(counts) - 1
        while rule >= 0 and not _breach(rules, rule, counts[rule]):
            rule -= 1
        if rule < 0:
            return True
        change = 1 if counts[rule] < rules.limits[rule, 0] else -1
        last = _best_move(rules, rule, change, status, counts, merits, last)
        if last == NO_ITEM:
            break
        status[last] = RESERVED if change > 0 else _DROPPED
        _count(rules, counts, last, change)
    return False


@kernel
def choose(
    rules: Rules, merits: Floats, wanted: Floats, before: Reserves, after: Reserves, items: Ints
) -> None:
    """Write the most wanted item that each can be given, and the reserves that then remain.

    `wanted` is overwritten; minus infinity bars an item. In the search, a difference of one
    in `merits` weighs as much as breaking a constraint by one item.
    """
    for row in range(len(items)):
        status, counts = after.status[row], after.counts[row]
        while True:
            item, highest = NO_ITEM, -np.inf
            for each in range(len(status)):
                status[each] = before.status[row, each]
                if wanted[row, each] > highest and status[each] != GIVEN:
                    item, highest = each, wanted[row, each]
            for rule in range(len(counts)):
                counts[rule] = before.counts[row, rule]
            if item == NO_ITEM or _make_room(item, rules, status, counts, merits[row]):
                break
            wanted[row, item] = -np.inf
        items[row] = item
        for each in range(len(status)):
            status[each] = FREE if status[each] == _DROPPED else status[each]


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
