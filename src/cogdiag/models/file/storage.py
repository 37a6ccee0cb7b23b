"""Save and load calibrations as versioned JSON. A file holds no respondent's responses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.data import QMatrix, replacing
from cogdiag.data.vectors import Vectors
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.errors import InputError
from cogdiag.models import tables, values
from cogdiag.models.attributewise.choosing import traits_of
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.attributewise.structure import SLOPES
from cogdiag.models.draws import Draws
from cogdiag.models.file import format as file_format
from cogdiag.models.file.format import FORMAT, VERSION, File, Header, Label
from cogdiag.models.file.format_1 import migrate
from cogdiag.models.file.packed import MOST_NUMBERS_UNPACKED, packed, unpacked
from cogdiag.models.model import LEAST_PROBABILITY, Model
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.persons.views import over_covariates
from cogdiag.models.specify import specify

_ROUNDING = 1e-12  # a proportion on its bound falls just below it when all are scaled to sum to 1
_JSON = TypeAdapter(dict[str, Any])


def save(calibration: Parameters, path: str | PathLike[str]) -> None:
    """Write `calibration` whole, or not at all."""
    calibration = over_covariates(calibration)
    model, q = calibration.model, calibration.model.q
    content = {
        "format": FORMAT,
        "version": VERSION,
        "attributes": _attributes(model),
        "hierarchy": [(q.attributes[a], q.attributes[b]) for a, b in model.classes.hierarchy],
        "groups": model.cohorts,
        "monotone": model.monotone,
        "named_items": q.named,
        "items": _items(model),
        "limits": model.limits,
        "is_noise": calibration.is_noise,
        "item_probabilities": tables.by_item(model, calibration.probabilities),
        **_structure(model, calibration.structure_params, "value"),
    }
    parts = [_JSON.dump_json(content, indent=1)]
    if (draws := calibration.draws) is not None:
        drawn = {
            "count": len(draws),
            "item_models": [each.name for each in draws.model.item_models],
            "limits": draws.model.limits,
            **_drawn_probabilities(draws),
            **_structure(draws.model, draws.structure_params.T, "values"),
        }
        # On one line: nobody reads them, and indenting would double the file.
        parts = [parts[0].removesuffix(b"\n}"), b',\n "draws": ', _JSON.dump_json(drawn), b"\n}"]
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines(parts)


def _attributes(model: Model) -> list[dict[str, Any]]:
    levels = zip(model.q.attributes, model.classes.levels, strict=True)
    attributes: list[dict[str, Any]] = [{"name": name, "levels": count} for name, count in levels]
    if isinstance(model, TraitModel):
        for each, trait in zip(attributes, model.trait_of_attribute, strict=True):
            each["trait"] = model.traits[trait]
    return attributes


def _items(model: Model) -> list[dict[str, Any]]:
    q = model.q
    items: list[dict[str, Any]] = [{"name": name, "steps": []} for name in q.items]
    rows = zip(q.item_of_row, q.entries, model.item_models, strict=True)
    for item, entries, item_model in rows:
        items[item]["steps"].append({"needs": _needs(q, entries), "model": item_model.name})
    for each in items:
        for kind, given in (("options", q.options), ("strategies", q.strategies)):
            if vectors := given.get(each["name"]):
                pairs = zip(*vectors, strict=True)
                each[kind] = [{"label": label, "needs": _needs(q, own)} for label, own in pairs]
        if copies := model.copies.get(each["name"]):
            each["copies"] = [[model.groups[group] for group in copy] for copy in copies]
    return items


def _needs(q: QMatrix, entries: Sequence[int] | Ints) -> dict[str, int]:
    return {q.attributes[k]: int(entries[k]) for k in np.asarray(entries).nonzero()[0].tolist()}


def _drawn_probabilities(draws: Draws) -> dict[str, Any]:
    if draws.probabilities.size <= MOST_NUMBERS_UNPACKED:
        return {"item_probabilities": tables.by_item(draws.model, draws.probabilities.T)}
    return {"packed_item_probabilities": packed(draws.probabilities, _packing_order(draws.model))}


def _packing_order(model: Model) -> Ints:
    """The latent groups, as they first occur in the table of items and patterns."""
    return pd.unique(tables.pattern_labels(model)[1])


def _structure(model: Model, params: Floats, key: str) -> dict[str, Any]:
    """The file's entries for one value of each parameter, or for a row of draws of each."""
    content: dict[str, Any] = {"structure": model.structure_name}
    if isinstance(model, PersonModel):
        settings = {"transitions": model.transitions, "forgetting": model.forgetting}
        content["occasions"] = {"names": model.occasions, **settings}
    if not model.structure.terms():
        order, labels = model.classes.display_order, model.classes.labels
        by_class = params.reshape(model.n_groups, len(labels), *params.shape[1:]).swapaxes(0, 1)
        rows = zip(order, by_class[order].tolist(), strict=True)
        return content | {"class_proportions": {labels[at]: row for at, row in rows}}
    pairs = zip(tables.structure_labels(model), params.tolist(), strict=True)
    return content | {"structure_parameters": [label | {key: value} for label, value in pairs]}


