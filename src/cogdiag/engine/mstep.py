"""The M-step on expected counts."""

from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import isotonic, newton
from cogdiag.engine.compiling import inlined, kernel, loops_are_short, routine

CLOSED_FORM = -1
# No class dies out for good, and no product of proportions turns subnormal.
LEAST_PROPORTION = 1e-18
# Imagined answers at the old probabilities, so that a latent group that nobody reaches keeps them.
_INERTIA = 1e-100
# With less of a step's answers than this, rounding would toss a latent group to any level of the
# isotonic regression, and EM would never settle.
_LEAST_WEIGHT = 1e-8


class Items(NamedTuple):
    """The blocks of latent groups whose probabilities are estimated together.

    A row of `blocks` holds the link (or `CLOSED_FORM`), and then where the block begins and ends
    in the latent groups, in `designs` (column by column) and in `edges`.

    A block with more than two categories has a closed form, no edges and no upper bounds; a latent
    group's lower bound holds for each of its categories.
    """

    blocks: Ints
    designs: Floats
    edges: Ints  # pairs of a block's latent groups whose probability may not fall
    lower: Floats  # per latent group, on the block's link scale
    upper: Floats
    first_answer: Ints  # per latent group, and one past the end: its place in the counts


def allocate_work(items: Items) -> tuple[Floats, Ints]:
    """Allocate one thread's working memory for `maximize`: rows of floats, and of integers."""
    n_latent_groups, n_entries, n_edges = (items.blocks[:, 2::2] - items.blocks[:, 1::2]).T
    n_terms = int((n_entries // n_latent_groups).max(initial=0))
    width = int(max(2 * n_latent_groups.max(initial=1), n_edges.max(initial=0), n_terms))
    n_rows = max(newton.rows_needed(n_terms), isotonic.FLOAT_ROWS + 1)
    return np.empty((n_rows, width)), np.empty((isotonic.INT_ROWS, width), np.int64)


@kernel
def m_step(
    items: Items,
    pseudo_counts: Floats,
    n_groups: int,
    counts: Floats,
    point: Floats,
    updated: Floats,
    work: Floats,
    int_work: Ints,
) -> float:
    """Add the prior to the `counts` at `point`, and move `updated` to the maximum.

    Returns the log prior at `point`.
    """
    log_prior = 0.0
    if len(pseudo_counts):
        log_prior = _add_prior(items.first_answer, pseudo_counts, point, counts)
    maximize(items, n_groups, counts, updated, work, int_work)
    return log_prior


@routine
def _add_prior(first_answer: Ints, pseudo_counts: Floats, point: Floats, counts: Floats) -> float:
    """Add pseudo-counts to `counts`, and return their log-likelihood at `point`."""
    loops_are_short()
    n_latent_groups, log_prior = len(first_answer) - 1, 0.0
    for each in range(n_latent_groups):
        # The point has no entry for the lowest category of this latent group, or of any before it.
        begin, end, remainder = first_answer[each], first_answer[each + 1], 1.0
        for at in range(begin + 1, end):
            remainder -= point[at - each - 1]
        for at in range(begin, end):
            if pseudo_counts[at] > 0.0:
                p = point[at - each - 1] if at > begin else max(remainder, LEAST_PROPORTION)
                log_prior += pseudo_counts[at] * log(p)
                counts[at] += pseudo_counts[at]
    for at in range(first_answer[n_latent_groups], len(pseudo_counts)):
        if pseudo_counts[at] > 0.0:
            log_prior += pseudo_counts[at] * log(point[at - n_latent_groups])
            counts[at] += pseudo_counts[at]
    return log_prior


@inlined
def _observed_shares(p: Floats, answers: Floats, totals: Floats, n_categories: int) -> None:
    """Write each latent group's total, and its share of each category but the lowest."""
    for each in range(len(answers) - len(p)):
        first, total = each * n_categories, 0.0
        for at in range(first, first + n_categories):
            total += answers[at]
        totals[each] = total = total + _INERTIA
        for at in range(first + 1, first + n_categories):
            p[at - each - 1] = (answers[at] + _INERTIA * p[at - each - 1]) / total


@inlined
def _put_in_order(p: Floats, edges: Ints, work: Floats, int_work: Ints) -> None:
    """The isotonic regression of success probabilities, whose weights are in ``work[0]``."""
    weights, ordered, total = work[0], True, 0.0
    for edge in range(len(edges)):
        ordered &= p[edges[edge, 0]] <= p[edges[edge, 1]]
    if not ordered:
        for each in range(len(p)):
            total += weights[each]
        for each in range(len(p)):
            weights[each] = max(weights[each], _LEAST_WEIGHT * total)
        isotonic.isotonic(p, weights, edges, work[1:], int_work)


@routine
def _raise_to_floor(shares: Floats, floor: float) -> None:
    """The likeliest probabilities of at least `floor`, from the shares of all categories but one.

    Some categories sit on the floor, and the others keep their ratios.
    """
    loops_are_short()
    remainder, scale, n_before = 1.0, 1.0, -1
    for share in shares:
        remainder -= share
    while True:
        n_raised = int(remainder * scale < floor)
        mass = 0.0 if n_raised else remainder
        for share in shares:
            if share * scale < floor:
                n_raised += 1
            else:
                mass += share
        if n_raised <= n_before:
            break
        scale, n_before = (1.0 - n_raised * floor) / mass, n_raised
    for at in range(len(shares)):
        shares[at] = max(shares[at] * scale, floor)


@kernel
def maximize(
    items: Items, n_groups: int, counts: Floats, point: Floats, work: Floats, int_work: Ints
) -> None:
    """Move the feasible `point` to the maximum, with free class proportions in each group."""
    loops_are_short()
    for block in items.blocks:
        link, begin, end = block[0], block[1], block[2]
        first, stop = items.first_answer[begin], items.first_answer[end]
        p, answers = point[first - begin : stop - end], counts[first:stop]
        lower, upper = items.lower[begin:end], items.upper[begin:end]
        edges, n_categories = (
            items.edges[block[5] : block[6]],
            items.first_answer[begin + 1] - first,
        )
        if link != CLOSED_FORM:
            design = items.designs[block[3] : block[4]]
            newton.newton(p, answers, link, design, lower, upper, edges, work, int_work)
        elif n_categories == 2:
            _observed_shares(p, answers, work[0], 2)
            _put_in_order(p, edges, work, int_work)
            for each in range(len(p)):
                p[each] = min(max(p[each], lower[each]), upper[each])
        else:
            _observed_shares(p, answers, work[0], n_categories)
            for each in range(end - begin):
                own = p[each * (n_categories - 1) : (each + 1) * (n_categories - 1)]
                _raise_to_floor(own, lower[each])
    n_answers = items.first_answer[-1]
    n_probabilities = n_answers - len(items.lower)
    n_classes = (len(point) - n_probabilities) // n_groups
    for group in range(n_groups):
        sizes, size = counts[n_answers + group * n_classes :], 0.0
        proportions = point[n_probabilities + group * n_classes :]
        for each in range(n_classes):
            size += sizes[each]
        for each in range(n_classes):
            proportions[each] = max(sizes[each] / size, LEAST_PROPORTION)
