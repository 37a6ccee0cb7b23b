"""Each row's scores: the derivatives of its log-likelihood.

They are by each cell's probability, then by each parameter of the class distribution, and then by
the cells of any steps that are being tried out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.scores import cell_scores
from cogdiag.engine.tiles import Cells
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.posterior import posteriors
from cogdiag.estimation.sample import Sample
from cogdiag.threads import stop_if_cancelled

_ROWS_AT_ONCE = 768


class Support(NamedTuple):
    """The classes of one group whose proportions can move.

    Under a saturated structure each stands for its set of inseparable classes, and empty sets are
    held at zero.
    """

    classes: Ints
    columns: slice  # of the structure's parameters
    jacobian: Floats  # classes x those parameters


class TrialSteps(NamedTuple):
    """Other ways to sort the classes into cells, for responses that the model has already."""

    cells: Cells
    chances: Floats
    sources: Ints  # trial steps x groups: the model's step that holds the response


class Run(NamedTuple):
    """The scores of some rows, each times the root of its weight."""

    rows: slice
    scores: Floats  # parameters x rows
    touched: Flags  # per parameter: false if all its scores are zero


class RowScores:
    """The scores under one calibration; without supports, the class proportions are known."""

    def __init__(
        self,
        calibration: Calibration,
        supports: tuple[Support, ...] = (),
        trials: TrialSteps | None = None,
    ) -> None:
        self.estimates, self.supports, self._trials = calibration, supports, trials
        self._n_cells = calibration.model.n_cells
        self._first_trial = self._n_cells + (supports[-1].columns.stop if supports else 0)
        self.n_params = self._first_trial + (len(trials.chances) if trials else 0)
        self._log_jacobians = [
            support.jacobian / proportions[support.classes, None].clip(min=1e-300)
            for support, proportions in zip(supports, calibration.proportions, strict=False)
        ]

    def runs(self, sample: Sample) -> Iterator[Run]:
        """Yield the scores of `sample`, in runs that stay in the processor's cache."""
        for long_run, posterior in posteriors(self.estimates, sample):
            for begin in range(0, len(posterior), _ROWS_AT_ONCE):
                stop_if_cancelled()
                part, first = posterior[begin : begin + _ROWS_AT_ONCE], long_run.start + begin
                yield self._run(sample, slice(first, first + len(part)), part)

    def _run(self, sample: Sample, rows: slice, posterior: Floats) -> Run:
        values, groups = self.estimates, sample.groups[rows]
        shares = np.multiply(posterior.T, np.sqrt(sample.weights[rows]), order="C")
        responses = np.ascontiguousarray(sample.binary[rows].T)
        scores, touched = np.empty((self.n_params, len(groups))), np.ones(self.n_params, bool)
        cell_scores(shares, responses, values.model.cells, values.probabilities, scores)
        touched[: self._n_cells] = (responses.max(axis=1) >= 0).repeat(self._cells_per_step)
        if self.supports:
            structure = slice(self._n_cells, self._first_trial)
            self._structure_scores(shares, groups, scores[structure], touched[structure])
        if self._trials:
            cells, chances, sources = self._trials
            responses = np.take_along_axis(responses, sources.take(groups, axis=1), axis=0)
            cell_scores(shares, responses, cells, chances, scores[self._first_trial :])
        return Run(rows, scores, touched)

    @property
    def _cells_per_step(self) -> Ints:
        first = self.estimates.model.cells.first
        return first[1:] - first[:-1]

    def _structure_scores(
        self, shares: Floats, groups: Ints, scores: Floats, touched: Flags
    ) -> None:
        scores[:], touched[:] = 0, False
        present = np.flatnonzero(np.bincount(groups)).tolist()
        for group in present:
            classes, columns, _ = self.supports[group]
            members = groups == group if len(present) > 1 else slice(None)
            scores[columns, members] = self._log_jacobians[group].T @ shares[:, members][classes]
            touched[columns] = True
