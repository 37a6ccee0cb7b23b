"""Every kind of fit through every statistic, and what must not change their results."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from small_tests import CHAIN, dina_data, with_gaps

import cogdiag as cd
from cogdiag.errors import UnavailableError

N = 600
GROUPS = np.array(["b", "a"] * (N // 2))
WEIGHTS = np.random.default_rng(0).uniform(0.5, 3, N)
SHORT_FORM = [f"i{j}" for j in range(1, 7)]


def agreement_with_a_short_form(fit):
    short = fit.calibration.select(SHORT_FORM).evaluate(fit.responses.select(SHORT_FORM))
    kappa = cd.agreement(fit, short).kappa
    assert kappa.between(0.3, 0.99).all()  # 6 of the 15 items say much the same, but not all
    return kappa


def validation(method, fit):
    """The suggestions, and a figure that, unlike their zeros and ones, could fail to be finite."""
    result = cd.validate_q(fit, method)
    return result.suggested.assign(pvaf=result.pvaf.mean(axis=1, skipna=False))


FIGURES = {
    "absolute_fit": lambda fit: pd.Series(vars(cd.absolute_fit(fit)))[["m2", "df", "srmsr"]],
    "residuals": lambda fit: cd.residuals(fit).items[["z", "correlation_z"]],
    "accuracy": lambda fit: cd.accuracy(fit).table,
    "agreement": agreement_with_a_short_form,
    "item_fit": lambda fit: cd.item_fit(fit).table,
    "person_fit": lambda fit: cd.person_fit(fit).table,
    **{method: partial(validation, method) for method in ("pvaf", "iterative", "wald")},
}
KINDS = {
    "graded": {"graded": {"i15": 2}},
    "levels": {"levels": {"A1": 3}},
    "hierarchy": {"hierarchy": CHAIN},
    "loglinear": {"structure": "loglinear", "groups": GROUPS},
    "higher-order": {"structure": "higher-order:2pl", "groups": GROUPS},
    "free items": {"groups": GROUPS, "free_items": ["i10"]},
    "fixed items": {"fixed": {"i1": {"0": 0.15, "1": 0.85}}},
    "survey": {
        "groups": GROUPS,
        "weights": WEIGHTS * (WEIGHTS > 0.6),
        "clusters": np.arange(N) // 9,
    },
    "nida": {"model": "nida"},
    "prior": {"prior": "auto"},
}
UNAVAILABLE = {("prior", "wald")}


@pytest.mark.usefixtures("short_chains")
@pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_every_statistic_is_finite_or_refused(kind):
    scores, q = dina_data(N)
    scores["i15"] *= 1 + scores.i1 * (kind == "graded")
    scores = with_gaps(scores, 0.1, seed=1)
    scores.loc[3] = np.nan
    fit = cd.fit(scores, q, starts=1, tolerance=1e-4, **KINDS[kind])
    for name, figures in FIGURES.items():
        if (kind, name) in UNAVAILABLE:
            with pytest.raises(UnavailableError):
                figures(fit)
            continue
        values = figures(fit).astype(float)
        absent = {"person_fit": 2, "absolute_fit": 2 * (kind == "prior")}.get(name, 0)
        assert np.count_nonzero(~np.isfinite(values)) == absent, name


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_scoring_part_of_the_test_in_one_group():
    scores, q = dina_data(N)
    values = cd.fit(scores, q, groups=GROUPS, starts=1).calibration
    fit = values.evaluate(scores.iloc[:, :12], groups=["a"] * N)
    assert cd.absolute_fit(fit).n_moments == 78
    assert cd.item_fit(fit).table.rmsd.count() == cd.residuals(fit).items.z.count() == 12
    assert 0.5 < cd.accuracy(fit).test < 1
    assert cd.person_fit(fit).table.p.count() == N
    assert cd.validate_q(fit, bootstrap=2).changes.empty
    assert cd.validate_q(fit, "wald").changes.empty


@pytest.mark.usefixtures("short_chains")
@pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
def test_fifteen_attributes():
    rows = " ".join("".join(map(str, row)) for row in np.eye(15, dtype=int))
    data = dina_data(40, f"{rows} {rows}")
    fit = cd.fit(*data, "dina", structure="independent", starts=1, max_iterations=2)
    assert cd.absolute_fit(fit).n_moments == 465
    assert cd.accuracy(fit).matrix is None
    assert cd.item_fit(fit).table.notna().all(axis=None)
    with pytest.raises(UnavailableError, match="32,767 q-vectors"):
        cd.validate_q(fit)


@pytest.mark.parametrize("name", FIGURES)
def test_order_and_the_scale_of_weights_change_nothing(name):
    scores, q = dina_data(N, noise=0.25)
    scores, rng = with_gaps(scores, 0.1, seed=1), np.random.default_rng(0)
    rows = rng.permutation(N)
    first = cd.fit(scores, q, weights=WEIGHTS, groups=GROUPS, starts=1)
    second = cd.fit(
        scores.iloc[rows, ::-1],
        q.iloc[rng.permutation(15), [2, 0, 1]],
        weights=WEIGHTS[rows] * 1024,
        groups=GROUPS[rows],
        starts=1,
    )
    ours, theirs = (pd.DataFrame(FIGURES[name](fit)).astype(float) for fit in (first, second))
    pd.testing.assert_frame_equal(ours, theirs, check_like=True, rtol=1e-6)
