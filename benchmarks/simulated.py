"""Simulated tests for the benchmarks."""

import numpy as np
import pandas as pd

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.models.specify import specify

SIX_MODELS = ("gdina", "dina", "dino", "acdm", "llm", "rrum")


def q_matrix(n_items, n_attributes, rng):
    """A third or more of the items need one attribute, and the others two or three."""
    n_single = max(n_attributes, n_items // 3)
    q = np.zeros((n_items, n_attributes), int)
    q[np.arange(n_single), np.arange(n_single) % n_attributes] = 1
    for row in q[n_single:]:
        size = min(rng.choice([2, 2, 3]), n_attributes)
        row[rng.choice(n_attributes, size, replace=False)] = 1
    items, attributes = [f"i{j + 1:03}" for j in range(n_items)], range(1, n_attributes + 1)
    return pd.DataFrame(q, pd.Index(items, name="item"), [f"A{k:02}" for k in attributes])


def calibration(q, model, rng):
    """Guess and slip from 0.1 to 0.3, and attributes that follow a common trait."""
    built = specify(as_qmatrix(q), model, structure="higher-order")
    probabilities = np.empty(built.n_latent_groups)
    for step in built.steps:
        design, link = step.design, step.design.model.link
        low, high = link.of(np.array([rng.uniform(0.1, 0.3), rng.uniform(0.7, 0.9)]))
        rise = design.matrix[:, 1:] @ rng.uniform(0.5, 1.5, len(design.terms) - 1)
        probabilities[step.latent_groups] = link.inverse(low + (high - low) * rise / rise[-1])
    return cd.Calibration(built, probabilities, rng.uniform(-0.7, 0.7, q.shape[1]))


def data_set(n, n_items, n_attributes, model, seed):
    """Responses and their Q-matrix."""
    rng = np.random.default_rng([seed, n, n_items, n_attributes])
    q = q_matrix(n_items, n_attributes, rng)
    return calibration(q, model, rng).simulate(n, seed)[0], q
