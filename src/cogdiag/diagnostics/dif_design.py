"""A likelihood-ratio test of DIF that allows for weights and clusters.

Under a sampling design the gap in deviance is a sum of chi-squares, each times a design effect.
Rao and Scott's second-order correction matches the mean and the variance of that sum.
"""

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.diagnostics.dif_effects import copies_by_step
from cogdiag.diagnostics.wald import ChiSquare, untestable
from cogdiag.results.fit import Fit
from cogdiag.uncertainty.gradient_products import distinct_rows
from cogdiag.uncertainty.sampling_design import count_clusters


def rao_scott(
    gap: float, df: int, shared: Fit, item: str, copies: tuple[tuple[int, ...], ...]
) -> ChiSquare:
    """Test the gap in deviance between `shared` and the fit that gives `item` these copies."""
    from scipy.special import chdtrc, fdtrc

    n_clusters = count_clusters(shared)
    if n_clusters and n_clusters <= df:
        return untestable("too few clusters")
    if not (effects := design_effects(shared, item, copies)).size:
        return untestable("not identified")
    statistic = gap / effects.mean()
    df_factor = effects.mean() ** 2 / (effects**2).mean()
    if n_clusters:
        p = fdtrc(df * df_factor, df * df_factor * (n_clusters - 1), statistic / df)
    else:
        p = chdtrc(df * df_factor, statistic * df_factor)
    return ChiSquare(float(statistic), df, float(p))


def design_effects(shared: Fit, item: str, copies: tuple[tuple[int, ...], ...]) -> Floats:
    """The design effects of the contrasts between the copies, at the estimates that they share.

    There the gradients vary even where one group's own estimate would lie on a bound.
    """
    rows = distinct_rows(shared)
    weights, common = rows.sample.weights, _item_gradients(shared, item, rows.examples)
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


def _item_gradients(fit: Fit, item: str, rows: Ints) -> Floats:
    """Rows x the item's parameters: the derivatives of each row's log-likelihood."""
    model, parts = fit.model, []
    for (step,) in copies_by_step(model, item):
        at, design = [each.name for each in model.steps].index(step.name), step.design
        probabilities = fit.estimates.probabilities[step.latent_groups]
        shares = fit.plug_in.posterior.of_latent_groups(step, rows)
        by_response = np.array(
            [1 / (probabilities - 1), 1 / probabilities, np.zeros_like(probabilities)]
        )
        gradients = shares * by_response[fit.sample.binary[rows, at]]
        if not design.is_saturated:
            gradients = gradients @ design.jacobian(probabilities)
        parts.append(gradients)
    return np.hstack(parts)
