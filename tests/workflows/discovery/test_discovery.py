"""Learning a Q-matrix, as a user does it."""

import json

import numpy as np
import pandas as pd
import pytest
from discovery_tests import Condition, core, wrong_entries
from scipy.special import expit

import cogdiag as cd

pytestmark = pytest.mark.filterwarnings("error")
X, Q = Condition(3, 2000, 0.35).draw()


def discover(responses=X, *arguments, **keywords):
    return cd.discover_q(responses, *arguments, **{"threads": 1} | keywords)


def test_it_finds_the_number_of_attributes_and_the_entries():
    found = discover()
    assert (found.verdict, found.q.shape) == ("diagnosis", Q.shape)
    assert not wrong_entries(found.q, Q).any()
    assert found.by_size["criterion"].idxmin() == 3
    assert found.identifiability.identifiable == cd.check_q(Q).identifiable
    for name, typical in found.attributes["typical"].items():
        assert found.q.loc[typical.split(", ")[0]].to_dict() == {k: k == name for k in found.q}
    assert (found.effects.gt(0.05) == found.q).all(axis=None)
    assert "flatter" in str(found) and found.held_out is None
    json.dumps(found.to_dict(), allow_nan=False)


def test_its_likelihood_is_that_of_a_fit():
    found = discover(X, 3, model="llm")
    fit = cd.fit(X, found.q, "llm", structure="loglinear")
    assert found.by_size.at[3, "parameters"] == fit.n_params
    assert 0 <= found.by_size.at[3, "-2LL"] - fit.deviance < 3  # a run ends while it still gains
    assert found.baselines["BIC"].tolist() == pytest.approx(
        cd.baselines(fit).table["BIC"].tolist()[:2]
    )


def test_error_rates_and_certainties_at_500_respondents():
    wrong, certainty, n_sizes_missed = [], [], 0
    for condition in core([50]):
        x, q = condition.draw()
        if (found := discover(x)).q.shape != q.shape:
            found, n_sizes_missed = discover(x, condition.k), n_sizes_missed + 1
        wrong.extend(wrong_entries(found.q, q).ravel())
        certainty.extend(found.certainty.to_numpy().ravel())
    wrong, sure = np.array(wrong), np.array(certainty) >= 0.9
    assert n_sizes_missed <= 1 and wrong.mean() < 0.02
    assert sure.mean() > 0.8 and wrong[sure].mean() < 0.01 < wrong[~sure].mean()


def test_the_order_of_rows_and_items_and_the_threads_change_nothing():
    x = Condition(4, 300, 0.7, items="uneven").draw()[0]
    first, second = discover(x), discover(x.sample(frac=1, random_state=0).iloc[:, ::-1], threads=2)
    pd.testing.assert_frame_equal(first.q, second.q.loc[first.q.index])
    pd.testing.assert_frame_equal(first.certainty, second.certainty.loc[first.q.index])


def test_noise_and_one_ability_are_called_what_they_are():
    rng = np.random.default_rng(0)
    with pytest.warns(cd.CogdiagWarning, match="no evidence of structure"):
        noise = discover(rng.integers(0, 2, (500, 15)), 3)
    logits = rng.uniform(1, 2, 20) * rng.normal(size=(1000, 1)) + rng.normal(size=20)
    ability = discover((rng.random(logits.shape) < expit(logits)).astype(int))
    assert (noise.verdict, ability.verdict) == ("no structure", "one ability")
    assert "one-dimensional" in ability.headline
    assert noise.certainty.isna().all(axis=None) and ability.certainty.isna().all(axis=None)


def test_opposed_attributes_are_not_taken_for_noise():
    population = Condition(2, 1000, 0.0).population()
    first = np.arange(1000) % 2
    second = np.where(np.arange(1000) % 5, 1 - first, first)
    found = discover(population.answer(np.column_stack([first, second])))
    assert found.verdict == "diagnosis"


