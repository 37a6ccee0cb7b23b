"""Everything that an analysis found."""

from collections.abc import Iterator
from functools import cached_property
from math import nan
from typing import Any

import pandas as pd

from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.workflows.analysis import advice, findings
from cogdiag.workflows.analysis.record import recorded_options
from cogdiag.workflows.analysis.statistics import with_results
from cogdiag.workflows.analysis.step_results import StepResults
from cogdiag.workflows.bullets import bulleted

_DECIMALS = {"p": 4, "RMSEA2": 4, "SRMSR": 4, "parameters": 0, "df": 0}


class Analysis(StepResults, Result):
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
    q_check, item_selection
        Under the general model.
    baselines
        Under the chosen model.
    statistics : dict
        The other statistics by name. These are attributes too: `q_validation`, `dif` and
        `hierarchy_test`, under the general model; `standard_errors`, `item_fit`, `person_fit` and
        `groups`, under the chosen one. A repeated test has `prevalence_by_occasion`, `growth`,
        `transitions`, `drift`, and `growth_differences` in place of `groups`. Covariates give
        `regression`.
    occasions, cohorts : tuple of str
        The names of the occasions, and of the groups of different people.
    is_class_sized : bool
        Whether the findings and the report leave out what under 100 respondents cannot support.
    dropped : tuple of str
    before_dropping : BeforeDropping or None
    reading, model_options, settings, options
        The keywords that were given: how to read, the model, how to estimate, and the steps.
    inputs : tuple of Path
        The files that were read, which no output may replace.
    """

    @cached_property
    def findings(self) -> tuple[str, ...]:
        """The main results, in plain sentences."""
        return tuple(findings.sentences(self))

    @cached_property
    def advice(self) -> tuple[str, ...]:
        """What to look into, in plain sentences."""
        return tuple(advice.sentences(self))

    def _parts(self) -> Iterator[Part]:
        title = f"Analysis of {self.fit.n:,} respondents and {len(self.fit.model.q.items):,} items"
        if self.occasions:
            title += (
                f", on {len(self.occasions)} occasions ({self.fit.sample.n:,} sittings: one "
                "respondent at one occasion)"
            )
        yield title
        if not self.is_class_sized:
            yield ShownTable(self._overview())
        for title, sentences in {"Findings": self.findings, "To look into": self.advice}.items():
            if sentences:
                yield bulleted(title, sentences)
        yield Exported(
            "comparison",
            "dropped",
            "occasions",
            "recommended",
            "chosen",
            "findings",
            "advice",
            n=self.fit.n,
            baselines=self.baselines or None,
            settings=lambda: recorded_options(self),
            fits=lambda: self.as_reported,
            statistics=self._exported_statistics,
        )
        yield Notes(self.fit.responses.notes)

    def _exported_statistics(self) -> dict[str, Any]:
        """The single values of the registered statistics; results.json has their tables apart."""
        exported = {}
        for statistic, result in with_results(self.statistics):
            if statistic.heading:
                tables = {part.key for part in result._parts() if isinstance(part, ShownTable)}
                values = result.to_dict().items()
                exported[statistic.name] = {key: each for key, each in values if key not in tables}
        return exported

    def _overview(self) -> pd.DataFrame:
        table = self.comparison[["-2LL", "parameters", "search", "AIC", "BIC"]]
        table = table.assign(search=table["search"].replace(0, nan)).join(self.fit_indices)
        shown = table.drop(columns=["lower", "upper"]).dropna(axis=1, how="all")
        for name in shown:
            decimals = _DECIMALS.get(name, 1)
            shown[name] = shown[name].map(f"{{:.{decimals}f}}".format, na_action="ignore")
        return shown
