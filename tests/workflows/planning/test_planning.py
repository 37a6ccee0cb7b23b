import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import cogdiag as cd

Q = cd.random_q(10, 2, seed=1)
QUICK = {"reps": 4, "max_n": 400}


def exact_ceiling(truth, method):
    """Sum over every response pattern."""
    chances, profiles = truth.step_probabilities(), truth.model.classes.profiles
    patterns = np.array(list(product((0, 1), repeat=len(chances))))
    joint = np.exp(patterns @ np.log(chances) + (1 - patterns) @ np.log(1 - chances))
    joint *= truth.proportions[0]
    if method == "map":
        return joint.max(axis=1).sum()
    assigned = joint @ profiles > joint.sum(axis=1, keepdims=True) / 2
    return joint[(assigned[:, None] == profiles).all(axis=2)].sum()


@pytest.mark.parametrize(
    ("target", "value", "column", "plug_in"),
    [
        ("accuracy", 0.86, "profile_accuracy", True),
        ("accuracy", 0.81, "profile_accuracy", False),
        ("rmse", 0.04, "probability_rmse", True),
    ],
)
def test_an_independent_study_at_the_planned_n_meets_the_target(target, value, column, plug_in):
    items = {} if plug_in else {"guess": (0.05, 0.45), "slip": (0.05, 0.45)}
    plan = cd.plan(Q, "dina", plug_in=plug_in, **{target: value}, **items)
    assert 25 < plan.interval[0] < plan.n < plan.interval[1]
    fixed = {"q": Q, "model": "dina", "n": plan.n, "plug_in": plug_in, **items}
    row = cd.run_study(
        {"replications": 200 if plug_in else 60, "fixed": fixed}, workers=1
    ).summary.iloc[0]
    error = np.hypot(row[f"{column}_se"], plan.fitted.loc[plan.n, f"{target}_se"])
    assert abs(row[column] - value) < 3 * error


@pytest.mark.parametrize("method", ["eap", "map"])
def test_out_of_reach_gives_the_ceiling_and_the_items_that_would_do(method):
    q = pd.DataFrame([[1, 0]] * 5 + [[0, 1]] * 2, columns=["strong", "weak"])
    plan = cd.plan(q, "dina", accuracy=0.85, method=method, **QUICK)
    assert plan.n is None and plan.weakest == "weak" and "No sample size gives" in str(plan)
    truth = cd.simulate(q, 1, "dina").calibration
    assert plan.ceiling == pytest.approx(exact_ceiling(truth, method), abs=3.5 * plan.ceiling_se)
    rows = [
        q.columns == name for name, count in plan.lengthening.counts.items() for _ in range(count)
    ]
    longer = cd.simulate(np.vstack([q, *rows]), 1, "dina").calibration
    assert len(rows) == plan.more_items
    assert (
        0.85 < exact_ceiling(longer, method) == pytest.approx(plan.lengthening.ceiling, abs=0.005)
    )


def test_the_ceiling_does_not_know_how_inseparable_classes_split():
    shares = {"00": 0.05, "01": 0.45, "10": 0.1, "11": 0.4}
    q = [[1, 0]] * 3 + [[1, 1]] * 3
    plan = cd.plan(q, "dina", accuracy=0.9, class_proportions=shares, plug_in=True, **QUICK)
    assert plan.ceiling < 0.55 and "only 3 of the 4" in str(plan)


def test_threads_and_order_change_nothing():
    first = cd.plan(Q, rmse=0.1, guess=(0.1, 0.3), threads=1, **QUICK)
    second = cd.plan(Q.iloc[::-1, ::-1], rmse=0.1, guess=(0.1, 0.3), threads=2, **QUICK)
    assert first.n == second.n is not None
    pd.testing.assert_frame_equal(first.curve, second.curve)


def test_a_pilot_stands_in_for_the_true_values(tmp_path):
    pilot = cd.simulate(Q, 1, "dina", guess=0.1, base_rate={"A1": 0.2, "A2": 0.6}).calibration
    pilot.save(tmp_path / "pilot.json")
    own = cd.plan(pilot=tmp_path / "pilot.json", accuracy=0.99, **QUICK)
    assert own.ceiling == pytest.approx(exact_ceiling(pilot, "eap"), abs=3.5 * own.ceiling_se)
    other = pd.DataFrame([[1, 0]] * 2 + [[0, 1]] * 4, list("abcdef"), ["A2", "A1"])
    alike = cd.simulate(other, 1, "dina", guess=0.1, base_rate={"A1": 0.2, "A2": 0.6}).calibration
    new = cd.plan(other, pilot=pilot, accuracy=0.99, **QUICK)
    assert new.ceiling == pytest.approx(exact_ceiling(alike, "eap"), abs=3.5 * new.ceiling_se)


def test_a_target_past_the_largest_sample_has_no_n():
    plan = cd.plan(Q, "dina", rmse=0.005, **QUICK)
    assert json.loads(json.dumps(plan.to_dict(), allow_nan=False))["n"] is None
    assert "up to 400" in plan.verdict


def test_the_prior_is_not_flattered_by_equal_items():
    default, equal = (
        " ".join(cd.plan(Q, "dina", estimator="auto", max_n=50, reps=3, **given).assumptions)
        for given in ({}, {"guess": 0.2, "slip": 0.2})
    )
    assert "Guess: drawn from 0.1 to 0.3 (default)" in default and "flatter" not in default
    assert "flatter" in equal


def test_a_nonparametric_classifier_has_its_own_ceiling():
    q = [[1, 0], [0, 1]] * 2 + [[1, 1]] * 6
    plan = cd.plan(q, "dina", accuracy=0.7, estimator="disjunctive", **QUICK)
    assert plan.n is None
    assert plan.ceiling < exact_ceiling(cd.simulate(q, 1, "dina").calibration, "eap") - 0.05


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"accuracy": 80}, "between 0 and 1"),
        ({"gues": 0.1}, "Did you mean 'guess'"),
        ({"pilot": "model.json", "guess": 0.1}, "not both"),
        ({"estimator": "general", "rmse": 0.1}, "give accuracy"),
        ({"max_n": 10}, "max_n"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(cd.CogdiagError, match=message):
        cd.plan(Q, **keywords)
