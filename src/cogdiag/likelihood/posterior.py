"""What diagnostics and results may ask about respondents' attributes, however it is computed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.likelihood.sample import Sample
from cogdiag.models.classes import Classes
from cogdiag.models.parameters import Parameters
from cogdiag.models.steps import Step
from cogdiag.threads import each_in_threads

_DRAWS_IN_ALL = 200_000  # a share of whole profiles then has a Monte Carlo error of about 0.001


class PatternCounts(NamedTuple):
    """Weighted sums of the posteriors of some attributes' patterns."""

    right: Floats  # rows of the Q-matrix x patterns
    answered: Floats
    sizes: Floats  # per pattern


class Posterior(ABC):
    """The distribution of each row's attribute profile, given its responses.

    If the parameters have draws, it is the mean over them. An implementation gives the abstract
    members; the others follow from `of_patterns`, and are overridden only for speed.
    """

    def __init__(self, parameters: Parameters, sample: Sample, n_threads: int = 1) -> None:
        self.parameters, self.sample, self.n_threads = parameters, sample, n_threads
        self.model = parameters.model

    @property
    @abstractmethod
    def marginals(self) -> Floats:
        """Rows x `Classes.level_columns`: the probability of that level or a higher one."""

    @property
    @abstractmethod
    def modal_profiles(self) -> Ints:
        """Rows x attributes: the most probable profile; of equal ones, the first."""

    @property
    @abstractmethod
    def tied(self) -> Flags:
        """Per row: whether another profile is as probable as the modal one."""

    @property
    @abstractmethod
    def expected_answers(self) -> Floats:
        """Latent groups x the weighted number of wrong and of right answers, at the estimates."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int = 1) -> Ints:
        """`count` x rows x attributes: profiles drawn from the posterior."""

    @abstractmethod
    def of_patterns(self, attributes: Sequence[int], rows: Ints) -> Floats:
        """These rows x the `patterns` of these attributes, whose positions must rise."""

    @abstractmethod
    def right_answers(self, rows: Ints, items: Ints) -> Floats:
        """For each pair of a row and an item: the probability of the top score on a new try."""

    @property
    def every_attribute(self) -> range:
        """The positions of all attributes, whose patterns are the classes."""
        return range(len(self.model.classes.levels))

    def agreements(self, profiles: Ints) -> tuple[float, float]:
        """The weighted number of rows whose drawn profile is the given one, and is another draw."""
        count, weights = _DRAWS_IN_ALL // len(profiles) + 1, self.sample.weights
        first, second = np.split(self.draw(np.random.default_rng(0), 2 * count), 2)
        hits, repeats = ((first == other).all(axis=2).mean(axis=0) for other in (profiles, second))
        return float(weights @ hits), float(weights @ repeats)

    def patterns(self, attributes: Sequence[int]) -> Classes:
        """The classes of a test that has only these attributes."""
        classes, place = self.model.classes, {k: at for at, k in enumerate(attributes)}
        if len(attributes) == len(classes.levels):
            return classes
        return Classes(
            tuple(classes.attributes[k] for k in attributes),
            tuple(classes.levels[k] for k in attributes),
            tuple((place[a], place[b]) for a, b in classes.hierarchy if a in place and b in place),
        )

    def pattern_runs(self, attributes: Sequence[int], rows: Ints) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of positions in `rows`, short enough to hold, with their `of_patterns`."""
        part = replace(self.sample.take(rows), n_classes=len(self.patterns(attributes)))
        runs = part.runs()
        found = each_in_threads(
            lambda run: self.of_patterns(attributes, rows[run]), runs, self.n_threads
        )
        return zip(progress.each("Going through the respondents", runs), found, strict=True)

    def pattern_sizes(self, attributes: Sequence[int], group: int | None = None) -> Floats:
        """The expected number of respondents with each pattern, in one group or in all."""
        return self.pattern_counts(attributes, group).sizes

    def pattern_counts(self, attributes: Sequence[int], group: int | None = None) -> PatternCounts:
        """The expected answers of those with each pattern, in one group or in all."""
        rows, sample = self._rows_in(group), self.sample
        sizes = np.zeros(len(self.patterns(attributes)))
        right, answered = np.zeros((2, len(self.model.steps), len(sizes)))
        for run, posterior in self.pattern_runs(attributes, rows):
            binary, weights = sample.binary[rows[run]].T, sample.weights[rows[run]]
            right += (binary == 1) * weights @ posterior
            answered += (binary >= 0) * weights @ posterior
            sizes += weights @ posterior
        return PatternCounts(self._by_q_row(right), self._by_q_row(answered), sizes)

    def of_latent_groups(self, step: Step, rows: Ints) -> Floats:
        """These rows x the step's latent groups."""
        runs = self.pattern_runs(sorted(step.attributes), rows)
        membership = self._latent_group_of_pattern(step)[:, None] == np.arange(
            step.design.n_latent_groups
        )
        return np.vstack([posterior @ membership for _, posterior in runs])

    def latent_group_sizes(self, group: int) -> Floats:
        """How many of a group are expected in each latent group, whether they answered or not."""
        rows = self._rows_in(group)
        weights = self.sample.weights[rows]
        return np.hstack([weights @ self.of_latent_groups(step, rows) for step in self.model.steps])

    def _rows_in(self, group: int | None) -> Ints:
        rows = np.flatnonzero(self.sample.counted)
        return rows if group is None else rows[self.sample.groups[rows] == group]

    def _by_q_row(self, by_step: Floats) -> Floats:
        """Put the steps in the Q-matrix's order, and add up the copies of a freed item."""
        steps = self.model.steps
        order = [at for at in self.model.display_order if not steps[at].option]
        ordered = by_step[order]
        if not self.model.copies:
            return ordered
        _, firsts = np.unique([steps[at].row for at in order], return_index=True)
        return np.add.reduceat(ordered, firsts)

    def _latent_group_of_pattern(self, step: Step) -> Ints:
        attributes, design = sorted(step.attributes), step.design
        held = self.patterns(attributes).profiles[:, np.searchsorted(attributes, step.attributes)]
        if not design.model.sees_levels:
            held = (held >= self.model.q.entries[step.row, list(step.attributes)]).astype(int)
        known = dict(
            zip(map(tuple, design.patterns.tolist()), design.latent_group_of_pattern, strict=True)
        )
        # A pattern that the hierarchy rules out through other attributes has probability zero.
        return np.array([known.get(tuple(pattern), 0) for pattern in held.tolist()])
