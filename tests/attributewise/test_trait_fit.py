"""Fits whose attributes are sampled one at a time."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from features import FEATURES, inputs
from populations import USUAL, Population
from small_tests import dina_data
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.data import as_qmatrix, as_responses
from cogdiag.errors import InputError, LimitError, UnavailableError
from cogdiag.results.attributewise.fit import TraitFit


@cache
def forty():
    """A test of 40 attributes from a population that owes nothing to the prior, and its fit."""
    population = Population(USUAL, 160, 40, np.random.default_rng(3))
    x, profiles = population.draw(400)
    return population, x, profiles, cd.fit(x, population.q)


def assert_honest(fit, profiles):
    sureness = np.maximum(fit.mastery, 1 - fit.mastery).to_numpy()
    is_right = (fit.classify() == profiles).to_numpy()
    for low, high in [(0.5, 0.7), (0.7, 0.95), (0.95, 1)]:
        within = (low <= sureness) & (sureness <= high)
        assert is_right[within].mean() == pytest.approx(sureness[within].mean(), abs=0.03)
    right = is_right.mean()
    assert right > 0.85
    assert cd.accuracy(fit).attributes.mean() == pytest.approx(right, abs=0.012)


def test_forty_attributes_are_as_sure_as_they_say():
    population, _, profiles, fit = forty()
    assert fit.model.structure_name == "higher-order:2pl"
    assert_honest(fit, profiles)
    ends = fit.prevalence_interval
    assert ((ends["lower"] < population.rates) & (population.rates < ends["upper"])).mean() >= 0.875
    assert (ends["upper"] - ends["lower"]).mean() < 0.2


def test_a_saved_calibration_scores_newcomers_honestly(tmp_path):
    population, _, _, fit = forty()
    fit.calibration.save(tmp_path / "model.json")
    x, profiles = population.draw(300)
    scored = cd.load(tmp_path / "model.json").evaluate(x)
    assert_honest(scored, profiles)
    pd.testing.assert_frame_equal(scored.mastery[:5], fit.calibration.evaluate(x[:5]).mastery)


def test_a_right_model_raises_no_alarm():
    fit = forty()[3]
    assert cd.residuals(fit).significant.empty and len(cd.residuals(fit).pairs) == 160 * 159 // 2
    assert len(cd.validate_q(fit).changes) <= 1
    table = cd.item_fit(fit).table
    assert table["adjusted_p"].min() > 0.05 and 0.5 < table["z"].std() < 1.1


def test_planted_faults_are_found():
    true_q = cd.random_q(70, 14, seed=1)
    data = cd.simulate(true_q, 1500, "acdm", guess=0.1, slip=0.1, seed=1)
    x, q = data.responses, true_q.copy()
    omitted, added, copied, source = true_q.index[true_q.sum(axis=1) == 2][:4]
    q.loc[omitted, q.loc[omitted].idxmax()], q.loc[added, q.loc[added].idxmin()] = 0, 1
    x.loc[:500, copied] = x.loc[:500, source]
    fit = cd.fit(x, q)
    found = cd.validate_q(fit, locked=[copied, source])
    assert (found.suggested == true_q).loc[[omitted, added]].all(axis=None)
    effects = data.calibration.coefficients().set_index(["item", "term"])["estimate"]
    for item, attribute in found.changes.drop([omitted, added])["remove"].items():
        assert effects[item, attribute] < 0.1  # any other suggestion drops a trifling effect
    assert set(cd.residuals(fit).significant.iloc[0, :2]) == {copied, source}


def test_two_traits_and_their_correlation_are_recovered():
    rng, q = np.random.default_rng(0), cd.random_q(64, 16)
    traits = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 800)
    profiles = (rng.logistic(size=(800, 16)) < 2 * traits.repeat(8, axis=1)).astype(int)
    able = (profiles[:, None] >= q.to_numpy()).all(axis=2)
    x = pd.DataFrame(able ^ (rng.random(able.shape) < 0.1), columns=q.index).astype(int)
    fit = cd.fit(x, q, "dina", traits={"first": q.columns[:8], "second": q.columns[8:]})
    table = fit.estimates.structure_coefficients
    assert table.groupby("trait")["trait_loading"].first().prod() == pytest.approx(0.4, abs=0.1)
    assert table["slope"].mean() == pytest.approx(2, abs=0.25)
    z = (fit.trait["trait second"] - traits[:, 1]) / fit.trait["trait second_se"]
    assert z.std() == pytest.approx(1, abs=0.1)


def test_items_with_few_answers_borrow_from_those_of_their_attribute():
    rng, n_items = np.random.default_rng(0), 600
    skill = np.arange(n_items) % 15
    q = pd.DataFrame({"item": [f"i{j}" for j in range(n_items)], "skill": [f"s{k}" for k in skill]})
    who, what = (
        np.arange(300).repeat(40),
        np.concatenate([rng.permutation(585)[:40] for _ in range(300)]),
    )
    held = rng.logistic(size=(300, 15)) < rng.normal(size=(300, 1)) * 1.5
    easiness = np.linspace(-1.2, 1.2, 15)
    right = rng.logistic(size=len(who)) < easiness[skill[what]] + 3 * held[who, skill[what]] - 1.5
    log = pd.DataFrame({"id": who, "item": q["item"].to_numpy()[what], "score": right.astype(int)})
    fit = cd.fit(log, q, "dina", max_iterations=400)
    unanswered = fit.predict().iloc[:, 585:].mean()
    assert np.corrcoef(unanswered, easiness)[0, 1] > 0.9
    assert len(fit.mastery_log) == (~fit.undetermined).to_numpy().sum()
    assert fit.mastery_log["responses"].sum() == len(log)


@pytest.mark.usefixtures("few_sweeps")
def test_order_threads_and_sparseness_change_nothing():
    x, q = dina_data(60)
    x = x.mask(np.random.default_rng(0).random(x.shape) < 0.3)
    x.iloc[1] = x.iloc[0]
    dense = as_responses(x, as_qmatrix(q))
    first, shuffled = (
        cd.fit(x, q, traits=1, threads=2),
        cd.fit(x.iloc[::-1, ::-1], q.iloc[::-1, ::-1], traits=1, threads=1),
    )
    pd.testing.assert_frame_equal(first.mastery, shuffled.mastery.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(first.mastery, cd.fit(dense.with_scores(dense.log), q).mastery)
    assert (first.mastery.iloc[0] == first.mastery.iloc[1]).all()


WITHOUT_CLASSES = {"hierarchy", "groups", "own prior", "learnt prior"}  # their checks list them
REFUSALS = {
    "independent": "higher-order structure",
    "loglinear:2": "higher-order structure",
    "plug-in": "leave out plug_in",
    "options": "no coded options",
}


@pytest.mark.usefixtures("few_sweeps")
@pytest.mark.parametrize("name", FEATURES)
def test_with_each_feature(name, tmp_path):
    x, q, keywords = inputs((name,), 120)
    if name in REFUSALS:
        with pytest.raises(InputError, match=REFUSALS[name]):
            cd.fit(x, q, traits=1, **keywords)
        return
    fit = cd.fit(x, q, traits=1, **keywords)
    assert isinstance(fit, TraitFit) and (name in WITHOUT_CLASSES or FEATURES[name].in_force(fit))
    results = (
        fit,
        fit.calibration,
        cd.accuracy(fit),
        cd.item_fit(fit),
        cd.residuals(fit),
        *([] if fit.model.q.strategies else [cd.validate_q(fit)]),
        cd.plausible_values(fit),
    )
    for result in results:
        assert str(result) and json.dumps(result.to_dict(), allow_nan=False)
    assert fit.model.classes.permits(results[-1].profiles.reshape(-1, 3)).all()
    assert fit.coefficients()["se"].notna().all()
    fit.calibration.save(tmp_path / "model.json")
    scored = cd.load(tmp_path / "model.json").evaluate(fit.responses)
    assert (scored.mastery - fit.mastery).abs().mean().max() < 0.08
    assert fit.predict().stack().between(0, 1).all()


@pytest.mark.usefixtures("few_sweeps")
def test_the_way_follows_the_size_and_the_options():
    q = cd.random_q(31, 13)
    x = cd.simulate(q, 40, "dina").responses
    quick = {"model": "dina", "starts": 1, "tolerance": 0.1}
    assert isinstance(cd.fit(x, q, "dina", structure="higher-order"), TraitFit)
    assert cd.fit(x, q, structure="saturated", **quick).loglik < 0
    assert cd.fit(x, q, structure="higher-order", plug_in=True, **quick).loglik < 0
    fewer = q.iloc[:, :12].loc[lambda rows: rows.any(axis=1)]
    assert cd.fit(x[fewer.index], fewer, **quick).model.structure_name == "saturated"


@pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning")
@pytest.mark.parametrize("persons", [{"covariates": ["z"]}, {"id": "id", "occasion": "occasion"}])
def test_more_classes_than_rows_are_never_free_by_default(persons):
    q, rows = cd.random_q(31, 13), np.arange(40)
    x = cd.simulate(q, 40, "dina").responses.assign(z=rows % 3, id=rows // 2, occasion=rows % 2)
    for run in cd.fit, cd.analyze:
        with pytest.raises(LimitError, match=r"40 rows cannot .* 8,192 classes.*groups"):
            run(x, q, **persons)
    listed = cd.fit(x, q, "dina", structure="saturated", starts=1, max_iterations=3, **persons)
    assert listed.n_params > 8_191


@pytest.mark.parametrize(
    "step",
    [
        *(cd.absolute_fit, cd.person_fit, cd.standard_errors, cd.baselines, cd.loo),
        *(lambda fit: fit.bic, lambda fit: fit.class_proportions, lambda fit: fit.classify("map")),
        *(
            lambda fit: cd.lr_test(fit, fit),
            lambda fit: cd.validate_q(fit, "pvaf"),
            lambda fit: fit.calibration.class_proportions,
        ),
    ],
)
def test_what_needs_the_classes_says_so(step):
    with pytest.raises(UnavailableError, match="sampled one at a time"):
        step(forty()[3])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"plug_in": True}, LimitError, "leave out plug_in"),
        ({"structure": "saturated"}, LimitError, "higher-order structure"),
        ({"traits": 3}, InputError, "say which attributes"),
        ({"traits": {"a": ["A01"]}}, InputError, "none has 'A02'"),
        ({"traits": {"a": range(40), "b": [0]}}, InputError, "two traits"),
        ({"traits": {k: [k] for k in range(51)}}, LimitError, "51 traits"),
    ],
)
def test_refusals(options, error, words):
    population, x, *_ = forty()
    with pytest.raises(error, match=words):
        cd.fit(x, population.q, **options)


def test_past_the_limit():
    with pytest.raises(LimitError, match="the limit is 2,000"):
        cd.fit(np.eye(2, 2001), np.eye(2001))


@pytest.mark.usefixtures("few_sweeps")
def test_held_out_responses_favour_the_true_model():
    q = cd.random_q(42, 14)
    x = cd.simulate(q, 500, "dino", guess=0.1, slip=0.1).responses
    table = cd.compare(cd.fit(x, q, "dina"), cd.fit(x, q, "dino"))
    assert table["log_loss"].idxmin() == "DINO" and table["log_loss"].idxmax() == "No structure"
    assert (table["difference"] > 3 * table["se"]).drop("DINO").all()
    with pytest.raises(UnavailableError, match="same responses"):
        cd.compare(cd.fit(x, q), cd.fit(x[1:], q))


@pytest.mark.usefixtures("few_sweeps")
def test_analyze_and_score_by_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    q = cd.random_q(70, 30).rename(columns={"A1": "<b>"})
    x = cd.simulate(q, 120, "dina", guess=0.1, slip=0.1).responses
    x.assign(form=["a", "b"] * 60).to_csv("x.csv", index=False)
    q.to_csv("q.csv")
    for words in (
        "analyze x.csv q.csv --groups form --models dina -o out",
        "score out/model.json x.csv --groups form --class-page class.html",
    ):
        assert (done := CliRunner().invoke(app, words.split())).exit_code == 0, done.output
    found, page = (
        json.loads((tmp_path / "out/results.json").read_text()),
        (tmp_path / "out/report.html").read_text("utf-8"),
    )
    assert found["recommended"] == "DINA" and found["chosen"] == "G-DINA"
    assert "sampled one at a time" in found["unavailable"]["Absolute fit"]
    assert "&lt;b&gt;" in page and "<b>" not in page and (tmp_path / "out/class.html").exists()
    own, scored = (pd.read_csv(name)[list(q)] for name in ("out/mastery.csv", "mastery.csv"))
    assert (own - scored).abs().to_numpy().mean() < 0.04
    assert (
        as_qmatrix("out/tables/q_matrix.csv").to_frame()[list(q)].equals(as_qmatrix(q).to_frame())
    )


@pytest.mark.usefixtures("few_sweeps")
def test_noise_gives_no_verdicts():
    q = cd.random_q(42, 14)
    analysis = cd.analyze(np.random.default_rng(0).integers(2, size=(200, 42)), q, models="gdina")
    assert analysis.is_noise and analysis.fit.undetermined.all(axis=None)
    assert "no evidence of structure" in analysis.findings[0]


def test_an_analysis_refuses_an_option_that_needs_too_many_classes():
    q = cd.random_q(90, 30)
    with pytest.raises(UnavailableError, match="Classifying by MAP needs a list"):
        cd.analyze(cd.simulate(q, 20).responses, q, method="map")
