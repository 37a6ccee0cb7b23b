"""What the respondents' results rest on: more than the one model that was recommended."""

from dataclasses import replace
from typing import TypeVar

from cogdiag.diagnostics.accuracy import Accuracy, accuracy_of
from cogdiag.estimation.sampler import SampledModel
from cogdiag.models.items import ITEM_MODELS
from cogdiag.results.fit import Fit

_Fit = TypeVar("_Fit", bound=Fit)


def over_item_models(chosen: Fit, general: Fit, structure: str) -> Fit:
    """The chosen fit, with its mastery sampled under a model that contains all the candidates."""
    if any(each.sees_levels for each in chosen.model.item_models):
        return chosen  # G-DINA does not contain a model that sees levels
    model, anchors = general.sampled_model or SampledModel(general.model)
    saturated = replace(model.with_item_model(ITEM_MODELS["gdina"]), structure_name=structure)
    if (
        chosen is general
        and saturated.item_models == model.item_models
        and (structure == model.structure_name)
    ):
        return chosen
    return replace(chosen, sampled_model=SampledModel(saturated, anchors))


def without_verdicts(fit: _Fit) -> _Fit:
    """The fit of responses that look like noise. Its saved calibration gives no verdicts either."""
    return replace(fit, estimates=replace(fit.estimates, is_noise=True))


def accuracy_beside(fit: Fit, chosen: Fit, method: str, cutoff: float) -> Accuracy:
    """The accuracy of the reported profiles, or of those that another model's estimates give.

    Each model thinks well of its own profiles, so all are judged by the reported probabilities.
    """
    if fit is chosen:
        return accuracy_of(fit.assigned(method, cutoff), fit, method)
    judge = chosen if chosen.is_sampled else fit
    return accuracy_of(fit.plug_in.assigned(method, cutoff), judge, method)
