"""Simulation-based calibration: with parameters from the prior, their ranks must be uniform.

The prior is written out again here, from docs/uncertainty.md.

python benchmarks/sampler_calibration.py [REPLICATIONS]
"""

import sys
import warnings
from itertools import combinations, product
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit

import cogdiag as cd
from cogdiag.estimation import chain
from cogdiag.estimation.sampler import Effort

ATTRIBUTES = ["A1", "A2", "A3"]
PROFILES = np.array(list(product([0, 1], repeat=3)))
N_DRAWS, N_BINS = 24, 5


class Case(NamedTuple):
    model: str
    structure: str = "saturated"
    rows: str = "100 010 001 100 010 001 110 101 011 110"
    n_groups: int = 1
    by_attribute: bool = False


CASES = {
    "G-DINA": Case("gdina"),
    "G-DINA, an attribute at a time": Case("gdina", by_attribute=True),
    "DINA, an incomplete Q": Case("dina", rows="100 100 110 101 110 101 011 111"),
    "LLM, higher-order 2PL": Case("llm", "higher-order:2pl", "100 010 001 110 101 011 111 111"),
    "RRUM, log-linear": Case("rrum", "loglinear"),
    "NIDA, independent, two groups": Case("nida", "independent", n_groups=2),
    "DINO, higher-order, two groups": Case("dino", "higher-order", n_groups=2),
}


def draw_ends(rng, hyper, size):
    centre, scale = hyper[2] + hyper[4] * np.log(size), np.exp(hyper[3])
    gap = centre - scale * logit(rng.uniform(0, expit(centre / scale)))
    return expit(rng.logistic(hyper[0], np.exp(hyper[1])) + np.array([-gap, gap]) / 2)


def until(draw, is_good):
    while not is_good(value := draw()):
        pass
    return value


def draw_item(rng, hyper, model, held):
    """The success probability of each profile, given the item's columns of the profiles."""
    low, high = draw_ends(rng, hyper, size := held.shape[1]).clip(1e-4, 1 - 1e-4)
    if model in ("llm", "rrum") and size > 1:
        effects = until(lambda: rng.normal(1, 0.6, size), lambda each: each.min() > 0)
        link, inverse = (logit, expit) if model == "llm" else (np.log, np.exp)
        return inverse(link(low) + (link(high) - link(low)) * (held @ effects) / effects.sum())
    share = held.max(axis=1) if model == "dino" else held.min(axis=1).astype(float)
    if model == "gdina" and size == 2:
        bend = rng.logistic(hyper[5], np.exp(hyper[6]))
        tilt = until(
            lambda: rng.laplace(0, 8**-0.5),
            lambda e: rng.random() < np.exp(8**0.5 * abs(e) - 2 * np.sqrt(1 + 2 * e**2)),
        )
        share = np.where(held.sum(axis=1) == 1, expit(bend + tilt * (held @ [1, -1])), share)
    return low + (high - low) * share


def draw_items(rng, model, q):
    """Items x profiles, and the hyperparameters."""
    hyper = rng.normal(
        [0, np.log(0.3), 2.3, np.log(0.35), 0, 0, np.log(0.9)], [1, 0.6, 1.5, 0.6, 0.6, 1.5, 0.6]
    )
    if model == "nida":
        ends = np.array([draw_ends(rng, hyper, 1) for _ in ATTRIBUTES])
        by_attribute = ends[np.arange(3), PROFILES]
        chances = [by_attribute[:, needs > 0].prod(axis=1) for needs in q]
    else:
        chances = [draw_item(rng, hyper, model, PROFILES[:, needs > 0]) for needs in q]
    return np.clip(chances, 1e-4, 1 - 1e-4), hyper


