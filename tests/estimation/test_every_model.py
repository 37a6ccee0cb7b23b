"""Each model against enumeration, against its generating values, and through its file."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from small_tests import CHAIN, dina_data, enumerated_joint, enumerated_loglik, with_gaps

import cogdiag as cd

LEVELLED = "10 01 20 02 10 01 20 02 10 01 20 02 11 21 12"
NAMES = ["gdina", "lcdm", "dina", "dino", "acdm", "llm", "rrum", "nida", "nido", "gdina:2"]
CASES = {name: {"model": name} for name in NAMES} | {
    "mix": {"model": {"i10": "dina", "i11": "llm", "i12": "nida", "i15": "rrum"}},
    "hierarchy": {"hierarchy": CHAIN[:1]},
    "independent": {"structure": "independent"},
    "loglinear": {"structure": "loglinear"},
    "higher-order": {"model": "dina", "structure": "higher-order"},
    "levels": {},
    "gdm": {"model": "gdm"},
    "graded": {"graded": 2},
}


def case(name):
    responses, q = dina_data(300, LEVELLED) if name in ("levels", "gdm") else dina_data(300)
    if name == "graded":
        responses += responses * np.random.default_rng(1).integers(0, 2, responses.shape)
    return responses, q, CASES[name]


@pytest.mark.usefixtures("short_chains")
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_enumeration_after_saving(name, tmp_path):
    responses, q, options = case(name)
    fit = cd.fit(responses, q, starts=1, **options)
    fit.calibration.save(tmp_path / "model.json")
    loaded = cd.load(tmp_path / "model.json")
    assert loaded.evaluate(responses).loglik == pytest.approx(fit.loglik, rel=1e-12)
    assert loaded.model.n_params == fit.n_params

    few = with_gaps(responses.head(3), 0.3)
    assert loaded.evaluate(responses).mastery.equals(fit.mastery)
    scored = loaded.plug_in.evaluate(few)
    assert scored.loglik == pytest.approx(enumerated_loglik(loaded, few), rel=1e-12)
    joint = pd.Series(enumerated_joint(loaded, few.iloc[0]))
    assert "".join(map(str, scored.classify("map").iloc[0])) == joint.idxmax()
    mastered = joint[~joint.index.str.startswith("0")].sum() / joint.sum()
    assert scored.mastery.iloc[0, 0] == pytest.approx(mastered, rel=1e-10)


@pytest.mark.parametrize("name", CASES)
def test_recovers_its_parameters_as_n_grows(name):
    responses, q, options = case(name)
    truth = cd.fit(responses, q, starts=1, prior="auto", **options).estimates
    errors = []
    for n in (500, 50_000):
        found = cd.fit(truth.simulate(n, seed=n)[0], q, starts=1, **options).estimates
        errors.append(np.sqrt(np.mean((found.probabilities - truth.probabilities) ** 2)))
    # A hundred times the respondents should give a tenth of the error.
    assert errors[1] < min(errors[0] / 4, 0.015)
    assert_allclose(found.proportions, truth.proportions, atol=0.02)


def test_groups_weights_and_freed_items_agree_with_enumeration(tmp_path):
    responses, q = dina_data(40)
    groups, weights = np.tile(["b", "a"], 20), np.random.default_rng(0).uniform(1, 9, 40)
    fit = cd.fit(responses, q, "dina", groups=groups, weights=weights, free_items=["i10"])
    fit.calibration.save(tmp_path / "model.json")
    expected = enumerated_loglik(cd.load(tmp_path / "model.json"), responses, groups, weights)
    assert (fit.loglik, fit.n_params) == (pytest.approx(expected, rel=1e-12), 46)


@pytest.mark.parametrize("name", ["gdina", "acdm", "rrum", "higher-order", "loglinear"])
def test_more_iterations_never_lower_the_likelihood(name):
    responses, q, options = case(name)
    with pytest.warns(cd.CogdiagWarning, match="did not converge"):
        fits = [cd.fit(responses, q, starts=1, max_iterations=n, **options) for n in range(2, 20)]
    assert (np.diff([fit.loglik for fit in fits]) > -1e-9).all()


def test_many_weakly_measured_attributes_take_few_steps():
    q = cd.random_q(items=24, attributes=8, seed=0)
    responses = cd.simulate(q, 500, "dina", guess=0.3, slip=0.3, seed=0).responses
    fit = cd.fit(responses, q, "dina", structure="2pl", starts=1)
    assert fit.converged
    assert fit.convergence.iterations < 180  # SQUAREM's own leaps need about 300