def load(path: str | PathLike[str]) -> Parameters:
    """Read a file of any released format version."""
    try:
        text = Path(path).expanduser().read_text("utf-8-sig")
        version = Header.model_validate_json(text).version
        if version == 1:
            return _calibration(*migrate(text))
        if version not in range(2, VERSION + 1):  # each later one only added to the second
            raise InputError(f"it has format version {version}; upgrade cogdiag to read it.")
        return _calibration(File.model_validate_json(text))
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}."
    except (OSError, UnicodeError, InputError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    raise InputError(f"Cannot read {path} as a calibration: {problem}")


def _calibration(file: File, unlabelled: list[float] | None = None) -> Parameters:
    names = [step.model for item in file.items for step in item.steps]
    model = _model(file, names, file)
    probabilities = values.success_probabilities(model, file.item_probabilities)
    if not model.structure.terms():
        params = _proportions(model, file.class_proportions, ())
    else:
        given = unlabelled or [each.value for each in _in_order(model, file.structure_parameters)]
        _require_within_bounds(model, params := np.array(given))
        params = params.clip(*model.structure.bounds())
    draws = _draws(file, file.draws, model) if file.draws else None
    return Parameters(model, probabilities, params, draws, file.is_noise)


def _draws(file: File, drawn: file_format.Draws, model: Model) -> Draws:
    """`model` is that of the estimates, which the draws mostly share."""
    names = [step.model for item in file.items for step in item.steps]
    own = drawn.item_models, drawn.limits, drawn.structure, drawn.occasions
    if own != (names, file.limits, file.structure, file.occasions):
        model = replace(_model(file, drawn.item_models, drawn), limits=drawn.limits)
    shape = (drawn.count,)
    probabilities = _read_drawn_probabilities(model, drawn)
    if not model.structure.terms():
        params = _proportions(model, drawn.class_proportions, shape).clip(min=LEAST_PROPORTION)
    else:
        given = [each.values for each in _in_order(model, drawn.structure_parameters)]
        params = _array(given, (len(given), *shape), "draws.structure_parameters")
    probabilities.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY, out=probabilities)
    draws = Draws(model, frozen(probabilities), frozen(params.T.copy()))
    with np.errstate(all="ignore"):
        if isinstance(model, TraitModel):
            _require_within_bounds(model, draws.structure_params)
        elif not (draws.proportions >= 0).all():
            raise _unsuitable(model)
    return draws


def _read_drawn_probabilities(model: Model, drawn: file_format.Draws) -> Floats:
    """Draws x latent groups."""
    if (texts := drawn.packed_item_probabilities) is not None:
        return unpacked(
            texts, drawn.count, _packing_order(model), "draws.packed_item_probabilities"
        )
    rows: list[list[float] | None] = [None] * model.n_latent_groups
    for step in model.steps:
        for pattern, latent_group in model.patterns(step).items():
            rows[latent_group] = drawn.item_probabilities.get(step.label, {}).get(pattern)
    return _array(rows, (model.n_latent_groups, drawn.count), "draws.item_probabilities").T.copy()


def _array(rows: Any, shape: tuple[int, ...], name: str) -> Floats:
    if np.array(rows, object).shape != shape:
        raise InputError(f"{name} lacks some values, or has too many.")
    return np.array(rows, float)


def _proportions(model: Model, given: Mapping[str, Any], shape: tuple[int, ...]) -> Floats:
    """The saturated structure's parameters; `shape` is that of each one's values."""
    labels = model.classes.labels
    if set(given) != set(labels):
        raise InputError("class_proportions needs a value per group for every profile.")
    rows = [given[label] for label in labels]
    proportions = _array(rows, (len(labels), model.n_groups, *shape), "class_proportions")
    if np.abs(proportions.sum(axis=0) - 1).max() > 1e-4:
        raise InputError("class_proportions do not sum to 1.")
    return proportions.swapaxes(0, 1).reshape(-1, *shape)


