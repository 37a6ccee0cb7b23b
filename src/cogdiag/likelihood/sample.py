"""Responses as a model's binary steps, with each row's weight and group."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.data import Responses
from cogdiag.engine.equal_rows import EqualRows, equal_rows
from cogdiag.engine.rows import Rows, pack, recode
from cogdiag.models.choices import recode_choices
from cogdiag.models.groups import group_codes
from cogdiag.models.model import Model

_MOST_ROWS_PER_CHUNK = 32_768
# Below these sizes, a chunk is too little work to hand to a thread.
_LEAST_ROWS_PER_CHUNK = 2_000
_LEAST_WORK_PER_CHUNK = 30_000_000
_ENTRIES_PER_RUN = 2**19
# With very many classes a run is still several rows, since each run fills its own tables.
_LEAST_ROWS_PER_RUN, _MOST_ENTRIES_PER_RUN = 256, 2**25


@dataclass(frozen=True, eq=False)
class Sample:
    """Every input row, in order.

    Attributes
    ----------
    binary : ndarray
        Rows x steps: 1 passed, 0 failed, -1 not taken.
    groups : ndarray
        Each row's position among the model's groups.
    counted : ndarray
        Whether the row counts in N: it has a response, and a weight above zero.
    weights : ndarray
        Zero for rows that do not count; they sum to N.
    """

    binary: Ints
    groups: Ints
    counted: Flags
    weights: Floats
    n_groups: int
    n_classes: int

    @cached_property
    def n(self) -> int:
        """The number of respondents."""
        return int(np.count_nonzero(self.counted))

    @cached_property
    def equal_rows(self) -> EqualRows:
        """The rows that count, with those of equal responses and group together."""
        if self.n == len(self.counted):
            return equal_rows(self.binary, self.groups, self.weights)
        rows = np.flatnonzero(self.counted)
        found = equal_rows(self.binary[rows], self.groups[rows], self.weights[rows])
        return EqualRows(rows[found.order], found.beginnings)

    @property
    def canonical_rows(self) -> Ints:
        """The rows that count, in an order set by their content: resample from these."""
        return self.equal_rows.order

    def take(self, rows: Ints | slice) -> "Sample":
        """These rows alone, with the weights that they have in the whole."""
        binary = self.binary[rows] if isinstance(rows, slice) else self.binary.take(rows, axis=0)
        groups, counted, weights = self.groups[rows], self.counted[rows], self.weights[rows]
        return replace(self, binary=binary, groups=groups, counted=counted, weights=weights)

    def packed(self) -> Rows:
        """Every row, in order, as the engine takes them."""
        return pack(self.binary, self.groups, self.weights, self.n_groups)

    def runs(self) -> list[slice]:
        """Runs of rows whose posteriors over all classes can be held at once."""
        n_rows, n_steps = self.binary.shape
        size = max(_ENTRIES_PER_RUN // max(self.n_classes, n_steps), _LEAST_ROWS_PER_RUN)
        size = min(size, _MOST_ENTRIES_PER_RUN // self.n_classes)
        return [slice(begin, min(begin + size, n_rows)) for begin in range(0, n_rows, size)]

    @cached_property
    def chunks(self) -> list[Rows]:
        """The distinct rows, packed. The cut depends on the problem, never on the threads."""
        order, beginnings = self.equal_rows
        rows, weights = order[beginnings], np.add.reduceat(self.weights[order], beginnings)
        work = len(rows) * self.binary.shape[1] * self.n_classes
        by_rows = min(max(len(rows) // _LEAST_ROWS_PER_CHUNK, 2), 8)
        worthwhile = min(by_rows, work // _LEAST_WORK_PER_CHUNK)
        count = max(-(-len(rows) // _MOST_ROWS_PER_CHUNK), worthwhile)
        size = -(-len(rows) // (count + count % 2 if count > 1 else 1))
        parts = [slice(begin, begin + size) for begin in range(0, len(rows), size)]
        return [
            pack(
                self.binary.take(rows[part], axis=0),
                self.groups[rows[part]],
                weights[part],
                self.n_groups,
            )
            for part in parts
        ]


def sample_of(model: Model, responses: Responses) -> Sample:
    """Recode `responses` for `model`."""
    groups = group_codes(model, responses)
    binary = np.empty((len(groups), len(model.steps)), np.int8)
    items = np.array([step.item for step in model.steps], np.uint32)
    needed = np.array([step.score for step in model.steps], np.int8)
    recode(frozen(np.ascontiguousarray(responses.scores).view()), items, needed, binary)
    if model.q.options:
        recode_choices(model, responses, binary)
    for at, step in enumerate(model.steps if model.copies else ()):
        if step.groups:
            binary[~np.isin(groups, step.groups), at] = -1
    return Sample(binary, groups, *row_weights(responses), model.n_groups, len(model.classes))


def row_weights(responses: Responses) -> tuple[Flags, Floats]:
    """Whether each row counts, and its weight, as in `Sample`."""
    counted = responses.answered
    weights = counted.astype(float)
    if responses.weights is not None:
        weights *= responses.weights / responses.weights.max()
        counted = weights > 0
        weights *= np.count_nonzero(counted) / (fsum(weights.tolist()) or 1.0)
    return counted, weights


def effective_weights(groups: Ints, weights: Floats) -> Floats:
    """Unequal weights make a group worth fewer respondents: Kish's effective sample size."""
    sums, squares = np.bincount(groups, weights), np.bincount(groups, weights**2)
    return weights * (sums / squares.clip(min=1e-300))[groups]
