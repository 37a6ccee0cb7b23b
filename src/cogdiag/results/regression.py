"""The effects of covariates, as the log odds of an ordinary logistic regression.

The model has covariates act on the profiles, where an attribute's slope holds the other attributes
fixed. What is reported is the logistic regression of each attribute alone that the model implies.
"""

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats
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
from cogdiag.uncertainty.person_estimates import by_delta_method, from_sampler
from cogdiag.uncertainty.reasons import NOT_IDENTIFIED, ON_BOUND
from cogdiag.uncertainty.sampling_design import has_design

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

    found = from_sampler(fit, effects) if fit.mixing else by_delta_method(fit, effects)
    table, errors = _labels(model), found.covariance.errors()
    if not (fit.mixing or has_design(fit)):
        errors = errors * np.sqrt(_inversion_correction(fit, model))
    is_open = _is_open(fit, table)
    table = table.drop(columns="groups")
    sds = table["term"].map(dict(zip(regressors.terms, regressors.sds, strict=True)))
    # An intercept is at zero covariates, which may lie far from any that occur.
    reach = 1 + np.abs(regressors.means / regressors.sds).sum()
    is_vague = ~(errors * sds.fillna(1 / reach).to_numpy(float) <= _MOST_ERROR)
    blocks = _standardised(model.structure, model.structure.parts(fit.estimates.structure_params))
    is_extreme = np.abs(np.concatenate([each.ravel() for each in blocks])) > MOST_SLOPE - 0.01
    is_held = (errors == 0) | is_extreme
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
    shares = structure.tilted(parts.first, parts.slopes, strata).shares[
        :, transitions.display_order
    ]
    design = np.hstack([strata.membership.T, strata.covariates[:, 0]])
    blocks = [_logistic(design, shares * strata.weights[:, None], strata.weights[:, None])]
    if structure.n_occasions == 1:
        return blocks
    assert isinstance(transitions, ByAttribute)
    if transitions.prerequisites.any():
        gain, keep = _whatever_the_prerequisites(structure, parts)
    else:  # the same regressions are then the model's own
        rates, slopes = transitions.split(parts.moves)
        intercepts = logit(rates).reshape(-1, *slopes.shape[:2]).transpose(1, 2, 0)
        by_kind = np.concatenate([intercepts, slopes], axis=2)[transitions.display_order]
        gain, keep = by_kind[:, 0], by_kind[:, -1]
    return [*blocks, gain, -keep] if transitions.forgetting else [*blocks, gain]


def _whatever_the_prerequisites(structure: PersonStructure, parts: Parts) -> tuple[Floats, Floats]:
    """The regressions of gaining and of keeping. The model's own are among those who can."""
    strata, n_intervals = structure.strata, structure.n_occasions - 1
    proportions, gains = structure.course(parts).by_stratum
    sizes = strata.by_group(strata.weights)[strata.groups, None, None]
    had = sizes * proportions @ structure.classes.reaching()
    lacked = strata.weights[:, None, None] - had
    gains = sizes * gains[..., structure.transitions.display_order]
    covariates = strata.covariates[:, 1:].reshape(len(strata) * n_intervals, -1)
    design = np.hstack([np.kron(strata.membership.T, np.eye(n_intervals)), covariates])
    gain, keep = (
        _logistic(design, passed.reshape(len(design), -1), tried[:, :-1].reshape(len(design), -1))
        for passed, tried in ((gains, lacked), (had[:, 1:] - gains, had))
    )
    return gain, keep


def _logistic(design: Floats, passed: Floats, tried: Floats) -> Floats:
    """Columns of `passed` x the coefficients of their logistic regressions."""
    tried = tried.T.clip(min=0)
    passed = passed.T.clip(1e-12 * tried, (1 - 1e-12) * tried)
    effects = np.zeros((len(passed), design.shape[1]))
    for _ in range(_MOST_NEWTON_STEPS):
        fitted = expit(effects @ design.T)
        information = (design.T * (tried * fitted * (1 - fitted))[:, None]) @ design
        gradient = (passed - tried * fitted) @ design
        step = np.linalg.solve(information + 1e-12 * np.eye(design.shape[1]), gradient[..., None])
        effects += step[..., 0].clip(-2, 2)
        if np.abs(step).max() < 1e-9:
            break
    return effects


def _unstandardised(effects: Floats, regressors: Regressors) -> Floats:
    intercepts, slopes = np.hsplit(effects, [-len(regressors.terms)])
    slopes = slopes / regressors.sds
    return np.hstack([intercepts - (slopes @ regressors.means)[:, None], slopes])


def _labels(model: PersonModel) -> pd.DataFrame:
    """Outcome, attribute and term; and for an intercept, those of `model.groups` that it is of."""
    firsts = range(0, model.n_groups, model.n_occasions)
    outcomes = {"mastery": dict(zip(model.cohorts or [""], ([at] for at in firsts), strict=True))}
    if model.occasions:
        ends = {name: [at - 1, at] for at, name in enumerate(model.groups) if at not in firsts}
        outcomes["gain"] = ends
        if model.forgetting:
            outcomes["loss"] = ends
    rows = []
    for outcome, places in outcomes.items():
        terms = [
            (f"intercept [{name}]" if len(places) > 1 else "intercept", groups)
            for name, groups in places.items()
        ]
        terms += [(term, []) for term in model.terms]
        rows += [(outcome, name, *term) for name in level_labels(model) for term in terms]
    return pd.DataFrame(rows, columns=["outcome", "attribute", "term", "groups"])


def _is_open(fit: Solution, labels: pd.DataFrame) -> Flags:
    """Where the items leave the attribute open, or an intercept is of an empty occasion."""
    in_groups = (
        open_in_groups(fit.model, fit.identification, fit.class_sizes) | fit.estimates.is_noise
    )
    by_attribute = in_groups[:, level_labels(fit.model).get_indexer(labels["attribute"])]
    is_empty = [not fit.group_sizes[groups].all() for groups in labels["groups"]]
    return np.asarray(by_attribute.any(axis=0) | np.array(is_empty))
