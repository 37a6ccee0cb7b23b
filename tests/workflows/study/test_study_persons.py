import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import cogdiag as cd
from cogdiag.workflows.study.summaries import inference

pytestmark = pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
TEST = {"q": "10 01 11 10 01 11 10 01", "model": "dina", "n": 300, "starts": 1}
PERSONS = {"occasions": 2, "covariate": {"mastery": 0.8}, "treatment": {"gain": 1}}


def test_summary_equals_fits_made_by_hand():
    study = cd.run_study({"replications": 3, "fixed": TEST | PERSONS}, workers=1)
    q, tables, right = study.design.data(0, 0).q, {}, []
    options = {"id": "id", "occasion": "occasion", "plug_in": True, "starts": 1}
    for seed in study.results["seed"]:
        data = cd.simulate(q, 300, "dina", seed=seed, **PERSONS)
        fit = cd.fit(data.responses, q, "dina", covariates=["covariate", "treatment"], **options)
        arms = cd.fit(
            data.responses, q, "dina", groups="treatment", covariates=["covariate"], **options
        )
        found = {
            "growth": fit.growth.rename(columns={"growth": "estimate"}),
            "growth_difference": cd.compare_growth(arms).differences.eval("estimate = difference"),
            "treatment_on_gain": fit.regression.query("term == 'treatment' and outcome == 'gain'"),
        }
        for kind, table in found.items():
            tables.setdefault(kind, []).append(table.assign(true=data.true_effects[kind].values))
        states = data.profiles.to_numpy()
        right.append((fit.learning > 0.5) == (states[1::2] > states[::2]))
    row = study.summary.iloc[0]
    assert row["learning_accuracy"] == pytest.approx(np.mean(right))
    for kind, each in tables.items():
        table = pd.concat(each)
        assert row[f"{kind}_bias"] == pytest.approx(table.eval("true - estimate").mean(), abs=1e-4)
        assert row[f"{kind}_coverage"] == table.eval("lower <= true <= upper").mean()
        assert row[f"{kind}_power"] == (table["p"] < 0.05).mean()
    assert "covariate_on_gain_false_positives" in row and "covariate_on_gain_power" not in row


def test_an_effect_without_a_test_is_not_detected_and_not_in_the_coverage():
    true, estimate = np.array([[1.0, 0], [1, 0]]), np.array([[0.5, 2], [np.nan, 0]])
    row = inference(true, estimate, estimate - 1, estimate + 1, np.array([[0, 0], [np.nan, 1]]))
    expected = {"bias": -0.5, "rmse": (4.25 / 3) ** 0.5, "coverage": 2 / 3, "untested": 0.25}
    expected |= {"power": 0.5, "false_positives": 0.5, "power_se": 0.5}
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_conditions_with_and_without_persons_share_a_folder_and_a_report(tmp_path):
    people = {"once": {}, "twice": {"occasions": 2}, "predicted": {"covariate": {"mastery": 1}}}
    factors = {"people": people, "estimator": ["monotone", "general"]}
    design = {"fixed": TEST | {"missing": 0.3}, "factors": factors}
    cd.run_study(design, tmp_path, reps=1, workers=1)
    study = cd.run_study(design, tmp_path, reps=2, workers=1)
    assert study.failures.empty
    assert list(study.summary["replications"]) == [2] * 6
    assert list(study.effects["effect"]) == ["growth", "covariate_on_mastery"]
    assert json.loads((tmp_path / "study.json").read_text())["version"] == 1
    assert pq.read_schema(tmp_path / "parts/0-0-0.parquet").names[-1] == "errors"
    cd.write_study_report(study, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Covariate on mastery." in page and "Who learnt what" in page


@pytest.mark.parametrize("analysis", [{"plug_in": False}, {"estimator": "auto"}])
def test_the_sampler_and_the_prior_give_growth_and_learning(analysis):
    fixed = TEST | analysis | {"n": 150, "occasions": 2, "gain": 0.7}
    row = cd.run_study({"replications": 1, "fixed": fixed}, workers=1).summary.iloc[0]
    assert row["growth_power"] == 1 and row["growth_rmse"] < 0.15
    assert row["learning_accuracy"] == pytest.approx(row["learning_claimed"], abs=0.08)


def test_a_model_that_cannot_be_fitted_is_refused_before_any_fit():
    with pytest.raises(cd.CogdiagError, match="cannot go with free"):
        cd.run_study({"fixed": TEST | PERSONS | {"transitions": "free"}})
