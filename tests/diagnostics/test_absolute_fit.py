from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from small_tests import CHAIN, dina_data, enumerated_joint, with_gaps

import cogdiag as cd
from cogdiag.diagnostics import m2, margins
from cogdiag.diagnostics.margins import Margins


@pytest.mark.parametrize(
    ("model", "df"), [("dina", 83), ("llm", 76), ("rrum", 76), ("acdm", 80), ("gdina", 68)]
)
def test_df_follow_the_jacobians_rank(model, df):
    result = cd.absolute_fit(cd.fit(*dina_data(), model, monotone=False, starts=1))
    assert (result.n_moments, result.df) == (120, df)


def test_df_under_a_hierarchy_with_fixed_items_and_with_groups():
    def df(*data, **options):
        return cd.absolute_fit(cd.fit(*data, "dina", starts=1, **options)).df

    assert df(*dina_data(chain=True), hierarchy=CHAIN) == 88
    fixed = {f"i{j}": {"0": 0.15, "1": 0.85} for j in (1, 2, 3)}
    assert df(*dina_data(), fixed=fixed) == 120 - 31
    assert df(*dina_data(), groups=np.arange(1000) % 2) == 240 - 44
    assert df(*dina_data(), groups=np.arange(1000) % 2, free_items=["i10"]) == 240 - 46


@pytest.mark.parametrize("sparse", [False, True])
def test_graded_items_with_gaps_match_an_enumeration_of_all_patterns(sparse, monkeypatch):
    monkeypatch.setattr(margins, "_SPARSE", float(sparse))
    scores, q = dina_data(300, "10 01 10 01 11")
    scores["i5"] *= 1 + scores["i1"].sample(frac=1, random_state=0).to_numpy()
    scores = with_gaps(scores, 0.1)
    fit = cd.fit(scores, q, "dina", graded={"i5": 2}, structure="independent", starts=1)
    patterns = pd.DataFrame(product(*[range(2)] * 4, range(3)), columns=scores.columns)
    sets = [list(each) for size in (1, 2) for each in combinations(scores.columns, size)]
    terms = np.array([patterns[each].prod(axis=1) for each in sets])
    values, n_latent_groups = fit.calibration, len(fit.calibration.probabilities)

    def chances(point):
        moved = cd.Calibration(values.model, point[:n_latent_groups], point[n_latent_groups:])
        by_class = moved.step_probabilities()[moved.model.display_order]
        passed = np.column_stack([patterns > 0, patterns.i5 > 1])[:, :, None]
        factors = np.where(passed, by_class, 1 - by_class)
        factors[patterns.i5 == 0, -1] = 1
        return factors.prod(axis=1) @ moved.proportions[0]

    point = np.append(values.probabilities, values.structure_params)
    mass = chances(point)
    assert mass[7] == pytest.approx(sum(enumerated_joint(values, patterns.iloc[7]).values()))
    jacobian = terms @ np.array([chances(point + h) - mass for h in 1e-6 * np.eye(len(point))]).T
    seen = np.array([scores[each].notna().all(axis=1) for each in sets], float)
    shares = seen / seen.sum(axis=1, keepdims=True)
    covariance = np.cov(terms, aweights=mass, ddof=0) * (shares @ shares.T)
    gaps = [scores[each].dropna().prod(axis=1).mean() for each in sets] - terms @ mass
    directions, sizes, _ = np.linalg.svd(jacobian)
    spare = directions[:, np.count_nonzero(sizes > 1e-7 * sizes[0]) :]
    expected = gaps @ spare @ np.linalg.solve(spare.T @ covariance @ spare, gaps @ spare)
    result = cd.absolute_fit(fit)
    assert (result.m2, result.df) == (pytest.approx(expected, rel=1e-6), spare.shape[1])


