"""The stepwise Wald search for each row's q-vector (Ma and de la Torre, 2020).

A *trial* is a row of the Q-matrix with another vector. Its probabilities come from the fit's
posteriors, and their covariance from its gradients in place of the row's own.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.diagnostics.pvaf import Candidates
from cogdiag.diagnostics.wald import wald_test
from cogdiag.engine.tiles import LatentGroups
from cogdiag.errors import UnavailableError
from cogdiag.interface import option
from cogdiag.likelihood.enumeration import require_enumerated
from cogdiag.likelihood.posterior import PatternCounts
from cogdiag.models.model import LEAST_PROBABILITY, Model
from cogdiag.results.fit import Fit
from cogdiag.uncertainty.covariance import Covariance, invert
from cogdiag.uncertainty.gradient_products import gradient_products
from cogdiag.uncertainty.row_gradients import RowGradients, TrialSteps
from cogdiag.uncertainty.sampling_design import count_clusters

MOST_LATENT_GROUPS = 2_048
_LEVEL = 0.05
_LEAST_RESPONDENTS = 0.01  # a latent group with fewer counts as empty
_LEAST_COLUMNS = 256  # of trials, in one pass over the respondents
# Keeps the other items' information invertible where some of their parameters are not identified.
_RIDGE = 1e-10


class _Trial:
    """A vector's latent groups that anyone is in, with their success on a row."""

    def __init__(self, row: int, vector: Ints, profiles: Ints, counts: PatternCounts) -> None:
        self.row, self.vector, self.attributes = row, vector, np.flatnonzero(vector)
        held = profiles[:, self.attributes] >= vector[self.attributes]
        code_of_class = held @ 2 ** np.arange(len(self.attributes))
        right, answered = (np.bincount(code_of_class, each[row]) for each in counts[:2])
        self.codes = np.flatnonzero(answered >= _LEAST_RESPONDENTS)
        probabilities = right[self.codes] / answered[self.codes]
        self.probabilities = probabilities.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        latent_group_of_code = np.full(len(answered), len(self.codes))
        latent_group_of_code[self.codes] = np.arange(len(self.codes))
        self.latent_group_of_class = latent_group_of_code[code_of_class]

    def p_value(self, attribute: int, covariance: Covariance) -> float:
        """That the attribute has no effect; NaN if no two latent groups differ in it alone."""
        bit = 2 ** int(self.attributes.searchsorted(attribute))
        having = self.codes[self.codes & bit > 0, None]
        contrasts = 1.0 * (self.codes == having) - (self.codes == having - bit)
        contrasts = contrasts[contrasts.sum(axis=1) == 0]
        if not len(contrasts):
            return np.nan
        return wald_test(contrasts @ self.probabilities, covariance.of(contrasts)).p


def stepwise_wald(fit: Fit, candidates: Candidates, allowed: Flags, cutoff: float) -> Ints:
    """The position among `candidates` of each row's vector."""
    require_enumerated(fit.plug_in.posterior, "The stepwise Wald method")
    if fit.model.n_latent_groups > MOST_LATENT_GROUPS:
        raise UnavailableError(
            f"The stepwise Wald method handles {MOST_LATENT_GROUPS:,} item probabilities, and "
            f"this model has {fit.model.n_latent_groups:,}. Use {option('method', 'pvaf')}."
        )
    vectors, sizes, profiles = candidates.vectors, candidates.sizes, fit.model.classes.profiles
    fewest = np.where(allowed, sizes, sizes.max()).min(axis=1, keepdims=True)
    chosen, searching = candidates.best(allowed & (sizes == fewest)), list(range(len(allowed)))
    for _ in range(vectors.shape[1] - 1):
        trials = [
            _Trial(row, vectors[at], profiles, candidates.counts)
            for row in searching
            if candidates.pvaf[row, chosen[row]] < cutoff
            for at in _extensions(candidates, row, chosen[row], allowed[row])
        ]
        searching = []
        tested = zip(trials, _covariances(fit, trials), strict=True)
        for row, own in groupby(tested, lambda pair: pair[0].row):
            required = (vectors[allowed[row]] > 0).all(axis=0)
            if (vector := _first_significant(own, vectors[chosen[row]], required)) is not None:
                chosen[row] = candidates.find(vector)
                searching.append(row)
    return chosen


