"""A likelihood-ratio test of DIF that allows for weights and clusters.

Under a sampling design the gap in deviance is a sum of chi-squares, each times a design effect.
Rao and Scott's second-order correction matches the mean and the variance of that sum.
"""

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.diagnostics.dif_effects import copies_by_step
from cogdiag.diagnostics.wald import Outcome, untestable
from cogdiag.estimation.posterior import posteriors
from cogdiag.estimation.result import Fit
from cogdiag.estimation.sample import Sample
from cogdiag.estimation.sampling_design import count_clusters
from cogdiag.estimation.score_products import distinct_rows


def rao_scott(
    gap: float, df: int, shared: Fit, item: str, copies: tuple[tuple[int, ...], ...]
) -> Outcome:
    """Test the gap in deviance between `shared` and the fit that gives `item` these copies."""
    from scipy.special import chdtrc, fdtrc

    n_clusters = count_clusters(shared)
    if n_clusters and n_clusters <= df:
        return untestable("too few clusters")
    if not (effects := design_effects(shared, item, copies)).size:
        return untestable("not identified")
    statistic = gap / effects.mean()
    steadiness = effects.mean() ** 2 / (effects**2).mean()
    if n_clusters:
        p = fdtrc(df * steadiness, df * steadiness * (n_clusters - 1), statistic / df)
    else:
        p = chdtrc(df * steadiness, statistic * steadiness)
    return Outcome(float(statistic), df, float(p))


def design_effects(shared: Fit, item: str, copies: tuple[tuple[int, ...], ...]) -> Floats:
    """The design effects of the contrasts between the copies, at the estimates that they share.

    There the scores vary even where one group's own estimate would lie on a bound.
    """
    rows = distinct_rows(shared)
    weights, common = rows.sample.weights, _item_scores(shared, item, rows.sample)
    own = np.hstack([common * np.isin(rows.sample.groups, each)[:, None] for each in copies[1:]])
    root = np.sqrt(weights)[:, None]
    contrasts = own - common @ np.linalg.lstsq(common * root, own * root, rcond=1e-8)[0]
    if rows.clusters is None:
        units = contrasts * np.sqrt(rows.squares)[:, None]
    else:
        begins = np.flatnonzero(np.diff(rows.clusters, prepend=-1))
        units = np.add.reduceat(contrasts * weights[:, None], begins)
        units *= np.sqrt(len(units) / (len(units) - 1))
    values, vectors = np.linalg.eigh((contrasts.T * weights) @ contrasts)
    informed = values > 1e-6
    whitened = units @ (vectors[:, informed] / np.sqrt(values[informed]))
    return np.linalg.eigvalsh(whitened.T @ whitened)


def _item_scores(fit: Fit, item: str, sample: Sample) -> Floats:
    """Rows x the item's parameters: the derivatives of each row's log-likelihood."""
    model, parts = fit.model, []
    for (step,) in copies_by_step(model, item):
        at, design = [each.row for each in model.steps].index(step.row), step.design
        chances = fit.estimates.probabilities[step.cells]
        membership = model.cells.of_class[at, :, None] == np.arange(design.n_cells)
        shares = np.vstack([each @ membership for _, each in posteriors(fit.estimates, sample)])
        by_response = np.array([1 / (chances - 1), 1 / chances, np.zeros_like(chances)])
        scores = shares * by_response[sample.binary[:, at]]
        if not design.free_cells:
            scores = scores @ (design.model.link.slope(chances)[:, None] * design.matrix)
        parts.append(scores)
    return np.hstack(parts)
