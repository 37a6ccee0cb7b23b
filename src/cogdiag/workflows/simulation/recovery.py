"""How far estimates lie from the truth, in the terms of the generating model."""

from functools import cached_property
from typing import Any

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.models.coefficients import coefficient_maps
from cogdiag.models.links import LOGIT, logit
from cogdiag.models.model import Model
from cogdiag.results.fit import Calibration


def _first_groups(model: Model) -> list[int]:
    """The steps that the first group takes, in the Q-matrix's order."""
    return [at for at in model.display_order if model.steps[at].serves(0)]


class Recovery:
    """Compares calibrations with true values of `model`.

    A fitted model or Q-matrix may sort the classes into other latent groups. For each true one, its
    estimate is then the mean over the classes in it. With groups, the first one's items count.
    """

    def __init__(self, model: Model) -> None:
        self.model, self._steps = model, _first_groups(model)
        of_class, first = model.latent_groups
        self._latent_group = (of_class + first[:-1, None])[self._steps].ravel()
        self._sizes = np.bincount(self._latent_group)
        self._slips = [step.latent_groups.stop - 1 for step in model.scored_steps]

    def _by_latent_group(self, by_class: Floats) -> Floats:
        return np.bincount(self._latent_group, by_class) / self._sizes

    def _by_class(self, fitted: Calibration) -> Floats:
        return fitted.step_probabilities()[_first_groups(fitted.model)].ravel()

    def mean_square(self, truth: Calibration, fitted: Calibration) -> float:
        """The squared error of the item probabilities, averaged over all latent groups."""
        errors = self._by_class(truth) - self._by_class(fitted)
        return float(self._by_latent_group(errors**2).mean())

    def errors(self, truth: Calibration, fitted: Calibration) -> Floats:
        """True minus estimated value of each parameter in `kinds`."""
        true, estimated = np.empty(len(self._sizes)), self._by_latent_group(self._by_class(fitted))
        true[self._latent_group] = self._by_class(truth)
        differences = true - estimated
        differences[self._slips] *= -1  # a slip is a chance of failure
        return np.append(self._logit_map[0] @ (logit(true) - logit(estimated)), differences)

    @cached_property
    def kinds(self) -> list[str]:
        """The kind of each logit coefficient, and then of each latent group's probability."""
        kinds = list(self._logit_map[1])
        for step in self.model.steps:
            ends = ("between", "between") if step.option else ("guess", "slip")
            kinds += [ends[0], *["between"] * (step.design.n_latent_groups - 2), ends[1]]
        return kinds

    @cached_property
    def _logit_map(self) -> tuple[Any, list[str]]:
        from scipy.sparse import block_diag, coo_array

        maps = sorted(
            coefficient_maps(self.model, LOGIT), key=lambda each: each.latent_groups.start
        )
        # Logit effects describe neither a choice among options nor a mix of strategies.
        several = {step.label for step in self.model.steps if step.design.model.order != "patterns"}
        maps = [
            each._replace(weights=each.weights[:0], kinds=[]) if each.items[0] in several else each
            for each in maps
        ]
        # One sparse block makes the result a sparse array; converting them all takes far longer.
        first, *others = (each.weights for each in maps)
        weights = block_diag([coo_array(first), *others], format="csr")
        weights.eliminate_zeros()
        return weights, [kind for each in maps for kind in each.kinds]
