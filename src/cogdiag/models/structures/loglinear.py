"""The log-linear structure."""

from itertools import combinations

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.models.classes import Classes
from cogdiag.models.structures.base import Structure


class LogLinear(Structure):
    """Log proportions that are a sum of products of up to `order` attributes."""

    def __init__(self, classes: Classes, n_groups: int, order: int) -> None:
        super().__init__(classes, n_groups)
        canonical = classes.canonical_attributes
        sets = [each for size in range(1, order + 1) for each in combinations(canonical, size)]
        self._refuse_large(len(sets))
        products = (classes.profiles[:, each].prod(axis=1) for each in sets)
        distinct = {column.tobytes(): column for column in products}
        self.design = np.column_stack(list(distinct.values())).astype(float)

    @property
    def n_params(self) -> int:
        return self.n_groups * self.design.shape[1]

    def bounds(self) -> tuple[Floats, Floats]:
        return np.full(self.n_params, -50.0), np.full(self.n_params, 50.0)

    def neutral(self) -> Floats:
        return np.zeros(self.n_params)

    def proportions(self, params: Floats) -> Floats:
        logs = params.reshape(-1, self.design.shape[1]) @ self.design.T
        masses = np.exp((logs - logs.max(axis=1, keepdims=True)).clip(min=-200))
        return masses / masses.sum(axis=1, keepdims=True)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        shares = sizes / sizes.sum(axis=1, keepdims=True)
        pairs = zip(params.reshape(self.n_groups, -1), shares, strict=True)
        return np.concatenate([self._newton(*pair) for pair in pairs])

    def _newton(self, effects: Floats, shares: Floats) -> Floats:
        fitted = self.proportions(effects)[0]
        centred = self.design - fitted @ self.design
        information = (centred.T * fitted) @ centred + 1e-9 * np.eye(len(effects))
        step = np.linalg.solve(information, shares @ centred)
        step /= max(np.abs(step).max() / 2, 1)
        for _ in range(20):
            trial = (effects + step).clip(-50, 50)
            if shares @ np.log(self.proportions(trial)[0] / fitted) >= 0:
                return trial
            step /= 2
        return effects

    def jacobian(self, params: Floats, group: int) -> Floats:
        fitted = self.proportions(params)[group]
        return self._in_columns_of(group, fitted[:, None] * (self.design - fitted @ self.design))