def _in_order(model: Model, parameters: Sequence[Label]) -> list[Any]:
    """The structure's parameters, found by their labels."""

    def key(label: Label) -> tuple[object, ...]:
        attributes = frozenset(label.attributes)
        return label.term, label.group, attributes, label.level, label.trait, *label.profiles

    given = {key(each): each for each in parameters}
    wanted = [key(Label(**label)) for label in tables.structure_labels(model)]
    if len(parameters) != len(wanted) or set(given) != set(wanted):
        raise _unsuitable(model)
    return [given[each] for each in wanted]


def _require_within_bounds(model: Model, params: Floats) -> None:
    lower, upper = model.structure.bounds()
    lower, upper = lower - _ROUNDING, upper + _ROUNDING
    if params.shape[-1:] != lower.shape or (params < lower).any() or (params > upper).any():
        raise _unsuitable(model)


def _unsuitable(model: Model) -> InputError:
    return InputError(f"structure_parameters do not suit a {model.structure_name} structure.")


def _vectors(item: file_format.Item, variants: list[file_format.Variant], q: QMatrix) -> Vectors:
    entries = tuple(tuple(each.needs.get(name, 0) for name in q.attributes) for each in variants)
    vectors = Vectors(tuple(each.label for each in variants), entries)
    agree = [_needs(q, np.max(entries, axis=0).tolist())] == [step.needs for step in item.steps]
    coded = [any(each) for each in entries]
    in_order = coded[0] and coded == sorted(coded, reverse=True) and (item.options or all(coded))
    if not (agree and in_order) or len(set(vectors.labels)) < len(variants):
        raise InputError(f"the options or strategies of item {item.name} do not suit its steps.")
    return vectors


def _with_traits(model: Model, file: File) -> TraitModel:
    if model.structure_name not in SLOPES or file.occasions or model.q.options:
        raise InputError("traits need a higher-order structure, no occasions and no coded options.")
    members: dict[str, list[str]] = {}
    for each in file.attributes:
        if each.trait is not None:
            members.setdefault(each.trait, []).append(each.name)
    return TraitModel.of(model, *traits_of(model.q, members))


def _model(file: File, item_models: list[str], part: File | file_format.Draws) -> Model:
    levels = {each.name: each.levels for each in file.attributes}
    items = {each.name: each for each in file.items}
    if len(levels) < len(file.attributes) or len(items) < len(file.items):
        raise InputError("two attributes or two items have the same name.")
    steps = [step for item in file.items for step in item.steps]
    if strangers := {name for step in steps for name in step.needs} - set(levels):
        raise InputError(f"an item needs the unknown attribute {min(strangers)}.")
    entries = np.zeros((len(steps), len(levels)), np.int8)
    columns = {name: k for k, name in enumerate(levels)}
    for row, step in enumerate(steps):
        for name, level in step.needs.items():
            entries[row, columns[name]] = level
    item_of_row = np.arange(len(items)).repeat([len(item.steps) for item in file.items])
    q = QMatrix(frozen(entries), tuple(items), tuple(levels), item_of_row, file.named_items)
    q = replace(
        q,
        options={each.name: _vectors(each, each.options, q) for each in file.items if each.options},
        strategies={
            each.name: _vectors(each, each.strategies, q) for each in file.items if each.strategies
        },
    )
    model = specify(
        q,
        item_models,
        monotone=file.monotone,
        structure=part.structure,
        hierarchy=file.hierarchy,
        levels=levels,
        groups=file.groups,
    )
    if any(each.trait is not None for each in file.attributes):
        model = _with_traits(model, file)
    elif when := part.occasions:
        if len(set(when.names)) < len(when.names):
            raise InputError("two occasions have the same name.")
        model = PersonModel.of(model, when.names)
        model = replace(model, transitions=when.transitions, forgetting=when.forgetting)
    copies = {}
    for name, item in items.items():
        if item.copies:
            if sorted(group for copy in item.copies for group in copy) != sorted(model.groups):
                raise InputError(f"the copies of item {name} do not cover each group once.")
            copies[name] = tuple(tuple(map(model.groups.index, copy)) for copy in item.copies)
    return replace(model, copies=copies, limits=file.limits)
