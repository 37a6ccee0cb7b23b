"""The E-step for persons: their rows' likelihoods, forward-backward, and the counts from that."""

from collections.abc import Iterator
from threading import get_ident
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine import estep, paths
from cogdiag.engine.rows import Rows
from cogdiag.engine.tiles import LatentGroups, Tile, allocate_tile
from cogdiag.likelihood.persons import Persons
from cogdiag.models.persons.structure import FirstCounts, PersonStructure
from cogdiag.threads import map_in_threads, stop_if_cancelled

# Rows x classes in one chunk: it should stay in the processor's cache, and must stay in memory.
_ENTRIES_PER_CHUNK, _MOST_ENTRIES_PER_CHUNK = 2**18, 2**24
_LEAST_PERSONS_PER_CHUNK = 256  # fewer share too little of the work on their responses


class Chunk(NamedTuple):
    """Some persons in a row."""

    place: slice
    persons: Persons
    rows: Rows

    @property
    def strata(self) -> slice:
        """Those from its first person's to its last person's."""
        return slice(int(self.persons.stratum[0]), int(self.persons.stratum[-1]) + 1)


class Smoothed(NamedTuple):
    """What forward-backward gives for a chunk."""

    posterior: Floats  # persons x occasions x classes
    tallies: Floats  # its strata or its persons x intervals x moves
    logliks: Floats  # per person


class PersonCounts(NamedTuple):
    """What an E-step gives."""

    loglik: float
    answers: Floats  # as the engine lays them out
    first: FirstCounts
    tallies: Floats  # strata x intervals x moves


class Smoother:
    """Runs the engine on some persons, a chunk at a time."""

    def __init__(
        self,
        structure: PersonStructure,
        latent_groups: LatentGroups,
        persons: Persons,
        n_threads: int = 1,
        most_persons: float = np.inf,
    ) -> None:
        self.structure, self.latent_groups = structure, latent_groups
        self.persons, self.n_threads = persons, n_threads
        self._shape = n_occasions, n_classes = structure.n_occasions, len(structure.classes)
        size = max(_ENTRIES_PER_CHUNK // (n_occasions * n_classes), _LEAST_PERSONS_PER_CHUNK)
        size = int(
            min(size, _MOST_ENTRIES_PER_CHUNK // (n_occasions * n_classes) + 1, most_persons)
        )
        places = [slice(begin, begin + size) for begin in range(0, len(persons), size)]
        parts = [persons.take(place) for place in places]
        self.chunks = [
            Chunk(at, each, each.by_occasion.packed())
            for at, each in zip(places, parts, strict=True)
        ]
        self._flat = np.ones(n_classes)
        self._tiles: dict[int, Tile] = {}

    @property
    def _tile(self) -> Tile:
        if (thread := get_ident()) not in self._tiles:
            rows = [chunk.rows for chunk in self.chunks]
            self._tiles[thread] = allocate_tile(rows, self.latent_groups)
        return self._tiles[thread]

    def likelihoods(self, chunk: Chunk, probabilities: Floats) -> Floats:
        """Persons x occasions x classes, scaled to sum to one over the classes."""
        stop_if_cancelled()
        out = np.zeros((len(chunk.rows.weights), len(self._flat)))
        point = np.concatenate([probabilities, self._flat])
        estep.posterior(chunk.rows, self.latent_groups, point[None], self._tile, out)
        return out.reshape(-1, *self._shape)

    def smooth(
        self, chunk: Chunk, probabilities: Floats, chain: paths.Markov, *, apart: bool = False
    ) -> Smoothed:
        """Forward-backward. If `apart`, each person has a tally of their own, without a weight."""
        found, persons = self.likelihoods(chunk, probabilities), chunk.persons
        used, tile = slice(len(chunk.rows.weights)), self._tile  # which may serve a longer chunk
        scales = estep.row_log_likelihoods(
            tile._replace(row_values=tile.row_values[used], row_shifts=tile.row_shifts[used])
        )
        weights, tally_rows = persons.weights, persons.stratum - chunk.strata.start
        if apart:
            weights, tally_rows = np.ones(len(found)), np.arange(len(found))
        transitions = self.structure.transitions
        tallies = np.zeros((tally_rows[-1] + 1, transitions.n_intervals, transitions.n_moves))
        logliks, work = np.empty(len(found)), paths.allocate_work(chain, self._shape[0])
        paths.smooth(chain, persons.stratum, weights, found, tally_rows, tallies, logliks, work)
        return Smoothed(found, tallies, logliks + scales.reshape(len(found), -1).sum(axis=1))

    def each(self, probabilities: Floats, chain: paths.Markov) -> Iterator[tuple[Chunk, Smoothed]]:
        """Each chunk's results, with the persons apart."""
        for chunk in self.chunks:
            yield chunk, self.smooth(chunk, probabilities, chain, apart=True)

    def counts(self, probabilities: Floats, chain: paths.Markov) -> PersonCounts:
        """The log-likelihood, and all that the M-step takes."""

        def one_chunk(chunk: Chunk) -> tuple[float, Floats, Floats, Floats]:
            posterior, tallies, logliks = self.smooth(chunk, probabilities, chain)
            persons, by_row = chunk.persons, posterior.reshape(-1, self._shape[1])
            answers = expected_answers(chunk.rows, self.latent_groups, by_row, self._tile)
            sums = persons.design @ posterior[:, 0]
            return float(persons.weights @ logliks), answers, sums, tallies

        parts, strata = map_in_threads(one_chunk, self.chunks, self.n_threads), self.persons.strata
        logliks, answers, sums, by_chunk = zip(*parts, strict=True)
        tallies = np.zeros((len(strata), *by_chunk[0].shape[1:]))
        for chunk, part in zip(self.chunks, by_chunk, strict=True):
            tallies[chunk.strata] += part
        sizes, by_term = np.split(sum(sums), [strata.n_groups])
        first = FirstCounts(sizes, (by_term @ self.structure.transitions.has).T)
        return PersonCounts(sum(logliks), np.sum(answers, axis=0), first, tallies)

    def draw(self, probabilities: Floats, chain: paths.Markov, rng: np.random.Generator) -> Ints:
        """Persons x occasions: classes drawn from their posterior."""
        draw, found = self.structure.draw_paths, self.likelihoods
        parts = [
            draw(chain, each.persons.stratum, found(each, probabilities), rng)
            for each in self.chunks
        ]
        return np.concatenate(parts)


def expected_answers(
    rows: Rows, latent_groups: LatentGroups, posterior: Floats, tile: Tile
) -> Floats:
    """The counts of answers, as the engine lays them out, under rows x classes of posteriors."""
    n_answers = 2 * int(latent_groups.first[-1])
    counts = np.zeros(n_answers + rows.n_groups * posterior.shape[1])
    estep.count(rows, latent_groups, posterior, tile, counts)
    return counts[:n_answers]
