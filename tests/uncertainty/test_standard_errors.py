from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import (
    CHAIN_PROFILES,
    KINDS,
    Q,
    at_reference,
    dina,
    fit,
    fit_of_kind,
    in_groups,
)

import cogdiag as cd
from cogdiag.errors import InputError, UnavailableError
from cogdiag.uncertainty import bootstrap, gradient_products, information, row_gradients, unseen


def brute_force(result):
    """Standard errors of items and classes, from differences of each row's log-likelihood."""
    model, values, sample = result.model, result.estimates, result.sample
    blocks = [block for block in model.blocks if not block.fixed]
    links = [block.steps[0].design.model.link for block in blocks]
    cuts = np.cumsum([len(block.terms) for block in blocks])

    def move(by):
        *by_block, by_structure = np.split(by, cuts)
        chances = values.probabilities.copy()
        for block, link, step in zip(blocks, links, by_block, strict=True):
            chances[block.latent_groups] = link.inverse(
                link.of(chances[block.latent_groups]) + block.matrix @ step
            )
        shares = model.structure.proportions(values.structure_params + by_structure)
        shares = shares / shares.sum(axis=1, keepdims=True)
        table = replace(values, probabilities=chances).step_probabilities()
        logs = (sample.binary == 1) @ np.log(table) + (sample.binary == 0) @ np.log(1 - table)
        rows = np.log((np.exp(logs) * shares[sample.groups]).sum(axis=1))
        return np.concatenate([rows, chances, shares[:, model.classes.display_order].ravel()])

    steps = 1e-7 * np.eye(cuts[-1] + len(values.structure_params))
    slopes = np.array([move(step) - move(-step) for step in steps]).T / 2e-7
    scores, gradient = np.split(slopes, [len(sample.binary)])
    inverse = np.linalg.pinv((scores.T * sample.weights) @ scores, rtol=1e-11)
    totals = scores * sample.weights[:, None]
    if result.responses.clusters is not None:
        totals = pd.DataFrame(totals).groupby(result.responses.clusters).sum().to_numpy()
        totals = totals * np.sqrt(len(totals) / (len(totals) - 1))
    errors = np.linalg.norm(totals @ inverse @ gradient.T, axis=0)
    shown = [c for at in model.display_order for c in model.patterns(model.steps[at]).values()]
    return errors[shown], errors[model.n_latent_groups :]


@pytest.mark.parametrize("name", ["ecpe-gdina", "dtmr-gdina"])
def test_item_information_matches_the_reference(shared, name):
    scored, stored = at_reference(shared, name)
    table = cd.standard_errors(scored, "items").items
    expected = stored["item_probability_se_opg_items"]
    assert table["reason"].value_counts().to_dict() == {"": len(table) - 1, "on a bound": 1}
    for row in table.dropna().itertuples():
        assert row.se == pytest.approx(expected[row.item][row.pattern], rel=1e-8)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "prior" not in kind])
