from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cogdiag as cd
from cogdiag.models.classes import Classes
from cogdiag.models.structures.products import BinaryProducts, Products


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


@pytest.mark.parametrize("hierarchy", [(), ((2, 0),)])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_sums_over_sets_are_those_of_the_table(order, hierarchy):
    classes, rng = Classes(tuple("ecadb"), (2,) * 5, hierarchy), np.random.default_rng(0)
    sets = [each for size in range(1, order + 1) for each in combinations(range(5), size)]
    table, quick = Products(classes, sets), BinaryProducts(classes, sets)
    effects, shares = rng.normal(size=(2, len(sets))), rng.dirichlet(np.ones(len(classes)))
    assert_allclose(quick.by_class(effects), table.by_class(effects), atol=1e-12)
    assert_allclose(quick.means(shares), table.means(shares), atol=1e-12)
    assert_allclose(quick.covariance(shares), table.covariance(shares), atol=1e-12)
