"""One pass over the rows that adds up the products of their scores.

A row's scores are the derivatives of its log-likelihood: by each cell's probability, and then by
each parameter of the class distribution.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.estimation.posterior import posteriors
from cogdiag.estimation.result import Fit
from cogdiag.estimation.sample import Sample
from cogdiag.estimation.unseen import UnseenResponses

_SCORES_AT_ONCE, _LEAST_ROWS = 2**15, 256


class Support(NamedTuple):
    """The classes of one group whose proportions can move.

    Under a saturated structure each stands for its set of inseparable classes, and empty sets are
    held at zero.
    """

    classes: Ints
    columns: slice  # of the structure's parameters
    jacobian: Floats  # classes x those parameters


class Products(NamedTuple):
    """Sums over the rows."""

    bread: Floats  # the weighted outer product of the scores
    meat: Floats | None  # that of each sampling unit's weighted total
    cell_sizes: Floats  # the expected number of responses from each cell


def score_products(
    fit: Fit, supports: tuple[Support, ...], n_structural: int, *, sandwich: bool
) -> Products:
    """Add up the products, never holding more than a run of rows."""
    distinct, squares, clusters = _distinct_rows(fit)
    size = fit.model.n_cells + n_structural
    bread, cell_sizes = np.zeros((size, size)), np.zeros(fit.model.n_cells)
    meat = np.zeros_like(bread) if sandwich else None
    carried = np.zeros(size)  # the total so far of a cluster that goes on in the next run
    unseen = UnseenResponses(fit.calibration)
    for run, scores, sizes in _scores(fit, distinct, supports, n_structural):
        weights = distinct.weights[run]
        cell_sizes += sizes
        unseen.follow(run, scores, weights)
        bread += _gram(scores * np.sqrt(weights)[:, None])
        if meat is None:
            continue
        if clusters is None:
            meat += _gram(scores * np.sqrt(squares[run])[:, None])
            continue
        begins = np.flatnonzero(np.diff(clusters[run], prepend=-1))
        totals = np.add.reduceat(scores * weights[:, None], begins)
        totals[0] += carried
        goes_on = run.stop < len(clusters) and bool(clusters[run.stop] == clusters[run.stop - 1])
        carried = totals[-1] * goes_on
        meat += _gram(totals[: len(totals) - goes_on])
    if supports and len(unseen.cells):  # it is the class proportions that need them
        runs = _scores(fit, unseen.rows(distinct), supports, n_structural)
        scores = np.vstack([each for _, each, _ in runs])
        weights = unseen.weights(scores, bread.diagonal(), cell_sizes)
        more = _gram(scores * np.sqrt(weights)[:, None])
        bread, meat = bread + more, None if meat is None else meat + more
    return Products(bread, meat, cell_sizes)


def _gram(rows: Floats) -> Floats:
    return rows.T @ rows


def _distinct_rows(fit: Fit) -> tuple[Sample, Floats, Ints | None]:
    """Equal rows of one cluster merged, with their summed squared weights and their clusters."""
    sample, clusters = fit.sample, fit.responses.clusters
    rows = sample.canonical_rows
    if clusters is not None:
        rows = rows[clusters[rows].argsort(kind="stable")]
    binary, groups, weights = sample.binary.take(rows, 0), sample.groups[rows], sample.weights[rows]
    patterns = binary.view(f"V{binary.shape[1]}")[:, 0]
    new = (patterns[1:] != patterns[:-1]) | (groups[1:] != groups[:-1])
    if clusters is not None:
        new |= np.diff(clusters[rows]) != 0
    begins = np.flatnonzero(np.append(True, new))
    distinct = replace(
        sample,
        binary=binary.take(begins, 0),
        groups=groups[begins],
        counted=np.ones(len(begins), bool),
        weights=np.add.reduceat(weights, begins),
    )
    squares = np.add.reduceat(weights**2, begins)
    return distinct, squares, None if clusters is None else clusters[rows[begins]].astype(np.intp)


def _scores(
    fit: Fit, sample: Sample, supports: tuple[Support, ...], n_structural: int
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yield runs of rows, their scores, and their weighted number of responses from each cell."""
    model, values = fit.model, fit.calibration
    cells, chances, n_cells = model.cells, values.probabilities[:, None], model.n_cells
    step_of_cell = np.arange(len(model.steps)).repeat(np.diff(cells.first))
    membership = np.zeros((n_cells, len(model.classes)))
    membership[cells.of_class + cells.first[:-1, None], np.arange(len(model.classes))] = 1
    log_jacobians = [
        support.jacobian / proportions[support.classes, None].clip(min=1e-300)
        for support, proportions in zip(supports, values.proportions, strict=False)
    ]
    for run, posterior in _short_runs(fit, sample, n_cells + n_structural):
        scores = np.zeros((n_cells + n_structural, len(posterior)))
        by_cell, structural = scores[:n_cells], scores[n_cells:]
        passed = np.ascontiguousarray(sample.binary[run].T)
        np.matmul(membership, posterior.T, out=by_cell)
        if passed.min() < 0:
            by_cell *= (passed >= 0).take(step_of_cell, axis=0)
        sizes = by_cell @ sample.weights[run]
        by_cell /= chances - (passed == 0).take(step_of_cell, axis=0)
        for group, (support, logs) in enumerate(zip(supports, log_jacobians, strict=True)):
            members = np.flatnonzero(sample.groups[run] == group) if model.groups else slice(None)
            shares = posterior[members].take(support.classes, axis=1)
            structural[support.columns, members] = logs.T @ shares.T
        yield run, scores.T, sizes


def _short_runs(fit: Fit, sample: Sample, width: int) -> Iterator[tuple[slice, Floats]]:
    """Posteriors, in runs whose scores stay in the processor's cache."""
    size = max(_SCORES_AT_ONCE // width, _LEAST_ROWS)
    for run, posterior in posteriors(fit.calibration, sample):
        for begin in range(0, len(posterior), size):
            part = posterior[begin : begin + size]
            yield slice(run.start + begin, run.start + begin + len(part)), part
