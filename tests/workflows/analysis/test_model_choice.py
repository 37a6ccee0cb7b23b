import json

import numpy as np
import pandas as pd
import pytest
from small_tests import dina_data, q_frame
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.reporting import analysis_output
from cogdiag.reporting.sections import SECTIONS
from cogdiag.workflows.demo import demo_data

Q = q_frame()


def test_on_noise_the_findings_say_so_and_nothing_else():
    coins = np.random.default_rng(0).integers(2, size=(200, 15))
    analysis = cd.analyze(coins, Q, models="dina", starts=1)
    (finding,) = analysis.findings
    assert finding.startswith("These responses support no diagnosis") and "%" not in finding
    assert "no diagnosis" in next(SECTIONS["Accuracy"](analysis)).text


def test_a_reader_can_subtract():
    analysis = cd.analyze(*demo_data(200))
    deviances = analysis.comparison["-2LL"]
    gaps = (deviances - deviances["G-DINA"]).drop("G-DINA").to_dict()
    assert {name: test.statistic for name, test in analysis.lr_tests.items()} == gaps


@pytest.mark.usefixtures("short_chains")
def test_fraction_gets_a_higher_order_structure(shared):
    files = shared / "data/fraction/responses.csv", shared / "data/fraction/q.csv"
    analysis = cd.analyze(*files, models=["dina", "llm"], starts=1)
    assert analysis.recommended == "Higher-order DINA"
    assert analysis.fit.bic == pytest.approx(9171, abs=0.5)
    assert analysis.fits["DINA"].model.structure_name == "saturated"


@pytest.mark.usefixtures("short_chains")
def test_a_higher_order_structure_that_loses_stays_out_of_the_tables():
    rng = np.random.default_rng(0)
    profiles = np.array([[1, 0, 0], [0, 1, 1], [1, 0, 1], [0, 1, 0]])[rng.integers(4, size=400)]
    able = (profiles[:, None] >= Q.to_numpy()).all(axis=2)
    analysis = cd.analyze((able ^ (rng.random(able.shape) < 0.1)).astype(int), Q, models="dina")
    assert analysis.higher_order.bic > analysis.fit.bic
    assert not [name for name in analysis.comparison.index if name.startswith("Higher")]


def test_a_trait_does_not_spread_a_gap_between_groups_over_all_attributes():
    rng, groups = np.random.default_rng(0), np.arange(400) % 2
    q = q_frame("10000 01000 00100 00010 00001 " * 3)
    latent = rng.standard_normal((400, 1)) + rng.standard_normal((400, 5))
    latent[:, 0] += groups
    able = (latent > 0) @ q.to_numpy().T
    responses = able ^ (rng.random(able.shape) < 0.1)
    analysis = cd.analyze(responses, q, groups=groups, starts=1, tolerance=1e-4)
    assert analysis.chosen == "Higher-order G-DINA"
    assert analysis.groups.tests.query("adjusted_p < 0.05")["attribute"].tolist() == ["A1"]
    assert "bootstrap=199" in analysis.lr_tests[analysis.chosen].reason


@pytest.mark.parametrize(
    ("options", "best"), [([], "Higher-order DINA"), (["--structure", "saturated"], "DINA")]
)
@pytest.mark.usefixtures("short_chains")
def test_a_named_structure_is_the_only_one(tmp_path, monkeypatch, options, best):
    monkeypatch.setattr(analysis_output, "write_page", lambda path, *_, **__: path.touch())
    monkeypatch.chdir(tmp_path)
    dina_data(200)[0].to_csv("x.csv", index=False)
    Q.to_csv("q.csv")
    CliRunner().invoke(app, ["analyze", "x.csv", "q.csv", "--models", "dina", "-o", "r", *options])
    assert json.loads((tmp_path / "r/results.json").read_text("utf-8"))["recommended"] == best


@pytest.mark.usefixtures("short_chains")
@pytest.mark.parametrize("model", ["dina", "dino", "acdm", "llm", "rrum"])
def test_a_true_single_model_beats_the_mix(model):
    truth, wins = cd.fit(*dina_data(2000), model, starts=1).estimates, []
    for seed, n in enumerate([200, 1000] * 5):
        responses = truth.simulate(n, seed)[0]
        single, general = (cd.fit(responses, Q, each, starts=1) for each in (model, "gdina"))
        selection = cd.select_item_models(general)
        wins.append(single.bic < selection.fit.bic + selection.charge)
    assert np.mean(wins) >= 0.8


@pytest.mark.usefixtures("short_chains")
def test_a_true_mix_wins_despite_its_charge():
    analysis = cd.analyze(*demo_data(), structure="saturated", starts=1)
    row, n_choices = analysis.comparison.loc["Mixed"], (demo_data()[1].sum(axis=1) > 1).sum()
    assert analysis.recommended == "Mixed"
    assert row["search"] == pytest.approx(n_choices * np.log(1500))
    assert row["BIC"] == analysis.fit.bic + row["search"] == analysis.baselines.table["BIC"].iloc[2]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("gdm", {"levels": 3, "bounds": {"i1": {"slip": (0.3, 0.5)}, "i10": {"slip": (0.3, 1)}}}),
        ("dina", {"bounds": {"i10": {"guess": (0.2, 0.2), "slip": (0.1, 0.1)}}}),
    ],
)
@pytest.mark.usefixtures("short_chains")
def test_bounds_mean_for_each_model_what_they_mean_in_fit(model, options):
    responses, options = dina_data(300)[0], options | {"starts": 1, "tolerance": 1e-4}
    analysis = cd.analyze(responses, Q, models=[model], structure="saturated", **options)
    for name, found in zip(("gdina", model), analysis.fits.values(), strict=False):
        alone = cd.fit(responses, Q, name, **options)
        assert (found.model.limits, found.n_params) == (alone.model.limits, alone.n_params)
        pd.testing.assert_frame_equal(found.guess_slip, alone.guess_slip, atol=0.01)
