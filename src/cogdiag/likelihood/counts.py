"""The E-step over a whole sample: the log-likelihood and the expected counts."""

from threading import get_ident
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.estep import expect
from cogdiag.engine.rows import Rows
from cogdiag.engine.tiles import LatentGroups, Tile, allocate_tile
from cogdiag.likelihood.sample import Sample
from cogdiag.threads import map_in_threads, stop_if_cancelled

# Multiplications between returns to Python, where Ctrl-C is noticed: a fraction of a second.
WORK_PER_CALL = 300_000_000


class Counts(NamedTuple):
    """What an E-step gives."""

    loglik: float
    answers: Floats  # latent groups x (wrong, right): weighted numbers of answers
    sizes: Floats  # groups x classes


class EStep:
    """Runs the engine's E-step on a sample's chunks, which it shares among threads."""

    def __init__(self, sample: Sample, latent_groups: LatentGroups, n_threads: int = 1) -> None:
        self.sample, self.latent_groups, self.n_threads = sample, latent_groups, n_threads
        n_steps, self._n_classes = latent_groups.of_class.shape
        self.n_answers = 2 * int(latent_groups.first[-1])
        self.n_counts = self.n_answers + sample.n_groups * self._n_classes
        n_products = sum(len(rows.leaves) + 3 * len(rows.parent) for rows in sample.chunks)
        # Roughly, in multiplications; the constants come from timing the kernels.
        self.work = (n_products + 20 * n_steps) * max(self._n_classes, 8)
        self._tiles: dict[int, Tile] = {}

    @property
    def tile(self) -> Tile:
        """This thread's working memory."""
        if (thread := get_ident()) not in self._tiles:
            self._tiles[thread] = allocate_tile(self.sample.chunks, self.latent_groups)
        return self._tiles[thread]

    def at_point(self, point: Floats) -> tuple[float, Floats]:
        """The log-likelihood and the counts, both laid out as the engine has them."""

        def one_chunk(rows: Rows) -> tuple[float, Floats]:
            counts, tile = np.zeros(self.n_counts), self.tile
            n_visits = 2 * -(-self._n_classes // tile.width)
            stride = n_visits * WORK_PER_CALL // self.work + 1
            for at in range(0, n_visits, stride):
                stop_if_cancelled()
                loglik = expect(rows, self.latent_groups, point, tile, counts, at, at + stride)
            return loglik, counts

        parts = map_in_threads(one_chunk, self.sample.chunks, self.n_threads)
        loglik, counts = parts[0]
        for more_loglik, more_counts in parts[1:]:
            loglik += more_loglik
            counts += more_counts
        return loglik, counts

    def at(self, probabilities: Floats, proportions: Floats) -> Counts:
        """The counts at these response probabilities and groups x class proportions."""
        loglik, counts = self.at_point(np.append(probabilities, proportions))
        answers, sizes = counts[: self.n_answers], counts[self.n_answers :]
        return Counts(loglik, answers.reshape(-1, 2), sizes.reshape(proportions.shape))
