"""Standard errors and intervals where they are valid, and the reason where they are not."""

from typing import Any

import numpy as np

from cogdiag.arrays import Flags, Floats
from cogdiag.estimation.solution import Solution
from cogdiag.uncertainty.covariance import Covariance

FIXED, ON_BOUND, NOT_IDENTIFIED = "fixed", "on a bound", "not identified"
# Nothing that lies between 0 and 1 has a larger standard deviation.
_MOST_ERROR = 0.5


def intervals(
    estimates: Floats, errors: Floats, critical_value: float, causes: dict[str, Flags]
) -> dict[str, Any]:
    """Columns se, lower, upper and reason for proportions; the first cause that holds counts."""
    errors, reasons = first_causes(errors, causes | _too_large(errors))
    return {
        "se": errors,
        "lower": np.maximum(estimates - critical_value * errors, 0),
        "upper": np.minimum(estimates + critical_value * errors, 1),
        "reason": reasons,
    }


def first_causes(errors: Floats, causes: dict[str, Flags]) -> tuple[Floats, np.ndarray]:
    """The errors, with NaN where a cause holds, and the name of the first that does."""
    first = np.argmax([*causes.values(), np.ones(len(errors), bool)], axis=0)
    return np.where(first < len(causes), np.nan, errors), np.array([*causes, ""], object)[first]


def reasons_for_no_error(fit: Solution, latent_groups: Covariance) -> dict[str, Flags]:
    """The reasons for a probability to have no standard error, and where each holds."""
    (lower, upper), on_bound = fit.model.bounds, fit.model.on_bound(fit.estimates.probabilities)
    return {FIXED: lower == upper, ON_BOUND: on_bound} | _too_large(latent_groups.errors())


def _too_large(errors: Floats) -> dict[str, Flags]:
    return {NOT_IDENTIFIED: ~(errors <= _MOST_ERROR)}
