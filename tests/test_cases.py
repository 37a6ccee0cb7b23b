"""Inputs of the kinds that break programs of this field, given as a user would give them."""

import numpy as np
import pandas as pd
import pytest
from small_tests import CHAIN, ROWS, dina_data

import cogdiag as cd

pytestmark = pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning", "error::RuntimeWarning")

RESPONSES, Q = dina_data()
CHAINED, _ = dina_data(chain=True)
MODELS = ["gdina", "lcdm", "dina", "dino", "acdm", "llm", "rrum", "nida", "nido", "gdm"]


@pytest.mark.parametrize(
    ("responses", "q", "words"),
    [
        (np.eye(100, 40, dtype=int), np.eye(40, dtype=int), r"40 attr.*1,099,511,627,776.*[GT]i?B"),
        (RESPONSES, Q.T, "transposed"),
        (RESPONSES.to_numpy(), Q.to_numpy().T, "transposed"),
        (RESPONSES, Q.assign(number=range(1, 16)), "'number' holds item numbers"),
        (RESPONSES.to_numpy(), np.c_[1:16, Q], "holds item numbers"),
        (RESPONSES.assign(i16=RESPONSES.i1), Q.reindex([*Q.index, "i16"], fill_value=0), "'i16'"),
        (RESPONSES, Q.assign(A4=0), "no item measures 'A4'"),
        (RESPONSES.head(0), Q, "no (rows|respondents)"),
    ],
)
def test_a_wrong_shape_is_named(responses, q, words):
    with pytest.raises(cd.CogdiagError, match=words):
        cd.fit(responses, q, structure="saturated")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"guess": [0.1] * 14}, "guess must be"),
        ({"guess": np.nan}, "guess"),
        ({"slip": [0.1] * 14 + [np.inf]}, "slip"),
        ({"n": 0}, "n must be"),
    ],
)
def test_true_values_are_checked_at_the_entry(given, words):
    with pytest.raises(cd.CogdiagError, match=words):
        cd.simulate(Q, **{"n": 10} | given)


@pytest.mark.usefixtures("short_chains")
@pytest.mark.parametrize("model", MODELS)
def test_every_accessor_is_labelled_and_quiet(model, capfd):
    fit, items, attributes = cd.fit(RESPONSES, Q, model, starts=1), list(Q.index), list(Q)
    for table in fit.guess_slip, cd.item_fit(fit).table, cd.residuals(fit).items:
        assert list(table.index) == items
    for table in fit.item_probabilities, cd.standard_errors(fit).items:
        assert list(table.item.unique()) == items
    owners = ["(all)"] if model in ("nida", "nido") else items
    assert list(fit.coefficients().item.unique()) == owners
    for table in fit.mastery, fit.undetermined, *map(fit.classify, ["eap", "map", "mle"]):
        assert (list(table), len(table)) == (attributes, 1000)
    assert list(fit.prevalence.index) == list(cd.accuracy(fit).attributes.index) == attributes
    assert list(cd.compare(fit).index) == [fit.model.title]
    assert fit.model.title in str(fit)
    assert capfd.readouterr() == ("", "")


def test_dino_alone_can_be_asked_for(capfd):
    table = cd.select_item_models(cd.fit(RESPONSES, Q), models=["dino"]).table
    assert list(table.item) == list(Q.index[9:])
    assert table.df.tolist() == [2, 2, 2, 2, 2, 6]
    assert (table.p < 0.001).all()
    assert list(cd.analyze(RESPONSES, Q, models="dino").comparison.index[:2]) == ["G-DINA", "DINO"]
    assert capfd.readouterr() == ("", "")


def test_graded_items_under_a_hierarchy():
    wider, q = dina_data(rows=ROWS + " 100 010 001" * 2, chain=True)
    responses, graded = wider.iloc[:, :18].copy(), ["i16", "i17", "i18"]
    responses[graded] *= 1 + wider.iloc[:, 18:].to_numpy()
    fit = cd.fit(responses, q[:18], "dina", hierarchy=CHAIN, graded=dict.fromkeys(graded, 2))
    result = cd.absolute_fit(fit)
    # Mean scores show two of each graded item's four parameters; the rest have rank 32.
    assert (fit.n_params, result.n_moments, result.df) == (45, 171, 171 - 32 - 6)
    assert result.p > 0.01
    assert list(cd.accuracy(fit).profiles.index) == ["000", "100", "110", "111"]


