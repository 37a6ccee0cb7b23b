"""MC-DINA (de la Torre, 2009): a multiple-choice item whose options each need some attributes.

Any choice among options is a chain of binary steps: the key or not, then each wrong option in turn
or not. All steps have the same latent groups, and a free probability in each.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from cogdiag.arrays import Flags, Ints
from cogdiag.data.vectors import Vector
from cogdiag.models.items import standard
from cogdiag.models.items.base import ItemModel, Order, Term, Terms, register


def own_options(vectors: tuple[Vector, ...], patterns: Ints) -> Flags:
    """Patterns x coded options, of which the key is first: those that speak to the pattern.

    That is the key if it has all that the key needs, and else the most demanding within its reach.
    """
    needs = np.array(vectors)
    demands = np.where((patterns[:, None] >= needs).all(axis=2), needs.sum(axis=1), 0)
    demands[:, 0] *= needs.sum()
    return (demands == demands.max(axis=1, keepdims=True)) & (demands > 0)


def _groups(vectors: tuple[Vector, ...], patterns: Ints) -> Terms:
    own, terms = (
        own_options(vectors, patterns),
        {Term("intercept"): np.ones(len(patterns), np.int8)},
    )
    for options in np.unique(own[own.any(axis=1)], axis=0):
        held = np.array(vectors)[options].max(axis=0)
        levels = "".join(map(str, held[held > 0])) if np.max(vectors) > 1 else ""
        term = Term(f"with{levels}", tuple(np.flatnonzero(held).tolist()))
        terms[Term("e") if options[0] else term] = (own == options).all(axis=1).astype(np.int8)
    return terms


@dataclass(frozen=True, eq=False)
class OptionModel(ItemModel):
    """One step of such an item. Its `vectors` are those of the coded options."""

    def __reduce__(self) -> tuple:
        return (of_options, (self.vectors, self.order)) if self.vectors else super().__reduce__()


MC_DINA = OptionModel(
    "mcdina", "MC-DINA", standard.DINA.link, standard.DINA.terms, plain=standard.DINA
)
register(MC_DINA)


@cache
def of_options(vectors: tuple[Vector, ...], order: Order) -> OptionModel:
    """MC-DINA with these coded options, over the patterns of the attributes that any needs."""
    sees_levels = any(len(set(column) - {0}) > 1 for column in zip(*vectors, strict=True))
    if not sees_levels and np.max(vectors) > 1:  # the patterns then say whether a level is reached
        return of_options(tuple(tuple(min(level, 1) for level in row) for row in vectors), order)
    terms = partial(_groups, vectors)
    return replace(MC_DINA, terms=terms, sees_levels=sees_levels, vectors=vectors, order=order)
