"""The item models of the literature."""

from functools import partial

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.models.items.base import ItemModel, Term, Terms, Tie, products, register
from cogdiag.models.links import IDENTITY, LOG, LOGIT

_additive = partial(products, max_order=1)
_BY_ATTRIBUTE: dict[str, Tie] = {"intercept": "attribute", "main": "attribute"}


def _all_needed(patterns: Ints) -> Terms:
    return {Term("intercept"): np.ones(len(patterns), np.int8), Term("e"): patterns.min(axis=1)}


def _any_will_do(patterns: Ints) -> Terms:
    return {Term("intercept"): np.ones(len(patterns), np.int8), Term("e"): patterns.max(axis=1)}


def _per_attribute(patterns: Ints) -> Terms:
    return {
        Term(kind, (position,)): column
        for position, mastered in enumerate(patterns.T)
        for kind, column in (("intercept", np.ones_like(mastered)), ("main", mastered))
    }


DINA = ItemModel("dina", "DINA", IDENTITY, _all_needed)
register(
    ItemModel("gdina", "G-DINA", IDENTITY, products),
    ItemModel("lcdm", "LCDM", LOGIT, products),
    DINA,
    ItemModel("dino", "DINO", IDENTITY, _any_will_do),
    ItemModel("acdm", "ACDM", IDENTITY, _additive),
    ItemModel("llm", "LLM", LOGIT, _additive),
    ItemModel("crum", "C-RUM", LOGIT, _additive),
    ItemModel("rrum", "RRUM", LOG, _additive),
    ItemModel("ncrum", "NC-RUM", LOG, _additive),
    ItemModel("nida", "NIDA", LOG, _per_attribute, ties=_BY_ATTRIBUTE),
    ItemModel("nido", "NIDO", LOGIT, _per_attribute, ties=_BY_ATTRIBUTE),
    ItemModel("gdm", "GDM", LOGIT, _additive, sees_levels=True),
)
