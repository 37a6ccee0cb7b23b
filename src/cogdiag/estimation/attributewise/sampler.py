"""Sample the parameters and the respondents together, until mastery is precise."""

from typing import NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.estimation.attributewise.chain import Chain, Setup
from cogdiag.estimation.settings import Settings
from cogdiag.likelihood.attributewise.people import (
    DRAWS_PER_CHAIN,
    N_CHAINS,
    Kept,
    first_cells,
    kept_by,
    mastery_error,
)
from cogdiag.likelihood.attributewise.sample import SparseSample, ranges
from cogdiag.models.draws import Draws
from cogdiag.threads import map_in_threads


class Effort(NamedTuple):
    """How long each chain runs. Work is in about nanoseconds; the time is never measured."""

    warm_up: int
    first_thinning: int
    mastery_error: float  # sampling goes on until it is this small, or the work is done
    most_work: float


FOR_MASTERY = Effort(150, 6, 0.01, 5e9)
FOR_COMPARING = Effort(80, 2, 0.03, 0)


class Sampled(NamedTuple):
    """The posterior. Each draw of the parameters belongs to that draw of the respondents."""

    draws: Draws
    probabilities: Floats  # their mean over all sweeps
    people: Kept


def sample_posterior(
    sample: SparseSample, pseudo_counts: Floats, settings: Settings, effort: Effort
) -> Sampled:
    """Run two chains; `pseudo_counts` are imagined answers, latent groups x 2."""
    model, rng = sample.model, np.random.default_rng([settings.seed, 2])
    setup = Setup.of(sample, pseudo_counts)
    held, (twins, ranks) = first_cells(sample, _usual_shares(sample)), _twins(sample)
    chains = [Chain(setup, held, ranks, each) for each in rng.spawn(N_CHAINS)]
    first_warm_up = min(effort.warm_up, settings.max_iterations // 2)
    allowed, n_sweeps = settings.max_iterations - first_warm_up, 0
    thinning = min(effort.first_thinning, max(allowed // DRAWS_PER_CHAIN, 1))
    most_sweeps = min(effort.most_work / setup.work_per_sweep, allowed)
    while True:
        warm_up, more = 0 if n_sweeps else first_warm_up, thinning * DRAWS_PER_CHAIN
        title = f"Sampling {model.title}{' further' if n_sweeps else ''}"
        with progress.task(title, N_CHAINS * (warm_up + more)) as advance:
            jobs = [(chain, warm_up, thinning, advance) for chain in chains]
            drawn = map_in_threads(lambda job: Chain.run(*job), jobs, settings.n_threads)
        n_sweeps += more
        people = [chain.people for chain in chains]
        if 2 * n_sweeps > most_sweeps or mastery_error(people, n_sweeps) <= effort.mastery_error:
            break
        thinning = n_sweeps // DRAWS_PER_CHAIN
    draws = Draws(model, *(frozen(np.concatenate(each)) for each in zip(*drawn, strict=True)))
    means = np.mean([chain.values.probability_sums for chain in chains], axis=0) / n_sweeps
    return Sampled(draws, means, _pooled(kept_by(sample, people, n_sweeps), sample, twins))


def _usual_shares(sample: SparseSample) -> Floats:
    """Per step: the share of right answers past which its skills start as held."""
    if len(sample.model.structure.linked):  # or many would start without the first, easy skills
        return np.full(len(sample.model.steps), 0.5)
    answers, rights = (np.bincount(sample.steps, each) for each in (None, sample.passed))
    return (rights + 0.5) / (answers + 1)


def _twins(sample: SparseSample) -> tuple[Ints, Ints]:
    """For each row: the first of those with its group and responses, and its rank among them."""
    order = np.lexsort((sample.weights, sample.fingerprints))
    in_order = sample.fingerprints[order]
    begins = in_order.searchsorted(in_order)
    twins, ranks = np.empty((2, len(order)), np.intp)
    twins[order], ranks[order] = order[begins], np.arange(len(order)) - begins
    return twins, ranks


def _pooled(kept: Kept, sample: SparseSample, twins: Ints) -> Kept:
    """Respondents who answered alike get one result: the mean of theirs."""
    sizes, first = np.bincount(twins)[twins], sample.cells.first_cell
    rows = np.flatnonzero(sizes > 1)
    counts = np.diff(first)[rows]
    for values, own, shared, size in (
        (
            kept.mastery,
            ranges(first[rows], counts),
            ranges(first[twins[rows]], counts),
            sizes[rows].repeat(counts),
        ),
        *(
            (each, rows, twins[rows], sizes[rows])
            for each in kept.trait_moments.reshape(len(twins), -1).T
        ),
    ):
        values[own] = np.bincount(shared, values[own])[shared] / size
    return kept
