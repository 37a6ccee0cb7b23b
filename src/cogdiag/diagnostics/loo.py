"""How well a Bayesian fit predicts a respondent whom it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.checks import takes
from cogdiag.diagnostics.posterior_summary import require_bayesian
from cogdiag.display import Exported, Notes, Part, Result
from cogdiag.likelihood.enumeration import require_enumerated
from cogdiag.results.export import log_likelihoods
from cogdiag.results.fit import Fit

# Past this, Pareto smoothing cannot be trusted (Vehtari, Gelman and Gabry, 2017).
MOST_PARETO_K = 0.7
_MOST_DRAWS = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class LOO(Result):
    """Leave-one-out cross-validation by Pareto-smoothed importance sampling.

    Attributes
    ----------
    elpd, se : float
        The expected log predictive density of whole rows, and its standard error. Higher is better.
    p_loo : float
        The effective number of parameters.
    respondents : DataFrame
        Columns elpd and pareto_k; NaN for a row that does not count. A repeated test has a
        person's figures in their first row. To compare two fits, sum the differences of their elpd.
    """

    elpd: float
    se: float
    p_loo: float
    respondents: pd.DataFrame

    @property
    def looic(self) -> float:
        """Minus twice `elpd`, on the scale of AIC."""
        return -2 * self.elpd

    @property
    def n_unreliable(self) -> int:
        """The number of respondents whose Pareto k exceeds 0.7."""
        return int((self.respondents["pareto_k"] > MOST_PARETO_K).sum())

    def _parts(self) -> Iterator[Part]:
        yield (
            f"PSIS-LOO: elpd {self.elpd:,.1f} (SE {self.se:,.1f}), LOOIC {self.looic:,.1f}, "
            f"{self.p_loo:,.1f} effective parameters"
        )
        yield Exported("elpd", "se", "p_loo", "looic", "n_unreliable")
        caution = (
            f"Pareto k exceeds {MOST_PARETO_K} for {self.n_unreliable:,} of the respondents, so "
            "elpd may be too high."
        )
        yield Notes([caution] if self.n_unreliable else [])


@takes(Fit)
def loo(fit: Fit) -> LOO:
    """Estimate by PSIS-LOO how well a fit with ``estimator="bayes"`` predicts new respondents.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    LOO
    """
    require_bayesian(fit, "PSIS-LOO")
    require_enumerated(fit.plug_in.posterior, "PSIS-LOO")
    from arviz_stats.base import array_stats  # slow to import

    chains, found = fit.chains, np.full((4, fit.responses.n_rows), np.nan)
    every = 2 if len(chains.draws) > _MOST_DRAWS else 1
    with progress.task("PSIS-LOO", fit.n) as advance:
        for part in log_likelihoods(chains, fit.responses, every):
            figures = array_stats.loo(chains.by_chain(part.distinct), chain_axis=0, draw_axis=1)
            found[:, part.rows] = *np.array(figures)[:, part.columns], part.weights
            advance(len(part.rows))
    elpd, pareto_k = found[:2]
    counted, _, penalty, weights = found[:, ~np.isnan(found[3])]
    deviations = weights * (counted - weights @ counted / fit.n)
    return LOO(
        float(weights @ counted),
        float(np.sqrt(deviations @ deviations)),
        float(weights @ penalty),
        pd.DataFrame({"elpd": elpd, "pareto_k": pareto_k}, fit.responses.index),
    )
