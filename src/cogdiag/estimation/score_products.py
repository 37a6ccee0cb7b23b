"""One pass over the rows that adds up the products of their scores."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.estimation.posterior import part_of
from cogdiag.estimation.result import Fit
from cogdiag.estimation.row_scores import RowScores, Run
from cogdiag.estimation.sample import Sample
from cogdiag.estimation.sampling_design import count_clusters, has_design
from cogdiag.estimation.unseen import Evidence, UnseenResponses
from cogdiag.threads import LARGE_ORDER, blas_threads_for, map_in_threads

# Each part of the rows has sums of its own. The cut depends on the problem, never on the threads.
_MOST_PARTS, _LEAST_ROWS_PER_PART, _LEAST_WORK_PER_PART = 8, 500, 20_000_000
_MOST_ENTRIES_IN_PARTS = 2 * LARGE_ORDER**2 - 1


class Products(NamedTuple):
    """Sums over the rows."""

    bread: Floats  # the weighted outer product of the scores
    meat: Floats | None  # that of each sampling unit's weighted total, under a sampling design


class DistinctRows(NamedTuple):
    """Equal rows of one cluster, merged."""

    sample: Sample
    squares: Floats  # each row's sum of squared weights
    clusters: Ints | None  # in rising order


def score_products(fit: Fit, scores: RowScores, unseen: UnseenResponses | None = None) -> Products:
    """Add up the products, never holding more than a run of rows per thread."""
    rows, n_clusters, sandwich = distinct_rows(fit), count_clusters(fit), has_design(fit)

    def add_up(part: slice) -> tuple[Floats, list[Evidence]]:
        sums, evidence = np.zeros((1 + sandwich, scores.n_params, scores.n_params)), []
        units = _UnitTotals(rows, part, scores.n_params)
        for run in scores.runs(part_of(rows.sample, part)):
            _add_gram(sums[0], run.scores, run.touched)
            if sandwich:
                _add_gram(sums[1], *units.finished_in(run))
            if unseen:
                first_row = part.start + run.rows.start
                weights = rows.sample.weights[part][run.rows]
                evidence.append(unseen.evidence(first_row, run.scores, weights))
        return sums, evidence

    parts = map_in_threads(add_up, _parts(rows, scores.n_params), fit.settings.n_threads)
    sums, evidence = parts[0]
    for more_sums, more_evidence in parts[1:]:
        sums += more_sums
        evidence += more_evidence
    if unseen:
        slivers = unseen.slivers(evidence, scores, rows.sample, sums[0].diagonal())
        sums += slivers @ slivers.T
    if n_clusters:
        sums[1] *= n_clusters / (n_clusters - 1)
    return Products(sums[0], sums[1] if sandwich else None)


def _add_gram(total: Floats, scores: Floats, touched: Flags) -> None:
    """A booklet's rows, or a group's, leave most parameters untouched."""
    at = np.flatnonzero(touched)
    with blas_threads_for(len(at)):
        if 4 * len(at) > 3 * len(touched):
            total += scores @ scores.T
        else:
            scores = scores[at]
            total[at[:, None], at] += scores @ scores.T


class _UnitTotals:
    """The weighted scores of the sampling units in one part of the rows."""

    def __init__(self, rows: DistinctRows, part: slice, n_params: int) -> None:
        self._weights, self._squares = rows.sample.weights[part], rows.squares[part]
        self._clusters = None if rows.clusters is None else np.append(rows.clusters[part], -1)
        self._carried = np.zeros(n_params)  # of a cluster that goes on in the next run

    def finished_in(self, run: Run) -> tuple[Floats, Flags]:
        """Parameters x the units that end in this run, and which parameters they touch."""
        rows, clusters = run.rows, self._clusters
        if clusters is None:
            return run.scores * np.sqrt(self._squares[rows] / self._weights[rows]), run.touched
        begins = np.flatnonzero(np.diff(clusters[rows], prepend=-1))
        totals = np.add.reduceat(run.scores * np.sqrt(self._weights[rows]), begins, axis=1)
        totals[:, 0] += self._carried
        goes_on = bool(clusters[rows.stop] == clusters[rows.stop - 1])
        self._carried = totals[:, -1] * goes_on
        return totals[:, : len(begins) - goes_on], np.count_nonzero(totals, axis=1) > 0


def _parts(rows: DistinctRows, n_params: int) -> list[slice]:
    """Cut the rows evenly, but never within a cluster."""
    n_rows, n_steps = rows.sample.binary.shape
    work = n_rows * (n_params**2 + 8 * n_steps * rows.sample.n_classes)
    worthwhile = min(n_rows // _LEAST_ROWS_PER_PART, work // _LEAST_WORK_PER_PART)
    count = min(worthwhile, _MOST_ENTRIES_IN_PARTS // n_params**2, _MOST_PARTS)
    count = max(count - count % 2, 1)
    begins = np.arange(count) * n_rows // count
    if rows.clusters is not None:
        begins = np.unique(rows.clusters.searchsorted(rows.clusters[begins]))
    return [slice(*ends) for ends in pairwise([*begins.tolist(), n_rows])]


def distinct_rows(fit: Fit) -> DistinctRows:
    """The rows that count, with equal ones merged."""
    rows, clusters = fit.sample.canonical_rows, fit.responses.clusters
    if clusters is not None:
        rows = rows[clusters[rows].argsort(kind="stable")]
    sample = part_of(fit.sample, rows)
    patterns = sample.binary.view(f"V{sample.binary.shape[1]}")[:, 0]
    new = (patterns[1:] != patterns[:-1]) | (sample.groups[1:] != sample.groups[:-1])
    if clusters is not None:
        new |= np.diff(clusters[rows]) != 0
    begins = np.flatnonzero(np.append(True, new))
    weights, squares = (np.add.reduceat(x, begins) for x in (sample.weights, sample.weights**2))
    return DistinctRows(
        replace(part_of(sample, begins), weights=weights),
        squares,
        None if clusters is None else clusters[rows[begins]].astype(np.intp),
    )
