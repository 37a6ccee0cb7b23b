"""The expected number of answers, and of right ones, in every class."""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.tiles import LatentGroups
from cogdiag.likelihood.counts import EStep
from cogdiag.likelihood.sample import Sample
from cogdiag.results.fit import Fit


class ClassCounts(NamedTuple):
    """Weighted sums of posteriors."""

    right: Floats  # rows of the Q-matrix x classes
    answered: Floats
    sizes: Floats  # per class


def class_counts(fit: Fit, sample: Sample) -> ClassCounts:
    """The counts in the fit's sample, or a part of it: an E-step with a latent group per class."""
    model, values, n_threads = fit.model, fit.estimates, fit.settings.n_threads
    probabilities = values.step_probabilities()
    n_steps, n_classes = probabilities.shape
    own = np.arange(n_classes, dtype=np.uint16 if n_classes <= 2**16 else np.uint32)
    latent_groups = LatentGroups(np.tile(own, (n_steps, 1)), np.arange(n_steps + 1) * n_classes)
    e_step = EStep(sample, latent_groups, n_threads)
    _, answers, sizes = e_step.at(probabilities.ravel(), values.proportions)
    by_row = answers.reshape(n_steps, n_classes, 2)[model.display_order]
    if model.copies:
        _, firsts = np.unique(sorted(step.row for step in model.steps), return_index=True)
        by_row = np.add.reduceat(by_row, firsts)
    wrong, right = by_row[..., 0], by_row[..., 1]
    return ClassCounts(right, wrong + right, sizes.sum(axis=0))
