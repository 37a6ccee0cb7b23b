"""The exact posterior: a probability for every class, a run of rows at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.engine import estep
from cogdiag.engine.choose import most_probable
from cogdiag.engine.tiles import LatentGroups, allocate_tile
from cogdiag.likelihood.counts import Counts, EStep
from cogdiag.likelihood.posterior import Posterior
from cogdiag.likelihood.sample import Sample
from cogdiag.models.parameters import Parameters
from cogdiag.threads import map_in_threads, one_blas_thread, stop_if_cancelled

_ENTRIES_PER_CALL = 2**26  # between returns to Python, where Ctrl-C is noticed


class RowSummaries(NamedTuple):
    """What one pass over the posteriors gives, for every input row."""

    reached: Floats  # rows x level columns: the probability of that level or a higher one
    best: Ints  # the most probable class
    tied: Flags


class Enumerated(Posterior):
    """A posterior over all classes. If `flat`, they are equally likely beforehand."""

    def __init__(
        self, parameters: Parameters, sample: Sample, n_threads: int = 1, *, flat: bool = False
    ) -> None:
        super().__init__(parameters, sample, n_threads)
        self._flat = flat

    @property
    def marginals(self) -> Floats:
        return self.summaries.reached

    @property
    def modal_profiles(self) -> Ints:
        return self.model.classes.profiles[self.summaries.best]

    @property
    def tied(self) -> Flags:
        return self.summaries.tied

    @property
    def expected_answers(self) -> Floats:
        return self.counts.answers

    def draw(self, rng: np.random.Generator, count: int = 1) -> Ints:
        classes = np.empty((count, len(self.sample.groups)), np.intp)
        for run, posterior in self.runs():
            edges = posterior.cumsum(axis=1)
            for drawn in classes:
                targets = rng.random(len(edges)) * edges[:, -1]
                drawn[run] = np.count_nonzero(edges < targets[:, None], axis=1)
        return self.model.classes.profiles[classes]

    def runs(self) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of rows with their posteriors: rows x classes."""
        for run in self.sample.runs():
            yield run, self.of_rows(run)

    def of_rows(self, rows: slice | Ints) -> Floats:
        """These rows x classes."""
        latent_groups, points = self._points
        packed = self.sample.take(rows).packed()
        out = np.zeros((len(packed.weights), self.sample.n_classes))
        tile, at_once = allocate_tile([packed], latent_groups), _ENTRIES_PER_CALL // out.size + 1
        for begin in range(0, len(points), at_once):
            stop_if_cancelled()
            estep.posterior(packed, latent_groups, points[begin : begin + at_once], tile, out)
        if len(points) > 1:
            out /= len(points)
        return out

    @cached_property
    def summaries(self) -> RowSummaries:
        """The marginal probabilities and the most probable class of every row."""
        n, reaches = len(self.sample.groups), self.model.classes.reaching()
        reached, best, tied = (
            np.empty((n, reaches.shape[1])),
            np.empty(n, np.intp),
            np.empty(n, bool),
        )

        def summarise(run: slice) -> None:
            posterior = self.of_rows(run)
            np.minimum(posterior @ reaches, 1, out=reached[run])
            most_probable(posterior, best[run], tied[run])

        with one_blas_thread():
            map_in_threads(summarise, self.sample.runs(), self.n_threads)
        return RowSummaries(frozen(reached), frozen(best), frozen(tied))

    @cached_property
    def counts(self) -> Counts:
        """The log-likelihood and the expected counts, at the estimates."""
        values = self.parameters
        if not self.sample.n:
            nobody = np.zeros_like(values.proportions)
            return Counts(0.0, np.zeros((self.model.n_latent_groups, 2)), nobody)
        e_step = EStep(self.sample, self.model.latent_groups, self.n_threads)
        return e_step.at(values.probabilities, values.proportions)

    @cached_property
    def _points(self) -> tuple[LatentGroups, Floats]:
        """The latent groups, and a point for each draw, or else for the estimates."""
        values = self.parameters
        if (draws := values.draws) is None:
            latent_groups, probabilities = self.model.latent_groups, values.probabilities[None]
            proportions = values.proportions.reshape(1, -1)
        else:
            latent_groups, probabilities = draws.latent_groups_for(self.model), draws.probabilities
            proportions = draws.proportions.reshape(len(draws), -1)
        if self._flat:
            proportions = np.ones_like(proportions)
        return latent_groups, np.hstack([probabilities, proportions])


def best_classes(posterior: Floats) -> tuple[Ints, Flags]:
    """Each row's most probable class (the first, of equals), and whether another equals it."""
    best, tied = np.empty(len(posterior), np.intp), np.empty(len(posterior), bool)
    most_probable(posterior, best, tied)
    return best, tied
