"""Scoring respondents who are in none of a calibration's groups, such as next year's class."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from cogdiag.data import Responses
from cogdiag.data.names import listing, plain
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.models.draws import Draws
from cogdiag.models.groups import AVERAGE
from cogdiag.models.model import Model
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.model import PersonModel

_Values = TypeVar("_Values", bound=Parameters)


def for_new_groups(values: _Values, responses: Responses) -> tuple[_Values, Responses]:
    """If anyone is in no known group: the values with an average one, and a note that says so."""
    known = [name for name in values.model.cohorts if name != AVERAGE]
    if len(known) < 2:
        return values, responses
    if responses.groups is None:
        lack, remedy = "none was named", f"If they belong to one, give {option('groups')}."
    elif new := _new_names(known, responses):
        lack, remedy = f"not {listing(new)}", "If a name is mistyped, correct it."
    else:
        return values, responses
    facts = f"The calibration has the groups {listing(known)}, but {lack}."
    if values.model.copies:
        raise InputError(
            f"{facts} It has no values for others on {listing(list(values.model.copies))}, which "
            f"were freed. Name one of its groups for each row, with {option('groups')}."
        )
    if AVERAGE not in values.model.cohorts:
        values = _with_average_group(values)
    note = f"{facts} Those respondents were scored against the average of its groups. {remedy}"
    return values, responses.noting(note)


def _new_names(known: list[str], responses: Responses) -> list[str]:
    assert responses.groups is not None
    present = (responses.group_names[at] for at in np.unique(responses.groups[responses.answered]))
    new = [name for name in present if name not in known]
    spelling = {_letters(name): name for name in known}
    for name in new:
        if meant := spelling.get(_letters(name)):
            raise InputError(
                f"The calibration has the group '{meant}', but not '{name}'. Spell them alike, or "
                "give a new group a name of its own."
            )
    return new


def _letters(name: str) -> str:
    return plain(name).replace(" ", "")


def _with_average_group(values: _Values) -> _Values:
    model, draws = values.model, values.draws
    (params,) = model.structure.with_average_group(values.structure_params[None])
    if draws is not None:
        drawn = draws.model.structure.with_average_group(draws.structure_params)
        draws = Draws(_wider(draws.model), draws.probabilities, drawn)
    return replace(values, model=_wider(model), structure_params=params, draws=draws)


def _wider(model: Model) -> Model:
    groups = (*model.cohorts, AVERAGE)
    if isinstance(model, PersonModel):
        return replace(model, cohorts=groups).over(model.occasions)
    return replace(model, groups=groups)
