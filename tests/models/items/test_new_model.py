"""A new item model is one file, and the import of it."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from small_tests import q_frame
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.models.items import ITEM_MODELS, ItemModel, Term
from cogdiag.models.items.base import products, register
from cogdiag.models.links import LOGIT

Q = q_frame("100 010 001 " * 3 + "110 011 111 111 111 111")


@pytest.fixture(scope="module")
def data():
    runpy.run_path(Path(__file__).with_name("any_two.py"))
    return cd.simulate(Q, 1500, "anytwo", guess=0.1, slip=0.15, correlation=0.2)


def test_it_is_simulated_fitted_sampled_and_saved(data, tmp_path):
    masters = data.profiles.sum(axis=1) >= 2
    assert data.responses[masters].iloc[:, -4:].mean(axis=None) == pytest.approx(0.85, abs=0.02)
    fit = cd.fit(data.responses, Q, "any-two")
    assert fit.n_params == 2 * len(Q) + 7
    errors = cd.standard_errors(fit).items
    gaps = fit.item_probabilities.probability - data.calibration.item_probabilities.probability
    assert (gaps.abs() < 4 * errors.se).all()
    assert list(fit.coefficients().term[-2:]) == ["intercept", "e"]
    assert cd.lr_test(fit, cd.fit(data.responses, Q, starts=1)).df == 2 * 2 + 4 * 6
    assert_allclose(fit.calibration.draws.means()[0], fit.estimates.probabilities, atol=0.02)
    fit.calibration.save(tmp_path / "model.json")
    scored = cd.load(tmp_path / "model.json").evaluate(data.responses)
    assert scored.model.title == "Any two"
    assert_allclose(scored.mastery, fit.mastery, atol=1e-6)


@pytest.mark.usefixtures("short_chains")
def test_an_analysis_recommends_it(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data.responses[:600].to_csv("x.csv", index=False)
    Q.to_csv("q.csv")
    result = CliRunner().invoke(app, "analyze x.csv q.csv --models dina,anytwo -o out")
    assert result.exit_code == 0
    assert cd.load("out/model.json").model.title == "Any two"


def test_check_q_claims_nothing_from_theory_on_other_models(data):
    result = cd.check_q(q_frame("100 010 001 " * 2 + "111"), "anytwo")
    assert (result.complete, result.identifiable) == (True, "not guaranteed")
    result = cd.check_q(q_frame("111 " * 7), "anytwo")
    assert (result.complete, result.n_distinguishable) == (False, 2)


def test_terms_that_add_nothing_are_dropped_and_the_top_comes_last():
    def terms(patterns):
        first, any_ = patterns[:, 0], patterns.max(axis=1)
        columns = np.ones(len(patterns)), first, any_, first + any_, patterns.sum(axis=1) > 5
        return dict(zip(map(Term, ["intercept", *"abcd"]), columns, strict=True))

    register(ItemModel("odd", "Odd", LOGIT, terms))
    truth = cd.simulate(Q, 5, "odd", guess=0.1, slip=0.3).calibration
    assert truth.model.n_item_params == 9 * 2 + 6 * 3
    last = truth.probabilities_by_item()[Q.index[-1]]
    assert_allclose([last["000"], last["100"], last["111"]], [0.1, 0.7, 0.7])
    assert 0.1 < last["011"] < 0.7


def test_coefficients_under_another_link_where_patterns_are_pooled():
    def by_count(patterns):
        return {Term("intercept"): np.ones(len(patterns)), Term("e"): patterns.sum(axis=1)}

    register(ItemModel("count", "Count", LOGIT, by_count))
    truth = cd.simulate(Q, 5, "count").calibration
    table = truth.coefficients("identity").set_index("item").loc[Q.index[-1]]
    columns = products(np.array([[1, 1, 0]]))
    wanted = truth.probabilities_by_item()[Q.index[-1]]["110"]
    assert np.concatenate([*columns.values()]) @ table.estimate == pytest.approx(wanted)


@pytest.mark.parametrize("name", ITEM_MODELS)
def test_every_model_has_an_intercept_and_then_rising_effects(name):
    patterns = np.array(list(product([0, 1], repeat=3)), np.int8)
    columns = ITEM_MODELS[name].terms(patterns)
    assert next(iter(columns)).kind == "intercept"
    for term, column in columns.items():
        assert (column == 1).all() if term.kind == "intercept" else column[0] == 0
        assert all((np.diff(column.reshape(2, 2, 2) * 1.0, axis=k) >= 0).all() for k in range(3))
