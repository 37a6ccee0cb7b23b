"""Posteriors over the classes, a run of rows at a time, and what they say of each respondent."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.engine import estep
from cogdiag.engine.choose import most_probable
from cogdiag.engine.rows import Rows, pack
from cogdiag.engine.tiles import Cells, allocate_tile
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.sample import Sample
from cogdiag.models.model import Model
from cogdiag.threads import map_in_threads, one_blas_thread, stop_if_cancelled

_ENTRIES_AT_ONCE = 2**19
# With very many classes a run is still several rows, since each run fills its own tables.
_LEAST_ROWS, _MOST_ENTRIES = 256, 2**25


def posteriors(
    calibration: Calibration, sample: Sample, *, flat: bool = False
) -> Iterator[tuple[slice, Floats]]:
    """Yield runs of rows with their posteriors; `flat` gives scaled likelihoods instead."""
    point = _point(calibration, flat)
    for run in runs(sample):
        yield run, _posterior(calibration.model, point, sample, run)


def part_of(sample: Sample, rows: Ints | slice) -> Sample:
    """These rows alone, with the weights that they have in the whole."""
    binary = sample.binary[rows] if isinstance(rows, slice) else sample.binary.take(rows, axis=0)
    groups, counted, weights = sample.groups[rows], sample.counted[rows], sample.weights[rows]
    return replace(sample, binary=binary, groups=groups, counted=counted, weights=weights)


def expected_counts(
    cells: Cells, chances: Floats, proportions: Floats, sample: Sample, n_threads: int = 1
) -> tuple[Floats, Floats]:
    """Cells x the weighted number of wrong and of right answers, and groups x class sizes."""
    point = np.append(chances, proportions)

    def count(rows: Rows) -> Floats:
        counts, tile = np.zeros(len(chances) + len(point)), allocate_tile([rows], cells)
        for visit in range(2 * -(-sample.n_classes // tile.width)):
            stop_if_cancelled()
            estep.expect(rows, cells, point, tile, counts, visit, visit + 1)
        return counts

    counts = np.sum(map_in_threads(count, sample.chunks, n_threads), axis=0)
    answers, sizes = counts[: 2 * len(chances)], counts[2 * len(chances) :]
    return answers.reshape(-1, 2), sizes.reshape(proportions.shape)


def _point(calibration: Calibration, flat: bool) -> Floats:
    proportions = calibration.proportions
    return np.append(calibration.probabilities, np.ones_like(proportions) if flat else proportions)


def runs(sample: Sample) -> list[slice]:
    n_rows, n_steps = sample.binary.shape
    size = max(_ENTRIES_AT_ONCE // max(sample.n_classes, n_steps), _LEAST_ROWS)
    size = min(size, _MOST_ENTRIES // sample.n_classes)
    return [slice(begin, min(begin + size, n_rows)) for begin in range(0, n_rows, size)]


def _posterior(model: Model, point: Floats, sample: Sample, run: slice) -> Floats:
    rows = pack(sample.binary[run], sample.groups[run], sample.weights[run], model.n_groups)
    out = np.empty((len(rows.weights), sample.n_classes))
    estep.posterior(rows, model.cells, point, allocate_tile([rows], model.cells), out)
    return out


def best_classes(posterior: Floats) -> tuple[Ints, Flags]:
    """Each row's most probable class (the first, of equals), and whether another equals it."""
    best, tied = np.empty(len(posterior), np.intp), np.empty(len(posterior), bool)
    most_probable(posterior, best, tied)
    return best, tied


def level_columns(model: Model) -> list[tuple[int, int]]:
    """Each attribute with each of its levels above zero."""
    return [(k, level) for k, count in enumerate(model.classes.levels) for level in range(1, count)]


def reaching(model: Model, profiles: Ints) -> Floats:
    """Profiles x `level_columns`: 1 where the profile reaches that level."""
    attributes, levels = np.array(level_columns(model)).T
    return (profiles[:, attributes] >= levels).astype(float)


class Scores(NamedTuple):
    """What one pass over the posteriors gives, for every input row."""

    reached: Floats  # rows x level columns: the probability of that level or a higher one
    best: Ints  # the most probable class
    tied: Flags


@one_blas_thread()
def score(
    calibration: Calibration, sample: Sample, n_threads: int = 1, flat: bool = False
) -> Scores:
    """Marginal probabilities and the most probable class of every row."""
    model, point, n = calibration.model, _point(calibration, flat), len(sample.binary)
    reaches = reaching(model, model.classes.profiles)
    scores = Scores(np.empty((n, reaches.shape[1])), np.empty(n, np.intp), np.empty(n, bool))

    def score_run(run: slice) -> None:
        posterior = _posterior(model, point, sample, run)
        np.minimum(posterior @ reaches, 1, out=scores.reached[run])
        most_probable(posterior, scores.best[run], scores.tied[run])

    map_in_threads(score_run, runs(sample), n_threads)
    return Scores(frozen(scores.reached), frozen(scores.best), frozen(scores.tied))
