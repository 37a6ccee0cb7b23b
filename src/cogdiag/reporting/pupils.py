"""Where each pupil stands on each skill: the verdict, the answers behind it, and what is next."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data.descriptions import Description, as_descriptions
from cogdiag.data.log import MISSING
from cogdiag.reporting.page_options import PageOptions
from cogdiag.reporting.verdicts import Change, Verdict, changes, skill_names, verdicts
from cogdiag.results.fit import Fit

_MOST_NEXT = 3
_MOST_SKILLS_IN_FULL = 12  # with more, a page leaves out those that the pupil was not asked about


class Skill(NamedTuple):
    """A column of `Fit.mastery`, in the teacher's words."""

    name: str
    description: str
    next_step: str


class Evidence(NamedTuple):
    """Of the questions (or steps) that need a skill, how many were answered, and how many right."""

    right: Ints
    asked: Ints


class SkillResult(NamedTuple):
    """One line of a pupil's page."""

    skill: Skill
    verdict: Verdict
    percent: int
    change: Change
    right: int
    asked: int
    alone: tuple[int, int]  # the same two, among the questions that need no other skill
    missed: list[str]


class PupilPage(NamedTuple):
    """What is told to one pupil about one sitting."""

    label: str
    group: str | None
    occasion: str | None
    since: str | None
    answered: int
    skills: list[SkillResult]
    n_left_out: int
    next: list[SkillResult]


class Pupils:
    """The verdicts on the rows of a fit. Arrays are rows x `skills`."""

    def __init__(self, fit: Fit, options: PageOptions) -> None:
        self.fit, self.options = fit, options
        q, (attributes, levels) = fit.model.q, np.array(fit.model.classes.level_columns).T
        words = as_descriptions(options.descriptions, q)
        self.skills = [
            Skill(name, *words.get(q.attributes[k], Description()))
            for name, k in zip(skill_names(fit), attributes, strict=True)
        ]
        self.verdicts = verdicts(fit, options.certainty, options.method, options.cutoff)
        self._needs = q.entries[:, attributes] >= levels  # rows of the Q-matrix x skills
        self._is_alone = (q.entries > 0).sum(axis=1) == 1

    @property
    def chances(self) -> Floats:
        """The probability of mastery."""
        return self.fit.posterior.marginals

    @property
    def is_linked(self) -> bool:
        """Whether the model follows each pupil from one occasion to the next."""
        return bool(self.fit.responses.occasions and self.fit.model.occasions)

    @cached_property
    def changes(self) -> np.ndarray:
        """The `Change` since the occasion before."""
        if not self.is_linked:
            return np.full(self.verdicts.shape, Change.UNKNOWN)
        return changes(self.fit, self.verdicts, self.options.certainty)

    @cached_property
    def has_evidence(self) -> Flags:
        """Where the probability rests on answers that bear on the skill."""
        return np.any([self.verdicts == each for each in Verdict if each.has_evidence], axis=0)

    @cached_property
    def builds_on(self) -> Floats:
        """Skills x skills: 1 where the second is a prerequisite or a lower level of the first."""
        classes = self.fit.model.classes
        attributes, levels = np.array(classes.level_columns).T
        only = np.eye(len(classes.levels), dtype=np.int8)[attributes] * levels[:, None]
        return classes.reaching(classes.lowest_with(only)) - np.eye(len(levels))

    @cached_property
    def ready_for(self) -> Flags:
        """Where the verdict is "not yet", but not so on anything that the skill builds on."""
        lacking = self.verdicts == Verdict.NOT_YET
        return lacking & (lacking @ self.builds_on.T == 0) if self.builds_on.any() else lacking

    @cached_property
    def labels(self) -> list[str]:
        """Each row's id; without ids, its position as in mastery.csv."""
        index = self.fit.responses.index
        unnamed = self.fit.responses.ids is None and index.dtype.kind in "iu"
        return [
            f"Respondent {row if name == '' else name}" if unnamed or name == "" else str(name)
            for row, name in enumerate(index.tolist())
        ]

    def by_pupil(self) -> list[list[int]]:
        """The rows of each pupil, in the order of time."""
        if (occasions := self.fit.responses.occasions) is None:
            return [[row] for row in range(len(self.verdicts))]
        rows: dict[int, list[int]] = {person: [] for person in occasions.persons.tolist()}
        for row in occasions.of_row.argsort(kind="stable").tolist():
            rows[occasions.persons[row]].append(row)
        return list(rows.values())

    def evidence(self, rows: Ints) -> Evidence:
        """That of these rows on every skill."""
        counts = np.zeros((2, len(rows), len(self.skills)), int)
        for at, row in enumerate(rows.tolist()):
            steps, passed = self._steps(row)
            counts[:, at] = self._needs[steps[passed]].sum(axis=0), self._needs[steps].sum(axis=0)
        return Evidence(*counts)

    def page(self, row: int) -> PupilPage:
        """What to tell the pupil of this row."""
        responses = self.fit.responses
        shown = np.arange(len(self.skills))
        if len(shown) > _MOST_SKILLS_IN_FULL:
            shown = shown[self.verdicts[row] != Verdict.NOT_ASKED]
        results = self._results(row, shown)
        occasion = since = None
        if occasions := responses.occasions:
            occasion = occasions.names[occasions.of_row[row]]
            if (self.changes[row] != Change.UNKNOWN).any():
                since = occasions.names[occasions.of_row[row] - 1]
        ready = [each for each, k in zip(results, shown, strict=True) if self.ready_for[row, k]]
        return PupilPage(
            label=self.labels[row],
            group=None
            if responses.groups is None
            else responses.group_names[responses.groups[row]],
            occasion=occasion,
            since=since,
            answered=int(responses.log.first[row + 1] - responses.log.first[row]),
            skills=results,
            n_left_out=len(self.skills) - len(shown),
            next=ready[:_MOST_NEXT],
        )

    def _results(self, row: int, shown: Ints) -> list[SkillResult]:
        (steps, passed), names = self._steps(row), self.fit.model.q.row_labels
        needs, alone = self._needs[steps][:, shown], self._is_alone[steps]
        among = np.array([passed, np.ones_like(passed), passed & alone, alone], int)
        counts = (among @ needs).T.tolist()
        # A model is never certain of a person, so no page says 0% or 100%.
        percents = (100 * self.chances[row, shown]).round().clip(1, 99).astype(int).tolist()
        missed = needs.T & ~passed
        return [
            SkillResult(
                self.skills[k],
                self.verdicts[row, k],
                percents[at],
                self.changes[row, k],
                right,
                asked,
                (right_alone, asked_alone),
                [names[step] for step in steps[missed[at]].tolist()],
            )
            for at, (k, (right, asked, right_alone, asked_alone)) in enumerate(
                zip(shown.tolist(), counts, strict=True)
            )
        ]

    def _steps(self, row: int) -> tuple[Ints, Flags]:
        """The rows of the Q-matrix that the pupil tried, and whether each was passed."""
        q, log = self.fit.model.q, self.fit.responses.log
        given = slice(*log.first[row : row + 2])
        scores = np.full(len(q.items), MISSING)
        scores[log.items[given]] = log.scores[given]
        beyond = scores[q.item_of_row] - q.step_of_row
        steps = np.flatnonzero(beyond >= -1)
        return steps, beyond[steps] >= 0
