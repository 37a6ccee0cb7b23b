"""The saturated structure."""

from math import log, sqrt

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.structure_draws import OWN_SLOPES, ClassPrior, Parameters
from cogdiag.models.structures.base import Term
from cogdiag.models.structures.stepwise import Stepwise

# Times the root of the number of classes: how many respondents one trait is thought to be worth.
_USUAL_CONCENTRATION = 10.0


class Saturated(Stepwise):
    """A free proportion for every class; the parameter vector is the proportions themselves."""

    @property
    def n_params(self) -> int:
        return self.n_groups * (len(self.classes) - 1)

    def bounds(self) -> tuple[Floats, Floats]:
        size = self.n_groups * len(self.classes)
        return np.full(size, LEAST_PROPORTION), np.ones(size)

    def neutral(self) -> Floats:
        return np.full(self.n_groups * len(self.classes), 1 / len(self.classes))

    def proportions(self, params: Floats) -> Floats:
        return params.reshape(self.n_groups, -1)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        return (sizes / sizes.sum(axis=1, keepdims=True)).ravel()

    def jacobian(self, params: Floats, group: int) -> Floats:
        self._refuse_large(self.n_params)
        block = np.eye(len(self.classes), len(self.classes) - 1, -1)
        block[0] = -1
        return self._in_columns_of(group, block)

    def terms(self) -> list[Term]:
        return [Term("proportion", g) for g in range(self.n_groups) for _ in self.classes.labels]

    def prior(self) -> tuple[ClassPrior, Parameters]:
        prior, start = self._trait_prior(OWN_SLOPES, first_slope=1.5, n_locations=self.n_groups)
        usual = log(_USUAL_CONCENTRATION * sqrt(len(self.classes)))
        start.log_concentration[0] = usual
        return prior._replace(log_concentration=usual), start

    def from_draws(self, drawn: Parameters, proportions: Floats) -> Floats:
        return proportions.reshape(len(proportions), -1)
