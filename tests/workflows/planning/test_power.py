import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri

import cogdiag as cd

pytestmark = pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
Q = cd.random_q(8, 2)
EXACT = {"guess": 0.001, "slip": 0.001, "reps": 3, "threads": 1}


def mean_information(slope):
    x = ndtri(np.linspace(0, 1, 20_001)[1:-1])
    return np.mean(x**2 * expit(slope * x) * expit(-slope * x))


@pytest.mark.parametrize(
    ("effect", "size", "variance"),
    [
        # Of those who change, 0.05 of all lose the attribute, and the others gain it.
        ({"growth": {"A2": 0.02}, "power": 0.9}, 0.02, 0.12 - 0.02**2),
        ({"growth_difference": -0.05}, 0.05, 2 * (0.2 - 0.1**2 + 0.15 - 0.05**2)),
        ({"odds_ratio": 1.1}, np.log(1.1), 1 / mean_information(np.log(1.1))),
    ],
)
def test_faultless_items_need_the_n_of_the_textbook_formula(effect, size, variance):
    plan = cd.plan(Q, "dina", **effect, **EXACT)
    z = ndtri(0.975) + ndtri(effect.get("power", 0.8))
    assert plan.n == pytest.approx(z**2 * variance / size**2, rel=0.06)
    assert json.loads(json.dumps(plan.to_dict(), allow_nan=False))["hardest"] in Q.columns


def test_a_small_sample_gets_more_than_the_asymptotic_n_and_has_the_power():
    plan = cd.plan(Q, "dina", growth=0.3, reps=20, threads=1)
    assert plan.fitted.loc[plan.n, "asymptotic"] > 0.85
    fixed = {"q": Q, "model": "dina", "n": plan.n, "occasions": 2, "gain": 0.7, "starts": 1}
    design = {"replications": 40, "fixed": fixed | {"transitions": "attribute"}}
    row = cd.run_study(design, workers=1).summary.iloc[0]
    assert row["growth_true"] == pytest.approx(0.3)
    error = np.hypot(row["growth_power_se"], plan.fitted.loc[plan.n, "power_se"])
    assert abs(row["growth_power"] - 0.8) < 2.5 * error
    assert cd.plot.plan_curve(plan).get_ylabel() == "Power"


def test_a_repeated_pilot_gives_its_items_and_its_first_occasion():
    values = {"guess": 0.1, "slip": 0.05, "base_rate": {"A1": 0.5, "A2": 0.9}}
    pilot = cd.simulate(Q, 1, "dina", occasions=2, **values).calibration
    plan = cd.plan(pilot=pilot, odds_ratio=1.2, predictor="treatment", reps=3, threads=1)
    with_true_attributes = 2.8**2 * 4 / (0.9 * 0.1) / np.log(1.2) ** 2
    assert plan.detection.hardest == "A2"
    assert with_true_attributes < plan.n < 2 * with_true_attributes


def test_an_attribute_that_is_not_identified_is_refused():
    q = pd.DataFrame([[1, 0]] * 3 + [[1, 1]] * 3, columns=["A1", "A2"])
    with pytest.raises(cd.CogdiagError, match="do not identify 'A2'"):
        cd.plan(q, "dina", odds_ratio=2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"power": 0.8}, "needs an effect"),
        ({"occasions": 2}, "needs an effect"),
        ({"growth": 0.1, "odds_ratio": 2}, "each in turn"),
        ({"growth": 0.1, "accuracy": 0.8}, "in turn"),
        ({"growth": 0.1, "gain": 0.3}, "not both"),
        ({"growth": 0.1, "predictor": "treatment"}, "whose odds_ratio"),
        ({"growth": 10}, "from -1 to 1"),
        ({"growth": 0.6}, "No rate of gain"),
        ({"growth": {"A3": 0.1}}, "unknown key 'A3'"),
        ({"growth": 0.1, "estimator": "bayes"}, "takes the estimator"),
        ({"growth_difference": 0.1, "treatment": {"gain": 1}}, "give one"),
        ({"odds_ratio": 1}, "nothing to detect"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(cd.CogdiagError, match=message):
        cd.plan(Q, **keywords)
