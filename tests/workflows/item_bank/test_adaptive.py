import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from populations import USUAL, Population
from small_banks import exact_accuracy, small_bank, tables
from small_tests import ROWS, with_gaps

import cogdiag as cd
from cogdiag.errors import InputError
from cogdiag.models.draws import Draws

BANK, LARGE = small_bank(), small_bank(1, " ".join([ROWS] * 3), hardest=0.25)
Q, ITEMS = BANK.model.q.to_frame(), list(BANK.model.q.items)
RESPONSES, PROFILES = BANK.simulate(60)
RULES = {"per_attribute": 2, "include": "i15", "exclude": "i1", "enemies": [["i2", "i5"]]}


def sit(session, answers, most=None):
    while len(session.answers) != most and (item := session.next_item()):
        session.answer(item, answers[item])
    return session


def test_a_live_test_is_the_simulated_one_and_scores_as_the_calibration_does():
    rules = {"max_items": 9, "certainty": 0.8} | RULES
    tried = cd.simulate_adaptive(BANK, responses=RESPONSES, profiles=PROFILES, **rules)
    sessions = [sit(cd.adaptive(BANK, **rules), row) for _, row in RESPONSES.iterrows()]
    assert [list(each.answers) for each in sessions] == [
        row.dropna().tolist() for _, row in tried.items.iterrows()
    ]
    scored = BANK.evaluate(pd.DataFrame([each.answers for each in sessions]))
    for mastery in ([each.mastery for each in sessions], tried.respondents[Q.columns]):
        np.testing.assert_allclose(mastery, scored.mastery, atol=1e-12)
    assert [each.profile for each in sessions] == scored.respondents("map")["profile"].tolist()
    assert tried.accuracy == (scored.classify("map") == PROFILES).all(axis=1).mean()
    assert tried.certainty == pytest.approx(cd.accuracy(scored).test)
    assert tried.exposure.to_dict() == (scored.responses.as_table().notna().mean()).to_dict()
    assert all(each.certainty >= 0.8 or len(each.answers) == 9 for each in sessions)
    assert 5 < tried.mean_length < 9 and 0 < tried.by_length.loc[8, "finished"] < 1


def test_adapting_beats_the_best_fixed_form():
    fixed = exact_accuracy(*tables(LARGE), cd.assemble(LARGE, 6).items)
    assert cd.simulate_adaptive(LARGE, 6).accuracy > fixed + 0.02


def test_exact_quotas_that_cross_leave_the_test_adaptive():
    rng, items = np.random.default_rng(0), LARGE.model.q.items
    labels = {"topic": ["a", "b", "c", "d"], "format": ["open", "closed"], "depth": [1, 2, 3]}
    content = pd.DataFrame({name: rng.choice(each, 45) for name, each in labels.items()}, items)
    quotas = dict.fromkeys("abcd", (2, 2)) | {"open": (3, 3), 1: (3, 3), 2: (2, 2)}
    rules = {"content": content, "quotas": quotas, "per_attribute": (3, 4)}
    fixed = exact_accuracy(*tables(LARGE), cd.assemble(LARGE, 8, **rules).items)
    tried = cd.simulate_adaptive(LARGE, 8, n=1000, **rules)
    assert tried.certainty > fixed and len(tried.items.drop_duplicates()) > 20


@given(
    st.integers(1, 12),
    st.sampled_from([None, 0.5]),
    st.tuples(st.integers(0, 3), st.integers(3, 6)),
    st.lists(st.sets(st.sampled_from(ITEMS), min_size=2, max_size=4), max_size=4),
    st.sets(st.sampled_from(ITEMS), min_size=3),
    st.sets(st.sampled_from(ITEMS), max_size=2),
)
def test_every_finished_test_meets_its_constraints(most, certainty, ends, enemies, tagged, include):
    rules = {"per_attribute": ends, "enemies": enemies, "include": include}
    rules |= {"content": dict.fromkeys(tagged, "a"), "quotas": {"a": (1, 2)}}
    try:
        tried = cd.simulate_adaptive(BANK, most, certainty=certainty, n=30, **rules)
    except InputError as error:
        assume("loosen one of them" not in str(error))
        raise
    for _, row in tried.items.iterrows():
        form = set(row.dropna())
        assert len(form) == row.count() <= most and include <= form
        assert Q.loc[list(form)].sum().between(*ends).all() and 1 <= len(form & tagged) <= 2
        assert all(len(form & each) <= 1 for each in enemies)


def test_exposure_is_held_in_simulation_and_across_live_sessions():
    rules = {"max_items": 6, "max_exposure": 0.3, "include": "i15"}
    exposure = cd.simulate_adaptive(LARGE, n=20_000, **rules).exposure
    assert exposure.pop("i15") == 1 and 0.27 < exposure.max() <= 0.3
    firsts = pd.Series([cd.adaptive(LARGE, **rules).next_item() for _ in range(150)])
    assert firsts.value_counts(normalize=True).max() < 0.5
    assert len({cd.adaptive(LARGE, seed=3, **rules).next_item() for _ in range(9)}) == 1
    with pytest.raises(InputError, match="exposure cannot be kept under"):
        cd.adaptive(BANK, 10, max_exposure=0.5)


def test_a_stop_at_a_certainty_is_right_that_often_after_a_small_calibration():
    rights = {"draws": [], "plug-in": []}
    for seed in range(4):
        population = Population(USUAL, 45, 3, np.random.default_rng(seed))
        bank = cd.fit(population.draw(60)[0], population.q, starts=1, threads=1).calibration
        x, profiles = population.draw(1500)
        for name, each in {"draws": bank, "plug-in": bank.plug_in}.items():
            tried = cd.simulate_adaptive(each, certainty=0.95, responses=x, profiles=profiles)
            rights[name].append(tried.respondents.query("certainty >= 0.95")["right"].mean())
    assert np.mean(rights["draws"]) > 0.945 and np.mean(rights["plug-in"]) < 0.9


