"""The estimators that studies and the planner can try on simulated samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from cogdiag.arrays import Ints
from cogdiag.checks import CLASSIFICATIONS, require_choice
from cogdiag.data import Responses
from cogdiag.estimation.fitting import estimate
from cogdiag.estimation.nonparametric import classify_nonparametric
from cogdiag.estimation.result import Fit
from cogdiag.estimation.settings import Settings
from cogdiag.models.model import Model

PARAMETRIC = {
    "monotone": "monotone maximum likelihood",
    "unconstrained": "unconstrained maximum likelihood",
    "auto": 'Bayes-modal estimation with prior="auto"',
}
ESTIMATORS = PARAMETRIC | {
    method: f"{method} nonparametric classification"
    for method in ("conjunctive", "disjunctive", "general")
}


class Outcome(NamedTuple):
    """Each respondent's assigned profile, and the fit if there was one."""

    assigned: Ints
    fit: Fit | None


@dataclass(frozen=True, eq=False)
class Estimator:
    """One way from responses to profiles, on one thread."""

    model: Model
    name: str = "monotone"
    method: str = "eap"
    starts: int | Literal["auto"] = "auto"

    def __post_init__(self) -> None:
        require_choice("estimator", self.name, ESTIMATORS)
        require_choice("method", self.method, CLASSIFICATIONS)

    @property
    def parametric(self) -> bool:
        """Whether it estimates item probabilities."""
        return self.name in PARAMETRIC

    @cached_property
    def _fitted(self) -> tuple[Model, Settings]:
        settings = Settings("auto" if self.name == "auto" else None, self.starts, threads=1)
        return replace(self.model, monotone=self.name != "unconstrained"), settings

    def __call__(self, responses: Responses) -> Outcome:
        if not self.parametric:
            q, hierarchy = self.model.q, self.model.classes.hierarchy
            result = classify_nonparametric(responses, q, self.name, hierarchy=hierarchy)
            return Outcome(result.assigned, None)
        model, settings = self._fitted
        fit = estimate(model, responses, settings)
        return Outcome(fit.assigned(self.method), fit)
