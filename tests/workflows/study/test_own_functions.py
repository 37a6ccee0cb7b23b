import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app

FIXED = {"items": 8, "attributes": 2, "n": 60, "model": "dina"}


def run(out=None, reps=2, factors=(), **settings):
    design = {"fixed": FIXED | settings, "factors": dict(factors)}
    return cd.run_study(design, out, reps=reps, workers=1)


def dina(responses, q):
    return cd.fit(responses, q, "dina", plug_in=True)


def test_whatever_an_estimator_returns_is_scored_as_the_built_in_one_is():
    returns = {
        "built in": "monotone",
        "fit": partial(cd.fit, model="dina", plug_in=True),
        "decorated": lambda *given, **named: dina(*given, **named),
        "calibration": lambda x, q: dina(x, q).estimates,
        "dict": lambda x, q: {"mastery": dina(x, q), "steps": 3},
        "table": lambda x, q: dina(x, q).mastery.iloc[::-1, ::-1],
        "array": lambda x, q: dina(x, q).mastery.to_numpy(),
        "other order": lambda x, q: dina(x, q.iloc[::-1, ::-1]),
        "profiles": lambda x, q: dina(x, q).classify(),
    }
    levels = {name: {"estimator": each} for name, each in returns.items()}
    study = run(factors={"kind": levels}, q_errors=0.1, missing=0.1, measures=["calibration"])
    summary = study.summary.set_index("kind")
    assert study.failures.empty
    for name, n_having in (("profile_accuracy", 9), ("calibration_brier", 8), ("slip_rmse", 5)):
        assert summary[name].count() == n_having
        np.testing.assert_allclose(summary[name][:n_having], summary[name].iloc[0], atol=1e-5)


def test_a_fit_that_samples_its_attributes_counts_as_its_probabilities():
    estimator = partial(cd.fit, model="dina", traits=1)
    study = run(reps=1, estimator=estimator, measures=["calibration", "absolute_fit"])
    data = study.design.data(0, 0)
    brier = ((estimator(data.responses, data.q).mastery - data.profiles) ** 2).mean(axis=None)
    assert study.failures.empty and study.summary["calibration_brier"][0] == pytest.approx(brier)


def test_functions_get_the_fitted_q_and_their_own_tables():
    def spoiling(responses, q, truth, settings):
        answer = {"mastery": truth.profiles.copy(), "q": q.to_numpy().copy(), "n": settings["n"]}
        for table in (responses, q, truth.profiles, truth.responses):
            table.iloc[:] = 0
        return answer

    def seen(estimate, q, responses, seed):
        code = q.to_numpy().ravel() @ 2.0 ** np.arange(q.size)
        same = (estimate["q"] == q).all(axis=None)
        return {"q": code, "same": same, "total": responses.sum().sum(), "seed": seed}

    study = run(estimator=spoiling, measures=[seen], q_errors=0.2)
    for (_, at), row in study.results.iterrows():
        q, data = study.design.fitted_q(0, at), study.design.data(0, at)
        assert q.ne(data.q).sum().sum() == 3 and row["seen_same"] == row["profile_accuracy"] == 1
        assert row["seen_q"] == q.to_numpy().ravel() @ 2.0 ** np.arange(q.size)
        assert row["seen_total"] == data.responses.sum().sum()
        assert row["seen_seed"] == row["seed"] % 2**32


def test_what_a_measure_returns_becomes_columns():
    measures = {
        "t": lambda: {"p": [0.01, 0.5, 0.04, np.nan], "one_p": 0.2, "p_se": 7, "none": None},
        "n": lambda mastery: len(mastery),
        "rates": lambda fit: fit.prevalence,
    }
    study = run(
        factors={"n": [60], "estimator": ["monotone", "general"]}, n=None, measures=measures
    )
    first, second = (row for _, row in study.summary.iterrows())
    assert first[["t_rejected", "t_untested", "t_one_rejected"]].tolist() == [2 / 3, 1 / 4, 0]
    assert (first["t_p_se"], first["t_p_se_"], first["n"], second["n_"]) == (0, 7, 60, 60)
    assert 0 < first["rates_A1"] < 1 and np.isnan(second["rates_A1"]) and study.failures.empty


