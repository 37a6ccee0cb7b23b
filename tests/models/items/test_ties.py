"""Terms that are tied across items, in models that only these tests know."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from small_tests import q_frame

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.models.items import ITEM_MODELS, ItemModel, Term
from cogdiag.models.items.base import products, register
from cogdiag.models.links import IDENTITY, LOG, LOGIT, expit
from cogdiag.models.nesting import why_not_nested
from cogdiag.models.specify import specify

Q = q_frame("100 010 001 " * 3 + "110 011 101 111")
J = len(Q)
N_PARAMS = {
    "slope": J + 1,
    "slopeidentity": J + 1,
    "slopelog": J + 1,
    "count": J + 1,
    "skills": J + 3,
    "skillslog": J + 3,
    "oneguess": 1 + J,
    "oneinteraction": J + Q.to_numpy().sum() + 1,
    "nidoplus": 6 + J,
}


def by_share(patterns):
    return {Term("intercept"): np.ones(len(patterns)), Term("e"): patterns.mean(axis=1)}


@pytest.fixture(scope="module", autouse=True)
def tied_models(own_registry):
    additive, dina, nido = (ITEM_MODELS[name].terms for name in ("llm", "dina", "nido"))
    by_attribute = ITEM_MODELS["nido"].ties
    register(
        ItemModel("slope", "One slope", LOGIT, by_share, {"e": "test"}),
        ItemModel("slopeidentity", "One rise", IDENTITY, by_share, {"e": "test"}),
        ItemModel("slopelog", "One ratio", LOG, by_share, {"e": "test"}),
        ItemModel("count", "One main effect", LOGIT, additive, {"main": "test"}),
        ItemModel("skills", "Attribute effects", LOGIT, additive, {"main": "attribute"}),
        ItemModel("skillslog", "Attribute ratios", LOG, additive, {"main": "attribute"}),
        ItemModel("oneguess", "One guess", IDENTITY, dina, {"intercept": "test"}),
        ItemModel("oneinteraction", "One interaction", LOGIT, products, {"interaction": "test"}),
        ItemModel(
            "nidoplus", "NIDO+", LOGIT, lambda p: nido(p) | {Term("e"): p.min(axis=1)}, by_attribute
        ),
    )


@pytest.fixture(scope="module")
def data(tied_models):
    effects = {"intercept": (-2, -1), "e": 3}
    return cd.simulate(Q, 1000, "slope", effects=effects, correlation=0.3)


def test_estimates_and_errors_are_those_of_a_general_optimiser(data):
    profiles = np.array(list(product([0, 1], repeat=3)))
    x, shares = data.responses.to_numpy(float), profiles @ Q.to_numpy().T / Q.sum(axis=1).to_numpy()

    def by_row(params):
        p, classes = expit(params[1 : J + 1] + params[0] * shares), np.exp([0, *params[J + 1 :]])
        return np.log(np.exp(x @ np.log(p.T) + (1 - x) @ np.log(1 - p.T)) @ classes / classes.sum())

    found = minimize(lambda params: -by_row(params).sum(), np.r_[2, -np.ones(J), np.zeros(7)])
    moves = 1e-5 * np.eye(len(found.x))
    scores = np.array([by_row(found.x + move) - by_row(found.x - move) for move in moves]) / 2e-5
    fit = cd.fit(data.responses, Q, "slope", tolerance=1e-9)
    table = fit.coefficients()
    assert fit.loglik == pytest.approx(-found.fun, abs=1e-6)
    assert list(table["item"]) == ["(all)", *Q.index] and list(table.term[:2]) == ["e", "intercept"]
    assert_allclose(table.estimate, found.x[: J + 1], atol=1e-4)
    assert_allclose(
        table.se, np.linalg.inv(scores @ scores.T).diagonal()[: J + 1] ** 0.5, rtol=1e-3
    )


@pytest.mark.parametrize("name", N_PARAMS)
def test_the_sampler_agrees_with_the_maximum_and_both_are_saved(name, tmp_path):
    data = cd.simulate(Q, 1500, name, guess=(0.15, 0.25), slip=(0.1, 0.2), correlation=0.3)
    fit = cd.fit(data.responses, Q, name, starts=1)
    assert fit.n_params == N_PARAMS[name] + 7
    assert len(fit.calibration.coefficients()) == N_PARAMS[name]
    assert 0 <= fit.loglik - data.calibration.evaluate(data.responses).loglik < fit.n_params + 10
    block, draws = fit.model.blocks[0], fit.chains.draws.probabilities
    linear = block.item_model.link.of(draws).T
    assert_allclose(block.matrix @ np.linalg.lstsq(block.matrix, linear)[0], linear, atol=1e-8)
    assert np.abs(draws.mean(axis=0) - fit.estimates.probabilities).max() < 0.05
    places = fit.model.first_latent_groups[:-1]
    ratios = draws.std(axis=0)[places] / lowest_errors(fit)
    assert 0.7 < np.median(ratios) < 1.2
    fit.calibration.save(tmp_path / "model.json")
    scored = cd.load(tmp_path / "model.json").evaluate(data.responses)
    assert (scored.n_params, scored.loglik) == (fit.n_params, pytest.approx(fit.loglik))
    assert_allclose(scored.mastery, fit.mastery, atol=1e-6)


def lowest_errors(fit):
    """The standard error of each step's lowest probability."""
    errors = cd.standard_errors(fit).items.groupby("item").se.first()
    return errors[[step.label for step in fit.model.steps]].to_numpy()


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("count", "skills", True),
        ("skills", "count", False),
        ("nido", "skills", True),
        ("skills", "nido", False),
        ("nida", "skills", False),
        ("nida", "skillslog", True),
        ("nido", "nidoplus", True),
        ("slope", "llm", True),
        ("slope", "skills", False),
        ("slope", "count", False),
        ("llm", "skills", False),
        ("llm", "oneinteraction", True),
        ("oneinteraction", "gdina", True),
        ("oneguess", "dina", True),
        ("dina", "oneguess", False),
        ("slope", "slope", True),
    ],
)
def test_nesting(small, large, nested):
    models = (specify(as_qmatrix(Q), name) for name in (small, large))
    assert (why_not_nested(*models) is None) == nested


def test_ties_hold_within_their_own_items_and_in_any_order(data):
    choice = dict(zip(Q.index, ["slope", "skills", "dina"] * J, strict=False))
    first, second = (
        cd.fit(data.responses, q, choice, starts=1, hierarchy=[("A1", "A2")])
        for q in (Q, Q.iloc[::-1, ::-1])
    )
    assert first.model.n_item_params == (5 + 1) + (4 + 2) + 4 * 2
    assert first.loglik == second.loglik


def test_the_statistics_follow(data):
    fit = cd.fit(data.responses, Q, "slope", groups=np.arange(1000) % 2, starts=1)
    assert cd.absolute_fit(fit).df == 2 * J * (J + 1) // 2 - (J + 1) - 14
    assert cd.absolute_fit(fit).p > 0.01
    with pytest.raises(cd.CogdiagError, match="belong to the whole test"):
        cd.dif(fit)
