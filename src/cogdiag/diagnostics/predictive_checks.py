"""Whether responses drawn from a Bayesian fit look like those that were seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.arrays import Floats, Ints
from cogdiag.checks import require_count, takes
from cogdiag.diagnostics.posterior_summary import require_bayesian
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import LimitError
from cogdiag.results.fit import Calibration, Fit
from cogdiag.threads import map_in_threads, one_blas_thread
from cogdiag.uncertainty.bootstrap import simulated
from cogdiag.uncertainty.prevalence_intervals import interval

MOST_STATISTICS = 2**26
_PAIRS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveChecks(Result):
    """Statistics of the responses, beside those of replicates.

    Each table has the columns observed; expected, lower and upper (the replicates' mean and 95%
    range); and p, the share of replicates above the observed value.

    Attributes
    ----------
    overall : DataFrame
        For each of the other tables, the sum of squared standardised differences from the
        replicates' means. A p below 0.05 shows misfit.
    items : DataFrame
        Each item's mean score.
    pairs : DataFrame
        The covariance of each pair of items.
    totals : DataFrame
        The share of respondents with each total score.
    replicates : int
    """

    overall: pd.DataFrame
    items: pd.DataFrame
    pairs: pd.DataFrame
    totals: pd.DataFrame
    replicates: int

    def _parts(self) -> Iterator[Part]:
        yield f"Posterior predictive checks, {self.replicates:,} replicates (a small p is misfit)"
        yield ShownTable(self.overall)
        gaps = (self.pairs["observed"] - self.pairs["expected"]).abs()
        yield ShownTable(
            self.pairs.loc[gaps.nlargest(_PAIRS_SHOWN).index],
            "The covariances that the model misses most (p is near 1 where it expects too much)",
        )
        yield Exported("replicates", "overall", "items", "pairs", "totals")


@takes(Fit)
@one_blas_thread()
def predictive_checks(fit: Fit, replicates: int = 400, seed: int = 0) -> PredictiveChecks:
    """Compare the responses with replicates from a fit with ``estimator="bayes"``.

    A replicate has the same gaps, groups and weights. As always with such checks, the p-values
    gather near one half when the model holds, so they reject it less often than their level.

    Parameters
    ----------
    fit : Fit
    replicates, seed : int

    Returns
    -------
    PredictiveChecks
    """
    require_bayesian(fit, "A posterior predictive check")
    require_count("replicates", replicates, 40)
    require_count("seed", seed, 0)
    items, top = np.array(fit.model.q.items, object), int(fit.model.q.max_scores.sum())
    if replicates * len(items) ** 2 // 2 > MOST_STATISTICS:
        raise LimitError(f"Pairs of items x replicates are past the limit of {MOST_STATISTICS:,}.")
    weights, chains = fit.sample.weights, fit.chains
    picks = np.linspace(0, len(chains.draws) - 1, replicates).astype(int).tolist()

    with progress.task("Posterior predictive checks", replicates) as advance:

        def replicate(number: int) -> list[Floats]:
            drawn = replace(fit, estimates=Calibration.of(chains.parameters(picks[number])))
            responses = simulated(drawn, np.random.default_rng([seed, number]))
            advance(1)
            own = np.ones(fit.sample.n) if responses.weights is None else responses.weights
            return _statistics(responses.scores, own, top)

        replicated = map_in_threads(replicate, range(replicates), fit.settings.n_threads)
    observed = _statistics(fit.responses.scores, weights, top)
    first, second = np.triu_indices(len(items), 1)
    labels = {
        "item means": {"item": items},
        "covariances": {"item_1": items[first], "item_2": items[second]},
        "total scores": {"total": np.arange(top + 1)},
    }
    by_kind = [np.array(each) for each in zip(*replicated, strict=True)]
    distances = np.array([*map(_distances, observed, by_kind)]).T
    overall = _table({"statistic": list(labels)}, distances[0], distances[1:])
    by_item, by_pair, by_total = map(_table, labels.values(), observed, by_kind)
    return PredictiveChecks(overall, by_item, by_pair, by_total, replicates)


def _statistics(scores: Ints, weights: Floats, top: int) -> list[Floats]:
    """Item means, covariances of pairs, and the shares of the total scores."""
    seen, values = (scores >= 0).astype(float), scores.clip(min=0).astype(float)
    counts = (seen.T * weights) @ seen
    counts[counts == 0] = np.nan
    means = (values.T * weights) @ seen / counts  # of the row's item, where both were answered
    covariances = (values.T * weights) @ values / counts - means * means.T
    totals = np.bincount(values.sum(axis=1).astype(int), weights, top + 1) / weights.sum()
    return [means.diagonal(), covariances[np.triu_indices(len(counts), 1)], totals]


def _distances(observed: Floats, replicated: Floats) -> Floats:
    """How far the observed statistics, and then each replicate's, lie from the mean of all."""
    both = np.vstack([observed, replicated])
    both = both[:, both.std(axis=0) > 1e-12]
    return (((both - both.mean(axis=0)) / both.std(axis=0)) ** 2).sum(axis=1)


def _table(labels: Any, observed: Floats, replicated: Floats) -> pd.DataFrame:
    lower, upper = interval(replicated)
    gaps = (replicated - observed).round(12)
    columns = {"observed": observed, "expected": replicated.mean(axis=0)}
    columns |= {"lower": lower, "upper": upper, "p": (np.sign(gaps).mean(axis=0) + 1) / 2}
    return pd.DataFrame(labels | columns).dropna(subset="observed").reset_index(drop=True)
