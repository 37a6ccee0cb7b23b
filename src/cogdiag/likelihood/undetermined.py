"""What the responses leave open: attributes of single respondents, and prevalences."""

import numpy as np

from cogdiag.arrays import Flags, Floats, frozen
from cogdiag.likelihood.attributewise.sample import SparseSample
from cogdiag.likelihood.enumeration import Enumerated, best_classes
from cogdiag.likelihood.sample import Sample
from cogdiag.models.equivalence import EquivalenceClasses
from cogdiag.models.identification import Identification
from cogdiag.models.model import Model
from cogdiag.models.parameters import Parameters
from cogdiag.threads import one_blas_thread

# A prevalence whose range is narrower than this reads the same at both ends.
LEAST_RANGE = 0.005


@one_blas_thread()
def unasked(model: Model, sample: Sample) -> Flags:
    """Rows x attributes: where the row has no response that bears on the attribute."""
    if isinstance(sample, SparseSample):
        return sample.unasked()
    flags = np.zeros((len(sample.binary), len(model.q.attributes)), bool)
    if sample.binary.min() < 0 or not model.q.entries.any(axis=0).all():
        needs = (model.q.entries[[step.row for step in model.steps]] > 0).astype(np.float32)
        for run in sample.runs():
            flags[run] = (sample.binary[run] >= 0) @ needs == 0
    return flags


def in_each_group(sample: Sample, flags: Flags) -> Flags:
    """Groups x the columns of `flags`: whether any of the group's respondents has the flag."""
    members = (sample.counted & (sample.groups == group) for group in range(sample.n_groups))
    return np.array([flags.any(axis=0, where=each[:, None]) for each in members])


def never_asked(model: Model, sample: Sample) -> Flags:
    """Groups x attributes: where a group has respondents, and none answered on the attribute."""
    present = in_each_group(sample, sample.counted[:, None])
    return present & ~in_each_group(sample, ~unasked(model, sample))


def identification(model: Model, sample: Sample) -> Identification:
    """What the items that each group answered can identify."""
    if sample.binary.min(initial=0) >= 0:
        return model.identification
    taken = in_each_group(sample, sample.binary >= 0)
    taken[~taken.any(axis=1)] = True  # scoring need not have respondents of every group
    return model.identification if taken.all() else model.identification_from(frozen(taken))


def undetermined(calibration: Parameters, sample: Sample, known: Identification) -> Flags:
    """Rows x attributes: where the result does not rest on responses that could show it.

    That is so if the row was not asked about the attribute, if the attribute is open and the row's
    result depends on how inseparable classes are split, or if the calibration rests on noise.
    """
    flags = unasked(calibration.model, sample) | calibration.is_noise
    for group in np.flatnonzero(known.open.any(axis=1)):
        if (rows := np.flatnonzero(sample.groups == group)).size:
            depends = _depends_on_split(calibration, sample.take(rows), known.sets[group])
            flags[rows] |= depends & known.open[group]
    return flags


def _depends_on_split(calibration: Parameters, sample: Sample, sets: EquivalenceClasses) -> Flags:
    """Where the attribute varies within the row's likeliest set, or could cross one half."""
    model, (lowest, highest) = calibration.model, sets.ranges
    surely, possibly = model.classes.reaching(lowest), model.classes.reaching(highest)
    first_columns = [at for at, (_, level) in enumerate(model.classes.level_columns) if level == 1]
    flags = np.empty((len(sample.binary), len(first_columns)), bool)
    for run, posterior in Enumerated(calibration, sample).runs():
        by_set = np.add.reduceat(posterior.take(sets.members, axis=1), sets.begins, axis=1)
        could_cross = (by_set @ surely <= 0.5) & (by_set @ possibly > 0.5)
        varies = (lowest != highest)[best_classes(by_set)[0]]
        flags[run] = varies | np.logical_or.reduceat(could_cross, first_columns, axis=1)
    return flags


def open_levels(model: Model, known: Identification) -> Flags:
    """Groups x `level_columns`: where it is open who reaches that level."""
    flags = known.open[:, [k for k, _ in model.classes.level_columns]]
    for group in np.flatnonzero(flags.any(axis=1)):
        lowest, highest = (model.classes.reaching(end) for end in known.sets[group].ranges)
        flags[group] &= (lowest != highest).any(axis=0)
    return flags


def mastery_limits(model: Model, known: Identification, sizes: Floats) -> tuple[Floats, Floats]:
    """Groups x `level_columns`: how many of groups x classes reach it, at least and at most."""
    limits = np.tile(sizes @ model.classes.reaching(), (2, 1, 1))
    for group, is_open in enumerate(open_levels(model, known)):
        if is_open.any():
            sets = known.sets[group]
            by_set = np.bincount(sets.of_class, sizes[group])
            limits[:, group, is_open] = [
                by_set @ model.classes.reaching(end)[:, is_open] for end in sets.ranges
            ]
    return limits[0], limits[1]


def open_in_groups(model: Model, known: Identification, sizes: Floats) -> Flags:
    """Groups x `level_columns`: where the group's prevalence is known only within a range."""
    if not known.open.any():
        return open_levels(model, known)
    lowest, highest = mastery_limits(model, known, sizes)
    return highest - lowest > LEAST_RANGE * sizes.sum(axis=1, keepdims=True)


def open_attributes(model: Model, known: Identification, sizes: Floats) -> list[str]:
    """The attributes whose prevalence, in some group, is known only within a range."""
    attributes = np.array([k for k, _ in model.classes.level_columns])
    found = attributes[open_in_groups(model, known, sizes).any(axis=0)]
    return [model.q.attributes[k] for k in np.unique(found)]


def whole_profiles_seen(model: Model, sample: Sample) -> bool:
    """Whether in every group somebody answered on all the attributes."""
    whole = ~unasked(model, sample).any(axis=1)
    present, seen = in_each_group(sample, np.column_stack([sample.counted, whole])).T
    return bool((seen == present).all())
