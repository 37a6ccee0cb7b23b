"""Run the steps of an analysis, each by its public function."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar

from cogdiag import progress
from cogdiag.data import Reading, as_qmatrix, as_responses
from cogdiag.diagnostics.absolute_fit import absolute_fit
from cogdiag.diagnostics.agreement import agreement
from cogdiag.diagnostics.comparison import charged, compare
from cogdiag.diagnostics.likelihood_ratio import LRTest, lr_test
from cogdiag.diagnostics.q_check import QCheck, check_q
from cogdiag.diagnostics.residuals import residuals
from cogdiag.errors import CogdiagError, CogdiagWarning
from cogdiag.estimation.bayes import bayesian
from cogdiag.estimation.settings import Settings
from cogdiag.models.specify import ModelChoice, ModelOptions
from cogdiag.results.fit import Fit
from cogdiag.silencing import ignoring
from cogdiag.workflows.analysis.absent import Absent, attempt
from cogdiag.workflows.analysis.attributewise import steps as by_draws
from cogdiag.workflows.analysis.attributewise.result import TraitAnalysis
from cogdiag.workflows.analysis.candidates import SIX, Candidates
from cogdiag.workflows.analysis.choosing import choose
from cogdiag.workflows.analysis.classifying import (
    accuracy_beside,
)
from cogdiag.workflows.analysis.fitter import Fitter
from cogdiag.workflows.analysis.higher_order import PREFIX
from cogdiag.workflows.analysis.options import AnalysisOptions
from cogdiag.workflows.analysis.result import Analysis
from cogdiag.workflows.analysis.statistics import STATISTICS, Fitted, needs_bootstrap
from cogdiag.workflows.analysis.step_results import BeforeDropping

_Subject = TypeVar("_Subject")
_Result = TypeVar("_Result")
_Value = TypeVar("_Value", ModelOptions, Settings)


def analyze(
    responses: Any,
    q: Any,
    *,
    drop: str | Iterable[str | int] = (),
    models: str | Iterable[str] = SIX,
    model: ModelChoice | None = None,
    bootstrap: int = 0,
    errors: Literal["full", "items", "bootstrap"] = "full",
    q_method: Literal["evidence", "pvaf", "iterative", "wald"] = "evidence",
    q_cutoff: float | Literal["auto"] = 0.95,
    locked: Any = None,
    selection_rule: Literal["simpler", "largest_p"] = "simpler",
    selection_test: Literal["wald", "lr"] = "wald",
    adjust: Literal["holm", "bonferroni"] = "holm",
    method: Literal["eap", "map", "mle"] = "eap",
    cutoff: float = 0.5,
    full_report: bool = False,
    **keywords: Any,
) -> Analysis:
    """Check the Q-matrix, compare the models, recommend one, and classify the respondents.

    The model with the lowest BIC is recommended. Unless a `structure` is given, the item models are
    also tried under a higher-order one. What is said about respondents allows for not knowing the
    item model, unless you name one. Suggested changes to the Q-matrix and items proposed for
    removal are reported, never applied. Past 12 attributes, or for a sparse log, the models are
    higher-order, and are compared on held-out responses: the result is then a `TraitAnalysis`.

    Parameters
    ----------
    responses, q : DataFrame, array or path
        As in `cogdiag.fit`.
    drop : list of str
        Items to leave out. Absolute fit is then also given for all items.
    models : list of str
        The item models to compare. G-DINA is always one of them, unless LCDM takes its place.
    model : str, list or mapping, optional
        Classify with this model, as `cogdiag.fit` takes it, whichever is recommended.
    bootstrap : int
        Replicates for the LR tests, the Q-matrix suggestions and the test of a hierarchy.
    errors : {"full", "items", "bootstrap"}
        The `method` of `cogdiag.standard_errors`.
    q_method, q_cutoff, locked
        The `method`, `cutoff` and `locked` of `cogdiag.validate_q`.
    selection_rule, selection_test
        The `rule` and `test` of `cogdiag.select_item_models`.
    adjust : {"holm", "bonferroni"}
        As in `cogdiag.residuals`.
    method, cutoff
        As in `Fit.classify`.
    full_report : bool
        Tell of every statistic even for under 100 respondents. By default their findings and report
        leave out what so few cannot support; the results and the tables are the same.
    **keywords
        Any other keyword of `cogdiag.fit`, such as `groups`, `occasion`, `covariates` or `seed`.

    Returns
    -------
    Analysis
        Print it, or pass it to `cogdiag.write_analysis`.

    Raises
    ------
    CogdiagError
        If the input is not valid, or the general model cannot be fitted.
    """
    options = AnalysisOptions(
        drop=drop,
        models=models,
        model=model,
        bootstrap=bootstrap,
        errors=errors,
        q_method=q_method,
        q_cutoff=q_cutoff,
        locked=locked,
        selection_rule=selection_rule,
        selection_test=selection_test,
        adjust=adjust,
        method=method,
        cutoff=cutoff,
        full_report=full_report,
    )
    model_options, settings = _taken(ModelOptions, keywords), _taken(Settings, keywords)
    return run_analysis(responses, q, Reading.of(**keywords), model_options, settings, options)


def _taken(kind: type[_Value], keywords: dict[str, Any]) -> _Value:
    """A value of this kind, made of its own keywords, which are removed."""
    own = keywords.keys() & {field.name for field in fields(kind)}
    return kind(**{name: keywords.pop(name) for name in own})


def run_analysis(
    responses: Any,
    q: Any,
    reading: Reading,
    model_options: ModelOptions,
    settings: Settings,
    options: AnalysisOptions,
) -> Analysis:
    """`analyze`, with its keywords as values."""
    sources = responses, q, reading.key, model_options.fixed
    inputs = tuple(Path(x).expanduser().resolve() for x in sources if isinstance(x, str | PathLike))
    whole_q = as_qmatrix(q, graded=model_options.graded, reading=reading)
    data = as_responses(responses, whole_q, reading=reading)
    # The models are compared by their likelihoods; only the chosen one gets posterior means.
    whole = Fitter(data, whole_q, model_options, replace(settings, estimator="ml"))
    dropped = tuple(whole_q.items[at] for at in sorted(set(whole_q.find_items(options.drop))))
    fitter, on_kept = whole.without(dropped), options.without(whole_q, dropped)
    candidates = Candidates.of(options.models, fitter.q, model_options.max_order)
    with ignoring(CogdiagWarning):  # they are among the advice
        given: dict[str, Any] = {
            "q_check": _check(fitter, candidates),
            "dropped": dropped,
            "candidates": candidates,
            "options": options,
            "reading": reading,
            "model_options": model_options,
            "settings": settings,
            "inputs": inputs,
        }
        if by_draws.samples_attributes(fitter, candidates, on_kept):
            found = by_draws.results(fitter, candidates, on_kept)
            return TraitAnalysis(**found, **given, before_dropping=None)
        choice = choose(fitter, candidates, on_kept)
        fits, chosen = choice.fits, choice.chosen
        general, described = fits[candidates.general.title], fits[chosen]
        if settings.estimator == "bayes":
            described = bayesian(described)
        reported, rule = fits | {chosen: described}, (options.method, options.cutoff)
        reduced = {name: each for name, each in fits.items() if each is not general}
        run = Fitted(general, described, fits[chosen.removeprefix(PREFIX)], on_kept, fitter)
        statistics = {each.name: each for each in STATISTICS}
        return Analysis(
            fits=reported,
            not_fitted=choice.not_fitted,
            recommended=choice.recommended,
            chosen=chosen,
            comparison=charged(compare(**fits), choice.charges),
            higher_order=choice.higher_order,
            baselines=choice.baselines,
            item_selection=choice.item_selection,
            accuracy=_each("Accuracy", reported, lambda f: accuracy_beside(f, described, *rule)),
            absolute_fit=_each("Absolute fit", fits, absolute_fit),
            residuals=_each("Residuals", fits, lambda f: residuals(f, options.adjust)),
            lr_tests=_each("LR tests", reduced, lambda f: _test(f, general, options.bootstrap)),
            agreement=_each(
                "Agreement", reduced, lambda f: agreement(general.plug_in, f.plug_in, *rule)
            ),
            statistics=_each("Items and respondents", statistics, lambda each: each.compute(run)),
            before_dropping=_before(whole, candidates, options) if dropped else None,
            **given,
        )


def _check(fitter: Fitter, candidates: Candidates) -> QCheck | Absent:
    given = fitter.options
    return attempt(check_q, fitter.q, candidates.general.name, given.hierarchy, levels=given.levels)


def _test(small: Fit, general: Fit, count: int) -> LRTest | Absent:
    other_structure = small.model.structure_name != general.model.structure_name
    if other_structure and general.model.cohorts and not count:
        return needs_bootstrap("With groups this test")
    return lr_test(small, general, count, general.settings.seed)


def _each(
    title: str, subjects: Mapping[str, _Subject], step: Callable[[_Subject], _Result]
) -> dict[str, _Result | Absent]:
    """The step's result for each subject, or why it has none."""
    results = {}
    with progress.task(title, len(subjects)) as advance:
        for name, subject in subjects.items():
            results[name] = attempt(step, subject)
            advance(1)
    return results


def _before(whole: Fitter, candidates: Candidates, options: AnalysisOptions) -> BeforeDropping:
    q_check = _check(whole, candidates)
    try:
        general = whole.fit(candidates.general.name)
    except CogdiagError as error:  # which may be why the items were dropped
        absent = Absent(str(error))
        return BeforeDropping(whole.q, q_check, absent, absent, absent)
    fit, found = attempt(absolute_fit, general), attempt(residuals, general, options.adjust)
    return BeforeDropping(whole.q, q_check, general, fit, found)