def test_sixty_respondents_leave_nothing_unexplained():
    result = cd.analyze(RESPONSES.head(60), Q)
    for table in result.fit_indices, result.item_fit.table, result.person_fit.table:
        assert table.notna().all(axis=None)
    errors = result.standard_errors.items
    assert errors.se.isna().equals(errors.reason != "")


@pytest.mark.parametrize(
    ("responses", "options", "count"),
    [
        (RESPONSES, {"fixed": {item: {"0": 0.15, "1": 0.85} for item in Q.index[:3]}}, 31),
        (CHAINED, {"hierarchy": CHAIN}, 33),
        (CHAINED, {"hierarchy": CHAIN, "model": "gdina"}, 40),
    ],
)
def test_the_parameter_count_is_carried_everywhere(responses, options, count):
    fit = cd.fit(responses, Q, **{"model": "dina"} | options)
    row = cd.compare(fit).iloc[0]
    assert row.parameters == count
    assert row["AIC"] == pytest.approx(fit.deviance + 2 * count)
    assert row["BIC"] == pytest.approx(fit.deviance + np.log(1000) * count)
    if "model" not in options:
        general = cd.fit(responses, Q, **options)
        assert cd.absolute_fit(fit).df == 120 - count + ("hierarchy" in options)
        assert cd.lr_test(fit, general).df == general.n_params - count


@pytest.mark.parametrize("model", ["gdina", "lcdm", "acdm", "llm", "rrum"])
@pytest.mark.parametrize("seed", range(4))
def test_monotone_em_converges_where_a_pattern_is_empty(model, seed):
    responses, q = dina_data(100, noise=0.02, seed=seed, chain=True)
    fit = cd.fit(responses, q, model, max_iterations=1000)
    assert fit.converged
    # The hierarchy only takes classes away.
    assert fit.loglik > cd.fit(responses, q, model, hierarchy=CHAIN).loglik - 0.01


@pytest.mark.parametrize("items", [["i1", "i10", "i15"], list(Q.index)])
def test_the_default_search_ends_with_fixed_gdina_items(items):
    saved = cd.fit(RESPONSES.head(300), Q).calibration.select(items)
    fit = cd.fit(RESPONSES, Q, fixed=saved)
    assert fit.converged
    assert fit.n_params == 53 - len(saved.item_probabilities)
    kept = fit.item_probabilities.query("item in @items").reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, saved.item_probabilities)


def test_a_small_group_does_not_get_fair_items_flagged():
    p = [
        cd.dif(*dina_data(550, seed=seed), ["a"] * 500 + ["b"] * 50, "dina").table.p
        for seed in range(20)
    ]
    assert 0.02 < np.mean(np.array(p) < 0.05) < 0.09


def test_chi_square_is_not_trusted_with_more_parameters_than_respondents():
    small, large = (cd.fit(*dina_data(50), model) for model in ("dina", "gdina"))
    with pytest.raises(cd.CogdiagError, match="Ask for a bootstrap"):
        cd.lr_test(small, large)
    assert cd.lr_test(small, large, bootstrap=19).method == "bootstrap"


def test_options_name_items_of_the_whole_q_matrix_when_some_are_dropped():
    analysis = cd.analyze(
        *dina_data(600),
        models="dina",
        drop=["i1"],
        model={"i1": "llm", "i10": "dina"},
        bounds={3: {"guess": (0.3, 0.6)}, "i1": (0.1, 0.9)},
        locked=["i1", ("i2", "A1")],
        cutoff=0.9,
    )
    assert list(analysis.fit.model.limits) == ["i4"]
    assert analysis.fit.guess_slip.model.i10 == "DINA"
    strict = cd.accuracy(analysis.fit, "eap", 0.9).test
    assert analysis.accuracy[analysis.chosen].test == strict < cd.accuracy(analysis.fit, "eap").test
