"""The information in responses that were too rare to occur.

Where a probability is all but 0 or 1 and respondents are classified sharply, nearly all the
information on it lies in a response that nobody gave. The observed gradients miss that, and merely
echo the class proportions' gradients, which then look unidentified. So a fraction of a respondent
is added who gave the rare response. Adding to the diagonal instead would hide a true singularity.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.likelihood.sample import Sample
from cogdiag.models.parameters import Parameters
from cogdiag.uncertainty.row_gradients import RowGradients

_RARE = 1e-3


class Evidence(NamedTuple):
    """Per rare latent group: its expected squared gradient, given the other steps' responses."""

    total: Floats  # over a run of rows
    most: Floats  # in any one of them
    row: Ints  # that one


class UnseenResponses:
    """The latent groups whose probability is next to 0 or 1; false if there are none."""

    def __init__(self, values: Parameters, latent_group_sizes: Floats) -> None:
        model, probabilities = values.model, values.probabilities
        lower, upper = model.bounds
        self._latent_groups = np.flatnonzero(
            (probabilities * (1 - probabilities) < _RARE) & (lower < upper)
        )
        step_of_latent_group = np.arange(len(model.steps)).repeat(
            np.diff(model.latent_groups.first)
        )
        self._steps, self._probabilities = (
            step_of_latent_group[self._latent_groups],
            probabilities[self._latent_groups],
        )
        self._n_expected = (
            latent_group_sizes[self._latent_groups]
            * self._probabilities
            * (1 - self._probabilities)
        )
        steps, self._place_of_step = np.unique(self._steps, return_inverse=True)
        siblings = steps[:, None] == step_of_latent_group
        self._near = np.flatnonzero(siblings.any(axis=0))  # all the latent groups of those steps
        self._outcomes = np.stack([siblings * probabilities, siblings * (1 - probabilities)])[
            ..., self._near
        ]

    def __bool__(self) -> bool:
        return bool(len(self._latent_groups))

    def evidence(self, first_row: int, gradients: Floats, weights: Floats) -> Evidence:
        """Look through a run of gradients, on any scale per row."""
        passing, failing = self._outcomes @ np.abs(gradients[self._near])
        variances = (passing * failing).clip(min=1e-300)
        expected = gradients[self._latent_groups] ** 2 / variances[self._place_of_step]
        return Evidence(expected @ weights, expected.max(axis=1), first_row + expected.argmax(1))

    def pseudo_gradients(
        self, evidence: list[Evidence], gradients: RowGradients, sample: Sample, observed: Floats
    ) -> Floats:
        """Parameters x rare latent groups: the gradients to add, each times the root of its weight.

        They make up the missing information, but with no more than the rare responses expected.
        """
        totals, most, rows = map(np.array, zip(*evidence, strict=True))
        each = np.arange(len(self._latent_groups))
        telling = sample.take(rows[most.argmax(axis=0), each])
        telling.binary[each, self._steps] = self._probabilities < 0.5
        runs = gradients.runs(replace(telling, weights=np.ones(len(each))))
        rare = np.hstack([run.gradients for run in runs])
        missing = (totals.sum(axis=0) - observed[self._latent_groups]).clip(min=0)
        own = (rare[self._latent_groups, each] ** 2).clip(min=1e-100)
        return rare * np.sqrt(np.minimum(missing / own, self._n_expected))
