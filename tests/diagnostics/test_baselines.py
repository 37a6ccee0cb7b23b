import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import KINDS, fit_of_kind
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import multivariate_normal, norm
from small_tests import dina_data, q_frame, with_gaps

import cogdiag as cd
from cogdiag.diagnostics.attribute_overlap import tetrachoric
from cogdiag.diagnostics.no_structure import association_p

Q = q_frame()


def quick(responses, q=Q, model="dina", **options):
    return cd.fit(responses, q, model, **{"starts": 1, "tolerance": 1e-3} | options)


def one_ability_data(n, seed=0):
    rng = np.random.default_rng(seed)
    logits = 1.5 * (rng.standard_normal((n, 1)) - np.linspace(-1.5, 1.5, 15))
    return pd.DataFrame((rng.logistic(size=logits.shape) < logits).astype(int), columns=Q.index)


def from_profiles(profiles, rng, q=Q):
    able = (profiles[:, None] >= q.to_numpy()).all(axis=2)
    return pd.DataFrame((able ^ (rng.random(able.shape) < 0.15)).astype(int), columns=q.index)


@pytest.mark.parametrize(
    ("name", "q", "bic"),
    [("ecpe", "q", 85540), ("fraction", "q", 9532), ("timss07", "q3", 13180), ("dtmr", "q", 31125)],
)
def test_one_ability_matches_the_peer(shared, name, q, bic):
    folder = shared / "data" / name
    result = cd.baselines(quick(folder / "responses.csv", folder / f"{q}.csv"))
    assert result.table.loc["One ability (2PL)", "BIC"] == pytest.approx(bic, abs=0.6)


def test_both_baselines_match_direct_maxima_with_steps_gaps_weights_and_groups():
    rng, n = np.random.default_rng(0), 400
    groups, weights = (np.arange(n) < 150).astype(int), rng.uniform(0.5, 2, n)
    ability = rng.normal(0.6 * groups, 1 - 0.2 * groups)[:, None]
    steps = (rng.logistic(size=(n, 5)) < 1.3 * ability + [0.5, 0, -0.5, 1, 0]).astype(float)
    steps[:, :3][rng.random((n, 3)) < 0.2] = np.nan
    scores = np.column_stack([steps[:, :3], steps[:, 3] * (1 + steps[:, 4])])
    steps[steps[:, 3] == 0, 4] = np.nan
    frame, q = pd.DataFrame(scores, columns=Q.index[:4]), q_frame("10 01 11 10")
    fit = quick(frame, q, graded={"i4": 2}, groups=groups, weights=weights)
    weights, right, wrong = weights / weights.mean(), steps == 1, steps == 0
    nodes, masses = np.polynomial.hermite_e.hermegauss(31)

    def deviance(x):
        total = 0
        for group, points in enumerate((nodes, x[10] + np.exp(x[11]) * nodes)):
            p, rows = (
                expit(np.outer(x[:5], points) + x[5:10, None]).clip(1e-15, 1 - 1e-15),
                groups == group,
            )
            likelihood = np.exp(right[rows] @ np.log(p) + wrong[rows] @ np.log1p(-p)) @ masses
            total += weights[rows] @ np.log(likelihood / masses.sum())
        return -2 * total

    independent = 0
    for rows in (groups == 0, groups == 1):
        passed, failed = weights[rows] @ right[rows], weights[rows] @ wrong[rows]
        independent -= 2 * sum(n @ np.log(n / (passed + failed)) for n in (passed, failed))
    direct = minimize(deviance, np.r_[np.ones(5), np.zeros(7)]).fun
    table = cd.baselines(fit).table
    assert table["-2LL"].tolist() == pytest.approx([independent, direct, fit.deviance], abs=0.01)
    assert table["parameters"].tolist() == [10, 12, fit.n_params]


@pytest.mark.parametrize("n", [20, 200])
def test_noise_is_seldom_taken_for_structure(n):
    rng, known = np.random.default_rng(n), quick(dina_data()[0]).estimates
    samples = (rng.random((n, 15)) < rng.uniform(0.15, 0.9, 15) for _ in range(300))
    p = np.array([association_p(known.evaluate(each.astype(int))) for each in samples])
    assert np.mean(p <= 0.01) <= 0.025
    assert 0.4 < np.mean(p <= 0.5) < 0.6


def test_a_small_class_with_a_signal_is_not_noise_whatever_bic_says():
    results = [cd.baselines(quick(*dina_data(20, seed=seed), "gdina")) for seed in range(20)]
    bics = [each.table["BIC"] for each in results]
    assert sum(bic["No structure"] < bic["G-DINA"] for bic in bics) >= 5  # BIC alone would err
    assert sum(each.verdict in ("no structure", "one ability") for each in results) <= 1


