import numpy as np
import pandas as pd
import pytest
from samples import KINDS, fit_of_kind
from scipy.stats import multivariate_normal
from small_tests import dina_data

import cogdiag as cd
from cogdiag.diagnostics.form_evidence import _prior
from cogdiag.diagnostics.q_evidence import _FORMS, _log_marginal


def mixed_test(n, n_attributes, seed):
    """30 simulated items of mixed forms and quality, on correlated attributes."""
    rng = np.random.default_rng([n, n_attributes, seed])
    q = np.eye(n_attributes, dtype=int)[np.arange(30) % n_attributes]
    for row in q[12:]:
        row[rng.choice(np.flatnonzero(row == 0), rng.choice([1, 1, 2]), replace=False)] = 1
    held = rng.normal(size=(n, 1)) + rng.logistic(size=(n, n_attributes)) > 0
    rise = (held @ q.T / q.sum(axis=1)) ** rng.choice([1e-9, 0.7, 1, 1.5, 1e9], 30)
    guess, slip = rng.uniform(0.1, 0.3, (2, 30))
    return (rng.random(rise.shape) < guess + (1 - slip - guess) * rise).astype(int), q, rng


def suggested(scores, q, **options):
    fit = cd.fit(scores, q, starts=1, tolerance=1e-4, **options)
    return cd.validate_q(fit).suggested.to_numpy()


@pytest.mark.parametrize("n", [20, 200, 1000, 5000])
def test_right_rows_are_left_alone(n):
    tests = (mixed_test(n, k, 0) for k in (3, 4, 5, 6))
    assert np.mean([(suggested(x, q) != q).any(axis=1) for x, q, _ in tests]) <= 0.05


def test_right_rows_are_left_alone_where_classes_outnumber_respondents():
    tests = (mixed_test(400, 10, seed) for seed in range(4))
    assert np.mean([(suggested(x, q) != q).any(axis=1) for x, q, _ in tests]) <= 0.02


@pytest.mark.parametrize("entry", [0, 1])
def test_a_planted_error_is_put_right(entry):
    found = []
    for seed in range(20):
        scores, q, rng = mixed_test(1000, 3 + seed % 3, seed)
        eligible = np.argwhere((q == entry) & (q.sum(axis=1, keepdims=True) > entry))
        (row, column), wrong = rng.choice(eligible), q.copy()
        wrong[row, column] = 1 - entry
        found.append((suggested(scores, wrong)[row] == q[row]).all())
    assert np.mean(found) >= 0.9


def test_copies_of_a_cluster_are_no_further_evidence():
    scores, q, _ = mixed_test(200, 3, 0)
    copied = scores.repeat(20, axis=0)
    assert (suggested(copied, q) != q).any(axis=1).sum() > 5
    assert (suggested(copied, q, clusters=np.arange(4000) // 20) != q).any(axis=1).sum() <= 3


def test_rows_of_next_to_no_weight_are_no_further_evidence():
    scores, q = dina_data(2000)
    q.loc["i15", "A3"] = 0
    fits = (
        cd.fit(scores, q, starts=1, weights=weights)
        for weights in (None, np.where(np.arange(2000) < 500, 1, 1e-6))
    )
    whole, quarter = (cd.validate_q(fit).changes.loc["i15", "log10_bf"] for fit in fits)
    assert quarter == pytest.approx(whole / 4, rel=0.4)


# Those responses do not follow the hierarchy; test_q_validation has some that do.
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "hierarchy"])
def test_every_kind_of_fit_keeps_a_right_q_matrix(kind):
    assert cd.validate_q(fit_of_kind(kind)).changes.empty


def test_a_wrong_attribute_is_swapped_and_a_wrong_level_is_moved():
    scores, q = dina_data(2000, "10 20 01 " * 4 + "11 21")
    wrong = q.copy()
    wrong.loc["i1"], wrong.loc["i14"] = [0, 1], [1, 1]
    pd.testing.assert_frame_equal(cd.validate_q(cd.fit(scores, wrong, starts=1)).suggested, q)


def test_a_trifling_effect_is_not_added_however_large_the_sample():
    rng, q = np.random.default_rng(0), dina_data(1)[1]
    held = rng.random((60_000, 3)) < 0.5
    chances = 0.15 + 0.7 * (held[:, None] >= q.to_numpy()).all(axis=2)
    chances[:, 0] += 0.06 * held[:, 1]
    fit = cd.fit((rng.random(chances.shape) < chances).astype(int), q, starts=1)
    assert cd.validate_q(fit).changes.empty
    assert cd.validate_q(fit, cutoff=0.999).changes["add"].to_dict() == {"i1": "A2"}


def test_the_closed_form_is_the_marginal_density_of_a_regression():
    rng, ends = np.random.default_rng(0), np.array([0.2, 0.9])
    masses, y = rng.dirichlet(np.ones(4), 12), rng.random(12)
    densities = [
        multivariate_normal(masses @ (0.2 + 0.7 * rise), np.eye(12) + masses @ each @ masses.T).pdf(
            y
        )
        for rise, each in zip(*_prior(2, _FORMS), strict=True)
    ]
    expected = np.log(np.mean(densities)) - multivariate_normal(np.zeros(12)).logpdf(y)
    assert _log_marginal(y @ masses, masses.T @ masses, ends) == pytest.approx(expected)
