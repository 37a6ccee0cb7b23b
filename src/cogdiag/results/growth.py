"""What changed between occasions: in each group, and for each person."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats
from cogdiag.errors import UnavailableError
from cogdiag.estimation.solution import Solution
from cogdiag.interface import option
from cogdiag.likelihood.person_posterior import PersonPosterior
from cogdiag.likelihood.undetermined import open_in_groups
from cogdiag.models.persons.building import ABSENT
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.persons.structure import Parts, PersonStructure
from cogdiag.models.tables import group_labels, level_labels
from cogdiag.results.respondents import undetermined_flags
from cogdiag.uncertainty.covariance import Covariance
from cogdiag.uncertainty.person_estimates import (
    Estimates,
    Function,
    by_delta_method,
    from_sampler,
)
from cogdiag.uncertainty.prevalence_intervals import interval
from cogdiag.uncertainty.reasons import NOT_IDENTIFIED, ON_BOUND, intervals

LEFT_OPEN = "the responses leave it open"
_NEAR_BOUND = 1e-5
_LEAST_MOVERS = 0.5


class Growth(NamedTuple):
    """The table of growth, by attribute, group and period, and the covariance of its rows."""

    table: pd.DataFrame
    covariance: Covariance


def repeated(fit: Solution) -> PersonModel:
    """The fit's model, if it has occasions."""
    if not (isinstance(fit.model, PersonModel) and fit.model.occasions):
        raise UnavailableError(f"This needs a repeated test: fit it with {option('occasion')}.")
    return fit.model


def growth(fit: Solution) -> Growth:
    """The change in prevalence over each interval, and from the first occasion to the last."""
    model = repeated(fit)
    periods = list(pairwise(range(model.n_occasions)))
    if model.n_occasions > 2:
        periods.append((0, model.n_occasions - 1))
    begins, ends = np.array(periods).T
    places = np.arange(model.n_groups * len(model.classes.level_columns)).reshape(
        -1, model.n_occasions
    )
    before, after = places[:, begins].ravel(), places[:, ends].ravel()

    def changes_and_prevalences(structure: PersonStructure, parts: Parts) -> Floats:
        shares = _prevalences(structure, parts)
        return np.append(shares[after] - shares[before], shares)

    found = _estimated(fit, changes_and_prevalences)
    covariance = found.covariance[: len(before)]
    shares = np.where(_is_open(fit), np.nan, found.values[len(before) :])
    change, errors = shares[after] - shares[before], covariance.errors()
    # Where the estimates have nobody change, what is left of an error is less than one person.
    is_held = errors * fit.group_sizes[after % model.n_groups] < _LEAST_MOVERS
    causes = [np.isnan(change), ~(errors <= 1), is_held & (found.draws is None)]
    reasons = np.select(causes, [LEFT_OPEN, found.reason or NOT_IDENTIFIED, ON_BOUND], "")
    errors = np.where(reasons == "", errors, np.nan)
    margin = covariance.critical_value * errors
    # Without forgetting the model cannot but grow, so no growth is no value to test against.
    p = covariance.p_values(change / errors) if model.forgetting else np.nan
    columns = _labels(model, periods) | {
        "before": shares[before],
        "after": shares[after],
        "growth": change,
        "se": errors,
        "lower": (change - margin).clip(min=-1 if model.forgetting else 0),
        "upper": (change + margin).clip(max=1),
        "p": p,
        "reason": reasons.astype(object),
    }
    return Growth(pd.DataFrame(columns), covariance)


def transitions(fit: Solution) -> pd.DataFrame:
    """The probability of each state of an attribute after an interval, given the one before."""
    model = repeated(fit)
    found = _estimated(fit, _conditional_rates)
    open_at = _is_open(fit).reshape(-1, model.n_occasions)
    is_open = (open_at[:, 1:] | open_at[:, :-1]).repeat(4)
    labels = _labels(model, list(pairwise(range(model.n_occasions))))
    columns = {name: np.repeat(values, 4) for name, values in labels.items()}
    columns |= {
        "before": np.resize([0, 0, 1, 1], len(is_open)),
        "after": np.resize([0, 1], len(is_open)),
    }
    return pd.DataFrame(columns | _share_columns("probability", found, is_open))


