"""What a Q-matrix alone says about whether a model can be identified."""

from collections.abc import Iterator

import numpy as np

from cogdiag.arrays import Flags, Ints
from cogdiag.models.model import Model

_MOST_TRIES = 2_000


def rows_of(model: Model, name: str) -> Flags:
    """The rows with this item model that need several attributes; on one, all models agree."""
    named = np.array([each.name == name for each in model.item_models])
    return named & (np.count_nonzero(model.q.entries, axis=1) > 1)


def hidden_levels(model: Model) -> Iterator[tuple[int, Ints]]:
    """Attributes that no item is sure to show, with two profiles that differ only there.

    A DINA item shows an attribute to everyone only if it does so in the lowest profile that has
    the attribute, and a DINO item only if it does so in the highest profile that lacks it.
    """
    entries = model.q.entries
    alone = entries[(entries > 0).sum(axis=1) == 1].tolist()
    shown = {(k, level) for row in alone for k, level in enumerate(row)}
    if not (doubtful := [pair for pair in model.classes.level_columns if pair not in shown]):
        return
    dina, dino = rows_of(model, "dina"), rows_of(model, "dino")
    sees_levels = np.array([each.sees_levels for each in model.item_models])
    for k, level in doubtful:
        lowest, highest = _extreme_profiles(model, k, level)
        turns = (entries[:, k] == level) | (sees_levels & (entries[:, k] > 0))
        others_lacking = (entries > lowest).any(axis=1)
        others_suffice = ((entries > 0) & (entries <= highest)).any(axis=1)
        if not (turns & ~(dina & others_lacking) & ~(dino & others_suffice)).any():
            pair = np.tile(highest if (turns & dino).any() else lowest, (2, 1))
            pair[:, k] = level - 1, level
            yield k, pair


def _extreme_profiles(model: Model, attribute: int, level: int) -> tuple[Ints, Ints]:
    """The lowest permitted profile with `level`, and the highest one without it."""
    top = np.array(model.classes.levels) - 1
    lowest, highest = np.zeros_like(top), top.copy()
    lowest[attribute], highest[attribute] = level, level - 1
    for _ in top:
        for needed, needing in model.classes.hierarchy:
            if highest[needed] < top[needed]:
                highest[needing] = min(highest[needing], highest[needed])
    return model.classes.lowest_with(lowest), highest


def twin_columns(needs: Flags) -> list[tuple[int, int]]:
    """Pairs of attributes whose columns are equal once an identity block is set aside."""
    alone = np.flatnonzero(needs.sum(axis=1) == 1)
    block = alone[np.unique(needs[alone].argmax(axis=1), return_index=True)[1]]
    rest = np.delete(needs, block, axis=0).astype(float)
    equal = rest.T @ (1 - rest) + (1 - rest).T @ rest == 0
    return [(a, b) for a, b in np.argwhere(np.triu(equal, 1)).tolist()]


def has_generic_blocks(needs: Flags, may_be_in_block: Flags) -> bool:
    """Whether two disjoint blocks have ones on the diagonal, and other rows hold all attributes.

    The search sets rows aside until they cover all attributes, and gives up after many tries.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    def blocks_exist(rows: Flags, count: int) -> bool:
        graph = csr_array(np.tile(needs[rows], count))
        return bool(rows.any() and (maximum_bipartite_matching(graph) >= 0).all())

    def search(available: Flags) -> bool:
        if next(tries, None) is None or not blocks_exist(available, 2):
            return False
        uncovered = np.flatnonzero(~needs[~available].any(axis=0))
        if not uncovered.size:
            return True
        rarest = uncovered[needs[available][:, uncovered].sum(axis=0).argmin()]
        holders = np.flatnonzero(available & needs[:, rarest])
        choices = holders[np.unique(needs[holders], axis=0, return_index=True)[1]]
        choices = choices[np.argsort(-needs[choices][:, uncovered].sum(axis=1), kind="stable")]
        return any(search(available & (np.arange(len(needs)) != row)) for row in choices)

    tries = iter(range(_MOST_TRIES))
    return blocks_exist(may_be_in_block, 3) or search(may_be_in_block)
