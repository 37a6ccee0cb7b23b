"""A long table's responses, seen as a column per item without building those columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints, frozen
from cogdiag.data.cells import Column
from cogdiag.data.log import MISSING, Log
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.scores import Coding

SPARSE_ABOVE_CELLS = 2**25
_SPARSE_BELOW_SHARE = 0.1


def is_sparse(n_responses: int, n_rows: int, n_items: int) -> bool:
    """Whether a matrix of these responses would be large and nearly empty."""
    cells = n_rows * n_items
    return cells > SPARSE_ABOVE_CELLS and n_responses < _SPARSE_BELOW_SHARE * cells


@dataclass(frozen=True, eq=False)
class Widened(Sequence[Column]):
    """The columns ``front``, then one for each item, which is built when it is asked for."""

    front: Sequence[Column]
    n_rows: int
    n_items: int
    rows: Ints  # these three have an entry for each response
    items: Ints
    spellings: Ints
    labels: Sequence[str]  # of the spellings

    @classmethod
    def of_log(cls, log: Log, n_items: int) -> "Widened":
        """The columns of responses that were read before."""
        labels = [str(score) for score in range(log.scores.max(initial=0) + 1)]
        return cls((), log.n_rows, n_items, log.rows(), log.items, log.scores, labels)

    def __len__(self) -> int:
        return len(self.front) + self.n_items

    def __getitem__(self, column: Any) -> Column:
        if (item := range(len(self))[column] - len(self.front)) < 0:
            return self.front[item]
        merged, labels = pd.factorize(np.array([*self.labels, ""], object))
        codes, given = np.full(self.n_rows, merged[-1]), self.items == item
        codes[self.rows[given]] = merged[self.spellings[given]]
        return pd.Categorical.from_codes(codes, labels)

    def response_at(self, row: int, column: int) -> int:
        """The position among the responses of a cell of an item's column."""
        return int(((self.rows == row) & (self.items == column - len(self.front))).argmax())

    def scored(self, columns: list[int | None], q: QMatrix, coding: Coding) -> "Scored":
        """The responses in the columns that the Q-matrix's items have."""
        position = np.full(self.n_items, -1, np.int32)
        for item, column in enumerate(columns):
            if column is not None and column >= len(self.front):
                position[column - len(self.front)] = item
        items: Ints = position[self.items]
        rows, spellings = self.rows, self.spellings
        if position.min() < 0:
            rows, items, spellings = (each[items >= 0] for each in (rows, items, spellings))
        scores = _scores(items, spellings, self.labels, q, coding)
        return Scored(rows, items, scores, spellings, self.labels)


@dataclass(frozen=True, eq=False)
class Scored:
    """Responses in the order of their table. One that is no score is `INVALID`."""

    rows: Ints
    items: Ints  # positions in the Q-matrix
    scores: Ints
    spellings: Ints
    labels: Sequence[str]

    def as_log(self, n_rows: int) -> Log:
        """Those that were given."""
        given = slice(None) if self.scores.min(initial=0) >= 0 else self.scores != MISSING
        return Log.of_responses(self.rows[given], self.items[given], self.scores[given], n_rows)

    def as_matrix(self, n_rows: int, unlisted: Ints) -> Ints:
        """Rows by items; ``unlisted`` has each item's score where the table has no response."""
        scores = np.tile(unlisted, (n_rows, 1))
        scores[self.rows, self.items] = self.scores
        return frozen(scores)


def _scores(
    items: Ints, spellings: Ints, labels: Sequence[str], q: QMatrix, coding: Coding
) -> Ints:
    """Each spelling is interpreted once for all the items that have one key and top score."""
    tops, alike = q.max_scores.tolist(), dict[object, int]()
    firsts = [alike.setdefault((top, coding.key.get(at)), at) for at, top in enumerate(tops)]
    codes, pairs = spellings, np.arange(len(labels))
    if len(alike) > 1:
        codes, pairs = pd.factorize((np.array(firsts) * len(labels))[items] + spellings)
    found = (divmod(pair, len(labels)) for pair in pairs.tolist())
    scores = [coding.score(labels[spelling], item, tops[item]) for item, spelling in found]
    return np.array(scores, np.int8)[codes]
