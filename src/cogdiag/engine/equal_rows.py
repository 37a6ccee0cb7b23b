"""Find the rows of a table that are equal."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.compiling import kernel


class EqualRows(NamedTuple):
    """Rows in an order that depends on their content alone, in which equal ones are adjacent."""

    order: Ints
    beginnings: Ints  # the positions in `order` at which a new pattern begins

    @property
    def examples(self) -> Ints:
        """One row of each pattern."""
        return self.order[self.beginnings]

    @property
    def patterns_in_order(self) -> Ints:
        """The pattern of each row of `order`."""
        counts = np.diff(self.beginnings, append=len(self.order))
        return np.arange(len(counts)).repeat(counts)


def equal_rows(table: Ints, groups: Ints, weights: Floats) -> EqualRows:
    """Sort rows of small numbers, -1 for missing. Rows of different groups are never equal."""
    keys = np.empty(len(table), np.uint64)
    _hash_rows(table, groups, _multipliers(table.shape[1] + 1), keys)
    order = keys.argsort() if (weights == weights[:1]).all() else np.lexsort((weights, keys))
    beginnings = np.empty(len(table), np.intp)
    return EqualRows(order, beginnings[: _find_beginnings(table, groups, keys, order, beginnings)])


def distinct_patterns(table: Ints | Flags) -> tuple[np.ndarray, Ints]:
    """The distinct rows, sorted, and which one each row is."""
    codes = np.zeros(len(table), np.intp)
    found = equal_rows(np.array(table, np.int8, order="C"), codes, np.ones(len(table)))
    patterns = table[found.examples]
    order = np.lexsort(patterns.T[::-1])
    codes[found.order] = order.argsort()[found.patterns_in_order]
    return patterns[order], codes


@lru_cache(maxsize=16)
def _multipliers(count: int) -> Ints:
    return np.random.PCG64(0).random_raw(count)


@kernel
def _hash_rows(table: Ints, groups: Ints, multipliers: Ints, keys: Ints) -> None:
    n_rows, n_columns = table.shape
    for row in range(n_rows):
        answers = gaps = multipliers[n_columns] * np.uint64(groups[row])
        for column in range(n_columns):
            answers += multipliers[column] * np.uint64(max(table[row, column], 0))
            gaps += multipliers[column] if table[row, column] < 0 else np.uint64(0)
        # The top bits keep each booklet's rows together, which the processor predicts well.
        keys[row] = gaps * multipliers[n_columns] ^ (answers >> np.uint64(10))


@kernel
def _find_beginnings(table: Ints, groups: Ints, keys: Ints, order: Ints, beginnings: Ints) -> int:
    count = 0
    for position in range(len(order)):
        row, before = order[position], order[position - 1]
        new = position == 0 or keys[row] != keys[before] or groups[row] != groups[before]
        if not new:
            for column in range(table.shape[1]):
                new |= table[row, column] != table[before, column]
        beginnings[count] = position
        count += new
    return count
