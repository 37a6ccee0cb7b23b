"""What the steps of an analysis gave, before any of it is put into words."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cogdiag.data import QMatrix, Reading
from cogdiag.diagnostics.absolute_fit import AbsoluteFit
from cogdiag.diagnostics.accuracy import Accuracy
from cogdiag.diagnostics.agreement import Agreement
from cogdiag.diagnostics.baselines import Baselines
from cogdiag.diagnostics.dif import DIF
from cogdiag.diagnostics.group_prevalence import GroupComparison
from cogdiag.diagnostics.growth_differences import GrowthComparison
from cogdiag.diagnostics.item_fit import ItemFit
from cogdiag.diagnostics.item_selection import ItemSelection
from cogdiag.diagnostics.likelihood_ratio import LRTest
from cogdiag.diagnostics.person_fit import PersonFit
from cogdiag.diagnostics.q_check import QCheck
from cogdiag.diagnostics.q_validation import QValidation
from cogdiag.diagnostics.residuals import Residuals
from cogdiag.diagnostics.standard_errors import StandardErrors
from cogdiag.estimation.settings import Settings
from cogdiag.models.specify import ModelOptions
from cogdiag.results.attributewise.fit import mastery_table
from cogdiag.results.fit import Fit
from cogdiag.workflows.analysis.absent import Absent, present
from cogdiag.workflows.analysis.candidates import Candidates
from cogdiag.workflows.analysis.classifying import without_verdicts
from cogdiag.workflows.analysis.higher_order import HigherOrderTrial
from cogdiag.workflows.analysis.options import AnalysisOptions
from cogdiag.workflows.analysis.rules import LEAST_FOR_FULL_REPORT


class BeforeDropping(NamedTuple):
    """The general model on all items. Its likelihood cannot be compared with the others'."""

    q: QMatrix
    q_check: QCheck | Absent
    fit: Fit | Absent
    absolute_fit: AbsoluteFit | Absent
    residuals: Residuals | Absent


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StepResults:
    """The fields and tables of an `Analysis`, which describes them."""

    fits: dict[str, Fit]
    not_fitted: dict[str, Absent]
    recommended: str
    chosen: str
    comparison: pd.DataFrame
    higher_order: HigherOrderTrial | Absent | None
    baselines: Baselines | Absent
    absolute_fit: dict[str, AbsoluteFit | Absent]
    residuals: dict[str, Residuals | Absent]
    accuracy: dict[str, Accuracy | Absent]
    lr_tests: dict[str, LRTest | Absent]
    agreement: dict[str, Agreement | Absent]
    q_check: QCheck | Absent
    item_selection: ItemSelection | Absent
    statistics: dict[str, Any]
    dropped: tuple[str, ...]
    before_dropping: BeforeDropping | None
    candidates: Candidates
    options: AnalysisOptions
    reading: Reading
    model_options: ModelOptions
    settings: Settings
    inputs: tuple[Path, ...]

    @property
    def general(self) -> str:
        """The title of the model that the others are tested against."""
        return self.candidates.general.title

    @property
    def fit(self) -> Fit:
        """The chosen model's fit."""
        return self.fits[self.chosen]

    @property
    def is_noise(self) -> bool:
        """Whether the responses show no evidence of any structure."""
        return self.fit.estimates.is_noise

    @property
    def is_class_sized(self) -> bool:
        """Whether the findings and the report keep to what a small sample supports."""
        return self.fit.n < LEAST_FOR_FULL_REPORT and not self.options.full_report

    @property
    def occasions(self) -> tuple[str, ...]:
        """Those of a repeated test, in the order of time."""
        return self.fit.model.occasions

    @property
    def cohorts(self) -> tuple[str, ...]:
        """The names of the groups of different people."""
        return self.fit.model.cohorts

    @property
    def rows(self) -> str:
        """What the rows are called: in a repeated test, each is one person at one occasion."""
        return "sittings" if self.occasions else "respondents"

    @property
    def is_by_person(self) -> bool:
        """Whether the model has occasions or covariates, which statistics of items leave out."""
        return self.fit.model.structure.differs_by_person

    @cached_property
    def as_reported(self) -> dict[str, Fit]:
        """The fits as the report's tables show them: all but the chosen one at their estimates."""
        fits = {name: fit.plug_in for name, fit in self.fits.items()}
        if self.is_noise and self.is_by_person:  # or they would tell of growth and effects
            fits = {name: without_verdicts(fit) for name, fit in fits.items()}
        return fits | {self.chosen: self.fit}

    @property
    def averages_models(self) -> bool:
        """Whether what is said about respondents allows for not knowing the item model."""
        drawn = self.fit.calibration.draws
        return drawn is not None and {each.name for each in drawn.model.item_models} == {"gdina"}

    @cached_property
    def respondents(self) -> pd.DataFrame:
        """Each respondent's probabilities, profile and flags."""
        return mastery_table(self.fit, self.options.method, self.options.cutoff)

    @cached_property
    def share_missing(self) -> float:
        """The share of responses that are missing, among the rows that count."""
        return float((self.fit.responses.scores[self.fit.sample.counted] < 0).mean())

    @cached_property
    def fit_indices(self) -> pd.DataFrame:
        """Per model: M2, df, p, RMSEA2 with its 90% interval (lower, upper), and SRMSR."""
        return fit_indices(self.absolute_fit).rename_axis("model")

    @property
    def q_validation(self) -> QValidation | Absent:
        """The suggestions for the Q-matrix, under the general model."""
        return self.statistics["q_validation"]

    @property
    def dif(self) -> DIF | Absent | None:
        """The DIF tests, under the general model."""
        return self.statistics["dif"]

    @property
    def hierarchy_test(self) -> LRTest | Absent | None:
        """The test of the hierarchy, under the general model."""
        return self.statistics["hierarchy_test"]

    @property
    def standard_errors(self) -> StandardErrors | Absent:
        """Those of the chosen model."""
        return self.statistics["standard_errors"]

    @property
    def item_fit(self) -> ItemFit | Absent:
        """Under the chosen model."""
        return self.statistics["item_fit"]

    @property
    def person_fit(self) -> PersonFit | Absent:
        """Under the chosen model."""
        return self.statistics["person_fit"]

    @property
    def groups(self) -> GroupComparison | Absent | None:
        """The groups' prevalence, without a higher-order trait that you did not ask for."""
        return self.statistics["groups"]

    @property
    def prevalence_by_occasion(self) -> pd.DataFrame | Absent | None:
        """The share with mastery in each group at each occasion, with 95% intervals."""
        return self.statistics["prevalence_by_occasion"]

    @property
    def growth(self) -> pd.DataFrame | Absent | None:
        """The chosen fit's `growth`, with Holm's adjusted p-values."""
        return self.statistics["growth"]

    @property
    def transitions(self) -> pd.DataFrame | Absent | None:
        """The chosen fit's `transitions`."""
        return self.statistics["transitions"]

    @property
    def growth_differences(self) -> GrowthComparison | Absent | None:
        """The groups' differences in growth, which take the place of `groups`."""
        return self.statistics["growth_differences"]

    @property
    def drift(self) -> DIF | Absent | None:
        """The tests of drift, under the general model."""
        return self.statistics["drift"]

    @property
    def regression(self) -> pd.DataFrame | Absent | None:
        """The chosen fit's `regression`, with Holm's adjusted p-values for the slopes."""
        return self.statistics["regression"]


def fit_indices(results: dict[str, AbsoluteFit | Absent]) -> pd.DataFrame:
    """A row of absolute fit for each name."""
    rows = {
        name: (each.m2, each.df, each.p, each.rmsea2, *(each.rmsea2_ci or (None, None)), each.srmsr)
        for name, each in present(results).items()
    }
    columns = ["M2", "df", "p", "RMSEA2", "lower", "upper", "SRMSR"]
    return pd.DataFrame(list(rows.values()), list(rows), columns, dtype=float).reindex(
        list(results)
    )