def test_errors_match_numerical_derivatives(kind, monkeypatch):
    monkeypatch.setattr(row_gradients, "_ROWS_AT_ONCE", 47)  # so that clusters span runs
    monkeypatch.setattr(gradient_products, "_LEAST_WORK_PER_PART", 1)
    monkeypatch.setattr(gradient_products, "_LEAST_ROWS_PER_PART", 170)
    monkeypatch.setattr(unseen, "_RARE", 0)  # which adds to the observed scores
    result = replace(fit_of_kind(kind, grouped=kind != "higher-order"))
    found = cd.standard_errors(result)
    for table, expected in zip((found.items, found.classes), brute_force(result), strict=True):
        given = table["se"].notna()
        assert given.mean() > 0.9 and given.equals(table["reason"] == "")
        assert_allclose(table["se"][given], expected[given], rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_fit_has_errors_and_coefficients(kind):
    result = fit_of_kind(kind)
    for method in ("full", "items", "bootstrap"):
        found = cd.standard_errors(result, method, replicates=3)
        assert found.items["se"].between(1e-7, 0.3).mean() > 0.9
        assert found.description in str(found)
    for link in (None, "logit"):
        table = result.coefficients(link)
        assert table["se"].gt(0).mean() > 0.85
        assert table["se"].isna().equals(table["reason"] != "")


def test_intervals_cover_and_errors_match_the_spread():
    fits = [fit(dina(seed), "dina") for seed in range(200)]
    truth = np.where(fits[0].item_probabilities["pattern"].str.contains("0"), 0.15, 0.85)
    runs = [cd.standard_errors(each) for each in fits]
    for tables, true in (([r.items for r in runs], truth), ([r.classes for r in runs], 1 / 8)):
        numbers = [table.select_dtypes(float) for table in tables]
        estimates, errors, lower, upper = np.transpose(numbers, (2, 0, 1))
        assert 0.935 < ((lower <= true) & (true <= upper)).mean() < 0.965
        assert_allclose(errors.mean(axis=0), estimates.std(axis=0), rtol=0.15)
    assert (runs[0].rank, runs[0].n_params) == (37, 37)
    assert "full information" in runs[0].description


def test_bootstrap_agrees_with_the_information_and_ignores_row_order():
    data = dina()
    result = fit(data, "dina")
    drawn = cd.standard_errors(result, "bootstrap", replicates=150)
    assert_allclose(drawn.items["se"], cd.standard_errors(result).items["se"], rtol=0.25)
    shuffled = fit(data.sample(frac=1, random_state=0), "dina", threads=1)
    first, second = (cd.standard_errors(f, "bootstrap", replicates=9) for f in (result, shuffled))
    pd.testing.assert_frame_equal(first.items, second.items, check_exact=True)


def test_weights_count_only_by_their_ratios():
    data, weights = dina(), 1.0 + np.arange(1000) % 7
    plain, equal, small, large = (
        cd.standard_errors(fit(data, "dina", weights=each))
        for each in (None, np.full(1000, 0.3), weights, weights * 1234.5)
    )
    assert_allclose(equal.items["se"], plain.items["se"], rtol=1e-6)
    assert_allclose(large.items["se"], small.items["se"], rtol=1e-6)
    assert "sandwich" in small.description and "sandwich" not in equal.description


def test_copies_within_a_cluster_add_no_information():
    data = dina(n=400)
    once = cd.standard_errors(fit(data, "dina"))
    thrice = fit(pd.concat([data] * 3), "dina", clusters=np.tile(np.arange(400), 3))
    expected = once.items["se"] * np.sqrt(400 / 399)
    assert_allclose(cd.standard_errors(thrice).items["se"], expected, rtol=1e-4)
    drawn = cd.standard_errors(thrice, "bootstrap", replicates=40).items["se"]
    assert (drawn / expected).median() == pytest.approx(1, abs=0.15)


def test_bound_and_fixed_estimates_have_no_error_and_their_neighbours_do():
    result = fit(
        dina(guess=np.where(Q.index == "i01", 0.4, 0.15)),
        "dina",
        bounds={"i01": {"guess": (0, 0.25)}},
        fixed={"i02": {"0": 0.15, "1": 0.85}},
    )
    table = cd.standard_errors(result).items.head(4)
    assert table["reason"].tolist() == ["on a bound", "", "fixed", "fixed"]
    assert 0.01 < table["se"][1] < 0.03
    assert (
        result.coefficients()["reason"][:6].tolist()
        == ["on a bound"] * 2 + ["fixed"] * 2 + [""] * 2
    )


@pytest.mark.parametrize("method", ["full", "bootstrap"])
def test_an_attribute_with_one_item_is_not_identified(method):
    q = Q.loc[["i01", "i04", "i07", "i02", "i05", "i08", "i03"]]
    found = cd.standard_errors(fit(dina(q=q), q=q), method, replicates=5)
    assert found.items["reason"].tolist() == [""] * 12 + ["not identified"] * 2
    assert found.classes["se"].isna().all()
    assert found.rank == found.n_params - 2


def test_a_bound_does_not_hide_what_is_not_identified():
    q = Q.loc[["i01", "i04", "i07", "i02", "i05", "i08", "i03"]]
    chances = {item: {"0": 0.15, "1": 0.85} for item in q.index} | {"i03": {"0": 0.0, "1": 0.7}}
    shares = {f"{code:03b}": 1 / 8 for code in range(8)}
    values = cd.Calibration.from_probabilities(q, chances, shares)
    found = cd.standard_errors(values.evaluate(values.simulate(1000)[0]))
    assert found.items["reason"].tolist()[-2:] == ["on a bound", "not identified"]


def test_patterns_that_nobody_has_get_no_error():
    result = fit(dina(0, 1000, CHAIN_PROFILES, guess=0.02, slip=0.02))
    assert result.converged
    found = cd.standard_errors(result)
    classes = found.classes.set_index("profile")
    empty = classes.index[classes["proportion"] < 1e-8]
    assert len(empty) and (classes["reason"][empty] == "on a bound").all()
    assert_allclose(classes["se"][["000", "100", "110", "111"]], np.sqrt(3 / 16 / 1000), rtol=0.15)
    assert found.items.query("item == 'i15' and pattern in @empty")["se"].isna().all()


def test_inseparable_profiles_get_no_error():
    q = Q.drop(["i03", "i06", "i09"])
    classes = cd.standard_errors(fit(dina(q=q), "dina", q=q)).classes
    assert classes["profile"][classes["se"].isna()].tolist() == ["000", "001"]


def test_coefficients_follow_from_the_probabilities():
    result = fit(dina())
    guess, top = cd.standard_errors(result).items.head(2).itertuples()
    assert result.coefficients()["se"][0] == pytest.approx(guess.se)
    slope = guess.probability * (1 - guess.probability)
    assert result.coefficients("logit")["se"][0] == pytest.approx(guess.se / slope)
    assert result.coefficients()["se"][1] == pytest.approx(np.hypot(guess.se, top.se), rel=0.1)
    assert "se" not in result.coefficients(se=None)


def test_a_strong_prior_sets_the_error():
    result = fit(dina(n=100), "dina", prior=cd.Prior(guess=(15_000, 85_000), classes=1e5))
    found = cd.standard_errors(result)
    assert found.items["se"][0] == pytest.approx(np.sqrt(0.15 * 0.85 / 1e5), rel=0.01)
    assert_allclose(found.classes["se"], np.sqrt(7 / 64 / 8e5), rtol=0.01)


def test_past_the_limit_errors_are_absent_and_coefficients_stand(monkeypatch):
    monkeypatch.setattr(information, "MOST_CLASSES_BY_PROBABILITIES", 100)
    result = fit(dina())
    with pytest.raises(UnavailableError, match="8 classes x 46 item probabilities"):
        cd.standard_errors(result)
    table = result.coefficients()
    assert table["estimate"].notna().all() and table["reason"].str.contains("limit").all()


def test_bad_requests_are_refused():
    with pytest.raises(InputError, match="full, items, bootstrap"):
        cd.standard_errors(fit_of_kind("plain"), "hessian")
    with pytest.raises(InputError, match="replicates"):
        cd.standard_errors(fit_of_kind("plain"), "bootstrap", replicates=1)
    with pytest.raises(UnavailableError, match="two or more clusters"):
        cd.standard_errors(fit(dina(), clusters=np.zeros(1000)))


def test_replicates_keep_gaps_and_group_sizes():
    data = in_groups(n=200)
    data["i15"] = data["i15"].mask(data["group"] == "a")
    result = fit(data, "dina", groups="group")
    for draw in (bootstrap.simulated, bootstrap.resampled):
        drawn = draw(result, np.random.default_rng(0))
        assert np.bincount(drawn.groups).tolist() == [200, 200]
        assert np.array_equal(drawn.scores[:, 14] < 0, drawn.groups == 0)
        assert not np.array_equal(drawn.scores.sum(axis=0), result.responses.scores.sum(axis=0))


def test_failed_replicates_are_counted_not_redrawn():
    data = dina(n=200).astype(float)
    data.loc[1:, "i15"] = np.nan
    found = cd.standard_errors(fit(data, "dina"), "bootstrap", replicates=40)
    assert "more failed" in found.description
