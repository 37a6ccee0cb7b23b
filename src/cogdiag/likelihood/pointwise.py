"""Rows' mastery and log-likelihood under each of many draws of the parameters."""

from collections.abc import Iterable, Iterator

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats
from cogdiag.engine import estep
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.tiles import Tile, allocate_tile
from cogdiag.likelihood.persons import Persons
from cogdiag.likelihood.sample import Sample
from cogdiag.likelihood.smoothing import Smoother
from cogdiag.models.draws import Draws
from cogdiag.models.model import Model
from cogdiag.models.persons.structure import PersonStructure
from cogdiag.threads import stop_if_cancelled

_TASK = "Likelihoods under each draw"
_ENTRIES_AT_ONCE = 2**19


def points_of(probabilities: Floats, proportions: Floats) -> Iterator[Floats]:
    """A point for each draw of the success probabilities and of the class proportions."""
    at_once = _ENTRIES_AT_ONCE // proportions[0].size + 1
    for begin in range(0, len(probabilities), at_once):
        items, classes = (each[begin : begin + at_once] for each in (probabilities, proportions))
        yield from np.hstack([items, classes.reshape(len(items), -1).clip(min=LEAST_PROPORTION)])


def mastery_at_each(model: Model, points: Iterable[Floats], sample: Sample) -> Floats:
    """Points x the marginal probabilities of a few rows, one row after the other."""
    reaches = model.classes.reaching()
    return np.array([(out @ reaches).ravel() for out, _ in _at_each(model, points, sample)])


def log_likelihoods_at_each(model: Model, points: Iterable[Floats], sample: Sample) -> Floats:
    """Points x rows."""
    points, runs = list(points), sample.runs()
    found = np.empty((len(points), len(sample.groups)))
    with progress.task(_TASK, len(runs) * len(points)) as advance:
        for run in runs:
            for at, (_, tile) in enumerate(_at_each(model, points, sample.take(run))):
                found[at, run] = estep.row_log_likelihoods(tile)
                advance(1)
    return found


def person_log_likelihoods(draws: Draws, persons: Persons) -> Floats:
    """Draws x persons."""
    structure = draws.model.structure
    assert isinstance(structure, PersonStructure)
    smoother, rows = Smoother(structure, draws.model.latent_groups, persons), []
    points = [*zip(draws.probabilities, draws.structure_params, strict=True)]
    for probabilities, params in progress.each(_TASK, points):
        chain = structure.markov(structure.parts(params), persons.strata)
        found = (smoother.smooth(chunk, probabilities, chain) for chunk in smoother.chunks)
        rows.append(np.concatenate([each.logliks for each in found]))
    return np.array(rows)


def _at_each(
    model: Model, points: Iterable[Floats], sample: Sample
) -> Iterator[tuple[Floats, Tile]]:
    """The posteriors of a few rows at each point, and the tile that holds their likelihoods."""
    rows = sample.packed()
    tile = allocate_tile([rows], model.latent_groups)
    for point in points:
        stop_if_cancelled()
        out = np.zeros((len(rows.weights), sample.n_classes))
        estep.posterior(rows, model.latent_groups, point[None], tile, out)
        yield out, tile
