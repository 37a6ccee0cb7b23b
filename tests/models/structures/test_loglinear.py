import numpy as np
import pytest

import cogdiag as cd


@pytest.mark.parametrize("seed", range(4))
def test_effects_on_their_bound_do_not_hold_back_the_others(seed):
    q = cd.random_q(20, 6, seed=seed)
    responses = cd.simulate(q, 80, "dina", correlation=0.7, seed=seed).responses
    fit = cd.fit(responses, q, "dino", structure="loglinear", starts=1, plug_in=True)
    assert fit.converged
    assert np.abs(fit.estimates.structure_params).max() > 30
    # At a maximum, the model gives back the expected share of every attribute and pair.
    gaps = (fit.class_sizes / fit.n - fit.estimates.proportions) @ fit.model.structure.design
    assert np.abs(gaps).max() < 1e-5