def test_noise_has_no_figures_on_attributes_even_where_groups_differ():
    groups = np.arange(400) % 2
    coins = np.random.default_rng(0).random((400, 15)) < 0.3 + 0.4 * groups[:, None]
    result = cd.baselines(quick(coins.astype(int), groups=groups))
    assert (result.verdict, result.correlations, result.total_score) == ("no structure", None, None)


def test_items_that_go_against_each_other_are_structure():
    responses, q = one_ability_data(500), q_frame("1 " * 15)
    responses.iloc[:, ::2] = 1 - responses.iloc[:, ::2]
    assert cd.baselines(quick(responses, q)).verdict != "no structure"


def test_the_true_account_wins():
    ability, diagnosis = (cd.baselines(quick(x)) for x in (one_ability_data(600), dina_data()[0]))
    assert (ability.verdict, diagnosis.verdict) == ("one ability", "diagnosis")
    assert np.abs(diagnosis.correlations - np.eye(3)).max(axis=None) < 0.15
    assert ability.correlations.min(axis=None) > 0.7
    assert ability.total_score.profile > diagnosis.total_score.profile + 0.2


@pytest.mark.parametrize("correlation", [-0.8, 0, 0.5, 0.97])
def test_tetrachoric_inverts_the_bivariate_normal(correlation):
    both = multivariate_normal(cov=[[1, correlation], [correlation, 1]]).cdf([0.4, -0.2])
    found = tetrachoric(norm.cdf(0.4), norm.cdf(-0.2), both)
    assert found == pytest.approx(correlation, abs=1e-3)


def test_an_empty_cell_gives_a_perfect_correlation():
    """At any correlation below 1, two normal variables put somebody in each cell."""
    assert (tetrachoric(0.7, 0.3, 0.3), tetrachoric(0.7, 0.2, 0)) == (1, -1)


def test_the_total_score_takes_the_best_cut_off():
    responses = with_gaps(dina_data(200)[0], 0.1)
    fit, totals = quick(responses), responses.mean(axis=1)
    best = {
        name: max(((totals >= cut) == (column > 0.5)).mean() for cut in [*totals, 2])
        for name, column in fit.mastery.items()
    }
    assert cd.baselines(fit).total_score.attributes.to_dict() == pytest.approx(best)


@pytest.mark.parametrize("options", [{}, {"structure": "1pl"}, {"groups": [0, 1] * 500}])
def test_an_attribute_under_two_names_is_named(options):
    rng = np.random.default_rng(0)
    responses = from_profiles(rng.integers(2, size=(1000, 2))[:, [0, 1, 0]], rng)
    result = cd.baselines(quick(responses, **options))
    ((first, second, differing, limit, p),) = result.inseparable
    assert (first, second) == ("A1", "A3") and differing < 0.02 < limit and p < 0.001
    assert result.correlations.loc["A1", "A3"] > 0.99
    assert "cannot tell A1 from A3" in str(result)


def test_distinct_attributes_are_not_named_in_a_small_class():
    rng, named = np.random.default_rng(0), 0
    for _ in range(30):
        profiles = rng.standard_normal((25, 1)) * 1.5 + rng.standard_normal((25, 3)) > 0
        named += bool(cd.baselines(quick(from_profiles(profiles, rng))).inseparable)
    assert named <= 1


def test_attributes_that_always_come_together_are_named_as_text():
    responses, q = dina_data(300, "100 011 " * 4 + "111")
    result = cd.baselines(quick(responses, q.rename(columns={"A2": "<b>"})))
    assert [pair[:2] for pair in result.inseparable] == [("<b>", "A3")]
    assert "<b>" not in result._repr_html_()
    assert "cannot tell &lt;b&gt; from A3: every item" in result._repr_html_()


@pytest.mark.usefixtures("short_chains")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_fit_has_baselines(kind):
    result = cd.baselines(replace(fit_of_kind(kind)))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["verdict"] == "diagnosis"
    assert not result.inseparable and "nan" not in str(result).lower()


def test_the_baselines_do_not_depend_on_the_item_models():
    responses = dina_data(300)[0]
    first, second = (cd.baselines(quick(responses, model=m)) for m in ("dina", {"i1": "nida"}))
    pd.testing.assert_frame_equal(first.table[:2], second.table[:2])


def test_what_cannot_show_structure_is_refused():
    with pytest.raises(cd.CogdiagError, match="takes a fit"):
        cd.baselines(Q)
    one_each = dina_data(150)[0].where(np.tile(np.eye(15, dtype=bool), (10, 1)))
    with pytest.raises(cd.CogdiagError, match="several items"):
        cd.baselines(quick(one_each))
