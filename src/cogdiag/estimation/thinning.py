"""Pick the few draws that scoring needs from the many that the chains kept."""

import numpy as np

from cogdiag.arrays import Floats, frozen
from cogdiag.estimation.sampler import Chains
from cogdiag.models.draws import Draws, size_of_a_draw
from cogdiag.threads import one_blas_thread

# How far the picked draws may leave mastery from the mean of all draws, in root mean square.
TOLERANCE = 0.005
_LEAST_DRAWS, _MOST_DRAWS = 8, 100
_MOST_PROPORTIONS = 2**20


@one_blas_thread()
def representative(chains: Chains) -> Draws:
    """Add the draw that brings the picked ones' mean nearest to that of all, until it is near.

    This is herding (Welling, 2009).
    """
    model = chains.draws.model
    room = _MOST_PROPORTIONS // size_of_a_draw(model)
    deviations = chains.probed - chains.probed.mean(axis=0)
    # What the squared length of the picked deviations' sum would become with each draw.
    growth, squared, picked = (deviations**2).sum(axis=1), 0.0, list[int]()
    while len(picked) < min(max(room, _LEAST_DRAWS), _MOST_DRAWS, len(deviations)):
        picked.append(best := int(growth.argmin()))
        squared += growth[best]
        growth += 2 * deviations @ deviations[best]
        growth[best] = np.inf
        near = squared <= deviations.shape[1] * (TOLERANCE * len(picked)) ** 2
        if near and len(picked) >= _LEAST_DRAWS:
            break
    draws = chains.draws[np.sort(picked)]
    return Draws(model, rounded(draws.probabilities), rounded(draws.structure_params))


def rounded(values: Floats) -> Floats:
    """Six significant digits, which keep a saved calibration small."""
    values = values.astype(float)
    scale = 10 ** (5 - np.floor(np.log10(np.abs(values).clip(min=1e-17))))
    return frozen((values * scale).round() / scale)
