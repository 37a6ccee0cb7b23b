from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from features import bundles, inputs
from numpy.testing import assert_allclose
from persons import READ, repeated_test
from persons import Q as PERSONS_Q

import cogdiag as cd
from cogdiag.errors import CogdiagWarning, InputError, LimitError
from cogdiag.results import prediction

Q = pd.DataFrame({"a": [1, 0, 1, 1, 0, 1], "b": [0, 1, 1, 0, 1, 1]}, list("uvwxyz"))


@cache
def fitted():
    rng = np.random.default_rng(0)
    able = (rng.random((60, 2)) < 0.5) @ Q.to_numpy().T == Q.sum(axis=1).to_numpy()
    table = pd.DataFrame(able ^ (rng.random(able.shape) < 0.15), columns=Q.index, dtype=float)
    table = table.mask(rng.random(able.shape) < 0.2).assign(id=[f"{n:03}" for n in range(60)])
    return table, cd.fit(table, Q)


def by_hand(fit, scores):
    """The mean over the draws of each one's own prediction, for one row of scores."""
    found = []
    for values, proportions in zip(fit.draws.probabilities, fit.draws.proportions, strict=True):
        by_item = cd.Calibration(fit.draws.model, values, np.zeros(0)).probabilities_by_item()
        shares, total, weight = (
            dict(zip(fit.model.classes.labels, proportions[0], strict=True)),
            0,
            0,
        )
        for profile in product("01", repeat=2):
            needed = ("".join(np.array(profile)[row == 1]) for row in Q.to_numpy())
            p = np.array([by_item[item][each] for item, each in zip(Q.index, needed, strict=True)])
            joint = shares["".join(profile)] * np.nanprod(scores * p + (1 - scores) * (1 - p))
            total, weight = total + joint * p, weight + joint
        found.append(total / weight)
    return np.mean(found, axis=0)


def test_predictions_average_over_the_draws():
    table, fit = fitted()
    found = fit.predict()
    assert list(found.index) == list(table.id) and list(found.columns) == list(Q.index)
    for row in (0, 31):
        assert_allclose(found.iloc[row], by_hand(fit, table[Q.index].to_numpy()[row]), rtol=1e-6)


def test_wanted_rows_are_answered_in_their_order(tmp_path):
    _, fit = fitted()
    wanted = pd.DataFrame(
        {"score": "?", "user_id": ["007", "new", "002", "007"], "item": list("zUuz")}, [9, 4, 4, 1]
    )
    every, nobody = fit.predict(), by_hand(fit, np.full(6, np.nan))
    expected = [every.z["007"], nobody[0], every.u["002"], every.z["007"]]
    wanted.drop(columns="score").to_csv(tmp_path / "wanted.csv", index=False)
    for source, index in ((wanted, [9, 4, 4, 1]), (tmp_path / "wanted.csv", [0, 1, 2, 3])):
        with pytest.warns(CogdiagWarning, match="1 of the 3 ids .*'new'.* population"):
            found = fit.predict(source)
        assert list(found.index) == index
        assert_allclose(found, expected, rtol=1e-6)
    assert fit.predict(wanted[:0]).empty


def test_new_responses_are_scored_by_the_calibration():
    table, fit = fitted()
    found = fit.predict(table[["id", "z", "v"]][:3].fillna(9), missing=9)
    scores = table[["z", "v"]].reindex(columns=Q.index).to_numpy()[2]
    assert found.shape == (3, 6)
    assert_allclose(found.loc["002"], by_hand(fit, scores), rtol=1e-6)


def test_what_cannot_be_predicted_is_refused(monkeypatch):
    table, fit = fitted()
    with pytest.raises(InputError, match="row 2, column 'item': the Q-matrix has no item 'k'"):
        fit.predict({"id": ["001", "001"], "item": ["u", "k"]})
    with pytest.warns(CogdiagWarning, match="Ids repeat"):
        twice = cd.fit(pd.concat([table, table[:1]]), Q, plug_in=True)
    with pytest.raises(InputError, match="several rows with the id '000'"):
        twice.predict({"id": ["000"], "item": ["u"]})
    monkeypatch.setattr(prediction, "MOST_PREDICTIONS", 100)
    with pytest.raises(LimitError, match="60 respondents x 6 items"):
        fit.predict()


@pytest.mark.filterwarnings("ignore::cogdiag.errors.CogdiagWarning")
@pytest.mark.parametrize("names", list(bundles())[::4], ids="+".join)
def test_predictions_hold_with_other_features(names):
    responses, q, keywords = inputs(names, 600)
    fit = cd.fit(responses, q, **keywords).plug_in
    found, model, passing = fit.predict(), fit.model, fit.estimates.step_probabilities()
    top = np.ones((model.n_groups, len(model.q.items), len(model.classes)))
    for group in range(model.n_groups):
        np.multiply.at(top[group], model.q.item_of_row, passing[model.steps_of(group)])
    posterior = np.vstack([each for _, each in fit.posteriors()])
    assert_allclose(found, np.einsum("njc,nc->nj", top[fit.sample.groups], posterior), rtol=1e-9)
    stranger = fit.predict({"id": ["new"] * len(model.q.items), "item": found.columns})
    shares = fit.estimates.proportions * fit.group_sizes[:, None] / fit.n
    assert_allclose(stranger, np.einsum("gjc,gc->j", top, shares), rtol=1e-9)


@pytest.mark.filterwarnings("ignore:.*not among the respondents")
def test_a_person_is_predicted_as_of_the_latest_occasion():
    table, _ = repeated_test(200)
    fit = cd.fit(table[::-1], PERSONS_Q, "dina", groups="arm", covariates="x", **READ)
    every = fit.predict()
    found = fit.predict({"id": [7, 999], "item": ["i01", "i01"]})
    latest = (table[::-1].time == 2).to_numpy()
    assert found[0] == pytest.approx(every.i01[latest]["7"])
    assert found[1] == pytest.approx(every.i01[latest].mean(), abs=0.02)
    guess, slip = fit.guess_slip.loc["i01", ["guess", "slip"]]
    expected = guess + (1 - slip - guess) * fit.plug_in.mastery.A1
    assert_allclose(fit.plug_in.predict().i01, expected)
    few = replace(fit.calibration, draws=fit.draws[:3])
    alone = (replace(few, draws=few.draws[at : at + 1]) for at in range(3))
    whole, *each = (one.evaluate(table, groups="arm", **READ).predict() for one in (few, *alone))
    assert_allclose(whole, np.mean(each, axis=0))
