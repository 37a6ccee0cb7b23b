"""Occasions and covariates, crossed with every other feature and every statistic."""

import json
from contextlib import suppress

import numpy as np
import pytest
from features import FEATURES, bundles, inputs

import cogdiag as cd
from cogdiag.errors import UnavailableError
from cogdiag.estimation.sampler import Effort
from cogdiag.models.nesting import why_not_nested

pytestmark = pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning", "error::RuntimeWarning")
N = 200
TIME, X = np.arange(N) // (N // 2), np.tile(np.random.default_rng(0).normal(size=N // 2), 2)
KINDS = {
    "by attribute": {"occasion": "time", "transitions": "attribute"},
    "free": {"occasion": "time", "transitions": "free", "forgetting": False},
    "covariates": {"covariates": ["x"]},
    "both": {"occasion": "time", "covariates": ["x"]},
}
ABOUT_ROWS = ("id", "occasion", "groups", "weights", "clusters")
BRIEF = Effort(2, 20, 20, 1, 0, 1e9, most_sweeps=20)


@pytest.fixture(autouse=True)
def brief_chains(monkeypatch):
    for name in ("solution.FOR_MASTERY", "solution.FOR_EVERYTHING", "bayes.FOR_EVERYTHING"):
        monkeypatch.setattr(f"cogdiag.estimation.{name}", BRIEF)


def fitted(kind, names, **more):
    """The catalogue's rows, with those of the first half and of the second as the same persons."""
    responses, q, keywords = inputs(names, N)
    per_person = {k: np.tile(keywords[k][: N // 2], 2) for k in ABOUT_ROWS if k in keywords}
    keywords = keywords | per_person | KINDS[kind] | {"id": "id", "tolerance": 1e-3} | more
    ids = np.arange(N) % (N // 2) if "occasion" in keywords else np.arange(N)
    table = responses.assign(id=ids, time=TIME, x=X)
    return (
        cd.fit(table, q, **keywords),
        table,
        {k: keywords[k] for k in ABOUT_ROWS if k in keywords},
    )


def assert_in_force(names, fit):
    # With occasions a group is one cohort at one occasion, and N counts persons.
    counted_otherwise = ("groups", "freed items", "blank rows") if fit.responses.occasions else ()
    assert [n for n in names if n not in counted_otherwise and not FEATURES[n].in_force(fit)] == []


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.parametrize("kind", KINDS)
def test_with_one_feature(kind, name, tmp_path):
    fit, table, reading = fitted(kind, (name,))
    assert fit.converged
    assert_in_force([name], fit)
    np.testing.assert_allclose(fit.estimates.proportions.sum(axis=1), 1)
    fit.calibration.save(tmp_path / "model.json")
    loaded = cd.load(tmp_path / "model.json")
    scored = loaded.evaluate(table, **reading)
    np.testing.assert_allclose(scored.mastery, fit.mastery, atol=1e-9)
    assert why_not_nested(loaded.model, fit.model) is None
    if "covariates" not in KINDS[kind]:
        assert scored.loglik == pytest.approx(fit.loglik, abs=1e-6)
        np.testing.assert_allclose(scored.learning, fit.learning, atol=1e-9)
    elif not fit.prior:
        assert fit.refit(loaded.model).loglik < fit.loglik + 0.5


STATISTICS = (
    cd.absolute_fit, cd.residuals, cd.item_fit, cd.person_fit, cd.accuracy, cd.baselines,
    cd.standard_errors, cd.validate_q, cd.compare_groups, cd.compare_growth, cd.drift,
)  # fmt: skip


@pytest.mark.parametrize(
    ("kind", "names"),
    [(list(KINDS)[at % 4], names) for at, names in enumerate(sorted(bundles(), key=len)[-12:])],
    ids=lambda each: each if isinstance(each, str) else " + ".join(each),
)
def test_every_statistic_gives_a_result_or_a_reason(kind, names):
    if kind == "free":  # which has a limit on the classes that levels would pass
        names = tuple(name for name in names if name != "declared levels")
    fit, _, _ = fitted(kind, names)
    assert_in_force(names, fit)
    results = [fit, fit.plug_in]
    for statistic in STATISTICS:
        with suppress(UnavailableError):
            results.append(statistic(fit))
    assert len(results) >= 8
    json.dumps([each.to_dict() for each in results], allow_nan=False)


@pytest.mark.parametrize("kind", KINDS)
def test_posterior_means(kind):
    fit, _, _ = fitted(kind, ("groups", "missing", "hierarchy", "graded"), estimator="bayes")
    results = fit, cd.loo(fit), cd.predictive_checks(fit, 40), cd.posterior_summary(fit)
    json.dumps([each.to_dict() for each in results], allow_nan=False)
    assert fit.to_arviz().log_likelihood.sizes["respondent"] == fit.n
    assert fit.mastery_with_covariates.shape == fit.mastery.shape
    assert 0.5 < cd.accuracy(fit.calibration).test < 1


@pytest.mark.parametrize("kind", KINDS)
def test_tests_between_models_and_the_bootstrap(kind):
    large, _, _ = fitted(kind, ("groups",), plug_in=True, monotone=False)
    small, _, _ = fitted(kind, ("groups", "dina"), plug_in=True, monotone=False)
    assert cd.lr_test(small, large, bootstrap=4).df == large.n_params - small.n_params
    assert len(cd.compare(small, large)) == 2
    assert cd.select_item_models(large).fit.n_params <= large.n_params
    assert cd.standard_errors(small, "bootstrap", replicates=4).items["se"].median() < 0.15
    assert len(cd.dif(small).groups) == 2
