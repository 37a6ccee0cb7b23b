"""Every feature through every statistic: a sensible value, or the reason why there is none."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from features import BLANK, FEATURES, inputs

import cogdiag as cd
from cogdiag.errors import UnavailableError

N = 600
# These cannot give the DINA data of the others, so theirs are drawn from a first fit to those.
REDRAWN = {"higher-order:rasch", "llm", "rrum", "nida", "nido", "gdm", "mix", "max order", "bounds"}
REDRAWN |= {"strategies"}

# The pairings that have no valid statistic, with words of the reason that must be given.
NO_STATISTIC = {
    ("learnt prior", "m2"): "prior",
    ("own prior", "m2"): "prior",
    ("learnt prior", "item_selection"): "prior",
    ("own prior", "item_selection"): "prior",
    ("options", "q_validation"): "one q-vector",
    ("strategies", "q_validation"): "one q-vector",
    **{
        (name, "item_selection"): "saturated"
        for name in ("dina", "llm", "rrum", "nida", "nido", "gdm")
    },
}


@cache
def sample(feature):
    """The responses, and their fit."""
    responses, q, keywords = inputs((feature,), N)
    if feature in REDRAWN:
        responses = cd.fit(responses, q, **keywords).estimates.simulate(N)[0]
    return responses, cd.fit(responses, q, **keywords)


def fitted(feature):
    return sample(feature)[1]


def standard_errors(feature):
    table = cd.standard_errors(fitted(feature)).items
    absent = table.se.isna()
    assert absent.mean() < 0.2
    assert (table.reason[absent].str.len() > 0).all()
    assert (table.se[~absent] > 0).all()
    assert 0.005 < table.se.median() < 0.05


def m2(feature):
    result = cd.absolute_fit(fitted(feature))
    assert 0 < result.srmsr < 0.06
    if result.m2 is None:
        raise UnavailableError(result.reason)
    assert 0 < result.df < result.n_moments
    assert 0.001 < result.p < 0.999
    assert result.rmsea2_ci[0] <= result.rmsea2 <= result.rmsea2_ci[1] < 0.06


def residuals(feature):
    result = cd.residuals(fitted(feature))
    z = result.items[["z", "correlation_z"]]
    assert np.isfinite(z).all(axis=None)
    assert z.abs().max(axis=None) < 4
    assert not result.drop


def accuracy(feature):
    result = cd.accuracy(fitted(feature))
    assert 0.55 < result.test <= result.attributes.min()
    assert result.attributes.max() < 1
    assert 0.4 < result.consistency < result.test


def item_fit(feature):
    assert cd.item_fit(fitted(feature)).table.rmsd.between(0, 0.1).all()


def person_fit(feature):
    result = cd.person_fit(fitted(feature))
    assert result.table.p.between(0, 1).sum() == N - len(BLANK) * (feature == "blank rows")
    assert 0.01 < result.share_flagged < 0.09


def item_selection(feature):
    fit = fitted(feature)
    result = cd.select_item_models(fit)
    assert (result.table.p.between(0, 1) | (result.table.reason.str.len() > 0)).all()
    assert "dina" in result.models.values()
    assert result.fit.n_params <= fit.n_params
    assert fit.loglik - 25 < result.fit.loglik < fit.loglik + 0.01


def q_validation(feature):
    result = cd.validate_q(fitted(feature))
    assert result.suggested.shape == fitted(feature).model.q.entries.shape
    assert result.suggested.any(axis=1).all()
    assert len(result.changes) <= 2


def three_step(feature):
    """Variables that have nothing to do with the responses."""
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(N, 2)), columns=["x", "y"])
    result = cd.three_step(fitted(feature), noise[["x"]], noise["y"])
    slopes = result.regression.query("term == 'x'")
    for table in (slopes, result.outcomes):
        assert (table.se.between(0.05, 0.6) | (table.reason != "")).all()
        assert table.se.count() >= 2 and table.p.min() > 0.001


def plausible_values(feature):
    fit = fitted(feature)
    drawn = cd.plausible_values(fit, 8).to_frame()[list(fit.model.q.attributes)]
    reached = fit.model.classes.reaching(drawn.dropna().to_numpy(int))
    np.testing.assert_allclose(reached.mean(axis=0), fit.mastery.mean(), atol=0.08)


def simulation(feature):
    responses, fit = sample(feature)
    drawn, profiles = fit.calibration.simulate(4000)
    assert tuple(profiles) == fit.model.q.attributes
    np.testing.assert_allclose(drawn[responses.columns].mean(), responses.mean(), atol=0.06)


STEPS = [
    standard_errors,
    m2,
    residuals,
    accuracy,
    item_fit,
    person_fit,
    item_selection,
    q_validation,
    three_step,
    plausible_values,
    simulation,
]
pytestmark = [
    pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning", "error::RuntimeWarning"),
    pytest.mark.usefixtures("short_chains"),
]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("feature", FEATURES)
def test_every_feature_works_through_every_step(feature, step):
    if reason := NO_STATISTIC.get((feature, step.__name__)):
        with pytest.raises(UnavailableError, match=reason):
            step(feature)
    else:
        step(feature)


@pytest.mark.parametrize("feature", FEATURES)
def test_the_saved_calibration_says_the_same_of_every_respondent(feature, tmp_path):
    fit = fitted(feature)
    fit.calibration.save(tmp_path / "model.json")
    scored = cd.load(tmp_path / "model.json").evaluate(fit.responses)
    pd.testing.assert_frame_equal(scored.respondents(), fit.respondents())