def test_booklets_groups_weights_and_other_columns_together():
    rng = np.random.default_rng(0)
    x = X.mask(np.arange(18) % 3 == np.arange(2000)[:, None] % 3)
    x = x.assign(id=range(2000), girl=X["item1"].index % 2, w=rng.uniform(0.5, 2, 2000))
    found = discover(x.assign(total=X.sum(axis=1), school="a"), groups="girl", weights="w")
    assert list(found.q.index) == list(X)
    assert wrong_entries(found.q, Q).mean() < 0.06
    assert "Ignored columns that are no items: 'total', 'school'." in found.notes


@pytest.mark.parametrize("role", ["groups", "weights", "clusters", "frequencies"])
def test_a_column_of_zeros_and_ones_with_another_role_is_no_item(role):
    x = X.iloc[:200, :6].assign(sex=np.arange(200) % 2)
    for given in ("sex", x["sex"]):
        assert list(discover(x, attributes=1, **{role: given}).q.index) == list(X)[:6]


def test_rows_without_weight_count_for_nothing():
    junk = pd.concat([X, 1 - X.iloc[:500, ::-1].set_axis(X.columns, axis=1)], ignore_index=True)
    weighted = discover(junk, weights=[2.0] * 2000 + [0.0] * 500)
    pd.testing.assert_frame_equal(weighted.certainty, discover().certainty)


def test_each_step_of_a_graded_item_gets_its_own_row():
    x = X.iloc[:, 2:].assign(item1=X["item1"] * (1 + X["item2"]))
    found = discover(x, graded=2)
    true = Q.rename(index={"item1": "item1:1", "item2": "item1:2"}).loc[found.q.index]
    assert not wrong_entries(found.q, true).any()
    assert cd.fit(x, found.q).model.q.graded
    with pytest.raises(cd.CogdiagError, match="graded"):
        discover(x)


def test_long_tables_and_answer_keys_are_read():
    expected, x = discover(X[:400], 3).q, X[:400]
    long = x.rename_axis("id").reset_index().melt("id", var_name="item", value_name="score")
    chosen = x.replace({0: "B", 1: "A"})
    for found in (discover(long, 3), discover(chosen, 3, key=dict.fromkeys(X, "A"))):
        pd.testing.assert_frame_equal(found.q, expected)


def test_known_entries_stay_even_if_wrong_and_the_others_are_learnt(tmp_path):
    known = Q.astype(str)
    known.iloc[6:12], known.iloc[12:, 1], known.iloc[0] = "?", "", ["1", "0", "1"]
    known.to_csv(tmp_path / "known.csv")
    found = discover(X, known=tmp_path / "known.csv")
    assert (found.q != Q).sum(axis=1).tolist() == [1] + [0] * 17
    assert (found.certainty.iloc[0] == 1).all()


def test_one_known_attribute_leaves_the_others_to_be_found():
    found = discover(X, known=Q[["A1"]])
    assert list(found.q) == ["A1", "new1", "new2"] and not wrong_entries(found.q, Q).any()


def test_too_few_attributes_do_not_make_the_test_one_dimensional():
    found = discover(X, 1)
    assert found.verdict == "one ability" and "one-dimensional" not in found.headline
    assert "in doubt: 2" in found.findings[0]


def test_reversed_items_and_unlinked_forms_are_pointed_out():
    x = X.assign(item1=1 - X["item1"]).mask((np.arange(18) < 9) == (X.index < 1000)[:, None])
    notes = " ".join(discover(x).notes)
    assert "reverse-keyed" in notes and "2 sets that nobody answered together" in notes


def test_new_items_are_placed_in_a_calibrated_test(tmp_path):
    cd.fit(X, Q[:12]).estimates.save(tmp_path / "model.json")
    found = discover(X, 3, tmp_path / "model.json")
    pd.testing.assert_frame_equal(found.q, Q, check_dtype=False)


