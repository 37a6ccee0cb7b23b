"""The search for the best candidate of each size, and for the best size."""

from collections.abc import Callable, Iterable
from itertools import chain, islice
from math import inf
from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Ints
from cogdiag.workflows.discovery.candidate import Candidate
from cogdiag.workflows.discovery.refining import Refiner
from cogdiag.workflows.discovery.starts import Starts
from cogdiag.workflows.discovery.task import Task

MOST_ATTRIBUTES = 16
MOST_STEPS_BY_CLASSES = 2**24
# Past this many multiplications, about ten seconds on one core, only runs that are needed begin.
_MOST_WORK = 3e10
_MOST_ROUNDS = 6
_MILD, _HARSH = 0.3, 4.0  # how severely a run charges at first
# In log-likelihood: when a run ends, what counts as progress, and what it takes to leave the
# experts' attributes.
_LEAST_GAIN, _PROGRESS, _EXPERTS_LEAD = 0.2, 1.0, 5.0


class Rival(NamedTuple):
    """Where a run ended."""

    entries: Ints
    score: float


def most_attributes(n_steps: int) -> int:
    """The most that the search can hold in memory, and has a step each for."""
    return min(MOST_ATTRIBUTES, (MOST_STEPS_BY_CLASSES // n_steps).bit_length() - 1, n_steps)


class Search:
    """The best candidate so far of each size. If one is asked for, others serve as starts."""

    def __init__(self, task: Task) -> None:
        self.task, self.refiner = task, Refiner(task)
        self.best: dict[int, Candidate] = {}
        self.rivals: list[Rival] = []
        self._reach: Callable[[float], None] = progress.ignore
        self._size, self._rng = task.size, np.random.default_rng(task.seed)
        self._starts = Starts(task.sample, task.beliefs)
        n_steps, self._n_believed = task.beliefs.entries.shape
        # An attribute takes about three steps to identify.
        self.most = min(
            most_attributes(n_steps), max(n_steps // 3, self._n_believed + 1, task.size or 1)
        )

    @property
    def leader(self) -> Candidate:
        """The best of the size that was asked for, or else of all."""
        return self.best[self._size] if self._size else self._best_of_all()

    def begin(self) -> "Search":
        """Refine the first starts alone: those of the experts' size, if they gave one."""
        if self._n_believed:
            self._try([self._starts.believed(), self._starts.rotated(self._n_believed)])
        else:
            self._try([self._starts.rotated(self._size or 1)])
        return self

    def run(self) -> "Search":
        """Grow and shrink while that pays, then improve the leader from its neighbours."""
        with progress.estimating("Searching for the Q-matrix") as self._reach:
            self._run()
        return self

    def _run(self) -> None:
        self.begin()
        while (size := max(self.best)) < self.most and self._should_grow(size):
            fresh = [self._starts.rotated(size + 1)]
            grown = islice(self._starts.grown(self.best[size]), 2)
            self._try(chain(grown, fresh) if self._n_believed else chain(fresh, grown))
        while (size := min(self.best)) > (self._size or max(self._best_of_all().size - 1, 1)):
            self._try(islice(self._starts.shrunk(self.best[size]), 3))
            if size == min(self.best):  # known entries forbid it
                break
        for _ in range(_MOST_ROUNDS):
            before = self.leader
            self._improve(before.size)
            if self.leader.size == before.size and self.leader.score < before.score + _PROGRESS:
                break

    def _best_of_all(self) -> Candidate:
        return max(self.best.values(), key=self._merit)

    def _merit(self, candidate: Candidate) -> float:
        return candidate.score + self._lead(candidate)

    def _lead(self, candidate: Candidate) -> float:
        return _EXPERTS_LEAD if candidate.origins == self.task.beliefs.origins else 0.0

    def _should_grow(self, size: int) -> bool:
        if self._size:
            return size < self._size
        return size < self._best_of_all().size + (2 if self._has_time() else 1)

    def _improve(self, size: int) -> None:
        """Go round by the sizes on either side, which frees attributes that are stuck."""
        starts, best = self._starts, self.best
        for each in (size, size + 1):
            if self._has_time() and each > 1 and each in best:
                self._try([best[each]], _HARSH)
        if self._has_time() and size > 1:
            self._try(starts.perturbed(best[size], self._rng) for _ in range(3))
        if self._has_time() and size > 1:
            self._try(islice(starts.shrunk(best[size]), 2))
        if self._has_time() and size - 1 in best:
            self._try(islice(starts.grown(best[size - 1]), 4))
        if self._has_time() and size < self.most:
            self._try(islice(starts.grown(best[size]), 2))
        if self._has_time() and size + 1 in best:
            self._try(islice(starts.shrunk(best[size + 1]), 3))

    def _has_time(self) -> bool:
        return self.refiner.work_done < _MOST_WORK

    def _try(self, starts: Iterable[Candidate], severity: float = _MILD) -> None:
        """Refine the first of these starts of one size, and the others while there is time."""
        for start in starts:
            if start.size == self._size == self._n_believed and not self._lead(start):
                continue  # to ask for the experts' number of attributes is to keep theirs
            old = self.best.get(start.size)
            to_beat = self._merit(old) - self._lead(start) if old else -inf
            found = self.refiner.refine(start, _LEAST_GAIN, to_beat, first_severity=severity)
            self.rivals.append(Rival(found.entries, found.score))
            self._reach(self.refiner.work_done / _MOST_WORK)
            if found.score > to_beat:
                self.best[found.size] = found
            if not self._has_time():
                break
