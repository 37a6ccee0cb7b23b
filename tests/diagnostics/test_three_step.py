import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from three_step import (
    COEFFICIENTS,
    COVARIATES,
    OUTCOMES,
    QUICK,
    Q,
    answers,
    logistic,
    people,
    sample,
)

import cogdiag as cd
from cogdiag.diagnostics.classification_error import _GroupCorrection
from cogdiag.errors import InputError, UnavailableError
from cogdiag.uncertainty.information import information
from cogdiag.uncertainty.row_gradients import RowGradients

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@cache
def study(n=600):
    held, known = people(n, rng := np.random.default_rng(n))
    responses = answers(held, rng)
    return held, known, responses, cd.fit(responses, Q, "dina", plug_in=True, **QUICK)


def test_a_large_sample_gives_the_regression_of_the_true_attributes():
    held, known, _, fit = study(40_000)
    found = cd.three_step(fit, known[COVARIATES], known["grade"])
    assert found.regression["estimate"].to_numpy() == pytest.approx(COEFFICIENTS.ravel(), abs=0.06)
    means = [[known.grade[~each].mean(), known.grade[each].mean()] for each in held.T]
    np.testing.assert_allclose(found.outcomes[["non_masters", "masters"]], means, atol=0.02)
    # Corrected by itself, A2 takes on a part of the others' relation with ses.
    separate = cd.three_step(fit, known[COVARIATES], method="separate")
    assert separate.regression.query("attribute == 'A2' and term == 'ses'").estimate.item() > 0.1
    assert "far too small" in str(separate)


def test_a_structure_that_is_too_simple_does_not_bias_the_correction():
    _, known, responses, _ = study(40_000)
    fit = cd.fit(responses, Q, "dina", structure="independent", plug_in=True, **QUICK)
    found = cd.three_step(fit, known[COVARIATES])
    assert found.regression["estimate"].to_numpy() == pytest.approx(COEFFICIENTS.ravel(), abs=0.06)
    assert "In place of the independent structure" in str(found)


def test_without_classification_error_it_is_the_ordinary_analysis():
    held, known, _, _ = study()
    q = pd.DataFrame(np.eye(3, dtype=int).repeat(3, axis=0), columns=Q.columns)
    fit = cd.fit(held.repeat(3, axis=1).astype(int), q.to_numpy(), "dina", plug_in=True, **QUICK)
    found = cd.three_step(fit, known[COVARIATES], known["grade"])
    design = np.column_stack([np.ones(600), known[COVARIATES]])
    estimates, variances = np.hstack([logistic(design, each) for each in held.T])
    np.testing.assert_allclose(found.regression["estimate"], estimates, atol=1e-4)
    np.testing.assert_allclose(found.regression["se"], np.sqrt(variances), rtol=0.07)
    np.testing.assert_allclose(found.regression["odds_ratio"], np.exp(estimates), rtol=1e-4)
    welch = [known.grade.groupby(each).sem().pow(2).sum() ** 0.5 for each in held.T]
    np.testing.assert_allclose(found.outcomes["se"], welch, rtol=0.005)


def test_the_derivatives_of_the_totals_match_finite_differences():
    _, known, responses, _ = study()
    weights = np.random.default_rng(0).uniform(0.5, 2, 600)
    fit = cd.fit(responses, Q, "dina", weights=weights, plug_in=True, **QUICK)
    variables, rows, values = known[["ses", "grade"]].to_numpy(), np.arange(600), fit.estimates

    def correction(estimates):
        moved = replace(fit, estimates=estimates)
        return _GroupCorrection(moved, 0, rows, np.ones(3, bool), variables)

    def totals(**changes):
        return correction(replace(values, **changes)).mastery.T * fit.sample.weights @ variables

    supports = information(fit).supports
    found, h = correction(values).derivatives(RowGradients(values, supports)), 1e-6
    for at in (0, 7, 29):
        step = h * (np.arange(30) == at)
        up, down = (totals(probabilities=values.probabilities + each) for each in (step, -step))
        np.testing.assert_allclose(found[..., at], (up - down) / (2 * h), atol=1e-4)
    step = np.zeros(8)
    step[supports[0].classes] = h * supports[0].jacobian[:, 2]
    up, down = (totals(structure_params=values.structure_params + each) for each in (step, -step))
    np.testing.assert_allclose(found[..., 32], (up - down) / (2 * h), atol=1e-4)


def test_standard_errors_match_the_scatter_over_weighted_and_clustered_samples():
    tables = []
    for rep in range(80):
        fit, known = sample("weights and clusters", 1000, np.random.default_rng([1, rep]))
        tables.append(cd.three_step(fit, known[COVARIATES]).regression)
    z = np.array([(table.estimate - COEFFICIENTS.ravel()) / table.se for table in tables])
    assert 0.92 < z.std() < 1.1 and np.abs(z.mean(axis=0)).max() < 0.4


def test_a_calibration_from_another_population_does_not_pull_the_results():
    _, known, responses, own = study(40_000)
    rng = np.random.default_rng(0)
    earlier = cd.fit(answers(people(20_000, rng, shift=-2)[0], rng), Q, "dina", plug_in=True)
    scored = cd.three_step(earlier.calibration.evaluate(responses), known[COVARIATES])
    expected = cd.three_step(own, known[COVARIATES]).regression.estimate
    np.testing.assert_allclose(scored.regression.estimate, expected, atol=0.1)
    assert "exactly known" in str(scored)


