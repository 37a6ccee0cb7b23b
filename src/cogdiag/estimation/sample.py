"""Responses as a model's binary steps, with each row's weight and group."""

from dataclasses import dataclass
from functools import cached_property
from math import fsum

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.data import Responses
from cogdiag.engine.rows import Rows, collapse, pack, recode
from cogdiag.errors import InputError
from cogdiag.models.model import Model

_MOST_ROWS_PER_CHUNK = 32_768
# Below these sizes, a chunk is too little work to hand to a thread.
_LEAST_ROWS_PER_CHUNK = 2_000
_LEAST_WORK_PER_CHUNK = 30_000_000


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
    def _collapsed(self) -> tuple[Ints, Ints]:
        if self.n == len(self.counted):
            return collapse(self.binary, self.groups, self.weights)
        rows = np.flatnonzero(self.counted)
        order, beginnings = collapse(self.binary[rows], self.groups[rows], self.weights[rows])
        return rows[order], beginnings

    @property
    def canonical_rows(self) -> Ints:
        """The rows that count, in an order set by their content: resample from these."""
        return self._collapsed[0]

    def distinct_rows(self) -> tuple[Ints, Ints]:
        """One of each set of equal rows, and which of those each canonical row equals."""
        order, beginnings = self._collapsed
        return order[beginnings], np.arange(len(beginnings)).repeat(
            np.diff(beginnings, append=len(order))
        )

    @cached_property
    def chunks(self) -> list[Rows]:
        """The distinct rows, packed. The cut depends on the problem, never on the threads."""
        order, beginnings = self._collapsed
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
    groups = _group_codes(model, responses)
    binary = np.empty((len(groups), len(model.steps)), np.int8)
    items = np.array([step.item for step in model.steps], np.uint32)
    needed = np.array([step.score for step in model.steps], np.int8)
    recode(frozen(np.ascontiguousarray(responses.scores).view()), items, needed, binary)
    for at, step in enumerate(model.steps if model.copies else ()):
        if step.groups:
            binary[~np.isin(groups, step.groups), at] = -1
    counted = responses.answered
    weights = counted.astype(float)
    if responses.weights is not None:
        weights *= responses.weights / responses.weights.max()
        counted = weights > 0
        weights *= np.count_nonzero(counted) / (fsum(weights.tolist()) or 1.0)
    return Sample(binary, groups, counted, weights, model.n_groups, len(model.classes))


def _group_codes(model: Model, responses: Responses) -> Ints:
    if model.n_groups == 1:
        return np.zeros(len(responses.scores), np.intp)
    if responses.groups is None:
        raise InputError(
            f"The model has a class distribution for each of {', '.join(model.groups)}: "
            "say which group each respondent is in, with `groups` (--groups)."
        )
    known = {name: code for code, name in enumerate(model.groups)}
    codes = np.array([known.get(name, -1) for name in responses.group_names])[responses.groups]
    if (strangers := np.flatnonzero((codes < 0) & responses.answered)).size:
        name = responses.group_names[responses.groups[strangers[0]]]
        weightless = responses.weights is not None and not responses.weights[strangers].any()
        raise InputError(
            f"The model knows the groups {', '.join(model.groups)}, but not {name}"
            + ", whose weights are all 0. Remove its rows" * weightless
            + "."
        )
    return codes.clip(min=0)
