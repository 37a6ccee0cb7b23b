"""The expected number of answers, and of right ones, in every class."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.estimation.posterior import posteriors
from cogdiag.estimation.result import Fit


class ClassCounts(NamedTuple):
    """Weighted sums of posteriors."""

    right: Floats  # rows of the Q-matrix x classes
    answered: Floats
    sizes: Floats  # per class


def posteriors_of(fit: Fit, rows: Ints) -> Iterator[tuple[slice, Floats]]:
    """Yield runs of `rows` with their posteriors."""
    sample = fit.sample
    parts = {
        name: getattr(sample, name).take(rows, axis=0)
        for name in ("binary", "groups", "counted", "weights")
    }
    return posteriors(fit.calibration, replace(sample, **parts))


def outcomes_of(fit: Fit, rows: Ints) -> Ints:
    """Respondents x rows of the Q-matrix: 1 passed, 0 failed, -1 not taken."""
    q, scores = fit.model.q, fit.responses.scores.take(rows, axis=0)
    if not q.graded:
        return scores
    return (scores[:, q.item_of_row] - q.step_of_row.astype(np.int8) + 1).clip(-1, 1)


def class_counts(fit: Fit, rows: Ints) -> ClassCounts:
    """The counts among these respondents."""
    n_classes = len(fit.model.classes)
    right, answered = np.zeros((2, len(fit.model.q.entries), n_classes))
    sizes = np.zeros(n_classes)
    for run, posterior in posteriors_of(fit, rows):
        posterior *= fit.sample.weights[rows[run], None]
        outcomes, total = outcomes_of(fit, rows[run]), np.ones(len(posterior)) @ posterior
        right += (outcomes > 0).astype(float).T @ posterior
        answered += total if outcomes.min() >= 0 else (outcomes >= 0).astype(float).T @ posterior
        sizes += total
    return ClassCounts(right, answered, sizes)