def test_a_small_calibration_widens_the_errors():
    _, known, responses, _ = study(40_000)
    calibration = cd.fit(responses[:200], Q, "dina", **QUICK).calibration
    later, variables = responses[200:5_000], known[COVARIATES][200:5_000]
    uncertain, certain = (
        cd.three_step(each.evaluate(later), variables).regression.set_index("term").se
        for each in (calibration, calibration.plug_in)
    )
    assert (uncertain["intercept"] > 1.5 * certain["intercept"]).all()
    fixed = cd.fit(later, Q, fixed=calibration, **QUICK)
    np.testing.assert_allclose(cd.three_step(fixed, variables).regression.se, uncertain, rtol=1e-3)


def test_units_and_the_order_of_rows_do_not_matter():
    _, known, _, fit = study()
    plain = cd.three_step(fit, COVARIATES, OUTCOMES, data=known)
    other = known.assign(ses=known.ses * 1e6 + 1e9).sample(frac=1, random_state=0)
    found = cd.three_step(fit, "ses + girl", other[OUTCOMES], data=other)
    pd.testing.assert_frame_equal(found.outcomes, plain.outcomes)
    slopes = plain.regression.term != "intercept"
    np.testing.assert_allclose(found.regression.p[slopes], plain.regression.p[slopes], rtol=1e-5)
    assert plain.outcomes.groupby("outcome").masters.sum()["track"] == pytest.approx(3)
    json.dumps(found.to_dict(), allow_nan=False)


def test_outcomes_are_matched_by_id_and_may_be_missing(tmp_path):
    _, known, responses, fit = study()
    ids = [f"{at:05}" for at in range(600)]
    named = cd.fit(responses.assign(pupil=ids), Q, "dina", id="pupil", plug_in=True, **QUICK)
    later = known.assign(pupil=ids, grade=known.grade.mask(known.index == 70, 99))[:49:-1]
    later.to_csv(tmp_path / "later.csv", index=False)
    found = cd.three_step(named, outcomes="grade", data=tmp_path / "later.csv", missing=99)
    grade = known.grade.mask((known.index < 50) | (known.index == 70))
    pd.testing.assert_frame_equal(found.outcomes, cd.three_step(fit, outcomes=grade).outcomes)
    assert "missing for 51 respondents (1 by a declared missing code)" in str(found)
    with pytest.raises(InputError, match="no row for '00000'"):
        cd.three_step(named, ["ses"], data=later)
    with pytest.raises(InputError, match="more than once"):
        cd.three_step(named, outcomes="grade", data=pd.concat([later, later]))


def test_an_outcome_that_masters_lack_more_often_is_not_biased():
    held, known, _, fit = study(40_000)
    lost = np.random.default_rng(0).random(40_000) < expit(2 * held[:, 0] - 1)
    found = cd.three_step(fit, outcomes=known.grade.mask(lost)).outcomes
    means = known.grade.groupby(held[:, 0]).mean()
    np.testing.assert_allclose(found.loc[0, ["non_masters", "masters"]].tolist(), means, atol=0.04)


def test_covariates_that_were_read_with_the_responses_are_the_default():
    _, known, responses, fit = study()
    joined = cd.fit(responses.join(known), Q, "dina", covariates=COVARIATES, plug_in=True, **QUICK)
    scored = joined.calibration.evaluate(responses.join(known), covariates=COVARIATES)
    gaps = cd.three_step(scored).regression.estimate - joined.regression.estimate
    assert gaps.abs().max() < 0.1
    expected = cd.three_step(fit, known[COVARIATES]).regression
    pd.testing.assert_frame_equal(cd.three_step(joined).regression, expected, atol=1e-3)


def test_what_cannot_be_estimated_has_a_reason():
    _, known, responses, fit = study()
    separating = cd.three_step(fit, pd.Series(fit.mastery.A1.round(), name="verdict")).regression
    assert separating.groupby("attribute").reason.first().tolist() == ["no finite estimate", "", ""]
    assert separating.estimate.isna().tolist() == [True] * 2 + [False] * 4
    q = Q[Q.A2 <= Q.A1]  # A2 shows only in those who have A1
    part = cd.fit(responses[q.index], q, "dina", plug_in=True, **QUICK)
    found = cd.three_step(part, known[["ses"]], known.grade)
    for table in (found.regression, found.outcomes):
        assert (table.se.isna() == (table.attribute == "A2")).all()
        assert set(table.reason) == {"", "the items leave it open"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (lambda known: {}, "or both"),
        (lambda known: {"covariates": ["ses"]}, "the table that has them"),
        (lambda known: {"covariates": known[["ses"]][:10]}, "has 10 rows"),
        (lambda known: {"covariates": known.ses.mask(known.index == 3)}, "is missing"),
        (lambda known: {"covariates": known[["ses"]].assign(twice=2 * known.ses)}, "collinear"),
        (lambda known: {"outcomes": "mark", "data": known}, "mark"),
        (lambda known: {"outcomes": known.grade * 0}, "does not vary"),
        (lambda known: {"outcomes": known.grade * np.nan}, "does not vary"),
        (lambda known: {"outcomes": known.grade.mask(known.index == 3, np.inf)}, "finite"),
        (lambda known: {"outcomes": known.grade, "method": "bch"}, "joint, separate"),
        (lambda known: {"outcomes": known.grade, "weights": known.girl}, "to the fit"),
    ],
)
def test_mistakes_are_named(arguments, words):
    _, known, _, fit = study()
    with pytest.raises(InputError, match=words):
        cd.three_step(fit, **arguments(known))


def test_a_repeated_test_is_sent_to_the_one_step_fit():
    _, known, responses, _ = study()
    twice = responses.assign(id=np.arange(600) // 2, time=np.arange(600) % 2)
    fit = cd.fit(twice, Q, "dina", id="id", occasion="time", plug_in=True, **QUICK)
    with pytest.raises(UnavailableError, match="to the fit itself"):
        cd.three_step(fit, known[["ses"]])