def prevalence_by_occasion(fit: Solution) -> pd.DataFrame:
    """The shares that `growth` compares, with 95% intervals."""
    model = repeated(fit)
    labels = level_labels(model).to_frame(index=False).merge(group_labels(model), how="cross")
    columns = _share_columns("prevalence", _estimated(fit, _prevalences), _is_open(fit))
    return labels.assign(**columns)


def _share_columns(name: str, found: Estimates, is_open: Flags) -> dict[str, Any]:
    shares = np.where(is_open, np.nan, found.values)
    causes = {LEFT_OPEN: is_open, ON_BOUND: np.minimum(shares, 1 - shares) < _NEAR_BOUND}
    if found.reason:
        causes[found.reason] = np.ones(len(shares), bool)
    columns = intervals(shares, found.covariance.errors(), found.covariance.critical_value, causes)
    if found.draws is not None:
        ends = np.where(columns["reason"] == "", interval(found.draws).clip(0, 1), np.nan)
        columns["lower"], columns["upper"] = ends
    return {name: shares} | columns


def changes(fit: Solution, *, losses: bool) -> pd.DataFrame:
    """Persons and intervals x attributes: the probability of a gain, or else of a loss."""
    model, posterior = repeated(fit), fit.posterior
    assert isinstance(posterior, PersonPosterior)
    persons, n_intervals = posterior.persons, model.n_occasions - 1
    attributes = [k for k, _ in model.classes.level_columns]
    shown = ~undetermined_flags(fit)[:, attributes]
    shown = shown[persons.rows] & (persons.rows != ABSENT)[..., None]
    # A change needs evidence on the attribute from before it and from after it.
    earlier = np.logical_or.accumulate(shown, axis=1)[:, :-1]
    later = np.logical_or.accumulate(shown[:, ::-1], axis=1)[:, ::-1][:, 1:]
    found = posterior.changes.losses if losses else posterior.changes.gains
    order = persons.first_rows.argsort()
    values = np.where(earlier & later, found, np.nan)[order]
    ids = fit.responses.index[persons.first_rows[order]].repeat(n_intervals)
    ends = np.tile(np.array(model.occasions[1:], object), len(order))
    index = pd.MultiIndex.from_arrays([ids, ends], names=[ids.name or "id", "occasion"])
    return pd.DataFrame(values.reshape(len(index), -1), index, list(level_labels(model)))


def _estimated(fit: Solution, function: Function) -> Estimates:
    if fit.convergence is None:
        raise UnavailableError(
            "Growth needs estimates, and this fit only scored responses. Fit them with the "
            f"calibration as {option('fixed')}."
        )
    if not (fit.is_sampled or fit.mixing):
        return by_delta_method(fit, function)
    return from_sampler(fit, function, most_error=1)  # as no share can vary by more


def _prevalences(structure: PersonStructure, parts: Parts) -> Floats:
    """By level, group and occasion."""
    return _by_level(structure.course(parts).proportions @ structure.classes.reaching())


def _conditional_rates(structure: PersonStructure, parts: Parts) -> Floats:
    """By level, group and interval: from 0 to 0, from 0 to 1, from 1 to 0 and from 1 to 1."""
    course = structure.course(parts)
    shares = course.proportions @ structure.classes.reaching()
    before, gains = shares[:, :-1], course.gains[..., structure.transitions.display_order]
    gain = _by_level(gains / (1 - before).clip(min=1e-12)).clip(0, 1)
    keep = _by_level((shares[:, 1:] - gains) / before.clip(min=1e-12)).clip(0, 1)
    return np.column_stack([1 - gain, gain, 1 - keep, keep]).ravel()


def _by_level(values: np.ndarray) -> np.ndarray:
    """Groups x occasions x levels, as a vector in which the levels come first."""
    return np.moveaxis(values, -1, 0).ravel()


def _is_open(fit: Solution) -> Flags:
    is_open = open_in_groups(fit.model, fit.identification, fit.class_sizes)
    return _by_level(is_open | (fit.group_sizes == 0)[:, None] | fit.estimates.is_noise)


def _labels(model: PersonModel, periods: list[tuple[int, int]]) -> dict[str, Any]:
    parts = level_labels(model), model.cohorts or [""], range(len(periods))
    index = pd.MultiIndex.from_product(parts, names=["attribute", "group", "period"])
    columns = {name: index.get_level_values(name).to_numpy() for name in index.names}
    names = np.array(model.occasions, object)[np.array(periods)][columns.pop("period")]
    if not model.cohorts:
        del columns["group"]
    return columns | {"from": names[:, 0], "to": names[:, 1]}