def test_failures_are_kept_and_a_measure_fails_alone(tmp_path):
    def moody(responses, q, seed):
        if seed % 3 == 0:
            raise RuntimeError("no luck")
        return dina(responses, q)

    def fussy(seed):
        return sys.exit("odd") if seed % 2 else 1

    study = run(tmp_path, 12, estimator=moody, measures=[fussy, "absolute_fit"])
    seeds = study.results["seed"] % 2**32
    lost, odd = seeds % 3 == 0, (seeds % 3 > 0) & (seeds % 2 == 1)
    assert lost.any() and odd.any()
    assert study.failures["failure"].value_counts().to_dict() == {
        "RuntimeError: no luck": lost.sum(),
        "fussy: SystemExit: odd": odd.sum(),
    }
    assert study.results["absolute_fit_srmsr"].notna().equals(~lost)
    assert study.summary["fussy_failed"][0] == odd.sum() / (~lost).sum()
    assert_frame_equal(cd.load_study(tmp_path).failures, study.failures)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": lambda x, q: None}, "60 rows and 2 columns; this one gave NoneType"),
        ({"estimator": lambda x, q: np.ones((2, 60))}, "gave shape (2, 60)"),
        ({"estimator": lambda x, q: np.full((60, 2), 1.5)}, "neither probabilities nor levels"),
        ({"estimator": lambda x, q: np.full((60, 2), np.nan)}, "no value for a respondent"),
        ({"measures": [cd.absolute_fit]}, "this one gave AbsoluteFit"),
        ({"measures": {"m": lambda fit: fit.mastery}}, "must be a Q-matrix"),
    ],
)
def test_a_wrong_kind_of_answer_is_a_failure_that_says_so(settings, message):
    study = run(reps=1, **settings)
    assert message in study.failures["failure"].item() and message in str(study)


def test_what_cannot_run_is_refused_and_never_kept_as_a_failure(tmp_path):
    lock = threading.Lock()
    for settings, message in (
        ({"estimator": lambda x, q, depth: 0}, "parameter 'depth' without a default"),
        ({"estimator": lambda x, q: lock}, "cannot be sent to a worker"),
        ({"measures": [lambda fit: 0]}, "name of its own"),
        ({"estimator": "absent.py:f"}, "Cannot run absent.py"),
        ({"estimator": lambda x, q: __import__("not_installed")}, "cannot run on a worker"),
    ):
        with pytest.raises(cd.CogdiagError, match=message):
            run(tmp_path, **settings)
    assert not (tmp_path / "parts").exists()
    with pytest.raises(cd.CogdiagError, match="does not keep the function dina"):
        cd.run_study(run(estimator=dina).design)


CELL = """
import functools, numpy as np, pandas as pd
CUT, WEIGHTS, SEEN, NAMES = 0.5, np.ones(8), [], {"a", "b", "c"}
TABLE = pd.DataFrame({"x": [1.5, 2]})

class Rule:
    scale = 1
    def apply(self, shares):
        return shares * self.scale > CUT

@functools.cache
def unit():
    return len(NAMES) + TABLE["x"].sum()

def shares(x, q):
    return (x * WEIGHTS) @ q / q.sum()

def mine(x, q, noise=0.1):
    SEEN.append(unit())
    return Rule().apply(shares(x, q) + noise * np.random.normal(size=(len(x), 2)))
"""


def defined(source):
    exec(source, names := {"__name__": "__main__"})
    return names["mine"]


