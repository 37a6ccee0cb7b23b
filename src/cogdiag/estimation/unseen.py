"""The information in responses that were too rare to occur.

Where a probability is all but 0 or 1 and respondents are classified sharply, nearly all the
information on it lies in a response that nobody gave. The observed scores miss that, and merely
echo the class proportions' scores, which then look unidentified. So a sliver of a respondent is
added who gave the rare response. Adding to the diagonal instead would hide a true singularity.
"""

from dataclasses import replace

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.sample import Sample

_RARE = 1e-3


class UnseenResponses:
    """Follows a pass over the rows, for the cells whose probability is next to 0 or 1."""

    def __init__(self, values: Calibration) -> None:
        model, chances = values.model, values.probabilities
        lower, upper = model.bounds
        self.cells = np.flatnonzero((chances * (1 - chances) < _RARE) & (lower < upper))
        step_of_cell = np.arange(len(model.steps)).repeat(np.diff(model.cells.first))
        self._steps, self._chances = step_of_cell[self.cells], chances[self.cells]
        self._near = np.flatnonzero(np.isin(step_of_cell, self._steps))  # the cells of those steps
        siblings, chances = step_of_cell[self._near, None] == self._steps, chances[self._near]
        self._passing, self._failing = (
            siblings * chances[:, None],
            siblings * (1 - chances[:, None]),
        )
        self._expected, self._most = np.zeros((2, len(self.cells)))
        self._rows = np.zeros(len(self.cells), np.intp)  # the most telling row for each cell

    def follow(self, run: slice, scores: Floats, weights: Floats) -> None:
        """Add each squared score's expectation, given the row's responses to the other steps."""
        if not len(self.cells):
            return
        sizes = np.abs(scores[:, self._near])
        variances = ((sizes @ self._passing) * (sizes @ self._failing)).clip(min=1e-300)
        expected = scores[:, self.cells] ** 2 / variances
        self._expected += weights @ expected
        most = expected.max(axis=0)
        self._rows = np.where(most > self._most, run.start + expected.argmax(axis=0), self._rows)
        self._most = np.maximum(most, self._most)

    def rows(self, sample: Sample) -> Sample:
        """For each cell, its most telling row of `sample`, but with the rare response."""
        binary, ones = sample.binary[self._rows], np.ones(len(self.cells))
        binary[np.arange(len(binary)), self._steps] = self._chances < 0.5
        groups = sample.groups[self._rows]
        return replace(sample, binary=binary, groups=groups, counted=ones > 0, weights=ones)

    def weights(self, scores: Floats, observed: Floats, cell_sizes: Floats) -> Floats:
        """What makes up the missing information, but no more than the rare responses expected."""
        missing = (self._expected - observed[self.cells]).clip(min=0)
        own = scores[np.arange(len(scores)), self.cells] ** 2
        expected = cell_sizes[self.cells] * self._chances * (1 - self._chances)
        return np.minimum(missing / own.clip(min=1e-100), expected)
