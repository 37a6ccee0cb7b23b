"""Sample the skills of respondents whose responses leave the parameters as they are."""

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Ints
from cogdiag.engine.attributewise import sweeps
from cogdiag.likelihood.attributewise.people import (
    DRAWS_PER_CHAIN,
    N_CHAINS,
    N_DRAWS,
    PeopleChain,
    first_cells,
    kept_by,
    trait_state,
)
from cogdiag.likelihood.attributewise.posterior import Attributewise
from cogdiag.likelihood.attributewise.sample import SparseSample
from cogdiag.models.draws import Draws
from cogdiag.models.parameters import Parameters
from cogdiag.threads import map_in_threads

# They do not depend on the sample, so that no one's result depends on who else is scored.
_WARM_UP, _SWEEPS_PER_DRAW = 40, 8


def scored(values: Parameters, sample: SparseSample, n_threads: int) -> Attributewise:
    """The posterior under each of the draws in turn, or else at the values themselves."""
    draws = values.draws or Draws(
        values.model, values.probabilities[None], values.structure_params[None]
    )
    held, n_sweeps = (
        first_cells(sample, np.full(len(sample.model.steps), 0.5)),
        _SWEEPS_PER_DRAW * DRAWS_PER_CHAIN,
    )
    salts = np.random.PCG64(1).random_raw(N_CHAINS)

    def run(job: tuple[np.uint64, Ints]) -> PeopleChain:
        chain = PeopleChain(sample, sample.fingerprints + job[0], held)
        for number, at in enumerate(job[1]):
            traits = trait_state(sample.model.structure, draws.structure_params[at])
            given = draws.probabilities[at].astype(float), traits, chain.tables, chain.people
            if not number:
                for _ in range(_WARM_UP // _SWEEPS_PER_DRAW):
                    sweeps.score(chain.test, *given, _SWEEPS_PER_DRAW)
                    advance(_SWEEPS_PER_DRAW)
                chain.forget()
            sweeps.score(chain.test, *given, _SWEEPS_PER_DRAW)
            chain.keep(number)
            advance(_SWEEPS_PER_DRAW)
        return chain

    sample.cells  # noqa: B018 (built once, before the threads ask)
    with progress.task("Sampling mastery", N_CHAINS * (_WARM_UP + n_sweeps)) as advance:
        turns = np.split(np.arange(N_DRAWS) % len(draws), N_CHAINS)
        chains = map_in_threads(run, list(zip(salts, turns, strict=True)), n_threads)
    return Attributewise(values, sample, kept_by(sample, chains, n_sweeps))
