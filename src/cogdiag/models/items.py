"""Item models: each is a design over the item's attribute patterns, and a link.

To add one, write its terms and give it a row in `ITEM_MODELS`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.errors import InputError
from cogdiag.models.links import IDENTITY, LOG, LOGIT, Link


class Term(NamedTuple):
    """One coefficient: its kind, and which of the item's attributes it involves."""

    kind: str  # intercept, main, interaction or e
    positions: tuple[int, ...] = ()


Terms = dict[Term, Ints]


def _products(patterns: Ints, max_order: int | None) -> Terms:
    n_attributes = patterns.shape[1]
    kinds = ("intercept", "main", "interaction")
    return {
        Term(kinds[min(order, 2)], positions): patterns[:, positions].prod(axis=1, dtype=np.int8)
        for order in range(min(max_order or n_attributes, n_attributes) + 1)
        for positions in combinations(range(n_attributes), order)
    }


def _additive(patterns: Ints, max_order: int | None) -> Terms:
    return _products(patterns, 1)


def _all_needed(patterns: Ints, max_order: int | None) -> Terms:
    return {Term("intercept"): np.ones(len(patterns), np.int8), Term("e"): patterns.min(axis=1)}


def _any_will_do(patterns: Ints, max_order: int | None) -> Terms:
    return {Term("intercept"): np.ones(len(patterns), np.int8), Term("e"): patterns.max(axis=1)}


def _per_attribute(patterns: Ints, max_order: int | None) -> Terms:
    return {
        Term(kind, (position,)): column
        for position, mastered in enumerate(patterns.T)
        for kind, column in (("intercept", np.ones_like(mastered)), ("main", mastered))
    }


@dataclass(frozen=True, eq=False)
class ItemModel:
    """How an item's success probability depends on the attributes that it needs.

    Attributes
    ----------
    name, title : str
        What users type, and what tables show.
    link : Link
        The scale on which the terms add up.
    terms : callable
        From patterns and `max_order` to the columns of the design.
    max_order : int, optional
        The highest order of interaction.
    shared : bool
        Whether coefficients belong to attributes, and so to all items of this model.
    sees_levels : bool
        Whether the item sees an attribute's level, and not only if it reaches the Q entry.
    """

    name: str
    title: str
    link: Link
    terms: Callable[[Ints, int | None], Terms]
    max_order: int | None = None
    shared: bool = False
    sees_levels: bool = False

    def __reduce__(self) -> tuple[Callable[..., "ItemModel"], tuple[str]]:
        return item_model, (self.name,)


ITEM_MODELS = {
    model.name: model
    for model in (
        ItemModel("gdina", "G-DINA", IDENTITY, _products),
        ItemModel("lcdm", "LCDM", LOGIT, _products),
        ItemModel("dina", "DINA", IDENTITY, _all_needed),
        ItemModel("dino", "DINO", IDENTITY, _any_will_do),
        ItemModel("acdm", "ACDM", IDENTITY, _additive),
        ItemModel("llm", "LLM", LOGIT, _additive),
        ItemModel("crum", "C-RUM", LOGIT, _additive),
        ItemModel("rrum", "RRUM", LOG, _additive),
        ItemModel("ncrum", "NC-RUM", LOG, _additive),
        ItemModel("nida", "NIDA", LOG, _per_attribute, shared=True),
        ItemModel("nido", "NIDO", LOGIT, _per_attribute, shared=True),
        ItemModel("gdm", "GDM", LOGIT, _additive, sees_levels=True),
    )
}
_capped: dict[str, ItemModel] = {}


def item_model(name: str, max_order: int | None = None) -> ItemModel:
    """Look up an item model, in any letter case; ``"lcdm:2"`` caps the order of interactions."""
    key, _, cap = str(name).lower().replace("-", "").replace(" ", "").partition(":")
    if key not in ITEM_MODELS:
        raise InputError(f"Unknown model {name!r}. Choose from {', '.join(ITEM_MODELS)}.")
    model = ITEM_MODELS[key]
    if not cap and (max_order is None or model.terms is not _products):
        return model
    cap = cap or str(max_order)
    if not cap.isdecimal() or int(cap) < 1 or model.terms is not _products:
        raise InputError(
            f"Cannot cap {model.title} at order {cap}: a cap is a whole number from 1 up, "
            "and applies to gdina and lcdm."
        )
    capped = replace(
        model, name=f"{key}:{cap}", title=f"{model.title} (order {cap})", max_order=int(cap)
    )
    return _capped.setdefault(capped.name, capped)
