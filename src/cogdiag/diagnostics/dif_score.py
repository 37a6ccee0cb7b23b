"""A score test of DIF, for groups too many or too small to estimate a test of their own.

Given a respondent's other answers, the model gives each response a probability. The test asks
whether the groups depart from those probabilities in different ways. Its variance is the model's
own, so an estimate on a bound does it no harm, and no item needs a fit of its own.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats, Ints
from cogdiag.diagnostics.moments import rows_by_group
from cogdiag.diagnostics.wald import ChiSquare, untestable
from cogdiag.models.steps import Step
from cogdiag.results.fit import Fit

# On the scale of probabilities: a standard error above one is no information.
_LEAST_INFORMATION = 1.0


class _InGroup(NamedTuple):
    """What one group says of one step's parameters."""

    score: Floats
    information: Floats
    precision: Floats  # the inverse of the score's variance
    rank: int
    excess_variance: float  # of its chi-square, which rare responses give a long tail


def score_tests(shared: Fit, fit: Fit, items: Collection[str]) -> dict[str, ChiSquare]:
    """Test that the groups share these items' values in `shared`; `fit` classifies them."""
    names = shared.model.q.items
    steps = {step.row: step for step in shared.model.steps if names[step.item] in items}
    values = {row: shared.estimates.probabilities[s.latent_groups] for row, s in steps.items()}
    bases = {row: _directions(step, values[row]) for row, step in steps.items()}
    by_row: dict[int, list[_InGroup]] = {row: [] for row in steps}
    groups = rows_by_group(fit)
    with progress.task("DIF tests", len(groups)) as advance:
        for group, rows in groups.items():
            for row, responses, weights, shares in _given_the_rest(fit, group, rows, steps):
                found = _in_group(responses, weights, shares @ values[row], shares @ bases[row])
                by_row[row].append(found)
            advance(1)
    totals = {item: np.zeros(3) for item in items}
    for row, found_by_group in by_row.items():
        totals[names[steps[row].item]] += _between_groups(found_by_group)
    return {item: _test(*total) for item, total in totals.items()}


def _directions(step: Step, probabilities: Floats) -> Floats:
    """Orthonormal columns that span the ways in which a step's probabilities can move."""
    return np.linalg.qr(step.design.jacobian(probabilities))[0]


def _given_the_rest(
    fit: Fit, group: int, rows: Ints, wanted: Collection[int]
) -> Iterator[tuple[int, Ints, Floats, Floats]]:
    """For each wanted row of Q: its takers' responses, weights and takers x latent groups.

    The last is their posterior without that step, and without the item's later steps.
    """
    model, sample, posterior = fit.model, fit.sample.take(rows), fit.plug_in.posterior
    positions, pieces = model.steps_of(group), {row: list[Floats]() for row in wanted}
    for run in sample.runs():
        full = posterior.of_rows(rows[run])
        for row in sorted(wanted, reverse=True):
            step, of_class = model.steps[positions[row]], model.latent_groups.of_class
            if step.score == model.q.max_scores[step.item]:
                rest = full
            passing = fit.estimates.probabilities[step.latent_groups][of_class[positions[row]]]
            likelihoods = np.array([1 - passing, passing, np.ones_like(passing)])
            rest = rest / likelihoods[sample.binary[run, positions[row]]]
            pieces[row].append(rest @ np.eye(step.design.n_latent_groups)[of_class[positions[row]]])
    for row, parts in pieces.items():
        responses = sample.binary[:, positions[row]]
        shares = np.vstack(parts)[took := responses >= 0]
        yield row, responses[took], sample.weights[took], shares / shares.sum(axis=1, keepdims=True)


def _in_group(responses: Ints, weights: Floats, expected: Floats, slopes: Floats) -> _InGroup:
    variances = expected * (1 - expected)
    standard = slopes / np.sqrt(variances)[:, None]
    weighted = standard * weights[:, None]
    information = weighted.T @ standard
    # Weights count relative to each other here, so that a light group is not taken for empty.
    unit = (weights @ weights) / weights.sum() if len(weights) else 1.0
    root = _inverse_root(weighted.T @ weighted, _LEAST_INFORMATION * unit**2)
    leverages = ((weighted @ root) ** 2).sum(axis=1)
    score = (responses - expected) / np.sqrt(variances) @ weighted
    excess = float(leverages**2 @ (1 / variances - 6))
    return _InGroup(score, information, root @ root.T, root.shape[1], excess)


def _inverse_root(information: Floats, least: float) -> Floats:
    values, vectors = np.linalg.eigh(information)
    informed = values > least
    return vectors[:, informed] / np.sqrt(values[informed])


def _between_groups(groups: list[_InGroup]) -> tuple[float, int, float]:
    """The groups' chi-squares less that of a shift common to all; its df and excess variance."""
    scores, information, precisions, ranks, excess = map(np.array, zip(*groups, strict=True))
    each = np.einsum("gp,gpq,gq->", scores, precisions, scores)
    pooling = information @ precisions
    root = _inverse_root((pooling @ information).sum(axis=0), 1e-6)
    common = np.einsum("gpq,gq->p", pooling, scores) @ root
    df = ranks.sum() - len(common)
    return each - common @ common, df, excess.sum() * (df / max(ranks.sum(), 1)) ** 2


def _test(statistic: float, df: float, excess_variance: float) -> ChiSquare:
    """The p-value is of a chi-square scaled to the statistic's mean and variance."""
    from scipy.special import chdtrc

    if df < 1:
        return untestable("not identified")
    scale, statistic = 1 + max(excess_variance, 0) / (2 * df), max(float(statistic), 0.0)
    return ChiSquare(statistic, int(df), float(chdtrc(df / scale, statistic / scale)))
