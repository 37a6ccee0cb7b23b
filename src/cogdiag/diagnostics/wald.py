"""Wald tests, and what all significance tests share."""

from math import nan
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.errors import InputError, UnavailableError
from cogdiag.interface import option
from cogdiag.models.model import Model
from cogdiag.results.fit import Fit
from cogdiag.uncertainty.covariance import MOST_NULL_SHARE, Covariance


class ChiSquare(NamedTuple):
    """One test. Without a valid statistic it has NaN, and the reason."""

    statistic: float
    df: int
    p: float
    reason: str = ""


def untestable(reason: str) -> ChiSquare:
    """The outcome of a test that cannot be made."""
    return ChiSquare(nan, 0, nan, reason)


def chi_square(statistic: float, df: int) -> ChiSquare:
    """A statistic with its chi-square p-value."""
    from scipy.special import chdtrc

    if statistic < 0:
        return untestable("the larger model fits worse")
    return ChiSquare(statistic, df, float(chdtrc(df, statistic)))


def wald_test(contrasts: Floats, covariance: Covariance) -> ChiSquare:
    """Test that `contrasts` are zero. Only those combinations that are identified count.

    With clusters the p-value comes from Hotelling's F, which allows for their number.
    """
    total = covariance.matrix + covariance.null_space @ covariance.null_space.T
    scale = np.sqrt(total.diagonal().clip(min=1e-300))[:, None]
    values, vectors = np.linalg.eigh(total / scale / scale.T)
    varying = values > 1e-13
    whitening = (vectors[:, varying] / np.sqrt(values[varying]) / scale).T
    standard = whitening @ contrasts
    if covariance.null_space.size:
        null_space = whitening @ covariance.null_space
        shares, directions = np.linalg.eigh(null_space @ null_space.T)
        standard = standard @ directions[:, shares < MOST_NULL_SHARE]
    statistic, df, n_clusters = float(standard @ standard), len(standard), covariance.n_clusters
    if not df:
        return untestable("not identified")
    if n_clusters is None:
        return chi_square(statistic, df)
    if n_clusters <= len(contrasts):
        return untestable("too few clusters")
    from scipy.special import fdtrc

    ratio = statistic / df * (n_clusters - df) / (n_clusters - 1)
    return ChiSquare(statistic, df, float(fdtrc(df, n_clusters - df, ratio)))


def p_in_words(p: float) -> str:
    """A p-value to four decimals, for a sentence."""
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.4f}"


def holm(p: Floats) -> Floats:
    """Holm's adjusted p-values; a NaN is no member of the family."""
    count = np.count_nonzero(~np.isnan(p))
    order, adjusted = p.argsort()[:count], np.full(len(p), nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(count, 0, -1)).clip(max=1)
    return adjusted


def refit_for(what: str, fit: Fit, model: Model) -> Fit:
    """Continue `fit` under the model that a test needs, or say why the test cannot be made."""
    try:
        return fit.refit(model)
    except InputError as error:
        raise UnavailableError(f"{what} cannot be fitted. {error}") from None


def require_maximum_likelihood(fit: Fit, what: str) -> None:
    """Refuse a fit whose estimates are not at the maximum of the likelihood."""
    if fit.prior:
        raise UnavailableError(
            f"{what} is not valid under a prior, which pulls the estimates away from the maximum "
            "of the likelihood. Fit without one."
        )
    # EM that still moves slowly along a ridge has all but reached the highest likelihood.
    if fit.convergence and not fit.converged and fit.convergence.last_change > 1e-4:
        raise UnavailableError(
            f"{what} is not valid, since {fit.model.title} did not converge. "
            f"Raise {option('max_iterations')}."
        )


ADJUSTMENTS = {"holm": holm, "bonferroni": lambda p: (p * np.isfinite(p).sum()).clip(max=1)}
