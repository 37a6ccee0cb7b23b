"""Intervals for the share of a population that has mastered each attribute."""

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.errors import UnavailableError
from cogdiag.estimation.sampler import Chains
from cogdiag.likelihood.sample import Sample
from cogdiag.likelihood.undetermined import open_levels
from cogdiag.models.identification import Identification
from cogdiag.models.links import expit, logit

_TAILS = 0.025, 0.975


def interval(draws: Floats) -> Floats:
    """The ends of a 95% interval for each column; it covers that much even with few draws."""
    return np.quantile(draws, _TAILS, axis=0, method="weibull")


def pooled_limits(chains: Chains, group_sizes: Floats, known: Identification) -> list[Floats]:
    """Draws x levels of attributes, twice: the lowest and the highest prevalence over all groups.

    They differ where it depends on how inseparable classes are split.
    """
    model, limits = chains.draws.model, np.tile(chains.prevalences, (2, 1, 1, 1))
    for group, is_open in enumerate(open_levels(model, known)):
        if is_open.any():
            sets = known.sets[group]
            for limit, end in zip(limits, sets.ranges, strict=True):
                reaches = model.classes.reaching(end)[:, is_open][sets.of_class].astype(np.float32)
                limit[:, group, is_open] = chains.proportions[:, group] @ reaches
    return [np.einsum("dgk,g->dk", each, group_sizes / group_sizes.sum()) for each in limits]


def covering(limits: list[Floats], stretch: Floats | None, ranges: Floats) -> tuple[Floats, Floats]:
    """The 95% interval around `pooled_limits`, which takes in the lowest and highest `ranges`."""
    if stretch is not None:
        logits = (logit(draws.clip(1e-6, 1 - 1e-6)) for draws in limits)
        limits = [expit(x.mean(axis=0) + stretch * (x - x.mean(axis=0))) for x in logits]
    lower, upper = interval(limits[0])[0], interval(limits[1])[1]
    # The draws' prior keeps every set from being empty, and so falls short of 0 and 1.
    lowest, highest = ranges.T
    lower = np.where(lowest < highest, np.minimum(lower, lowest), lower).clip(min=0)
    upper = np.where(lowest < highest, np.maximum(upper, highest), upper).clip(max=1)
    return lower, upper


def cluster_stretch(mastery: Floats, sample: Sample, clusters: Ints) -> Floats:
    """How many times wider clusters, which the sampler does not see, make each interval."""
    rows = sample.counted
    weights, (_, codes) = sample.weights[rows], np.unique(clusters[rows], return_inverse=True)
    deviations = weights[:, None] * (mastery[rows] - weights @ mastery[rows] / weights.sum())
    if codes.max() < 1:
        raise UnavailableError("An interval for a clustered sample needs two or more clusters.")
    totals = np.array([np.bincount(codes, each) for each in deviations.T], float)
    return stretch_from_totals(totals.T, (deviations**2).sum(axis=0))


def stretch_from_totals(totals: Floats, squares: Floats) -> Floats:
    """The same, from each cluster's total of the deviations and from their sum of squares."""
    from scipy.special import ndtri, stdtrit

    n_clusters = len(totals)
    between = (totals**2).sum(axis=0) * n_clusters / (n_clusters - 1)
    effects = (between / squares.clip(min=1e-300)).clip(min=1)
    return np.sqrt(effects) * stdtrit(n_clusters - 1, _TAILS[1]) / ndtri(_TAILS[1])
