"""The statistics that an analysis computes once its models are fitted.

To add one, write a function from a fit to a `Result` in a file of its own, and list it in
`STATISTICS` with a heading. What the result prints becomes a section of the report. Its tables
that have a key go into tables/, the workbook and results.json, which also has its exported values.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from cogdiag.data import QMatrix
from cogdiag.diagnostics.dif import DIF, dif
from cogdiag.diagnostics.distractors import distractors
from cogdiag.diagnostics.drift import drift
from cogdiag.diagnostics.group_prevalence import GroupComparison, compare_groups
from cogdiag.diagnostics.growth_differences import compare_growth
from cogdiag.diagnostics.item_fit import item_fit
from cogdiag.diagnostics.likelihood_ratio import LRTest, lr_test
from cogdiag.diagnostics.person_fit import person_fit
from cogdiag.diagnostics.prerequisites import Prerequisites, discover_hierarchy
from cogdiag.diagnostics.q_validation import QValidation, validate_q
from cogdiag.diagnostics.standard_errors import StandardErrors, standard_errors
from cogdiag.diagnostics.strategy_use import strategy_use
from cogdiag.diagnostics.wald import holm
from cogdiag.interface import option, renaming
from cogdiag.results.fit import Fit
from cogdiag.results.growth import prevalence_by_occasion
from cogdiag.uncertainty.methods import REPLICATES
from cogdiag.workflows.analysis import change, effects
from cogdiag.workflows.analysis.absent import Absent, attempt
from cogdiag.workflows.analysis.fitter import Fitter
from cogdiag.workflows.analysis.options import AnalysisOptions

_MOST_TO_ORDER = 8  # attributes; seeking prerequisites among ten takes half a minute


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a statistic can be computed from.

    Attributes
    ----------
    general, chosen : Fit
        The model that the others are tested against, and the one that classifies.
    without_trait : Fit
        The chosen one without a higher-order trait that was not asked for, which would carry one
        attribute's gap between groups over to all.
    """

    general: Fit
    chosen: Fit
    without_trait: Fit
    options: AnalysisOptions
    fitter: Fitter

    @property
    def seed(self) -> int:
        """The seed of everything random."""
        return self.fitter.settings.seed

    @property
    def grouped(self) -> bool:
        """Whether there are groups of different people to compare."""
        return bool(self.general.model.cohorts)

    @property
    def repeated(self) -> bool:
        """Whether the test was taken on several occasions."""
        return bool(self.general.model.occasions)


def _nothing(result: Any) -> Iterable[str]:
    return ()


@dataclass(frozen=True)
class Statistic:
    """One step of an analysis.

    Attributes
    ----------
    name : str
        Its key in `Analysis.statistics` and results.json, and the start of its tables' names.
    compute : callable
        It gives None where the statistic does not apply, and raises `UnavailableError` where
        there is no valid value.
    heading : str or None
        Of its section of the report; None if reporting/sections lays it out by hand.
    findings, advice : callable
        From the result to sentences for the top of the report.
    """

    name: str
    compute: Callable[[Fitted], Any]
    heading: str | None = None
    findings: Callable[[Any], Iterable[str]] = _nothing
    advice: Callable[[Any], Iterable[str]] = _nothing


def with_results(results: Mapping[str, Any]) -> Iterator[tuple[Statistic, Any]]:
    """Each statistic that has a valid result, and that result."""
    for statistic in STATISTICS:
        if not isinstance(result := results.get(statistic.name), Absent | None):
            yield statistic, result


def needs_bootstrap(subject: str) -> Absent:
    """Why a test was not made."""
    return Absent(f"{subject} takes a bootstrap: ask for one with {option('bootstrap', 199)}.")


def _q_validation(run: Fitted) -> QValidation:
    how = run.options
    with renaming(method="q_method"):
        return validate_q(
            run.general, how.q_method, how.q_cutoff, how.locked, how.bootstrap, run.seed
        )


def _hierarchy_test(run: Fitted) -> LRTest | Absent | None:
    model = run.general.model
    if not model.classes.hierarchy:
        return None
    if not run.options.bootstrap:
        return needs_bootstrap("The test of a hierarchy")
    options = replace(run.fitter.options, hierarchy=None, structure=model.structure_name)
    free = replace(run.fitter, options=options)
    names = [each.name for each in model.item_models]
    return lr_test(run.general, free.fit(names), run.options.bootstrap, run.seed)


