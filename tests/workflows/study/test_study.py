import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import cogdiag as cd
from cogdiag.workflows.simulation import estimators
from cogdiag.workflows.study import load_design, replication
from cogdiag.workflows.study.anova import anova
from cogdiag.workflows.study.summaries import recovery

pytestmark = pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
ROWS = "10 01 11 10 01 11 10 01"
FIXED = {"q": ROWS, "model": "dina", "guess": [0.1, 0.3]}
DESIGN = {"replications": 3, "fixed": FIXED, "factors": {"n": [60, 200]}}


def run(design, out=None, **keywords):
    return cd.run_study(design, out, workers=1, **keywords)


def test_summary_equals_fits_made_by_hand():
    models = ["crum", "dina", "dino", "lcdm"]
    effects = {"intercept": -1.1, "main": 1.3, "e": 3, "interaction": 0.24}
    fixed = {"n": 300, "q": "10 01 11 11", "items": 12, "model": models, "effects": effects}
    study = run({"replications": 4, "fixed": fixed})
    q, errors, slips, right, ceiling, squares = study.design.data(0, 0).q, [], [], [], [], []
    for seed in study.results["seed"]:
        data = cd.simulate(q, 300, models, effects=effects, seed=seed)
        fit, truth = cd.fit(data.responses, q, models * 3, plug_in=True), data.calibration
        table = fit.calibration.coefficients("logit")
        errors.append(table["kind"].map(effects) - table["estimate"])
        slips.append(truth.guess_slip["slip"] - fit.guess_slip["slip"])
        right.append(fit.classify().eq(data.profiles).all(axis=1))
        ceiling.append(truth.evaluate(data.responses).classify().eq(data.profiles))
        squares.append((truth.probabilities - fit.calibration.probabilities) ** 2)
    row = study.summary.iloc[0]
    for kind in effects:
        of_kind = np.array(errors)[:, table["kind"] == kind]
        assert row[f"{kind}_bias"] == pytest.approx(of_kind.mean(), abs=1e-5)
        assert row[f"{kind}_rmse"] == pytest.approx(np.sqrt((of_kind**2).mean(0)).mean(), abs=1e-5)
    assert row["slip_bias"] == pytest.approx(np.mean(slips), abs=1e-6)
    assert row["profile_accuracy"] == pytest.approx(np.mean(right))
    assert row["attribute_ceiling"] == pytest.approx(np.mean(ceiling))
    assert row["probability_rmse"] == pytest.approx(np.mean(squares) ** 0.5)


def test_another_model_is_judged_on_the_true_cells():
    study = run({"replications": 1, "fixed": FIXED | {"n": 200, "fit_model": "gdina"}})
    data = study.design.data(0, 0)
    true, fitted = data.calibration.item_probabilities, cd.fit(data.responses, data.q)
    squares = (true["probability"] - fitted.item_probabilities["probability"]) ** 2
    by_cell = squares.groupby([true["item"], true["probability"]]).mean()
    assert study.summary["probability_rmse"][0] == pytest.approx(by_cell.mean() ** 0.5)


def test_monte_carlo_errors_match_the_spread_between_studies():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(600, 100, 5)) * np.arange(1, 6) + rng.normal(size=(600, 100, 1))
    table = pd.DataFrame(map(recovery, errors))
    for name in ("bias", "rmse"):
        assert table[f"{name}_se"].mean() == pytest.approx(table[name].std(), rel=0.1)
    assert table["robust"].mean() == pytest.approx(table["rmse"].mean(), rel=0.02)


def test_analyses_share_their_data_and_truth_is_drawn_anew():
    factors = {"estimator": list(estimators.ESTIMATORS), "q_errors": [0, 0.3]}
    study = run({"replications": 2, "fixed": FIXED | {"n": 150}, "factors": factors})
    assert study.failures.empty
    assert study.results.groupby("replication")["profile_ceiling"].nunique().eq(1).all()
    accuracy = study.summary.pivot_table("profile_accuracy", "estimator", "q_errors")
    assert accuracy[0].mean() > accuracy[0.3].mean()
    rmse = study.summary.groupby("estimator")["probability_rmse"].mean().dropna()
    assert set(rmse.index) == set(estimators.PARAMETRIC) and rmse.nunique() == 4
    first, second = (study.design.data(0, at).calibration.guess_slip for at in (0, 1))
    assert (first["guess"] != second["guess"]).all()


