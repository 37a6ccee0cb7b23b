import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from small_tests import dina_data, q_frame, with_gaps

import cogdiag as cd
from cogdiag.likelihood import sample

RESPONSES, Q = dina_data()


@pytest.mark.usefixtures("short_chains")
@given(st.integers(0, 1000), st.sampled_from(["gdina", "dina", "llm", "nida"]), st.booleans())
def test_no_order_matters(seed, model, weighted):
    responses, q = dina_data(60, "110 011 101 100 010 111 110", noise=0.3, seed=seed)
    responses = with_gaps(responses, 0.1).assign(w=np.random.default_rng(seed).uniform(1, 2, 60))
    options = {"weights": "w"} if weighted else {}
    shuffled = [
        frame.sample(frac=1, random_state=seed).sample(frac=1, random_state=seed, axis=1)
        for frame in (responses, q)
    ]
    first, second = cd.fit(responses, q, model, **options), cd.fit(*shuffled, model, **options)
    assert first.loglik == second.loglik
    for method in ("eap", "map", "mle"):
        assert second.classify(method).reindex_like(first.mastery).equals(first.classify(method))


def test_threads_and_chunks_do_not_matter(monkeypatch):
    responses, q = dina_data(3000)
    whole = cd.fit(responses, q, "llm")
    monkeypatch.setattr(sample, "_MOST_ROWS_PER_CHUNK", 400)
    one, three = (cd.fit(responses, q, "llm", threads=count) for count in (1, 3))
    assert len(one.sample.chunks) > 1
    assert one.convergence == three.convergence
    assert one.loglik == pytest.approx(whole.loglik, abs=1e-6)


def test_the_default_search_matches_many_starts():
    def reaches(seed):
        responses, q = dina_data(100, noise=0.3, seed=seed)
        return cd.fit(responses, q).loglik > cd.fit(responses, q, starts=200).loglik - 0.1

    assert sum(map(reaches, range(20))) >= 19


@pytest.mark.parametrize("seed", range(5))
def test_a_model_ends_no_lower_than_those_nested_in_it(seed):
    responses, q = dina_data(60, "110 011 101 100 010 001 100 010", noise=0.3, seed=seed)
    full = cd.fit(responses, q).loglik
    assert cd.fit(responses, q, monotone=False).loglik > full - 1e-3
    for model in ("dina", "dino", "acdm", "llm", "rrum"):
        assert full > cd.fit(responses, q, model).loglik - 1e-3


@pytest.mark.parametrize("seed", range(10))
def test_no_attribute_is_reversed_needlessly(seed):
    fit = cd.fit(*dina_data(80, noise=0.2, seed=seed), "acdm", monotone=False)
    effects = fit.coefficients().query("kind == 'main'").groupby("term").estimate.sum()
    assert (effects > 0).all()


def test_the_iteration_limit_is_reported():
    with pytest.warns(cd.CogdiagWarning, match="did not converge in 2 iterations"):
        fit = cd.fit(RESPONSES, Q, max_iterations=2)
    assert (fit.converged, fit.convergence.reason) == (False, "iteration_limit")
    assert fit.convergence.last_change > 1e-4


def test_information_criteria():
    fit = cd.fit(RESPONSES, Q, "dina")
    assert fit.aicc == pytest.approx(-2 * fit.loglik + 74 + 2 * 37 * 38 / 962)
    assert fit.caic == pytest.approx(-2 * fit.loglik + 37 * (np.log(1000) + 1))
    assert fit.sabic == pytest.approx(-2 * fit.loglik + 37 * np.log(1002 / 24))
    assert cd.fit(RESPONSES.head(30), Q, "dina").to_dict()["aicc"] is None


@pytest.mark.parametrize("model", ["gdina", "dina", "dino", "acdm", "llm", "rrum", "nida", "nido"])
@pytest.mark.parametrize("link", ["identity", "logit", "log"])
def test_coefficients_add_up_to_the_probabilities(model, link, capsys):
    fit = cd.fit(RESPONSES, Q, model, starts=1)
    table, ends = fit.estimates.coefficients(link), fit.guess_slip.loc["i15"]
    terms = table[table.item.isin(["i15", "(all)"])]
    scale = {"identity": float, "logit": logit, "log": np.log}[link]
    assert terms.estimate[terms.kind == "intercept"].sum() == pytest.approx(scale(ends.guess))
    assert terms.estimate.sum() == pytest.approx(scale(1 - ends.slip))
    assert model not in ("dina", "dino") or list(terms.term) == ["intercept", "e"]
    assert "i15" in str(fit)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["n"] == 1000
    assert capsys.readouterr() == ("", "")


