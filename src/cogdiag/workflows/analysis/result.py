"""Everything that an analysis found."""

from dataclasses import dataclass
from functools import cached_property
from math import nan
from pathlib import Path
from textwrap import TextWrapper
from typing import NamedTuple

import pandas as pd

from cogdiag.diagnostics.absolute_fit import AbsoluteFit
from cogdiag.diagnostics.accuracy import Accuracy
from cogdiag.diagnostics.agreement import Agreement
from cogdiag.diagnostics.baselines import Baselines
from cogdiag.diagnostics.dif import DIF
from cogdiag.diagnostics.group_prevalence import GroupComparison
from cogdiag.diagnostics.item_fit import ItemFit
from cogdiag.diagnostics.item_selection import ItemSelection
from cogdiag.diagnostics.likelihood_ratio import LRTest
from cogdiag.diagnostics.person_fit import PersonFit
from cogdiag.diagnostics.q_check import QCheck
from cogdiag.diagnostics.q_validation import QValidation
from cogdiag.diagnostics.residuals import Residuals
from cogdiag.diagnostics.standard_errors import StandardErrors
from cogdiag.results.fit import Fit
from cogdiag.workflows.analysis import advice, findings
from cogdiag.workflows.analysis.absent import Absent, present
from cogdiag.workflows.analysis.candidates import Candidates
from cogdiag.workflows.analysis.higher_order import HigherOrderTrial
from cogdiag.workflows.analysis.options import Options

_BULLET = TextWrapper(100, "- ", "  ", break_long_words=False, break_on_hyphens=False)


class BeforeDropping(NamedTuple):
    """The general model on all items. Its likelihood cannot be compared with the others'."""

    q_check: QCheck | Absent
    absolute_fit: AbsoluteFit | Absent
    residuals: Residuals | Absent


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Analysis:
    """The results of `cogdiag.analyze`.

    A step without a valid result is an `Absent`, which is false and has a ``reason``. A step that
    does not apply is None. Dictionaries are keyed by the models' titles, such as "G-DINA".

    Attributes
    ----------
    fits : dict of Fit
        The general model first; "Mixed" is the model chosen item by item. A higher-order fit,
        such as "Higher-order DINA", is among them only if it is recommended.
    recommended, chosen : str
        The model that the rule picks, and the one that classifies: the same unless you named one.
    comparison : DataFrame
        The information criteria. Those of the mix include its charge, in the column "search".
    higher_order : HigherOrderTrial or None
        The best item model under a higher-order structure, if one was tried.
    absolute_fit, residuals : dict
        For each model.
    accuracy : dict
        For the chosen model, that of the reported profiles. For any other, that of the profiles
        which its estimates give, judged by the reported probabilities.
    lr_tests, agreement : dict
        Of each model with the general one, at their estimates.
    q_check, q_validation, item_selection, dif, hierarchy_test
        Under the general model.
    baselines, standard_errors, item_fit, person_fit, groups
        Under the chosen model; `groups` without a higher-order trait that you did not ask for.
    dropped : tuple of str
    before_dropping : BeforeDropping or None
    inputs : tuple of Path
        The files that were read, which no output may replace.
    """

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
    q_validation: QValidation | Absent
    item_selection: ItemSelection | Absent
    dif: DIF | Absent | None
    hierarchy_test: LRTest | Absent | None
    standard_errors: StandardErrors | Absent
    item_fit: ItemFit | Absent
    person_fit: PersonFit | Absent
    groups: GroupComparison | Absent | None
    dropped: tuple[str, ...]
    before_dropping: BeforeDropping | None
    candidates: Candidates
    options: Options
    inputs: tuple[Path, ...]

    def __repr__(self) -> str:
        return f"<Analysis: N = {self.fit.n:,}, {', '.join(self.fits)}; chosen: {self.chosen}>"

    def __str__(self) -> str:
        table = self.comparison[["-2LL", "parameters", "search", "AIC", "BIC"]]
        table = table.assign(search=table["search"].replace(0, nan)).join(self.fit_indices)
        digits = {"p": 4, "RMSEA2": 4, "SRMSR": 4, "parameters": 0, "df": 0}
        shown = table.drop(columns=["lower", "upper"]).dropna(axis=1, how="all")
        formats = {name: f"{{:.{digits.get(name, 1)}f}}".format for name in shown}
        parts = [shown.to_string(formatters=formats, na_rep="-", index_names=False)]
        for title, sentences in {"Findings": self.findings, "To look into": self.advice}.items():
            lines = [_BULLET.fill(each) for each in sentences]
            parts += ["\n".join([title, *lines])] * bool(lines)
        return "\n\n".join([*parts, *(f"Note: {note}" for note in self.fit.responses.notes)])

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
    def as_reported(self) -> dict[str, Fit]:
        """The fits as the report's tables show them: all but the chosen one at their estimates."""
        return {name: fit if fit is self.fit else fit.plug_in for name, fit in self.fits.items()}

    @property
    def averages_models(self) -> bool:
        """Whether what is said about respondents allows for not knowing the item model."""
        drawn = self.fit.calibration.draws
        return drawn is not None and {each.name for each in drawn.model.item_models} == {"gdina"}

    @cached_property
    def respondents(self) -> pd.DataFrame:
        """Each respondent's probabilities, profile and flags."""
        return self.fit.respondents(self.options.method, self.options.cutoff)

    @cached_property
    def share_missing(self) -> float:
        """The share of responses that are missing, among the rows that count."""
        return float((self.fit.responses.scores[self.fit.sample.counted] < 0).mean())

    @cached_property
    def fit_indices(self) -> pd.DataFrame:
        """Per model: M2, df, p, RMSEA2 with its 90% interval (lower, upper), and SRMSR."""
        return fit_indices(self.absolute_fit).rename_axis("model")

    @cached_property
    def findings(self) -> tuple[str, ...]:
        """The main results, in plain sentences."""
        return tuple(findings.sentences(self))

    @cached_property
    def advice(self) -> tuple[str, ...]:
        """What to look into, in plain sentences."""
        return tuple(advice.sentences(self))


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
