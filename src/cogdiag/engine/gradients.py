"""The derivatives of rows' log-likelihoods by the success probabilities."""

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.compiling import kernel
from cogdiag.engine.tiles import LatentGroups


@kernel
def item_gradients(
    posterior: Floats,
    responses: Ints,
    latent_groups: LatentGroups,
    probabilities: Floats,
    gradients: Floats,
) -> None:
    """Write latent groups x rows, from classes x rows and steps x rows: loops run along rows."""
    n_classes, n_rows = posterior.shape
    for step in range(len(responses)):
        first, end = latent_groups.first[step], latent_groups.first[step + 1]
        for at in range(first, end):
            for row in range(n_rows):
                gradients[at, row] = 0.0
        for each in range(n_classes):
            at = first + latent_groups.of_class[step, each]
            for row in range(n_rows):
                gradients[at, row] += posterior[each, row]
        for at in range(first, end):
            right, wrong = (1.0 / probabilities[at], 1.0 / (probabilities[at] - 1.0))
            for row in range(n_rows):
                response = responses[step, row]
                gradients[at, row] *= right if response > 0 else wrong if response == 0 else 0.0
