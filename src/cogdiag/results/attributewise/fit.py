"""A fit and a calibration whose attributes are sampled one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Ints, frozen
from cogdiag.checks import require_count
from cogdiag.data import Responses, as_responses
from cogdiag.display import Notes, Part
from cogdiag.errors import InputError, UnavailableError
from cogdiag.estimation.attributewise.sampler import FOR_MASTERY, Effort, Sampled, sample_posterior
from cogdiag.estimation.convergence import imprecision
from cogdiag.estimation.priors import Prior
from cogdiag.estimation.sampler import SampledModel
from cogdiag.estimation.settings import Settings
from cogdiag.estimation.thinning import rounded
from cogdiag.likelihood.attributewise.posterior import Attributewise
from cogdiag.likelihood.attributewise.sample import SparseSample, sparse_sample_of
from cogdiag.likelihood.attributewise.scoring import scored
from cogdiag.models.attributewise.drawing import draw_respondents
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.constraints import nearest_allowed
from cogdiag.models.draws import Draws
from cogdiag.models.model import Model
from cogdiag.models.new_groups import for_new_groups
from cogdiag.models.parameters import Parameters
from cogdiag.results import notes, respondents
from cogdiag.results.attributewise import summary, tables
from cogdiag.results.fit import Calibration, Fit
from cogdiag.results.simulated import Simulation
from cogdiag.threads import one_blas_thread

_MOST_IN_WIDE_TABLE = 2**24  # respondents times attributes
_MOST_SAVED, _LEAST_DRAWS = 2**20, 8  # numbers in a calibration's draws, and draws


@dataclass(frozen=True, eq=False, repr=False)
class TraitCalibration(Calibration):
    """A calibration whose classes are never listed, so that it has no class proportions."""

    model: TraitModel
    is_attributewise = True

    def _parts(self) -> Iterator[Part]:
        return summary.parts_of_calibration(self, self.model)

    def evaluate(self, responses: Any, **reading: Any) -> "TraitFit":
        """Score responses at these values, as `Calibration.evaluate` does."""
        data = as_responses(responses, self.model.q, subset=True, **reading)
        values, data = for_new_groups(self, data)
        model = values.model if values.draws is None else values.draws.model
        assert isinstance(model, TraitModel)
        sample = sparse_sample_of(model, data)
        return TraitFit(values.plug_in, data, sample, uncertainty=values.draws)

    def simulate(self, n: int, seed: int = 0) -> "Simulation[Calibration]":
        """Draw respondents from the model, as `Calibration.simulate` does."""
        require_count("n", n, 1)
        require_count("seed", seed, 0)
        return Simulation.of(self.plug_in, *draw_respondents(self, n, np.random.default_rng(seed)))


def _absent(subject: str) -> Any:
    """A member of `Fit` that needs the classes."""

    def refuse(fit: "TraitFit") -> NoReturn:
        fit.model.require_listable(subject)

    return property(refuse, doc=f"Absent: {subject.lower()} needs a list of the classes.")


@dataclass(frozen=True, eq=False, repr=False)
class TraitFit(Fit):
    """A fit whose attributes are sampled one at a time. Its estimates are posterior means.

    It has the members of `Fit`, but those that need a list of the classes raise an error which says
    so: the likelihood and the information criteria, class proportions, and whole profiles.
    """

    estimates: TraitCalibration
    sample: SparseSample  # type: ignore[assignment]
    sampled: Sampled | None = None
    is_attributewise = True

    loglik = _absent("The likelihood")
    class_proportions = class_sizes = posteriors = scores = flat_posterior = _absent(
        "A table by profile"
    )
    identification = prevalence_range = _absent("The check of what is identified")
    chains = mastery_chains = to_arviz = _absent("Keeping whole chains")
    plug_in = unconstrained = refit = _absent("Maximum likelihood")

    @property
    def model(self) -> TraitModel:
        """The model, without its values."""
        return self.estimates.model

    def _parts(self) -> Iterator[Part]:
        table = self.prevalence_interval if self.sampled else self.prevalence.to_frame()
        yield from summary.parts_of_fit(
            self.posterior, self.estimates, self.responses, table, bool(self.sampled)
        )
        yield Notes(self.notes)

    def __repr__(self) -> str:
        return f"<Fit: {self.model.title}, N = {self.n:,}, K = {len(self.model.q.attributes)}>"

    @property
    def is_estimated(self) -> bool:
        """Whether the values come from these responses, and were not only used to score them."""
        return self.sampled is not None

    is_sampled = is_estimated

    @property
    def converged(self) -> bool:
        """Whether the two chains agree well enough on mastery."""
        return not self.cautions

    @cached_property
    def draws(self) -> Draws | None:
        """The draws of the parameters that scoring averages over."""
        if not self.sampled:
            return self.uncertainty if isinstance(self.uncertainty, Draws) else None
        draws = self.sampled.draws
        size = draws.probabilities.shape[1] + draws.structure_params.shape[1]
        every = 2 ** int(np.ceil(np.log2(max(len(draws) * size / _MOST_SAVED, 1))))
        kept = draws[:: min(every, len(draws) // _LEAST_DRAWS)]
        return Draws(draws.model, rounded(kept.probabilities), rounded(kept.structure_params))

    @cached_property
    def calibration(self) -> TraitCalibration:
        """All that scoring new respondents needs: the estimates, and what is unknown about them."""
        return replace(self.estimates, draws=self.draws)

    @cached_property
    def posterior(self) -> Attributewise:  # type: ignore[override]
        """Each respondent's attributes."""
        model, params = self.sample.model, self.estimates.structure_params
        if sampled := self.sampled:
            values = Parameters(model, sampled.probabilities, params, sampled.draws)
            return Attributewise(values, self.sample, sampled.people)
        values = Parameters(model, self.estimates.probabilities, params, self.draws)
        return scored(values, self.sample, self.settings.n_threads)

    def coefficients(self, link: str | None = None, se: str | None = "full") -> pd.DataFrame:
        """As `Fit.coefficients`; ``se`` is the standard deviation over the draws."""
        table = self.estimates.coefficients(link)
        if se is None:
            return table
        if (draws := self.sampled.draws if self.sampled else self.draws) is None:
            raise UnavailableError("This calibration has no draws, so it has no standard errors.")
        return table.assign(se=tables.coefficient_errors(draws, link), reason="")

    @cached_property
    @one_blas_thread()
    def _prevalence(self) -> pd.DataFrame:
        return tables.prevalence(self.posterior, self.responses.clusters)

    @property
    def prevalence(self) -> pd.Series:
        """The share of these respondents who have mastered each attribute."""
        return self._prevalence.loc["", "prevalence"]

    @property
    def prevalence_interval(self) -> pd.DataFrame:
        """Prevalence, with the ends of a 95% interval for that of the population."""
        return self.prevalence_by_group.loc[""]

    @property
    def prevalence_by_group(self) -> pd.DataFrame:
        """The same for each group, and under the name "" for all."""
        if not self.sampled:
            raise UnavailableError(
                "An interval needs a model that was fitted to these respondents."
            )
        return self._prevalence.copy()

    @property
    def open_attributes(self) -> list[str]:
        """None: where the responses leave an attribute open, its interval is wide."""
        return []

    def assigned(self, method: str = "eap", cutoff: float = 0.5) -> Ints:
        """The profiles of `classify` as a plain array. Only "eap" is available."""
        if str(method).lower() in ("map", "mle"):
            self.model.require_listable(f"Classifying by {method.upper()}")
        return super().assigned(method, cutoff)

    @property
    def _undetermined(self) -> Flags:
        return self.sample.unasked() | self.estimates.is_noise

    @property
    def undetermined(self) -> pd.DataFrame:
        """Respondents x attributes: true where no answered item needs the attribute."""
        return pd.DataFrame(self._undetermined, self.responses.index, list(self.model.q.attributes))

    @property
    def mastery_log(self) -> pd.DataFrame:
        """A row for each respondent and attribute that they answered on, however many there are.

        The columns are attribute, responses (how many) and mastery.
        """
        return tables.mastery_log(self.posterior, self.responses)

    @property
    def trait(self) -> pd.DataFrame:
        """Each respondent's traits: their posterior means and standard deviations."""
        return tables.traits(self.posterior, self.responses)

    def respondents(self, method: str = "eap", cutoff: float = 0.5) -> pd.DataFrame:
        """One row per respondent, as in `Fit.respondents`."""
        profiles = self.assigned(method, cutoff)
        rest = tables.described(self.sample, self.responses, profiles, self._undetermined)
        return respondents.side_by_side(self.mastery, self.trait, rest)

    @property
    def cautions(self) -> tuple[str, ...]:
        """Those of the notes that `cogdiag.fit` also raises as warnings."""
        return tuple(imprecision(self.posterior.kept))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of these results should know."""
        own = summary.notes(self.posterior) if self.sampled else ()
        return (
            *notes.on_data(self),
            *own,
            *notes.on_limits(self.model),
            *self.cautions,
        )


def mastery_table(fit: Fit, method: str, cutoff: float) -> pd.DataFrame:
    """What mastery.csv holds: a row per respondent, or for a large sparse log `mastery_log`."""
    n_cells = fit.responses.n_rows * len(fit.model.q.attributes)
    if isinstance(fit, TraitFit) and fit.responses.is_sparse and n_cells > _MOST_IN_WIDE_TABLE:
        return fit.mastery_log
    return fit.respondents(method, cutoff)


def sampled_fit(
    model: Model,
    sampled_model: SampledModel | None,
    responses: Responses,
    settings: Settings,
    effort: Effort | None = None,
) -> TraitFit:
    """Sample the posterior of a `TraitModel`. A `sampled_model` has its fixed items uncertain."""
    free, anchors = sampled_model or SampledModel(model)
    assert isinstance(model, TraitModel) and isinstance(free, TraitModel)
    sample = sparse_sample_of(free, responses)
    if not sample.n:
        raise InputError("No respondent has any response.")
    imagined = np.zeros((model.n_latent_groups, 2))
    for prior in (settings.prior, anchors):
        imagined += prior.answers_on(free) if isinstance(prior, Prior) else 0
    sampled = sample_posterior(sample, imagined, settings, effort or FOR_MASTERY)
    probabilities = frozen(nearest_allowed(model, sampled.probabilities))
    estimates = TraitCalibration(model, probabilities, sampled.draws.structure_params.mean(axis=0))
    return TraitFit(
        estimates,
        responses,
        sample,
        settings=settings,
        sampled_model=sampled_model,
        sampled=sampled,
    )
