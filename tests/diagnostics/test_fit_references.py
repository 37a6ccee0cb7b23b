"""The fit statistics at the parameters that GDINA 2.11.0 estimated."""

import json

import numpy as np
import pandas as pd
import pytest

import cogdiag as cd

ECPE = [f"ecpe-{model}" for model in ("gdina", "dina", "dino", "acdm", "llm", "rrum")]


def at_reference(shared, name):
    known = json.loads((shared / "reference" / f"{name}.json").read_text("utf-8"))
    folder = shared / "data" / name.split("-")[0]
    values = known["item_probabilities"], known["class_proportions"], known["model"]
    calibration = cd.Calibration.from_probabilities(folder / "q.csv", *values)
    return calibration.evaluate(folder / "responses.csv"), known


@pytest.mark.parametrize("name", [*ECPE, "dtmr-gdina", "mdm-gdina"])
def test_absolute_fit_and_accuracy(shared, name):
    fit, known = at_reference(shared, name)
    ours, theirs = cd.absolute_fit(fit), known["absolute_fit"]
    assert ours.df == theirs["df"]
    assert [ours.m2, ours.rmsea2, *ours.rmsea2_ci, ours.srmsr] == pytest.approx(
        [theirs["m2"], theirs["rmsea2"], *theirs["rmsea2_ci90"], theirs["srmsr"]], rel=1e-6
    )
    ours, theirs = cd.accuracy(fit), known["accuracy_map"]
    assert [ours.test, ours.consistency] == pytest.approx([theirs["tau"], theirs["gamma"]], 1e-6)
    # The peer breaks near-ties at random.
    np.testing.assert_allclose(ours.attributes, theirs["tau_k"], atol=1e-4)
    np.testing.assert_allclose(ours.attribute_consistency, theirs["gamma_k"], rtol=1e-6)


@pytest.mark.parametrize("name", ["ecpe-gdina", "dtmr-gdina"])
def test_pvaf(shared, name):
    fit, known = at_reference(shared, name)
    result = cd.validate_q(fit, "pvaf")
    theirs = pd.DataFrame(known["pvaf"]).T
    pd.testing.assert_frame_equal(result.pvaf, theirs, check_names=False, atol=5.1e-5, rtol=0)
    assert result.suggested.astype(str).agg("".join, axis=1).to_dict() == known["suggested_q"]


def test_stepwise_wald_and_the_predicted_cutoff_give_gdinas_changes(shared):
    fit, _ = at_reference(shared, "ecpe-gdina")
    wald, auto = cd.validate_q(fit, "wald"), cd.validate_q(fit, "pvaf", "auto")
    assert wald.changes.suggested.to_dict() == {"E9": "101", "E13": "101", "E17": "010"}
    assert auto.changes.suggested.to_dict() == {"E3": "100"}
    assert auto.cutoff == pytest.approx(0.8629, abs=2e-4)


def test_the_true_q_matrix_of_graded_items_stands(shared):
    folder = shared / "data" / "graded"
    fit = cd.fit(folder / "responses.csv", folder / "q.csv", starts=1)
    assert cd.validate_q(fit).changes.empty


def test_booklets_use_only_the_pairs_that_were_observed(shared):
    folder = shared / "data" / "timss07"
    fit = cd.fit(folder / "responses.csv", folder / "q3.csv", starts=1)
    seen = fit.responses.to_frame().notna().to_numpy(float)
    assert cd.absolute_fit(fit).n_moments == np.count_nonzero(np.triu(seen.T @ seen))
