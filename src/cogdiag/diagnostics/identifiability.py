"""What a Q-matrix alone says about whether a model can be identified."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Ints
from cogdiag.models.design import lay_out
from cogdiag.models.items import ItemModel
from cogdiag.models.model import Model

# The search for blocks gives up after this many matchings, or this many entries of Q in them all.
_MOST_TRIES, _MOST_ENTRIES_TRIED = 2_000, 10**7
_MOST_ATTRIBUTES_EXAMINED = 8  # an item with more is taken to have the form that it has with these


class Forms(NamedTuple):
    """For each row of Q that needs several attributes, how its item model sorts their patterns.

    A row with no flag gives each pattern its own probability, and each attribute its own effect.
    """

    dina: Flags  # only those who have all of the attributes stand apart
    dino: Flags  # only those who have none do
    other: Flags  # no condition for identifiability is known


def forms_of(model: Model) -> Forms:
    """Read the forms off the item models' designs."""
    sizes = np.count_nonzero(model.q.entries, axis=1).clip(max=_MOST_ATTRIBUTES_EXAMINED)
    return Forms(*np.array([*map(_form, model.item_models, sizes.tolist())]).T)


@lru_cache(maxsize=256)
def _form(model: ItemModel, n_attributes: int) -> tuple[bool, bool, bool]:
    if model.vectors:
        return False, False, n_attributes > 1
    design, _ = lay_out(model, (2,) * n_attributes)
    n_patterns, n_higher = len(design.patterns), np.count_nonzero(design.latent_group_of_pattern)
    if design.n_latent_groups == n_patterns and len(design.terms) > n_attributes:
        return False, False, False
    dina, dino = n_higher == 1, design.n_latent_groups == 2 and n_higher == n_patterns - 1
    return bool(dina), bool(dino), not (dina or dino)


def hidden_levels(model: Model) -> Iterator[tuple[int, Ints]]:
    """Attributes that no item is sure to show, with two profiles that differ only there.

    A DINA item shows an attribute to everyone only if it does so in the lowest profile that has
    the attribute, and a DINO item only if it does so in the highest profile that lacks it.
    """
    entries = model.q.entries
    alone = entries[np.count_nonzero(entries, axis=1) == 1]
    shown = set(zip(alone.argmax(axis=1).tolist(), alone.max(axis=1).tolist(), strict=True))
    if not (doubtful := [pair for pair in model.classes.level_columns if pair not in shown]):
        return
    dina, dino, other = forms_of(model)
    sees_levels = np.array([each.sees_levels for each in model.item_models])
    for k, level in doubtful:
        lowest, highest = _extreme_profiles(model, k, level)
        turns = (entries[:, k] == level) | (sees_levels & (entries[:, k] > 0))
        rows = entries[turns]
        others_lacking = (rows > lowest).any(axis=1)
        others_suffice = ((rows > 0) & (rows <= highest)).any(axis=1)
        if (other[turns] | (dina[turns] & others_lacking) | (dino[turns] & others_suffice)).all():
            pair = np.tile(highest if dino[turns].any() else lowest, (2, 1))
            pair[:, k] = level - 1, level
            yield k, pair


def _extreme_profiles(model: Model, attribute: int, level: int) -> tuple[Ints, Ints]:
    """The lowest permitted profile with `level`, and the highest one without it."""
    implied = model.classes.implied
    highest = np.where(implied[:, attribute] >= level, level - 1, implied.diagonal())
    return implied[attribute].clip(max=level), highest


def twin_columns(needs: Flags) -> list[tuple[int, int]]:
    """Pairs of attributes whose columns are equal once an identity block is set aside."""
    alone = np.flatnonzero(needs.sum(axis=1) == 1)
    block = alone[np.unique(needs[alone].argmax(axis=1), return_index=True)[1]]
    alike: dict[bytes, list[int]] = {}
    for k, column in enumerate(np.packbits(np.delete(needs, block, axis=0), axis=0).T):
        alike.setdefault(column.tobytes(), []).append(k)
    return sorted(pair for each in alike.values() for pair in combinations(each, 2))


def has_generic_blocks(needs: Flags, may_be_in_block: Flags) -> bool:
    """Whether two disjoint blocks have ones on the diagonal, and other rows hold all attributes.

    The search sets rows aside until they cover all attributes, and gives up after many tries.
    """
    from scipy.sparse import csr_array, hstack
    from scipy.sparse.csgraph import maximum_bipartite_matching

    sparse = csr_array(needs)
    thrice = hstack([sparse[may_be_in_block]] * 3, format="csr")
    if (maximum_bipartite_matching(thrice) >= 0).all():
        return True
    doubled, by_attribute = hstack([sparse] * 2, format="csr"), np.ascontiguousarray(needs.T)

    def blocks_among(rows: Flags) -> Ints | None:
        """The rows of two blocks, if there are any."""
        matched = maximum_bipartite_matching(doubled[rows])
        return np.flatnonzero(rows)[matched] if (matched >= 0).all() else None

    def covered_by(rows: Flags) -> Flags:
        return rows @ sparse

    def next_choices(available: Flags) -> Iterator[Flags]:
        """The ways to set aside a row for the rarest attribute still uncovered, the best first."""
        uncovered = np.flatnonzero(~covered_by(~available))
        rarest = uncovered[(available.astype(int) @ sparse)[uncovered].argmin()]
        holders = np.flatnonzero(available & by_attribute[rarest])
        patterns = np.ascontiguousarray(needs[holders]).view(f"V{needs.shape[1]}")[:, 0]
        choices = holders[np.unique(patterns, return_index=True)[1]]
        for row in choices[np.argsort(-needs[choices][:, uncovered].sum(axis=1), kind="stable")]:
            yield available & (np.arange(len(needs)) != row)

    # A stack and no recursion, since the search goes as deep as there are attributes.
    stack, tries = (
        [iter([may_be_in_block])],
        min(_MOST_TRIES, _MOST_ENTRIES_TRIED // sparse.nnz + 1),
    )
    while stack and tries:
        if (available := next(stack[-1], None)) is None:
            stack.pop()
            continue
        tries -= 1
        if (in_blocks := blocks_among(available)) is not None:
            if covered_by(~np.isin(np.arange(len(needs)), in_blocks)).all():
                return True
            stack.append(next_choices(available))
    return False
