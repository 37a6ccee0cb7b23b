"""The posterior of rows that belong to persons, each given all of that person's responses."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.data import Responses
from cogdiag.engine.paths import Markov
from cogdiag.likelihood.counts import Counts
from cogdiag.likelihood.enumeration import Enumerated, UnderDraw
from cogdiag.likelihood.persons import persons_of
from cogdiag.likelihood.sample import Sample
from cogdiag.likelihood.smoothing import Smoother
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.model import PersonModel
from cogdiag.threads import one_blas_thread

# Tallies of persons apart that are held at once.
MOST_TALLIES = 2**22


class Changes(NamedTuple):
    """Persons x intervals x `Classes.level_columns`: the probability of each change."""

    gains: Floats
    losses: Floats


class PersonPosterior(Enumerated):
    """The posterior under a `PersonModel`."""

    model: PersonModel

    def __init__(
        self, parameters: Parameters, responses: Responses, sample: Sample, n_threads: int = 1
    ) -> None:
        super().__init__(parameters, sample, n_threads)
        self.persons = persons_of(self.model, responses, sample)

    def of_rows(self, rows: slice | Ints) -> Floats:
        return self._smoothed[0][rows].copy()

    def draw(self, rng: np.random.Generator, count: int = 1) -> Ints:
        """A person's rows are drawn together, so that changes are as rare as they should be."""
        classes = np.empty((count, len(self.sample.groups)), np.intp)
        points = list(self._each_draw())
        for drawn in classes:
            smoother, probabilities, chain = points[rng.integers(len(points))]
            drawn[:] = self.persons.by_row(smoother.draw(probabilities, chain, rng))
        return self.model.classes.profiles[classes]

    @property
    def _is_at_estimates(self) -> bool:
        return False  # an E-step on the rows alone would not see a person's other rows

    @property
    def changes(self) -> Changes:
        """Who gained and who lost what, in the order of `persons`."""
        return self._smoothed[1]

    @cached_property
    def counts(self) -> Counts:
        values, structure, persons = self.parameters, self.model.structure, self.persons
        smoother = Smoother(structure, self.model.latent_groups, persons, self.n_threads)
        chain = structure.markov(structure.parts(values.structure_params), persons.strata)
        found = smoother.counts(values.probabilities, chain)
        members = np.arange(self.model.n_groups)[:, None] == self.sample.groups
        sizes = (members * self.sample.weights) @ self._smoothed[0]
        return Counts(found.loglik, found.answers.reshape(-1, 2), sizes)

    def _draws_by_run(self, rows: Ints) -> Iterator[tuple[slice, Iterable[UnderDraw]]]:
        def under_each() -> Iterator[UnderDraw]:
            posterior = np.empty((*self.persons.rows.shape, self.sample.n_classes))
            for smoother, probabilities, chain in self._each_draw():
                for chunk, found in smoother.each(probabilities, chain):
                    posterior[chunk.place] = found.posterior
                own = self.persons.by_row(posterior)[rows]
                yield UnderDraw(smoother.latent_groups, probabilities, own)

        yield slice(0, len(rows)), under_each()

    def _each_draw(self) -> Iterator[tuple[Smoother, Floats, Markov]]:
        values, draws = self.parameters, self.parameters.draws
        model, latent_groups = self.model, self.model.latent_groups
        points = [(values.probabilities, values.structure_params)]
        if draws is not None:
            assert isinstance(draws.model, PersonModel)
            model, latent_groups = draws.model, draws.latent_groups_for(self.model)
            points = list(zip(draws.probabilities, draws.structure_params, strict=True))
        structure = model.structure
        most = MOST_TALLIES // (structure.n_occasions * structure.transitions.n_moves) + 1
        smoother = Smoother(structure, latent_groups, self.persons, most_persons=most)
        for probabilities, params in points:
            yield (
                smoother,
                probabilities,
                structure.markov(structure.parts(params), self.persons.strata),
            )

    @cached_property
    @one_blas_thread()
    def _smoothed(self) -> tuple[Floats, Changes]:
        persons, transitions = self.persons, self.model.structure.transitions
        posterior = np.zeros((*persons.rows.shape, self.sample.n_classes))
        gains = np.zeros((len(persons), transitions.n_intervals, len(transitions.levels)))
        n_draws = 0
        for smoother, probabilities, chain in self._each_draw():
            n_draws += 1
            for chunk, found in smoother.each(probabilities, chain):
                posterior[chunk.place] += found.posterior
                own = smoother.structure.transitions
                gains[chunk.place] += own.gains(chain, found.tallies, chunk.persons.stratum)
        posterior /= n_draws
        gains = gains[..., transitions.display_order] / n_draws
        losses = gains - np.diff(posterior @ self.model.classes.reaching(), axis=1)
        return frozen(persons.by_row(posterior)), Changes(gains.clip(0, 1), losses.clip(0, 1))


def posterior_of(
    parameters: Parameters, responses: Responses, sample: Sample, n_threads: int = 1
) -> Enumerated:
    """The posterior of the kind that the model needs."""
    if isinstance(parameters.model, PersonModel):
        return PersonPosterior(parameters, responses, sample, n_threads)
    return Enumerated(parameters, sample, n_threads)
