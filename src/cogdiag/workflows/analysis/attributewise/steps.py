"""Compare the item models on held-out responses, and classify under the general one."""

from dataclasses import replace
from typing import Any

from cogdiag.diagnostics.accuracy import accuracy
from cogdiag.diagnostics.attributewise.held_out import NO_STRUCTURE, HeldOut, Rival, held_out
from cogdiag.diagnostics.item_fit import item_fit
from cogdiag.diagnostics.q_validation import validate_q
from cogdiag.diagnostics.residuals import residuals
from cogdiag.errors import CogdiagError
from cogdiag.models.attributewise.choosing import attributewise
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.attributewise.structure import needs_classes
from cogdiag.models.specify import ModelChoice
from cogdiag.results.attributewise.fit import sampled_fit
from cogdiag.results.fitting import constrained, model_for
from cogdiag.workflows.analysis.absent import Absent, attempt
from cogdiag.workflows.analysis.candidates import Candidates
from cogdiag.workflows.analysis.classifying import without_verdicts
from cogdiag.workflows.analysis.fitter import Fitter
from cogdiag.workflows.analysis.options import AnalysisOptions
from cogdiag.workflows.analysis.statistics import STATISTICS


def samples_attributes(fitter: Fitter, candidates: Candidates, options: AnalysisOptions) -> bool:
    """Whether an analysis takes this way. Options that need the classes keep them, if they can."""
    if (model := _model(fitter, candidates.general.name)) is None:
        return False
    needs = {
        f"Classifying by {options.method.upper()}": options.method != "eap",
        "A bootstrap": options.bootstrap or options.errors == "bootstrap",
        f"The method {options.q_method}": options.q_method != "evidence",
    }
    if not (asked := [subject for subject, is_asked in needs.items() if is_asked]):
        return True
    plain = model_for(fitter.data, fitter.q, fitter.options)
    if fitter.options.traits is None and plain.is_listable:
        return False
    raise needs_classes(model.classes, asked[0])


def _model(fitter: Fitter, choice: ModelChoice) -> TraitModel | None:
    options = replace(fitter.options, model=choice)
    model = model_for(fitter.data, fitter.q, options)
    return attributewise(model, fitter.data, options, fitter.settings.plug_in)


def _rival(fitter: Fitter, choice: ModelChoice) -> Rival:
    model = _model(fitter, choice)
    assert model is not None
    return Rival(*constrained(model, fitter.options), fitter.data, fitter.settings)


def results(fitter: Fitter, candidates: Candidates, options: AnalysisOptions) -> dict[str, Any]:
    """The fields of a `TraitAnalysis` that its fits and statistics fill."""
    general = chosen = candidates.general.title
    rivals, not_fitted = {general: _rival(fitter, candidates.general.name)}, {}
    if options.model is not None:
        named = _rival(fitter, options.model)
        rivals[chosen := named.model.title] = named
    for model in candidates.reduced:
        try:
            rivals.setdefault(model.title, _rival(fitter, model.name))
        except CogdiagError as error:
            not_fitted[model.title] = Absent(str(error))
    compared, fit = held_out(rivals), sampled_fit(*rivals[chosen])
    best = compared.table.loc[list(rivals), "log_loss"].idxmin()
    if not compared.is_better(best, NO_STRUCTURE):
        fit = without_verdicts(fit)

    def absent(subject: str) -> Absent:
        return Absent(str(needs_classes(fit.model.classes, subject)))

    statistics: dict[str, Any] = dict.fromkeys(each.name for each in STATISTICS) | {
        "q_validation": attempt(validate_q, fit, locked=options.locked),
        "item_fit": attempt(item_fit, fit),
        "standard_errors": absent("The information matrix"),
        "person_fit": absent("Person fit"),
        "dif": absent("A test of DIF") if fit.model.groups else None,
    }
    return {
        "fits": {chosen: fit},
        "not_fitted": not_fitted,
        "recommended": _simplest_near(best, compared, rivals),
        "chosen": chosen,
        "held_out": compared,
        "comparison": compared.table,
        "higher_order": None,
        "baselines": absent("A baseline's BIC"),
        "item_selection": absent("Choosing each item's model"),
        "accuracy": {chosen: attempt(accuracy, fit, cutoff=options.cutoff)},
        "absolute_fit": {chosen: absent("M2")},
        "residuals": {chosen: attempt(residuals, fit, options.adjust)},
        "lr_tests": {},
        "agreement": {},
        "statistics": statistics,
    }


def _simplest_near(best: str, compared: HeldOut, rivals: dict[str, Rival]) -> str:
    """Of the models within a standard error of the best, that with the fewest parameters."""
    gaps = {name: compared.difference(name, best) for name in rivals}
    near = [name for name, (gap, error) in gaps.items() if not gap > error]
    return min(near, key=lambda name: (rivals[name].model.n_params, gaps[name]))
