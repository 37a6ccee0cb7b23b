"""Scoring next year's class with a calibration that has this year's as groups."""

import numpy as np
import pandas as pd
import pytest

import cogdiag as cd
from cogdiag.errors import InputError

pytestmark = [
    pytest.mark.usefixtures("short_chains"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
Q = cd.random_q(9, 2)
STRUCTURES = ["saturated", "higher-order", "loglinear", "independent"]


@pytest.fixture(scope="module")
def marks():
    """A weak and a strong class, each tested twice."""
    frame = cd.simulate(Q, 160, "dina", guess=0.2, slip=0.2, seed=1).responses
    total = frame.sum(axis=1) + np.random.default_rng(0).normal(0, 3, 160)
    frame = frame.iloc[np.argsort(total.to_numpy())].reset_index(drop=True)
    return frame.assign(form=np.repeat(["7A", "7B"], 80), id=np.arange(160) // 2, time=[1, 2] * 80)


def once(marks):
    return marks.drop(columns=["id", "time"])


@pytest.mark.parametrize("structure", ["saturated", "higher-order"])
def test_a_new_class_is_scored_by_the_mean_of_the_proportions(marks, structure):
    saved = cd.fit(once(marks), Q, "dina", groups="form", structure=structure, plug_in=True)
    saved = saved.calibration
    mean = saved.class_proportions.mean(axis=1)
    pooled = cd.Calibration.from_probabilities(Q, saved.item_probabilities, mean)
    new = once(marks)[::8].assign(form=["7A", "7C"] * 10)
    expected = pooled.evaluate(new).mastery.to_numpy()
    own = saved.evaluate(new.assign(form="7A"), groups="form").mastery.to_numpy()
    assert np.abs(own - expected).max() > 0.05

    unnamed, named = saved.evaluate(new), saved.evaluate(new, groups="form")
    assert unnamed.mastery.to_numpy() == pytest.approx(expected)
    assert named.mastery.to_numpy()[1::2] == pytest.approx(expected[1::2])
    assert named.mastery.to_numpy()[::2] == pytest.approx(own[::2])
    assert "none was named" in str(unnamed) and "but not '7C'" in " ".join(named.notes)


@pytest.mark.parametrize(
    "options",
    [
        *({"structure": name} for name in STRUCTURES),
        {"occasion": "time"},
        {"occasion": "time", "structure": "higher-order", "transitions": "free"},
        {"traits": 1},
    ],
    ids=str,
)
def test_every_kind_of_saved_calibration_gives_a_new_class_its_page(marks, options, tmp_path):
    reading = {"occasion": "time"} if "occasion" in options else {}
    data = marks if reading else once(marks)
    cd.fit(data, Q, "dina", groups="form", **options).calibration.save(tmp_path / "model.json")
    saved, new = cd.load(tmp_path / "model.json"), data[70:90]
    weak, between, strong = (
        saved.evaluate(new.assign(form=name), groups="form", **reading)
        for name in ("7A", "7C", "7B")
    )
    assert weak.prevalence.mean() < between.prevalence.mean() < strong.prevalence.mean()
    unnamed = saved.evaluate(new.drop(columns="form"), **reading)
    pd.testing.assert_frame_equal(unnamed.mastery, between.mastery)
    for scored in (weak, between, unnamed):  # the first leaves a known group empty
        cd.write_class_page(scored, page := tmp_path / "class.html")
        text = page.read_text("utf-8")
        assert "(average group)" not in text
        assert ("likely range" in text) == ("traits" not in options)


def test_a_known_name_in_another_spelling_is_refused(marks):
    saved = cd.fit(once(marks), Q, "dina", groups="form", plug_in=True).calibration
    with pytest.raises(InputError, match="has the group '7A', but not '7 a'"):
        saved.evaluate(once(marks).assign(form="7 a"), groups="form")


def test_freed_items_have_no_values_for_a_new_class(marks):
    freed = cd.fit(once(marks), Q, "dina", groups="form", free_items=[0], plug_in=True)
    with pytest.raises(InputError, match="were freed"):
        freed.calibration.evaluate(once(marks))
