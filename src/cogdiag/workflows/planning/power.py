"""Power against the sample size: what the information promises, less what small samples lose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cogdiag import progress
from cogdiag.arrays import Floats, Ints
from cogdiag.threads import map_in_threads
from cogdiag.workflows.planning.ceiling import seed_of
from cogdiag.workflows.planning.curve import Curve, Z
from cogdiag.workflows.simulation.effects import DIFFERENCE, by_arm, estimated
from cogdiag.workflows.simulation.population import Draw

_N_LARGE_SAMPLES = 16  # so that true values drawn from ranges average out
# From so many respondents per parameter, standard errors were within 2% of the asymptotic ones.
_PER_PARAMETER, _LEAST_LARGE = 30, 1500
_ALIKE = 1.15  # attributes whose expected z is within this factor of the lowest share their fits
_TESTS_PER_SIZE, _LEAST_FITS = 300, 80  # for a Monte Carlo error of power near 0.02


@dataclass
class PowerCurve(Curve):
    """The power of the attribute that has the least, among those with an effect.

    A replication's loss is the asymptotic power less its share of detections.
    """

    kind: str

    @cached_property
    def large(self) -> int:
        """The size from which the asymptotic power is taken as it is."""
        responses = self._trial.responses
        model = self.estimator.model_for(
            by_arm(responses) if self.kind == DIFFERENCE else responses
        )
        return max(_PER_PARAMETER * model.n_params, _LEAST_LARGE)

    @cached_property
    def _trial(self) -> Draw:
        return self.population.draw(10, self.seed)

    @cached_property
    def sizes(self) -> pd.Series:
        """The true effects that are not zero."""
        assert self._trial.effects is not None
        effects = self._trial.effects[self.kind]
        return effects[effects != 0].sort_index()

    def _estimates(self, n: int, seed: int) -> pd.DataFrame:
        responses = self.population.draw(n, seed).responses
        fit = self.estimator.fit(by_arm(responses) if self.kind == DIFFERENCE else responses)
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

    @property
    def is_testable(self) -> bool:
        """Whether large samples give that attribute's effect a test at all."""
        return bool(self._unit_z[:, self._weakest].any())

    @cached_property
    def _leads(self) -> Floats:
        """Each attribute's unit z beyond the weakest's; NaN where it is too far ahead to share."""
        means = self._unit_z.mean(axis=0)
        return np.where(means <= _ALIKE * means.min(), means - means.min(), np.nan)

    def _asymptotic(self, sizes: Ints) -> Floats:
        """Sizes x large samples."""
        unit_z = self._unit_z[:, self._weakest]
        return ndtr(np.sqrt(sizes)[:, None] * unit_z - Z) * (unit_z > 0)

    def replications(self, n: int) -> int:
        return max(_TESTS_PER_SIZE // int(np.isfinite(self._leads).sum()), _LEAST_FITS)

    def _replicate(self, n: int, replication: int) -> tuple[float, ...]:
        if n >= self.large:
            return (0.0,)
        found, shared = self._estimates(n, seed_of(self.seed, n, replication)), self._leads >= 0
        z = (np.sign(self.sizes) * found["estimate"] / found["se"]).to_numpy()
        detected = (z - self._leads * n**0.5 > Z)[shared]
        return (float(self._asymptotic(np.array([n])).mean() - detected.mean()),)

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
