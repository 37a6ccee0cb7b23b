"""The information under a model of persons, whose gradients are those of whole persons."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Floats
from cogdiag.engine.gradients import item_gradients
from cogdiag.engine.paths import Markov
from cogdiag.estimation.solution import Solution
from cogdiag.likelihood.persons import Persons, persons_of
from cogdiag.likelihood.sample import sample_of
from cogdiag.likelihood.smoothing import Chunk, Smoothed, Smoother
from cogdiag.models.equivalence import EquivalenceClasses
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.persons.structure import Parts
from cogdiag.models.structures.base import Support
from cogdiag.uncertainty.bootstrap import simulated
from cogdiag.uncertainty.gradient_products import Products
from cogdiag.uncertainty.sampling_design import count_clusters, has_design

# Of a forward difference: the root of the precision of a float, near enough.
_DIFFERENCE = 1e-7
_GRADIENTS_AT_ONCE = 2**21
# So many leave a standard error uncertain by a few per cent.
_SIMULATED_PERSONS, _MOST_REPLICATES = 10_000, 100


class PersonCoordinates:
    """The structure's parameters that are free at a solution: first proportions, slopes, moves."""

    def __init__(self, fit: Solution) -> None:
        assert isinstance(fit.model, PersonModel)
        # Not the fit itself: its information is kept for only as long as it lives.
        self._fit, self._structure = replace(fit), (structure := fit.model.structure)
        self._persons = persons = persons_of(fit.model, fit.responses, fit.sample)
        self.parts = structure.parts(fit.estimates.structure_params)
        every = np.arange(len(structure.classes))
        self._supports = structure.first.supports(
            structure.split(fit.estimates.structure_params)[0],
            persons.strata.by_group(persons.strata.weights),
            EquivalenceClasses(structure.classes, every, every),
        )
        smoother, chain = self._smoothing(persons)
        tallies = smoother.counts(fit.estimates.probabilities, chain).tallies
        self._rising, self._falling = structure.transitions.directions(
            self.parts.moves, tallies, persons.strata
        )
        self._n_first = self._supports[-1].columns.stop
        self.n_params = self._n_first + self.parts.slopes.size + len(self._rising)

    def jacobian(self, function: Callable[[Parts], Floats]) -> Floats:
        """The function's values x the parameters."""
        here = function(self.parts)
        each = progress.each("Standard errors", range(self.n_params))
        columns = [self._difference(function, here, at) for at in each]
        return np.array(columns).reshape(self.n_params, len(here)).T

    def _difference(self, function: Callable[[Parts], Floats], here: Floats, at: int) -> Floats:
        first, slopes, moves = (each.copy() for each in self.parts)
        step, at_slope, at_move = _DIFFERENCE, at - self._n_first, at - self._n_first - slopes.size
        if at_move >= 0:
            rising, falling = self._rising[at_move], self._falling[at_move]
            step = -step if moves[rising] > 0.5 else step  # a probability must stay below one
            moves[rising] += step
            if falling >= 0:
                moves[falling] -= step
        elif at_slope >= 0:
            slopes.flat[at_slope] += step
        for group, (classes, columns, jacobian, _) in enumerate(self._supports):
            if columns.start <= at < columns.stop:
                first[group, classes] += step * jacobian[:, at - columns.start]
        return (function(Parts(first, slopes, moves)) - here) / step

    @cached_property
    def supports(self) -> tuple[Support, ...]:
        """How the parameters move the proportions of each group at each occasion."""
        structure = self._structure
        jacobian = self.jacobian(lambda parts: structure.mean_proportions(parts).ravel())
        every, columns = np.arange(len(structure.classes)), slice(0, self.n_params)
        by_group = np.split(jacobian, structure.n_groups)
        return tuple(Support(every, columns, each, every) for each in by_group)

    def products(self, *, items_only: bool) -> Products:
        """The sums of products of the gradients, by success probabilities and these parameters."""
        fit, persons = self._fit, self._persons
        if not has_design(fit):
            return Products(self._outer_product(persons, items_only), None)
        units = np.arange(len(persons))
        if fit.responses.clusters is not None:
            _, units = np.unique(fit.responses.clusters[persons.first_rows], return_inverse=True)
        bread = self._expected_information(items_only)
        meat, n_clusters = np.zeros_like(bread), count_clusters(fit)
        totals = np.zeros((units.max() + 1 if n_clusters else 0, len(bread)))
        for chunk, gradients in self._gradients(persons, items_only):
            weighted = gradients * chunk.persons.weights[:, None]
            if n_clusters:
                np.add.at(totals, units[chunk.place], weighted)
            else:
                meat += weighted.T @ weighted
        if n_clusters:
            meat = totals.T @ totals * n_clusters / (n_clusters - 1)
        return Products(bread, meat)

    def _expected_information(self, items_only: bool) -> Floats:
        """The bread of a sandwich, from responses that the model itself gives.

        A school that teaches well raises every attribute, which a transition per attribute does
        not foresee. The observed gradients would take that for information.
        """
        fit, model, rng = self._fit, self._fit.model, np.random.default_rng(0)
        assert isinstance(model, PersonModel)
        count = min(-(-_SIMULATED_PERSONS // fit.n), _MOST_REPLICATES)
        replicates = (simulated(fit, rng) for _ in range(count))
        arranged = (persons_of(model, each, sample_of(model, each)) for each in replicates)
        return reduce(np.add, (self._outer_product(each, items_only) for each in arranged)) / count

    def _outer_product(self, persons: Persons, items_only: bool) -> Floats:
        products = (
            (gradients.T * chunk.persons.weights) @ gradients
            for chunk, gradients in self._gradients(persons, items_only)
        )
        return reduce(np.add, products)

    def _smoothing(self, persons: Persons) -> tuple[Smoother, Markov]:
        model, params = self._fit.model, self._fit.estimates.structure_params
        most = _GRADIENTS_AT_ONCE // (model.n_latent_groups + len(params)) + 1
        smoother = Smoother(self._structure, model.latent_groups, persons, most_persons=most)
        return smoother, self._structure.markov(self.parts, persons.strata)

    def _gradients(self, persons: Persons, items_only: bool) -> Iterator[tuple[Chunk, Floats]]:
        """Each chunk's persons x parameters."""
        smoother, chain = self._smoothing(persons)
        for chunk, found in smoother.each(self._fit.estimates.probabilities, chain):
            gradients = self._item_gradients(chunk, found)
            if not items_only:
                gradients = np.hstack([gradients, self._structure_gradients(chunk, found)])
            yield chunk, gradients

    def _item_gradients(self, chunk: Chunk, found: Smoothed) -> Floats:
        values, (n_persons, n_occasions, n_classes) = self._fit.estimates, found.posterior.shape
        by_class = np.ascontiguousarray(found.posterior.reshape(-1, n_classes).T)
        responses = np.ascontiguousarray(chunk.persons.by_occasion.binary.T)
        by_row = np.empty((len(values.probabilities), n_persons * n_occasions))
        item_gradients(
            by_class, responses, values.model.latent_groups, values.probabilities, by_row
        )
        return by_row.reshape(-1, n_persons, n_occasions).sum(axis=2).T

    def _structure_gradients(self, chunk: Chunk, found: Smoothed) -> Floats:
        transitions, apart = self._structure.transitions, chunk.persons.each_apart()
        tilted = self._structure.tilted(self.parts.first, self.parts.slopes, apart)
        gaps = found.posterior[:, 0] - tilted.proportions()
        by_first = np.zeros((len(gaps), self._n_first))
        for group, (classes, columns, jacobian, _) in enumerate(self._supports):
            members, shares = apart.groups == group, self.parts.first[group, classes]
            by_first[members, columns] = (
                gaps[members][:, classes] / shares.clip(min=1e-300) @ jacobian
            )
        by_slope = (gaps @ transitions.has)[:, :, None] * apart.covariates[:, :1]
        by_move = transitions.gradients(self.parts.moves, found.tallies, apart)
        by_move = np.hstack([by_move, np.zeros((len(gaps), 1))])  # for a `falling` of -1
        by_move = by_move[:, self._rising] - by_move[:, self._falling]
        return np.hstack([by_first, by_slope.reshape(len(gaps), -1), by_move])
