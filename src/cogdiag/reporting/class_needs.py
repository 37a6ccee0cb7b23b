"""What each class needs: the skills to reteach, small groups, and what has changed.

The pupils of a class share what is not known about the items, so their probabilities cannot be
combined as if they were independent. Whatever counts heads therefore rests on plausible values.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.diagnostics.plausible_values import MOST_SETS, plausible_values
from cogdiag.errors import CogdiagWarning
from cogdiag.likelihood.attributewise.people import N_DRAWS
from cogdiag.reporting.pupils import Evidence, Pupils, Skill
from cogdiag.reporting.verdicts import Verdict
from cogdiag.results.attributewise.fit import TraitFit
from cogdiag.results.fit import Fit
from cogdiag.silencing import ignoring
from cogdiag.workflows.analysis.absent import attempt

COVERAGE = 0.9
_LEAST_SETS, _VALUES_DRAWN = 40, 2**21


class HeadCount(NamedTuple):
    """A number of pupils, and a range that holds it with probability `COVERAGE` or more."""

    about: int
    least: int
    most: int

    @classmethod
    def of(cls, drawn: Ints) -> "HeadCount":
        """From draws of the number."""
        tail = (1 - COVERAGE) / 2
        least = np.quantile(drawn, tail, method="lower")
        most = np.quantile(drawn, 1 - tail, method="higher")
        return cls(int(np.clip(round(drawn.mean()), least, most)), int(least), int(most))


class SkillChange(NamedTuple):
    """Among the pupils who showed a skill on both occasions, how many had it on each."""

    pupils: int
    before: int
    gain: HeadCount


class SkillNeed(NamedTuple):
    """How a class stands on one skill."""

    skill: Skill
    column: int
    assessed: int  # the pupils whose answers bear on it
    mastered: int
    not_yet: int
    right: int
    asked: int
    lacking: HeadCount | None  # of the assessed, the undecided ones included
    reteach: bool  # whether it is certain enough that those are more than half of the class
    group: list[int]  # the rows that are ready to work on it
    change: SkillChange | None


@dataclass(frozen=True, eq=False)
class ClassNeeds:
    """One class at its latest occasion.

    Attributes
    ----------
    rows, absent : ndarray
        A row of the fit for each pupil who answered anything then, and for each other one.
    evidence : Evidence
        That of `rows`.
    skills : list of SkillNeed
        Those that anyone was asked about, the most needed first.
    secure : list of int
        The rows for which it is certain enough that they have all of those skills.
    """

    name: str | None
    occasion: str | None
    since: str | None
    rows: Ints
    absent: Ints
    evidence: Evidence
    skills: list[SkillNeed]
    secure: list[int]

    @property
    def reteach(self) -> list[SkillNeed]:
        """The skills that most of the class lacks."""
        return [each for each in self.skills if each.reteach]

    @property
    def small_groups(self) -> list[SkillNeed]:
        """The other skills that someone is ready to work on."""
        return [each for each in self.skills if each.group and not each.reteach]


def class_needs(pupils: Pupils) -> Iterator[ClassNeeds]:
    """The needs of each group of the responses, or of all pupils as one class."""
    fit, responses = pupils.fit, pupils.fit.responses
    groups = np.zeros(responses.n_rows, int) if responses.groups is None else responses.groups
    codes = np.unique(groups).tolist()
    whole = _drawn(fit) if fit.is_estimated else None
    with progress.task("Class pages", len(codes)) as advance:
        for code in codes:
            members = np.flatnonzero(groups == code)
            if not fit.is_estimated:  # a scored class does not depend on the file's others
                drawn = _drawn(fit.calibration.evaluate(responses.take(members)))
            else:
                drawn = None if whole is None else whole[:, members]
            name = None if responses.groups is None else responses.group_names[code]
            yield _of_class(pupils, name, members, drawn)
            advance(1)


def _drawn(fit: Fit) -> Flags | None:
    """Sets x rows x skills: plausible values of mastery, where they can be had."""
    if fit.estimates.is_noise:
        return None
    attributes, levels = np.array(fit.model.classes.level_columns).T
    room = _VALUES_DRAWN // (fit.responses.n_rows * len(levels))
    most = N_DRAWS if isinstance(fit, TraitFit) else MOST_SETS
    with ignoring(CogdiagWarning):  # about estimates that no page shows
        found = attempt(plausible_values, fit, min(max(room, _LEAST_SETS), most))
    return found.profiles[..., attributes] >= levels if found else None


def _of_class(pupils: Pupils, name: str | None, members: Ints, drawn: Flags | None) -> ClassNeeds:
    responses, certainty = pupils.fit.responses, pupils.options.certainty
    sittings = _sittings(pupils, members)
    rows, before = members[sittings.now], members[sittings.before]
    evidence, shown = pupils.evidence(rows), pupils.has_evidence[rows]
    on_both = shown & pupils.has_evidence[before] & (sittings.before >= 0)[:, None]
    skills = []
    for k in np.flatnonzero(evidence.asked.any(axis=0)).tolist():
        lacking, reteach, change = None, False, None
        if drawn is not None and shown[:, k].any():
            counts = (~drawn[:, sittings.now[shown[:, k]], k]).sum(axis=1)
            lacking = HeadCount.of(counts)
            reteach = bool(np.mean(2 * counts > len(rows)) >= certainty)
            change = _change(drawn[..., k], sittings, on_both[:, k])
        elif shown[:, k].any():
            reteach = _most_lack(pupils.chances[rows[shown[:, k]], k], len(rows)) >= certainty
        found = pupils.verdicts[rows, k]
        need = SkillNeed(
            skill=pupils.skills[k],
            column=k,
            assessed=int(shown[:, k].sum()),
            mastered=int((found == Verdict.MASTERED).sum()),
            not_yet=int((found == Verdict.NOT_YET).sum()),
            right=int(evidence.right[:, k].sum()),
            asked=int(evidence.asked[:, k].sum()),
            lacking=lacking,
            reteach=reteach,
            group=rows[pupils.ready_for[rows, k]].tolist(),
            change=change,
        )
        skills.append(need)
    skills.sort(key=partial(_urgency, pupils.builds_on.sum(axis=1)))
    occasion = since = None
    if responses.occasions and len(rows):
        at = responses.occasions.of_row
        occasion = responses.occasions.names[at[rows[0]]]
        if any(each.change for each in skills):
            since = responses.occasions.names[at[rows[0]] - 1]
    secure = _secure(pupils, rows, [each.column for each in skills])
    absent = members[sittings.absent]
    return ClassNeeds(name, occasion, since, rows, absent, evidence, skills, secure)


def _most_lack(chances: Floats, size: int) -> float:
    """The least probability that over half of a class lack a skill, however the pupils go together.

    This is Markov's inequality, on the number with mastery among those least likely to have it.
    """
    expected = np.sort(chances).cumsum()[size // 2 :]
    return float(1 - (expected / np.arange(1, len(expected) + 1)).min(initial=1))


def _urgency(n_prerequisites: Floats, need: SkillNeed) -> tuple[bool, float, int]:
    """First what to reteach, from the foundations up; then by how many lack it."""
    count = need.lacking.about if need.lacking else need.not_yet
    return not need.reteach, n_prerequisites[need.column] * need.reteach, -count


class _Sittings(NamedTuple):
    """Positions among a class's rows."""

    now: Ints
    before: Ints  # for each of `now`, the same pupil at the occasion before, or -1
    absent: Ints


