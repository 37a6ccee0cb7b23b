"""The estimators that studies and the planner can try on simulated samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from cogdiag.arrays import Ints
from cogdiag.checks import CLASSIFICATIONS, require_choice
from cogdiag.data import Responses
from cogdiag.errors import InputError
from cogdiag.estimation.bayes import at_posterior_means
from cogdiag.estimation.sampler import FOR_MASTERY, Effort
from cogdiag.estimation.settings import Settings
from cogdiag.models.model import Model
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
    needs neither their intervals nor R-hat.
    """

    model: Model
    name: str = "monotone"
    method: str = "eap"
    starts: int | Literal["auto"] = "auto"
    plug_in: bool = True
    effort: Effort = FOR_MASTERY

    def __post_init__(self) -> None:
        require_choice("estimator", self.name, ESTIMATORS)
        require_choice("method", self.method, CLASSIFICATIONS)
        if not isinstance(self.plug_in, bool):
            raise InputError(f"plug_in is true or false, not {self.plug_in!r}.")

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
        prior: Literal["auto"] | None = "auto" if self.name == "auto" else None
        settings = Settings(prior, self.starts, threads=1, plug_in=self.plug_in)
        return replace(self.model, monotone=self.name != "unconstrained"), settings

    def __call__(self, responses: Responses) -> Classified:
        if not self.parametric:
            q, hierarchy = self.model.q, self.model.classes.hierarchy
            result = classify_nonparametric(responses, q, self.name, hierarchy=hierarchy)
            return Classified(result.assigned, None)
        model, settings = self._fitted
        fit = estimate(model, responses, settings)
        if self.name == "bayes":
            fit = at_posterior_means(fit, fit.run_chains(self.effort))
        elif self.samples:
            fit = replace(fit, uncertainty=fit.run_chains(self.effort))
        return Classified(fit.assigned(self.method), fit)
