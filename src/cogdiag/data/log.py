"""Responses as a list of those that were given, which takes no room for the others."""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Ints, frozen

MISSING = -1


class Log(NamedTuple):
    """The responses that were given, row after row; within a row the items rise."""

    first: Ints  # int64: where each row's responses start, and where the last row's end
    items: Ints  # int32: positions among the items
    scores: Ints  # int8

    @classmethod
    def of_matrix(cls, scores: Ints) -> "Log":
        """The responses in a matrix of rows by items."""
        given = scores != MISSING
        items = np.broadcast_to(np.arange(scores.shape[1], dtype=np.int32), scores.shape)
        return cls._of_counts(given.sum(axis=1), items[given], scores[given])

    @classmethod
    def of_responses(cls, rows: Ints, items: Ints, scores: Ints, n_rows: int) -> "Log":
        """Responses in any order, with at most one of a row to an item."""
        from scipy.sparse import coo_array

        shape = (n_rows, int(items.max(initial=0)) + 1)
        by_row = coo_array((scores, (rows, items)), shape).tocsr()  # sorts, and keeps zeros
        return cls._of_counts(np.diff(by_row.indptr), by_row.indices, by_row.data)

    @classmethod
    def _of_counts(cls, counts: Ints, items: Ints, scores: Ints) -> "Log":
        return cls(
            frozen(np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])),
            frozen(items.astype(np.int32, copy=False)),
            frozen(scores.astype(np.int8, copy=False)),
        )

    @property
    def n_rows(self) -> int:
        """The number of rows, with or without responses."""
        return len(self.first) - 1

    def rows(self) -> Ints:
        """The row of each response."""
        return np.arange(self.n_rows, dtype=np.int32).repeat(np.diff(self.first))

    def take(self, rows: Ints) -> "Log":
        """The rows at these positions."""
        starts = self.first[rows]
        counts = self.first[rows + 1] - starts
        kept = (starts - (np.cumsum(counts) - counts)).repeat(counts)
        kept += np.arange(len(kept))
        return self._of_counts(counts, self.items[kept], self.scores[kept])

    def select(self, items: Ints, n_items: int) -> "Log":
        """These of the ``n_items`` items, numbered in the order given; nobody answered a -1."""
        from scipy.sparse import csr_array

        whole = csr_array((self.scores, self.items, self.first), (self.n_rows, n_items + 1))
        kept = whole[:, items].sorted_indices()
        return self._of_counts(np.diff(kept.indptr), kept.indices, kept.data)

    def as_matrix(self, n_items: int) -> Ints:
        """Rows by items, with -1 where no response was given."""
        scores = np.full((self.n_rows, n_items), MISSING, np.int8)
        scores[self.rows(), self.items] = self.scores
        return scores
