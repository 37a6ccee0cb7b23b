"""The steps' correlations and their rotated factors, from which a search starts."""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.likelihood.sample import Sample

_ROWS_AT_ONCE = 8_192
_RESPONDENTS_FOR_HALF_TRUST = 20


class Moments(NamedTuple):
    """What pairs of steps show, each among those who took both."""

    rates: Floats
    correlations: Floats
    trust: Floats  # in each correlation, from 0 to 1; none on the diagonal


def moments_of(sample: Sample) -> Moments:
    """The weighted moments of a sample's steps."""
    rows, n_steps = sample.canonical_rows, sample.binary.shape[1]
    both, first, together = np.zeros((3, n_steps, n_steps))
    for run in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
        binary, weights = sample.binary[run], sample.weights[run]
        taken, right = (binary >= 0).astype(float), (binary == 1).astype(float)
        both += (taken.T * weights) @ taken
        first += (right.T * weights) @ taken
        together += (right.T * weights) @ right
    rates = (first.diagonal() + 0.5) / (both.diagonal() + 1)
    means, deviations = first / both.clip(min=1e-9), np.sqrt(rates * (1 - rates))
    covariances = together / both.clip(min=1e-9) - means * means.T
    # A step does not vary among those who took a later step of the same item.
    varies = (means > 1e-9) & (means < 1 - 1e-9)
    trust = np.where(varies & varies.T, both / (both + _RESPONDENTS_FOR_HALF_TRUST), 0)
    np.fill_diagonal(trust, 0)
    return Moments(rates, covariances / np.outer(deviations, deviations), trust)


def rotated_loadings(moments: Moments, size: int) -> Floats:
    """Steps x factors: principal axes, turned by promax. The loadings are mostly positive."""
    implied = np.full_like(moments.trust, 0.25)
    for _ in range(4):
        values, axes = np.linalg.eigh(implied + (moments.correlations - implied) * moments.trust)
        loadings = axes[:, -size:] * np.sqrt(values[-size:].clip(min=1e-3))
        implied = loadings @ loadings.T
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True) + 0.05
    turned = _varimax(loadings / lengths)
    turn = np.linalg.lstsq(turned, turned.clip(min=0) ** 3, rcond=None)[0]
    return turned @ turn * np.sqrt(np.abs(np.linalg.pinv(turn.T @ turn).diagonal())) * lengths


def _varimax(loadings: Floats) -> Floats:
    turned = loadings
    for _ in range(30):
        slopes = loadings.T @ (turned**3 - turned * (turned**2).mean(axis=0))
        left, _, right = np.linalg.svd(slopes)
        turned = loadings @ left @ right
    return turned * np.where((turned**3).sum(axis=0) < 0, -1, 1)
