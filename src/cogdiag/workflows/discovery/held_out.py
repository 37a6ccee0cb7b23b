"""A learnt Q-matrix against the experts', on respondents whom neither was fitted to."""

from dataclasses import replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Ints
from cogdiag.likelihood.counts import EStep
from cogdiag.likelihood.sample import Sample
from cogdiag.threads import one_blas_thread
from cogdiag.workflows.discovery.candidate import Candidate
from cogdiag.workflows.discovery.certainty import settle
from cogdiag.workflows.discovery.search import Search
from cogdiag.workflows.discovery.task import Task

_FOLDS, _BATCHES_PER_FOLD = 5, 8
# No further fold begins after this many multiplications: about half a minute on one core.
_MOST_WORK = 1e11
# An estimate of 0 or 1 would let one surprising answer decide the comparison.
_LEAST_PROBABILITY = 0.005


class HeldOut(NamedTuple):
    """Log-likelihoods per held-out respondent; higher is better.

    Attributes
    ----------
    learnt, experts : float
    se : float
        Of their difference.
    n : int
        The number of respondents held out.
    """

    learnt: float
    experts: float
    se: float
    n: int

    @property
    def in_words(self) -> str:
        """The comparison, which is called for one side at two standard errors."""
        gain = self.learnt - self.experts
        how = "about as well as"
        if abs(gain) > max(2 * self.se, 1e-3):
            how = "better than" if gain > 0 else "worse than"
        return (
            f"On {self.n:,} respondents held out from the search, the learnt Q-matrix predicts "
            f"{how} the experts': {gain:+.3f} in log-likelihood per respondent (SE {self.se:.3f})."
        )


@one_blas_thread()
def compare_held_out(task: Task) -> HeldOut:
    """Repeat the whole search without each fifth of the respondents, and fit the experts' Q too."""
    sample, beliefs = task.sample, task.beliefs
    fixed = replace(beliefs, entries=beliefs.entries.round())
    rows = np.random.default_rng(task.seed).permutation(sample.canonical_rows)
    sums, work, n = [], 0, 0
    with progress.estimating("Comparing on held-out respondents") as reach:
        for held in np.array_split(np.arange(len(rows)), _FOLDS):
            own = replace(task, sample=sample.take(np.delete(rows, held)))
            search = Search(own).run()
            theirs = Search(replace(own, beliefs=fixed, size=len(fixed.attributes)))
            rivals = settle(search).candidate, theirs.begin().leader
            for batch in np.array_split(rows[held], _BATCHES_PER_FOLD):
                logliks = [_loglik(each, sample, batch) for each in rivals]
                sums.append([*logliks, sample.weights[batch].sum()])
            work, n = work + search.refiner.work_done, n + len(held)
            reach(max(n / len(rows), work / _MOST_WORK))
            if work > _MOST_WORK:
                break
    learnt, experts, weights = np.array(sums).T
    residuals = learnt - experts - weights * (learnt - experts).sum() / weights.sum()
    se, total = sqrt(len(residuals)) * float(residuals.std(ddof=1)), float(weights.sum())
    return HeldOut(float(learnt.sum()) / total, float(experts.sum()) / total, se / total, n)


def _loglik(candidate: Candidate, sample: Sample, rows: Ints) -> float:
    probabilities = candidate.probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    e_step = EStep(sample.take(rows), candidate.latent_groups)
    return e_step.at(probabilities.ravel(), candidate.proportions).loglik