def test_the_standard_error_has_the_differences_between_the_draws():
    banks = [small_bank(0, hardest=each) for each in np.linspace(0.2, 0.35, 8)]
    draws = Draws(
        BANK.model,
        np.array([each.probabilities for each in banks]),
        np.array([each.structure_params for each in banks]),
    )
    unsure = replace(BANK, draws=draws)
    form, tried = cd.assemble(unsure, 15), cd.simulate_adaptive(unsure, 15, n=20_000)
    apart = np.std([exact_accuracy(*tables(each), ITEMS) for each in banks], ddof=1)
    assert [form.accuracy_se, tried.accuracy_se] == pytest.approx(
        [apart * (9 / 8 * 7 / 5) ** 0.5] * 2, rel=0.2
    )


def test_nobody_gets_an_item_whose_answer_is_missing():
    responses = with_gaps(RESPONSES, 0.5)
    responses.iloc[3] = np.nan
    tried = cd.simulate_adaptive(BANK, 8, responses=responses)
    assert tried.accuracy is None and 3 not in tried.items.index and "missing" in str(tried)
    for row, items in tried.items.iterrows():
        assert responses.loc[row, items.dropna()].count() == items.count()
        assert items.count() == min(responses.loc[row].count(), 8)


@pytest.mark.parametrize("most", [0, 3, 99])
def test_a_resumed_test_goes_on_as_it_would_have(most, tmp_path):
    rules = {"max_items": 8, "max_exposure": 0.3, "seed": 1} | RULES
    answers = LARGE.simulate(1)[0].iloc[0].astype(object).where(lambda x: x.index != "i15", None)
    LARGE.save(tmp_path / "model.json")
    stopped = sit(cd.adaptive(LARGE, **rules), answers, most)
    stopped.save(tmp_path / "session.json")
    whole = sit(cd.adaptive(LARGE, **rules), answers)
    for saved in (tmp_path / "session.json", stopped.state):
        resumed = cd.resume(saved, cd.load(tmp_path / "model.json"))
        assert resumed.next_item() == stopped.next_item()
        assert list(sit(resumed, answers).answers.items()) == list(whole.answers.items())
        assert resumed.answers["i15"] is None and resumed.certainty == pytest.approx(
            whole.certainty
        )


def test_a_file_of_format_1_opens():
    session = cd.resume(Path(__file__).with_name("session-format-1.json"), BANK)
    assert list(session.answers.values()) == [1, 0, None]
    assert {"i15"} <= set(sit(session, RESPONSES.iloc[0]).answers) and len(session.answers) <= 8


@pytest.mark.parametrize(
    "change, words",
    [
        ({"version": 2}, "upgrade cogdiag"),
        ({"format": "cogdiag calibration"}, "format"),
        ({"answers": [{"item": "i15", "score": 1}]}, "another calibration|do not meet"),
        ({"reserved": []}, "do not meet its constraints"),
        ({"held_back": ["i99"]}, "Unknown item"),
        ({"max_items": 0}, "whole number"),
    ],
)
def test_a_changed_file_is_refused(change, words, tmp_path):
    state = sit(cd.adaptive(BANK, 8, **RULES), RESPONSES.iloc[0], 2).state
    (path := tmp_path / "session.json").write_text(json.dumps(state | change))
    with pytest.raises(InputError, match=f"Cannot resume .*session.json: .*({words})"):
        cd.resume(path, BANK)


def test_another_calibration_and_a_broken_file_are_refused(tmp_path):
    session, path = sit(cd.adaptive(BANK, 8), RESPONSES.iloc[0], 2), tmp_path / "session.json"
    with pytest.raises(InputError, match="another calibration"):
        cd.resume(session.state, small_bank(5))
    with pytest.raises(InputError, match="No such file"):
        cd.resume(path, BANK)
    path.write_text(json.dumps(session.state)[:50])
    with pytest.raises(InputError, match="Invalid JSON"):
        cd.resume(path, BANK)


def test_a_refused_answer_changes_nothing():
    session = cd.adaptive(BANK, 2, exclude="i1")
    session.answer("I7", "1")
    state = session.state
    for item, score, words in [
        ("i7", 0, "answered already"),
        ("i2", 2, "from 0 to 1"),
        ("i2", 0.5, "from 0 to 1"),
        ("i2", "B", "from 0 to 1"),
        ("i1", 1, "no room"),
        ("x", 1, "Unknown item"),
    ]:
        with pytest.raises(InputError, match=words):
            session.answer(item, score)
    assert session.state == state and session.to_dict()["answers"] == {"i7": 1}
    session.answer(session.next_item(), True)
    assert session.next_item() is None and "finished" in str(session)
    with pytest.raises(InputError, match="no room"):
        session.answer("i15", 1)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"max_items": None}, "Say when the test ends"),
        ({"certainty": 95}, "between 0 and 1"),
        ({"max_exposure": 25}, "between 0 and 1"),
        ({"per_atribute": 2}, "`per_atribute` is no rule"),
        ({"n": 10, "responses": RESPONSES}, "not both"),
        ({"n": 10**9}, "past the limit"),
        ({"responses": RESPONSES, "profiles": PROFILES[1:]}, "a row for each of the 60"),
        ({"responses": RESPONSES, "profiles": PROFILES * 2}, "no level from 0 to 1"),
        ({"per_attribute": 5}, "1 to 5 of the 15 items in the bank"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(cd.CogdiagError, match=words):
        cd.simulate_adaptive(BANK, **{"max_items": 5} | options)
