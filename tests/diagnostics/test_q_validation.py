import numpy as np
import pandas as pd
import pytest
from small_tests import CHAIN, ROWS, dina_data, q_frame, with_gaps

import cogdiag as cd
from cogdiag.diagnostics.pvaf import candidates_of
from cogdiag.diagnostics.q_stepwise import _covariances, _Trial
from cogdiag.uncertainty.information import information

METHODS = ["evidence", "pvaf", "iterative", "wald"]


@pytest.fixture(scope="module")
def misspecified():
    scores, q = dina_data()
    q.loc["i1", "A2"], q.loc["i15", "A3"] = 1, 0
    return cd.fit(scores, q, starts=1)


@pytest.mark.parametrize("method", METHODS)
def test_planted_entries_are_found_and_recur(misspecified, method):
    result = cd.validate_q(misspecified, method, bootstrap=10)
    pd.testing.assert_frame_equal(result.suggested, q_frame())
    assert result.changes[["add", "remove"]].to_numpy().tolist() == [["", "A2"], ["A3", ""]]
    assert result.changes.recurrence.min() >= 0.8
    assert result.recurrence.loc["i15"].tolist() == [0, 0, 1]
    assert result.current.loc["i15"].tolist() == [1, 1, 0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "locked",
    [
        ["i1", "i15"],
        [("i1", "A2"), ("i15", "A3")],
        {"i1": "A2", "i15": ["A1", "A3"]},
        pd.DataFrame({"A2": [True, False], "A3": [False, True]}, ["i1", "i15"]),
        np.ones((15, 3), bool),
    ],
)
def test_locked_entries_stay(misspecified, method, locked):
    assert cd.validate_q(misspecified, method, locked=locked).changes.empty


def test_pvaf_with_levels_matches_pooling_by_hand():
    scores, q = dina_data(rows="10 20 01 10 20 01 11 21")
    fit = cd.fit(scores, q, starts=1)
    chances = np.vstack([part for _, part in fit.plug_in.posteriors()])
    right, sizes = scores.i7.to_numpy() @ chances, chances.sum(axis=0)
    pvaf, variances = cd.validate_q(fit).pvaf.loc["i7"], []
    for vector in pvaf.index:
        groups = (fit.model.classes.profiles >= list(map(int, vector))) @ [1, 2]
        pooled = pd.DataFrame({"right": right, "n": sizes}).groupby(groups).sum()
        variances.append(np.cov(pooled.right / pooled.n, aweights=pooled.n, ddof=0))
    np.testing.assert_allclose(pvaf, variances / np.max(variances))


@pytest.mark.parametrize(
    "options", [{}, {"weights": np.arange(1000) % 3 + 1}, {"clusters": np.arange(1000) % 70}]
)
def test_a_trial_of_the_items_own_vector_has_the_usual_covariance(options):
    scores, q = dina_data()
    fit = cd.fit(with_gaps(scores, 0.1, 1), q, monotone=False, starts=1, tolerance=1e-9, **options)
    model = fit.model
    trial = _Trial(9, model.q.entries[9], model.classes.profiles, candidates_of(fit).counts)
    expected = information(fit, items_only=True).latent_groups[
        model.steps[model.steps_of(0)[9]].latent_groups
    ]
    np.testing.assert_allclose(next(_covariances(fit, [trial])).matrix, expected.matrix, atol=1e-9)


def test_mesa(misspecified):
    result = cd.validate_q(misspecified)
    mesa = result.mesa.query("item == 'i1'")
    assert mesa["size"].tolist() == [0, 1, 2, 3]
    assert mesa.pvaf.iloc[[0, 1, 3]].tolist() == pytest.approx([0, result.pvaf["100"]["i1"], 1])
    assert mesa.suggested.tolist() == [False, True, False, False]


@pytest.mark.parametrize("method", METHODS)
def test_prerequisites_are_not_removed_for_want_of_evidence(method):
    fit = cd.fit(*dina_data(chain=True), hierarchy=CHAIN, starts=1)
    assert cd.validate_q(fit, method).changes.empty


def test_empty_classes_break_ties_towards_fewer_attributes():
    result = cd.validate_q(cd.fit(*dina_data(100, noise=0.02, chain=True), starts=1), "pvaf")
    assert np.isfinite(result.pvaf).all(axis=None)
    assert result.suggested.loc["i15"].tolist() == [0, 0, 1]


@pytest.mark.parametrize("method", METHODS)
def test_one_attribute_has_nothing_to_validate(method):
    result = cd.validate_q(cd.fit(*dina_data(500, "1 " * 6), starts=1), method)
    assert result.changes.empty
    assert "one attribute" in str(result)


@pytest.mark.parametrize("method", METHODS)
def test_no_row_or_column_is_emptied(method):
    scores, _ = dina_data(rows="10 01 10 01 10 01 11 11")
    scores["i1"], q = 1, q_frame("100 010 100 010 100 010 110 111")
    chances = {item: {"0": 0.15, "1": 0.85} for item in q.index}
    chances |= {"i7": dict(zip(["00", "10", "01", "11"], [0.15] * 3 + [0.85], strict=True))}
    chances |= {"i8": {key + last: p for key, p in chances["i7"].items() for last in "01"}}
    values = cd.Calibration.from_probabilities(q, chances, {f"{c:03b}": 1 / 8 for c in range(8)})
    result = cd.validate_q(values.evaluate(scores), method)
    assert result.changes.empty
    assert "needs 'A3'" in str(result)
    assert "does not vary: 'i1'" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "hull"}, "Choose from evidence, pvaf"),
        ({"cutoff": 95}, "between 0 and 1"),
        ({"bootstrap": -1}, "whole number"),
        ({"locked": ["i99"]}, "Unknown item"),
        ({"locked": [("i1", "A1", "A2")]}, "pair"),
        ({"locked": q_frame(ROWS) * 2}, "true and false"),
    ],
)
def test_bad_options_are_refused(misspecified, options, message):
    with pytest.raises(cd.CogdiagError, match=message):
        cd.validate_q(misspecified, **options)
