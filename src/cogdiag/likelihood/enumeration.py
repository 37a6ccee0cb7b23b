"""The exact posterior: a probability for every class, a run of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.engine import estep
from cogdiag.engine.choose import draw_classes, most_probable
from cogdiag.engine.rows import Rows
from cogdiag.engine.tiles import LatentGroups, allocate_tile
from cogdiag.errors import UnavailableError
from cogdiag.likelihood.counts import Counts, EStep
from cogdiag.likelihood.posterior import PatternCounts, Posterior
from cogdiag.likelihood.sample import Sample
from cogdiag.models.parameters import Parameters
from cogdiag.progress import task
from cogdiag.threads import each_in_threads, map_in_threads, one_blas_thread, stop_if_cancelled

_ENTRIES_PER_CALL = 2**26  # between returns to Python, where Ctrl-C is noticed


class RowSummaries(NamedTuple):
    """What one pass over the posteriors gives, for every input row."""

    reached: Floats  # rows x level columns: the probability of that level or a higher one
    best: Ints  # the most probable class
    tied: Flags


class UnderDraw(NamedTuple):
    """One draw of the parameters, and some rows' posteriors if that draw is true."""

    latent_groups: LatentGroups
    probabilities: Floats  # begins with those of the latent groups
    posterior: Floats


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
            for drawn in classes:
                draw_classes(posterior, rng.random(len(posterior)), drawn[run])
        return self.model.classes.profiles[classes]

    def of_patterns(self, attributes: Sequence[int], rows: Ints) -> Floats:
        if len(attributes) == len(self.every_attribute):
            return self.of_rows(rows)
        runs = self.sample.take(rows).runs()
        return np.vstack([self._pooled(self.of_rows(rows[run]), attributes) for run in runs])

    def pattern_sizes(self, attributes: Sequence[int], group: int | None = None) -> Floats:
        if not self._is_at_estimates:
            return super().pattern_sizes(attributes, group)
        return self._pooled(self._class_sizes(group), attributes)

    def pattern_counts(self, attributes: Sequence[int], group: int | None = None) -> PatternCounts:
        if not self._is_at_estimates:
            return super().pattern_counts(attributes, group)
        return PatternCounts(*(self._pooled(each, attributes) for each in self._by_class(group)))

    def latent_group_sizes(self, group: int) -> Floats:
        sizes = self.pattern_sizes(self.every_attribute, group)
        return np.hstack([np.bincount(each, sizes) for each in self.model.latent_groups.of_class])

    @one_blas_thread()
    def right_answers(self, rows: Ints, items: Ints) -> Floats:
        asked = np.bincount(rows, minlength=len(self.sample.groups))
        distinct, order = np.flatnonzero(asked), rows.argsort(kind="stable")
        edges, found = np.append(0, asked[distinct].cumsum()), np.empty(len(rows))
        with task("Predicting", len(distinct)) as advance:
            for run, draws in self._draws_by_run(distinct):
                pairs, own = order[edges[run.start] : edges[run.stop]], distinct[run]
                by_item = self._mean_top_scores(draws, self.sample.groups[own])
                found[pairs] = by_item[np.arange(len(own)).repeat(asked[own]), items[pairs]]
                advance(len(own))
        return found

    def _draws_by_run(self, rows: Ints) -> Iterator[tuple[slice, Iterable[UnderDraw]]]:
        """Runs of positions in `rows`, each with its posteriors under one draw after another."""
        latent_groups, points = self._points

        def under_each(packed: Rows) -> Iterator[UnderDraw]:
            tile = allocate_tile([packed], latent_groups)
            for at, point in enumerate(points):
                out = np.zeros((len(packed.weights), self.sample.n_classes))
                estep.posterior(packed, latent_groups, points[at : at + 1], tile, out)
                yield UnderDraw(latent_groups, point, out)

        part = self.sample.take(rows)
        return ((run, under_each(part.take(run).packed())) for run in part.runs())

    def _mean_top_scores(self, draws: Iterable[UnderDraw], groups: Ints) -> Floats:
        """Rows x items. A draw's item probabilities go with the posterior under that draw."""
        model, n_draws = self.model, 0
        takers = {g: groups == g for g in np.unique(groups)} if model.copies else {0: slice(None)}
        steps = {group: model.steps_of(group) for group in takers}
        first_steps = np.flatnonzero(model.q.step_of_row == 1)
        total = np.zeros((len(groups), len(first_steps)))
        for (of_class, first), probabilities, posterior in draws:
            stop_if_cancelled()
            n_draws += 1
            for group, members in takers.items():
                passing = probabilities.take(of_class[steps[group]] + first[steps[group], None])
                if model.q.graded:
                    passing = np.multiply.reduceat(passing, first_steps)
                total[members] += posterior[members] @ passing.T
        return total / n_draws

    def runs(self) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of rows with their posteriors: rows x classes."""
        runs = self.sample.runs()
        return zip(runs, each_in_threads(self.of_rows, runs, self.n_threads), strict=True)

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
            advance(len(posterior))

        with one_blas_thread(), progress.task("Mastery probabilities", n) as advance:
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

    @property
    def _is_at_estimates(self) -> bool:
        """Whether an E-step gives the sums of these posteriors, which is far quicker."""
        return self.parameters.draws is None and not self._flat

    def _class_sizes(self, group: int | None) -> Floats:
        return self.counts.sizes.sum(axis=0) if group is None else self.counts.sizes[group]

    def _by_class(self, group: int | None) -> PatternCounts:
        """An E-step in which every class is a latent group of its own."""
        values, sample = self.parameters, self.sample  # whose rows are packed already
        if group is not None and self.model.groups:
            sample = sample.take(self._rows_in(group))
        probabilities = values.step_probabilities()
        n_steps, n_classes = probabilities.shape
        latent_groups = LatentGroups.one_per_class(n_steps, n_classes)
        e_step = EStep(sample, latent_groups, self.n_threads)
        _, answers, sizes = e_step.at(probabilities.ravel(), values.proportions)
        by_row = self._by_q_row(answers.reshape(n_steps, n_classes, 2))
        wrong, right = by_row[..., 0], by_row[..., 1]
        return PatternCounts(right, wrong + right, sizes.sum(axis=0))

    def _pooled(self, by_class: Floats, attributes: Sequence[int]) -> Floats:
        """Add up the last axis over the classes of each pattern."""
        classes, patterns = self.model.classes, self.patterns(attributes)
        if patterns is classes:
            return by_class
        of_class = patterns.find(classes.profiles[:, list(attributes)])
        order = of_class.argsort(kind="stable")
        present, begins = np.unique(of_class[order], return_index=True)
        pooled = np.zeros((*by_class.shape[:-1], len(patterns)))
        pooled[..., present] = np.add.reduceat(by_class[..., order], begins, axis=-1)
        return pooled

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


def require_enumerated(posterior: Posterior, what: str) -> Enumerated:
    """The posterior over all classes, for a statistic that cannot do without one."""
    if not isinstance(posterior, Enumerated):
        raise UnavailableError(
            f"{what} needs the probability of every class, and this fit does not list its classes."
        )
    return posterior


def best_classes(posterior: Floats) -> tuple[Ints, Flags]:
    """Each row's most probable class (the first, of equals), and whether another equals it."""
    best, tied = np.empty(len(posterior), np.intp), np.empty(len(posterior), bool)
    most_probable(posterior, best, tied)
    return best, tied