def _extensions(candidates: Candidates, row: int, start: int, allowed: Flags) -> Ints:
    """The allowed candidates that add one attribute, from the highest PVAF down."""
    one_apart = (candidates.vectors != candidates.vectors[start]).sum(axis=1) == 1
    found = np.flatnonzero(allowed & one_apart & (candidates.sizes > candidates.sizes[start]))
    return found[np.argsort(-candidates.pvaf[row, found].round(9), kind="stable")]


def _first_significant(
    tested: Iterator[tuple[_Trial, Covariance]], start: Ints, required: Flags
) -> Ints | None:
    """The first vector whose new attribute matters, less the old ones that then do not."""
    for trial, covariance in tested:
        if trial.p_value(int((trial.vector != start).argmax()), covariance) < _LEVEL:
            vector = trial.vector.copy()
            for k in np.flatnonzero((start > 0) & ~required).tolist():
                if trial.p_value(k, covariance) > _LEVEL:
                    vector[k] = 0
            return vector
    return None


def _covariances(fit: Fit, trials: list[_Trial]) -> Iterator[Covariance]:
    """The covariance of each trial's probabilities, when all other items are estimated too."""
    if not trials:
        return
    model, n_clusters = fit.model, count_clusters(fit)
    n_latent_groups, row_of_latent_group = model.n_latent_groups, np.full(model.n_latent_groups, -1)
    for block in (block for block in model.blocks if not block.fixed):
        row_of_latent_group[block.latent_groups] = block.steps[0].row
    # The products cost least when the trials have as many columns as the model.
    widest = max(len(trial.codes) for trial in trials) + 1
    size, inverse = max(max(n_latent_groups, _LEAST_COLUMNS) // widest, 1), None
    for begin in progress.each("Wald tests of further attributes", range(0, len(trials), size)):
        steps = _trial_steps(model, batch := trials[begin : begin + size])
        bread, meat = gradient_products(fit, RowGradients(fit.estimates, trials=steps))
        of_model, of_trials = np.hsplit(bread[:n_latent_groups], [n_latent_groups])
        if inverse is None:
            inverse = _ridge_inverse(of_model, row_of_latent_group >= 0)
        # Regress each trial's gradients on those of the other items: what is left informs it.
        slopes = inverse @ of_trials
        columns = [slice(first, end - 1) for first, end in pairwise(steps.latent_groups.first)]
        for trial, own in zip(batch, columns, strict=True):
            replaced = np.flatnonzero(row_of_latent_group == trial.row)
            of_replaced = inverse[:, replaced]
            surplus = np.linalg.solve(of_replaced[replaced], slopes[replaced, own])
            slopes[:, own] -= of_replaced @ surplus
        left = [_left_over(each, slopes, columns) for each in (bread, meat) if each is not None]
        for own_bread, *own_meat in zip(*left, strict=True):
            yield invert(own_bread, own_meat[0] if own_meat else None, n_clusters)


def _left_over(products: Floats, slopes: Floats, columns: list[slice]) -> Iterator[Floats]:
    n = len(slopes)
    fitted = products[:n, :n] @ slopes
    for own in columns:
        cross = products[n:, :n][own] @ slopes[:, own]
        yield products[n:, n:][own, own] - cross - cross.T + slopes[:, own].T @ fitted[:, own]


def _ridge_inverse(products: Floats, free: Flags) -> Floats:
    scale = free / np.sqrt(products.diagonal().clip(min=1e-12))
    scales = np.outer(scale, scale)
    return np.linalg.inv(products * scales + _RIDGE * np.eye(len(scale))) * scales


def _trial_steps(model: Model, trials: Sequence[_Trial]) -> TrialSteps:
    """A step per trial. Latent groups that nobody is in are joined in a last, unused one."""
    first = np.cumsum([0, *(len(each.codes) + 1 for each in trials)])
    probabilities = np.concatenate([np.append(each.probabilities, 0.5) for each in trials])
    steps = np.column_stack([model.steps_of(group) for group in range(model.n_groups)])
    latent_groups = LatentGroups(
        np.array([each.latent_group_of_class for each in trials], np.uint16), first
    )
    return TrialSteps(latent_groups, frozen(probabilities), steps[[each.row for each in trials]])
