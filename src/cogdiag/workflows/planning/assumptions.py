"""The population that a plan assumes, and that in words."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.data import QMatrix, as_qmatrix
from cogdiag.errors import InputError
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.persons.views import over_covariates
from cogdiag.models.specify import Hierarchy, ModelChoice, specify
from cogdiag.results.fit import Calibration, Fit
from cogdiag.results.loading import load
from cogdiag.workflows.simulation.population import (
    Population,
    cycled,
    population,
    with_every_option,
)
from cogdiag.workflows.simulation.true_values import TrueValues

_PILOT_CAUTION = "A small pilot tends to overstate how good the items are."
_ALIKE_CAUTION = (
    "Items with equal values flatter a prior that shrinks them together, so this N is too "
    "hopeful for a real test. Give ranges instead."
)
_ALIKE, _VARIED = {"between": "even"}, {"guess": (0.1, 0.3), "slip": (0.1, 0.3)}


def assumed(
    q: Any,
    model: ModelChoice | None,
    hierarchy: Hierarchy | None,
    given: TrueValues,
    *,
    shrinks_items: bool = False,
    samples: bool = False,
) -> tuple[Population, list[str]]:
    """The population that stated values give.

    Items differ by default where a prior learns from them: in their guesses and slips if it only
    `samples` mastery, and in their shapes too if it `shrinks_items`.
    """
    if q is None:
        raise InputError("A plan needs a Q-matrix, or a pilot calibration.")
    qmatrix = with_every_option(as_qmatrix(q))
    built = specify(qmatrix, cycled(model or "gdina", qmatrix), hierarchy=hierarchy)
    values = given.in_force().stated
    shrinking = shrinks_items or samples
    defaults = ({} if shrinks_items else _ALIKE) | (_VARIED if shrinking else {})
    for name, default in defaults.items():
        if name in values and name not in given.stated:
            values[name] = default
    source = population(built, TrueValues(**values))
    if all(step.design.n_latent_groups == 2 for step in built.steps):
        values.pop("between", None)
    names = qmatrix.attributes
    links = ", ".join(f"{names[a]} before {names[b]}" for a, b in built.classes.hierarchy)
    lines = in_words(values, given)
    if links:
        lines.append(f"Hierarchy: {links}.")
    guesses = source.truth(0).probabilities[built.latent_groups.first[:-1]]
    if shrinking and np.ptp(guesses) < 1e-9:
        lines.append(_ALIKE_CAUTION)
    return source, lines


def in_words(values: Mapping[str, Any], given: TrueValues) -> list[str]:
    """A sentence for each true value, which says if it is a default."""
    return [_in_words(name, value, name not in given.stated) for name, value in values.items()]


def _in_words(name: str, value: Any, by_default: bool) -> str:
    def words(value: Any) -> str:
        if isinstance(value, Mapping | pd.Series):
            listed = [f"{key} {words(each)}" for key, each in value.items()]
            return (", ".join(listed) or "none") if len(listed) <= 8 else "as given"
        if np.ndim(value) == 1:
            return f"drawn from {value[0]:g} to {value[1]:g}"
        return "as given" if np.ndim(value) else str(value)

    titles = {
        "between": "Steps from guess to full mastery",
        "correlation": "Tetrachoric correlation of the attributes",
        "change_correlation": "Correlation of the attributes' changes",
        "covariate": "Other effects of the covariate, in log odds",
        "treatment": "Other effects of the treatment, in log odds",
        "gain": "Share of non-masters who gain an attribute between occasions",
        "loss": "Share of masters who lose it",
        "effects": "Logit effects",
        "higher_order": "Higher-order trait",
    }
    title = titles.get(name, name.replace("_", " ").capitalize())
    return f"{title}: {words(value)}{' (default)' if by_default else ''}."


def from_pilot(pilot: Any, q: Any, model: ModelChoice | None) -> tuple[Population, list[str]]:
    """The population that a pilot's estimates give, for its own test or for another."""
    known = pilot.estimates if isinstance(pilot, Fit) else pilot
    known = load(known) if isinstance(known, str | PathLike) else known
    if not isinstance(known, Calibration):
        raise InputError("A pilot is a Fit, a Calibration, or the path of a saved calibration.")
    known = _first_occasion(over_covariates(known))
    if known.model.groups:
        raise InputError("The pilot has groups. Fit it without groups, or plan for each in turn.")
    qmatrix = known.model.q if q is None else as_qmatrix(q)
    if set(qmatrix.attributes) != set(known.model.q.attributes):
        raise InputError(
            f"The pilot measures {', '.join(known.model.q.attributes)}; the Q-matrix needs the "
            "same attributes."
        )
    if _has_rows_of(known.model.q, qmatrix):
        own = known.select(qmatrix.items)
        if model is None or specify(own.model.q, model).item_models == own.model.item_models:
            saturated = replace(own.model, structure_name="saturated")
            truth = Calibration(saturated, own.probabilities, own.proportions[0])
            line = "Item probabilities and class proportions: the pilot's, taken as true."
            return Population(saturated, lambda seed: truth), [line, _PILOT_CAUTION]
    return _like_pilot(known, qmatrix, model)


