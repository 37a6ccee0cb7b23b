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
from cogdiag.models.items.base import ItemModel, Term, Terms, register


def own_options(vectors: tuple[Vector, ...], patterns: Ints) -> Flags:
    """Patterns x coded options, of which the key is first: those that speak to the pattern.

    That is the key if it has all that the key needs, and else the most demanding within its reach.
    """
    needs = np.array(vectors)
    demands = np.where((patterns[:, None] >= needs).all(axis=2), needs.sum(axis=1), 0)
    demands[:, 0] *= needs.sum()
    return (demands == demands.max(axis=1, keepdims=True)) & (demands > 0)


def _groups(vectors: tuple[Vector, ...], patterns: Ints) -> Terms:
    own = own_options(vectors, patterns)
    terms: Terms = {Term("intercept"): np.ones(len(patterns), np.int8)}
    for options in np.unique(own[own.any(axis=1)], axis=0):
        held = np.array(vectors)[options].max(axis=0)
        levels = "".join(map(str, held[held > 0])) if np.max(vectors) > 1 else ""
        term = Term(f"with{levels}", tuple(np.flatnonzero(held).tolist()))
        terms[Term("e") if options[0] else term] = (own == options).all(axis=1).astype(np.int8)
    return terms


@dataclass(frozen=True, eq=False)
class OptionModel(ItemModel):
    """One step of such an item. Its `vectors` are those of the coded options.

    Attributes
    ----------
    option : int
        The one that passing the step means; 0 is the key.
    is_last : bool
        Whether failing it means the next option.
    """

    option: int = 0
    is_last: bool = False

    def __reduce__(self) -> tuple:
        if not self.vectors:
            return super().__reduce__()
        return of_options, (self.vectors, self.option, self.is_last)

    def edges_among(self, examples: Ints) -> Ints:
        """The key draws its own group most, and a wrong option its own no less than the first.

        Without the latter, groups that differ only in their wrong options could trade places.
        """
        own = own_options(self.vectors, examples)
        if not self.option:
            return np.array([(other, len(own) - 1) for other in range(len(own) - 1)])
        alone = [(group, at) for group, at in np.argwhere(own) if own[group].sum() == 1]
        rising = [(0, group) for group, at in alone if at == self.option]
        falling = [(group, 0) for group, at in alone if at == self.option + 1 and self.is_last]
        return np.array(rising + falling, np.int64).reshape(-1, 2)


MC_DINA = OptionModel(
    "mcdina", "MC-DINA", standard.DINA.link, standard.DINA.terms, plain=standard.DINA
)
register(MC_DINA)


@cache
def of_options(vectors: tuple[Vector, ...], option: int = 0, is_last: bool = False) -> OptionModel:
    """MC-DINA with these coded options, over the patterns of the attributes that any needs."""
    sees_levels = any(len(set(column) - {0}) > 1 for column in zip(*vectors, strict=True))
    if not sees_levels and np.max(vectors) > 1:  # the patterns then say whether a level is reached
        vectors = tuple(tuple(min(level, 1) for level in row) for row in vectors)
    return _step_model(vectors, sees_levels, option, is_last)


@cache
def _step_model(
    vectors: tuple[Vector, ...], sees_levels: bool, option: int, is_last: bool
) -> OptionModel:
    return replace(
        MC_DINA,
        terms=partial(_groups, vectors),
        sees_levels=sees_levels,
        order=None if option else "top",
        vectors=vectors,
        option=option,
        is_last=is_last,
    )
