"""The information in responses that were too rare to occur.

Where a probability is all but 0 or 1 and respondents are classified sharply, nearly all the
information on it lies in a response that nobody gave. The observed scores miss that, and merely
echo the class proportions' scores, which then look unidentified. So a sliver of a respondent is
added who gave the rare response. Adding to the diagonal instead would hide a true singularity.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.posterior import part_of
from cogdiag.estimation.row_scores import RowScores
from cogdiag.estimation.sample import Sample

_RARE = 1e-3


class Evidence(NamedTuple):
    """For each rare cell: its squared score's expectation, given the other steps' responses."""

    total: Floats  # over a run of rows
    most: Floats  # in any one of them
    row: Ints  # that one


class UnseenResponses:
    """The cells whose probability is next to 0 or 1. It counts as false if there are none."""

    def __init__(self, values: Calibration, cell_sizes: Floats) -> None:
        model, chances = values.model, values.probabilities
        lower, upper = model.bounds
        self._cells = np.flatnonzero((chances * (1 - chances) < _RARE) & (lower < upper))
        step_of_cell = np.arange(len(model.steps)).repeat(np.diff(model.cells.first))
        self._steps, self._chances = step_of_cell[self._cells], chances[self._cells]
        self._n_expected = cell_sizes[self._cells] * self._chances * (1 - self._chances)
        steps, self._place_of_step = np.unique(self._steps, return_inverse=True)
        siblings = steps[:, None] == step_of_cell
        self._near = np.flatnonzero(siblings.any(axis=0))  # all the cells of those steps
        self._outcomes = np.stack([siblings * chances, siblings * (1 - chances)])[..., self._near]

    def __bool__(self) -> bool:
        return bool(len(self._cells))

    def evidence(self, first_row: int, scores: Floats, weights: Floats) -> Evidence:
        """Look through a run of scores, on any scale per row."""
        passing, failing = self._outcomes @ np.abs(scores[self._near])
        variances = (passing * failing).clip(min=1e-300)
        expected = scores[self._cells] ** 2 / variances[self._place_of_step]
        return Evidence(expected @ weights, expected.max(axis=1), first_row + expected.argmax(1))

    def slivers(
        self, evidence: list[Evidence], scores: RowScores, sample: Sample, observed: Floats
    ) -> Floats:
        """Parameters x rare cells: the scores to add, each times the root of its weight.

        They make up the missing information, but with no more than the rare responses expected.
        """
        totals, most, rows = map(np.array, zip(*evidence, strict=True))
        each = np.arange(len(self._cells))
        telling = part_of(sample, rows[most.argmax(axis=0), each])
        telling.binary[each, self._steps] = self._chances < 0.5
        runs = scores.runs(replace(telling, weights=np.ones(len(each))))
        rare = np.hstack([run.scores for run in runs])
        missing = (totals.sum(axis=0) - observed[self._cells]).clip(min=0)
        own = (rare[self._cells, each] ** 2).clip(min=1e-100)
        return rare * np.sqrt(np.minimum(missing / own, self._n_expected))
