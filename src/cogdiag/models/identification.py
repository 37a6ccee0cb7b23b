"""What is known of the class distribution, when responses show only the totals of sets of classes.

A saturated structure can split a set in any way. Another structure ties the split to the totals,
unless its parameters have a direction that moves the classes and leaves the totals: a null
direction of the totals' Jacobian. That is sought at a typical point, since an estimate may lie at
the end of a ridge, or on a fold, where the rank is not that of its neighbours.

No Jacobian shows a second solution that lies apart. Two attributes that the same items need give
one: they can trade places, with all their effects.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.data.qmatrix import MAX_LEVEL
from cogdiag.errors import LimitError
from cogdiag.models.classes import Classes
from cogdiag.models.equivalence import EquivalenceClasses
from cogdiag.models.structures.base import Structure
from cogdiag.threads import one_blas_thread

# Shares of the information that known profiles would give on a direction. Below the first it is
# rounding error; below the second, a million respondents tell less than a hundred known profiles.
_NO_INFORMATION, _TOO_LITTLE_INFORMATION = 1e-8, 1e-4
_LEAST_SHIFT = 1e-2  # of mastery within sets, along a direction of unit information


@dataclass(frozen=True, eq=False)
class Identification:
    """What the items that each group took, and the structure, settle between them.

    Attributes
    ----------
    sets : tuple of ClassSets
        One per group. Classes that differ by a trade of places are in one set.
    open : ndarray
        Groups x attributes: true where equally likely solutions differ in who has the attribute.
    n_params : int
        The structure's parameters that are identified.
    """

    sets: tuple[EquivalenceClasses, ...]
    open: Flags
    n_params: int


@one_blas_thread()
def identify(
    structure: Structure,
    sets: Sequence[EquivalenceClasses],
    twins: Sequence[tuple[int, int]],
) -> Identification:
    """Decide what is identified, from each group's sets and the `exchangeable` attributes."""
    is_open, n_null = np.array([each.varying for each in sets]), 0
    if is_open.any() and not any(structure.confounded(each).any() for each in sets):
        with suppress(LimitError):  # what cannot be shown to be identified stays open
            is_open, n_null = _null_space(structure, sets)
    n_params = min(structure.n_params - n_null, sum(len(each) - 1 for each in sets))
    if twins:
        is_open[:, np.ravel(twins)] = True
        sets = [_with_trades(each, twins) for each in sets]
    return Identification(tuple(sets), frozen(is_open), n_params)


def _null_space(structure: Structure, sets: Sequence[EquivalenceClasses]) -> tuple[Flags, int]:
    """Groups x attributes that the null directions move, and the number of those directions."""
    params = _typical_params(structure)
    proportions = structure.proportions(params).clip(min=1e-300)
    of_classes, of_sets = np.zeros((2, structure.n_params, structure.n_params))
    for group, (own, shares) in enumerate(zip(sets, proportions, strict=True)):
        jacobian, columns = structure.jacobian(params, group), structure.columns(group)
        totals = own.totals(shares[None])[0]
        of_sets[columns, columns] += _information(own.totals(jacobian.T).T, totals)
        of_classes[columns, columns] += _information(jacobian, shares)
    values, vectors = np.linalg.eigh(of_classes)
    moving = values > 1e-7 * values[-1]
    whitening = vectors[:, moving] / np.sqrt(values[moving])
    kept, directions = np.linalg.eigh(whitening.T @ of_sets @ whitening)
    hidden = whitening @ directions[:, kept < _TOO_LITTLE_INFORMATION]
    unidentified = np.zeros((len(sets), len(structure.classes.levels)), bool)
    for group, own in enumerate(sets if hidden.size else ()):
        moves = (structure.jacobian(params, group) @ hidden[structure.columns(group)]).T
        for k in np.flatnonzero(own.varying):
            levels, shares = structure.classes.profiles[:, k], proportions[group, None]
            means = own.totals(levels * shares) / own.totals(shares)
            shifts = own.totals((levels - means[:, own.of_class]) * moves)
            unidentified[group, k] = np.abs(shifts).sum(axis=1).max() > _LEAST_SHIFT
    return unidentified, int(np.count_nonzero(kept < _NO_INFORMATION))


def _information(jacobian: Floats, shares: Floats) -> Floats:
    """Of one draw from a multinomial distribution."""
    return (jacobian.T / shares) @ jacobian


def _typical_params(structure: Structure) -> Floats:
    """Parameters well inside their bounds, of which no two are alike."""
    neutral, (lower, upper) = structure.neutral(), structure.bounds()
    room = np.minimum(neutral - lower, upper - neutral).clip(max=1.5) / 2
    return neutral + room * np.random.default_rng(0).uniform(-1, 1, len(neutral))


def nonzero_cells(needs: Ints) -> tuple[Ints, Ints]:
    """The rows and columns that `numpy.nonzero` gives, far sooner for a bank's Q-matrix."""
    return np.divmod(np.flatnonzero(needs != 0), needs.shape[1])


def exchangeable(classes: Classes, needs: Ints) -> list[tuple[int, int]]:
    """Pairs of attributes that these rows of the Q-matrix, and the classes, treat alike."""
    rows, columns = nonzero_cells(needs)
    cells = (rows * (MAX_LEVEL + 1) + needs[rows, columns])[columns.argsort(kind="stable")]
    ends = np.bincount(columns, minlength=needs.shape[1]).cumsum().tolist()
    alike: dict[tuple[bytes, int], list[int]] = {}
    for k, (begin, end) in enumerate(pairwise([0, *ends])):
        alike.setdefault((cells[begin:end].tobytes(), classes.levels[k]), []).append(k)
    pairs, links = [], set(classes.hierarchy)
    for a, b in sorted(pair for each in alike.values() for pair in combinations(each, 2)):
        swap = {a: b, b: a}
        if links == {(swap.get(x, x), swap.get(y, y)) for x, y in links}:
            pairs.append((a, b))
    return pairs


def _with_trades(sets: EquivalenceClasses, twins: Sequence[tuple[int, int]]) -> EquivalenceClasses:
    """Join the sets that a trade of places turns into each other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    traded = []
    for a, b in twins:
        profiles = sets.classes.profiles.copy()
        profiles[:, [a, b]] = profiles[:, [b, a]]
        traded.append(sets.of_class[sets.classes.find(profiles)])
    ends = np.tile(sets.of_class, len(twins)), np.concatenate(traded)
    links = coo_array((np.ones(len(ends[0]), bool), ends), (len(sets), len(sets)))
    _, joined = connected_components(links, directed=False)
    return EquivalenceClasses.by(sets.classes, joined[sets.of_class])
