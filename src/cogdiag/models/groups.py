"""Groups of respondents in a model: who is present, and which items differ between them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cogdiag.arrays import Flags, Ints
from cogdiag.data import Responses
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.models.model import Model
from cogdiag.models.persons.building import occasion_codes
from cogdiag.models.persons.model import PersonModel

# The group that scoring adds to a calibration, for respondents who are in none of its own.
AVERAGE = "(average group)"


def groups_with_responses(responses: Responses) -> list[str]:
    """The groups that have a response which carries weight."""
    if responses.groups is None:
        return []
    codes = np.unique(responses.groups[_counted(responses)])
    return [responses.group_names[code] for code in codes]


def _counted(responses: Responses) -> Flags:
    if responses.weights is None:
        return responses.answered
    return responses.answered & (responses.weights > 0)


def with_free_items(model: Model, responses: Responses, items: Iterable[int]) -> Model:
    """Give each group its own copy of these items; a group that never took one shares a copy."""
    if model.n_groups < 2:
        raise InputError(
            f"Items can be freed only between two or more groups: give {option('groups')}."
        )
    copies, codes = {}, group_codes(model, responses)
    counted = _counted(responses)
    for item in items:
        takers = np.unique(codes[counted & (responses.scores[:, item] >= 0)]).tolist()
        if (own := model.item_models[model.q.item_of_row.tolist().index(item)]).shared:
            raise InputError(
                f"Item {model.q.items[item]} cannot be freed: under {own.title} it has "
                f"parameters that belong to {own.shared_by}."
            )
        if len(takers) > 1:
            first = tuple(g for g in range(model.n_groups) if g not in takers[1:])
            copies[model.q.items[item]] = (first, *((group,) for group in takers[1:]))
    freed = replace(model, copies=copies)
    if clashes := {step.label for step in freed.steps if step.groups} & set(model.q.row_labels):
        raise InputError(f"Rename item {min(clashes)}: a freed item's copy takes that name.")
    return freed


def group_codes(model: Model, responses: Responses) -> Ints:
    """Each row's position among the model's groups."""
    if not isinstance(model, PersonModel):
        return _codes_among(model.groups, responses)
    occasions = occasion_codes(model, responses).clip(min=0)
    return _codes_among(model.cohorts, responses) * model.n_occasions + occasions


def _codes_among(groups: tuple[str, ...], responses: Responses) -> Ints:
    if len(groups) < 2:
        return np.zeros(responses.n_rows, np.intp)
    known = {name: code for code, name in enumerate(groups)}
    other = known.get(AVERAGE, -1)
    if responses.groups is None:
        if other >= 0:
            return np.full(responses.n_rows, other, np.intp)
        raise InputError(
            f"The model has a class distribution for each of {', '.join(groups)}: "
            f"say which group each respondent is in, with {option('groups')}."
        )
    codes = np.array([known.get(name, other) for name in responses.group_names])[responses.groups]
    if (strangers := np.flatnonzero((codes < 0) & responses.answered)).size:
        name = responses.group_names[responses.groups[strangers[0]]]
        weightless = responses.weights is not None and not responses.weights[strangers].any()
        cause = ", whose weights are all 0. Remove its rows" if weightless else ""
        raise InputError(f"The model knows the groups {', '.join(groups)}, but not {name}{cause}.")
    return codes.clip(min=0)
