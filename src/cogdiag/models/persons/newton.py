"""One step of Newton's method for the slopes of covariates."""

import numpy as np

from cogdiag.arrays import Floats

# On standardised covariates. No real effect is near it; it holds a slope whose maximum is infinite.
MOST_SLOPE = 10.0
# Added to the information, so that a slope on which nobody bears comes to rest.
_DAMPING = 1e-2
_LONGEST_STEP = 1.0
# In log-likelihood per logit. A slope on its way to infinity stops where it gains less than this.
_FLAT = 1e-4


def newton_step(gradient: Floats, information: Floats) -> Floats:
    """The step for each of a stack of problems; no parameter moves by more than one logit."""
    damped = information + _DAMPING * np.eye(gradient.shape[-1])
    step = np.linalg.solve(damped, gradient[..., None])[..., 0]
    step *= np.abs(gradient).max(axis=-1, keepdims=True) > _FLAT
    return step / np.maximum(np.abs(step).max(axis=-1, keepdims=True) / _LONGEST_STEP, 1)
