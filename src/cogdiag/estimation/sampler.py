"""Run chains until their Monte Carlo error is small."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.data import Responses
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.structure_draws import StructureParameters
from cogdiag.engine.sweeps import Trace
from cogdiag.estimation.chain import Chain, Setup
from cogdiag.estimation.persons.chain import PersonSetup
from cogdiag.estimation.priors import Prior
from cogdiag.estimation.settings import Settings
from cogdiag.likelihood.sample import Sample, sample_of
from cogdiag.models.draws import Draws, size_of_a_draw
from cogdiag.models.model import Model
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.model import PersonModel
from cogdiag.threads import map_in_threads, one_blas_thread


class Effort(NamedTuple):
    """How long to sample. Work is per chain, in about nanoseconds; the time is never measured."""

    n_chains: int
    draws_per_chain: int
    first_sweeps: int  # half as many again warm the chain up
    mastery_error: float  # the root mean square Monte Carlo error to reach
    effective_draws: int  # of the prevalences
    most_work: float
    most_sweeps: float = inf
    enough_respondents: float = inf  # for each group and item: any more would change nothing


class SampledModel(NamedTuple):
    """A model to sample, and what an earlier calibration knows of some of its items."""

    model: Model
    anchors: Prior = Prior()


FOR_MASTERY = Effort(2, 240, 720, 0.02, 50, 2e9, most_sweeps=5_760, enough_respondents=40_000)
# Whether someone is above or below a cut-off hardly depends on the last digits.
FOR_CLASSIFYING = Effort(1, 100, 300, 0.035, 0, 5e8, most_sweeps=1_200)
FOR_EVERYTHING = Effort(4, 1000, 2000, 0.005, 400, 1.5e10, most_sweeps=64_000)

_LEAST_SWEEPS, _LEAST_DRAWS, _MOST_KEPT_PROPORTIONS = 120, 40, 2**24
_BATCHES_PER_CHAIN = 4
_MOST_PROBES, _LEAST_PROBES, _MOST_PROBE_WORK = 128, 16, 2**26


@dataclass(frozen=True, eq=False, repr=False)
class Chains:
    """The draws that some chains kept, one chain after the other.

    Attributes
    ----------
    draws : Draws
        Under a saturated structure their proportions are means, given the respondents' classes.
    n_chains, n_sweeps : int
        The sweeps are those of each chain after its warm-up.
    probed : ndarray
        Draws x the mastery probabilities of some of the respondents.
    """

    draws: Draws
    n_chains: int
    n_sweeps: int
    probed: Floats
    _trace: Trace
    _group_sizes: Floats
    _seed: int

    def by_chain(self, values: Floats) -> Floats:
        """Chains x draws x whatever each draw has."""
        return values.reshape(self.n_chains, -1, *values.shape[1:])

    @property
    def hyperparameters(self) -> Floats:
        """Draws x the parameters of the items' prior."""
        return self._trace.hyper

    @cached_property
    def proportions(self) -> Floats:
        """Draws x groups x classes, with all of their uncertainty."""
        means, concentration = self._trace.proportions, self._trace.structure.log_concentration
        if np.isinf(concentration).all():
            return means
        shapes = means * (np.exp(concentration) + self._group_sizes)[..., None].astype(np.float32)
        masses = np.random.default_rng(self._seed).standard_gamma(shapes, dtype=np.float32)
        return frozen(masses / masses.sum(axis=2, keepdims=True))

    def parameters(self, at: int) -> Parameters:
        """One draw, with all of its uncertainty."""
        model, one = self.draws.model, slice(at, at + 1)
        drawn = StructureParameters(*(each[one] for each in self._trace.structure))
        params = model.structure.from_draws(drawn, self.proportions[one].astype(float))
        return Parameters(model, self.draws.probabilities[at], params[0])

    @cached_property
    def prevalences(self) -> Floats:
        """Draws x groups x levels of attributes."""
        model = self.draws.model
        reaches = model.classes.reaching().astype(np.float32)
        return frozen((self.proportions @ reaches).astype(float))

    @cached_property
    def mastery_error(self) -> float:
        """The root mean square Monte Carlo error of the mastery probabilities."""
        # Stretches of one chain agree with each other even where the chains do not.
        counts = {self.n_chains, self.n_chains * _BATCHES_PER_CHAIN} - {1}
        return max(float(np.sqrt(_error_variances(self.probed, n).mean())) for n in counts)

    @property
    def effective_draws(self) -> float:
        """What the draws are worth for a typical prevalence."""
        variances = self.prevalences.var(axis=0).clip(min=1e-18)
        errors = _error_variances(self.prevalences, self.n_chains * _BATCHES_PER_CHAIN)
        return float(1 / (errors / variances + 1e-9).mean())


def _error_variances(values: Floats, n_batches: int) -> Floats:
    """Of the mean of the draws, from the means of so many equal stretches."""
    means = values.reshape(n_batches, -1, *values.shape[1:]).mean(axis=1)
    return means.var(axis=0, ddof=1) / n_batches


