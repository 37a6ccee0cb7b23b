"""Our numbers beside those of GDINA for R, on a small simulated test.

benchmarks/parity.py recorded the peer's values. Statistics are compared at the peer's own
estimates, so that a difference in a statistic is not confused with one in estimation.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cogdiag as cd

HERE = Path(__file__).parent
RESPONSES, Q = HERE / "simulated-responses.csv", HERE / "q.csv"
MODELS = ["gdina", "dina", "dino", "acdm", "llm", "rrum"]
every_model = pytest.mark.parametrize("model", MODELS)

# The peer's statistics differ from ours by a few times its stopping rule of 1e-8, as they would if
# its posteriors were one EM step behind its estimates. We allow ten times that rule.
SAME_FORMULA = 1e-7


@cache
def peer(model):
    return json.loads((HERE / f"peer-{model}.json").read_text("utf-8"))


@cache
def at_peer_estimates(model):
    values = peer(model)["item_probabilities"], peer(model)["class_proportions"]
    return cd.Calibration.from_probabilities(Q, *values, model).evaluate(RESPONSES)


def flattened(nested):
    return {(item, key): value for item, row in nested.items() for key, value in row.items()}


def column(table, name, key="pattern"):
    return table.set_index(["item", key])[name].to_dict()


def three_step(method):
    fit = cd.fit(RESPONSES, Q, "dina", plug_in=True)
    data = HERE / "simulated-variables.csv"
    found = cd.three_step(fit, ["ses", "girl"], ["grade", "track"], data=data, method=method)
    theirs = json.loads((HERE / "peer-three-step.json").read_text("utf-8"))
    means = np.hstack([np.ravel(theirs["grade"]), np.ravel(theirs["track"])]).reshape(-1, 2)
    return found, np.ravel(theirs["coefficients"]), means


def test_the_separate_three_step_correction_is_the_peers():
    found, coefficients, means = three_step("separate")
    # The peer finds its estimates, even the means, with a general optimiser that stops early.
    assert found.regression["estimate"].to_numpy() == approx(coefficients, abs=1e-4)
    assert found.outcomes[["non_masters", "masters"]].to_numpy() == approx(means, abs=1e-5)


@every_model
def test_likelihood_and_parameter_count(model):
    fit, theirs = at_peer_estimates(model), peer(model)
    assert fit.n_params == theirs["n_params"]
    expected = [theirs["loglik"], theirs["aic"], theirs["bic"]]
    assert [fit.loglik, fit.aic, fit.bic] == approx(expected, abs=SAME_FORMULA)


@every_model
@pytest.mark.parametrize("monotone", [False, True])  # the peer's maxima happen to be monotone
def test_our_own_fit_reaches_the_same_estimates(model, monotone):
    fit, theirs = cd.fit(RESPONSES, Q, model, monotone=monotone, plug_in=True), peer(model)
    assert fit.n_params == theirs["n_params"]
    # Our EM stops at steps of 1e-6. Where a step closes 2% of the gap, 5e-5 of it is left. The
    # likelihood is flat at its maximum, so it loses only about N times the square of that.
    assert fit.loglik == approx(theirs["loglik"], abs=2e-6)
    probabilities = column(fit.item_probabilities, "probability")
    assert probabilities == approx(flattened(theirs["item_probabilities"]), abs=5e-5)
    assert fit.class_proportions.to_dict() == approx(theirs["class_proportions"], abs=5e-5)


@every_model
def test_plug_in_mastery(model):
    theirs = np.array(peer(model)["mastery"])
    ours = at_peer_estimates(model).mastery.head(len(theirs))
    assert ours.to_numpy() == approx(theirs, abs=SAME_FORMULA)


@every_model
@pytest.mark.parametrize("method", ["items", "full"])  # the peer's SE.type 2 and 3
def test_standard_errors(model, method):
    ours = column(cd.standard_errors(at_peer_estimates(model), method).items, "se")
    assert ours == approx(flattened(peer(model)[f"se_{method}"]), rel=SAME_FORMULA)


@pytest.mark.parametrize("model", [model for model in MODELS if model != "acdm"])
def test_m2_and_rmsea2(model):
    ours, theirs = cd.absolute_fit(at_peer_estimates(model)), peer(model)
    assert ours.df == theirs["df"]
    assert theirs["rmsea2"] > 0  # or its formula would go unchecked
    assert [ours.m2, ours.rmsea2] == approx([theirs["m2"], theirs["rmsea2"]], rel=SAME_FORMULA)
    assert list(ours.rmsea2_ci) == approx(theirs["rmsea2_ci"], abs=SAME_FORMULA)


def test_m2_of_acdm_differs_because_the_peer_counts_dependent_parameters():
    # ACDM's first two moments depend on the seven free class proportions only through the three
    # correlations: each base rate can be traded for item parameters, and the third-order term
    # does not enter. The peer takes four degrees of freedom too many away.
    ours, theirs = cd.absolute_fit(at_peer_estimates("acdm")), peer("acdm")
    assert theirs["df"] == ours.n_moments - theirs["n_params"]
    assert ours.df == theirs["df"] + 4
    assert ours.m2 > theirs["m2"]


@every_model
def test_srmsr(model):
    ours = cd.absolute_fit(at_peer_estimates(model)).srmsr
    assert ours == approx(peer(model)["srmsr"], rel=SAME_FORMULA)


@every_model
def test_accuracy_and_consistency(model):
    ours, theirs = cd.accuracy(at_peer_estimates(model), "map"), peer(model)
    expected = [theirs["accuracy"], theirs["consistency"], *theirs["attribute_accuracy"]]
    assert [ours.test, ours.consistency, *ours.attributes] == approx(expected, abs=SAME_FORMULA)


def test_pvaf():
    ours = cd.validate_q(at_peer_estimates("gdina"), "pvaf").pvaf
    theirs = pd.DataFrame(peer("gdina")["pvaf"]).T
    pd.testing.assert_frame_equal(ours, theirs, check_names=False, atol=SAME_FORMULA, rtol=0)


def test_wald_tests_of_item_models():
    ours = column(cd.select_item_models(at_peer_estimates("gdina")).table, "statistic", "model")
    assert ours == approx(flattened(peer("gdina")["wald"]), rel=SAME_FORMULA)