def test_a_study_goes_on_after_comments_and_moves_but_no_change_of_what_is_done(tmp_path):
    run(tmp_path, 1, estimator=(mine := defined(CELL)))
    run(tmp_path, 2, estimator=mine)
    moved = "\n# A comment\nOTHER = 1" + CELL.replace("    SEEN.app", '    "Why."\n\n    SEEN.app')
    before = np.random.get_state()[1]  # noqa: NPY002
    resumed = run(tmp_path, 7, estimator=defined(moved))
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
    assert resumed.failures.empty
    assert_frame_equal(resumed.results, run(reps=7, estimator=mine).results, check_exact=True)
    for old, new, part in (
        ("+ noise", "- noise", "its code"),
        ("noise=0.1", "noise=0.2", "its defaults"),
        ("= 0.5,", "= 0.6,", "Rule"),
        ("scale = 1", "scale = 2", "Rule"),
        ("np.ones(8)", "np.arange(8.0)", "shares"),
        ("1.5, 2", "1.5, 3", "unit"),
        ('"c"', '"d"', "unit"),
    ):
        with pytest.raises(cd.CogdiagError, match=f"mine has changed.*differs: '?{part}'?\\)"):
            run(tmp_path, 8, estimator=defined(CELL.replace(old, new)))
    assert len(cd.load_study(tmp_path).results) == 7


def test_closures_and_partial_arguments_count(tmp_path):
    def above(cut):
        return lambda fit, *, times: times * fit.mastery.gt(cut).mean(axis=None)

    run(tmp_path, 1, measures={"m": partial(above(0.5), times=[1])})
    run(tmp_path, 2, measures={"m": partial(above(0.5), times=[1])})
    for changed in (partial(above(0.6), times=[1]), partial(above(0.5), times=[2])):
        with pytest.raises(cd.CogdiagError, match="has changed"):
            run(tmp_path, 3, measures={"m": changed})


def test_the_command_takes_functions_from_a_file_and_its_neighbours(tmp_path):
    (tmp_path / "own_rules.py").write_text(CELL, "utf-8")
    source = "import own_rules\ndef mine(x, q):\n    return own_rules.mine(x, q)\n"
    (tmp_path / "methods.py").write_text(source + "def bic(fit):\n    return fit.bic", "utf-8")
    design = "[fixed]\nn = 60\nitems = 8\nattributes = 2\nmodel = 'dina'\n"
    design += "measures = ['methods.py:bic']\n[factors]\nestimator = ['methods.py:mine', 'auto']"
    (tmp_path / "design.toml").write_text(design, "utf-8")
    command = ["study", tmp_path / "design.toml", "-o", tmp_path / "out", "--workers", 2, "--reps"]
    assert CliRunner().invoke(app, [*map(str, command), "2"]).exit_code == 0
    summary = cd.load_study(tmp_path / "out").summary.set_index("estimator")
    expected = run(estimator=defined(CELL)).summary["profile_accuracy"][0]
    assert summary["profile_accuracy"]["mine"] == expected and summary["bic"]["auto"] > 0
    (tmp_path / "own_rules.py").write_text(CELL.replace("= 0.5,", "= 0.65,"), "utf-8")
    del sys.modules["own_rules"]
    refusal = CliRunner().invoke(app, [*map(str, command), "3"])
    assert refusal.exit_code and "own_rules.mine" in refusal.output
    del sys.modules["own_rules"]


def test_another_process_finds_the_same_fingerprint_and_results(tmp_path):
    design = f"{{'fixed': {FIXED} | {{'estimator': mine}}}}"
    script = f"{CELL}\nimport cogdiag as cd\ncd.run_study({design}, 'out', reps=3, workers=1)"
    run(tmp_path / "out", 1, estimator=defined(CELL))
    (tmp_path / "script.py").write_text(script, "utf-8")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    expected = run(reps=3, estimator=defined(CELL)).results
    assert_frame_equal(cd.load_study(tmp_path / "out").results, expected, check_exact=True)


def test_the_worked_example_runs():
    pytest.importorskip("sklearn")
    design = run_path(Path(__file__).parents[3] / "docs/examples/paulsen.py")["DESIGN"]
    design["factors"] |= {"n": [25], "q_errors": [0]}
    study = cd.run_study(design, reps=1, workers=1)
    assert study.failures.empty and (study.summary["attribute_accuracy"] > 0.7).all()
