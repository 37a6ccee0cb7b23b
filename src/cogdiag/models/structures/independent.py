"""The structure of independent attributes."""

from typing import ClassVar

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine import structure_draws
from cogdiag.engine.structure_draws import ClassPrior, StructureParameters
from cogdiag.models.links import expit, logit
from cogdiag.models.structures.base import StructureTerm
from cogdiag.models.structures.stepwise import Stepwise


class Independent(Stepwise):
    """Attributes that are independent, but for their prerequisites."""

    spellings: ClassVar = {"independent": "independent"}
    usage = "independent"

    @property
    def n_params(self) -> int:
        return self.n_groups * len(self.attribute_levels)

    def bounds(self) -> tuple[Floats, Floats]:
        return np.full(self.n_params, 1e-8), np.full(self.n_params, 1 - 1e-8)

    def neutral(self) -> Floats:
        return np.full(self.n_params, 0.5)

    def proportions(self, params: Floats) -> Floats:
        runs = self._conditionals(logit(params).reshape(self.n_groups, -1))
        return np.concatenate([conditionals for _, _, conditionals in runs], axis=1)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        passed, failed = np.hsplit(np.einsum("gc,cr->gr", sizes, self._outcomes) + 1e-100, 2)
        return (passed / (passed + failed)).ravel().clip(1e-8, 1 - 1e-8)

    def jacobian(self, params: Floats, group: int) -> Floats:
        self._refuse_large(self.n_params)
        rates, (passed, failed) = (
            params.reshape(self.n_groups, -1)[group],
            np.hsplit(self._outcomes, 2),
        )
        gradients = passed / rates - failed / (1 - rates)
        return self.proportions(params)[group, :, None] * gradients

    def terms(self) -> list[StructureTerm]:
        groups = range(self.n_groups)
        return [
            StructureTerm("rate", group, (k,), level)
            for group in groups
            for k, level in self.attribute_levels
        ]

    def prior(self) -> tuple[ClassPrior, StructureParameters]:
        return self._trait_prior(structure_draws.FIXED_SLOPES, 0.0, n_locations=self.n_groups)

    def from_draws(self, drawn: StructureParameters, proportions: Floats) -> Floats:
        return expit(drawn.locations).reshape(len(proportions), -1)
