"""One group's first- and second-order margins: their residuals, covariance and Jacobian."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csc_array, csr_array, diags_array

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.diagnostics.moments import (
    mean_and_square,
    observed_sums,
    reaching_scores,
    runs,
)
from cogdiag.diagnostics.span import Columns, dense
from cogdiag.engine.equal_rows import distinct_patterns
from cogdiag.errors import UnavailableError
from cogdiag.results.fit import Fit
from cogdiag.threads import blas_threads_for

# Sparse products pay where a pattern holds less than this share of all pairs of margins.
_SPARSE = 0.003


class Margins:
    """The mean of each item and of each pair's product, among those that someone answered.

    A last, constant item of score one makes a single item's mean a product like the others.
    Classes that no item tells apart are merged.
    """

    def __init__(self, fit: Fit, group: int, rows: Ints) -> None:
        self.fit, self.group, self.rows = fit, group, rows
        self._n_items = len(fit.model.q.items)
        pairs, (sums, _, products) = observed_sums(fit, rows)
        counts = np.column_stack([pairs, pairs.diagonal()])
        totals = np.column_stack([products, sums.diagonal()])
        self.pairs = self._first, self._second = np.nonzero(np.triu(counts, 1))
        self.counts = counts[self.pairs]
        self._observed = totals[self.pairs] / self.counts

    def __len__(self) -> int:
        return len(self.counts)

    def _scores(self, rows: Ints) -> tuple[Ints, Flags]:
        scores = np.ones((len(rows), self._n_items + 1), np.int8)
        scores[:, :-1] = self.fit.responses.scores[rows]
        return scores.clip(min=0), scores >= 0

    def _products(self, by_item: np.ndarray) -> np.ndarray:
        return by_item.take(self._first, axis=1) * by_item.take(self._second, axis=1)

    @cached_property
    def answered(self) -> tuple[Flags, Floats]:
        """The distinct sets of answered items, and each one's sum of squared weights."""
        patterns, codes = distinct_patterns(self._scores(self.rows)[1])
        return patterns, np.bincount(codes, self.fit.sample.weights[self.rows] ** 2).astype(float)

    @cached_property
    def proportions(self) -> Floats:
        """Of the classes."""
        of_class = self.fit.model.equivalence_classes.of_class
        return np.bincount(of_class, self.fit.estimates.proportions[self.group]).astype(float)

    @cached_property
    def _reaching(self) -> Floats:
        return reaching_scores(
            self.fit.estimates, self.group, self.fit.model.equivalence_classes.firsts
        )

    @cached_property
    def item_moments(self) -> tuple[Floats, Floats]:
        """Items x classes: the mean and the variance of the score."""
        mean, square = mean_and_square(self.fit.model.q, self._reaching)
        constant = np.ones_like(mean[:1])
        return np.vstack([mean, constant]), np.vstack([square - mean**2, 0 * constant])

    @cached_property
    def _by_class(self) -> Floats:
        mean, _ = self.item_moments
        return mean[self._first] * mean[self._second]

    @cached_property
    def _expected(self) -> Floats:
        return self._by_class @ self.proportions

    @cached_property
    def _with_item(self) -> list[tuple[Ints, Ints]]:
        """For each item: the margins that hold it, and the other item in each."""
        first, second = self.pairs
        found = (np.flatnonzero((first == j) | (second == j)) for j in range(self._n_items))
        return [(at, first[at] + second[at] - item) for item, at in enumerate(found)]

    @property
    def residuals(self) -> Floats:
        """Observed less expected."""
        return self._observed - self._expected

    def contributions(self, rows: Ints) -> Floats:
        """Rows x margins: what each of these respondents adds to the residuals."""
        values, seen = self._scores(rows)
        gaps = self._products(values.astype(float)) - self._products(seen) * self._expected
        return gaps * self.fit.sample.weights[rows, None] / self.counts

    def whiten(self, columns: Columns) -> Floats:
        """Transform margins x columns so that the margins' covariance becomes the identity."""
        root = self._root
        with blas_threads_for(len(self)):
            return solve_triangular(root, dense(columns), lower=True, check_finite=False)

    @cached_property
    def _root(self) -> Floats:
        covariance = self._covariance_of_one()
        covariance *= self._overlap()
        try:
            with blas_threads_for(len(self)):
                return cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            raise UnavailableError(
                "The margins' covariance is singular: some items hardly vary under the model."
            ) from None

    def _covariance_of_one(self) -> Floats:
        """Between classes, and within them for margins that share an item."""
        (mean, variance), proportions = self.item_moments, self.proportions
        between = (self._by_class - self._expected[:, None]) * np.sqrt(proportions)
        covariance = between @ between.T
        for item, (at, others) in enumerate(self._with_item):
            shared = mean[others] * (proportions * variance[item])
            covariance[np.ix_(at, at)] += shared @ mean[others].T
        both = (variance * proportions) @ variance.T
        covariance[np.diag_indices(len(self))] += both[self.pairs]
        return covariance

    def _overlap(self) -> Floats:
        """How far two margins rest on the same respondents; 1/N for complete data."""
        patterns, roots = self.answered[0], np.sqrt(self.answered[1])
        if len(patterns) == 1:
            return (roots / self.counts[0]) ** 2
        if np.mean(patterns.mean(axis=1) ** 4) < _SPARSE:
            return self._sparse_overlap(patterns, roots)
        overlap = np.zeros((len(self), len(self)))
        parts = list(runs(len(patterns), len(self) // 8 + 1))
        for run in progress.each("M2: the missing responses", parts):
            shares = self._products(patterns[run]) * roots[run, None] / self.counts
            with blas_threads_for(len(self)):
                overlap += shares.T @ shares
        return overlap

    def _sparse_overlap(self, patterns: Flags, roots: Floats) -> Floats:
        seen = csc_array(patterns)
        both = seen[:, self._first] * seen[:, self._second]
        shares = diags_array(roots) @ both @ diags_array(1 / self.counts)
        return (shares.T @ shares).toarray()

    def item_jacobian(self) -> csr_array:
        """Margins x free item parameters. An item moves only the margins that hold it."""
        model, (mean, _) = self.fit.model, self.item_moments
        values, rows, columns = [np.empty(0)], [np.empty(0, int)], [np.empty(0, int)]
        for item, own, slopes in self._mean_slopes():
            at, others = self._with_item[item]
            values.append(((mean[others] * self.proportions) @ slopes).ravel())
            rows.append(at.repeat(len(own)))
            columns.append(np.tile(own, len(at)))
        places = np.concatenate(rows), np.concatenate(columns)
        return csr_array((np.concatenate(values), places), (len(self), model.n_item_params))

    def _mean_slopes(self) -> Iterator[tuple[int, Ints, Floats]]:
        """For each step: its item, its parameters, and classes x the mean score's derivatives."""
        model, probabilities = self.fit.model, self.fit.estimates.probabilities
        position_of_row, firsts, end = (
            model.steps_of(self.group),
            model.equivalence_classes.firsts,
            0,
        )
        for block in (block for block in model.blocks if not block.fixed):
            columns = np.arange(end, end := end + len(block.terms))
            jacobian = block.jacobian(probabilities)
            for step in block.steps:
                if step.option or not step.serves(self.group):  # a wrong option moves no score
                    continue
                latent_groups = step.latent_groups.start + model.latent_groups.of_class[
                    position_of_row[step.row], firsts
                ].astype(int)
                success, n_later = (
                    probabilities[latent_groups],
                    model.q.max_scores[step.item] - step.score,
                )
                at_stake = self._reaching[step.row : step.row + n_later + 1].sum(axis=0)
                slopes = jacobian[latent_groups - block.latent_groups.start]
                yield step.item, columns, (at_stake / success)[:, None] * slopes

    def structure_jacobian(self) -> Floats:
        """Margins x the structure's parameters that this group depends on."""
        model, params = self.fit.model, self.fit.estimates.structure_params
        return model.structure.derivatives_of_means(
            self._by_class, params, self.group, model.equivalence_classes
        )
