"""How many independent respondents a weighted or clustered sample is worth."""

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.diagnostics.moments import PairMoments, runs
from cogdiag.results.fit import Fit
from cogdiag.uncertainty.sampling_design import has_design


def effective_sizes(fit: Fit, counts: Floats, observed: PairMoments) -> Floats:
    """Items x items: `counts` over the design effect of each covariance, or of each item's mean."""
    if not has_design(fit):
        return counts
    rows = np.flatnonzero(fit.sample.counted)
    weights, terms = fit.sample.weights, _Deviations(fit, observed)
    simple, weighted = terms.squares(rows, weights), terms.squares(rows, weights**2)
    if (clusters := fit.responses.clusters) is not None:
        rows = rows[clusters[rows].argsort(kind="stable")]
        members = np.split(rows, np.flatnonzero(np.diff(clusters[rows])) + 1)
        between = sum(terms.total(each, weights) ** 2 for each in members)
        # An estimate from few clusters can fall far too low by chance.
        weighted = np.maximum(weighted, between * len(members) / max(len(members) - 1, 1))
    return counts * np.divide(simple, weighted, out=np.ones_like(simple), where=simple > 1e-9)


class _Deviations:
    """Each respondent's product of two centred scores, less its mean; on the diagonal, a score."""

    def __init__(self, fit: Fit, observed: PairMoments) -> None:
        self._scores, self._means = fit.responses.scores, np.nan_to_num(observed.mean.diagonal())
        shifts = observed.mean * self._means
        centred = observed.product - shifts - shifts.T + np.outer(self._means, self._means)
        self._centre = np.nan_to_num(centred)

    def _parts(self, rows: Ints) -> tuple[Floats, Floats]:
        seen = (self._scores[rows] >= 0).astype(float)
        return (self._scores[rows] - self._means) * seen, seen

    def total(self, rows: Ints, weights: Floats) -> Floats:
        """The weighted sum."""
        values, seen = self._parts(rows)
        total = (values.T * weights[rows]) @ values - self._centre * (
            (seen.T * weights[rows]) @ seen
        )
        np.fill_diagonal(total, weights[rows] @ values)
        return total

    def squares(self, rows: Ints, weights: Floats) -> Floats:
        """The weighted sum of squares."""
        sums = np.zeros((3, *self._centre.shape))
        for run in runs(len(rows), len(self._means)):
            values, seen = self._parts(rows[run])
            for power, part in enumerate((seen, values, values**2)):
                sums[power] += (part.T * weights[rows[run]]) @ part
        total = sums[2] - 2 * self._centre * sums[1] + self._centre**2 * sums[0]
        np.fill_diagonal(total, sums[1].diagonal())
        return total