def test_the_rules_of_classification_differ():
    uninformative = dict.fromkeys(["i1", "i2"], {"0": 0.5, "1": 0.5})  # noqa: RUF024
    shares = {"00": 0.40, "01": 0.0, "10": 0.25, "11": 0.35}
    fit = cd.Calibration.from_probabilities(q_frame("10 01"), uninformative, shares).evaluate(
        [[1, 0]]
    )
    assert fit.mastery.iloc[0].tolist() == pytest.approx([0.60, 0.35])
    assert fit.classify("map").iloc[0].tolist() == [0, 0]
    assert fit.classify("eap").iloc[0].tolist() == [1, 0]
    assert fit.classify("eap", cutoff=0.3).iloc[0].tolist() == [1, 1]
    assert (fit.tied("map").item(), fit.tied("mle").item()) == (False, True)
    assert fit.respondents("mle").flag.item() == "tied profiles"


def test_what_no_item_tells_apart_is_shared_and_flagged():
    fit = cd.fit(*dina_data(500, "10 10 10 11 11 11", noise=0.05), "dina")
    assert fit.class_proportions["00"] == fit.class_proportions["01"]
    assert not fit.undetermined.A1.any()
    assert fit.undetermined.A2.equals(fit.classify().A1 == 0)
    assert set(fit.respondents().flag) == {"", "undetermined: A2"}
    low, high = fit.prevalence_range.loc["A2", ["lowest", "highest"]]
    assert high - low == pytest.approx(1 - fit.plug_in.prevalence.A1)


def test_blank_rows_stay_but_do_not_count():
    responses = pd.concat([RESPONSES, RESPONSES.head(1) * np.nan]).assign(id=["007"] * 1001)
    fit = cd.fit(responses, Q, "dina")
    assert (fit.n, fit.loglik) == (1000, cd.fit(RESPONSES, Q, "dina").loglik)
    assert list(fit.mastery.index) == ["007"] * 1001
    assert fit.mastery.iloc[-1].isna().all()
    assert fit.classify().iloc[-1].isna().all()
    assert fit.respondents().iloc[-1][["profile", "flag"]].tolist() == ["", "no responses"]


def test_weights_act_as_repeats_at_any_scale():
    counts = np.arange(1000) % 3
    repeated = cd.fit(RESPONSES.loc[RESPONSES.index.repeat(counts)], Q, "dina")
    fits = [cd.fit(RESPONSES, Q, "dina", weights=counts * scale) for scale in (1, 1e6)]
    assert fits[0].loglik == pytest.approx(fits[1].loglik, rel=1e-12)
    assert (fits[0].guess_slip.guess - repeated.guess_slip.guess).abs().max() < 1e-5


def test_a_reversed_item_is_named():
    notes = cd.fit(RESPONSES.assign(i4=1 - RESPONSES.i4), Q).notes
    assert [note for note in notes if "no easier" in note] == [
        "Item i4 is no easier for masters than for others (reverse-keyed?)."
    ]


def test_a_cap_on_guess_leaves_slip_alone():
    lucky = RESPONSES.i1 | (np.random.default_rng(1).random(1000) < 0.3)
    responses = RESPONSES.assign(i1=lucky.astype(int))
    free, capped = (
        cd.fit(responses, Q, "dina", bounds=b) for b in (None, {"i1": {"guess": (0, 0.25)}})
    )
    assert free.guess_slip.guess.i1 > 0.35
    assert capped.guess_slip.guess.i1 == pytest.approx(0.25)
    assert capped.guess_slip.slip.i1 == pytest.approx(free.guess_slip.slip.i1, abs=0.02)
    assert "sit on a bound, in 'i1'" in str(capped)


