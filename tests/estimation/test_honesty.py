"""What is said about people is as sure as it claims, in simulated tests unlike the prior."""

import honesty
import numpy as np
import pytest


def test_a_class_of_thirty():
    found = honesty.summarise([honesty.replicate("usual", 4, 15, 30, at) for at in range(25)])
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
def test_on_noise_nobody_gets_a_verdict(n):
    assert np.max([honesty.on_noise(n, at)["verdicts at 80%"] for at in range(2)]) == 0
