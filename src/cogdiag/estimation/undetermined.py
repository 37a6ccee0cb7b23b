"""What the responses leave open: attributes of single respondents, and prevalences."""

import numpy as np

from cogdiag.arrays import Flags, Floats
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.posterior import best_classes, level_columns, posteriors, reaching, runs
from cogdiag.estimation.sample import Sample
from cogdiag.models.model import Model
from cogdiag.threads import one_blas_thread


@one_blas_thread()
def unasked(model: Model, sample: Sample) -> Flags:
    """Rows x attributes: where the row has no response that bears on the attribute."""
    flags = np.zeros((len(sample.binary), len(model.q.attributes)), bool)
    if sample.binary.min() < 0 or not model.q.entries.any(axis=0).all():
        needs = (model.q.entries[[step.row for step in model.steps]] > 0).astype(np.float32)
        for run in runs(sample):
            flags[run] = (sample.binary[run] >= 0) @ needs == 0
    return flags


def undetermined(calibration: Calibration, sample: Sample) -> Flags:
    """Rows x attributes: where the result does not rest on responses that could show it.

    That is so if the row was not asked about the attribute; if the attribute varies within the
    row's most probable set of inseparable classes; or if another split of their mass could carry
    its probability across one half.
    """
    model = calibration.model
    flags = unasked(model, sample)
    if not model.leaves_attributes_open:
        return flags
    set_of_class, _ = model.class_sets
    order, sizes = set_of_class.argsort(kind="stable"), np.bincount(set_of_class)
    lowest, highest = model.set_ranges
    surely, possibly = reaching(model, lowest), reaching(model, highest)
    first_columns = [at for at, (_, level) in enumerate(level_columns(model)) if level == 1]
    for run, posterior in posteriors(calibration, sample):
        by_set = np.add.reduceat(posterior.take(order, axis=1), sizes.cumsum() - sizes, axis=1)
        could_cross = (by_set @ surely <= 0.5) & (by_set @ possibly > 0.5)
        varies = (lowest != highest)[best_classes(by_set)[0]]
        flags[run] |= varies | np.logical_or.reduceat(could_cross, first_columns, axis=1)
    return flags


def prevalence_limits(model: Model, class_sizes: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest prevalence over splits of inseparable classes."""
    shares = np.bincount(model.class_sets[0], class_sizes.sum(axis=0)) / class_sizes.sum()
    lowest, highest = (shares @ reaching(model, end) for end in model.set_ranges)
    return lowest, highest
