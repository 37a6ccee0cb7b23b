"""Test design with every other feature: the tables it works from are those that scoring uses."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from features import bundles, inputs
from small_banks import small_bank
from small_tests import dina_data

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.errors import InputError, LimitError, UnavailableError
from cogdiag.models.specify import specify
from cogdiag.workflows.item_bank import exchange
from cogdiag.workflows.item_bank.answers import WRONG, category_of


@pytest.fixture(autouse=True)
def quick(monkeypatch, short_chains):
    monkeypatch.setattr(exchange, "_MOST_RESTARTS", 1)
    monkeypatch.setattr("cogdiag.workflows.item_bank.assembly_result._SIMULATED", 4000)


def check(calibration, answers):
    """Give the whole bank to one respondent of each group, and compare with scoring."""
    for group in calibration.model.cohorts or [None]:
        session = cd.adaptive(calibration, len(answers), group=group)
        while item := session.next_item():
            session.answer(item, answers[item])
            if len(session.answers) == 4:
                session = cd.resume(session.state, calibration)
        reading = {"groups": [group]} if group else {}
        scored = calibration.evaluate(pd.DataFrame([answers]), **reading)
        np.testing.assert_allclose(session.mastery, scored.mastery.iloc[0], atol=1e-9)
    whole = cd.assemble(calibration, len(answers))
    tried = cd.simulate_adaptive(calibration, len(answers), n=4000)
    assert whole.accuracy == pytest.approx(tried.certainty, abs=0.02)
    assert cd.assemble(calibration, 5).accuracy < whole.accuracy


@pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
@pytest.mark.parametrize("names", list(bundles())[:6], ids="+".join)
def test_with_bundles_of_features(names):
    responses, q, keywords = inputs(names, 200)
    check(
        cd.fit(responses, q, **keywords).calibration, responses.iloc[responses.iloc[:, -1].argmax()]
    )


def test_a_repeated_test_with_covariates_is_taken_at_its_last_occasion():
    x, q = dina_data(400)
    more = {"id": np.arange(400) // 2, "time": [1, 2] * 200, "ses": np.arange(400) // 2 % 7}
    more["group"] = np.repeat(["a", "b"], 200)
    reading = {"id": "id", "occasion": "time", "covariates": ["ses"], "groups": "group"}
    fit = cd.fit(x.assign(**more), q, "dina", starts=1, free_items=["i2"], **reading)
    check(fit.calibration, x.iloc[0])
    assert "occasion 2" in str(cd.adaptive(fit, 3, group="b"))
    assert cd.simulate_adaptive(fit, 3, responses=x.assign(**more), **reading).n == 400
    with pytest.raises(InputError, match="which `group` the respondent is in: 'a', 'b'"):
        cd.adaptive(fit, 3)


SEVERAL = """item,option,strategy,A1,A2,A3
m1,A*,,1,1,0
m1,B,,1,0,0
m1,D,,0,1,0
m2,C*,,0,1,1
m2,B,,0,0,1
m3,C,,1,0,0
s1,,x,1,1,0
s1,,y,0,0,1
b1,,,1,0,0
b2,,,0,1,0
b3,,,0,0,1
"""


@pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
def test_with_coded_options_and_strategies():
    q = pd.read_csv(io.StringIO(SEVERAL))
    x = cd.simulate(q, 400, "dina", seed=1).responses
    groups = ["a", "b"] * 200
    bank = cd.fit(x, q, "dina", groups=groups, free_items=["m1"], starts=1).calibration
    check(bank, x[(x["m1"] == "B") & (x["m3"] != "C")].iloc[0])

    # Stored answers count with their options, or as merely wrong where those are not known.
    chosen = bank.evaluate(x, groups=groups).responses
    for answers in (chosen, replace(chosen, choices={})):
        tried = cd.simulate_adaptive(bank, 7, responses=answers)
        expected = bank.evaluate(answers).mastery
        np.testing.assert_allclose(tried.respondents[expected.columns], expected, atol=1e-9)

    session = cd.adaptive(bank, 7, group="a")
    with pytest.raises(InputError, match="is one of the options"):
        session.answer("m1", "Z")
    for item, answer in [("m1", 0), ("m2", 1), ("m3", " c")]:
        session.answer(item, answer)
    assert cd.resume(session.state, bank).answers == {"m1": 0, "m2": "C", "m3": "C"}


def test_where_options_are_numbers_a_one_is_no_right_answer():
    q = as_qmatrix(pd.DataFrame({"item": "m", "option": ["3*", "2"], "A1": 1, "A2": [1, 0]}))
    assert [category_of(q, 0, answer) for answer in (3, "2", 0)] == [0, 1, WRONG]
    with pytest.raises(InputError, match="is one of the options '2', '3'"):
        category_of(q, 0, 1)


@pytest.mark.parametrize("design", [cd.assemble, cd.adaptive, cd.simulate_adaptive])
def test_calibrations_that_cannot_serve_are_refused(design):
    q = pd.DataFrame(np.eye(40, dtype=int)).add_prefix("A")
    model = specify(as_qmatrix(q), "dina", structure="independent")
    with pytest.raises(LimitError, match=r"40 attributes give .* the limit is 4,096"):
        design(cd.Calibration(model, np.tile([0.2, 0.8], 40), np.zeros(40)), 5)
    with pytest.raises(UnavailableError, match="no structure"):
        design(replace(small_bank(), is_noise=True), 5)
    with pytest.raises(InputError, match=r"cogdiag\.load"):
        design("model.json", 5)


@pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
def test_a_fit_of_many_attributes_is_refused_by_their_number():
    q = cd.random_q(items=50, attributes=20)
    fit = cd.fit(cd.simulate(q, 20, "dina").responses, q, "dina", max_iterations=40)
    for design in (cd.assemble, cd.adaptive, cd.simulate_adaptive):
        with pytest.raises(LimitError, match="20 attributes give 1,048,576; the limit is 4,096"):
            design(fit, 5)
