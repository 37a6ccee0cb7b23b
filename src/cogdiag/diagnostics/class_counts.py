"""The expected number of answers, and of right ones, in every class."""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.tiles import Cells
from cogdiag.estimation.posterior import expected_counts
from cogdiag.estimation.result import Fit
from cogdiag.estimation.sample import Sample


class ClassCounts(NamedTuple):
    """Weighted sums of posteriors."""

    right: Floats  # rows of the Q-matrix x classes
    answered: Floats
    sizes: Floats  # per class


def class_counts(fit: Fit, sample: Sample) -> ClassCounts:
    """The counts in the fit's sample, or in a part of it: an E-step with a cell per class."""
    model, values, n_threads = fit.model, fit.estimates, fit.settings.n_threads
    chances = values.step_probabilities()
    n_steps, n_classes = chances.shape
    own = np.arange(n_classes, dtype=np.uint16 if n_classes <= 2**16 else np.uint32)
    cells = Cells(np.tile(own, (n_steps, 1)), np.arange(n_steps + 1) * n_classes)
    answers, sizes = expected_counts(cells, chances.ravel(), values.proportions, sample, n_threads)
    by_row = answers.reshape(n_steps, n_classes, 2)[model.display_order]
    if model.copies:
        _, firsts = np.unique(sorted(step.row for step in model.steps), return_index=True)
        by_row = np.add.reduceat(by_row, firsts)
    wrong, right = by_row[..., 0], by_row[..., 1]
    return ClassCounts(right, wrong + right, sizes.sum(axis=0))
