"""What can be told to a respondent about each attribute: mastered, not yet, or undecided."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np

from cogdiag.likelihood.undetermined import unasked
from cogdiag.models.persons.building import ABSENT
from cogdiag.results.fit import Fit
from cogdiag.results.occasions import rows_of_persons

CERTAINTY = 0.8


class Verdict(Enum):
    """A word for the result, and the sentence that explains it."""

    MASTERED = "Mastered", "The answers show this skill."
    NOT_YET = "Not yet", "The answers suggest that this skill needs more practice."
    UNCLEAR = "Undecided", "The answers do not point clearly either way."
    UNDETERMINED = "Undecided", "With these answers, the test cannot tell this skill from others."
    NOISE = "Undecided", "This test has not been shown to measure its skills."
    NOT_ASKED = "Undecided", "No question on this skill was answered."
    NOT_REACHED = "Undecided", "The answers did not get as far as the steps that need this skill."

    def __init__(self, word: str, explanation: str) -> None:
        self.word, self.explanation = word, explanation

    @property
    def has_evidence(self) -> bool:
        """Whether the probability of mastery rests on answers that bear on the attribute."""
        return self in (Verdict.MASTERED, Verdict.NOT_YET, Verdict.UNCLEAR)


class Change(Enum):
    """What can be told of an attribute since the occasion before."""

    LEARNT, LOST, UNCLEAR, UNKNOWN = "Learnt", "Lost", "No clear change", "\N{EN DASH}"


def skill_names(fit: Fit) -> list[str]:
    """A plain name for each column of ``fit.mastery``."""
    names, levels = fit.model.q.attributes, fit.model.classes.levels
    return [
        f"{names[k]}, level {level}" if levels[k] > 2 else names[k]
        for k, level in fit.model.classes.level_columns
    ]


def verdicts(
    fit: Fit, certainty: float = CERTAINTY, method: str = "eap", cutoff: float = 0.5
) -> np.ndarray:
    """A `Verdict` for each cell of ``fit.mastery``. It never contradicts ``fit.classify``."""
    probability = fit.posterior.marginals
    attributes, levels = np.array(fit.model.classes.level_columns).T
    reached = fit.assigned(method, cutoff)[:, attributes] >= levels
    no_step = no_item = unasked(fit.model, fit.sample)
    if (q := fit.model.q).graded:
        no_item = ~((fit.responses.scores >= 0)[:, q.item_of_row] @ (q.entries > 0))
    cases = {
        Verdict.NOISE: np.full(probability.shape, fit.estimates.is_noise),
        Verdict.NOT_ASKED: no_item[:, attributes],
        Verdict.NOT_REACHED: no_step[:, attributes],
        Verdict.UNDETERMINED: fit.undetermined.to_numpy()[:, attributes],
        Verdict.MASTERED: reached & (probability >= certainty),
        Verdict.NOT_YET: ~reached & (probability <= 1 - certainty),
    }
    return _first_that_holds(cases, Verdict.UNCLEAR)


def changes(fit: Fit, found: np.ndarray, certainty: float) -> np.ndarray:
    """A `Change` for each of these verdicts on a repeated test.

    Two verdicts can differ although a change is far from sure, so its own probability decides.
    """
    ends = rows_of_persons(fit)[:, 1:].ravel()
    gain, loss = np.full((2, *found.shape), np.nan)
    for by_row, table in ((gain, fit.learning), (loss, fit.forgetting)):
        by_row[ends[ends != ABSENT]] = table.to_numpy()[ends != ABSENT]
    shown = np.any([found == each for each in Verdict if each.has_evidence], axis=0)
    cases = {
        Change.UNKNOWN: np.isnan(gain) | ~shown,
        Change.LEARNT: (gain >= certainty) & (found == Verdict.MASTERED),
        Change.LOST: (loss >= certainty) & (found == Verdict.NOT_YET),
    }
    return _first_that_holds(cases, Change.UNCLEAR)


def _first_that_holds(cases: Mapping[Any, np.ndarray], otherwise: Enum) -> np.ndarray:
    first = np.select(list(cases.values()), list(range(len(cases))), len(cases))
    return np.array([*cases, otherwise])[first]
