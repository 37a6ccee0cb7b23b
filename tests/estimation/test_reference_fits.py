import json

import pandas as pd
import pytest

import cogdiag as cd

FILES = [f"ecpe-{model}" for model in ("gdina", "dina", "dino", "acdm", "llm", "rrum")]
FILES += ["ecpe-gdina-chain", "ecpe-gdina-monotone", "dtmr-gdina", "fraction-dina", "mdm-gdina"]
CHAIN = [("lexical", "cohesive"), ("cohesive", "morphosyntactic")]


def inputs(shared, data, q="q.csv"):
    return shared / "data" / data / "responses.csv", shared / "data" / data / q


@pytest.mark.parametrize("name", [*FILES, "timss07-q3-gdina"])
def test_at_the_reference_parameters(shared, name):
    known = json.loads((shared / "reference" / f"{name}.json").read_text("utf-8"))
    responses, q = inputs(shared, name.split("-")[0], "q3.csv" if "q3" in name else "q.csv")
    values = known["item_probabilities"], known["class_proportions"]
    fit = cd.Calibration.from_probabilities(q, *values, known["model"]).evaluate(responses)
    assert (fit.n, fit.n_params) == (known["n"], known["n_params"])
    for figure in ("loglik", "aic", "bic"):
        assert getattr(fit, figure) == pytest.approx(known[figure], abs=1e-5)
    if "prevalence" in known:
        assert list(fit.prevalence) == pytest.approx(known["prevalence"], abs=1e-9)
        assert abs(fit.mastery.head().to_numpy() - known["mastery_first_5"]).max() < 1e-9


@pytest.mark.parametrize(
    ("options", "loglik"),
    [
        ({"monotone": False}, -42738.561),
        ({}, -42739.713),
        ({"monotone": False, "hierarchy": CHAIN}, -42751.315),
    ],
)
def test_own_starts_reach_the_known_maxima(shared, options, loglik):
    assert loglik <= cd.fit(*inputs(shared, "ecpe"), **options).loglik < loglik + 0.002


@pytest.mark.parametrize("data", ["ecpe", "fraction", "dtmr", "timss07", "timss11"])
def test_never_below_the_peer_or_a_nested_model(shared, data, monkeypatch):
    rows = pd.read_csv(shared / "reference" / "peer-fits.csv").query("data == @data")
    ours = {}
    for row in rows.itertuples():
        with monkeypatch.context() as patch:
            if row.q in ("q9.csv", "q15.csv"):  # so slow that the search's first round must do
                patch.setattr("cogdiag.estimation.search._MOST_WORK", 1)
            fit = cd.fit(
                *inputs(shared, data, row.q),
                row.model,
                monotone=row.monotone,
                structure="saturated",
            )
        assert fit.converged
        assert fit.loglik > row.loglik - 0.01
        ours[row.q, row.model, row.monotone] = fit.loglik
    for (q, _, _), loglik in ours.items():
        assert ours.get((q, "gdina", False), loglik) >= loglik - 1e-3


def test_dina_on_fraction_says_what_it_cannot_tell(shared):
    fit = cd.fit(*inputs(shared, "fraction"), "dina")
    assert (fit.n_params, fit.n_identified_params) == (295, 40 + 57)
    assert "only 58 sets of the 256 profiles" in str(fit)
    ranges = fit.prevalence_range
    assert (ranges.lowest <= ranges.prevalence + 1e-12).all()
    assert (ranges.prevalence <= ranges.highest + 1e-12).all()
    assert ((ranges.highest > ranges.lowest) == fit.undetermined.any()).all()
    assert not fit.undetermined["subtract"].any()