def _sittings(pupils: Pupils, members: Ints) -> _Sittings:
    responses = pupils.fit.responses
    answered = responses.answered[members]
    persons, times = members, np.zeros_like(members)
    if occasions := responses.occasions:
        persons, times = occasions.persons[members], occasions.of_row[members]
    latest = times[answered].max(initial=0)
    now = np.flatnonzero(answered & (times == latest))
    earlier = np.flatnonzero(answered & (times == latest - 1) & pupils.is_linked)
    place = dict(zip(persons[earlier].tolist(), earlier.tolist(), strict=True))
    before = np.array([place.get(person, -1) for person in persons[now].tolist()], int)
    firsts = np.sort(np.unique(persons, return_index=True)[1])
    return _Sittings(now, before, firsts[~np.isin(persons[firsts], persons[now])])


def _change(drawn: Flags, sittings: _Sittings, on_both: Flags) -> SkillChange | None:
    if not on_both.any():
        return None
    before, now = (drawn[:, at[on_both]].sum(axis=1) for at in (sittings.before, sittings.now))
    gain, count = HeadCount.of(now - before), int(on_both.sum())
    start = count - HeadCount.of(count - now).about - gain.about  # so the rounded numbers add up
    return SkillChange(count, min(max(start, 0), count), gain)


def _secure(pupils: Pupils, rows: Ints, columns: list[int]) -> list[int]:
    """However the skills go together, the chance of lacking any is at most the sum of theirs."""
    cells = np.ix_(rows, np.array(columns, int))
    doubt = (1 - pupils.chances[cells]).sum(axis=1)
    mastered = (pupils.verdicts[cells] == Verdict.MASTERED).all(axis=1)
    return rows[mastered & (doubt <= 1 - pupils.options.certainty)].tolist()
