"""Every feature through every later step: a sensible value, or the reason why there is none."""

import json
from functools import cache
from html import unescape

import numpy as np
import pandas as pd
import pytest
from small_tests import CHAIN, ROWS, dina_data, with_gaps

import cogdiag as cd
from cogdiag.errors import UnavailableError

N, NOISE = 600, 0.15
BLANK = [0, 7, N - 1]
GROUPS = np.array(["b", "a"] * (N // 2))
WEIGHTS = np.random.default_rng(0).uniform(0.5, 3, N)
CLUSTERS = np.arange(N) // 4
# These cannot give the DINA data of the others, so theirs are drawn from a first fit to those.
REDRAWN = {"higher-order", "nida", "nido", "gdm"}

# The keywords of `dina_data`, and those of `cd.fit`.
FEATURES = {
    "missing": ({}, {}),
    "blank rows": ({}, {}),
    "hierarchy": ({"chain": True}, {"hierarchy": CHAIN}),
    "independent": ({}, {"structure": "independent"}),
    "loglinear": ({}, {"structure": "loglinear"}),
    "higher-order": ({}, {"structure": "higher-order"}),
    "1pl": ({}, {"structure": "higher-order:1pl"}),
    "2pl": ({}, {"structure": "higher-order:2pl"}),
    "groups": ({}, {"groups": GROUPS}),
    "freed items": ({}, {"groups": GROUPS, "free_items": ["i1", "i10"]}),
    "weights": ({}, {"weights": WEIGHTS}),
    "clusters": ({}, {"clusters": CLUSTERS}),
    "fixed items": ({}, {"fixed": {"i1": {"0": NOISE, "1": 1 - NOISE}}}),
    "bounds": ({}, {"bounds": {"i1": {"guess": (0, NOISE - 0.03)}}}),
    "nida": ({}, {"model": "nida"}),
    "nido": ({}, {"model": "nido"}),
    "graded": ({}, {"graded": {"i15": 2}}),
    "levels": ({"rows": "10 20 01 " * 4 + "11 21"}, {}),
    "gdm": ({}, {"model": "gdm", "levels": {"A1": 3}}),
    "learnt prior": ({}, {"prior": "auto"}),
    "own prior": ({}, {"prior": cd.Prior(guess=(2, 6), slip=(2, 6), classes=2)}),
    "incomplete": ({"rows": "100 110 001 " * 4 + "101 111"}, {}),
    "mix": ({}, {"model": {"i10": "dina", "i11": "rrum", "i15": "dina"}}),
}

# The pairings that have no valid statistic, with words of the reason that must be given.
NO_STATISTIC = {
    ("learnt prior", "m2"): "prior",
    ("own prior", "m2"): "prior",
    ("learnt prior", "item_selection"): "prior",
    ("own prior", "item_selection"): "prior",
    ("nida", "item_selection"): "saturated",
    ("nido", "item_selection"): "saturated",
    ("gdm", "item_selection"): "saturated",
    ("gdm", "q_validation"): "responds to every level",
}


@cache
def inputs(feature):
    data, options = FEATURES[feature]
    responses, q = dina_data(N, noise=NOISE, **data)
    options = options | {"starts": 1, "tolerance": 1e-5}
    if feature in REDRAWN:
        responses = cd.fit(responses, q, **options).calibration.simulate(N)[0]
    if feature == "missing":
        responses = with_gaps(responses, 0.2, seed=1)
    if feature == "blank rows":
        responses = responses.astype(float)
        responses.iloc[BLANK] = np.nan
    if feature == "graded":
        responses["i15"] *= 1 + dina_data(N, ROWS + " 111", NOISE)[0].i16
    return responses, q, options


@cache
def fitted(feature):
    responses, q, options = inputs(feature)
    return cd.fit(responses, q, **options)


def standard_errors(feature, folder):
    table = cd.standard_errors(fitted(feature)).items
    absent = table.se.isna()
    assert absent.mean() < 0.2
    assert (table.reason[absent].str.len() > 0).all()
    assert (table.se[~absent] > 0).all()
    assert 0.005 < table.se.median() < 0.05


def m2(feature, folder):
    result = cd.absolute_fit(fitted(feature))
    assert 0 < result.srmsr < 0.06
    if result.m2 is None:
        raise UnavailableError(result.reason)
    assert 0 < result.df < result.n_moments
    assert 0.001 < result.p < 0.999
    assert result.rmsea2_ci[0] <= result.rmsea2 <= result.rmsea2_ci[1] < 0.06


def residuals(feature, folder):
    result = cd.residuals(fitted(feature))
    z = result.items[["z", "correlation_z"]]
    assert np.isfinite(z).all(axis=None)
    assert z.abs().max(axis=None) < 4
    assert not result.drop


def accuracy(feature, folder):
    result = cd.accuracy(fitted(feature))
    assert 0.55 < result.test <= result.attributes.min()
    assert result.attributes.max() < 1
    assert 0.4 < result.consistency < result.test


def item_fit(feature, folder):
    assert cd.item_fit(fitted(feature)).table.rmsd.between(0, 0.1).all()


def person_fit(feature, folder):
    result = cd.person_fit(fitted(feature))
    assert result.table.p.between(0, 1).sum() == N - len(BLANK) * (feature == "blank rows")
    assert 0.01 < result.share_flagged < 0.09


def item_selection(feature, folder):
    fit = fitted(feature)
    result = cd.select_item_models(fit)
    assert (result.table.p.between(0, 1) | (result.table.reason.str.len() > 0)).all()
    assert "dina" in result.models.values()
    assert result.fit.n_params <= fit.n_params
    assert fit.loglik - 25 < result.fit.loglik < fit.loglik + 0.01


def q_validation(feature, folder):
    result = cd.validate_q(fitted(feature))
    assert result.suggested.shape == fitted(feature).model.q.entries.shape
    assert result.suggested.any(axis=1).all()
    assert len(result.changes) <= 2


def simulation(feature, folder):
    drawn, profiles = fitted(feature).calibration.simulate(4000)
    responses, q, _ = inputs(feature)
    assert list(profiles) == list(q)
    np.testing.assert_allclose(drawn[q.index].mean(), responses.mean(), atol=0.06)


def saving(feature, folder):
    (responses, _, options), fit = inputs(feature), fitted(feature)
    fit.calibration.save(folder / "model.json")
    sampling = {key: options[key] for key in ("groups", "weights", "clusters") if key in options}
    scored = cd.load(folder / "model.json").evaluate(responses, **sampling)
    assert (scored.loglik, scored.n_params) == (pytest.approx(fit.loglik, abs=1e-6), fit.n_params)
    pd.testing.assert_frame_equal(scored.respondents(), fit.respondents())


def analysis(feature, folder):
    responses, q, options = inputs(feature)
    result = cd.analyze(responses, q, models=["dina"], **options)
    assert np.isfinite(result.comparison.BIC).all()
    assert result.fits["DINA"].loglik < result.fits["G-DINA"].loglik + 0.01
    cd.write_analysis(result, folder)
    page = unescape((folder / "report.html").read_text("utf-8"))
    assert all(sentence in page for sentence in result.findings)
    assert ">nan<" not in page.lower()
    if (feature, "item_selection") in NO_STATISTIC and "model" not in options:
        assert result.item_selection.reason in page
    json.loads((folder / "results.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert len(pd.read_csv(folder / "mastery.csv")) == N


STEPS = [
    standard_errors,
    m2,
    residuals,
    accuracy,
    item_fit,
    person_fit,
    item_selection,
    q_validation,
    simulation,
    saving,
    analysis,
]


@pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("feature", FEATURES)
def test_every_feature_works_through_every_step(feature, step, tmp_path):
    if reason := NO_STATISTIC.get((feature, step.__name__)):
        with pytest.raises(UnavailableError, match=reason):
            step(feature, tmp_path)
    else:
        step(feature, tmp_path)