def _prerequisites(run: Fitted) -> Prerequisites | None:
    """Nobody asked for a hierarchy, so it appears only where the responses suggest one."""
    if run.chosen.estimates.is_noise or len(run.general.model.q.attributes) > _MOST_TO_ORDER:
        return None
    found = attempt(discover_hierarchy, run.general)
    return found if found and (found.hierarchy or found.possible) else None


def _prerequisite_findings(found: Prerequisites) -> Iterator[str]:
    yield f"{found.headline} If the content calls for it, fit it with {option('hierarchy')}."


def _standard_errors(run: Fitted) -> StandardErrors:
    count = run.options.bootstrap or REPLICATES
    with renaming(method="errors"):
        return standard_errors(run.chosen, run.options.errors, replicates=count, seed=run.seed)


def _groups(run: Fitted) -> GroupComparison | None:
    """Those of a repeated test are compared by their growth."""
    return compare_groups(run.without_trait) if run.grouped and not run.repeated else None


def _drift(run: Fitted) -> DIF | None:
    return drift(run.general) if run.repeated else None


_NOISE = Absent("The responses show no structure, so they tell nothing of anyone's mastery.")


def _of_change(compute: Callable[[Fit], Any], *, groups: bool = False) -> Callable[[Fitted], Any]:
    """A step for repeated tests; with `groups`, for those that have groups."""

    def step(run: Fitted) -> Any:
        if not run.repeated or (groups and not run.grouped):
            return None
        return _NOISE if run.chosen.estimates.is_noise else compute(run.chosen)

    return step


def _if_any(
    items: Callable[[QMatrix], Mapping[str, Any]], compute: Callable[[Fit], Any]
) -> Callable[[Fitted], Any]:
    """A step for tests that have items of some kind."""

    def step(run: Fitted) -> Any:
        if not items(run.chosen.model.q):
            return None
        return _NOISE if run.chosen.estimates.is_noise else compute(run.chosen)

    return step


def _regression(run: Fitted) -> pd.DataFrame | Absent | None:
    if not run.chosen.model.structure.covariates:
        return None
    if run.chosen.estimates.is_noise:
        return _NOISE
    return _adjusted(run.chosen.regression, effects.slopes(run.chosen.regression))


def _adjusted(table: pd.DataFrame, family: pd.DataFrame) -> pd.DataFrame:
    """The table with Holm's p-values for these of its rows."""
    table, adjusted = table.copy(), pd.Series(holm(family["p"].to_numpy()), family.index)
    table.insert(list(table.columns).index("p") + 1, "adjusted_p", adjusted)
    return table


STATISTICS = [
    Statistic("q_validation", _q_validation),
    Statistic("dif", lambda run: dif(run.general) if run.grouped else None),
    Statistic("hierarchy_test", _hierarchy_test),
    Statistic("prerequisites", _prerequisites, "Prerequisites", _prerequisite_findings),
    Statistic(
        "distractors",
        _if_any(lambda q: q.options, distractors),
        "Wrong options",
        findings=lambda found: [found.headline],
        advice=lambda found: found.doubts,
    ),
    Statistic("strategies", _if_any(lambda q: q.strategies, strategy_use), "Strategies"),
    Statistic("standard_errors", _standard_errors),
    Statistic("item_fit", lambda run: item_fit(run.chosen)),
    Statistic("person_fit", lambda run: person_fit(run.chosen, run.seed)),
    Statistic("groups", _groups),
    Statistic("prevalence_by_occasion", _of_change(prevalence_by_occasion)),
    Statistic(
        "growth",
        _of_change(lambda fit: _adjusted(fit.growth, fit.growth)),
        findings=change.growth_findings,
    ),
    Statistic("transitions", _of_change(lambda fit: fit.transitions)),
    Statistic(
        "growth_differences",
        _of_change(compare_growth, groups=True),
        findings=change.difference_findings,
    ),
    Statistic("drift", _drift, findings=change.drift_findings),
    Statistic("regression", _regression, findings=effects.findings),
]
