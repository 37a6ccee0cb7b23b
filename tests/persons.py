"""Simulated repeated tests and covariates, drawn without the package's own simulator."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

ROWS = ["100", "010", "001"] * 3 + ["110", "101", "011"]
Q = pd.DataFrame(
    [list(map(int, row)) for row in ROWS], [f"i{j:02}" for j in range(1, 13)], ["A1", "A2", "A3"]
)
READ = {"id": "id", "occasion": "time"}


def uniforms(rng, n, k, correlation):
    shared, own = rng.standard_normal((n, 1)), rng.standard_normal((n, k))
    return ndtr(correlation**0.5 * shared + (1 - correlation) ** 0.5 * own)


def repeated_test(
    n, seed=0, *, occasions=2, gain=0.4, loss=0.1, slopes=(0, 0), q=Q, noise=0.15, together=0.0
):
    """DINA responses with a row per person and occasion, and persons x occasions x attributes.

    The covariate `x` has `slopes` on mastery and on gain; `together` correlates the gains.
    """
    rng, k = np.random.default_rng(seed), q.shape[1]
    x, gain = rng.standard_normal((n, 1)), np.broadcast_to(gain, n)[:, None]
    states = [uniforms(rng, n, k, 0.4) < expit(-0.3 + slopes[0] * x)]
    odds = gain * np.exp(slopes[1] * x)
    for _ in range(occasions - 1):
        passing = np.where(states[-1], 1 - loss, odds / (odds + 1 - gain))
        states.append(uniforms(rng, n, k, together) < passing)
    profiles = np.stack(states, axis=1).astype(int)
    able = profiles.reshape(-1, k) @ q.to_numpy().T == q.sum(axis=1).to_numpy()
    table = pd.DataFrame((able ^ (rng.random(able.shape) < noise)).astype(int), columns=q.index)
    person = np.arange(n).repeat(occasions)
    about = {"id": person + 1, "time": np.tile(np.arange(occasions) + 1, n), "x": x[person, 0]}
    about["arm"] = np.array(["control", "taught"])[person % 2]
    return pd.concat([pd.DataFrame(about), table], axis=1), profiles
