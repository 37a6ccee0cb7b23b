"""The M-step on expected counts."""

from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import isotonic, newton
from cogdiag.engine.compiling import kernel, loops_are_short, routine

CLOSED_FORM = -1
# No class dies out for good, and no product of proportions turns subnormal.
LEAST_PROPORTION = 1e-18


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


def allocate_work(items: Items) -> tuple[Floats, Ints]:
    """Allocate one thread's working memory for `maximize`."""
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
    marks: Ints,
) -> float:
    """Add the prior to the `counts` at `point`, and move `updated` to the maximum.

    Returns the log prior at `point`.
    """
    log_prior = _add_prior(pseudo_counts, point, counts)
    maximize(items, n_groups, counts, updated, work, marks)
    return log_prior


@routine
def _add_prior(pseudo_counts: Floats, point: Floats, counts: Floats) -> float:
    """Add pseudo-counts to `counts`, and return their log-likelihood at `point`."""
    n_latent_groups, penalty = len(counts) - len(point), 0.0
    for at in range(len(pseudo_counts)):
        if pseudo_counts[at] > 0.0:
            p = point[at // 2] if at < 2 * n_latent_groups else point[at - n_latent_groups]
            penalty += pseudo_counts[at] * log(
                1.0 - p if at < 2 * n_latent_groups and at % 2 == 0 else p
            )
            counts[at] += pseudo_counts[at]
    return penalty


@kernel
def maximize(
    items: Items, n_groups: int, counts: Floats, point: Floats, work: Floats, marks: Ints
) -> None:
    """Move the feasible `point` to the maximum, with free class proportions in each group."""
    loops_are_short()
    for block in items.blocks:
        link, begin, end = block[0], block[1], block[2]
        p, answers = point[begin:end], counts[2 * begin : 2 * end]
        lower, upper = items.lower[begin:end], items.upper[begin:end]
        edges = items.edges[block[5] : block[6]]
        if link != CLOSED_FORM:
            design = items.designs[block[3] : block[4]]
            newton.newton(p, answers, link, design, lower, upper, edges, work, marks)
            continue
        answered, ordered = work[0], True
        for latent_group in range(len(p)):
            # A latent group that nobody reaches keeps its value.
            answered[latent_group] = (
                answers[2 * latent_group] + answers[2 * latent_group + 1] + 1e-100
            )
            p[latent_group] = (answers[2 * latent_group + 1] + 1e-100 * p[latent_group]) / answered[
                latent_group
            ]
        for edge in range(len(edges)):
            ordered &= p[edges[edge, 0]] <= p[edges[edge, 1]]
        if not ordered:
            # Rounding would toss a latent group of no weight to any level, and EM would never
            # settle.
            total = 0.0
            for latent_group in range(len(p)):
                total += answered[latent_group]
            for latent_group in range(len(p)):
                answered[latent_group] = max(answered[latent_group], 1e-8 * total)
            isotonic.isotonic(p, answered, edges, work[1:], marks)
        for latent_group in range(len(p)):
            p[latent_group] = min(max(p[latent_group], lower[latent_group]), upper[latent_group])
    n_latent_groups = len(items.lower)
    n_classes = (len(point) - n_latent_groups) // n_groups
    for group in range(n_groups):
        sizes, size = counts[2 * n_latent_groups + group * n_classes :], 0.0
        proportions = point[n_latent_groups + group * n_classes :]
        for each in range(n_classes):
            size += sizes[each]
        for each in range(n_classes):
            proportions[each] = max(sizes[each] / size, LEAST_PROPORTION)