def test_a_doubtful_matrix_is_mended_and_then_predicts_better():
    doubtful = Q.copy()
    doubtful.iloc[:2] = [[0, 1, 0], [1, 1, 0]]
    found = discover(X, doubtful=doubtful)
    pd.testing.assert_frame_equal(found.q, Q, check_dtype=False)
    assert len(found.changes) == 3
    held = found.held_out
    assert held.n == 2000 and held.learnt - held.experts > 4 * held.se > 0
    assert 0 < cd.fit(X, Q).loglik / 2000 - held.learnt < 0.06
    assert discover(X, doubtful=Q).held_out is None


def test_the_prior_decides_where_the_responses_cannot():
    x = X.assign(item1=X["item1"].where(X.index < 2))
    for row in ([1, 0, 0], [0, 1, 1]):
        doubtful = Q.copy()
        doubtful.iloc[0] = row
        found = discover(x, 3, doubtful=doubtful)
        assert found.q.iloc[0].tolist() == row and found.certainty.iloc[0].min() < 0.95


def test_two_attributes_that_are_one_are_merged():
    odd = np.arange(18) % 2
    doubtful = Q.assign(A1=Q["A1"] * odd, B=Q["A1"] * (1 - odd))
    found = discover(X, doubtful=doubtful)
    assert list(found.q) == ["A1+B", "A2", "A3"] and (found.q.to_numpy() == Q).all(axis=None)
    assert any("do not separate 'A1', 'B'" in each for each in found.findings)
    assert "B" in discover(X, known=doubtful).q


def test_an_attribute_that_the_experts_missed_is_found():
    doubtful = Q.assign(A2=Q["A2"] | Q["A3"]).drop(columns="A3")
    found = discover(X, doubtful=doubtful)
    assert list(found.q) == ["A1", "A2", "new1"] and not wrong_entries(found.q, Q).any()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"attributes": 0}, "whole number from 1"),
        ({"attributes": 17}, "past the limit of 16"),
        ({"attributes": 2, "known": Q}, "doubtful"),
        ({"known": Q * 2}, "two levels"),
        ({"known": Q.assign(A4=0)}, "'A4' are all 0"),
        ({"known": Q.rename(index="x{}".format)}, "same names"),
        ({"model": "nida"}, "share values"),
        ({"covariates": "x"}, "without covariates"),
        ({"responses": X[:20]}, "too few"),
        ({"responses": X + 1}, "found 0 columns of scores"),
    ],
)
def test_bad_input_is_refused(keywords, message):
    with pytest.raises(cd.CogdiagError, match=message):
        discover(**keywords)


@pytest.mark.parametrize(("name", "peers_best"), [("ecpe", 85995.1), ("fraction", 9223.8)])
def test_a_lower_bic_than_cdmtools_on_public_data(shared, name, peers_best):
    path = shared / "data" / name / "responses.csv"
    assert cd.fit(path, discover(path, model="gdina").q, threads=1).bic < peers_best


def test_a_repeated_test_is_learnt_with_a_class_distribution_for_each_occasion():
    data = cd.simulate(cd.random_q(8, 2), 300, "dina", occasions=2, treatment={}, guess=0.1)
    table = data.responses
    found = cd.discover_q(table, 2, id="id", occasion="occasion", groups="treatment")
    cells = table["treatment"].astype(str) + ", " + table["occasion"]
    by_cell = cd.discover_q(table[data.q.index], 2, groups=cells)
    pd.testing.assert_frame_equal(found.certainty, by_cell.certainty)
    assert sorted(found.q.T.to_numpy().tolist()) == sorted(data.q.T.to_numpy().tolist())
    wide = table.pivot(index=["id", "treatment"], columns="occasion")
    wide.columns = [f"{'pre' if when == '1' else 'post'}_{item}" for item, when in wide.columns]
    by_name = cd.discover_q(wide.reset_index(), 2, occasion="pre,post", groups="treatment")
    pd.testing.assert_frame_equal(by_name.q, found.q)
