"""The covariance of pairs' products, times a vector, for respondents who answered different items.

The vector is a symmetric matrix of coefficients, and stands for the sum of each coefficient times
its pair's product. Within a class the items are independent, so that sum's covariance with every
product follows from its slope along each item.
"""

from typing import NamedTuple

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.compiling import inlined, kernel


class ItemMoments(NamedTuple):
    """What the model implies."""

    means: Floats  # classes x items
    variances: Floats  # classes x items
    proportions: Floats


class Answered(NamedTuple):
    """The distinct sets of answered items. Each lists its items or the others, as are fewer."""

    seen: Floats  # sets x items: 1 or 0
    weights: Floats
    lists_missing: Flags
    begins: Ints  # of each set's entries in `listed`
    listed: Ints


class Products(NamedTuple):
    """For someone who answered everything: the sum's mean and slopes in each class."""

    means: Floats
    slopes: Floats  # classes x items


@kernel
def add_covariances(
    items: ItemMoments,
    sets: Answered,
    coefficients: Floats,
    complete: Products,
    own: Products,
    by_class: Floats,
    by_item: Floats,
) -> None:
    """Add half of each pair's covariance, to ``by_item + items.means.T @ by_class``.

    The other half is the transpose. `own` is room to work in.
    """
    n_classes, n_items = items.means.shape
    for at in range(len(sets.weights)):
        listed = sets.listed[sets.begins[at] : sets.begins[at + 1]]
        base, sign = (1.0, -1.0) if sets.lists_missing[at] else (0.0, 1.0)
        overall = 0.0
        for c in range(n_classes):
            slopes, mean = own.slopes[c], base * complete.means[c]
            for j in range(n_items):
                slopes[j] = base * complete.slopes[c, j]
            for k in listed:
                _add(slopes, sign * items.means[c, k], coefficients[k])
            for k in listed:
                mean += sign * items.means[c, k] * (base * complete.slopes[c, k] + slopes[k]) / 2
            own.means[c] = mean
            overall += items.proportions[c] * mean
        for c in range(n_classes):
            terms, weight = own.slopes[c], sets.weights[at] * items.proportions[c]
            between = (own.means[c] - overall) / 2
            for j in range(n_items):
                within = items.variances[c, j] * terms[j]
                terms[j] = weight * sets.seen[at, j] * (items.means[c, j] * between + within)
            _add(by_class[c], base, terms)
            for k in listed:
                _add(by_item[k], sign * items.means[c, k], terms)


@inlined
def _add(total: Floats, factor: float, values: Floats) -> None:
    for j in range(len(total)):
        total[j] += factor * values[j]