def test_fixed_items_keep_their_values_in_any_attribute_order():
    saved = cd.fit(RESPONSES.head(300), Q, "llm").calibration
    fit = cd.fit(RESPONSES, Q[["A3", "A1", "A2"]], "dina", fixed=saved.select(["i1", "i2", "i11"]))
    assert fit.n_params == 31
    assert (
        fit.calibration.probabilities_by_item()["i11"]["10"]
        == saved.probabilities_by_item()["i11"]["01"]
    )


@pytest.mark.parametrize("model", ["dina", "acdm", "nida"])
def test_given_values_stay_fixed_under_any_model_and_bound(model, tmp_path):
    values = {"i10": {"00": 0.15, "10": 0.2, "01": 0.25, "11": 0.9}}
    fit = cd.fit(RESPONSES, Q, model, fixed=values, bounds={"i10": (0.05, 0.95)})
    fit.calibration.save(tmp_path / "m.json")
    assert cd.load(tmp_path / "m.json").probabilities_by_item()["i10"] == values["i10"]
    assert fit.model.title == model.upper()
    assert cd.lr_test(fit, cd.fit(RESPONSES, Q, fixed=values)).df > 0


def test_items_saved_without_a_hierarchy_can_be_fixed_under_one():
    saved = cd.fit(RESPONSES, Q, starts=1).calibration.select(["i10"])
    fit = cd.fit(RESPONSES, Q, fixed=saved, hierarchy=[("A1", "A2")], starts=1)
    values = saved.probabilities_by_item()["i10"]
    assert fit.calibration.probabilities_by_item()["i10"] | {"01": values["01"]} == values


def test_an_attribute_may_be_named_like_another_column():
    table = cd.fit(RESPONSES, Q.rename(columns={"A1": "profile"}), "dina").respondents()
    assert list(table)[:4] == ["profile (attribute)", "A2", "A3", "profile"]


def test_an_item_on_seven_attributes_is_fitted_with_a_warning():
    rows = [f"{1 << k:07b}" for k in range(7)] * 3 + ["1111111"]
    responses, q = dina_data(2000, " ".join(rows))
    assert cd.fit(responses, q, "dina", starts=1).converged
    with pytest.warns(cd.CogdiagWarning, match="i22 has 128 parameters, thinly supported"):
        assert cd.fit(responses, q, starts=1).converged


def test_the_trait_follows_the_attributes():
    responses, q = dina_data(chain=True)
    fit = cd.fit(responses, q, "dina", structure="1pl")
    assert fit.trait.trait.corr(fit.mastery.sum(axis=1)) > 0.99
    assert fit.trait.trait.var() + (fit.trait.trait_se**2).mean() == pytest.approx(1, abs=0.05)
    assert fit.calibration.structure_coefficients.intercept.is_monotonic_decreasing


def test_names_stay_text_in_a_notebook():
    html = cd.fit(RESPONSES.rename(columns={"i1": "<b>"}), Q.rename({"i1": "<b>"}))._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"starts": 0}, "starts must be a whole number"),
        ({"modle": "dina"}, "Unknown keyword 'modle'"),
        ({"seed": -1}, "seed must be"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"prior": "strong"}, "A prior is"),
        ({"free_items": ["i1"]}, "two or more groups"),
        ({"bounds": {"i1": {"11": (0, 1)}}}, "no pattern '11'"),
        ({"bounds": {"i1": (0.9, 0.1)}}, "lowest, highest"),
        ({"bounds": {"i1": {"0": (0.8, 1), "1": (0, 0.2)}}}, "cannot meet its bounds"),
        ({"fixed": {"i1": {"0": 0.2}}}, "each of 0, 1"),
        ({"fixed": {"i1": {"0": 0.2, "1": 0.9}}, "bounds": {"i1": (0.3, 1)}}, "bounds on i1, 0"),
        ({"model": "nida", "groups": [0, 1] * 500, "free_items": ["i1"]}, "cannot be freed"),
        (
            {"groups": [0, 1, 2, 2] * 250, "weights": [0, 1, 1, 1] * 250},
            "0, whose weights are all 0",
        ),
    ],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(cd.CogdiagError, match=words):
        cd.fit(RESPONSES, Q, **options)


def test_an_item_that_nobody_took_is_named():
    with pytest.raises(cd.CogdiagError, match="Nobody responded to 'i3'"):
        cd.fit(RESPONSES.assign(i3=np.nan), Q)
