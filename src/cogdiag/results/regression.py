"""The effects of covariates, as the log odds of an ordinary logistic regression.

The model has covariates act on the profiles, where an attribute's slope holds the other attributes
fixed. What is reported is the logistic regression of each attribute alone that the model implies.
"""

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.errors import UnavailableError
from cogdiag.estimation.solution import Solution
from cogdiag.interface import option
from cogdiag.likelihood.undetermined import open_in_groups
from cogdiag.models.links import expit, logit
from cogdiag.models.persons.by_attribute import ByAttribute
from cogdiag.models.persons.model import PersonModel, Regressors
from cogdiag.models.persons.newton import MOST_SLOPE
from cogdiag.models.persons.structure import Parts, PersonStructure
from cogdiag.models.tables import level_labels
from cogdiag.results.growth import LEFT_OPEN
from cogdiag.uncertainty.person_estimates import by_delta_method, from_chains
from cogdiag.uncertainty.reasons import NOT_IDENTIFIED, ON_BOUND

# In log odds, for a covariate's standard deviation: the responses then say nothing of the effect.
_MOST_ERROR = 10.0
_MOST_NEWTON_STEPS = 50
# In samples so small that it would be less, errors are better left too large.
_LEAST_CORRECTION = 0.8


def regression(fit: Solution) -> pd.DataFrame:
    """The table of `Fit.regression`."""
    model = fit.model
    if not (isinstance(model, PersonModel) and model.regressors):
        raise UnavailableError(f"A regression needs a fit with {option('covariates')}.")
    regressors = model.regressors

    def effects(structure: PersonStructure, parts: Parts) -> Floats:
        blocks = _standardised(structure, parts)
        return np.concatenate([_unstandardised(each, regressors).ravel() for each in blocks])

    found = from_chains(fit.chains, effects) if fit.mixing else by_delta_method(fit, effects)
    table, errors = _labels(model), found.covariance.errors()
    if not fit.mixing:
        errors = errors * np.sqrt(_inversion_correction(fit, model))
    in_groups = open_in_groups(model, fit.identification, fit.class_sizes) | fit.estimates.is_noise
    is_open = in_groups[:, level_labels(model).get_indexer(table["attribute"])].any(axis=0)
    sds = table["term"].map(dict(zip(regressors.terms, regressors.sds, strict=True)))
    # An intercept is at zero covariates, which may lie far from any that occur.
    reach = 1 + np.abs(regressors.means / regressors.sds).sum()
    is_vague = ~(errors * sds.fillna(1 / reach).to_numpy(float) <= _MOST_ERROR)
    is_held = (errors == 0) | (
        np.abs(found.values) * sds.fillna(0).to_numpy(float) > MOST_SLOPE - 0.01
    )
    reasons = np.select(
        [is_open, is_vague, is_held], [LEFT_OPEN, found.reason or NOT_IDENTIFIED, ON_BOUND], ""
    )
    estimates = np.where(is_open | is_held, np.nan, found.values)
    errors = np.where(reasons == "", errors, np.nan)
    margins, p = (
        found.covariance.critical_value * errors,
        found.covariance.p_values(estimates / errors),
    )
    return table.assign(
        **log_odds_columns(estimates, errors, margins, p), reason=reasons.astype(object)
    )


def _inversion_correction(fit: Solution, model: PersonModel) -> float:
    """The inverse of a sum of N products of p gradients is too large by about N / (N - p).

    Class proportions are not counted, as few persons bear on each.
    """
    n_params = model.n_params - model.structure.first.n_params
    return max(1 - n_params / fit.n, _LEAST_CORRECTION)


def log_odds_columns(
    estimates: Floats, errors: Floats, margins: Floats, p: Floats
) -> dict[str, Floats]:
    """Log odds with their intervals, and the same as odds ratios."""
    lower, upper = estimates - margins, estimates + margins
    with np.errstate(over="ignore"):  # a covariate in tiny units
        ratios = np.exp([estimates, lower, upper])
    columns = {"estimate": estimates, "se": errors, "lower": lower, "upper": upper, "p": p}
    return columns | dict(
        zip(("odds_ratio", "odds_ratio_lower", "odds_ratio_upper"), ratios, strict=True)
    )


def _standardised(structure: PersonStructure, parts: Parts) -> list[Floats]:
    """For mastery, gain and loss: levels x the intercepts and then the slopes."""
    strata, transitions = structure.strata, structure.transitions
    shares = structure.initial(parts.first, parts.slopes, strata) @ structure.classes.reaching()
    design = np.hstack([strata.membership.T, strata.covariates[:, 0]])
    blocks = [_logistic(design, shares.clip(1e-12, 1 - 1e-12), strata.weights)]
    if structure.n_occasions > 1:
        assert isinstance(transitions, ByAttribute)
        rates, slopes = transitions.split(parts.moves)
        intercepts = logit(rates).reshape(-1, *slopes.shape[:2]).transpose(1, 2, 0)
        by_kind = np.concatenate([intercepts, slopes], axis=2)[transitions.display_order]
        blocks.append(by_kind[:, 0])
        if transitions.forgetting:
            blocks.append(-by_kind[:, 1])
    return blocks


def _logistic(design: Floats, shares: Floats, weights: Floats) -> Floats:
    """Columns of `shares` x the coefficients of their weighted logistic regressions."""
    weighted = design.T * weights
    effects = np.zeros((shares.shape[1], design.shape[1]))
    for _ in range(_MOST_NEWTON_STEPS):
        fitted = expit(effects @ design.T)
        information = (weighted * (fitted * (1 - fitted))[:, None]) @ design
        gradient = (shares.T - fitted) @ weighted.T
        step = np.linalg.solve(information + 1e-12 * np.eye(len(weighted)), gradient[..., None])
        effects += step[..., 0]
        if np.abs(step).max() < 1e-9:
            break
    return effects


def _unstandardised(effects: Floats, regressors: Regressors) -> Floats:
    intercepts, slopes = np.hsplit(effects, [-len(regressors.terms)])
    slopes = slopes / regressors.sds
    return np.hstack([intercepts - (slopes @ regressors.means)[:, None], slopes])


def _labels(model: PersonModel) -> pd.DataFrame:
    outcomes = {"mastery": list(model.cohorts)}
    if model.occasions:
        ends = [name for at, name in enumerate(model.groups) if at % model.n_occasions]
        outcomes["gain"] = ends
        if model.forgetting:
            outcomes["loss"] = ends
    rows = []
    for outcome, places in outcomes.items():
        intercepts = (
            [f"intercept [{name}]" for name in places] if len(places) > 1 else ["intercept"]
        )
        terms = [*intercepts, *model.terms]
        rows += [(outcome, name, term) for name in level_labels(model) for term in terms]
    return pd.DataFrame(rows, columns=["outcome", "attribute", "term"])
