"""What is said about people is as sure as it claims, in simulated tests unlike the prior."""

import honesty
import numpy as np
import pytest
from small_tests import dina_data

import cogdiag as cd
from cogdiag.reporting.verdicts import verdicts


def test_a_class_of_thirty():
    found = honesty.summarise([honesty.replicate("usual", 4, 15, 30, at) for at in range(80)])
    assert abs(found["gap"]) < 0.05 and abs(found["new: gap"]) < 0.05
    assert found["firm wrong"] < 0.03 and found["new: firm wrong"] < 0.03
    assert found["coverage"] >= 0.9
    assert found["log-loss - auto"] < 0
    assert found["plug-in gap"] > 0.3


def test_through_analyze():
    results = [honesty.replicate("usual", 3, 12, 100, at, True) for at in range(6)]
    found = honesty.summarise(results)
    assert abs(found["gap"]) < 0.05 and found["firm wrong"] < 0.03


@pytest.mark.parametrize("n", [30, 500])
def test_on_noise_nobody_is_told_anything_firmly(n):
    assert np.max([honesty.on_noise(n, at)["verdicts at 95%"] for at in range(2)]) == 0


def test_an_analysis_of_noise_gives_no_verdict_now_or_later(tmp_path):
    responses, q = dina_data(60, noise=0.5)
    analysis = cd.analyze(responses, q, models="dina")
    analysis.fit.calibration.save(tmp_path / "model.json")
    assert analysis.findings[0].startswith("These responses support no diagnosis")
    for fit in (analysis.fit, cd.load(tmp_path / "model.json").evaluate(np.ones((1, 15)))):
        assert {verdict.word for verdict in verdicts(fit).ravel()} == {"Undecided"}


def test_an_analysis_does_not_rest_on_the_recommended_model(tmp_path):
    responses, q = dina_data(150)
    analysis, named = (cd.analyze(responses, q, models="dina", model=m) for m in (None, "dina"))
    assert analysis.fit.model.title == "DINA" and analysis.fit.chains.draws.model.title == "G-DINA"
    assert named.fit.mastery.equals(cd.fit(responses, q, "dina").mastery)
    analysis.fit.calibration.save(tmp_path / "model.json")
    assert cd.load(tmp_path / "model.json").evaluate(responses).mastery.equals(analysis.fit.mastery)
    assert analysis.accuracy[analysis.chosen].test == cd.accuracy(analysis.fit, "eap").test
