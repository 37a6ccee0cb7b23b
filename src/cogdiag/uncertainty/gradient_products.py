"""One pass over the rows that adds up the products of their gradients."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.estimation.solution import Solution
from cogdiag.likelihood.sample import Sample
from cogdiag.threads import LARGE_ORDER, blas_threads_for, map_in_threads
from cogdiag.uncertainty.row_gradients import Gradients, RowGradients
from cogdiag.uncertainty.sampling_design import count_clusters, has_design
from cogdiag.uncertainty.unseen import Evidence, UnseenResponses

# Each part of the rows has sums of its own. The cut depends on the problem, never on the threads.
_MOST_PARTS, _LEAST_ROWS_PER_PART, _LEAST_WORK_PER_PART = 8, 500, 20_000_000
_MOST_ENTRIES_IN_PARTS = 2 * LARGE_ORDER**2 - 1


class Products(NamedTuple):
    """Sums over the rows."""

    bread: Floats  # the weighted outer product of the gradients
    meat: Floats | None  # that of each sampling unit's weighted total, under a sampling design


class DistinctRows(NamedTuple):
    """Equal rows of one cluster, merged."""

    sample: Sample
    squares: Floats  # each row's sum of squared weights
    clusters: Ints | None  # in rising order
    examples: Ints  # for each, one of the input rows that it stands for


def gradient_products(
    fit: Solution, gradients: RowGradients, unseen: UnseenResponses | None = None
) -> Products:
    """Add up the products, never holding more than a run of rows per thread."""
    rows, n_clusters, sandwich = distinct_rows(fit), count_clusters(fit), has_design(fit)

    def add_up(part: slice) -> tuple[Floats, list[Evidence]]:
        sums, evidence = np.zeros((1 + sandwich, gradients.n_params, gradients.n_params)), []
        units = _UnitTotals(rows, part, gradients.n_params)
        for run in gradients.runs(rows.sample.take(part)):
            _add_gram(sums[0], run.gradients, run.touched)
            if sandwich:
                _add_gram(sums[1], *units.finished_in(run))
            if unseen:
                first_row = part.start + run.rows.start
                weights = rows.sample.weights[part][run.rows]
                evidence.append(unseen.evidence(first_row, run.gradients, weights))
            advance(run.gradients.shape[1])
        return sums, evidence

    with progress.task("The information matrix", len(rows.examples)) as advance:
        parts = map_in_threads(add_up, _parts(rows, gradients.n_params), fit.settings.n_threads)
    sums, evidence = parts[0]
    for more_sums, more_evidence in parts[1:]:
        sums += more_sums
        evidence += more_evidence
    if unseen:
        pseudo_gradients = unseen.pseudo_gradients(
            evidence, gradients, rows.sample, sums[0].diagonal()
        )
        sums += pseudo_gradients @ pseudo_gradients.T
    if n_clusters:
        sums[1] *= n_clusters / (n_clusters - 1)
    return Products(sums[0], sums[1] if sandwich else None)


def _add_gram(total: Floats, gradients: Floats, touched: Flags) -> None:
    """A booklet's rows, or a group's, leave most parameters untouched."""
    at = np.flatnonzero(touched)
    with blas_threads_for(len(at)):
        if 4 * len(at) > 3 * len(touched):
            total += gradients @ gradients.T
        else:
            gradients = gradients[at]
            total[at[:, None], at] += gradients @ gradients.T


class _UnitTotals:
    """The weighted gradients of the sampling units in one part of the rows."""

    def __init__(self, rows: DistinctRows, part: slice, n_params: int) -> None:
        self._weights, self._squares = rows.sample.weights[part], rows.squares[part]
        self._clusters = None if rows.clusters is None else np.append(rows.clusters[part], -1)
        self._carried = np.zeros(n_params)  # of a cluster that goes on in the next run

    def finished_in(self, run: Gradients) -> tuple[Floats, Flags]:
        """Parameters x the units that end in this run, and which parameters they touch."""
        rows, clusters = run.rows, self._clusters
        if clusters is None:
            return run.gradients * np.sqrt(self._squares[rows] / self._weights[rows]), run.touched
        begins = np.flatnonzero(np.diff(clusters[rows], prepend=-1))
        totals = np.add.reduceat(run.gradients * np.sqrt(self._weights[rows]), begins, axis=1)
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


def distinct_rows(fit: Solution) -> DistinctRows:
    """The rows that count, with equal ones merged."""
    rows, patterns = fit.sample.canonical_rows, fit.sample.equal_rows.patterns_in_order
    begins = fit.sample.equal_rows.beginnings
    if (clusters := fit.responses.clusters) is not None:
        by_cluster = clusters[rows].argsort(kind="stable")
        rows, patterns = rows[by_cluster], patterns[by_cluster]
        new = (np.diff(patterns) != 0) | (np.diff(clusters[rows]) != 0)
        begins = np.flatnonzero(np.append(True, new))
    own = fit.sample.weights[rows]
    weights, squares = (np.add.reduceat(x, begins) for x in (own, own**2))
    return DistinctRows(
        replace(fit.sample.take(rows[begins]), weights=weights),
        squares,
        None if clusters is None else clusters[rows[begins]].astype(np.intp),
        rows[begins],
    )