def draw_proportions(rng, structure, n_groups):
    """Groups x profiles."""
    signs = 2 * PROFILES - 1
    if structure == "loglinear":
        pairs = np.column_stack([signs[:, a] * signs[:, b] for a, b in combinations(range(3), 2)])
        masses = np.exp(signs @ rng.normal(0, 0.6, 3) + pairs @ rng.normal(0, 0.35, 3))
        return masses[None] / masses.sum()

    def draw_slopes():
        return rng.normal(1.5, 1) + rng.normal(0, 0.6, 3)

    slopes = {
        "saturated": draw_slopes(),
        "higher-order:2pl": until(draw_slopes, lambda each: each.min() > 0.1),
        "higher-order": np.ones(3),
        "independent": np.zeros(3),
    }[structure]
    nodes = np.linspace(-6, 6, 25) if n_groups == 1 else np.linspace(-4, 4, 25)
    weights = stats.norm.pdf(nodes) / stats.norm.pdf(nodes).sum()
    found = []
    for group in range(n_groups):
        if group and structure.startswith("higher"):
            weights = rng.dirichlet(25 * weights)
        else:
            intercepts = (rng.normal() + rng.normal(0, 0.8, 3)) * np.sqrt(1 + 0.346 * slopes**2)
        logits = nodes[:, None] * slopes + intercepts
        found.append(weights @ expit(logits[:, None] * signs).prod(axis=2))
    if structure == "saturated":
        concentration = rng.lognormal(np.log(10 * np.sqrt(8)), 1.5)
        return np.array([rng.dirichlet(concentration * base + 1e-9) for base in found])
    return np.array(found)


def ranks(case, seed, n=40, sweeps=4800):
    """Where the true values stand among the draws."""
    rng = np.random.default_rng([seed, 7])
    entries = np.array([[*map(int, row)] for row in case.rows.split()])
    q = pd.DataFrame(entries, [f"i{j:02}" for j in range(len(entries))], ATTRIBUTES)
    chances, hyper = draw_items(rng, case.model, entries)
    proportions = draw_proportions(rng, case.structure, case.n_groups)
    groups = np.arange(n) % case.n_groups
    classes = [rng.choice(8, p=proportions[group]) for group in groups]
    x = pd.DataFrame(1 * (rng.random((n, len(q))) < chances.T[classes]), columns=q.index)
    options = {"groups": groups} if case.n_groups > 1 else {}
    fit = cd.fit(x, q, case.model, structure=case.structure, starts=1, seed=seed, **options)
    with patch.object(chain, "MOST_CLASSES_AT_ONCE", 0 if case.by_attribute else 8):
        effort = Effort(1, N_DRAWS, sweeps, 1, 0, 1e12)
        chains = fit.run_chains(effort)
    order, latent_groups = fit.model.classes.find(PROFILES), fit.model.latent_groups
    drawn = chains.draws.probabilities[:, latent_groups.of_class + latent_groups.first[:-1, None]][
        :, :, order
    ]

    def watched(items, shares, hyper):
        by_class = np.where(x.to_numpy()[:, :, None], items, 1 - items).prod(axis=1)
        return {
            "guess": items[0, 0],
            "top": items[-1, -1],
            "between": items[-1, 4],
            "prevalence": shares[-1] @ PROFILES[:, 1],
            "class": shares[0, 1],
            "gap": hyper[2],
            "scale": hyper[1],
            "log-likelihood": np.log((by_class * shares[groups]).sum(axis=1)).sum(),
        }

    true = pd.Series(watched(chances, proportions, hyper))
    draws = pd.DataFrame(
        map(watched, drawn, chains.proportions[:, :, order], chains.hyperparameters)
    )
    jitter = 1e-7 * rng.standard_normal(draws.shape)  # ties at a bound fall either way
    return (draws + jitter < true + 1e-7 * rng.standard_normal(len(true))).sum()


def p_values(case, replications, **sizes):
    """A chi-square test that each quantity's ranks are uniform."""
    table = pd.DataFrame(ranks(case, seed, **sizes) for seed in range(replications))
    bins = table * N_BINS // (N_DRAWS + 1)
    return bins.apply(lambda each: stats.chisquare(np.bincount(each, minlength=N_BINS)).pvalue)


if __name__ == "__main__":
    from measuring import show

    warnings.simplefilter("ignore", cd.CogdiagWarning)
    count = int(sys.argv[1]) if sys.argv[1:] else 300
    found = pd.DataFrame({name: p_values(case, count) for name, case in CASES.items()}).T
    show(f"P-values of uniform ranks, {count} replications", found.reset_index(names="case"))
    print(f"\n{(found < 0.05).sum(axis=None)} of {found.size} are below 0.05.")
