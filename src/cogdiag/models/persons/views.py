"""The values of a model of persons, as those of a simpler or a longer one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.data import Responses
from cogdiag.data.names import listing
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.models.draws import Draws
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.by_attribute import ByAttribute
from cogdiag.models.persons.model import PersonModel, without_covariates

_UPDATES_TO_FIT = 100
_Values = TypeVar("_Values", bound=Parameters)


def over_covariates(values: _Values) -> _Values:
    """The values that hold for the sample as a whole, whatever a person's covariates."""
    model, simpler = values.model, without_covariates(values.model)
    if simpler is model:
        return values
    assert isinstance(model, PersonModel)
    structure = model.structure
    parts = structure.parts(values.structure_params)
    course = structure.course(parts)
    params = structure.first.approximate(course.proportions[:, 0], _UPDATES_TO_FIT)
    if model.occasions:
        assert isinstance(structure.transitions, ByAttribute)
        rates = structure.transitions.mean_rates(parts.moves, course.tallies, structure.strata)
        params = np.append(params, rates)
    return replace(values, model=simpler, structure_params=params, draws=None)


def for_scoring(values: _Values, responses: Responses) -> tuple[_Values, Responses]:
    """The values for responses that may be from later occasions, and those with a note on that."""
    values = over_covariates(values)
    if not isinstance(model := values.model, PersonModel):
        return values, responses
    last = model.occasions[-1]
    if responses.occasions is None:
        return values, responses.noting(f"Each row was scored by itself, as of occasion {last}.")
    names = responses.occasions.names
    later = [name for name in names if name not in model.occasions]
    if not later:
        return values, responses
    if list(names[-len(later) :]) != later:
        raise InputError(
            f"The calibration knows the occasions {', '.join(model.occasions)}. It can score later "
            f"ones, but {later[0]} comes before {names[-1]}."
        )
    note = (
        f"The calibration ends at occasion {last}, so {listing(later)} was scored as if people "
        "went on changing at the rates of its last interval. To measure that change, fit these "
        f"responses with the calibration as {option('fixed')}."
    )
    return _continued(values, later), responses.noting(note)


def _continued(values: _Values, later: Sequence[str]) -> _Values:
    """The values with further occasions, each reached as the last one was."""
    draws = values.draws
    model, (params,) = _longer(values.model, values.structure_params[None], later)
    if draws is not None:
        drawn, drawn_params = _longer(draws.model, draws.structure_params, later)
        draws = Draws(drawn, draws.probabilities, drawn_params)
    return replace(values, model=model, structure_params=params, draws=draws)


def _longer(model: object, rows: Floats, later: Sequence[str]) -> tuple[PersonModel, Floats]:
    assert isinstance(model, PersonModel)
    n_before, n_after = model.n_occasions, model.n_occasions + len(later)
    n_cohorts, n_first = model.n_groups // n_before, len(model.structure.first.neutral())
    like = np.arange(n_after).clip(max=n_before - 1)
    moves = rows[:, n_first:].reshape(len(rows), n_cohorts, n_before - 1, -1)[:, :, like[1:] - 1]
    # A freed item has the values of the last occasion.
    was = (np.arange(n_cohorts)[:, None] * n_before + like).ravel()
    copies = {
        item: tuple(tuple(np.flatnonzero(np.isin(was, copy)).tolist()) for copy in sets)
        for item, sets in model.copies.items()
    }
    longer = replace(model.over([*model.occasions, *later]), copies=copies)
    return longer, np.hstack([rows[:, :n_first], moves.reshape(len(rows), -1)])
