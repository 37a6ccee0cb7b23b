"""Raising a candidate's score: EM in which each step may also change its q-vector and its form."""

from dataclasses import replace
from functools import lru_cache
from math import inf

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Ints
from cogdiag.engine.q_vectors import choose_vectors, sum_supersets
from cogdiag.likelihood.counts import EStep
from cogdiag.models.classes import Classes
from cogdiag.models.structures import Structure, build_structure
from cogdiag.workflows.discovery.candidate import Candidate
from cogdiag.workflows.discovery.forms import USUAL_MODELS, allocate_scratch, forms_of
from cogdiag.workflows.discovery.masks import masks_of
from cogdiag.workflows.discovery.task import Task

# The constants were set by simulation. BIC takes a parameter to be known as well beforehand as from
# one respondent; a probability between 0 and 1 is known much better than that.
_RESPONDENTS_BEFOREHAND, _PRICE_IN_STRUCTURE = 8, 1.5
_STEPS_TO_TRUE_SEVERITY, _MOVES = 6, 2
_STEPS_TO_CATCH_UP = 20
# One run gets about five seconds of multiplications, within these numbers of steps.
_WORK_PER_RUN, _LEAST_STEPS, _MOST_STEPS = 1.5e10, 8, 200


@lru_cache(maxsize=4)
def _pairwise_structure(size: int, n_groups: int) -> tuple[Structure, Ints, Ints]:
    """The structure, the mask of each of its classes, and its class for each mask.

    It allows any pattern of correlations, yet has 120 parameters for 15 attributes, not 32,767.
    """
    classes = Classes(tuple(f"{k:02}" for k in range(size)), (2,) * size)
    masks = masks_of(classes.profiles)
    return build_structure("loglinear:2", classes, n_groups), masks, masks.argsort()


class Refiner:
    """Refines candidates for one task. If that names a model, all items have it, at BIC's price."""

    def __init__(self, task: Task) -> None:
        self._task = task
        sample, beliefs, model = task.sample, task.beliefs, task.model
        self.costs = lru_cache(maxsize=2)(beliefs.costs)
        # Unequal weights make differences in log-likelihood so much larger by chance.
        weights = sample.weights[sample.canonical_rows]
        self.design_effect = float(weights @ weights / weights.sum())
        self.work_done = 0
        self._forms = forms_of((model,) if model else USUAL_MODELS, beliefs.largest_vector)
        answered = weights @ (sample.binary[sample.canonical_rows] >= 0) / self.design_effect
        self._prices = np.log1p(answered / (1 if model else _RESPONDENTS_BEFOREHAND)) / 2

    @property
    def mean_price(self) -> float:
        """What the log-likelihood is charged for an item's parameter."""
        return float(self._prices.mean()) * self.design_effect

    def refine(
        self,
        start: Candidate,
        least_gain: float,
        to_beat: float = -inf,
        *,
        first_severity: float = 1.0,
        moving: bool = True,
    ) -> Candidate:
        """Step on while the score gains enough, and may yet reach `to_beat`.

        The counts favour the vectors that they were made with. To move those, the charges can at
        first be multiplied: by less than one to add attributes, by more to drop them.
        """
        e_step = EStep(self._task.sample, start.latent_groups, self._task.n_threads)
        structure, masks, positions = _pairwise_structure(start.size, self._task.sample.n_groups)
        effects = structure.approximate(start.proportions[:, masks])
        costs, scratch = self.costs(start.origins), allocate_scratch(self._forms)
        now = replace(start, vectors=start.vectors.copy(), probabilities=start.probabilities.copy())
        blocks, uses, before = np.empty_like(start.vectors), start.entries.sum(axis=0), -inf
        most_steps = int(np.clip(_WORK_PER_RUN / e_step.work, _LEAST_STEPS, _MOST_STEPS))
        n_early = min(_STEPS_TO_TRUE_SEVERITY, most_steps // 2) if first_severity != 1 else 0
        for step in progress.each("Refining a Q-matrix", range(most_steps + 1)):
            loglik, answers, sizes = e_step.at(now.probabilities.ravel(), now.proportions)
            self.work_done += e_step.work
            # Choosing costs more than a small E-step, so there it is left out every other time.
            is_choosing = step % 2 == 0 or most_steps < _MOST_STEPS
            if step > n_early and is_choosing:
                now = self._scored(now, loglik, blocks, structure.n_params)
                gain, before = now.score - before, now.score
                is_lost = now.score + _STEPS_TO_CATCH_UP * gain < to_beat
                if gain < least_gain or is_lost or step >= most_steps:
                    break
            if is_choosing:
                blocks[:] = -1
            sums = answers.reshape(len(blocks), -1)
            sum_supersets(sums, 2)
            severity = np.interp(step - n_early, (-n_early - 1, 0), (first_severity, 1))
            choose_vectors(
                sums,
                costs,
                self._prices,
                severity * self.design_effect,
                _MOVES if moving and is_choosing else 0,
                self._forms,
                scratch,
                now.vectors,
                blocks,
                uses,
                now.probabilities,
            )
            # One imagined respondent, spread over the classes, keeps the effects finite.
            effects = structure.update(effects, sizes[:, masks] + 1 / len(masks))
            now = replace(now, proportions=structure.proportions(effects)[:, positions])
        return now

    def _scored(self, now: Candidate, loglik: float, blocks: Ints, n_effects: int) -> Candidate:
        n_params = self._forms.n_params[blocks]
        vectors = self.costs(now.origins)[np.arange(len(blocks)), now.vectors].sum()
        price = self._prices.max() if self._task.model else _PRICE_IN_STRUCTURE
        params = self._prices @ n_params + price * n_effects
        return replace(
            now,
            loglik=loglik,
            n_params=int(n_params.sum()) + n_effects,
            vector_charge=float(self.design_effect * vectors),
            param_charge=float(self.design_effect * params),
        )