def _first_occasion(known: Calibration) -> Calibration:
    """A repeated pilot's items, and its class proportions at the first occasion."""
    model = known.model
    if not isinstance(model, PersonModel) or model.cohorts:
        return known
    if model.copies:
        raise InputError("The pilot's items differ between occasions. Fit it without free items.")
    once = model.plain(groups=(), structure_name="saturated")
    return Calibration(once, known.probabilities, known.proportions[0])


def _has_rows_of(pilot: QMatrix, q: QMatrix) -> bool:
    if any(_vectors(pilot, item) != _vectors(q, item) for item in q.items):
        return False
    wanted = q.to_frame()
    return bool((pilot.to_frame().reindex_like(wanted) == wanted).all(axis=None))


def _vectors(q: QMatrix, item: str) -> dict[str, dict[str, int]]:
    """What each of an item's coded options or strategies needs."""
    several = q.options.get(item) or q.strategies.get(item)
    coded = several.coded if several else {}
    return {label: dict(zip(q.attributes, row, strict=True)) for label, row in coded.items()}


def _like_pilot(
    known: Calibration, q: QMatrix, model: ModelChoice | None
) -> tuple[Population, list[str]]:
    """Another test or model keeps the pilot's guesses, slips and class proportions."""
    pilot, probabilities = known.model, known.probabilities
    if model is None:
        if len(set(pilot.item_models)) > 1:
            raise InputError("The pilot mixes models, so say which model the new test follows.")
        model = pilot.item_models[0].name
    ends = {
        s.label: (probabilities[s.latent_groups].min(), probabilities[s.latent_groups].max())
        for s in pilot.scored_steps
    }
    usual = np.mean([ends[label] for label in sorted(ends)], axis=0)
    chosen = {name: ends.get(name, tuple(usual)) for name in (*q.row_labels, *q.attributes)}
    names, order = pilot.q.attributes, pilot.q.find_attributes(q.attributes)
    profiles = ("".join(label[k] for k in order) for label in pilot.classes.labels)
    values = TrueValues(
        guess={name: low for name, (low, _) in chosen.items()},
        slip={name: 1 - high for name, (_, high) in chosen.items()},
        class_proportions=dict(zip(profiles, known.proportions[0], strict=True)),
    )
    hierarchy = [(names[a], names[b]) for a, b in pilot.classes.hierarchy]
    line = (
        "Class proportions, guess and slip: the pilot's, with even steps between. Items that it "
        f"lacks get its means, guess {usual[0]:.2f} and slip {1 - usual[1]:.2f}."
    )
    return assumed(q, model, hierarchy, values)[0], [line, _PILOT_CAUTION]
