"""How far the attributes go together, and how much of a profile the total score gives away."""

from math import nan, pi
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.likelihood.undetermined import unasked
from cogdiag.models.tables import level_labels
from cogdiag.results.fit import Fit
from cogdiag.results.prevalence import identified_prevalence, profiles_are_identified

_ANGLES = np.linspace(-pi / 2, pi / 2, 2_001)
_EMPTY = 1e-12
_LEAST_SHARE = 1e-3  # an attribute that next to nobody has, or lacks, has no correlation


class TotalScore(NamedTuple):
    """The shares of respondents whom cut-offs on the total score classify as the fit does.

    Attributes that the responses leave open are left out, and `profile` is None unless whole
    profiles are identified.
    """

    attributes: pd.Series
    profile: float | None

    def to_frame(self) -> pd.DataFrame:
        """The share for the whole profile, and then for each attribute."""
        index = pd.Index(["whole profile", *self.attributes.index], name="attribute")
        return pd.DataFrame({"share": [self.profile, *self.attributes]}, index, dtype=float)


def attribute_correlations(fit: Fit) -> pd.DataFrame:
    """Tetrachoric correlations over the expected class sizes; levels are split near the median.

    A pair has none if either attribute is open, or if nobody answered on both.
    """
    classes, posterior = fit.model.classes, fit.plug_in.posterior
    table = np.where(np.eye(len(classes.levels)), 1, nan)
    for a, b in np.argwhere(np.triu(identified_pairs(fit), 1)).tolist():
        shares = posterior.pattern_sizes((a, b)) / fit.sample.n
        first, second = (
            _upper_half(each, shares) for each in posterior.patterns((a, b)).profiles.T
        )
        table[a, b] = table[b, a] = tetrachoric(
            shares[first].sum(), shares[second].sum(), shares[first & second].sum()
        )
    return pd.DataFrame(table, pd.Index(classes.attributes, name="attribute"), classes.attributes)


def identified_pairs(fit: Fit) -> Flags:
    """Attributes x attributes: where neither is open, and somebody answered on both."""
    shown = ~unasked(fit.model, fit.sample)[fit.sample.counted]
    shown &= ~np.isin(fit.model.q.attributes, fit.open_attributes)
    return np.array([shown.any(axis=0, where=each[:, None]) for each in shown.T])


def _upper_half(levels: Ints, shares: Floats) -> Flags:
    below = np.bincount(levels, shares).cumsum()[:-1]
    return levels > np.abs(below - 0.5).argmin()


def tetrachoric(first: float, second: float, both: float) -> float:
    """The correlation of two normal variables that exceed their thresholds in these shares."""
    if min(first, second, 1 - first, 1 - second) < _LEAST_SHARE:
        return nan
    # With an empty cell, as under a hierarchy, the integral is flat and rounding would decide.
    if min(first, second) - both < _EMPTY:
        return 1.0
    if both - max(first + second - 1, 0) < _EMPTY:
        return -1.0
    h, k = map(NormalDist().inv_cdf, (first, second))
    # Sheppard's integral gives the joint share at every correlation, sin(angle), in one sum.
    middles = (_ANGLES[1:] + _ANGLES[:-1]) / 2
    rises = np.exp(-(h**2 + k**2 - 2 * h * k * np.sin(middles)) / (2 * np.cos(middles) ** 2))
    joint = max(first + second - 1, 0) + np.append(0, rises.cumsum()) / (2 * len(middles))
    return float(np.sin(np.interp(both, joint, _ANGLES)))


def total_score(fit: Fit) -> TotalScore | None:
    """Give each attribute the cut-off on the total score that agrees best with its verdicts.

    With missing responses, the total is the share of the points on the items answered. There is
    no result if every attribute is open.
    """
    if not (known := identified_prevalence(fit).notna()).any():
        return None
    counted = fit.sample.counted
    scores, shares = fit.responses.scores[counted], fit.sample.weights[counted] / fit.sample.n
    possible = np.einsum("ij,j->i", scores >= 0, fit.model.q.max_scores)
    _, ranks = np.unique(scores.clip(min=0).sum(axis=1) / possible, return_inverse=True)
    same = []
    for mastered in (fit.posterior.marginals[counted] > 0.5).T:
        gains = np.bincount(ranks, np.where(mastered, -shares, shares))
        cutoff = np.append(0, gains.cumsum()).argmax()
        same.append((ranks >= cutoff) == mastered)
    each = pd.Series([shares[flags].sum() for flags in same], level_labels(fit.model))
    whole = float(shares[np.all(same, axis=0)].sum()) if profiles_are_identified(fit) else None
    return TotalScore(each[known], whole)
