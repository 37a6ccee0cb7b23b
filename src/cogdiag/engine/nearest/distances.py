"""Each row's nearest class, and the answers of those who are nearest to each."""

from typing import NamedTuple

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import kernel
from cogdiag.engine.tiles import LatentGroups

_EQUAL = 1e-9


class Nearest(NamedTuple):
    """Each row's first nearest class, its distance, and the number of classes that near."""

    classes: Ints
    distance: Floats
    n_nearest: Ints


@kernel
def come_nearer(
    binary: Ints, costs: Floats, classes: Ints, sizes: Ints, nearest: Nearest, distances: Floats
) -> None:
    """Try further `classes`, each standing for `sizes`. `costs` are steps x responses x classes."""
    for row in range(len(binary)):
        for at in range(len(classes)):
            distances[at] = 0.0
        for step in range(binary.shape[1]):
            response = binary[row, step]
            if response >= 0:
                cost = costs[step, response]
                for at in range(len(classes)):
                    distances[at] += cost[at]
        least = nearest.distance[row]
        for at in range(len(classes)):
            least = min(least, distances[at])
        if least < nearest.distance[row] - _EQUAL:
            nearest.n_nearest[row] = 0
        nearest.distance[row] = least
        for at in range(len(classes)):
            if distances[at] <= least + _EQUAL:
                if not nearest.n_nearest[row]:
                    nearest.classes[row] = classes[at]
                nearest.n_nearest[row] += sizes[at]


@kernel
def count_answers(
    binary: Ints, weights: Floats, classes: Ints, latent_groups: LatentGroups, answers: Floats
) -> None:
    """Add up latent groups x (wrong, right), with each row in its class."""
    for row in range(len(binary)):
        for step in range(binary.shape[1]):
            response = binary[row, step]
            if response >= 0:
                at = latent_groups.first[step] + latent_groups.of_class[step, classes[row]]
                answers[at, response] += weights[row]
