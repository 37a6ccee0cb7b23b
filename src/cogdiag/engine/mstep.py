"""The M-step on expected counts."""

from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import isotonic, newton, strategies
from cogdiag.engine.compiling import inlined, kernel, loops_are_short, routine

CLOSED_FORM = -1
STRATEGIES = 3  # added to the link of a block whose design is one of `strategies`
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
    """

    blocks: Ints
    designs: Floats
    edges: Ints  # pairs of a block's latent groups whose probability may not fall
    lower: Floats  # per latent group, on the block's link scale
    upper: Floats
    most_newton_steps: int = 50


def allocate_work(items: Items) -> tuple[Floats, Ints]:
    """Allocate one thread's working memory for `maximize`: rows of floats, and of integers."""
    n_latent_groups, n_entries, n_edges = (items.blocks[:, 2::2] - items.blocks[:, 1::2]).T
    n_terms = int((n_entries // n_latent_groups).max(initial=0))
    width = int(max(2 * n_latent_groups.max(initial=1), n_edges.max(initial=0), n_terms))
    n_rows = max(newton.rows_needed(n_terms), isotonic.FLOAT_ROWS + 2)
    for block in items.blocks[items.blocks[:, 0] >= STRATEGIES]:
        needed = strategies.work_needed(items.designs[block[3] : block[4]])
        n_rows, width = max(n_rows, needed[0]), max(width, needed[1])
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
        log_prior = _add_prior(len(items.lower), pseudo_counts, point, counts)
    maximize(items, n_groups, counts, updated, work, int_work)
    return log_prior


@routine
def _add_prior(n_latent_groups: int, pseudo_counts: Floats, point: Floats, counts: Floats) -> float:
    """Add pseudo-counts to `counts`, and return their log-likelihood at `point`."""
    loops_are_short()
    log_prior = 0.0
    for at in range(len(pseudo_counts)):
        if pseudo_counts[at] > 0.0:
            if at < 2 * n_latent_groups:
                p = point[at // 2] if at % 2 else 1.0 - point[at // 2]
            else:
                p = point[at - n_latent_groups]
            log_prior += pseudo_counts[at] * log(p)
            counts[at] += pseudo_counts[at]
    return log_prior


@inlined
def _ordered_shares(p: Floats, answers: Floats, edges: Ints, work: Floats, int_work: Ints) -> None:
    """Write each latent group's share of right answers, or else their isotonic regression."""
    weights, shares, ordered, total = work[0], work[1], True, 0.0
    for each in range(len(p)):
        weights[each] = answers[2 * each] + answers[2 * each + 1] + _INERTIA
        shares[each] = (answers[2 * each + 1] + _INERTIA * p[each]) / weights[each]
        total += weights[each]
    for edge in range(len(edges)):
        ordered &= shares[edges[edge, 0]] <= shares[edges[edge, 1]]
    if ordered:
        for each in range(len(p)):
            p[each] = shares[each]
        return
    for each in range(len(p)):
        weights[each] = max(weights[each], _LEAST_WEIGHT * total)
    isotonic.isotonic(p, shares, weights, edges, work[2:], int_work)


@kernel
def maximize(
    items: Items, n_groups: int, counts: Floats, point: Floats, work: Floats, int_work: Ints
) -> None:
    """Move the feasible `point` to the maximum, with free class proportions in each group."""
    loops_are_short()
    for block in items.blocks:
        link, begin, end = block[0], block[1], block[2]
        p, answers = point[begin:end], counts[2 * begin : 2 * end]
        lower, upper = items.lower[begin:end], items.upper[begin:end]
        design, edges = items.designs[block[3] : block[4]], items.edges[block[5] : block[6]]
        if link == CLOSED_FORM:
            _ordered_shares(p, answers, edges, work, int_work)
            for each in range(len(p)):
                p[each] = min(max(p[each], lower[each]), upper[each])
        elif link < STRATEGIES:
            n_steps = items.most_newton_steps
            newton.newton(p, answers, link, design, lower, upper, edges, n_steps, work, int_work)
        else:
            link -= STRATEGIES
            strategies.maximize(p, answers, link, design, lower, upper, edges, work, int_work)
    n_probabilities, n_answers = len(items.lower), 2 * len(items.lower)
    n_classes = (len(point) - n_probabilities) // n_groups
    for group in range(n_groups):
        sizes, size = counts[n_answers + group * n_classes :], 0.0
        proportions = point[n_probabilities + group * n_classes :]
        for each in range(n_classes):
            size += sizes[each]
        for each in range(n_classes):
            proportions[each] = max(sizes[each] / size, LEAST_PROPORTION)
