"""Pairs of attributes that the data cannot tell apart.

A small sample often puts nobody in the profiles that separate two distinct attributes. So a pair is
named only if the responses reject that it differs even a little.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats
from cogdiag.data import QMatrix
from cogdiag.diagnostics.restricted import RestrictedModel
from cogdiag.diagnostics.wald import chi_square
from cogdiag.engine.squarem import Stopping
from cogdiag.errors import InputError
from cogdiag.estimation.problem import Problem
from cogdiag.estimation.settings import Settings
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import estimate
from cogdiag.threads import one_blas_thread

KAPPA, LEVEL = 0.8, 0.05
MOST_CLASSES = 1_024
# The test needs the log-likelihood to about 0.01, which is less than a fit's precision.
_STOPPING = Stopping(tolerance=1e-5, most_steps=1_000, least_gain=1e-3)


class Inseparable(NamedTuple):
    """Two attributes, and the evidence. Without `p`, it is that no item needs just one of them.

    Attributes
    ----------
    first, second : str
    differing : float or None
        The estimated share of respondents who have one without the other.
    limit : float or None
        The share that was rejected as too high.
    p : float or None
    """

    first: str
    second: str
    differing: float | None = None
    limit: float | None = None
    p: float | None = None

    @property
    def evidence(self) -> str:
        """In words."""
        if self.p is None:
            return "every item that needs one needs the other"
        return (
            f"an estimated {self.differing:.0%} of respondents differ on them, and significantly "
            f"fewer than {self.limit:.0%}"
        )


@one_blas_thread()
def inseparable(q: QMatrix, free: Fit | None) -> Iterator[Inseparable]:
    """The pairs that the Q-matrix makes one, or the responses of `with_free_proportions`."""
    for a, b in combinations(range(len(q.attributes)), 2):
        if np.array_equal(q.entries[:, a], q.entries[:, b]):
            yield Inseparable(q.attributes[a], q.attributes[b])
        elif free and (pair := _test(free, a, b)):
            yield pair


def with_free_proportions(fit: Fit) -> Fit | None:
    """The fit continued with a free proportion for each profile; None if there are too many.

    A structure or a prior would itself decide how far the attributes go together.
    """
    model = fit.model
    if len(model.classes) > MOST_CLASSES:
        return None
    pooled = replace(model, structure_name="saturated", groups=(), copies={})
    is_free = model.structure_name == pooled.structure_name
    if is_free and fit.convergence and not (model.groups or fit.prior):
        return fit
    settings = Settings(None, 0, 0, _STOPPING.tolerance, _STOPPING.most_steps, fit.settings.threads)
    try:
        return estimate(pooled, fit.responses, settings, [fit.estimates])
    except InputError:  # scored responses may lack an item altogether
        return None


def _test(free: Fit, a: int, b: int) -> Inseparable | None:
    """A one-sided likelihood-ratio test that the pair's kappa is only `KAPPA`."""
    model, shares = free.model, free.estimates.proportions[0]
    if model.classes.levels[a] != model.classes.levels[b]:
        return None
    first, second = model.classes.profiles[:, a], model.classes.profiles[:, b]
    apart = first != second
    limit = (1 - KAPPA) * (1 - float(np.bincount(first, shares) @ np.bincount(second, shares)))
    if (differing := shares[apart].sum()) >= limit or limit * free.n < 1:
        return None
    drop = free.loglik - loglik_with_share(free, apart, limit)
    design_effect = float(np.sum(free.sample.weights**2)) / free.n
    if drop <= 0 or (p := chi_square(2 * drop / design_effect, 1).p / 2) > LEVEL:
        return None
    return Inseparable(model.q.attributes[a], model.q.attributes[b], float(differing), limit, p)


def loglik_with_share(free: Fit, classes: Flags, share: float) -> float:
    """The highest log-likelihood near a fit of `with_free_proportions`, if these have `share`."""
    model, restrict = free.model, partial(_with_share_apart, classes, share)
    parts = model.q, model.item_models, model.classes, model.monotone
    held = RestrictedModel(*parts, limits=model.limits, update_proportions=restrict)
    # EM could not refill the classes that the free fit left empty.
    proportions = restrict(free.estimates.proportions + 0.1 / len(classes))
    problem = Problem(held, free.sample, free.settings.n_threads)
    start = np.append(free.estimates.probabilities, proportions)
    return problem.run_em(start, _STOPPING, feasible=True).objective


def _with_share_apart(apart: Flags, share: float, sizes: Floats) -> Floats:
    sizes = sizes + 1e-100
    totals = sizes[:, apart].sum(), sizes[:, ~apart].sum()
    return sizes * np.where(apart, share / totals[0], (1 - share) / totals[1])
