"""Posteriors over the classes, a run of rows at a time, and what they say of each respondent."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.engine import estep
from cogdiag.engine.choose import most_probable
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.rows import Rows, pack
from cogdiag.engine.tiles import Cells, Tile, allocate_tile
from cogdiag.estimation.calibration import Calibration
from cogdiag.estimation.sample import Sample
from cogdiag.models.model import Model
from cogdiag.threads import map_in_threads, one_blas_thread, stop_if_cancelled

_ENTRIES_AT_ONCE = 2**19
_ENTRIES_PER_CALL = 2**26  # between returns to Python, where Ctrl-C is noticed
# With very many classes a run is still several rows, since each run fills its own tables.
_LEAST_ROWS, _MOST_ENTRIES = 256, 2**25


def posteriors(
    calibration: Calibration, sample: Sample, *, flat: bool = False
) -> Iterator[tuple[slice, Floats]]:
    """Yield runs of rows with their posteriors; `flat` gives scaled likelihoods instead.

    If the calibration has draws, each posterior is the mean over them.
    """
    cells, points = _points(calibration, flat)
    for run in runs(sample):
        yield run, _posterior(cells, points, part_of(sample, run))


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


def _points(calibration: Calibration, flat: bool) -> tuple[Cells, Floats]:
    """The cells, and a point for each draw, or else for the estimates."""
    if (draws := calibration.draws) is None:
        cells, chances = calibration.model.cells, calibration.probabilities[None]
        proportions = calibration.proportions.reshape(1, -1)
    else:
        cells, chances = draws.cells_for(calibration.model), draws.probabilities
        proportions = draws.proportions.reshape(len(draws), -1)
    return cells, np.hstack([chances, np.ones_like(proportions) if flat else proportions])


def runs(sample: Sample) -> list[slice]:
    n_rows, n_steps = sample.binary.shape
    size = max(_ENTRIES_AT_ONCE // max(sample.n_classes, n_steps), _LEAST_ROWS)
    size = min(size, _MOST_ENTRIES // sample.n_classes)
    return [slice(begin, min(begin + size, n_rows)) for begin in range(0, n_rows, size)]


def _posterior(cells: Cells, points: Floats, sample: Sample) -> Floats:
    rows = pack(sample.binary, sample.groups, sample.weights, sample.n_groups)
    out, tile = np.zeros((len(rows.weights), sample.n_classes)), allocate_tile([rows], cells)
    at_once = _ENTRIES_PER_CALL // out.size + 1
    for begin in range(0, len(points), at_once):
        stop_if_cancelled()
        estep.posterior(rows, cells, points[begin : begin + at_once], tile, out)
    if len(points) > 1:
        out /= len(points)
    return out


def points_of(probabilities: Floats, proportions: Floats) -> Iterator[Floats]:
    """A point for each draw of the cells' probabilities and of the class proportions."""
    at_once = _ENTRIES_AT_ONCE // proportions[0].size + 1
    for begin in range(0, len(probabilities), at_once):
        items, classes = (each[begin : begin + at_once] for each in (probabilities, proportions))
        yield from np.hstack([items, classes.reshape(len(items), -1).clip(min=LEAST_PROPORTION)])


def _at_each(
    model: Model, points: Iterable[Floats], sample: Sample
) -> Iterator[tuple[Floats, Tile]]:
    """The posteriors of a few rows at each point, and the tile that holds their likelihoods."""
    rows = pack(sample.binary, sample.groups, sample.weights, sample.n_groups)
    tile = allocate_tile([rows], model.cells)
    for point in points:
        stop_if_cancelled()
        out = np.zeros((len(rows.weights), sample.n_classes))
        estep.posterior(rows, model.cells, point[None], tile, out)
        yield out, tile


def mastery_at_each(model: Model, points: Iterable[Floats], sample: Sample) -> Floats:
    """Points x the marginal probabilities of a few rows, one row after the other."""
    reaches = reaching(model, model.classes.profiles)
    return np.array([(out @ reaches).ravel() for out, _ in _at_each(model, points, sample)])


def log_likelihoods_at_each(model: Model, points: Iterable[Floats], sample: Sample) -> Floats:
    """Points x rows."""
    points = list(points)
    by_run = (_at_each(model, points, part_of(sample, run)) for run in runs(sample))
    return np.hstack([[estep.row_log_likelihoods(tile) for _, tile in each] for each in by_run])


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
    model, n = calibration.model, len(sample.binary)
    cells, points = _points(calibration, flat)
    reaches = reaching(model, model.classes.profiles)
    scores = Scores(np.empty((n, reaches.shape[1])), np.empty(n, np.intp), np.empty(n, bool))

    def score_run(run: slice) -> None:
        posterior = _posterior(cells, points, part_of(sample, run))
        np.minimum(posterior @ reaches, 1, out=scores.reached[run])
        most_probable(posterior, scores.best[run], scores.tied[run])

    map_in_threads(score_run, runs(sample), n_threads)
    return Scores(frozen(scores.reached), frozen(scores.best), frozen(scores.tied))
