"""From the candidates to the model that classifies."""

from collections.abc import Mapping
from typing import NamedTuple

from cogdiag.diagnostics.baselines import Baselines, baselines_of
from cogdiag.diagnostics.item_selection import ItemSelection, select_item_models
from cogdiag.interface import renaming
from cogdiag.models.structures import structure_name
from cogdiag.results.fit import Fit
from cogdiag.workflows.analysis.absent import Absent, attempt, present
from cogdiag.workflows.analysis.candidates import MIX, Candidates, fit_all, raised, recommend
from cogdiag.workflows.analysis.classifying import over_item_models, without_verdicts
from cogdiag.workflows.analysis.fitter import Fitter
from cogdiag.workflows.analysis.higher_order import HigherOrderTrial, try_higher_order
from cogdiag.workflows.analysis.options import AnalysisOptions

_OWN_MIX = "Your mix"


class Choice(NamedTuple):
    """The fields of an `Analysis` that bear on the choice, and each model's charge in BIC."""

    fits: dict[str, Fit]
    not_fitted: dict[str, Absent]
    charges: dict[str, float]
    recommended: str
    chosen: str
    item_selection: ItemSelection | Absent
    higher_order: HigherOrderTrial | Absent | None
    baselines: Baselines | Absent


def choose(fitter: Fitter, candidates: Candidates, options: AnalysisOptions) -> Choice:
    """Fit the candidates, a mix of them and a higher-order form, and pick one."""
    own = None if options.model is None else fitter.fit(options.model)
    outcomes = fit_all(fitter, candidates)
    fits = present(outcomes)
    title = candidates.general.title
    fits[title], selection = _select(raised(fits[title], fits.values()), options)
    charges = {}
    if selection and _is_new(selection.fit, fits):
        fits[MIX], charges[MIX] = selection.fit, selection.charge
    trial = attempt(try_higher_order, fits, charges) if fitter.options.structure is None else None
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
        # Under its prior the sampler supports a saturated structure with any number of respondents.
        structure = structure_name(fitter.options.structure or "saturated")
        fits[chosen] = over_item_models(fits[chosen], general, structure)
    baselines = attempt(baselines_of, fits[chosen], chosen, charges.get(chosen, 0))
    if baselines and baselines.verdict == "no structure":
        fits[chosen] = without_verdicts(fits[chosen])
    not_fitted = {
        name: each
        for name, each in outcomes.items()
        if isinstance(each, Absent) and name not in fits
    }
    return Choice(fits, not_fitted, charges, recommended, chosen, selection, trial, baselines)


def _select(general: Fit, options: AnalysisOptions) -> tuple[Fit, ItemSelection | Absent]:
    """Choose item models. A mix above the general model shows that one a higher maximum."""
    while True:
        with renaming(test="selection_test"):
            found = attempt(
                select_item_models, general, options.selection_rule, options.selection_test
            )
        if not found or (higher := raised(general, [found.fit])) is general:
            return general, found
        general = higher


def _is_new(mix: Fit, fits: Mapping[str, Fit]) -> bool:
    """Whether the mix is none of the fitted models, the items with one attribute aside."""

    def telling(each: Fit) -> list[object]:
        return [step.design.model for step in each.model.steps if len(step.attributes) > 1]

    return all(telling(mix) != telling(each) for each in fits.values())
