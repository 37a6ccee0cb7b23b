"""``prior="auto"``: a prior whose centres and strengths are learnt from the data.

Guesses are drawn towards a common value, and so are the top probabilities. The patterns between
them are drawn towards equal main effects with no interaction. Class proportions are drawn towards
a one-trait distribution.

Each of those four strengths is set by empirical Bayes, with MacKay's (1992) update: the number of
parameters that the data determine, over the estimates' squared distance from their centres.
That number is found by nudging the centres and seeing how far the estimates follow.
"""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.engine.squarem import Stopping
from cogdiag.estimation.priors import PseudoCounts
from cogdiag.estimation.problem import Problem
from cogdiag.estimation.starts import Starts
from cogdiag.models.structures import build_structure
from cogdiag.threads import one_blas_thread

_GUESS, _TOP, _BETWEEN, _CLASSES = range(4)
_ROUNDS = 5
_STOPPING = Stopping(tolerance=3e-5, most_steps=300)
_NUDGE = 0.05
# Before the data speak: this many imagined answers per latent group, or respondents per class, held
# as firmly as if this many parameters had shown it.
_USUAL_ITEM_STRENGTH, _USUAL_CLASS_STRENGTH, _CONVICTION = 10.0, 3.0, 4.0
# Imagined respondents, from equal base rates, who steady the one-trait distribution itself.
_STEADYING = 10.0


class _Belief(NamedTuple):
    centres: Floats  # per latent group, and then per group and class
    strengths: Floats  # per kind


@one_blas_thread()
def learn_prior(problem: Problem) -> PseudoCounts:
    """Learn the prior for a problem that has none."""
    return _Learner(problem).run()


class _Learner:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, (model := problem.model)
        self.n_latent_groups, first = model.n_latent_groups, model.latent_groups.first
        self.share = model.mastered_share
        self.lowest, self.highest = (
            ends.repeat(np.diff(first)) for ends in (first[:-1], first[1:] - 1)
        )
        item_kinds = np.select([self.share == 0, self.share == 1], [_GUESS, _TOP], _BETWEEN)
        self.kinds = np.append(item_kinds, np.full(model.n_groups * len(model.classes), _CLASSES))
        # A structure with parameters of its own is smooth already.
        self.smooths = problem.mixture.is_closed_form
        has_prior = np.full(model.n_groups * len(model.classes), self.smooths)
        self.free = np.append(np.less(*model.bounds), has_prior)
        self.smooth = build_structure("higher-order:1pl", model.classes, 1)
        self.smooth_params = [self.smooth.neutral()] * model.n_groups
        self.even = self.smooth.proportions(self.smooth.neutral())
        n_steps = self._sum_by_kind(np.ones(len(self.kinds)))[_GUESS]
        # Less the parameters that go into the centres.
        n_free = len(problem.equivalence) - 1 - self.smooth.n_params
        n_classes = model.n_groups * n_free if self.smooths else 0
        self.n_params = np.array(
            [n_steps - 1, n_steps - 1, model.n_item_params - 2 * n_steps, n_classes]
        )
        self.usual = np.array(
            [_USUAL_ITEM_STRENGTH] * 3 + [_USUAL_CLASS_STRENGTH * len(problem.equivalence)]
        )

    def run(self) -> PseudoCounts:
        point = Starts(self.problem).neutral
        centres = np.append(point[: self.n_latent_groups], np.tile(self.even, self.model.n_groups))
        belief = _Belief(centres, self.usual / 5)
        point = self._run_em(belief, point)
        rng = np.random.default_rng(0)
        for _ in range(_ROUNDS):
            belief = belief._replace(centres=self._centres(belief, point))
            point = self._run_em(belief, point)
            belief = belief._replace(strengths=self._strengths(belief, point, rng))
        return self._pseudo_counts(belief)

    def _sum_by_kind(self, values: Floats) -> Floats:
        return np.bincount(self.kinds, values * self.free, 4).astype(float)

    def _estimates(self, point: Floats) -> Floats:
        return np.append(point[: self.n_latent_groups], self.problem.proportions_at(point))

    def _run_em(self, belief: _Belief, point: Floats) -> Floats:
        prior = self._pseudo_counts(belief)
        return self.problem.with_prior(prior.answers, prior.sizes).run_em(point, _STOPPING).point

    def _centres(self, belief: _Belief, point: Floats) -> Floats:
        problem, n_latent_groups = self.problem, self.n_latent_groups
        probabilities, proportions = np.split(self._estimates(point), [n_latent_groups])
        proportions = proportions.reshape(self.model.n_groups, -1)
        counts = problem.e_step.at(probabilities, problem.equivalence.totals(proportions))
        wrong, right = counts.answers.T
        kinds = self.kinds[:n_latent_groups]
        weights = 1 / (wrong + right + belief.strengths[kinds])
        common = np.bincount(kinds, weights * right) + 0.005
        common /= np.bincount(kinds, weights * (wrong + right)) + 0.01
        latent_groups = np.where(
            kinds == _BETWEEN, self._without_interactions(probabilities), common[kinds]
        )
        sizes = problem.equivalence.shared_out(counts.sizes, proportions)
        for _ in range(4):
            pairs = zip(self.smooth_params, sizes + _STEADYING * self.even, strict=True)
            self.smooth_params = [self.smooth.update(params, row[None]) for params, row in pairs]
        return np.append(
            latent_groups, [self.smooth.proportions(params) for params in self.smooth_params]
        )

    def _without_interactions(self, probabilities: Floats) -> Floats:
        """Each item's probabilities if it rose evenly on its own link scale."""
        even, steps = np.empty_like(probabilities), self.model.steps
        for link in {step.design.model.link for step in steps}:
            uses = np.repeat(
                [step.design.model.link is link for step in steps],
                np.diff(self.model.latent_groups.first),
            )
            low, high = link.of(probabilities[self.lowest]), link.of(probabilities[self.highest])
            even[uses] = link.inverse(low + self.share * (high - low))[uses]
        return even

    def _strengths(self, belief: _Belief, point: Floats, rng: np.random.Generator) -> Floats:
        centres, estimates = belief.centres, self._estimates(point)
        variance = centres * np.where(self.kinds == _CLASSES, 1, 1 - centres)
        nudge = _NUDGE * variance * rng.choice([-1, 1], len(centres))
        nudged = self._estimates(self._run_em(belief._replace(centres=centres + nudge), point))
        following = self._sum_by_kind((nudged - estimates) / nudge)
        determined = (self.n_params - following).clip(0, self.n_params.clip(min=0))
        distance = self._sum_by_kind((estimates - centres) ** 2 / variance)
        return (determined + _CONVICTION) / (distance + _CONVICTION / self.usual)

    def _pseudo_counts(self, belief: _Belief) -> PseudoCounts:
        weights = belief.strengths[self.kinds] * self.free
        rights, sizes = np.split(weights * belief.centres, [self.n_latent_groups])
        answers = np.column_stack([weights[: self.n_latent_groups] - rights, rights])
        guess, top, between, classes = belief.strengths
        parts = [
            f"guesses towards {belief.centres[0]:.2f} (worth {guess:.0f} answers each)",
            f"top probabilities towards {belief.centres[self.n_latent_groups - 1]:.2f} ({top:.0f})",
        ]
        if _BETWEEN in self.kinds:
            parts.append(f"interactions towards zero ({between:.0f})")
        if self.smooths:
            parts.append(f"classes towards one trait ({classes:.0f} respondents)")
        return PseudoCounts(
            f"auto; {', '.join(parts)}", answers, sizes.reshape(self.model.n_groups, -1)
        )
