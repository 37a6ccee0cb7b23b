"""The M-step on expected counts."""

from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import isotonic, newton
from cogdiag.engine.compiling import kernel, loops_are_short

CLOSED_FORM = -1
# No class dies out for good, and no product of proportions turns subnormal.
LEAST_PROPORTION = 1e-18


class Items(NamedTuple):
    """The blocks of cells whose probabilities are estimated together.

    A row of `blocks` holds the link (or `CLOSED_FORM`), and then where the block begins and ends
    in the cells, in `designs` (column by column) and in `edges`.
    """

    blocks: Ints
    designs: Floats
    edges: Ints  # pairs of a block's cells whose probability may not fall
    lower: Floats  # per cell, on the block's link scale
    upper: Floats


def allocate_work(items: Items) -> tuple[Floats, Ints]:
    """Allocate one thread's working memory for `maximize`."""
    n_cells, n_entries, n_edges = (items.blocks[:, 2::2] - items.blocks[:, 1::2]).T
    n_terms = int((n_entries // n_cells).max(initial=0))
    width = int(max(2 * n_cells.max(initial=1), n_edges.max(initial=0), n_terms))
    n_rows = max(newton.rows_needed(n_terms), isotonic.FLOAT_ROWS + 1)
    return np.empty((n_rows, width)), np.empty((isotonic.INT_ROWS, width), np.int64)


@kernel
def add_prior(pseudo_counts: Floats, point: Floats, counts: Floats) -> float:
    """Add pseudo-counts to `counts`, and return their log-likelihood at `point`."""
    n_cells, penalty = len(counts) - len(point), 0.0
    for at in range(len(pseudo_counts)):
        if pseudo_counts[at] > 0.0:
            p = point[at // 2] if at < 2 * n_cells else point[at - n_cells]
            penalty += pseudo_counts[at] * log(1.0 - p if at < 2 * n_cells and at % 2 == 0 else p)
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
        for cell in range(len(p)):
            # A cell that nobody reaches keeps its value.
            answered[cell] = answers[2 * cell] + answers[2 * cell + 1] + 1e-100
            p[cell] = (answers[2 * cell + 1] + 1e-100 * p[cell]) / answered[cell]
        for edge in range(len(edges)):
            ordered &= p[edges[edge, 0]] <= p[edges[edge, 1]]
        if not ordered:
            # Rounding would toss a cell of no weight to any level, and EM would never settle.
            total = 0.0
            for cell in range(len(p)):
                total += answered[cell]
            for cell in range(len(p)):
                answered[cell] = max(answered[cell], 1e-8 * total)
            isotonic.isotonic(p, answered, edges, work[1:], marks)
        for cell in range(len(p)):
            p[cell] = min(max(p[cell], lower[cell]), upper[cell])
    n_cells = len(items.lower)
    n_classes = (len(point) - n_cells) // n_groups
    for group in range(n_groups):
        sizes, size = counts[2 * n_cells + group * n_classes :], 0.0
        proportions = point[n_cells + group * n_classes :]
        for each in range(n_classes):
            size += sizes[each]
        for each in range(n_classes):
            proportions[each] = max(sizes[each] / size, LEAST_PROPORTION)
