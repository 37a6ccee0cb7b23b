"""Accuracy, error or power against the sample size, simulated most where the target is crossed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from cogdiag import progress
from cogdiag.arrays import Floats, Ints
from cogdiag.threads import map_in_threads
from cogdiag.workflows.planning.ceiling import Ceiling, ExpectedAccuracy, seed_of
from cogdiag.workflows.simulation.estimators import Estimator
from cogdiag.workflows.simulation.population import Population
from cogdiag.workflows.simulation.recovery import Recovery

LEAST_N = 25
Z = 1.96
_BANDWIDTH = 0.6  # in log N, over the sizes per doubling: about the gap between simulated sizes
_POWER = 0.75  # losses fall as 1 / N in large samples, and more slowly in small ones


@dataclass
class Curve(ABC):
    """Simulated calibrations at several sample sizes. Each gives losses, which fall with N."""

    sizes_per_doubling: ClassVar[int] = 2

    population: Population
    estimator: Estimator
    seed: int
    n_threads: int
    losses: dict[int, list[tuple[float, ...]]] = field(default_factory=dict, init=False)

    @abstractmethod
    def replications(self, n: int) -> int:
        """How many samples a size next to the answer gets."""

    @abstractmethod
    def _replicate(self, n: int, replication: int) -> tuple[float, ...]:
        """One sample's losses."""

    @abstractmethod
    def _table(self, sizes: Ints, means: Floats, variances: Floats) -> pd.DataFrame:
        """The measures and their Monte Carlo errors, from sizes x mean losses."""

    def simulate(self, wanted: Mapping[int, int]) -> bool:
        """Bring these sample sizes up to these numbers of replications; say if any lacked some."""
        jobs = [(n, at) for n in wanted for at in range(len(self.losses.get(n, ())), wanted[n])]
        with progress.task("Simulated calibrations", len(jobs)) as advance:

            def one(job: tuple[int, int]) -> tuple[float, ...]:
                losses = self._replicate(*job)
                advance(1)
                return losses

            for (n, _), losses in zip(jobs, map_in_threads(one, jobs, self.n_threads), strict=True):
                self.losses.setdefault(n, []).append(losses)
        return bool(jobs)

    def _means(self) -> tuple[Ints, Ints, Floats, Floats]:
        sizes = sorted(self.losses)
        runs = [np.array(self.losses[n]) for n in sizes]
        means = np.array([run.mean(axis=0) for run in runs])
        variances = np.array([run.var(axis=0, ddof=1) / len(run) for run in runs])
        return np.array(sizes), np.array([len(run) for run in runs]), means, variances

    def points(self) -> pd.DataFrame:
        """The means at the simulated sample sizes."""
        sizes, counts, means, variances = self._means()
        return self._table(sizes, means, variances).assign(replications=counts)

    def fitted(self) -> pd.DataFrame:
        """A smooth curve through them: around each N, a weighted line in a power of 1 / N."""
        sizes, counts, means, variances = self._means()
        dense = np.unique(np.geomspace(sizes[0], sizes[-1], 1500).round().astype(int))
        distances = np.log(dense[:, None] / sizes)
        ratios = np.exp(_POWER * distances)
        bandwidth = _BANDWIDTH / self.sizes_per_doubling
        weights = counts * np.exp(-0.5 * (distances / bandwidth) ** 2)
        weights /= weights.sum(axis=1, keepdims=True)
        centre = (weights * ratios).sum(axis=1, keepdims=True)
        variance = (weights * (ratios - centre) ** 2).sum(axis=1, keepdims=True)
        weights *= 1 + (ratios - centre) * (1 - centre) / variance
        return self._table(dense, weights @ means, weights**2 @ variances)


@dataclass
class AccuracyCurve(Curve):
    """Accuracy and RMSE.

    The losses are a sample's accuracy short of what the true values reach on the same respondents,
    and the squared error of its item probabilities.
    """

    known: Ceiling

    def replications(self, n: int) -> int:
        # About equal time at any sample size; large samples vary less.
        count = min(100_000 // (n + 700), 120)
        # Sampling takes many times as long as a fit.
        return max(count // 3 if self.estimator.samples else count, 8)

    @cached_property
    def _recovery(self) -> Recovery:
        return Recovery(self.population.model)

    def _replicate(self, n: int, replication: int) -> tuple[float, ...]:
        draw = self.population.draw(n, seed_of(self.seed, n, replication))
        expected, (assigned, fit) = ExpectedAccuracy(draw), self.estimator(draw.responses)
        best, reached = expected.accuracy(expected.best_possible(self.estimator.method), assigned)
        square = np.nan if fit is None else self._recovery.mean_square(draw.truth, fit.estimates)
        return best[0] - reached[0], square

    def _table(self, sizes: Ints, means: Floats, variances: Floats) -> pd.DataFrame:
        rmse = np.sqrt(means[:, 1].clip(min=1e-12))
        columns = {
            "accuracy": self.known.profile - means[:, 0],
            "accuracy_se": np.sqrt(variances[:, 0] + self.known.standard_error**2),
            "rmse": rmse,
            "rmse_se": np.sqrt(variances[:, 1]) / (2 * rmse),
        }
        return pd.DataFrame(columns, pd.Index(sizes, name="n"))


@dataclass(frozen=True)
class Targets:
    """The least accuracy and the greatest RMSE that will do, or the least power."""

    accuracy: float | None
    rmse: float | None
    power: float | None = None

    def smallest_n(self, fitted: pd.DataFrame, z: float = 0) -> int | None:
        """From where on the curve meets the targets, with `z` standard errors to spare."""
        met = np.ones(len(fitted), bool)
        if self.accuracy is not None:
            met &= (fitted["accuracy"] - z * fitted["accuracy_se"] >= self.accuracy).to_numpy()
        if self.rmse is not None:
            met &= (fitted["rmse"] + z * fitted["rmse_se"] <= self.rmse).to_numpy()
        if self.power is not None:
            met &= (fitted["power"] - z * fitted["power_se"] >= self.power).to_numpy()
        from_here = np.logical_and.accumulate(met[::-1])[::-1]
        return int(fitted.index[from_here.argmax()]) if from_here.any() else None


def sketch(curve: Curve, up_to: int, least: int = LEAST_N) -> None:
    """Simulate a little at sample sizes that double."""
    doubling = [least << at for at in range(up_to.bit_length()) if 1.2 * (least << at) < up_to]
    curve.simulate({n: max(curve.replications(n) // 10, 3) for n in [*doubling, up_to]})


def search(
    curve: Curve, targets: Targets, max_n: int, reps: int | None, least: int = LEAST_N
) -> int | None:
    """Go on until the sample sizes on both sides of the answer are well simulated."""
    each = curve.sizes_per_doubling
    steps = (round(LEAST_N * 2 ** (at / each)) for at in range(each * max_n.bit_length()))
    grid = [*(n for n in steps if 1.2 * n < max_n), max_n]
    sketch(curve, largest := min(4 * least, max_n), least)
    while True:
        n = targets.smallest_n(curve.fitted().loc[:max_n])
        if largest < max_n and (n is None or largest < 1.5 * n):
            sketch(curve, largest := min(2 * largest, max_n), least)
        elif n is None:
            return None
        else:
            above = max(int(np.searchsorted(grid, n)), 1)
            full = {size: reps or curve.replications(size) for size in grid[above - 1 : above + 1]}
            # A first third shows whether these are the right sizes, before the rest is spent.
            third = {size: max(count // 3, 3) for size, count in full.items()}
            if not (curve.simulate(third) or curve.simulate(full)):
                return n
