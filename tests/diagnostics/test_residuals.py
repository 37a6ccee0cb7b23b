import numpy as np
import pandas as pd
import pytest
from small_tests import CHAIN, dina_data, enumerated_joint, with_gaps
from statsmodels.stats.multitest import multipletests

import cogdiag as cd


def test_a_pair_matches_its_table_of_counts():
    scores, q = dina_data()
    scores = with_gaps(scores, 0.2)
    fit = cd.fit(scores, q, "acdm", starts=1)
    result = cd.residuals(fit)
    pair, both = result.pairs.set_index(["item_1", "item_2"]).loc["i1", "i10"], ["i1", "i10"]
    rows = (pd.Series(values, both) for values in [(0, 0), (0, 1), (1, 0), (1, 1)])
    cells = np.array([sum(enumerated_joint(fit.calibration, row).values()) for row in rows])
    counts = scores[both].value_counts().sort_index().to_numpy()
    n, signs = counts.sum(), np.array([1, -1, -1, 1])
    log_odds = signs @ np.log(counts / cells) / np.sqrt((1 / cells).sum() / n)
    covariance = np.cov([[0, 0, 1, 1], [0, 1, 0, 1]], aweights=cells)
    rho = covariance[0, 1] / np.sqrt(covariance.diagonal().prod())
    correlation = (np.arctanh(scores.i1.corr(scores.i10)) - np.arctanh(rho)) * np.sqrt(n - 3)
    assert [pair.n, pair.log_odds_z, pair.correlation_z] == pytest.approx(
        [n, log_odds, correlation]
    )
    assert result.matrix().loc["i10", "i1"] == pair.correlation_z
    mean = cells[2:].sum()
    z = (scores.i1.mean() - mean) / np.sqrt(mean * (1 - mean) / scores.i1.count())
    assert result.items.z["i1"] == pytest.approx(z)


@pytest.mark.parametrize("adjust", ["holm", "bonferroni"])
def test_adjustment(adjust):
    pairs = cd.residuals(cd.fit(*dina_data(), "dino", starts=1), adjust).pairs
    expected = multipletests(pairs.log_odds_p, method=adjust)[1]
    np.testing.assert_allclose(pairs.log_odds_adjusted_p, expected)


def test_dropping_the_proposed_items_clears_the_misfit():
    scores, q = dina_data()
    assert cd.residuals(cd.fit(scores, q, "dina", starts=1)).drop == ()
    scores.loc[:500, "i1"] = scores.i2
    drop = list(cd.residuals(cd.fit(scores, q, "dina", starts=1)).drop)
    assert drop == ["i1"]
    again = cd.fit(scores.drop(columns=drop), q.drop(drop), "dina", starts=1)
    assert not cd.residuals(again).summary.significant.any()


def test_an_attributes_last_item_is_never_dropped():
    scores, q = dina_data(rows="100 100 100 010 001")
    scores["i5"] = scores.i4
    result = cd.residuals(cd.fit(scores, q, structure="independent", starts=1))
    assert result.drop == ()
    assert "unmeasured" in str(result)


def test_empty_cells_and_constant_items_leave_the_summary_finite():
    scores, q = dina_data(chain=True)
    clean, _ = dina_data(chain=True, noise=0)
    scores["i1"] |= clean.i1
    scores["i2"] &= clean.i2
    scores["i8"], scores["i9"] = scores.i5, 1
    result = cd.residuals(cd.fit(scores, q, "dina", hierarchy=CHAIN, starts=1))
    assert result.pairs.set_index(["item_1", "item_2"]).zero_cell["i1", "i2"]
    assert np.isfinite(result.summary).all(axis=None)
    assert result.summary.tests["correlation"] == 105 - 14


def test_copies_of_a_respondent_in_one_cluster_add_nothing():
    scores, q = dina_data(400)
    once = cd.fit(scores, q, "dino", starts=1)
    twice = once.calibration.evaluate(pd.concat([scores] * 2), clusters=np.arange(800) % 400)
    np.testing.assert_allclose(cd.residuals(twice).matrix(), cd.residuals(once).matrix(), 3e-3)


def test_unknown_options_are_refused():
    fit = cd.fit(*dina_data(100), "dina", starts=1)
    with pytest.raises(cd.CogdiagError, match="holm or bonferroni"):
        cd.residuals(fit, "fdr")
    with pytest.raises(cd.CogdiagError, match="correlation or log_odds"):
        cd.residuals(fit).matrix("proportion")
