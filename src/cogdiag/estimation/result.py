"""The result of fitting a model, or of scoring responses with a calibration."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import log, nan
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.checks import CLASSIFICATIONS, require_choice
from cogdiag.data import Responses, as_responses
from cogdiag.errors import CogdiagWarning, InputError, UnavailableError
from cogdiag.estimation import (
    export,
    posterior,
    prevalence,
    respondents,
    summary,
    tables,
    undetermined,
)
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.convergence import Convergence, Mixing
from cogdiag.estimation.draws import Draws
from cogdiag.estimation.problem import Problem
from cogdiag.estimation.sample import Sample, sample_of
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
from cogdiag.models.identification import Identification
from cogdiag.models.model import Model
from cogdiag.threads import one_blas_thread

if TYPE_CHECKING:
    from cogdiag.estimation.priors import PseudoCounts


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A calibration together with responses. Tables are built on first use.

    Attributes
    ----------
    estimates : Calibration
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

    estimates: Calibration
    responses: Responses
    sample: Sample
    convergence: Convergence | None = None
    prior: "PseudoCounts | None" = None
    settings: Settings = Settings()  # noqa: RUF009 (immutable)
    sampled_model: SampledModel | None = None
    uncertainty: Chains | Draws | None = None
    mixing: Mixing | None = None

    def __str__(self) -> str:
        return summary.as_text(self)

    def __repr__(self) -> str:
        return f"<Fit: {self.model.title}, N = {self.n:,}, log-likelihood {self.loglik:.3f}>"

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    @property
    def model(self) -> Model:
        """The model, without its values."""
        return self.estimates.model

    @cached_property
    def calibration(self) -> Calibration:
        """All that scoring new respondents needs: the estimates, and what is unknown about them."""
        if isinstance(self.uncertainty, Draws) and not self.settings.plug_in:
            return replace(self.estimates, draws=self.uncertainty)
        if not self.is_sampled:
            return self.estimates
        return replace(self.estimates, draws=representative(self.mastery_chains))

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
        for caution in summary.imprecision(chains):
            warnings.warn(caution, CogdiagWarning, stacklevel=2)
        return chains

    @cached_property
    def mastery_chains(self) -> Chains:
        """Those behind `mastery`: the same, unless posterior means come from another model."""
        if self.mixing and self.sampled_model:
            return self.run_chains(FOR_EVERYTHING)
        return self.chains

    def run_chains(self, effort: Effort, is_done: Callable[[Chains], bool] | None = None) -> Chains:
        """Sample anew, from each respondent's most probable class at the estimates."""
        if self.convergence is None:
            raise UnavailableError("This fit only scored responses: nothing was estimated.")
        model, start = self.sampled_model or SampledModel(self.model), self.plug_in.scores.best
        return run_chains(model, self.responses, start, self.settings, effort, is_done)

    @cached_property
    def plug_in(self) -> "Fit":
        """The same fit, with its estimates taken as true in what it says about respondents."""
        return replace(self, settings=replace(self.settings, plug_in=True))

    def to_arviz(self) -> Any:
        """The chains, with each respondent's log-likelihood under each draw, for ArviZ.

        Returns
        -------
        xarray.DataTree
            With the groups posterior and log_likelihood.
        """
        sample = sample_of(self.chains.draws.model, self.responses)
        return export.to_arviz(self.chains, sample, self.responses.index)

    @property
    def n(self) -> int:
        """The number of respondents with at least one response."""
        return self.sample.n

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
        problem, values = Problem(self.model, self.sample), self.estimates
        point = np.append(values.probabilities, problem.merge(values.proportions))
        return problem.expected_counts(point)[0]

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

    @property
    def item_probabilities(self) -> pd.DataFrame:
        """The success probability of each item and pattern of its attributes."""
        return self.estimates.item_probabilities

    @property
    def guess_slip(self) -> pd.DataFrame:
        """Per item: success with none of its attributes, and failure with all of them."""
        return self.estimates.guess_slip

    def coefficients(
        self, link: str | None = None, se: Literal["full", "items", "bootstrap"] | None = "full"
    ) -> pd.DataFrame:
        """Each item's intercept, main effects and interactions (`e` for DINA and DINO).

        Parameters
        ----------
        link : {"identity", "logit", "log"}, optional
            The scale; by default each item's own.
        se : {"full", "items", "bootstrap"} or None
            The method of `cogdiag.standard_errors`; None leaves them out.

        Returns
        -------
        DataFrame
            Columns item, term, kind, link, estimate and se, and the reason where se is NaN.
        """
        from cogdiag.estimation.coefficient_errors import coefficients  # which takes a Fit

        return coefficients(self, link, se)

    @cached_property
    def group_sizes(self) -> Floats:
        """The weighted number of respondents in each of the model's groups."""
        return np.bincount(self.sample.groups, self.sample.weights, self.model.n_groups).astype(
            float
        )

    @property
    def class_proportions(self) -> pd.Series:
        """The model's proportion of each profile, over all groups together."""
        pooled = self.group_sizes @ self.estimates.proportions / (self.n or nan)
        return tables.class_proportions(self.model, pooled[None])

    def posteriors(self, *, flat: bool = False) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of rows with their posteriors over ``model.classes``.

        Parameters
        ----------
        flat : bool
            Take all classes as equally likely beforehand, which gives scaled likelihoods.
        """
        return posterior.posteriors(self.calibration, self.sample, flat=flat)

    @cached_property
    def class_sizes(self) -> Floats:
        """Groups x classes: the weighted sum of the posteriors."""
        values, n_threads = self.estimates, self.settings.n_threads
        if not self.n:
            return frozen(np.zeros_like(values.proportions))
        _, sizes = posterior.expected_counts(
            self.model.cells, values.probabilities, values.proportions, self.sample, n_threads
        )
        return frozen(sizes)

    @cached_property
    def scores(self) -> posterior.Scores:
        """Every row's marginal probabilities and most probable class, as arrays."""
        return posterior.score(self.calibration, self.sample, self.settings.n_threads)

    @cached_property
    def _likelihood_scores(self) -> posterior.Scores:
        return posterior.score(self.calibration, self.sample, self.settings.n_threads, flat=True)

    @cached_property
    def _undetermined(self) -> Flags:
        # In scoring, a respondent's flags must not depend on who else is in the file.
        known = self.identification if self.convergence else self.model.identification
        return undetermined.undetermined(self.estimates, self.sample, known)

    @property
    def mastery(self) -> pd.DataFrame:
        """Respondents x attributes: the probability of mastery, for every input row in order.

        A row with no responses has none. An attribute with levels has a column per level.
        """
        return respondents.mastery(self.model, self.responses, self.scores.reached)

    @property
    @one_blas_thread()
    def prevalence(self) -> pd.Series:
        """The share of these respondents who have mastered each attribute."""
        shares = self.sample.weights @ self.scores.reached / (self.n or nan)
        return pd.Series(shares, respondents.level_labels(self.model), name="prevalence")

    @property
    @one_blas_thread()
    def prevalence_interval(self) -> pd.DataFrame:
        """Prevalence, with the lower and upper end of a 95% interval for that of the population.

        For an attribute that the responses leave open, it covers all of `prevalence_range`.
        """
        if not (self.is_sampled or self.mixing):
            raise UnavailableError(
                "An interval for prevalence needs a model estimated on these respondents, "
                "without plug_in."
            )
        limits = prevalence.pooled_limits(
            self.mastery_chains, self.group_sizes, self.identification
        )
        stretch = None
        if (clusters := self.responses.clusters) is not None:
            stretch = prevalence.cluster_stretch(self.scores.reached, self.sample, clusters)
        ranges = self.prevalence_range[["lowest", "highest"]].to_numpy()
        lower, upper = prevalence.covering(limits, stretch, ranges)
        return self.prevalence.to_frame().assign(lower=lower, upper=upper)

    @property
    def prevalence_range(self) -> pd.DataFrame:
        """Prevalence, and its lowest and highest value over splits of inseparable classes."""
        table = pd.DataFrame(dict.fromkeys(["prevalence", "lowest", "highest"], self.prevalence))
        if self.identification.open.any():
            limits = undetermined.mastery_limits(self.model, self.identification, self.class_sizes)
            ends = np.sum(limits, axis=1).T / self.n
            is_open = ends[:, 1] > ends[:, 0]
            table.loc[is_open, ["lowest", "highest"]] = ends[is_open]
        return table

    @property
    def open_attributes(self) -> list[str]:
        """The attributes whose prevalence, in some group, is known only within a range."""
        if not self.identification.open.any():
            return []
        return undetermined.open_attributes(self.model, self.identification, self.class_sizes)

    def assigned(self, method: str = "eap", cutoff: float = 0.5) -> Ints:
        """The profiles of `classify` as a plain array, for every input row."""
        if str(method).lower() == "eap":
            return respondents.likeliest_levels(self.model, self.scores.reached, cutoff)
        return self.model.classes.profiles[self._scores_for(method).best]

    def _scores_for(self, method: str) -> posterior.Scores:
        require_choice("method", str(method).lower(), CLASSIFICATIONS)
        return self._likelihood_scores if method.lower() == "mle" else self.scores

    def classify(self, method: str = "eap", cutoff: float = 0.5) -> pd.DataFrame:
        """Classify every respondent on every attribute.

        Parameters
        ----------
        method : {"eap", "map", "mle"}
            Each attribute by its own probability, the most probable profile, or the profile of
            highest likelihood. Of equal profiles the first is taken; see `tied`.
        cutoff : float
            Under "eap", the probability that mastery must exceed.

        Returns
        -------
        DataFrame
            Respondents x attributes, 0 or 1 (or the level). A row with no responses has none.
        """
        return respondents.by_attribute(self.model, self.responses, self.assigned(method, cutoff))

    def tied(self, method: str = "map") -> pd.Series:
        """Whether another profile is as good as the one that "map" or "mle" gives.

        Parameters
        ----------
        method : {"map", "mle"}

        Returns
        -------
        Series
        """
        return pd.Series(self._scores_for(method).tied, self.responses.index, name="tied")

    @property
    def undetermined(self) -> pd.DataFrame:
        """Respondents x attributes: true where no answered item could show mastery or its lack."""
        return pd.DataFrame(self._undetermined, self.responses.index, list(self.model.q.attributes))

    @property
    @one_blas_thread()
    def trait(self) -> pd.DataFrame:
        """Each respondent's higher-order trait: its posterior mean and standard deviation."""
        return respondents.trait(self)

    def respondents(self, method: str = "eap", cutoff: float = 0.5) -> pd.DataFrame:
        """One row per respondent: probabilities, profile, and any flag on them.

        Parameters
        ----------
        method, cutoff
            As in `classify`.

        Returns
        -------
        DataFrame
        """
        return respondents.table(self, method, cutoff)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of these results should know."""
        return tuple(summary.notes(self))

    def to_dict(self) -> dict[str, Any]:
        """The fit's figures and estimates, ready for JSON; nothing on single respondents."""
        return summary.as_dict(self)

    def refit(self, model: Model | None = None, responses: Any = None, **reading: Any) -> "Fit":
        """Continue from this solution, in one run, with another model or other responses.

        Parameters
        ----------
        model : Model, optional
        responses : DataFrame, array or path, optional
        **reading
            How to read them, as in `cogdiag.fit`.

        Returns
        -------
        Fit
        """
        from cogdiag.estimation.fitting import estimate  # which returns a Fit

        if not isinstance(model := self.model if model is None else model, Model):
            raise InputError(
                "refit takes a fit's .model, or responses=. Name an item model in cogdiag.fit."
            )
        data = self.responses if responses is None else responses
        if reading or not isinstance(data, Responses):
            data = as_responses(data, model.q, **reading)
        found = estimate(model, data, replace(self.settings, starts=0), [self.estimates])
        return replace(found, sampled_model=self.sampled_model) if model is self.model else found

    @cached_property
    def unconstrained(self) -> "Fit":
        """This fit, continued without monotonicity: what Wald and LR tests need."""
        if not self.model.monotone or self.convergence is None:
            return self
        by_likelihood = replace(self, settings=replace(self.settings, estimator="ml"))
        return by_likelihood.refit(replace(self.model, monotone=False))