@one_blas_thread()
def run_chains(
    sampled: SampledModel,
    responses: Responses,
    classes: Ints,
    settings: Settings,
    effort: Effort,
    is_done: Callable[[Chains], bool] | None = None,
) -> Chains:
    """Sample a model's posterior from a first class for each row, for as long as it takes.

    `is_done` takes the chains so far, and can ask for more than `effort` does.
    """
    model = sampled.model
    sample, n_threads = sample_of(model, responses), settings.n_threads
    priors = (each for each in (settings.prior, sampled.anchors) if isinstance(each, Prior))
    pseudo_counts = np.sum([each.on(model).answers for each in priors], axis=0)
    setup: Setup
    if isinstance(model, PersonModel):
        setup = PersonSetup.of_persons(model, responses, sample, pseudo_counts)
    else:
        if sample.n >= 2 * effort.enough_respondents:
            rows = _enough_rows(sample, effort.enough_respondents)
            sample, classes = sample.take(rows), classes[rows]
        setup = Setup.of(model, sample, pseudo_counts)
    n_draws, thinning, most_sweeps = _lengths(setup, effort)
    seeds = np.random.default_rng([settings.seed, 1]).spawn(effort.n_chains)
    chains = [setup.chain(classes, rng) for rng in seeds]
    people = setup.target.people
    sizes = np.bincount(people.groups, people.weights, model.n_groups).astype(float)
    affordable = _MOST_PROBE_WORK // (n_draws * len(chains) * sample.n_classes)
    n_probes = min(max(affordable, _LEAST_PROBES), _MOST_PROBES)

    def extend(advance: progress.Advance, job: tuple[Chain, "_Kept | None"]) -> "_Kept":
        chain, before = job
        if before is None:
            chain.warm_up(n_draws * thinning // 2, advance)
        trace = chain.run(n_draws // 2 if before else n_draws, thinning, advance)
        new = _Kept(trace, setup.probe(trace, n_probes))
        return _joined([_joined([before], slice(1, None, 2)), new]) if before else new

    kept: list[Any] = [None] * len(chains)
    while True:
        n_sweeps, jobs = n_draws * thinning, list(zip(chains, kept, strict=True))
        title, new = (" further", n_sweeps // 2) if kept[0] else ("", n_sweeps * 3 // 2)
        with progress.task(f"Sampling {model.title}{title}", new * len(chains)) as advance:
            kept = map_in_threads(partial(extend, advance), jobs, n_threads)
        trace, probed = _joined(kept)
        draws = _draws(setup, trace)
        found = Chains(draws, len(chains), n_sweeps, probed, trace, sizes, settings.seed)
        if 2 * n_sweeps > most_sweeps or (
            found.mastery_error <= effort.mastery_error
            and found.effective_draws >= effort.effective_draws
            and (is_done is None or is_done(found))
        ):
            return found
        thinning *= 2


def _enough_rows(sample: Sample, enough: float) -> Ints:
    """An even part of a very large sample. Its posterior is a little wider than the whole's."""
    weights = sample.weights
    by_step = np.count_nonzero(sample.binary >= 0, axis=0)
    by_group = np.bincount(sample.groups[sample.counted])
    worth = min(by_step.min(), by_group.min()) * weights.sum() / (weights @ weights)
    return sample.canonical_rows[:: max(int(worth // enough), 1)]


def _lengths(setup: Setup, effort: Effort) -> tuple[int, int, float]:
    """The draws that each chain keeps, the sweeps between them at first, and the most sweeps."""
    affordable = effort.most_work / setup.work_per_sweep
    first = min(effort.first_sweeps, max(affordable / 6, _LEAST_SWEEPS))
    room = _MOST_KEPT_PROPORTIONS // size_of_a_draw(setup.model)
    n_draws = int(min(effort.draws_per_chain, first, max(room, _LEAST_DRAWS) / effort.n_chains))
    n_draws += -n_draws % _BATCHES_PER_CHAIN
    # Dear sweeps mean many responses, whose chains mostly mix at once. Those that do not, go on.
    thinning = max(round(min(first, affordable / 12) / n_draws), 1)
    return n_draws, thinning, min(affordable, effort.most_sweeps)


def _draws(setup: Setup, trace: Trace) -> Draws:
    proportions = trace.proportions.clip(min=LEAST_PROPORTION)
    params = setup.model.structure.from_draws(trace.structure, proportions)
    return Draws(setup.model, frozen(trace.probabilities), frozen(params))


class _Kept(NamedTuple):
    trace: Trace
    probed: Floats


def _joined(parts: list[Any], rows: slice = slice(None)) -> Any:
    """These rows of each part, end to end; the parts are arrays, or like tuples of arrays."""
    if isinstance(parts[0], Trace | StructureParameters | _Kept):
        return type(parts[0])(*(_joined([*each], rows) for each in zip(*parts, strict=True)))
    return np.concatenate([part[rows] for part in parts])
