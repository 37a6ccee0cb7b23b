"""Responses that were only scored, as a sample of a population of their own."""

from dataclasses import replace

from cogdiag.errors import InputError, UnavailableError
from cogdiag.estimation.fixing import with_fixed, with_uncertain_anchors
from cogdiag.estimation.sampler import SampledModel
from cogdiag.models.groups import AVERAGE, groups_with_responses
from cogdiag.models.persons.building import for_persons
from cogdiag.models.persons.model import PersonModel
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import estimate


def with_own_class_proportions(fit: Fit) -> Fit:
    """An estimated fit as it is; a scored one with its items fixed, and its classes estimated.

    Scoring takes the class proportions from the calibration's sample. That is fair to each
    respondent, but would pull statements about a new population towards the old one.
    """
    if fit.convergence is not None:
        return fit
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    model = fit.model
    if isinstance(model, PersonModel):  # these responses may have other occasions, or none
        model = model.plain(groups=model.cohorts)
    if AVERAGE in model.groups:  # each new group gets proportions of its own
        groups = tuple(groups_with_responses(fit.responses))
        model = replace(model, groups=groups if len(groups) > 1 else ())
    try:
        model = for_persons(model, fit.responses, "auto", forgetting=True)
        settings = replace(fit.settings, starts=1)
        found = estimate(with_fixed(model, fit.estimates), fit.responses, settings)
    except InputError as error:
        raise UnavailableError(
            f"The class proportions of these respondents cannot be estimated. {error}"
        ) from None
    if fit.draws is None:
        return found
    return replace(found, sampled_model=SampledModel(*with_uncertain_anchors(model, fit.draws)))
