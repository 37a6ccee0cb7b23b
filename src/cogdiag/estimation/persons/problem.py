"""EM whose E-step goes through each person's occasions."""

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.data import Responses
from cogdiag.estimation.problem import Problem
from cogdiag.likelihood.persons import persons_of
from cogdiag.likelihood.sample import Sample
from cogdiag.likelihood.smoothing import Smoother
from cogdiag.models.model import Model
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.by_attribute import ByAttribute
from cogdiag.models.persons.model import PersonModel

# A step takes about so many times as long as one on the same rows taken apart.
_COST = 8
# Python's part of a step, counted generously: it ends the search on a small, flat likelihood after
# about 4,000 steps.
_OVERHEAD = 10_000_000


class PersonProblem(Problem):
    """A `Problem` for a model with occasions or covariates."""

    model: PersonModel

    def __init__(
        self, model: PersonModel, responses: Responses, sample: Sample, n_threads: int = 1
    ) -> None:
        super().__init__(model, sample, n_threads)
        self._responses, persons = responses, persons_of(model, responses, sample)
        self._smoother = Smoother(model.structure, model.latent_groups, persons, n_threads)
        self.work_per_step = _COST * self.work_per_step + _OVERHEAD

    def under(self, model: Model) -> Problem:
        return problem_of(model, self._responses, self.sample, self.n_threads)

    def _imagined(self, sizes: Floats) -> Floats:
        """A prior on the classes is one on those of the first occasion."""
        return sizes[:: self.model.n_occasions]

    def structure_like(self, source: Parameters) -> Floats | None:
        model, other, structure = self.model, source.model, self.model.structure
        same = (model.structure_name, model.classes, model.groups)
        if same != (other.structure_name, other.classes, other.groups):
            return None
        if not isinstance(other, PersonModel):
            return None if model.occasions else structure.join(source.structure_params, np.empty(0))
        theirs, (first, _, moves) = other.structure, other.structure.split(source.structure_params)
        if (model.transitions, model.forgetting, model.terms) == (
            other.transitions,
            other.forgetting,
            other.terms,
        ):
            return source.structure_params
        if isinstance(theirs.transitions, ByAttribute):
            rates = theirs.transitions.rates_at_means(moves)
            # EM would be slow to leave a rate that another model holds on its bound.
            moves = structure.transitions.from_rates(rates.clip(1e-4, 1 - 1e-4 * model.forgetting))
            return structure.join(first, moves)
        return None

    def _step(self, point: Floats, updated: Floats) -> float:
        structure, strata = self.model.structure, self._smoother.persons.strata
        probabilities, params = point[: self.n_latent_groups], point[self.n_latent_groups :]
        parts = structure.parts(params)
        found = self._smoother.counts(probabilities, structure.markov(parts, strata))
        first = parts.first / parts.first.sum(axis=1, keepdims=True)
        counts = np.concatenate([found.answers, np.zeros(first.size)])
        log_prior = self._m_step(
            counts, np.append(probabilities, first), updated[: self.n_latent_groups], len(first)
        )
        imagined = counts[len(found.answers) :].reshape(first.shape)
        updated[self.n_latent_groups :] = structure.improve(
            params, found.first, imagined, found.tallies, strata
        )
        return found.loglik + log_prior


def problem_of(model: Model, responses: Responses, sample: Sample, n_threads: int) -> Problem:
    """The problem of the kind that the model needs."""
    if isinstance(model, PersonModel):
        return PersonProblem(model, responses, sample, n_threads)
    return Problem(model, sample, n_threads)
