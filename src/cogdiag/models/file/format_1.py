"""Calibration files of version 1, in which the order of keys carried meaning."""

import json
from typing import Annotated, Any

from pydantic import Field

from cogdiag.errors import InputError
from cogdiag.models.file.format import File, Header, Probability, Step, Strict


class _Item(Strict):
    steps: Annotated[list[Step], Field(min_length=1)]
    copies: list[list[str]] = Field(default=[])


class _File(Strict, Header):
    attributes: Annotated[dict[str, int], Field(min_length=1)]
    hierarchy: list[tuple[str, str]]
    groups: list[str]
    monotone: bool
    named_items: bool
    items: Annotated[dict[str, _Item], Field(min_length=1)]
    item_probabilities: dict[str, dict[str, Probability]]
    limits: dict[str, dict[str, tuple[Probability, Probability]]]
    structure: str
    class_proportions: dict[str, list[Probability]] = Field(default={})
    structure_parameters: list[float] = Field(default=[])


def migrate(text: str) -> tuple[File, list[float]]:
    """The file in today's form, and its structure's parameters, which had no labels."""
    old = _File.model_validate_json(text)
    if _keys_were_moved(json.loads(text)):
        raise InputError(
            "its keys are not in the order in which cogdiag wrote them, as happens when another "
            "program sorts them. In format version 1 that order says which attribute is which. "
            "Use the file as it was first saved, or fit the model again."
        )
    content = old.model_dump() | {
        "attributes": [{"name": name, "levels": count} for name, count in old.attributes.items()],
        "items": [{"name": name, **item.model_dump()} for name, item in old.items.items()],
        "structure_parameters": [],
    }
    return File.model_validate(content), old.structure_parameters


def _keys_were_moved(content: dict[str, Any]) -> bool:
    """Whether any keys whose written order is known stand in another."""

    def in_order(keys: Any, written: Any) -> bool:
        return [key for key in keys if key in written] == [key for key in written if key in keys]

    def in_profile_order(labels: Any) -> bool:
        ranks = [(sum(map(ord, label)), [-ord(digit) for digit in label]) for label in labels]
        return ranks == sorted(ranks)

    steps = [step for item in content["items"].values() for step in item["steps"]]
    profiles = [*content["item_probabilities"].values(), content.get("class_proportions", {})]
    return not (
        in_order(content, _File.model_fields)
        and all(in_order(step["needs"], content["attributes"]) for step in steps)
        and all(map(in_profile_order, profiles))
    )
