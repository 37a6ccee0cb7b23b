"""Groups of respondents in a model: who is present, and which items differ between them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from cogdiag.data import Responses
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.models.model import Model


def groups_with_responses(responses: Responses, rows: Any = None) -> list[str]:
    """The groups that have a response in `rows` (by default, in any row) that carries weight."""
    if responses.groups is None:
        return []
    rows = responses.answered if rows is None else rows
    if responses.weights is not None:
        rows = rows & (responses.weights > 0)
    return [responses.group_names[code] for code in np.unique(responses.groups[rows])]


def with_free_items(model: Model, responses: Responses, items: Iterable[int]) -> Model:
    """Give each group its own copy of these items; a group that never took one shares a copy."""
    if model.n_groups < 2:
        raise InputError(
            f"Items can be freed only between two or more groups: give {option('groups')}."
        )
    copies = {}
    for item in items:
        takers = groups_with_responses(responses, responses.scores[:, item] >= 0)
        if model.item_models[model.q.item_of_row.tolist().index(item)].shared:
            raise InputError(
                f"Item {model.q.items[item]} cannot be freed: under NIDA and NIDO its parameters "
                "belong to the attributes."
            )
        if len(takers) > 1:
            first = tuple(g for g, name in enumerate(model.groups) if name not in takers[1:])
            copies[model.q.items[item]] = (
                first,
                *((model.groups.index(name),) for name in takers[1:]),
            )
    freed = replace(model, copies=copies)
    if clashes := {step.label for step in freed.steps if step.groups} & set(model.q.row_labels):
        raise InputError(f"Rename item {min(clashes)}: a freed item's copy takes that name.")
    return freed
