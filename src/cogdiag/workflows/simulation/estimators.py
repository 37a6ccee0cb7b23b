"""The estimators that studies and the planner can try on simulated samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from cogdiag.arrays import Ints
from cogdiag.checks import CLASSIFICATIONS, require_choice
from cogdiag.data import Responses
from cogdiag.errors import InputError
from cogdiag.estimation.bayes import at_posterior_means, bayesian
from cogdiag.estimation.priors import Prior
from cogdiag.estimation.sampler import FOR_MASTERY, Effort
from cogdiag.estimation.settings import Settings
from cogdiag.models.model import Model
from cogdiag.models.persons.building import for_persons
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import estimate
from cogdiag.results.nonparametric import classify_nonparametric

PARAMETRIC = {
    "monotone": "monotone maximum likelihood",
    "unconstrained": "unconstrained maximum likelihood",
    "auto": "Bayes-modal estimation with the automatic prior",
    "bayes": "posterior means",
}
ESTIMATORS = PARAMETRIC | {
    method: f"{method} nonparametric classification"
    for method in ("conjunctive", "disjunctive", "general")
}


class Classified(NamedTuple):
    """Each respondent's assigned profile, and the fit if there was one."""

    assigned: Ints
    fit: Fit | None


@dataclass(frozen=True, eq=False)
class Estimator:
    """One way from responses to profiles, on one thread.

    Its chains run for the `effort` that `Fit.mastery` takes, also for posterior means: a study
    needs neither their intervals nor R-hat. Growth and slopes do need intervals.
    """

    model: Model
    name: str = "monotone"
    method: str = "eap"
    starts: int | Literal["auto"] = "auto"
    plug_in: bool = True
    effort: Effort = FOR_MASTERY
    transitions: str = "auto"
    max_iterations: int = Settings.max_iterations
    prior: Prior | None = None

    def __post_init__(self) -> None:
        require_choice("estimator", self.name, ESTIMATORS)
        require_choice("method", self.method, CLASSIFICATIONS)
        if not isinstance(self.plug_in, bool):
            raise InputError(f"plug_in is true or false, not {self.plug_in!r}.")
        if self.prior and self.name == "auto":
            raise InputError('The estimator "auto" has its own prior: give a prior to another one.')

    @property
    def parametric(self) -> bool:
        """Whether it estimates item probabilities."""
        return self.name in PARAMETRIC

    @property
    def samples(self) -> bool:
        """Whether it runs the sampler."""
        return self.name == "bayes" or (self.parametric and not self.plug_in)

    @cached_property
    def _fitted(self) -> tuple[Model, Settings]:
        prior: Prior | Literal["auto"] | None = "auto" if self.name == "auto" else self.prior
        settings = Settings(
            prior, self.starts, max_iterations=self.max_iterations, threads=1, plug_in=self.plug_in
        )
        return replace(self.model, monotone=self.name != "unconstrained"), settings

    def __call__(self, responses: Responses) -> Classified:
        if not self.parametric:
            q, hierarchy = self.model.q, self.model.classes.hierarchy
            result = classify_nonparametric(responses, q, self.name, hierarchy=hierarchy)
            return Classified(result.assigned, None)
        fit = self.fit(responses)
        return Classified(fit.assigned(self.method), fit)

    def model_for(self, responses: Responses) -> Model:
        """The model with whatever groups, occasions and covariates the responses have."""
        model = self._fitted[0]
        if responses.group_names:
            model = replace(model, groups=responses.group_names)
        return for_persons(model, responses, self.transitions, forgetting=True)

    def fit(self, responses: Responses) -> Fit:
        """Estimate that model."""
        fit = estimate(model := self.model_for(responses), responses, self._fitted[1])
        if self.name == "bayes" and model.structure.differs_by_person:
            return bayesian(fit)
        if self.name == "bayes":
            return at_posterior_means(fit, fit.run_chains(self.effort))
        return replace(fit, uncertainty=fit.run_chains(self.effort)) if self.samples else fit
