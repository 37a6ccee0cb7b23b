"""Every built-in measure equals what a loop written by hand gives on the same data sets."""

import numpy as np
import pandas as pd
import pytest

import cogdiag as cd

pytestmark = pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
FIXED = {"items": 12, "attributes": 3, "n": 400, "model": "dina", "guess": [0.1, 0.3], "starts": 1}
REPS = 3


def run(measures, factors=(), **settings):
    design = {"fixed": FIXED | settings | {"measures": measures}, "factors": dict(factors)}
    return cd.run_study(design, reps=REPS, workers=1)


def by_hand(study, model="dina", **keywords):
    for at in range(REPS):
        data, q = study.design.data(0, at), study.design.fitted_q(0, at)
        yield data, cd.fit(data.responses, q, model, starts=1, **{"plug_in": True, **keywords})


def assert_figures(study, **expected):
    assert study.failures.empty
    for name, values in expected.items():
        assert study.summary[name][0] == pytest.approx(np.hstack(values).mean(), abs=1e-6), name


def test_rejections_of_fit():
    study = run(
        ["absolute_fit", "residuals", "person_fit", "lr_test"],
        model="dino",
        n=150,
        fit_model="acdm",
    )
    fits = [fit for _, fit in by_hand(study, "acdm")]
    p = np.array([cd.absolute_fit(fit).p for fit in fits])
    larger = [cd.fit(data.responses, data.q, starts=1) for data, _ in by_hand(study)]
    seeds = study.results["seed"] % 2**32
    assert_figures(
        study,
        absolute_fit_p=p,
        absolute_fit_rejected=p < 0.05,
        lr_test_p=[cd.lr_test(*pair).p for pair in zip(fits, larger, strict=True)],
        residuals_log_odds_rejected=[
            cd.residuals(fit).summary["significant"]["log_odds"] > 0 for fit in fits
        ],
        person_fit_rejected=[
            cd.person_fit(*x).share_flagged for x in zip(fits, seeds, strict=True)
        ],
    )
    assert study.summary["absolute_fit_p_se"][0] == pytest.approx(p.std(ddof=1) / REPS**0.5)
    np.testing.assert_allclose(study.results["absolute_fit_p"], p)


def test_dif_and_differences_between_groups():
    impact = {"base_rate": {"A1": 0.5, "A2": 0.5, "A3": 0.25}}
    measures = {"dif": {"anchors": ["item2"]}, "compare_groups": {}}
    study = run(measures, groups=2, n=1000, impact=impact, dif={"item7": -0.15})
    fits = [fit for _, fit in by_hand(study, groups="group")]
    tests = [cd.dif(fit, anchors=["item2"]).table.set_index("item") for fit in fits]
    gaps = [cd.compare_groups(fit).differences for fit in fits]
    true = np.array([0, 0, -0.25])
    assert_figures(
        study,
        dif_power=[each["p"]["item7"] < 0.05 for each in tests],
        dif_false_positives=[each["p"].drop(["item7", "item2"]) < 0.05 for each in tests],
        dif_familywise=[each["flagged"].drop("item7").any() for each in tests],
        dif_untested=[0],
        compare_groups_bias=[true - each["difference"] for each in gaps],
        compare_groups_power=[each["p"][2] < 0.05 for each in gaps],
        compare_groups_false_positives=[each["p"][:2] < 0.05 for each in gaps],
    )
    assert study.summary["dif_power"][0] > 0.5 and study.summary["probability_rmse"][0] < 0.05


def test_the_model_chosen():
    measures = {"compare": {"models": ["lcdm", "dina", "llm"]}}
    study = run(measures, {"model": ["dina", "crum", "dino"]}, model=None, n=1000, guess=0.1)
    table = study.measures["compare"].set_index("model")
    assert table["bic_dina"]["dina"] == table["bic_llm"]["crum"] == table["bic_lcdm"]["dino"] == 1
    np.testing.assert_array_equal(table["bic_right"], [1, 1, np.nan])


def test_a_reduced_model_holds_if_the_true_values_have_its_form():
    study = run(["select_item_models"], model="gdina", between="even")  # which is additive
    found = [cd.select_item_models(fit) for _, fit in by_hand(study, "gdina")]
    table = pd.concat(each.table for each in found)
    tested = table.dropna(subset="p")
    assert_figures(
        study,
        select_item_models_false_positives=tested.query("model == 'acdm'")["p"] < 0.05,
        select_item_models_power=tested.query("model != 'acdm'")["p"] < 0.05,
        select_item_models_right=table.query("model == 'acdm'")["chosen"],
    )


@pytest.mark.parametrize("kind", ["add", "remove"])
def test_q_recovery(kind):
    measures = {"validate_q": {"method": "pvaf"}, "given": lambda q: q}
    study = run(measures, n=150, fit_model="gdina", q_errors=0.06, q_error_kind=kind)
    right, wrong = [], []
    for data, fit in by_hand(study, "gdina"):
        right.append(cd.validate_q(fit, "pvaf").suggested.eq(data.q).to_numpy())
        wrong.append((changes := (fit.model.q.to_frame() - data.q).to_numpy()) != 0)
        assert changes.sum() == {"add": 2, "remove": -2}[kind]
    right, wrong = np.array(right), np.array(wrong)
    assert_figures(
        study,
        validate_q_items=right.all(axis=2),
        validate_q_mended=right[wrong],
        validate_q_spoiled=~right[~wrong],
        given_entries=[34 / 36],
        given_mended=[0],
    )


