"""Intervals for the share of a population that has mastered each attribute."""

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.errors import UnavailableError
from cogdiag.estimation.sample import Sample
from cogdiag.estimation.sampler import Chains
from cogdiag.models.links import expit, logit

_TAILS = 0.025, 0.975


def interval(draws: Floats) -> Floats:
    """The ends of a 95% interval for each column; it covers that much even with few draws."""
    return np.quantile(draws, _TAILS, axis=0, method="weibull")


def pooled_draws(chains: Chains, group_sizes: Floats) -> Floats:
    """Draws x levels of attributes: prevalence over all groups together."""
    return np.einsum("dgk,g->dk", chains.prevalences, group_sizes / group_sizes.sum())


def widened_for_clusters(draws: Floats, mastery: Floats, sample: Sample, clusters: Ints) -> Floats:
    """Stretch the draws by the design effect of the clusters, which the sampler does not see."""
    from scipy.special import ndtri, stdtrit

    rows = sample.counted
    weights, (_, codes) = sample.weights[rows], np.unique(clusters[rows], return_inverse=True)
    deviations = weights[:, None] * (mastery[rows] - weights @ mastery[rows] / weights.sum())
    n_clusters = codes.max() + 1
    if n_clusters < 2:
        raise UnavailableError("An interval for a clustered sample needs two or more clusters.")
    totals = np.array([np.bincount(codes, each) for each in deviations.T])
    between = (totals**2).sum(axis=1) * n_clusters / (n_clusters - 1)
    effects = (between / (deviations**2).sum(axis=0).clip(min=1e-300)).clip(min=1)
    stretch = np.sqrt(effects) * stdtrit(n_clusters - 1, _TAILS[1]) / ndtri(_TAILS[1])
    logits = logit(draws.clip(1e-6, 1 - 1e-6))
    return expit(logits.mean(axis=0) + stretch * (logits - logits.mean(axis=0)))