def test_data_depend_on_the_condition_and_not_on_its_place():
    alone = load_design({"fixed": FIXED | {"n": 200, "slip": 0.2}})
    assert_frame_equal(alone.data(0, 2).responses, load_design(DESIGN).data(1, 2).responses)
    other = load_design(DESIGN | {"seed": 1})
    assert not alone.data(0, 2).responses.equals(other.data(1, 2).responses)


def test_added_replications_are_the_only_ones_run(tmp_path, monkeypatch):
    whole = run(DESIGN)
    run(DESIGN, tmp_path, reps=1)
    ran, replicate = [], replication.Replicator.__call__

    def counting(self, at):
        ran.extend([at] * ("q" in self.condition.settings))
        return replicate(self, at)

    monkeypatch.setattr(replication.Replicator, "__call__", counting)
    assert_frame_equal(run(DESIGN, tmp_path).summary, whole.summary, check_exact=True)
    assert sorted(ran) == [1, 1, 2, 2]
    assert_frame_equal(run(DESIGN, tmp_path, reps=1).results, whole.results, check_exact=True)


def test_overlapping_runs_count_once(tmp_path):
    whole = run(DESIGN, tmp_path / "a")
    run(DESIGN, tmp_path / "b", reps=2)
    (tmp_path / "b/parts/0-0-1.parquet").rename(tmp_path / "a/parts/0-0-1.parquet")
    assert_frame_equal(cd.load_study(tmp_path / "a").summary, whole.summary)
    assert "Unfinished" in str(cd.load_study(tmp_path / "b"))


def test_folders_that_hold_something_else_are_refused(tmp_path):
    run(DESIGN, tmp_path, reps=1)
    for change in ({"seed": 1}, {"fixed": FIXED | {"slip": 0.1}}, {"factors": {"n": [200, 60]}}):
        with pytest.raises(cd.CogdiagError, match="another design"):
            run(DESIGN | change, tmp_path)
    (tmp_path / "parts/0-0-0.parquet").write_bytes(b"")
    with pytest.raises(cd.CogdiagError, match="damaged"):
        cd.load_study(tmp_path)
    manifest = tmp_path / "study.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"version": 3}), "utf-8")
    with pytest.raises(cd.CogdiagError, match="format version 3"):
        cd.load_study(tmp_path)
    manifest.unlink()
    with pytest.raises(cd.CogdiagError, match="would be overwritten"):
        run(DESIGN, tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        {"factors": None},
        {"factors": {"n": []}},
        {"factors": {"n": [[None, {"n": 60}]]}},
        {"factors": {"n": [[60, []]]}},
        {"fixed": {"q": None}},
        {"replications": "3"},
        {"name": None},
    ],
)
def test_a_damaged_design_is_named(tmp_path, damage):
    run(DESIGN, tmp_path, reps=1)
    content = json.loads((tmp_path / "study.json").read_bytes())
    content["design"] |= damage
    (tmp_path / "study.json").write_text(json.dumps(content), "utf-8")
    for use in (cd.load_study, lambda folder: run(DESIGN, folder)):
        with pytest.raises(cd.CogdiagError, match=r"study\.json as a study: .*damaged"):
            use(tmp_path)


def test_parts_from_elsewhere_are_named(tmp_path):
    run(DESIGN, tmp_path, reps=1).summary.to_parquet(stray := tmp_path / "parts/0-7-7.parquet")
    with pytest.raises(cd.CogdiagError, match=r"0-7-7\.parquet is damaged"):
        cd.load_study(tmp_path)
    stray.rename(tmp_path / "parts/99-0-0.parquet")
    with pytest.raises(cd.CogdiagError, match=r"99-0-0\.parquet is no part"):
        cd.load_study(tmp_path)


@pytest.mark.filterwarnings("error::cogdiag.CogdiagWarning")
def test_a_study_records_the_numpy_that_began_it(tmp_path):
    run(DESIGN, tmp_path, reps=1)
    manifest = tmp_path / "study.json"
    content = json.loads(manifest.read_bytes())
    assert content.pop("numpy") == np.__version__
    manifest.write_text(json.dumps(content | {"numpy": "1.0"}), "utf-8")
    with pytest.warns(cd.CogdiagWarning, match="begun with NumPy 1.0"):
        run(DESIGN, tmp_path, reps=1)
    manifest.write_text(json.dumps(content), "utf-8")
    run(DESIGN, tmp_path, reps=1)
    assert json.loads(manifest.read_bytes()).keys() == content.keys()


