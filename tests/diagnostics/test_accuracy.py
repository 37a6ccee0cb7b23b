import numpy as np
import pandas as pd
import pytest
from small_tests import CHAIN, dina_data
from statsmodels.stats.inter_rater import cohens_kappa

import cogdiag as cd


@pytest.mark.parametrize("method", ["map", "eap", "mle"])
@pytest.mark.parametrize(
    ("data", "options"),
    [({"chain": True}, {"hierarchy": CHAIN}), ({"rows": "10 20 01 10 20 01 11 21"}, {})],
)
def test_estimates_match_the_rates_in_a_simulated_retest(data, options, method):
    values = cd.fit(*dina_data(noise=0.25, **data), "dina", starts=1, **options).estimates
    rng, groups = np.random.default_rng(0), np.zeros(30_000, int)
    scores, classes = values.draw(groups, rng)
    first, second = values.evaluate(scores), values.evaluate(values.respond(classes, groups, rng))
    result = cd.accuracy(first, method)
    right = first.assigned(method) == values.model.classes.profiles[classes]
    same = first.assigned(method) == second.assigned(method)
    for column, hits in [("accuracy", right), ("retest", same)]:
        rates = np.append(hits.all(axis=1).mean(), hits.mean(axis=0))
        np.testing.assert_allclose(result.table[column], rates, atol=0.01)
        by_profile = pd.Series(hits.all(axis=1)).groupby(
            np.take(values.model.classes.labels, classes)
        )
        np.testing.assert_allclose(
            result.profiles[column].sort_index(), by_profile.mean(), atol=0.03
        )
    np.testing.assert_allclose(np.diag(result.matrix), result.profiles.accuracy)


def test_retest_matches_its_formula_however_the_rows_are_cut(monkeypatch):
    weights = np.random.default_rng(0).uniform(1, 3, 1000)
    fit = cd.fit(*dina_data(), "dina", weights=weights, starts=1)
    chances = np.vstack([part for _, part in fit.posteriors()]) * (weights / weights.sum())[:, None]
    joint = pd.DataFrame(chances).groupby(fit.scores.best).sum()
    monkeypatch.setattr("cogdiag.likelihood.sample._ENTRIES_PER_RUN", 1)
    monkeypatch.setattr("cogdiag.likelihood.sample._LEAST_ROWS_PER_RUN", 37)
    result = cd.accuracy(fit)
    assert result.retest == pytest.approx((joint**2 / joint.sum()).sum().sum())
    np.testing.assert_allclose(result.matrix, (joint / joint.sum()).T)


def test_the_equal_split_and_thin_classes_are_named():
    result = cd.accuracy(cd.fit(*dina_data(rows="10 10 10 11 11 11"), "dina", starts=1))
    assert "for 'A2', rest on an arbitrary split" in str(result)
    thin = cd.accuracy(cd.fit(*dina_data(40), "dina", starts=1))
    assert thin.retest is None
    assert "No retest" in str(thin)


def test_agreement_lines_up_attributes_and_profiles():
    scores, q = dina_data()
    a = cd.fit(scores, q, "dino", hierarchy=CHAIN, starts=1)
    b = cd.fit(scores.iloc[:, 1:], q.iloc[1:, ::-1], "dina", starts=1)
    result = cd.agreement(a, b)
    theirs = b.class_proportions.rename(lambda profile: profile[::-1])
    gaps = a.class_proportions.sub(theirs, fill_value=0)
    assert result.rmspd == pytest.approx(np.sqrt((gaps**2).mean()))
    assert result.proportions.loc["001"].tolist() == pytest.approx([0, theirs["001"]])
    for name in q.columns:
        table = pd.crosstab(a.classify()[name], b.classify()[name])
        assert result.kappa[name] == pytest.approx(cohens_kappa(table).kappa)


def test_agreement_needs_the_same_respondents_and_attributes():
    scores, q = dina_data(200)
    fit = cd.fit(scores, q, "dina", starts=1)
    with pytest.raises(cd.CogdiagError, match="same respondents"):
        cd.agreement(fit, cd.fit(scores[::-1], q, "dina", starts=1))
    with pytest.raises(cd.CogdiagError, match="'A3', 'B'"):
        cd.agreement(fit, cd.fit(scores, q.rename(columns={"A3": "B"}), "dina", starts=1))