@pytest.mark.parametrize("model", ["nida", "nido", "lcdm:1", "gdina"])
def test_the_item_jacobian_is_the_derivative_of_the_margins(model):
    fit = cd.fit(*dina_data(200), model, starts=1)
    direction = np.random.default_rng(0).normal(size=fit.model.n_item_params) * 1e-7
    moved, begin = fit.calibration.probabilities.copy(), 0
    for block in fit.model.blocks:
        link, part = block.steps[0].design.model.link, direction[begin:][: len(block.terms)]
        moved[block.latent_groups] = link.inverse(
            link.of(moved[block.latent_groups]) + block.matrix @ part
        )
        begin += len(part)
    other = replace(fit, estimates=replace(fit.estimates, probabilities=moved))
    here, there = (Margins(each, 0, np.arange(200)) for each in (fit, other))
    change = here.residuals - there.residuals
    np.testing.assert_allclose(here.item_jacobian() @ direction, change, atol=1e-12)


def with_design(design, seed):
    scores, q = dina_data(1500 if design == "weights" else 600, seed=seed)
    if design == "gaps":
        return cd.fit(with_gaps(scores, 0.2, seed + 1000), q, "dina", starts=1)
    if design == "clusters":  # everyone counts twice
        return cd.fit(pd.concat([scores] * 2), q, "dina", clusters=np.arange(1200) % 60, starts=1)
    rates = np.where(scores.sum(axis=1) < 6, 0.25, 1)
    kept = np.random.default_rng(seed + 1000).random(1500) < rates
    return cd.fit(scores[kept], q, "dina", weights=1 / rates[kept], starts=1)


@pytest.mark.parametrize("design", ["gaps", "weights", "clusters"])
def test_m2_is_chi_square_under_the_true_model(design):
    results = pd.DataFrame(cd.absolute_fit(with_design(design, seed)) for seed in range(120))
    # Three standard errors either way.
    assert results.m2.mean() == pytest.approx(83, abs=3.5)
    assert results.m2.std() == pytest.approx(166**0.5, abs=2.6)
    assert (results.p < 0.05).mean() < 0.11


@pytest.mark.parametrize("options", [{}, {"clusters": np.arange(1000) % 50}])
def test_a_wrong_q_matrix_is_rejected(options):
    scores, q = dina_data()
    q.loc["i1"] = [0, 1, 0]
    assert cd.absolute_fit(cd.fit(scores, q, "dina", starts=1, **options)).p < 1e-10


@pytest.mark.parametrize("n_margins", [6, 60])
def test_the_design_correction_does_not_depend_on_its_batches(n_margins):
    units = np.random.default_rng(0).normal(size=(40, n_margins))
    own, squares = m2._squared_products(iter(np.split(units, 4)), len(units))
    assert own == pytest.approx((units**2).sum(axis=1))
    assert squares == pytest.approx(((units @ units.T) ** 2).sum())


@pytest.mark.parametrize(
    ("rows", "options", "reason"),
    [
        ("1 1 1", {}, "no degrees of freedom"),
        ("1 1 1 1 1", {"prior": cd.Prior(guess=(2, 5))}, "prior"),
        ("1 1 1 1 1", {"clusters": np.arange(200) % 5}, "at least 20 clusters"),
        ("1 1 1 1 1", {"groups": np.arange(200) // 190}, "in every group"),
        ("1 " * 127, {}, "8,128 moments"),
    ],
)
def test_srmsr_stands_where_m2_cannot(rows, options, reason):
    result = cd.absolute_fit(cd.fit(*dina_data(200, rows), starts=1, **options))
    assert result.m2 is result.df is result.p is result.rmsea2 is result.rmsea2_ci is None
    assert reason in result.reason
    assert reason in str(result)
    assert 0 <= result.srmsr < 0.1


def test_with_groups_m2_is_what_one_basis_of_all_parameters_leaves():
    fit = cd.fit(*dina_data(), "llm", groups=np.arange(1000) % 3, starts=1)
    groups = [Margins(fit, group, np.arange(group, 1000, 3)) for group in range(3)]
    items = np.vstack([each.whiten(each.item_jacobian()) for each in groups])
    structure = block_diag(*(each.whiten(each.structure_jacobian()) for each in groups))
    gaps = np.concatenate([each.whiten(each.residuals) for each in groups])
    _, (left,), rank, _ = np.linalg.lstsq(np.hstack([items, structure]), gaps)
    result = cd.absolute_fit(fit)
    assert (result.m2, result.df) == (pytest.approx(left, rel=1e-8), len(gaps) - rank)
