"""Power against the sample size: what the information promises, less what small samples lose."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cogdiag import progress
from cogdiag.arrays import Floats, Ints
from cogdiag.data import Responses
from cogdiag.data.names import listing
from cogdiag.errors import InputError
from cogdiag.threads import map_in_threads
from cogdiag.workflows.planning.ceiling import seed_of
from cogdiag.workflows.planning.curve import LEAST_N, Curve, Z
from cogdiag.workflows.simulation.effects import DIFFERENCE, by_arm, estimated
from cogdiag.workflows.simulation.population import Draw

_N_LARGE_SAMPLES = 16  # so that true values drawn from ranges average out
# Standard errors exceed the asymptotic ones by about the root of N / (N - parameters): by 2% in a
# large sample. In a small one the estimates are not normal either, so detections must be counted.
_LARGE_PER_PARAMETER, _LEAST_LARGE = 30, 1500
_SMALL_PER_PARAMETER, _ALWAYS_SMALL = 5, 300
_ALIKE = 1.15  # attributes whose expected z is within this factor of the lowest share their fits
_TESTS_PER_SIZE, _LEAST_FITS = 300, 80  # for a Monte Carlo error of power near 0.02


@dataclass
class PowerCurve(Curve):
    """The power of the attribute that has the least, among those with an effect.

    A replication's loss is the asymptotic power less its share of detections or, once the sample
    is not small, less the power that its own standard errors imply, which varies far less.
    """

    sizes_per_doubling: ClassVar[int] = 4  # in small samples, power rises steeply

    kind: str

    @cached_property
    def _n_params(self) -> int:
        return self.estimator.model_for(self._as_analysed(self._trial)).n_params

    @property
    def large(self) -> int:
        """The size from which the asymptotic power is taken as it is."""
        return max(_LARGE_PER_PARAMETER * self._n_params, _LEAST_LARGE)

    def _is_small(self, n: int) -> bool:
        return n < max(_SMALL_PER_PARAMETER * self._n_params, _ALWAYS_SMALL)

    def _as_analysed(self, draw: Draw) -> Responses:
        return by_arm(draw.responses) if self.kind == DIFFERENCE else draw.responses

    @cached_property
    def _trial(self) -> Draw:
        return self.population.draw(10, self.seed)

    @cached_property
    def sizes(self) -> pd.Series:
        """The true effects that are not zero."""
        assert self._trial.effects is not None
        effects = self._trial.effects[self.kind]
        return effects[effects != 0].sort_index()

    def require_identified(self) -> None:
        """Refuse an effect that no sample can show; its fits would also hardly converge."""
        left_open = self._trial.scored_with_truth().open_attributes
        named = sorted(set(left_open) & {label.split(">=")[0] for label in self.sizes.index})
        if named:
            raise InputError(
                f"The items do not identify {listing(named)}, so no sample can show an effect "
                "there. Add items that measure it alone, or state the effect for other attributes."
            )

    def _estimates(self, n: int, seed: int) -> pd.DataFrame:
        fit = self.estimator.fit(self._as_analysed(self.population.draw(n, seed)))
        return estimated(fit, self.kind).loc[self.sizes.index]

    @cached_property
    def _unit_z(self) -> Floats:
        """Large samples x attributes: the expected z over the root of N; zero without a test."""
        large, sizes = self.large, self.sizes.abs()
        with progress.task("Large samples", _N_LARGE_SAMPLES) as advance:

            def one(at: int) -> Floats:
                errors = self._estimates(large, seed_of(self.seed, 1, at))["se"]
                advance(1)
                return (sizes / errors).fillna(0).to_numpy() / large**0.5

            return np.array(list(map_in_threads(one, range(_N_LARGE_SAMPLES), self.n_threads)))

    @cached_property
    def _weakest(self) -> int:
        return int(self._unit_z.mean(axis=0).argmin())

    @property
    def weakest(self) -> str:
        """The attribute whose effect is the hardest to detect."""
        return str(self.sizes.index[self._weakest])

    @cached_property
    def _to_weakest(self) -> pd.Series:
        """For the attributes that are nearly as hard: what scales their z to the weakest's."""
        means = pd.Series(self._unit_z.mean(axis=0), self.sizes.index).clip(lower=1e-12)
        return means.min() / means[means <= _ALIKE * means.min()]

    def _asymptotic(self, sizes: Ints) -> Floats:
        """Sizes x large samples."""
        unit_z = self._unit_z[:, self._weakest]
        return ndtr(np.sqrt(sizes)[:, None] * unit_z - Z) * (unit_z > 0)

    def first_size(self, power: float, max_n: int) -> int:
        """Where the curve begins: smaller samples have under half the power, and fit slowly."""
        n = LEAST_N
        while 8 * n <= max_n and self._asymptotic(np.array([2 * n])).mean() < power / 2:
            n *= 2
        return n

    def replications(self, n: int) -> int:
        if not self._is_small(n):
            return _N_LARGE_SAMPLES
        return max(_TESTS_PER_SIZE // len(self._to_weakest), _LEAST_FITS)

    def _replicate(self, n: int, replication: int) -> tuple[float, ...]:
        if n >= self.large:
            return (0.0,)
        shared = self._to_weakest.index
        found = self._estimates(n, seed_of(self.seed, n, replication)).loc[shared]
        sizes, scale = self.sizes[shared], self._to_weakest / found["se"]
        if self._is_small(n):
            power = (np.sign(sizes) * found["estimate"] * scale > Z).mean()
        else:
            power = ndtr(sizes.abs() * scale - Z).fillna(0).mean()
        return (float(self._asymptotic(np.array([n])).mean() - power),)

    def points(self) -> pd.DataFrame:
        table = super().points()
        table.loc[table.index >= self.large, "replications"] = 0
        return table

    def _table(self, sizes: Ints, means: Floats, variances: Floats) -> pd.DataFrame:
        each = self._asymptotic(sizes)
        asymptotic = each.mean(axis=1)
        columns = {
            "power": (asymptotic - means[:, 0]).clip(0, asymptotic),
            "power_se": np.sqrt(variances[:, 0] + each.var(axis=1, ddof=1) / _N_LARGE_SAMPLES),
            "asymptotic": asymptotic,
        }
        return pd.DataFrame(columns, pd.Index(sizes, name="n"))
