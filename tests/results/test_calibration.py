import json
from pathlib import Path

import numpy as np
import pytest
from small_tests import dina_data, q_frame

import cogdiag as cd

Q = q_frame("10 01 11")
ITEMS = {
    "i1": {"0": 0.2, "1": 0.9},
    "i2": {"0": 0.1, "1": 0.8},
    "i3": {"00": 0.1, "10": 0.3, "01": 0.5, "11": 0.9},
}
SHARES = {"00": 0.4, "10": 0.1, "01": 0.2, "11": 0.3}
CALIBRATION = cd.Calibration.from_probabilities(Q, ITEMS, SHARES)
FORMAT_1 = Path(__file__).with_name("calibration-format-1.json")


def test_simulated_responses_follow_the_values():
    responses, profiles = CALIBRATION.simulate(50_000, seed=1)
    rates = responses.i3.groupby([profiles.A1, profiles.A2]).agg(["mean", "size"])
    assert list(rates["mean"]) == pytest.approx([0.1, 0.5, 0.3, 0.9], abs=0.015)
    assert list(rates["size"] / 50_000) == pytest.approx([0.4, 0.2, 0.1, 0.3], abs=0.01)
    assert responses.equals(CALIBRATION.simulate(50_000, seed=1)[0])


def test_its_own_tables_rebuild_a_calibration():
    tables = CALIBRATION.item_probabilities, CALIBRATION.class_proportions
    assert cd.Calibration.from_probabilities(Q, *tables).probabilities_by_item() == ITEMS


def test_scoring_takes_any_subset_of_items_by_name():
    responses = CALIBRATION.simulate(5)[0]
    subset = CALIBRATION.evaluate(responses[["i3", "i1"]])
    assert subset.mastery.equals(CALIBRATION.evaluate(responses.assign(i2=np.nan)).mastery)
    assert not subset.undetermined.any(axis=None)
    assert set(CALIBRATION.evaluate(responses[["i1"]]).respondents().flag) == {"undetermined: A2"}


@pytest.mark.parametrize(
    ("items", "shares", "model", "words"),
    [
        (ITEMS | {"i2": {"0": 0.1}}, SHARES, "gdina", "i2 needs a probability for each of 0, 1"),
        (ITEMS | {"i2": {"0": 0.1, "1": np.nan}}, SHARES, "gdina", "i2, pattern 1, must be"),
        (ITEMS | {"i9": {}}, SHARES, "gdina", "no item i9"),
        (ITEMS, SHARES, "dina", "DINA cannot give the probabilities of item i3"),
        (ITEMS, SHARES, "acdm", "ACDM cannot give"),
        (ITEMS, SHARES | {"11": 0.6}, "gdina", "sum to 1.3"),
        (ITEMS, SHARES | {"11": np.inf}, "gdina", "sum to inf"),
        (ITEMS, {"000": 1.0}, "gdina", "one digit for each of 2"),
    ],
)
def test_bad_values_are_named(items, shares, model, words):
    with pytest.raises(cd.CogdiagError, match=words):
        cd.Calibration.from_probabilities(Q, items, shares, model)


def test_no_respondents_is_refused():
    with pytest.raises(cd.CogdiagError, match="n must be"):
        CALIBRATION.simulate(0)


def test_a_file_holds_no_respondent(tmp_path):
    responses, q = dina_data(50)
    cd.fit(responses.assign(id=[f"pupil{i}" for i in range(50)]), q).calibration.save(
        tmp_path / "m"
    )
    assert "pupil" not in (tmp_path / "m").read_text("utf-8")


def test_format_1_keeps_opening():
    calibration, content = cd.load(FORMAT_1), json.loads(FORMAT_1.read_text("utf-8"))
    assert calibration.probabilities_by_item() == content["item_probabilities"]
    assert calibration.class_proportions.T.to_dict("list") == content["class_proportions"]
    assert calibration.model.n_params == 15  # items 0 + 2 x 2 + 3 + 2 x 2, classes 2 x 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 99}, "format version 99; upgrade"),
        ({"format": "other"}, "format"),
        ({"class_proportions": {"00": [1, 1]}}, "for every profile"),
        ({"item_probabilities": {"i1": {"0": 2}}}, r"item_probabilities\.i1\.0"),
        ({"attributes": {"A1": 2}}, "unknown attribute A2"),
        ({"structure": "rasch"}, "structure_parameters"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, words):
    (tmp_path / "m").write_text(
        json.dumps(json.loads(FORMAT_1.read_text("utf-8")) | change), "utf-8"
    )
    with pytest.raises(cd.CogdiagError, match=words):
        cd.load(tmp_path / "m")