def test_failures_are_kept_with_their_seeds():
    study = run({"replications": 12, "fixed": FIXED | {"n": 4, "missing": 0.45}})
    assert len(study.results) == 12 and 0 < len(study.failures) < 12
    assert study.summary["failed"][0] == pytest.approx(len(study.failures) / 12)
    q, seed = study.design.data(0, 0).q, study.failures["seed"].iloc[0]
    data = cd.simulate(q, 4, "dina", guess=(0.1, 0.3), missing=0.45, seed=seed)
    with pytest.raises(cd.CogdiagError, match="Nobody responded"):
        cd.fit(data.responses, q, "dina")


def test_anova_agrees_with_statsmodels():
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    factors = pd.MultiIndex.from_product(
        [[*"pqrs"], [*"tuv"], [*"wx"]], names=list("abc")
    ).to_frame(False)
    y = pd.Series(np.random.default_rng(0).normal(size=24)).drop(5).reindex(factors.index)
    ours = anova(factors, pd.DataFrame({"y": y, "part": y.where(factors["a"] == "p")}))
    theirs = anova_lm(ols("y ~ (a + b + c) ** 2", factors.assign(y=y)).fit(), typ=2)
    squares = theirs["sum_sq"].iloc[:-1]
    eta = squares / (squares + theirs["sum_sq"].iloc[-1])
    expected = np.column_stack([theirs[["df", "F", "PR(>F)"]][:-1], eta])
    np.testing.assert_allclose(ours[["df", "f", "p", "partial_eta_squared"]][:6], expected)
    assert list(ours["effect"][6:]) == ["b", "c"]


def test_sen_cohen_has_the_conditions_and_their_ceilings():
    design = load_design("sen-cohen")
    assert (len(design), design.replications) == (384, 100)
    chosen = "n == 5000 and model == 'DINA' and attributes == 3"
    ceilings = {}
    for number, items in design.conditions.query(chosen)["items"].items():
        data = design.data(number, 0)
        right = data.calibration.evaluate(data.responses).classify().eq(data.profiles).all(axis=1)
        ceilings.setdefault(items, []).append(right.mean())
    np.testing.assert_allclose(pd.DataFrame(ceilings).mean(), [0.75, 0.85, 0.91], atol=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fixed", "line|end of document"),
        ("replicatons = 3", "Did you mean 'replications'"),
        ("[fixed]\nn = 50", "Give q"),
        (f"[fixed]\nq = '{ROWS}'", "sample size"),
        (f"[fixed]\nq = '{ROWS}'\n[factors]\nn = [50, 0]", "Condition 1: n = 0"),
        (f"[fixed]\nq = '{ROWS}'\nn = 9\nestimator = 'best'", "Unknown estimator"),
        (f"[fixed]\nq = '{ROWS}'\nn = 9\nfit_q = '10 01'", "same items"),
        (f"[fixed]\nq = '{ROWS}'\nn = 9\nhierarchy = 3", "hierarchy"),
        (f"[fixed]\nq = '{ROWS}'\nn = 9\nitems = 1", "no item measures 'A2'"),
        ("[fixed]\nq = '10 011'", "digit per attribute"),
        ("[fixed]\nq = 'absent.csv'", "absent.csv"),
        ("[factors]\nn = [50, 50]", "all different"),
        ("[factors]\nn = 50", "list of levels"),
        ("[fixed]\nn = 9\n[factors]\nn = [50]", "set by both"),
        ("[factors.seed]\na.n = 50", "another name"),
    ],
)
def test_mistakes_in_a_design_are_named_before_anything_is_written(tmp_path, text, message):
    (tmp_path / "design.toml").write_text(text, "utf-8")
    with pytest.raises(cd.CogdiagError, match=message):
        run(tmp_path / "design.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_without_plug_in_a_study_classifies_as_fit_does():
    study = run({"replications": 1, "fixed": FIXED | {"n": 40, "plug_in": False}})
    data = study.design.data(0, 0)
    fit = cd.fit(
        data.responses, data.calibration.model.q, data.calibration.model.item_models[0].name
    )
    right = fit.classify().eq(data.profiles).to_numpy().mean()
    assert study.results["attribute_accuracy"].item() == pytest.approx(right)
