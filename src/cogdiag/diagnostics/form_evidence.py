"""The evidence for a q-vector: a normal likelihood averaged over an item's possible forms."""

from functools import lru_cache

import numpy as np

from cogdiag.arrays import Floats

# The power of the share mastered by which success rises (near 0 for DINO, huge for DINA), and the
# standard deviations around that of the attributes' effects and of the latent groups.
Form = tuple[float, float, float]

_SD_OF_ENDS = 0.15  # the prior's, of guess and slip around their estimates


def log_marginals(
    totals: Floats,
    products: Floats,
    ends: Floats,
    forms: tuple[Form, ...],
    sd_of_ends: float = _SD_OF_ENDS,
) -> Floats:
    """For each form, the log of the prior mean of ``exp(totals @ p - p @ products @ p / 2)``.

    `p` holds the latent groups' success probabilities, of which the lowest and the highest lie near
    `ends`. The arrays may have leading axes, which the result keeps.
    """
    n_groups = totals.shape[-1]
    rises, covariances = _prior(n_groups.bit_length() - 1, forms, sd_of_ends)
    lowest, highest, totals = ends[..., :1, None], ends[..., 1:, None], totals[..., None, :]
    means = lowest + (highest - lowest) * rises
    slopes = totals - means @ products
    inflation = np.eye(n_groups) + covariances @ products[..., None, :, :]
    moves = np.linalg.solve(inflation, covariances @ slopes[..., None])[..., 0]
    doubled = (means * (totals + slopes) + slopes * moves).sum(axis=-1)
    return (doubled - np.linalg.slogdet(inflation)[1]) / 2


@lru_cache
def _prior(
    size: int, forms: tuple[Form, ...], sd_of_ends: float = _SD_OF_ENDS
) -> tuple[Floats, Floats]:
    """For each form: the groups' rise from 0 to 1, and their probabilities' covariance."""
    held = np.arange(2**size)[:, None] >> np.arange(size) & 1
    share = held.mean(axis=1)
    contrasts, between = held - share[:, None], np.diag((share > 0) & (share < 1))
    rises = np.array([share**power for power, _, _ in forms])
    covariances = [
        sd_of_ends**2 * (np.outer(rise, rise) + np.outer(1 - rise, 1 - rise))
        + sd_of_effects**2 * contrasts @ contrasts.T
        + sd_of_groups**2 * between
        for rise, (_, sd_of_effects, sd_of_groups) in zip(rises, forms, strict=True)
    ]
    return rises, np.array(covariances)
