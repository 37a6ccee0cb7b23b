"""Each step's best q-vector and item model, on the expected counts of every class.

Classes and q-vectors are bit masks. Once counts are summed over supersets, a vector's latent groups
cost as little among 32,768 classes as among 8.
"""

from math import log
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import inlined, kernel, routine
from cogdiag.engine.mstep import Items, maximize


class Forms(NamedTuple):
    """Item models for each number of attributes, as blocks of the M-step."""

    items: Items
    first_block: Ints  # per number of attributes, and one past the end; fewest parameters first
    n_params: Ints  # per block
    group_of_pattern: Ints  # blocks x patterns: the latent group
    feasible: Floats


class Scratch(NamedTuple):
    """Working memory for one thread."""

    subsets: Ints  # per pattern: its attributes
    table: Floats  # wrong and right answers of each pattern, side by side
    counts: Floats
    point: Floats
    best: Floats  # per pattern
    work: Floats
    marks: Ints


@kernel
def sum_supersets(values: Floats, width: int) -> None:
    """In each row, add to each class's `width` values those of all classes that contain it."""
    for row in values:
        half = width
        while half < len(row):
            for begin in range(0, len(row), 2 * half):
                for at in range(begin, begin + half):
                    row[np.uint32(at)] += row[np.uint32(at + half)]
            half *= 2


@inlined
def _list_subsets(vector: int, subsets: Ints) -> int:
    subset, count = 0, 0
    while count == 0 or subset:
        subsets[count] = subset
        subset, count = (subset - vector) & vector, count + 1
    return count


@routine
def _tabulate(sums: Floats, vector: int, scratch: Scratch) -> int:
    """Fill the table of a vector's patterns, and return their number."""
    n_patterns, table = _list_subsets(vector, scratch.subsets), scratch.table
    for at in range(2 * n_patterns):
        table[at] = sums[2 * scratch.subsets[at >> 1] + (at & 1)]
    bit = 2
    while bit < 2 * n_patterns:
        for at in range(2 * n_patterns):
            if not at & bit:
                table[at] = max(table[at] - table[at | bit], 0.0)
        bit *= 2
    return n_patterns


@inlined
def _highest_loglik(table: Floats, n_patterns: int) -> float:
    loglik = 0.0
    for pattern in range(n_patterns):
        wrong, right = table[2 * pattern] + 1e-100, table[2 * pattern + 1] + 1e-100
        loglik += wrong * log(wrong / (wrong + right)) + right * log(right / (wrong + right))
    return loglik


@routine
def _fit(forms: Forms, block: int, n_patterns: int, scratch: Scratch) -> float:
    """Fit one form to the table, and return its log-likelihood."""
    items, counts, point = forms.items, scratch.counts, scratch.point
    begin, end = items.blocks[block, 1], items.blocks[block, 2]
    for group in range(begin, end):
        counts[2 * group], counts[2 * group + 1], point[group] = 0.0, 0.0, forms.feasible[group]
    for at in range(2 * n_patterns):
        counts[2 * forms.group_of_pattern[block, at >> 1] + (at & 1)] += scratch.table[at]
    alone = Items(items.blocks[block : block + 1], *items[1:])
    n_groups = len(alone.blocks)  # for a literal 1, Numba would compile the M-step again
    maximize(alone, n_groups, counts, point, scratch.work, scratch.marks)
    loglik = 0.0
    for group in range(begin, end):
        loglik += counts[2 * group] * log(1.0 - point[group])
        loglik += counts[2 * group + 1] * log(point[group])
    return loglik


@routine
def _try_vector(
    sums: Floats,
    vector: int,
    only_block: int,
    price: float,
    to_beat: float,
    forms: Forms,
    scratch: Scratch,
) -> tuple[float, int]:
    """The best penalised log-likelihood of a vector's forms and its block, if above `to_beat`."""
    n_patterns, size, chosen = _tabulate(sums, vector, scratch), 0, -1
    while 1 << size < n_patterns:
        size += 1
    ceiling = _highest_loglik(scratch.table, n_patterns)
    for block in range(forms.first_block[size], forms.first_block[size + 1]):
        charge = price * forms.n_params[block]
        if ceiling - charge <= to_beat or 0 <= only_block != block:
            continue
        score = _fit(forms, block, n_patterns, scratch) - charge
        if score > to_beat:
            to_beat, chosen = score, block
            for pattern in range(n_patterns):
                scratch.best[pattern] = scratch.point[forms.group_of_pattern[block, pattern]]
    return to_beat, chosen


@routine
def _spread(vector: int, scratch: Scratch, probabilities: Floats) -> None:
    for pattern in range(_list_subsets(vector, scratch.subsets)):
        probabilities[scratch.subsets[pattern]] = scratch.best[pattern]
    for each in range(len(probabilities)):
        probabilities[each] = probabilities[each & vector]


@kernel
def choose_vectors(
    sums: Floats,
    costs: Floats,
    prices: Floats,
    severity: float,
    n_moves: int,
    forms: Forms,
    scratch: Scratch,
    vectors: Ints,
    blocks: Ints,
    uses: Ints,
    probabilities: Floats,
) -> None:
    """Refit each step, after at most `n_moves` that each add, drop or exchange an attribute.

    A vector is charged its cost, and a form the step's price for each parameter, both times
    `severity`. A step keeps its block unless that is -1, as moves require. `uses` counts the
    steps that need each attribute, and never falls to zero.
    """
    n_attributes = len(uses)
    for step in range(len(vectors)):
        vector, cost, price = vectors[step], costs[step], severity * prices[step]
        only = blocks[step]
        best, block = _try_vector(sums[step], vector, only, price, -np.inf, forms, scratch)
        best -= severity * cost[vector]
        for _ in range(n_moves):
            start = vector
            for dropped in range(n_attributes + 1):
                if dropped < n_attributes and (uses[dropped] == 1 or not start >> dropped & 1):
                    continue
                for added in range(n_attributes + 1):
                    rival = (start & ~(1 << dropped) | 1 << added) & len(cost) - 1
                    if start >> added & 1 or rival == start or cost[rival] == np.inf:
                        continue
                    charge = severity * cost[rival]
                    score, found = _try_vector(
                        sums[step], rival, only, price, best + charge + 1e-6, forms, scratch
                    )
                    if found >= 0:
                        best, vector, block = score - charge, rival, found
            if vector == start:
                break
            for k in range(n_attributes):
                uses[k] += (vector >> k & 1) - (start >> k & 1)
        vectors[step], blocks[step] = vector, block
        _spread(vector, scratch, probabilities[step])
