"""Run the steps of an analysis, each by its public function."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar

from cogdiag import progress
from cogdiag.checks import ESTIMATORS, require_choice
from cogdiag.data import READING_KEYWORDS, QMatrix, Reading, Responses, as_qmatrix, as_responses
from cogdiag.diagnostics.absolute_fit import absolute_fit
from cogdiag.diagnostics.agreement import agreement
from cogdiag.diagnostics.baselines import baselines_of
from cogdiag.diagnostics.comparison import charged, compare
from cogdiag.diagnostics.dif import dif
from cogdiag.diagnostics.group_prevalence import compare_groups
from cogdiag.diagnostics.item_fit import item_fit
from cogdiag.diagnostics.item_selection import ItemSelection, select_item_models
from cogdiag.diagnostics.likelihood_ratio import LRTest, lr_test
from cogdiag.diagnostics.person_fit import person_fit
from cogdiag.diagnostics.q_check import QCheck, check_q
from cogdiag.diagnostics.q_validation import validate_q
from cogdiag.diagnostics.residuals import residuals
from cogdiag.diagnostics.standard_errors import standard_errors
from cogdiag.errors import CogdiagError, CogdiagWarning
from cogdiag.estimation.bayes import bayesian
from cogdiag.models.specify import ModelChoice
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import fit
from cogdiag.uncertainty.methods import REPLICATES
from cogdiag.workflows.analysis.absent import Absent, attempt, present
from cogdiag.workflows.analysis.candidates import MIX, SIX, Candidates, fit_all, raised, recommend
from cogdiag.workflows.analysis.classifying import (
    accuracy_beside,
    over_item_models,
    without_verdicts,
)
from cogdiag.workflows.analysis.dropping import Dropping
from cogdiag.workflows.analysis.higher_order import PREFIX, try_higher_order
from cogdiag.workflows.analysis.options import Options
from cogdiag.workflows.analysis.result import Analysis, BeforeDropping

_OWN_MIX = "Your mix"
_Result = TypeVar("_Result")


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
    **keywords: Any,
) -> Analysis:
    """Check the Q-matrix, compare the models, recommend one, and classify the respondents.

    The model with the lowest BIC is recommended. Unless a `structure` is given, the item models are
    also tried under a higher-order one. What is said about respondents allows for not knowing the
    item model, unless you name one. Suggested changes to the Q-matrix and items proposed for
    removal are reported, never applied.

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
    **keywords
        Any other keyword of `cogdiag.fit`, such as `groups`, `hierarchy`, `prior` or `seed`.

    Returns
    -------
    Analysis
        Print it, or pass it to `cogdiag.write_analysis`.

    Raises
    ------
    CogdiagError
        If the input is not valid, or the general model cannot be fitted.
    """
    options = Options(
        bootstrap,
        errors,
        q_method,
        q_cutoff,
        locked,
        selection_rule,
        selection_test,
        adjust,
        method,
        cutoff,
    )
    # Every model reads the keywords anew, which would find an iterator empty.
    keywords = {key: [*x] if isinstance(x, Iterator) else x for key, x in keywords.items()}
    reading = Reading.of(**{name: keywords.pop(name) for name in READING_KEYWORDS & {*keywords}})
    # The models are compared by their likelihoods; only the chosen one gets posterior means.
    estimator = keywords.pop("estimator", "ml")
    require_choice("estimator", estimator, ESTIMATORS)
    sources = responses, q, reading.key, keywords.get("fixed")
    inputs = tuple(Path(x).expanduser().resolve() for x in sources if isinstance(x, str | PathLike))
    whole_q = as_qmatrix(q, graded=keywords.pop("graded", None), reading=reading)
    whole = as_responses(responses, whole_q, reading=reading)
    dropping = Dropping.of(whole_q, drop)
    dropped, kept_q = dropping.items, whole_q.drop(dropping.items)
    candidates = Candidates.of(models, kept_q, keywords.get("max_order"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CogdiagWarning)  # they are among the advice
        results = _run(
            whole.select(kept_q.items) if dropped else whole,
            kept_q,
            candidates,
            dropping.by_item(model),
            replace(options, locked=dropping.locks(locked)),
            dropping.keywords(keywords),
            estimator,
        )
        before = _before(whole, whole_q, candidates, options, keywords) if dropped else None
    return Analysis(
        **results,
        dropped=dropped,
        before_dropping=before,
        candidates=candidates,
        options=options,
        inputs=inputs,
    )


def _run(
    data: Responses,
    q: QMatrix,
    candidates: Candidates,
    model: ModelChoice | None,
    options: Options,
    keywords: dict[str, Any],
    estimator: str,
) -> dict[str, Any]:
    q_check = _check(q, candidates, keywords)
    own = None if model is None else fit(data, q, model, **keywords)
    outcomes = fit_all(data, q, candidates, keywords)
    fits = present(outcomes)
    title = candidates.general.title
    fits[title], selection = _select(raised(fits[title], fits.values()), options)
    charges = {}
    if selection and _is_new(selection.fit, fits):
        fits[MIX], charges[MIX] = selection.fit, selection.charge
    trial = None if "structure" in keywords else attempt(try_higher_order, fits, charges)
    if own:
        chosen = own.model.title.replace(MIX, _OWN_MIX)
        fits.setdefault(chosen, own)
    if trial:
        charges[trial.title] = trial.charge
        if recommend(fits | {trial.title: trial.fit}, charges) == trial.title:
            fits[trial.title] = trial.fit
    late = (each for name, each in fits.items() if name not in outcomes and name != MIX)
    general = fits[title] = raised(fits[title], late)
    recommended = recommend(fits, charges)
    chosen = chosen if own else recommended
    if not own:
        fits[chosen] = over_item_models(fits[chosen], general)
    baselines = attempt(baselines_of, fits[chosen], chosen, charges.get(chosen, 0))
    if baselines and baselines.verdict == "no structure":
        fits[chosen] = without_verdicts(fits[chosen])
    general = fits[title]
    described = bayesian(fits[chosen]) if estimator == "bayes" else fits[chosen]
    reported, rule = fits | {chosen: described}, (options.method, options.cutoff)
    accuracies = {
        name: partial(accuracy_beside, f, described, *rule) for name, f in reported.items()
    }
    return {
        "fits": reported,
        "accuracy": _attempt_each("Accuracy", accuracies),
        "not_fitted": {name: each for name, each in outcomes.items() if name not in fits},
        "recommended": recommended,
        "chosen": chosen,
        "comparison": charged(compare(**fits), charges),
        "higher_order": trial,
        "baselines": baselines,
        "q_check": q_check,
        "item_selection": selection,
        **_on_general_model(general, options, keywords),
        **_on_every_model(fits, general, options),
        **_on_chosen_model(described, fits[chosen.removeprefix(PREFIX)], options),
    }


def _check(q: QMatrix, candidates: Candidates, keywords: Mapping[str, Any]) -> QCheck | Absent:
    hierarchy, levels = keywords.get("hierarchy"), keywords.get("levels")
    return attempt(check_q, q, candidates.general.name, hierarchy, levels=levels)


def _select(general: Fit, options: Options) -> tuple[Fit, ItemSelection | Absent]:
    """Choose item models. A mix above the general model shows that one a higher maximum."""
    while True:
        found = attempt(select_item_models, general, options.selection_rule, options.selection_test)
        if not found or (higher := raised(general, [found.fit])) is general:
            return general, found
        general = higher


def _is_new(mix: Fit, fits: Mapping[str, Fit]) -> bool:
    """Whether the mix is none of the fitted models, the items with one attribute aside."""

    def telling(each: Fit) -> list[object]:
        return [step.design.model for step in each.model.steps if len(step.attributes) > 1]

    return all(telling(mix) != telling(each) for each in fits.values())


def _on_general_model(general: Fit, options: Options, keywords: dict[str, Any]) -> dict[str, Any]:
    seed, count, model = general.settings.seed, options.bootstrap, general.model
    steps: dict[str, Any] = {
        "q_validation": partial(
            validate_q, general, options.q_method, options.q_cutoff, options.locked, count, seed
        ),
        "dif": model.groups and partial(dif, general),
        "hierarchy_test": model.classes.hierarchy
        and partial(_test_hierarchy, general, count, keywords),
    }
    return _attempt_each("Checking the items", steps)


def _test_hierarchy(general: Fit, count: int, keywords: dict[str, Any]) -> LRTest | Absent:
    if not count:
        return Absent(
            "The test of a hierarchy takes a bootstrap: ask for one with --bootstrap 199."
        )
    names = [each.name for each in general.model.item_models]
    others = {key: value for key, value in keywords.items() if key != "hierarchy"}
    free = fit(general.responses, general.model.q, names, **others)
    return lr_test(general, free, count, general.settings.seed)


def _on_every_model(fits: dict[str, Fit], general: Fit, options: Options) -> dict[str, Any]:
    def each(title: str, step: Callable[[Fit], object], but: Fit | None = None) -> dict[str, Any]:
        return _attempt_each(
            title, {name: partial(step, f) for name, f in fits.items() if f is not but}
        )

    rule = options.method, options.cutoff
    return {
        "absolute_fit": each("Absolute fit", absolute_fit),
        "residuals": each("Residuals", lambda f: residuals(f, options.adjust)),
        "lr_tests": each("LR tests", lambda f: _test(f, general, options.bootstrap), general),
        "agreement": each(
            "Agreement", lambda f: agreement(general.plug_in, f.plug_in, *rule), general
        ),
    }


def _test(small: Fit, general: Fit, count: int) -> LRTest | Absent:
    other_structure = small.model.structure_name != general.model.structure_name
    if other_structure and general.model.groups and not count:
        return Absent("With groups this test takes a bootstrap: ask for one with --bootstrap 199.")
    return lr_test(small, general, count, general.settings.seed)


def _on_chosen_model(chosen: Fit, without_trait: Fit, options: Options) -> dict[str, Any]:
    """A trait that was not asked for would spread one attribute's gap between groups over all."""
    seed, count = chosen.settings.seed, options.bootstrap or REPLICATES
    steps: dict[str, Any] = {
        "standard_errors": partial(
            standard_errors, chosen, options.errors, replicates=count, seed=seed
        ),
        "item_fit": partial(item_fit, chosen),
        "person_fit": partial(person_fit, chosen, seed),
        "groups": chosen.model.groups and partial(compare_groups, without_trait),
    }
    return _attempt_each("Describing the chosen model", steps)


def _attempt_each(
    title: str, steps: Mapping[str, Callable[[], _Result] | None]
) -> dict[str, _Result | Absent | None]:
    """Run the steps that apply; the others give None."""
    results = {}
    with progress.task(title, len(steps)) as advance:
        for name, step in steps.items():
            results[name] = attempt(step) if step else None
            advance(1)
    return results


def _before(
    data: Responses, q: QMatrix, candidates: Candidates, options: Options, keywords: dict[str, Any]
) -> BeforeDropping:
    q_check = _check(q, candidates, keywords)
    try:
        whole = fit(data, q, candidates.general.name, **keywords)
    except CogdiagError as error:  # which may be why the items were dropped
        return BeforeDropping(q_check, Absent(str(error)), Absent(str(error)))
    return BeforeDropping(
        q_check, attempt(absolute_fit, whole), attempt(residuals, whole, options.adjust)
    )
