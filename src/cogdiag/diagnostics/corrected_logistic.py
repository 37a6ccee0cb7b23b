"""Logistic regression of an outcome that is seen with known error rates."""

import numpy as np
from scipy.special import expit

from cogdiag.arrays import Floats
from cogdiag.data.collinearity import first_explained
from cogdiag.data.responses import Covariates
from cogdiag.errors import InputError

_MOST_STEPS, _TOLERANCE = 50, 1e-8  # Newton's method needs about six steps where it converges


def standardised(covariates: Covariates | None, weights: Floats) -> tuple[Floats, Floats]:
    """A constant and the standardised terms, and the matrix that takes coefficients back."""
    if not covariates:
        return np.empty((len(weights), 0)), np.empty((0, 0))
    matrix = covariates.matrix
    if found := first_explained(counted := matrix[weights > 0]):
        raise InputError(
            f"The covariate '{covariates.terms[found.term]}' is constant, or collinear "
            "with others, among the respondents who count. Leave it out."
        )
    means, sds = counted.mean(axis=0), counted.std(axis=0)
    design = np.column_stack([np.ones(len(matrix)), (matrix - means) / sds])
    back = np.diag(np.append(1, 1 / sds))
    back[0, 1:] = -means / sds
    return design, back


def logistic(
    design: Floats, weights: Floats, observed: Floats, false: float, true: float
) -> tuple[Floats, Floats, Floats] | None:
    """Coefficients, the rows' gradients and the information; None if there is no solution.

    `observed` has the mean `false` among non-masters and `true` among masters. With 0 and 1 this
    is an ordinary logistic regression, and otherwise Vermunt's (2010) corrected one.
    """
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        mastered = expit(design @ coefficients).clip(1e-15, 1 - 1e-15)
        expected = false + (true - false) * mastered
        slope = (true - false) * mastered * (1 - mastered)
        ratio = slope / (expected * (1 - expected)).clip(min=1e-300)
        gradients = design * (ratio * (observed - expected))[:, None]
        curvature = (design.T * (weights * ratio * slope)) @ design
        try:
            step = np.linalg.solve(curvature, weights @ gradients)
        except np.linalg.LinAlgError:
            return None
        if np.abs(step).max() < _TOLERANCE:
            return coefficients, gradients, curvature
        coefficients += step / max(np.abs(step).max(), 1)
    return None
