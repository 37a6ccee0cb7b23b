"""Hold some items at known values while the others are estimated."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from cogdiag.data import QMatrix
from cogdiag.data.cells import meaning
from cogdiag.data.names import find
from cogdiag.errors import InputError
from cogdiag.estimation.priors import Beta, Prior
from cogdiag.models.draws import Draws
from cogdiag.models.items import ITEM_MODELS
from cogdiag.models.model import Model
from cogdiag.models.parameters import Parameters
from cogdiag.models.specify import find_steps, with_bounds
from cogdiag.models.steps import Step


def loaded(source: Any) -> Any:
    """The calibration that a path leads to; anything else as it is."""
    if isinstance(source, str | PathLike):
        from cogdiag.models.file.storage import load  # pydantic is slow to import

        return load(source)
    return source


def with_uncertain_anchors(model: Model, draws: Draws) -> tuple[Model, Prior]:
    """Leave a calibration's items free, with Beta priors of their draws' means and variances."""
    probabilities, params = draws.means()
    held, by_sd = (
        with_fixed(model, Parameters(draws.model, values, params))
        for values in (probabilities, draws.probabilities.std(axis=0))
    )
    betas: dict[str, dict[str, Beta]] = {label: {} for label in held.limits}
    for label, by_pattern in held.limits.items():
        for pattern, (mean, _) in by_pattern.items():
            _, sd = by_sd.limits[label][pattern]
            answers = max(mean * (1 - mean) / sd**2 - 1, 0)
            betas[label][pattern] = 1 + answers * mean, 1 + answers * (1 - mean)
    return replace(held, limits={}), Prior(items=betas)


def with_fixed(model: Model, source: Any) -> Model:
    """Fix the items of a calibration, or ``{item: {pattern: probability}}``."""
    if isinstance(source, Parameters):
        model, source = _take_over(model, source)
    elif isinstance(source, Mapping) and all(isinstance(v, Mapping) for v in source.values()):
        # Only a saturated item can hold whatever values are given.
        item_models = list(model.item_models)
        names = {name for item in source for name in find_steps(model, item)}
        for step in model.steps:
            if step.name in names:
                item_models[step.row] = ITEM_MODELS["gdina"]
        model = replace(model, item_models=tuple(item_models))
    else:
        raise InputError("`fixed` is a calibration, its file, or {item: {pattern: probability}}.")
    pinned = {item: {key: (p, p) for key, p in values.items()} for item, values in source.items()}
    model = with_bounds(model, pinned)
    names = {name for item in source for name in find_steps(model, item)}
    for step in (step for block in model.blocks if not block.fixed for step in block.steps):
        if step.name in names:
            patterns = ", ".join(model.patterns(step))
            raise InputError(
                f"To fix item {step.label}, give a probability for each of {patterns}."
            )
    return model


def _take_over(model: Model, source: Parameters) -> tuple[Model, dict[str, dict[str, float]]]:
    """Give the shared items their saved item models, and list their saved probabilities."""
    saved, item_models, values = source.model, list(model.item_models), {}
    options = dict(model.q.options)
    for step in saved.steps:
        try:
            (row,) = find([saved.q.row_labels[step.row]], model.q.row_labels, "item")
        except InputError:
            continue
        if step.groups:
            raise InputError(f"Item {step.label} differs between groups, so it cannot be fixed.")
        order = _pattern_order(saved, step, model, row)
        item_models[row] = step.design.model
        name = model.q.row_labels[row]
        if name in options:  # the steps must be those of the calibration, whatever was chosen here
            labels = saved.q.options[saved.q.row_labels[step.row]].labels
            options[name] = options[name].with_uncoded(labels, name)
            name += f"={options[name].labels[step.option]}" if step.option else ""
        values[name] = {
            "".join(pattern[at] for at in order): float(source.probabilities[latent_group])
            for pattern, latent_group in saved.patterns(step).items()
        }
    if not values:
        raise InputError("The calibration to fix items at shares no item with the Q-matrix.")
    model = replace(model, q=replace(model.q, options=options), item_models=tuple(item_models))
    for step in model.steps:  # a hierarchy may rule out some of the saved patterns
        if (label := step.name) in values:
            values[label] = {k: p for k, p in values[label].items() if k in model.patterns(step)}
    return model, values


def _pattern_order(saved: Model, step: Step, model: Model, row: int) -> list[int]:
    """Where each of the item's attributes stands in its saved patterns."""
    before, now = (
        [
            (name.casefold(), level)
            for name, level in zip(q.attributes, entries, strict=True)
            if level
        ]
        for q, entries in ((saved.q, saved.q.entries[step.row]), (model.q, model.q.entries[row]))
    )
    if sorted(before) != sorted(now):
        raise InputError(f"Item {step.label} needs other attributes here than in the calibration.")
    if _vectors(saved.q, step.row) != _vectors(model.q, row):
        raise InputError(
            f"Item {saved.q.row_labels[step.row]} has other options or strategies here than in "
            "the calibration."
        )
    return [before.index(need) for need in now]


def _vectors(q: QMatrix, row: int) -> object:
    """A row's coded options in order, and its strategies in any, however they are spelt."""
    names, label = [name.casefold() for name in q.attributes], q.row_labels[row]

    def needs(vector: tuple[int, ...]) -> frozenset[tuple[str, int]]:
        return frozenset(pair for pair in zip(names, vector, strict=True) if pair[1])

    coded = q.options[label].coded if label in q.options else {}
    strategies = q.strategies[label].entries if label in q.strategies else ()
    return [(meaning(each), needs(coded[each])) for each in coded], set(map(needs, strategies))
