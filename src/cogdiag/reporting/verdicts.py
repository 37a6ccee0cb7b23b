"""What can be told to a respondent about each attribute: mastered, not yet, or undecided."""

from enum import Enum
from numbers import Real

import numpy as np

from cogdiag.errors import InputError
from cogdiag.likelihood.undetermined import unasked
from cogdiag.results.fit import Fit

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
    if not (isinstance(certainty, Real) and 0.5 <= certainty < 1):
        raise InputError(f"The certainty must be at least 0.5 and below 1, not {certainty!r}.")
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
    first_that_holds = np.select(list(cases.values()), list(range(len(cases))), len(cases))
    return np.array([*cases, Verdict.UNCLEAR])[first_that_holds]
