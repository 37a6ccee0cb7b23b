"""A model's values together with responses: what estimation gives, and what statistics take."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import log, nan
from typing import Self

import numpy as np

from cogdiag.arrays import Floats, frozen
from cogdiag.data import Responses
from cogdiag.errors import CogdiagWarning, UnavailableError
from cogdiag.estimation.convergence import Convergence, Mixing, imprecision
from cogdiag.estimation.priors import PseudoCounts
from cogdiag.estimation.sampler import (
    FOR_EVERYTHING,
    FOR_MASTERY,
    Chains,
    Effort,
    SampledModel,
    run_chains,
)
from cogdiag.estimation.settings import Settings
from cogdiag.estimation.thinning import representative
from cogdiag.likelihood import undetermined
from cogdiag.likelihood.counts import EStep
from cogdiag.likelihood.enumeration import Enumerated
from cogdiag.likelihood.person_posterior import posterior_of
from cogdiag.likelihood.sample import Sample
from cogdiag.models.draws import Draws
from cogdiag.models.identification import Identification
from cogdiag.models.model import Model
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.model import for_respondents
from cogdiag.models.persons.views import over_covariates


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """Estimates, the responses behind them, and what follows from both. It has no tables.

    Attributes
    ----------
    estimates : Parameters
        The model and its point estimates, at which likelihoods and tests are computed.
    responses : Responses
    sample : Sample
        The responses as the model's binary steps.
    convergence : Convergence or None
        None if nothing was estimated.
    prior : PseudoCounts or None
        The prior that was in force.
    settings : Settings
    sampled_model : SampledModel or None
        The model that what is said about respondents rests on, if it is not that of the estimates.
    uncertainty : Chains, Draws or None
        Draws that are at hand already. Without any, they are made on first use.
    mixing : Mixing or None
        How well the chains agree, if the estimates are posterior means.
    """

    estimates: Parameters
    responses: Responses
    sample: Sample
    convergence: Convergence | None = None
    prior: PseudoCounts | None = None
    settings: Settings = Settings()  # noqa: RUF009 (immutable)
    sampled_model: SampledModel | None = None
    uncertainty: Chains | Draws | None = None
    mixing: Mixing | None = None

    @property
    def model(self) -> Model:
        """The model, without its values."""
        return self.estimates.model

    @cached_property
    def n(self) -> int:
        """The number of respondents with at least one response, on any occasion."""
        if self.responses.occasions is None or not self.model.occasions:
            return self.sample.n
        return len(np.unique(self.responses.occasions.persons[self.sample.counted]))

    @property
    def n_params(self) -> int:
        """The nominal number of free parameters, which the information criteria use."""
        return self.model.n_params

    @property
    def n_identified_params(self) -> int:
        """The nominal count, less the structure's parameters that the responses cannot show."""
        return self.model.n_item_params + self.identification.n_params

    @cached_property
    def identification(self) -> Identification:
        """What the structure, and the items that each group answered, can identify."""
        return undetermined.identification(self.model, self.sample)

    @property
    def converged(self) -> bool:
        """Whether EM met its tolerance, or the chains theirs; true if nothing was estimated."""
        if self.mixing:
            return self.mixing.converged
        return self.convergence is None or self.convergence.reason == "converged"

    @cached_property
    def loglik(self) -> float:
        """The log-likelihood, without any prior."""
        if self.convergence and not self.prior:
            return self.convergence.by_start[0]
        if not self.n:
            return 0.0
        model, values = self.model, self.estimates
        if model.structure.differs_by_person:
            return self.plug_in.posterior_with_covariates.counts.loglik
        proportions = model.equivalence_classes.totals(values.proportions)
        e_step = EStep(self.sample, model.distinct_latent_groups)
        return e_step.at(values.probabilities, proportions).loglik

    @property
    def deviance(self) -> float:
        """Minus twice the log-likelihood."""
        return -2 * self.loglik

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return self.deviance + 2 * self.n_params

    @property
    def aicc(self) -> float:
        """AIC corrected for small samples; NaN unless N exceeds the parameters by two."""
        spare = self.n - self.n_params - 1
        return self.aic + 2 * self.n_params * (self.n_params + 1) / spare if spare > 0 else nan

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return self.deviance + self.n_params * log(self.n or nan)

    @property
    def caic(self) -> float:
        """The consistent AIC."""
        return self.bic + self.n_params

    @property
    def sabic(self) -> float:
        """The sample-size-adjusted BIC."""
        return self.deviance + self.n_params * log((self.n + 2) / 24)

    @cached_property
    def group_sizes(self) -> Floats:
        """The weighted number of respondents in each of the model's groups."""
        return np.bincount(self.sample.groups, self.sample.weights, self.model.n_groups).astype(
            float
        )

    @cached_property
    def class_sizes(self) -> Floats:
        """Groups x classes: the weighted sum of the posteriors."""
        posterior, groups = self.plug_in.posterior, range(self.model.n_groups)
        every = posterior.every_attribute
        return frozen(np.array([posterior.pattern_sizes(every, group) for group in groups]))

    @property
    def is_estimated(self) -> bool:
        """Whether the values come from these responses, and were not only used to score them."""
        return self.convergence is not None

    @property
    def is_sampled(self) -> bool:
        """Whether what it says about respondents rests on chains run on these responses."""
        return self.convergence is not None and not self.settings.plug_in

    @cached_property
    def chains(self) -> Chains:
        """The sampler's draws from the posterior of the parameters, and how precise they are."""
        if isinstance(self.uncertainty, Chains):
            return self.uncertainty
        chains = self.run_chains(FOR_MASTERY)
        for caution in imprecision(chains):
            warnings.warn(caution, CogdiagWarning, stacklevel=2)
        return chains

    @cached_property
    def mastery_chains(self) -> Chains:
        """Those behind `mastery`: the same, unless posterior means come from another model."""
        if self.mixing and (self.sampled_model or self.model.structure.covariates):
            return self.run_chains(FOR_EVERYTHING)
        return self.chains

    @cached_property
    def chains_with_covariates(self) -> Chains:
        """The chains of the model with its covariates, which `mastery` leaves out."""
        if not self.model.structure.covariates:
            return self.mastery_chains
        sampled = self.sampled_model or SampledModel(self.model)
        return self.chains if self.mixing else self.run_chains(FOR_MASTERY, sampled=sampled)

    def run_chains(
        self,
        effort: Effort,
        is_done: Callable[[Chains], bool] | None = None,
        sampled: SampledModel | None = None,
    ) -> Chains:
        """Sample anew, from each respondent's most probable class at the estimates.

        By default the model is the one that what is said about respondents rests on.
        """
        if self.convergence is None:
            raise UnavailableError("This fit only scored responses: nothing was estimated.")
        if sampled is None:
            model, anchors = self.sampled_model or SampledModel(self.model)
            sampled = SampledModel(for_respondents(model), anchors)
        start = self.plug_in.posterior.summaries.best
        return run_chains(sampled, self.responses, start, self.settings, effort, is_done)

    @cached_property
    def plug_in(self) -> Self:
        """The same fit, with its estimates taken as true in what it says about respondents."""
        if self.settings.plug_in:
            return self
        return replace(self, settings=replace(self.settings, plug_in=True))

    @cached_property
    def draws(self) -> Draws | None:
        """The few draws that what is said about respondents averages over; None for a plug-in."""
        if isinstance(self.uncertainty, Draws) and not self.settings.plug_in:
            return self.uncertainty
        return representative(self.mastery_chains) if self.is_sampled else None

    @cached_property
    def posterior(self) -> Enumerated:
        """Each respondent's attributes. For those at the estimates, take `plug_in.posterior`."""
        values = replace(over_covariates(self.estimates), draws=self.draws)
        return posterior_of(values, self.responses, self.sample, self.settings.n_threads)

    @cached_property
    def posterior_with_covariates(self) -> Enumerated:
        """The same, given each respondent's covariates too."""
        if not self.model.structure.covariates:
            return self.posterior
        values = self.estimates
        if self.is_sampled:
            values = replace(values, draws=representative(self.chains_with_covariates))
        return posterior_of(values, self.responses, self.sample, self.settings.n_threads)

    @cached_property
    def flat_posterior(self) -> Enumerated:
        """The same if all classes were equally likely beforehand: scaled likelihoods."""
        values = self.posterior.parameters
        return Enumerated(values, self.sample, self.settings.n_threads, flat=True)
