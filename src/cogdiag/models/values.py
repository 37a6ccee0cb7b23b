"""Checks on parameter values that users give."""

from collections.abc import Mapping
from itertools import permutations
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.data import QMatrix
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.errors import InputError, LimitError
from cogdiag.models.classes import Classes
from cogdiag.models.model import LEAST_PROBABILITY, Model

# Values copied from a printed table are rounded.
_ROUNDING = 2e-3


def _probability(value: Any, what: str) -> float:
    if not isinstance(value, int | float | np.number) or not 0 <= value <= 1:
        raise InputError(f"{what} must be a number from 0 to 1, not {value!r}.")
    return float(value)


def success_probabilities(model: Model, given: Any) -> Floats:
    """The vector of success probabilities, from ``{item: {pattern: probability}}`` or a table."""
    if isinstance(given, pd.DataFrame):
        by_item = given.groupby("item", sort=False)
        given = {item: rows.set_index("pattern")["probability"] for item, rows in by_item}
    if not isinstance(given, Mapping):
        raise InputError("Give the item probabilities as {item: {pattern: probability}}.")
    given = {str(item): patterns for item, patterns in given.items()}
    if strangers := set(given) - {step.label for step in model.steps}:
        raise InputError(f"The Q-matrix has no item {min(strangers)}.")
    found = [nan] * model.n_latent_groups
    for step in model.steps:
        latent_groups = model.patterns(step)
        if set(given.get(step.label, {}).keys()) != set(latent_groups):
            raise InputError(
                f"Item {step.label} needs a probability for each of {', '.join(latent_groups)}."
            )
        for pattern, latent_group in latent_groups.items():
            value = _probability(given[step.label][pattern], f"{step.label}, pattern {pattern},")
            if abs(found[latent_group] - value) > _ROUNDING:
                raise _not_of_model(step.label, step.design.model.title)
            found[latent_group] = value
    probabilities = np.clip(found, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    constrained = not all(step.design.is_saturated for step in model.steps)
    for block in model.blocks if constrained else ():
        design, success = block.steps[0].design, probabilities[block.latent_groups]
        if mix := design.mix:
            if np.abs(mix.probabilities(mix.coefficients(success)) - success).max() > _ROUNDING:
                raise _not_of_model(block.steps[0].label, design.model.title)
        elif not design.is_saturated:
            link, scale = design.model.link, design.model.link.slope(success)
            weighted, target = block.matrix * scale[:, None], link.of(success) * scale
            if np.abs(weighted @ np.linalg.lstsq(weighted, target)[0] - target).max() > _ROUNDING:
                raise _not_of_model(block.steps[0].label, design.model.title)
    return probabilities


def _not_of_model(item: str, title: str) -> InputError:
    return InputError(f"{title} cannot give the probabilities of item {item}; gdina can give any.")


def are_monotone(model: Model, probabilities: Floats) -> bool:
    """Whether mastering more never lowers a probability."""
    rises = (np.diff(probabilities[block.latent_groups][block.edges]) for block in model.blocks)
    return all(rise.min(initial=0) > -1e-6 for rise in rises)


def proportion_table(given: Any) -> pd.DataFrame:
    """Profiles x groups, checked; the groups are sorted."""
    if not isinstance(given, Mapping | pd.Series | pd.DataFrame) or not len(given):
        raise InputError("Give the class proportions as {profile: proportion}.")
    nested = isinstance(given, Mapping) and isinstance(next(iter(given.values())), Mapping)
    table = pd.DataFrame(given if nested or isinstance(given, pd.DataFrame) else {"": given})
    table = table.rename(index=str, columns=str).sort_index(axis=1)
    if not all(map(pd.api.types.is_numeric_dtype, table.dtypes)) or not (table >= 0).all(axis=None):
        raise InputError("Class proportions must be numbers from 0 to 1.")
    if (gaps := (table.sum() - 1).abs()).max() > 0.01:
        raise InputError(f"The class proportions sum to {table.sum()[gaps.idxmax()]:.4g}, not 1.")
    return table


def _profiles(labels: list[str], n_attributes: int) -> np.ndarray:
    for label in labels:
        if len(label) != n_attributes or not (label.isascii() and label.isdecimal()):
            raise InputError(
                f"A profile is one digit for each of {n_attributes} attributes, not {label!r}."
            )
    digits = np.frombuffer("".join(labels).encode(), np.int8)
    return digits.reshape(len(labels), n_attributes) - ord("0")


def implied_hierarchy(q: QMatrix, labels: list[str]) -> list[tuple[int, int]]:
    """The prerequisites that leave exactly these binary profiles; none if there are no such."""
    profiles = _profiles(labels, len(q.attributes))
    if len(labels) == 2 ** len(q.attributes) or max(profiles.max(), q.entries.max()) > 1:
        return []
    pairs = permutations(range(len(q.attributes)), 2)
    hierarchy = [(a, b) for a, b in pairs if (profiles[:, a] >= profiles[:, b]).all()]
    try:
        left = len(Classes(q.attributes, (2,) * len(q.attributes), tuple(hierarchy)))
    except (InputError, LimitError):  # attributes that always go together form a cycle
        return []
    return hierarchy if left == len(labels) else []


def permitted_profiles(model: Model, table: pd.DataFrame) -> np.ndarray:
    """The profiles of a `proportion_table`, which must give nothing to any that cannot occur."""
    profiles = _profiles(list(table.index), len(model.q.attributes))
    impossible = ~model.classes.permits(profiles) & table.to_numpy(float).any(axis=1)
    if impossible.any():
        raise InputError(f"The model does not permit the profile {table.index[impossible][0]}.")
    return profiles


def structure_params(model: Model, table: pd.DataFrame) -> Floats:
    """The parameters of the model's structure that give these class proportions."""
    found, shares = model.classes.find(permitted_profiles(model, table)), table.to_numpy(float)
    proportions = np.full((model.n_groups, len(model.classes)), LEAST_PROPORTION)
    proportions[:, found[found >= 0]] += shares[found >= 0].T
    proportions /= proportions.sum(axis=1, keepdims=True)
    params = model.structure.approximate(proportions, n_updates=2000)
    if np.abs(model.structure.proportions(params) - proportions).max() > _ROUNDING:
        raise InputError(f"A {model.structure_name} structure cannot give these class proportions.")
    return params
