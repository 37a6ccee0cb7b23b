"""The rules of thumb behind the findings. The report quotes them from here."""

from typing import Literal

from cogdiag.diagnostics.absolute_fit import AbsoluteFit
from cogdiag.diagnostics.residuals import Residuals
from cogdiag.workflows.analysis.absent import Absent

LEVEL = 0.05
LEAST_FOR_FULL_REPORT = 100  # respondents; fewer are a class, not a study
MOST_RMSEA2, MOST_SRMSR = 0.06, 0.08
LEAST_ACCURACY = 0.80
LEAST_DISCRIMINATION = 0.20
LEAST_KAPPA = 0.6
LEAST_STEADY_ITEMS = 2  # per attribute: one alone could drift unseen
MOST_RMSD = 0.10
MOST_SHARE_ON_BOUND = 0.05  # a few estimates on a bound are usual under monotonicity
MOST_SHARE_UNUSUAL = 0.075  # half as many again as chance gives at LEVEL


def limits_exceeded(absolute: AbsoluteFit) -> dict[str, float]:
    """The indices of fit that lie above their limits, each with its limit."""
    indices = ("RMSEA2", absolute.rmsea2, MOST_RMSEA2), ("SRMSR", absolute.srmsr, MOST_SRMSR)
    return {name: limit for name, value, limit in indices if (value or 0) > limit}


def judge_fit(
    absolute: AbsoluteFit | Absent, residuals: Residuals | Absent
) -> Literal["exact", "close", "poor", "untested"]:
    """Grade a fit. Small samples inflate the indices, so they count only where a test rejects."""
    if not absolute:
        return "untested"
    large = limits_exceeded(absolute)
    if absolute.p is None:
        return (
            "poor" if large and residuals and residuals.summary["significant"].any() else "untested"
        )
    if absolute.p >= LEVEL:
        return "exact"
    return "poor" if large else "close"
