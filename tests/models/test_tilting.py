import itertools

import numpy as np
import pytest

import cogdiag as cd
from cogdiag.models.persons.strata import Strata
from cogdiag.models.persons.tilting import Grid, Tilted

ALL = np.array(list(itertools.product([False, True], repeat=5)))
CLASSES = {"all": ALL, "hierarchy": ALL[ALL[:, 0] >= ALL[:, 4]], "one": ALL[:2, -1:]}


@pytest.mark.parametrize("n_groups", [1, 3])
@pytest.mark.parametrize("name", CLASSES)
def test_sums_on_the_grid_are_those_over_every_stratum_and_class(name, n_groups):
    rng, has = np.random.default_rng(0), CLASSES[name]
    groups, values = rng.permutation(20) % n_groups, rng.normal(size=(20, 2))
    strata = Strata(groups, values[:, None], rng.random(20), n_groups)
    first, slopes = rng.dirichlet(np.ones(len(has)), n_groups), rng.normal(size=(has.shape[1], 2))
    drawn = rng.integers(len(has), size=20)
    moments = (has[drawn].T * strata.weights) @ values

    def spelt_out(slopes):
        masses = first[groups] * np.exp(values @ (has @ slopes).T)
        return masses / masses.sum(axis=1, keepdims=True)

    def tilted(slopes):
        return Tilted(Grid.of(has), first, slopes, strata)

    here, expected = tilted(slopes), spelt_out(slopes)
    assert here.proportions() == pytest.approx(expected)
    assert here.shares == pytest.approx(expected @ has)
    sizes = strata.by_group(expected * strata.weights[:, None])
    assert first * here.kept(strata.weights) == pytest.approx(sizes)
    ratios = (expected / first[groups])[np.arange(20), drawn]
    assert here.loglik(moments) == pytest.approx(strata.weights @ np.log(ratios))
    nudged = [tilted(slopes + 1e-7 * each.reshape(slopes.shape)) for each in np.eye(slopes.size)]
    rises = [(each.loglik(moments) - here.loglik(moments)) / 1e-7 for each in nudged]
    assert here.gradient(moments) == pytest.approx(rises, abs=1e-5)
    bends = [(here.gradient(moments) - each.gradient(moments)) / 1e-7 for each in nudged]
    assert here.information() == pytest.approx(np.array(bends), abs=1e-5)


@pytest.mark.parametrize("seed", range(2))
def test_a_covariate_never_lowers_the_likelihood(seed):
    q = cd.random_q(27, 9, seed=seed)
    responses = cd.simulate(q, 150, seed=seed).responses
    noise = responses.assign(z=np.random.default_rng(seed).normal(size=150))
    assert cd.fit(noise, q, covariates=["z"]).loglik >= cd.fit(responses, q).loglik
