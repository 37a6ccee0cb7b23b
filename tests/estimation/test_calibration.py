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