def test_a_file_in_the_home_folder_opens(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    CALIBRATION.save("~/m.json")
    assert cd.load("~/m.json").probabilities_by_item() == ITEMS


def test_format_1_scores_as_it_did():
    calibration = cd.load(FORMAT_1.with_name("calibration-format-1-trait.json"))
    scored = calibration.evaluate(np.array([[1, 1, 1, 1, 1], [1, 0, 0, 0, 0]])).mastery
    before = [[0.9982785622844607, 0.9996342599977499], [0.7631326276557621, 0.015857462001464415]]
    assert list(scored) == ["z", "b"] and np.allclose(scored, before, rtol=0, atol=1e-12)


def test_format_1_with_sorted_keys_is_refused(tmp_path):
    content = json.loads(FORMAT_1.with_name("calibration-format-1-trait.json").read_text("utf-8"))
    for moved in (
        json.dumps(content, sort_keys=True),
        json.dumps(content | {"attributes": {"b": 2, "z": 2}}),
    ):
        (tmp_path / "m").write_text(moved, "utf-8")
        with pytest.raises(cd.CogdiagError, match="keys are not in the order"):
            cd.load(tmp_path / "m")


@pytest.mark.parametrize("structure", ["saturated", "independent", "loglinear", "2pl"])
def test_the_order_of_keys_and_of_parameters_means_nothing(tmp_path, structure):
    responses, q = dina_data(60)
    q, groups = q.set_axis(["z", "b", "k"], axis=1), ["x", "y"] * 30
    fit = cd.fit(responses, q, "dina", structure=structure, groups=groups, starts=1)
    fit.calibration.save(path := tmp_path / "m")
    content = json.loads(path.read_text("utf-8"))
    for part in (content, content["draws"]):
        part.get("structure_parameters", []).reverse()
    path.write_text(json.dumps(content, sort_keys=True), "utf-8")
    scored = cd.load(path).evaluate(responses, groups=groups)
    assert scored.mastery.equals(fit.mastery) and scored.loglik == pytest.approx(fit.loglik)


def test_format_2_keeps_opening():
    calibration = cd.load(FORMAT_1.with_name("calibration-format-2.json"))
    scored = calibration.evaluate(np.array([[1, 1, 1, 1, 1], [1, 0, 0, 0, 0]])).mastery
    assert np.allclose(scored, [[0.998258, 0.998715], [0.604141, 0.026141]], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"count": 3}, "lacks some values"),
        ({"item_models": ["dina"]}, "1 models were given"),
        ({"item_probabilities": {}}, "item_probabilities lacks"),
        ({"structure_parameters": []}, "do not suit"),
    ],
)
def test_damaged_draws_are_refused(tmp_path, change, words):
    content = json.loads(FORMAT_1.with_name("calibration-format-2.json").read_text("utf-8"))
    content["draws"] |= change
    (tmp_path / "m").write_text(json.dumps(content), "utf-8")
    with pytest.raises(cd.CogdiagError, match=words):
        cd.load(tmp_path / "m")


def test_some_items_keep_their_draws():
    responses, q = dina_data(40)
    calibration, items = cd.fit(responses, q).calibration, ["i15", "i2", "i1", "i3"]
    whole, part = (
        each.evaluate(responses[items]) for each in (calibration, calibration.select(items))
    )
    assert np.allclose(whole.mastery, part.mastery)


def test_a_calibration_has_the_accuracy_of_its_population():
    responses, profiles = CALIBRATION.simulate(20_000, seed=5)
    right = (CALIBRATION.evaluate(responses).classify("map") == profiles).all(axis=1).mean()
    assert cd.accuracy(CALIBRATION).test == pytest.approx(right, abs=0.01)


def test_log_linear_coefficients_give_the_proportions():
    fit = cd.fit(*dina_data(300), "dina", structure="loglinear", plug_in=True)
    effects = fit.calibration.structure_coefficients.set_index("term").estimate
    logs = np.log(fit.class_proportions / fit.class_proportions["000"])
    assert list(effects.index) == ["A1", "A2", "A3", "A1:A2", "A1:A3", "A2:A3"]
    assert logs["101"] == pytest.approx(effects[["A1", "A3", "A1:A3"]].sum())
