from functools import cache

import numpy as np
import pandas as pd
import pytest
from three_step import QUICK, Q, answers, logistic, people

import cogdiag as cd
from cogdiag.errors import InputError, LimitError


@cache
def study(n, shift=0.0):
    held, known = people(n, rng := np.random.default_rng(n), shift=shift)
    responses = answers(held, rng)
    return held, known, responses, cd.fit(responses, Q, "dina", **QUICK)


def test_the_sets_average_to_mastery_and_follow_the_seed():
    *_, fit = study(300)
    found = cd.plausible_values(fit, 200)
    gaps = sum(found.sets) / 200 - fit.mastery
    assert gaps.abs().max(axis=None) < 0.15 and gaps.mean().abs().max() < 0.01
    first, again, other = (cd.plausible_values(fit, 3, seed).to_frame() for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)
    assert first.columns.tolist() == ["A1", "A2", "A3", "imputation"]
    assert first.imputation.tolist() == np.repeat([1, 2, 3], 300).tolist()


def test_the_sets_differ_by_the_parameters_uncertainty_too():
    responses = study(300)[2]
    weak = responses.mask(np.random.default_rng(0).random(responses.shape) < 0.6)
    fit = cd.fit(weak, Q, "dina", **QUICK)
    drawn, fixed = (cd.plausible_values(each, 200) for each in (fit, fit.plug_in))
    wide, narrow = (np.var([one.mean() for one in each.sets], axis=0) for each in (drawn, fixed))
    assert (wide > 1.5 * narrow).all()
    assert "differ too little" in str(fixed) and "differ too little" not in str(drawn)


def test_values_keep_their_relation_only_with_the_fits_covariates():
    held, known, responses, plain = study(3000)
    high = known[["ses"]] > 0
    given, design = {"covariates": high.astype(int)}, np.column_stack([np.ones(3000), high])

    def slope(fit):
        sets = cd.plausible_values(fit, 10).sets
        return np.mean([logistic(design, each.A1)[0][1] for each in sets])

    true = logistic(design, held[:, 0])[0][1]
    assert slope(cd.fit(responses, Q, "dina", **given, **QUICK)) == pytest.approx(true, abs=0.07)
    assert slope(plain.calibration.evaluate(responses, **given)) == pytest.approx(true, abs=0.07)
    assert slope(plain) < true - 0.15


def test_a_repeated_test_gets_whole_paths():
    held = study(300)[0].repeat(2, axis=0)  # nobody changes
    twice = answers(held, np.random.default_rng(0)).assign(
        id=np.arange(600) // 2, time=[1, 2] * 300
    )
    fit = cd.fit(twice, Q, "dina", id="id", occasion="time", **QUICK)
    table = cd.plausible_values(fit, 10).to_frame()
    first, second = (table[Q.columns][table.occasion == each].to_numpy() for each in "12")
    expected = (fit.learning[Q.columns] + fit.forgetting[Q.columns]).mean(axis=None)
    assert (first != second).mean() == pytest.approx(expected, abs=0.01)


def test_scored_respondents_keep_their_own_prevalence():
    held, _, responses, _ = study(3000, 1.5)
    scored = study(4000, -1.5)[3].calibration.evaluate(responses)
    shares = cd.plausible_values(scored).to_frame()[Q.columns].mean()
    np.testing.assert_allclose(shares, held.mean(axis=0), atol=0.035)
    assert (scored.prevalence < held.mean(axis=0) - 0.05).all()


def test_rows_keep_their_ids_and_a_blank_one_gets_no_values():
    responses = study(300)[2].set_axis(pd.Index([f"p{at}" for at in range(300)], name="pupil"))
    responses = responses.mask(pd.Series(responses.index == "p1", responses.index), axis=0)
    q = Q.rename(columns={"A1": "imputation"})
    table = cd.plausible_values(cd.fit(responses, q, "dina", **QUICK), 2).to_frame()
    assert table.index.tolist() == responses.index.tolist() * 2
    assert table.loc["p1", "imputation (attribute)"].isna().all() and table.isna().sum().sum() == 6


@pytest.mark.parametrize(("n", "error"), [(0, InputError), (2.5, InputError), (201, LimitError)])
def test_the_number_of_sets_is_checked(n, error):
    with pytest.raises(error):
        cd.plausible_values(study(300)[3], n)
