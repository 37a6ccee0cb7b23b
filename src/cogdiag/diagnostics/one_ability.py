"""The two-parameter logistic model (2PL), as a diagnosis model whose classes are points of a grid.

One attribute has a level for each point, so that the GDM's logit is a line in the ability.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags, Floats
from cogdiag.data import QMatrix
from cogdiag.diagnostics.restricted import RestrictedModel
from cogdiag.engine.squarem import Stopping
from cogdiag.estimation.problem import Problem
from cogdiag.likelihood.undetermined import in_each_group
from cogdiag.models.classes import Classes
from cogdiag.models.items import ITEM_MODELS
from cogdiag.models.links import expit, logit
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread

_RISING = ITEM_MODELS["gdm"]
_EITHER_WAY = replace(_RISING, order=None)
GRID = np.linspace(-5, 5, 40)
# The usual bound, met at the grid's ends, would hold every slope below 2.
_LEAST_PROBABILITY = 1e-13
# Verdicts turn on 10 points of BIC, so the maximum need not be as exact as a fit's.
_STOPPING = Stopping(tolerance=1e-5, most_steps=2_000, least_gain=1e-3)


class BaselineFit(NamedTuple):
    """The highest log-likelihood of a model, and its number of identified parameters."""

    loglik: float
    n_params: int


class _GridModel(RestrictedModel):
    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        lower = np.full(self.n_latent_groups, _LEAST_PROBABILITY)
        return lower, 1 - lower


@one_blas_thread()
def one_ability(fit: Fit) -> BaselineFit:
    """Fit a slope and an intercept to each of the fit's steps, on its sample.

    The ability is standard normal in the largest group, and normal in each other. Freed items stay
    free, and slopes are not negative if the fit is monotone.
    """
    model = _on_grid(fit)
    # Shared item models order their steps apart from the others.
    position = {step.label: at for at, step in enumerate(fit.model.steps)}
    binary = fit.sample.binary.take([position[step.label] for step in model.steps], axis=1)
    sample = replace(fit.sample, binary=binary, n_classes=len(GRID))
    n_taken = np.count_nonzero(binary >= 0, axis=0)
    rates = (np.count_nonzero(binary == 1, axis=0) + 0.5) / (n_taken + 1)
    # With a slope of 1, an intercept of about 1.2 logits of the rate gives that rate back.
    probabilities = expit(GRID + 1.2 * logit(rates)[:, None])
    start = np.append(probabilities, _normal(np.zeros(model.n_groups), np.ones(model.n_groups)))
    with progress.task("Fitting one ability"):
        problem = Problem(model, sample, fit.settings.n_threads)
        run = problem.run_em(start, _STOPPING, feasible=True)
    return BaselineFit(run.objective, _n_identified(in_each_group(sample, binary >= 0)))


def _n_identified(taken: Flags) -> int:
    """From groups x steps: two for each step, and two for each group that steps link to another.

    Of groups that share no step with the rest, one sets a scale of its own.
    """
    from scipy.sparse.csgraph import connected_components

    n_scales = connected_components(taken @ taken.T, directed=False, return_labels=False)
    return int(2 * np.count_nonzero(taken.any(axis=0)) + 2 * (len(taken) - n_scales))


def _on_grid(fit: Fit) -> _GridModel:
    """Each step becomes an item of its own; a wrong option's may fall with ability."""
    model, names = fit.model, ("ability",)
    steps = {model.steps[at].name: model.steps[at] for at in model.display_order}
    needs, items = np.ones((len(steps), 1), np.int8), model.q.items
    return _GridModel(
        QMatrix(needs, tuple(steps), names, np.arange(len(steps)), named=True),
        tuple(_EITHER_WAY if step.option else _RISING for step in steps.values()),
        Classes(names, (len(GRID),)),
        model.monotone,
        groups=model.groups,
        copies={name: model.copies[items[s.item]] for name, s in steps.items() if s.groups},
        update_proportions=partial(_likeliest_normals, int(fit.group_sizes.argmax())),
    )


def _likeliest_normals(reference: int, sizes: Floats) -> Floats:
    shares = (sizes + 1e-100) / (sizes + 1e-100).sum(axis=1, keepdims=True)
    means = shares @ GRID
    variances = (shares @ GRID**2 - means**2).clip(min=(GRID[1] - GRID[0]) ** 2)
    means[reference], variances[reference] = 0, 1
    return _normal(means, variances)


def _normal(means: Floats, variances: Floats) -> Floats:
    density = np.exp(-((GRID - means[:, None]) ** 2) / (2 * variances[:, None]))
    return density / density.sum(axis=1, keepdims=True)
