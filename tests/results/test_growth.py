"""Growth, transitions and learning, as users ask for them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from persons import READ, Q, repeated_test

import cogdiag as cd
from cogdiag.errors import InputError, LimitError, UnavailableError

TABLE, PROFILES = repeated_test(800, gain=np.resize([0.2, 0.5], 800), together=0.3)
SMALL, _ = repeated_test(60, occasions=3)


@cache
def large(**keywords):
    return cd.fit(TABLE, Q, "dina", **READ, groups="arm", starts=1, **keywords)


@cache
def small():
    return cd.fit(SMALL, Q, "dina", **READ, starts=1, transitions="attribute")


@pytest.mark.parametrize(
    ("name", "n_params", "at_least"),
    # TDCM 0.3.0 reports -53295.82 for trial, but its own estimates give the value below.
    [("growth", 311, -21369.718), ("trial", 345, -53384.445)],
)
def test_the_peers_model(shared, name, n_params, at_least):
    files = shared / "data" / name / "responses.csv", shared / "data" / name / "q.csv"
    fit = cd.fit(*files, "lcdm", **READ, transitions="free", starts=1, plug_in=True)
    assert (fit.n_params, 2 * fit.n) == (n_params, len(fit.mastery))
    assert fit.loglik > at_least
    if name == "growth":
        gains = fit.transitions.query("before == 0 and after == 1")["probability"]
        assert list(fit.growth["before"]) == pytest.approx([0.190, 0.317, 0.392, 0.242], abs=0.015)
        assert list(gains) == pytest.approx([0.320, 0.419, 0.451, 0.629], abs=0.015)


@pytest.mark.parametrize("plug_in", [False, True])
def test_growth_and_its_differences_are_those_of_the_truth(plug_in):
    fit = large().plug_in if plug_in else large()
    change = PROFILES[:, 1] - PROFILES[:, 0]
    truth = np.column_stack([change[0::2].mean(axis=0), change[1::2].mean(axis=0)])
    assert list(fit.growth["growth"]) == pytest.approx(truth.ravel(), abs=0.035)
    assert list(fit.growth["group"]) == ["control", "taught"] * 3
    compared = cd.compare_growth(fit)
    differences = compared.differences
    assert list(differences["difference"]) == pytest.approx(np.diff(truth).ravel(), abs=0.05)
    assert (differences["adjusted_p"] < 0.01).all()
    assert list(compared.tests["p"]) == pytest.approx(list(differences["p"]))


def test_the_sampler_and_the_information_agree_in_a_large_sample():
    drawn, estimated = large().growth, large().plug_in.growth
    assert list(drawn["growth"]) == pytest.approx(list(estimated["growth"]), abs=0.015)
    assert (drawn["se"] / estimated["se"]).mean() == pytest.approx(1, abs=0.15)


def test_transitions_add_up_to_the_growth():
    fit = large().plug_in
    rates = fit.transitions["probability"].to_numpy().reshape(-1, 2, 2)
    before = fit.growth["before"].to_numpy()
    assert rates.sum(axis=2) == pytest.approx(1)
    assert (1 - before) * rates[:, 0, 1] + before * rates[:, 1, 1] == pytest.approx(
        fit.growth["after"]
    )


def test_learning_is_calibrated_and_agrees_with_mastery():
    fit = large()
    learnt, told = (PROFILES[:, 1] > PROFILES[:, 0]).ravel(), fit.learning.to_numpy().ravel()
    for low, high in [(0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)]:
        within = (low <= told) & (told <= high)
        error = np.sqrt((told * (1 - told))[within].sum())
        assert abs(learnt[within].sum() - told[within].sum()) < 3 * error
    change = np.diff(fit.mastery.to_numpy().reshape(-1, 2, 3), axis=1)[:, 0]
    np.testing.assert_allclose(fit.learning - fit.forgetting, change, atol=1e-9)
    assert list(fit.learning.index[:2]) == [("1", "2"), ("2", "2")]


def test_a_class_that_learnt_nothing_is_not_told_that_it_did():
    table, _ = repeated_test(28, gain=0, loss=0, noise=0.2)
    fit = cd.fit(table, Q, **READ)
    assert (np.maximum(fit.learning, fit.forgetting) >= 0.8).mean(axis=None) <= 0.02
    assert ((fit.growth["lower"] < 0) & (fit.growth["upper"] > 0)).all()


def test_three_occasions_have_two_intervals_and_the_whole():
    periods = small().growth.query("attribute == 'A1'")
    assert list(zip(periods["from"], periods["to"], strict=True)) == [
        ("1", "2"),
        ("2", "3"),
        ("1", "3"),
    ]
    assert periods["growth"].iloc[2] == pytest.approx(periods["growth"].iloc[:2].sum())
    assert small().learning.shape == (120, 3)
    assert "3 occasions" in str(small()) and len(small().to_dict()["transitions"]) == 24


def test_neither_the_order_of_rows_nor_of_attributes_matters():
    shuffled = SMALL.sample(frac=1, random_state=0)
    other = cd.fit(shuffled, Q.iloc[::-1, ::-1], "dina", **READ, starts=1, transitions="attribute")
    pd.testing.assert_frame_equal(
        other.learning.loc[small().learning.index, Q.columns], small().learning
    )


def test_no_change_is_given_without_evidence_on_both_sides():
    table = SMALL.drop([0, 4, 8]).astype(dict.fromkeys(Q.index, float))
    table.loc[9, Q.index[Q["A1"] == 1]] = np.nan  # the fourth person, at first
    learning = small().calibration.evaluate(table, **READ).learning
    absent = learning.isna().stack()
    expected = [("1", "2", a) for a in Q] + [("3", "3", a) for a in Q] + [("4", "2", "A1")]
    assert list(absent[absent].index) == expected


def test_a_saved_calibration_scores_a_later_occasion(tmp_path):
    small().calibration.save(tmp_path / "model.json")
    loaded, last = cd.load(tmp_path / "model.json"), SMALL[SMALL["time"] == 3]
    later = loaded.evaluate(pd.concat([SMALL, last.assign(time=4)]), **READ)
    assert later.learning.shape == (180, 3)
    assert any("rates of its last interval" in note for note in later.notes)
    # The same answers again are no sign of learning.
    assert later.learning.xs("4", level="occasion").max(axis=None) < 0.8
    alone = loaded.evaluate(last.drop(columns="time"), id="id")
    np.testing.assert_allclose(alone.mastery, loaded.evaluate(last, **READ).mastery)
    with pytest.raises(InputError, match="0 comes before 3"):
        loaded.evaluate(pd.concat([last, last.assign(time=0)]), **READ)
    with pytest.raises(UnavailableError, match="only scored"):
        later.growth  # noqa: B018


def test_drift_is_found_and_freed_and_learning_is_not_taken_for_it():
    table, rng = TABLE.copy(), np.random.default_rng(0)
    table.loc[(table["time"] == 2) & (rng.random(len(table)) < 0.35), "i04"] = 1
    options = {"starts": 1, "plug_in": True, "transitions": "attribute"} | READ
    shared = cd.fit(table, Q, "dina", **options)
    assert cd.drift(shared).flagged == ["i04"]
    freed = cd.fit(table, Q, "dina", free_items=["i04"], **options)
    assert cd.lr_test(shared, freed).df == 2
    assert freed.guess_slip["guess"][["i04 [1]", "i04 [2]"]].tolist() == pytest.approx(
        [0.15, 0.45], abs=0.06
    )


def test_forms_may_differ():
    table = TABLE.astype(dict.fromkeys(Q.index, float))
    table.loc[table["time"] == 1, Q.index[:3]] = table.loc[table["time"] == 2, Q.index[3:6]] = (
        np.nan
    )
    fit = cd.fit(table, Q, "dina", **READ, starts=1, plug_in=True)
    truth = (PROFILES[:, 1] - PROFILES[:, 0]).mean(axis=0)
    assert list(fit.growth["growth"]) == pytest.approx(truth, abs=0.04)


def test_growth_is_left_open_if_an_occasion_has_no_item_on_the_attribute():
    table = TABLE.astype(dict.fromkeys(Q.index, float))
    table.loc[table["time"] == 2, Q.index[Q["A1"] == 1]] = np.nan
    fit = cd.fit(table, Q, "dina", **READ, starts=1, plug_in=True)
    assert list(fit.growth["growth"].isna()) == [True, False, False]
    assert any(note.startswith("No item on 'A1' is shared") for note in fit.notes)
    assert not any("is shared" in note for note in large().notes)


def test_a_class_is_followed_with_the_items_of_a_calibration(tmp_path):
    large().calibration.save(tmp_path / "model.json")
    table, profiles = repeated_test(28, seed=1, gain=0.8, loss=0)
    fit = cd.fit(table, Q, **READ, fixed=tmp_path / "model.json", transitions="attribute")
    assert fit.n_params == 7 + 6
    assert list(fit.growth["growth"]) == pytest.approx(
        np.diff(profiles, axis=1).mean(axis=(0, 1)), abs=0.15
    )


def test_without_forgetting_nobody_loses_anything():
    fit = cd.fit(SMALL, Q, "dina", **READ, forgetting=False, starts=1, plug_in=True)
    assert fit.forgetting.max(axis=None) < 1e-9
    assert fit.growth["p"].isna().all()
    with pytest.raises(UnavailableError, match="Give the smaller model first"):
        cd.lr_test(small(), fit)
    assert cd.lr_test(fit, small(), bootstrap=2).note.endswith("sets probabilities to zero.")


def test_simulating_from_a_calibration_gives_back_its_growth():
    responses, profiles = large().estimates.simulate(5000)
    shares = profiles.groupby([responses[name].to_numpy() for name in ("group", "occasion")]).mean()
    assert list(shares.diff().iloc[1::2].to_numpy().T.ravel()) == pytest.approx(
        list(large().plug_in.growth["growth"]), abs=0.025
    )


@pytest.mark.parametrize(
    ("table", "keywords", "error", "words"),
    [
        (SMALL, {"occasion": None, "forgetting": False}, InputError, "need a repeated test"),
        (SMALL, {"transitions": "markov"}, InputError, "Choose from auto, attribute, free"),
        (SMALL, {"transitions": "free", "covariates": ["x"]}, InputError, "cannot go with free"),
        (SMALL, {"levels": 7, "transitions": "free"}, LimitError, "can have 256 profiles"),
        (SMALL, {"levels": 7}, LimitError, "can have 16 attributes"),
        (SMALL[SMALL["time"] == 1], {}, InputError, "Change needs two"),
        (SMALL.assign(id=range(len(SMALL))), {}, InputError, "nobody has responses on two"),
        (
            SMALL.assign(**{i: SMALL[i].where(SMALL["time"] == 1) for i in Q.index}),
            {},
            InputError,
            "two",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
def test_refusals(table, keywords, error, words):
    with pytest.raises(error, match=words):
        cd.fit(table, Q, **READ | keywords)


def test_where_the_estimates_have_nobody_change_growth_is_not_significant(short_chains):
    held = 0
    for seed in range(6):
        table, _ = repeated_test(60, seed, gain=0, loss=0, noise=0.2)
        options = {
            "clusters": table["id"] % 12,
            "groups": "arm",
            "starts": 1,
            "transitions": "attribute",
        }
        fit = cd.fit(table, Q, "dina", **READ, **options)
        for each in (fit, fit.plug_in):
            assert not (each.growth["p"] < 0.01).any()
            assert not (cd.compare_growth(each).differences["p"] < 0.01).any()
        assert (fit.growth["se"] > 0.005).all()
        held += (fit.plug_in.growth["reason"] == "on a bound").sum()
    assert held > 5


def test_clusters_that_learn_together_widen_the_interval(short_chains):
    table, _ = repeated_test(600, gain=np.resize([0.05, 0.8], 20).repeat(30))
    options = {"starts": 1, "transitions": "attribute"} | READ
    apart, together = (
        cd.fit(table, Q, "dina", clusters=clusters, **options).growth["se"]
        for clusters in (None, (table["id"] - 1) // 30)
    )
    assert (together > 1.7 * apart).all()


def test_plain_values_have_prevalence_by_occasion_and_never_over_all():
    fit = small()
    scored = fit.calibration.evaluate(SMALL, **READ)
    for each in (fit, scored):
        values = each.to_dict()
        assert values["prevalence"] is values["prevalence_interval"] is None
        assert list(values["class_proportions"]) == list(fit.model.occasions)
    shares = [row["prevalence"] for row in scored.to_dict()["prevalence_by_occasion"]]
    means = scored.mastery.groupby(scored.responses.occasions.of_row).mean()
    assert shares == pytest.approx(list(means.T.to_numpy().ravel()))
    first = fit.to_dict()["prevalence_by_occasion"][0]
    assert first["prevalence"] == fit.growth["before"][0] > first["lower"]