def test_a_learnt_q_is_matched_to_the_true_attributes():
    fixed = {"q": "01 10 11 10 01 10 01 10", "n": 600, "guess": 0.1, "slip": 0.1, "model": "dina"}
    sizes = {size: {"measures": {"discover_q": {"attributes": size}}} for size in (2, 1)}
    study = cd.run_study({"fixed": fixed, "factors": {"size": sizes}}, reps=1, workers=1)
    assert study.summary["discover_q_attributes"].tolist() == [1, 0]
    assert study.summary["discover_q_entries"].tolist() == [1, 9 / 16]


def test_coverage():
    study = run(["coverage"], model="gdina", n=150)
    items, classes, untested = [], [], []
    for data, fit in by_hand(study, "gdina"):
        errors, truth = cd.standard_errors(fit), data.calibration
        for found, table, true in (
            (items, errors.items, truth.item_probabilities["probability"]),
            (classes, errors.classes, truth.class_proportions.reset_index(drop=True)),
        ):
            found.append(true.between(table["lower"], table["upper"])[table["lower"].notna()])
        untested.append(errors.items["lower"].isna())
    assert_figures(
        study, coverage_items=items, coverage_classes=classes, coverage_untested=untested
    )


def test_calibration():
    study = run(["calibration", "coverage"], n=40, plug_in=False)
    pairs = list(by_hand(study, plug_in=False))
    p = np.hstack([fit.mastery.to_numpy().ravel() for _, fit in pairs])
    has = np.hstack([data.profiles.to_numpy().ravel() for data, _ in pairs])
    bins = pd.DataFrame({"claimed": p, "actual": has}).groupby((p * 10).astype(int).clip(max=9))
    assert_figures(
        study,
        calibration_brier=(p - has) ** 2,
        calibration_attribute_excess=np.maximum(p, 1 - p) - ((p > 0.5) == has),
        calibration_profile_claimed=[cd.accuracy(fit, "eap").test for _, fit in pairs],
        calibration_error=[bins.sum().diff(axis=1)["actual"].abs().sum() / len(p)],
        coverage_prevalence=[
            fit.prevalence_interval.eval("lower < 0.5 < upper") for _, fit in pairs
        ],
    )
    np.testing.assert_allclose(study.reliability[["claimed", "actual"]], bins.mean())


def test_a_prior_of_ones_own_is_that_of_fit():
    prior = cd.Prior(guess=(5, 20), items={"item1": {"slip": (30, 30)}}, classes=2)
    study = run([], {"prior": [prior, None]}, n=60)
    assert_figures(study)
    fits = [fit for _, fit in by_hand(study, prior=prior)]
    np.testing.assert_allclose(study.results["loglik"][0], [fit.loglik for fit in fits])
    assert (study.results["loglik"][0] < study.results["loglik"][1]).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"occasions": 2, "n": 200},
        {"covariate": {"mastery": 1}},
        {"groups": [1, 2, 1], "dif": {"item1": 0.1}, "missing": 0.1},
        {"hierarchy": [["A1", "A2"]]},
        {"q": "10 01 20 02 11 21 10 01 20 02", "attributes": 2},
        {"estimator": "conjunctive"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_measures_go_with_other_settings(settings):
    measures = ["absolute_fit", "residuals", "coverage", "calibration", "validate_q"]
    fixed = FIXED | settings | {"measures": {name: {} for name in measures}}
    fixed["measures"] |= {"compare": {"models": ["dina", "dino"]}}
    study = cd.run_study({"fixed": fixed}, reps=1, workers=1)
    assert study.failures["failure"].tolist() == []
    assert study.summary["compare_bic_right"][0] == 1
    if "estimator" not in settings:
        assert study.summary["coverage_items"][0] > 0.8
        assert abs(study.summary["calibration_attribute_excess"][0]) < 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"measures": ["covrage"]}, "Did you mean 'coverage'"),
        ({"measures": ["dif"]}, "needs the setting groups"),
        ({"measures": {"validate_q": {"metod": "pvaf"}}}, "Did you mean 'method'"),
        ({"measures": {"validate_q": {"method": "best"}}}, "Unknown method 'best'"),
        ({"measures": {"compare": {"models": 3}}}, "cannot take"),
        ({"measures": {"calibration": {"bins": 3}}}, "takes no options"),
        ({"measures": 3}, "name of its own"),
        ({"prior": {"guess": 3}}, "pair of numbers"),
        ({"prior": {"guess": [2, 5]}, "estimator": "auto"}, "has its own prior"),
        ({"q_errors": 0.1, "q_error_kind": "over"}, "Unknown q_error_kind"),
        ({"q_errors": 0.4, "q_error_kind": "remove"}, "this Q-matrix allows"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(settings, message, tmp_path):
    with pytest.raises(cd.CogdiagError, match=message):
        cd.run_study({"fixed": FIXED | settings}, tmp_path / "out", workers=1)
    assert not (tmp_path / "out").exists()


def test_the_report_has_every_measure_and_keeps_text_as_text(tmp_path):
    measures = {"calibration": {}, "<b>$x$": lambda fit: {"<i>": fit.bic}, "broken": lambda: 1 / 0}
    study = run(measures, {"n": [50, 100]}, n=None)
    cd.write_study_report(study, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for text in ("Reliability", "Brier score", "&lt;b&gt;$x$", "broken: ZeroDivisionError"):
        assert text in page
    assert "<b>$" not in page and "<i>" not in page
    assert study.to_dict()["reliability"] and "attribute_excess" in str(study)
