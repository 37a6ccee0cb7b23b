"""A Markov chain in which each person's whole path is drawn at once.

The items and the first occasion's structure are drawn by the same sweep as ever, from the counts.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.data import Responses
from cogdiag.engine import sweeps
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.structure_draws import StructureParameters
from cogdiag.engine.sweeps import Schedule, Trace
from cogdiag.estimation.chain import Chain, Setup
from cogdiag.estimation.persons.transition_draws import SlopeDraws, transition_draws
from cogdiag.likelihood.persons import Persons, persons_of
from cogdiag.likelihood.sample import Sample
from cogdiag.likelihood.smoothing import Smoother
from cogdiag.models.persons.building import ABSENT
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.persons.structure import Parts
from cogdiag.models.structures.base import turned_away
from cogdiag.progress import Advance
from cogdiag.threads import stop_if_cancelled

# In about nanoseconds: what Python adds to a sweep, and what a class costs a person and occasion.
_OVERHEAD, _PER_CLASS = 300_000, 12


@dataclass(frozen=True, eq=False)
class PersonSetup(Setup):
    """What all chains on a `PersonModel` and a sample share."""

    model: PersonModel
    persons: Persons

    @classmethod
    def of_persons(
        cls, model: PersonModel, responses: Responses, sample: Sample, pseudo_counts: Floats
    ) -> "PersonSetup":
        """Lay out the posterior."""
        everyone = persons_of(model, responses, sample)
        persons = everyone.take(np.flatnonzero(everyone.weights))
        by_row = Setup.of(model, persons.by_occasion, pseudo_counts)
        given = {each.name: getattr(by_row, each.name) for each in fields(Setup)}
        given["work_per_sweep"] += _OVERHEAD + _PER_CLASS * persons.rows.size * len(model.classes)
        # Kish's effective sample size, as for rows.
        worth = persons.weights.sum() / (persons.weights @ persons.weights)
        strata = replace(persons.strata, weights=worth * persons.strata.weights)
        return cls(
            **given, persons=replace(persons, weights=worth * persons.weights, strata=strata)
        )

    def chain(self, classes: Ints, rng: np.random.Generator) -> Chain:
        rows = self.persons.rows
        return PersonChain(
            self, classes[np.where(rows == ABSENT, rows.max(axis=1)[:, None], rows)], rng
        )

    def probe(self, trace: Trace, count: int) -> Floats:
        """Their gains are part of what is said about them."""
        structure, reaches = self.model.structure, self.model.classes.reaching()
        stride = -(-len(self.persons) * structure.n_occasions // count)
        smoother = Smoother(
            structure, self.model.latent_groups, self.persons.take(slice(0, None, stride))
        )
        probed, gains = [], structure.transitions.gains
        for probabilities, params in zip(
            trace.probabilities, trace.structure.locations[:, 0], strict=True
        ):
            chain = structure.markov(structure.parts(params), self.persons.strata)
            parts = [
                np.append(
                    found.posterior @ reaches, gains(chain, found.tallies, chunk.persons.stratum)
                )
                for chunk, found in smoother.each(probabilities, chain)
            ]
            probed.append(np.concatenate(parts))
        return np.array(probed)


class PersonChain(Chain):
    """A chain that starts from persons x occasions of classes."""

    _setup: PersonSetup

    def __init__(self, setup: PersonSetup, paths: Ints, rng: np.random.Generator) -> None:
        self._order = setup.sample.canonical_rows
        super().__init__(setup, paths.ravel()[self._order], rng)
        self._structure, strata = setup.model.structure, setup.persons.strata
        self._smoother = Smoother(self._structure, setup.model.latent_groups, setup.persons)
        self._transitions = transition_draws(self._structure.transitions, strata)
        self._slopes = SlopeDraws(self._structure, strata)
        self._paths, self._parts = paths, self._structure.parts(self._structure.neutral())
        self._latest = super()._empty_trace(1)

    def _sweep(
        self, schedule: Schedule, count: int, trace: Trace, thinning: int, advance: Advance
    ) -> None:
        setup, tuning = self._setup, not len(trace.hyper)
        for number in range(count):
            stop_if_cancelled()
            if schedule.class_rounds:
                chain = self._structure.markov(self._parts, setup.persons.strata)
                probabilities = self._state.point[: setup.model.n_latent_groups]
                self._paths = self._smoother.draw(probabilities, chain, self._rng)
            self._draw_parameters(schedule.item_rounds, tuning)
            if not tuning and (number + 1) % thinning == 0:
                self._keep(trace, number // thinning)
            advance(bool(schedule.class_rounds))

    def _draw_parameters(self, item_rounds: int, tuning: bool) -> None:
        setup, state, rng = self._setup, self._state, self._rng
        persons, strata, n_classes = setup.persons, setup.persons.strata, len(setup.model.classes)
        at_first, structure = self._paths[:, 0], self._structure
        places = strata.groups[persons.stratum] * n_classes + at_first
        sizes = np.bincount(places, persons.weights, strata.n_groups * n_classes)
        by_group = sizes.reshape(-1, n_classes).astype(float)
        if setup.model.terms:
            moments = persons.design[strata.n_groups :] @ structure.transitions.has[at_first]
            tilted = self._slopes.draw(rng, self._parts.first, moments.T, tuning)
            kept = tilted.kept(rng.standard_gamma(strata.weights))
            by_group += rng.poisson(turned_away(self._parts.first, kept))
        if setup.model.occasions:
            self._transitions.draw(rng, persons.stratum, self._paths, persons.weights)

        membership = state.membership
        membership.classes[:], membership.counts[:] = self._paths.ravel()[self._order], 0
        sweeps.start(setup.target, state)
        membership.sizes[:, :n_classes] = by_group
        schedule = Schedule(0, item_rounds, 1, 0)
        sweeps.sweep(rng, setup.target, state, schedule, (0, 1), tuning, self._latest, 1)

        first = state.structure.base[:, :n_classes].copy()
        if np.isfinite(concentration := np.exp(state.structure.params.log_concentration[0])):
            first = rng.standard_gamma(concentration * first + by_group) + LEAST_PROPORTION
            first /= first.sum(axis=1, keepdims=True)
        self._parts = Parts(first, self._slopes.slopes, self._transitions.params)

    def _keep(self, trace: Trace, draw: int) -> None:
        structure, parts, latest = self._structure, self._parts, self._latest
        first = structure.first.from_draws(latest.structure, parts.first[None])[0]
        trace.structure.locations[draw, 0] = structure.join(first, parts.moves, parts.slopes)
        trace.proportions[draw] = structure.mean_proportions(parts)
        trace.probabilities[draw], trace.hyper[draw] = latest.probabilities[0], latest.hyper[0]

    def _empty_trace(self, n_draws: int) -> Trace:
        structure, nothing = self._structure, np.empty((n_draws, 0))
        params = np.empty((n_draws, 1, len(structure.neutral())))
        return (
            super()
            ._empty_trace(n_draws)
            ._replace(
                proportions=np.empty(
                    (n_draws, structure.n_groups, len(structure.classes)), np.float32
                ),
                structure=StructureParameters(
                    params, nothing, nothing, np.full((n_draws, 1), np.inf)
                ),
            )
        )
