"""A calibration, and a fit. They share a file because each leads to the other.

Both only name what the layers below compute.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.checks import require_count
from cogdiag.data import Reading, Responses, as_qmatrix, as_responses
from cogdiag.display import Part, Result
from cogdiag.errors import InputError
from cogdiag.estimation.solution import Solution
from cogdiag.estimation.solving import solve_again
from cogdiag.likelihood.enumeration import RowSummaries
from cogdiag.likelihood.sample import sample_of
from cogdiag.models import tables, values
from cogdiag.models.model import Model
from cogdiag.models.new_groups import for_new_groups
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.drawing import draw_each_group
from cogdiag.models.persons.views import for_scoring, over_covariates
from cogdiag.models.specify import ModelChoice, specify
from cogdiag.results import export, growth, prediction, prevalence, respondents, summary
from cogdiag.results.notes import cautions, notes
from cogdiag.results.regression import regression
from cogdiag.results.simulated import Simulation
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.coefficient_errors import coefficients


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Parameters, Result):
    """A model and its values: all that scoring, simulating and planning need."""

    @classmethod
    def of(cls, values: Parameters) -> "Calibration":
        """Present a model's values."""
        return cls(**{each.name: getattr(values, each.name) for each in fields(values)})

    def _parts(self) -> Iterator[Part]:
        return summary.parts_of_calibration(self)

    def __repr__(self) -> str:
        model, q = self.model, self.model.q
        return f"<Calibration: {model.title}, {len(q.items)} items, K = {len(q.attributes)}>"

    @classmethod
    def from_probabilities(
        cls,
        q: Any,
        item_probabilities: Mapping[str, Mapping[str, float]] | pd.DataFrame,
        class_proportions: Mapping[str, float] | pd.Series | pd.DataFrame,
        model: ModelChoice = "gdina",
        **options: Any,
    ) -> "Calibration":
        """Build a calibration from known values.

        Parameters
        ----------
        q : DataFrame, array or path
            The Q-matrix.
        item_probabilities : mapping or DataFrame
            ``{item: {pattern: probability}}``, or a table like `Fit.item_probabilities`. A pattern
            lists the item's own attributes in Q-column order. Values are kept within
            [1e-4, 1 - 1e-4], and must be ones that `model` can give.
        class_proportions : mapping, Series or DataFrame
            ``{profile: proportion}``, or a column per group. Where profiles are left out and no
            `hierarchy` is given, the hierarchy that leaves exactly these is taken; if there is
            none, the others have proportion zero.
        model : str, list or mapping
            The item models, as in `cogdiag.fit`.
        **options
            `max_order`, `structure`, `hierarchy`, `levels` and `monotone` (by default, whether the
            values are), as in `cogdiag.fit`.

        Returns
        -------
        Calibration
        """
        qmatrix, shares = as_qmatrix(q), values.proportion_table(class_proportions)
        if options.get("hierarchy") is None:
            options["hierarchy"] = values.implied_hierarchy(qmatrix, list(shares.index))
        groups = list(shares.columns) if shares.shape[1] > 1 else []
        built = specify(qmatrix, model, groups=groups, **options)
        probabilities = values.success_probabilities(built, item_probabilities)
        if "monotone" not in options:
            built = replace(built, monotone=values.are_monotone(built, probabilities))
        return cls(built, probabilities, values.structure_params(built, shares))

    @property
    def item_probabilities(self) -> pd.DataFrame:
        """The success probability of each item and pattern of its attributes."""
        return tables.item_probabilities(self.model, self.probabilities)

    def probabilities_by_item(self) -> dict[str, dict[str, float]]:
        """The same as ``{item: {pattern: probability}}``, which `from_probabilities` takes."""
        return tables.by_item(self.model, self.probabilities)

    @property
    def guess_slip(self) -> pd.DataFrame:
        """Per item: success with none of its attributes, and failure with all of them."""
        return tables.guess_slip(self.model, self.probabilities)

    @property
    def class_proportions(self) -> pd.Series | pd.DataFrame:
        """The proportion of each profile; with groups, a column for each."""
        return tables.class_proportions(self.model, self.proportions)

    @property
    def structure_coefficients(self) -> pd.DataFrame:
        """A higher-order structure's slopes and intercepts, or a log-linear one's effects."""
        return tables.structure_coefficients(self.model, self.structure_params)

    @one_blas_thread()
    def coefficients(self, link: str | None = None) -> pd.DataFrame:
        """Each item's intercept, main effects and interactions (`e` for DINA and DINO).

        Parameters
        ----------
        link : {"identity", "logit", "log"}, optional
            The scale; by default each item's own.

        Returns
        -------
        DataFrame
            Columns item, term, kind, link and estimate.
        """
        return tables.coefficients(tables.coefficients_under(self.model, link), self.probabilities)

    def evaluate(self, responses: Any, **reading: Any) -> "Fit":
        """Score responses at these values, estimating nothing.

        Parameters
        ----------
        responses : DataFrame, array or path
            Named columns may be any subset of the items.
        **reading
            `groups`, `occasion`, `weights`, `clusters`, `id`, `missing` and `key`, as in
            `cogdiag.fit`. The occasions may be any of the calibration's, and later ones.

        Returns
        -------
        Fit
        """
        data = as_responses(responses, self.model.q, subset=True, **reading)
        values, data = for_scoring(*for_new_groups(over_covariates(self), data))
        return Fit(values.plug_in, data, sample_of(values.model, data), uncertainty=values.draws)

    def simulate(self, n: int, seed: int = 0) -> "Simulation[Calibration]":
        """Draw respondents from the model.

        Parameters
        ----------
        n : int
            How many; with groups, how many of each, and the responses get a column "group".
            With occasions, each has a row for every one, with the columns "id" and "occasion".
        seed : int

        Returns
        -------
        Simulation
            As from `cogdiag.simulate`. It unpacks as ``responses, profiles``.
        """
        require_count("n", n, 1)
        require_count("seed", seed, 0)
        drawn, classes = draw_each_group(self, n, np.random.default_rng(seed))
        return Simulation.of(self.plug_in, drawn, self.model.classes.profiles[classes])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the calibration as versioned JSON, which `cogdiag.load` reads.

        Parameters
        ----------
        path : path
        """
        from cogdiag.models.file.storage import save  # pydantic is slow to import

        save(self, path)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Solution, Result):
    """A calibration together with responses. Tables are built on first use.

    Attributes
    ----------
    estimates : Calibration
        The model and its point estimates, at which likelihoods and tests are computed.
    responses : Responses
    convergence : Convergence or None
        None if nothing was estimated.
    """

    estimates: Calibration

    @classmethod
    def of(cls, solution: Solution) -> "Fit":
        """Present a solution."""
        given = {each.name: getattr(solution, each.name) for each in fields(solution)}
        given["estimates"] = Calibration.of(solution.estimates)
        return cls(**given)

    def _parts(self) -> Iterator[Part]:
        return summary.parts_of_fit(self)

    def __repr__(self) -> str:
        return f"<Fit: {self.model.title}, N = {self.n:,}, log-likelihood {self.loglik:.3f}>"

    @cached_property
    def calibration(self) -> Calibration:
        """All that scoring new respondents needs: the estimates, and what is unknown about them."""
        return replace(over_covariates(self.estimates), draws=self.draws)

    def to_arviz(self) -> Any:
        """The chains, with each respondent's log-likelihood under each draw, for ArviZ.

        Returns
        -------
        xarray.DataTree
            With the groups posterior and log_likelihood.
        """
        return export.to_arviz(self.chains, self.responses, self.n)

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
        return coefficients(self, link, se)

    @property
    def class_proportions(self) -> pd.Series:
        """The model's proportion of each profile, over all groups together."""
        return prevalence.class_proportions(self)

    def posteriors(self, *, flat: bool = False) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of rows with their posteriors over ``model.classes``.

        Parameters
        ----------
        flat : bool
            Take all classes as equally likely beforehand, which gives scaled likelihoods.
        """
        return (self.flat_posterior if flat else self.posterior).runs()

    @property
    def scores(self) -> RowSummaries:
        """Every row's marginal probabilities and most probable class, as arrays."""
        return self.posterior.summaries

    @property
    def mastery(self) -> pd.DataFrame:
        """Respondents x attributes: the probability of mastery, for every input row in order.

        A row with no responses has none. An attribute with levels has a column per level.
        """
        return respondents.mastery(self.model, self.responses, self.posterior.marginals)

    @property
    def prevalence(self) -> pd.Series:
        """The share of these respondents who have mastered each attribute."""
        return prevalence.shares(self)

    @property
    def prevalence_interval(self) -> pd.DataFrame:
        """Prevalence, with the lower and upper end of a 95% interval for that of the population.

        For an attribute that the responses leave open, it covers all of `prevalence_range`.
        """
        return prevalence.intervals(self)

    @property
    def prevalence_range(self) -> pd.DataFrame:
        """Prevalence, and its lowest and highest value over splits of inseparable classes."""
        return prevalence.ranges(self)

    @property
    def open_attributes(self) -> list[str]:
        """The attributes whose prevalence, in some group, is known only within a range."""
        return prevalence.open_attributes(self)

    def predict(self, table: Any = None, **reading: Any) -> pd.DataFrame | pd.Series:
        """The probability of a right answer, or of a graded item's top score.

        It is that of a new try, given all of the respondent's responses.

        Parameters
        ----------
        table : DataFrame, array or path, optional
            A row for each wanted prediction, with an id and an item; any score is ignored. An id
            that the fit lacks gets the population's probability, with a warning. In a repeated
            test, an id means the person's latest occasion. Or else new responses with a row per
            respondent, which are scored by the calibration.
        **reading
            How to read the table, as in `cogdiag.fit`.

        Returns
        -------
        Series or DataFrame
            A value for each wanted row; otherwise respondents x items, up to 25 million cells.
        """
        return prediction.predict(self, self.calibration.evaluate, table, Reading.of(**reading))

    def assigned(self, method: str = "eap", cutoff: float = 0.5) -> Ints:
        """The profiles of `classify` as a plain array, for every input row."""
        return respondents.assigned(self, method, cutoff)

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
        return pd.Series(
            respondents.posterior_for(self, method).tied, self.responses.index, name="tied"
        )

    @property
    def undetermined(self) -> pd.DataFrame:
        """Respondents x attributes: true where no answered item could show mastery or its lack."""
        flags = respondents.undetermined_flags(self)
        return pd.DataFrame(flags, self.responses.index, list(self.model.q.attributes))

    @property
    def trait(self) -> pd.DataFrame:
        """Each respondent's higher-order trait: its posterior mean and standard deviation."""
        return respondents.trait(self)

    @cached_property
    def growth(self) -> pd.DataFrame:
        """The change in each attribute's prevalence between occasions, with 95% intervals.

        It has a row for each attribute, group and interval, and for the first occasion to the last.
        """
        return growth.growth(self).table

    @cached_property
    def transitions(self) -> pd.DataFrame:
        """The probability of having an attribute `after` an interval, or not, given `before`."""
        return growth.transitions(self)

    @property
    def learning(self) -> pd.DataFrame:
        """Each person's probability of having learnt each attribute since the occasion before.

        It is missing where no response shows the attribute both before and after.
        """
        return growth.changes(self, losses=False)

    @property
    def forgetting(self) -> pd.DataFrame:
        """The same for having lost it."""
        return growth.changes(self, losses=True)

    @cached_property
    def regression(self) -> pd.DataFrame:
        """The covariates' effects on each attribute, as log odds and odds ratios.

        The outcomes are mastery at the first occasion, and gain and loss from one to the next.
        """
        return regression(self)

    @property
    def mastery_with_covariates(self) -> pd.DataFrame:
        """As `mastery`, but given each respondent's covariates too: for research, not feedback."""
        marginals = self.posterior_with_covariates.marginals
        return respondents.mastery(self.model, self.responses, marginals)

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
        return tuple(notes(self))

    @property
    def cautions(self) -> tuple[str, ...]:
        """Those of the notes that `cogdiag.fit` also raises as warnings."""
        return tuple(cautions(self))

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
        if not isinstance(model := self.model if model is None else model, Model):
            raise InputError(
                "refit takes a fit's .model, or other responses. Name an item model in cogdiag.fit."
            )
        data = self.responses if responses is None else responses
        if reading or not isinstance(data, Responses):
            data = as_responses(data, model.q, **reading)
        return Fit.of(solve_again(self, model, data))

    @cached_property
    def unconstrained(self) -> "Fit":
        """This fit, continued without monotonicity: what Wald and LR tests need."""
        if not self.model.monotone or self.convergence is None:
            return self
        by_likelihood = replace(self, settings=replace(self.settings, estimator="ml"))
        return by_likelihood.refit(replace(self.model, monotone=False))
