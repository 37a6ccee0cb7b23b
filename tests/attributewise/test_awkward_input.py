"""Small and lopsided samples, where the attributes are sampled one at a time."""

import numpy as np
import pytest

import cogdiag as cd

pytestmark = pytest.mark.usefixtures("few_sweeps")
Q = cd.random_q(36, 15)


def responses(n):
    return cd.simulate(Q, n, "dina", guess=0.1, slip=0.1).responses.astype(float)


def test_plausible_values_of_an_unasked_attribute_are_drawn_for_each_respondent():
    x = responses(400)
    x.loc[100:, Q["A1"] > 0] = np.nan
    shares = cd.plausible_values(cd.fit(x, Q, "dina"), 64).profiles[:, 100:, 0].mean(axis=1)
    assert shares.std() < 0.1  # with one random number for all of them it would be over 0.2
