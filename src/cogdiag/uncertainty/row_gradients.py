"""Each row's gradient: the derivatives of its log-likelihood, which statisticians call its scores.

They are by each latent group's probability, then by each parameter of the class distribution, and
then by the latent groups of any steps that are being tried out.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.gradients import item_gradients
from cogdiag.engine.tiles import LatentGroups
from cogdiag.likelihood.enumeration import Enumerated
from cogdiag.likelihood.sample import Sample
from cogdiag.models.parameters import Parameters
from cogdiag.models.structures.base import Support
from cogdiag.threads import stop_if_cancelled

_ROWS_AT_ONCE = 768


class TrialSteps(NamedTuple):
    """Other ways to sort the classes into latent groups, for steps that the model has."""

    latent_groups: LatentGroups
    probabilities: Floats
    sources: Ints  # trial steps x groups: the model's step that holds the response


class Gradients(NamedTuple):
    """The gradients of some rows, each times the root of its weight."""

    rows: slice
    gradients: Floats  # parameters x rows
    touched: Flags  # per parameter: false if all its gradients are zero


class RowGradients:
    """The gradients under one calibration; without supports, the class proportions are known."""

    def __init__(
        self,
        calibration: Parameters,
        supports: tuple[Support, ...] = (),
        trials: TrialSteps | None = None,
    ) -> None:
        self.estimates, self.supports, self._trials = calibration, supports, trials
        self._n_latent_groups = calibration.model.n_latent_groups
        self._first_trial = self._n_latent_groups + (supports[-1].columns.stop if supports else 0)
        self.n_params = self._first_trial + (len(trials.probabilities) if trials else 0)
        self._log_jacobians = [
            support.jacobian / proportions[support.classes, None].clip(min=1e-300)
            for support, proportions in zip(supports, calibration.proportions, strict=False)
        ]

    def runs(self, sample: Sample) -> Iterator[Gradients]:
        """Yield the gradients of `sample`, in runs that stay in the processor's cache."""
        for long_run, posterior in Enumerated(self.estimates, sample).runs():
            for begin in range(0, len(posterior), _ROWS_AT_ONCE):
                stop_if_cancelled()
                part, first = posterior[begin : begin + _ROWS_AT_ONCE], long_run.start + begin
                yield self._run(sample, slice(first, first + len(part)), part)

    def of_shares(self, sample: Sample, shares: Floats) -> Floats:
        """Parameters x rows: each class's gradient times these shares (rows x classes), added up.

        With the posteriors as shares, these are the rows' unweighted gradients.
        """
        unweighted = replace(sample, weights=np.ones(len(shares)))
        return self._run(unweighted, slice(None), shares).gradients

    def _run(self, sample: Sample, rows: slice, posterior: Floats) -> Gradients:
        values, groups = self.estimates, sample.groups[rows]
        shares = np.multiply(posterior.T, np.sqrt(sample.weights[rows]), order="C")
        responses = np.ascontiguousarray(sample.binary[rows].T)
        gradients, touched = np.empty((self.n_params, len(groups))), np.ones(self.n_params, bool)
        item_gradients(
            shares, responses, values.model.latent_groups, values.probabilities, gradients
        )
        touched[: self._n_latent_groups] = (responses.max(axis=1) >= 0).repeat(self._n_per_step)
        if self.supports:
            structure = slice(self._n_latent_groups, self._first_trial)
            self._structure_gradients(shares, groups, gradients[structure], touched[structure])
        if self._trials:
            latent_groups, probabilities, sources = self._trials
            responses = np.take_along_axis(responses, sources.take(groups, axis=1), axis=0)
            item_gradients(
                shares, responses, latent_groups, probabilities, gradients[self._first_trial :]
            )
        return Gradients(rows, gradients, touched)

    @property
    def _n_per_step(self) -> Ints:
        first = self.estimates.model.latent_groups.first
        return first[1:] - first[:-1]

    def _structure_gradients(
        self, shares: Floats, groups: Ints, gradients: Floats, touched: Flags
    ) -> None:
        gradients[:], touched[:] = 0, False
        present = np.flatnonzero(np.bincount(groups)).tolist()
        for group in present:
            classes, columns, *_ = self.supports[group]
            members = groups == group if len(present) > 1 else slice(None)
            gradients[columns, members] = self._log_jacobians[group].T @ shares[:, members][classes]
            touched[columns] = True
