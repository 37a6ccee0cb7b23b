"""Calibrations as versioned JSON. A file holds no respondent's data."""

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cogdiag.arrays import frozen
from cogdiag.data import QMatrix, replacing_text
from cogdiag.errors import InputError
from cogdiag.estimation import values
from cogdiag.estimation.calibration import Calibration
from cogdiag.models.model import Model
from cogdiag.models.specify import specify

FORMAT_VERSION = 1
_Probability = Annotated[float, Field(ge=0, le=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Header(BaseModel):
    format: Literal["cogdiag calibration"]
    version: int


class _Step(_Strict):
    needs: Annotated[dict[str, Annotated[int, Field(ge=1, le=9)]], Field(min_length=1)]
    model: str


class _Item(_Strict):
    steps: Annotated[list[_Step], Field(min_length=1)]
    copies: list[list[str]] = []


class _File(_Strict, _Header):
    attributes: Annotated[dict[str, int], Field(min_length=1)]  # the number of levels of each
    hierarchy: list[tuple[str, str]]
    groups: list[str]
    monotone: bool
    named_items: bool
    items: Annotated[dict[str, _Item], Field(min_length=1)]
    item_probabilities: dict[str, dict[str, _Probability]]
    limits: dict[str, dict[str, tuple[_Probability, _Probability]]]
    structure: str
    class_proportions: dict[str, list[_Probability]] = {}  # if saturated: a value per group
    structure_parameters: list[float] = []  # otherwise


def save(calibration: Calibration, path: str | PathLike[str]) -> None:
    """Write `calibration` whole, or not at all."""
    model, q = calibration.model, calibration.model.q
    items: dict[str, dict] = {name: {"steps": []} for name in q.items}
    for item, entries, item_model in zip(
        q.item_of_row, q.entries.tolist(), model.item_models, strict=True
    ):
        needs = {name: level for name, level in zip(q.attributes, entries, strict=True) if level}
        items[q.items[item]]["steps"].append({"needs": needs, "model": item_model.name})
    for name, copies in model.copies.items():
        if name in items:
            items[name]["copies"] = [[model.groups[group] for group in copy] for copy in copies]
    content = {
        "format": "cogdiag calibration",
        "version": FORMAT_VERSION,
        "attributes": dict(zip(q.attributes, model.classes.levels, strict=True)),
        "hierarchy": [(q.attributes[a], q.attributes[b]) for a, b in model.classes.hierarchy],
        "groups": model.groups,
        "monotone": model.monotone,
        "named_items": q.named,
        "items": items,
        "item_probabilities": calibration.probabilities_by_item(),
        "limits": model.limits,
        "structure": model.structure_name,
    }
    if model.saturated_structure:
        order, labels = model.classes.display_order, model.classes.labels
        rows = calibration.proportions.T[order].tolist()
        content["class_proportions"] = {
            labels[at]: row for at, row in zip(order, rows, strict=True)
        }
    else:
        content["structure_parameters"] = calibration.structure_params.tolist()
    with replacing_text(path) as file:
        file.write(json.dumps(content, indent=1, ensure_ascii=False))


def load(path: str | PathLike[str]) -> Calibration:
    """Read a calibration that `Calibration.save` wrote.

    Parameters
    ----------
    path : path

    Returns
    -------
    Calibration

    Raises
    ------
    CogdiagError
        If the file is no valid calibration, or comes from a newer release.
    """
    try:
        text = Path(path).expanduser().read_text("utf-8-sig")
        if (version := _Header.model_validate_json(text).version) != FORMAT_VERSION:
            raise InputError(f"it has format version {version}; upgrade cogdiag to read it.")
        return _calibration(_File.model_validate_json(text))
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}."
    except (OSError, UnicodeError, InputError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    raise InputError(f"Cannot read {path} as a calibration: {problem}")


def _calibration(file: _File) -> Calibration:
    model = _model(file)
    probabilities = values.cell_probabilities(model, file.item_probabilities)
    if model.saturated_structure:
        rows = file.class_proportions
        if set(rows) != set(model.classes.labels) or {len(row) for row in rows.values()} != {
            model.n_groups
        }:
            raise InputError("class_proportions needs a value per group for every profile.")
        proportions = np.array([rows[label] for label in model.classes.labels]).T
        if np.abs(proportions.sum(axis=1) - 1).max() > 1e-6:
            raise InputError("class_proportions do not sum to 1.")
        return Calibration(model, probabilities, proportions.ravel())
    params, (lower, upper) = np.array(file.structure_parameters), model.structure.bounds()
    if params.shape != lower.shape or (params < lower).any() or (params > upper).any():
        raise InputError(f"structure_parameters do not suit a {model.structure_name} structure.")
    return Calibration(model, probabilities, params)


def _model(file: _File) -> Model:
    steps = [step for item in file.items.values() for step in item.steps]
    if strangers := {name for step in steps for name in step.needs} - set(file.attributes):
        raise InputError(f"an item needs the unknown attribute {min(strangers)}.")
    entries = np.array(
        [[step.needs.get(name, 0) for name in file.attributes] for step in steps], np.int8
    )
    item_of_row = np.arange(len(file.items)).repeat(
        [len(item.steps) for item in file.items.values()]
    )
    q = QMatrix(
        frozen(entries), tuple(file.items), tuple(file.attributes), item_of_row, file.named_items
    )
    copies = {}
    for name, item in file.items.items():
        if item.copies:
            if sorted(group for copy in item.copies for group in copy) != sorted(file.groups):
                raise InputError(f"the copies of item {name} do not cover each group once.")
            copies[name] = tuple(tuple(map(file.groups.index, copy)) for copy in item.copies)
    model = specify(
        q,
        [step.model for step in steps],
        monotone=file.monotone,
        structure=file.structure,
        hierarchy=file.hierarchy,
        levels=file.attributes,
        groups=file.groups,
    )
    return replace(model, copies=copies, limits=file.limits)
