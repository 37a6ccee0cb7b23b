"""The sampler beside JAGS, on one model: agreement, and effective draws a second on one core.

JAGS=path/to/jags python benchmarks/jags.py
"""

import os
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from measuring import show
from populations import AWKWARD, Population

import cogdiag as cd
from cogdiag.estimation.sampler import Effort

# DINA under a saturated structure, with the prior of docs/uncertainty.md. JAGS takes precisions.
MODEL = """model {
  for (i in 1:N) {
    class[i] ~ dcat(pi)
    for (j in 1:J) { x[i, j] ~ dbern(p[j, cell[j, class[i]]]) }
  }
  for (j in 1:J) {
    easiness[j] ~ dlogis(h[1], exp(-h[2]))
    gap[j] ~ dlogis(h[3] + h[5] * log(size[j]), exp(-h[4])) T(0,)
    p[j, 1] <- ilogit(easiness[j] - gap[j] / 2)
    p[j, 2] <- ilogit(easiness[j] + gap[j] / 2)
  }
  for (m in 1:5) { h[m] ~ dnorm(centre[m], pow(sd[m], -2)) }
  common_location ~ dnorm(0, 1)
  common_slope ~ dnorm(1.5, 1)
  for (k in 1:K) {
    location[k] ~ dnorm(common_location, pow(0.8, -2))
    slope[k] ~ dnorm(common_slope, pow(0.6, -2))
    for (t in 1:25) {
      logit(rate[k, t]) <- location[k] * sqrt(1 + 0.346 * slope[k]^2) + slope[k] * node[t]
    }
    prevalence[k] <- inprod(pi, profile[, k])
  }
  for (c in 1:C) {
    for (t in 1:25) { chance[c, t] <- prod(abs(1 - profile[c, ] - rate[, t])) }
    base[c] <- inprod(chance[c, ], weight)
  }
  concentration ~ dlnorm(log(10 * sqrt(C)), pow(1.5, -2))
  pi ~ ddirch(concentration * base)
}"""


def r_dump(values):
    def text(value):
        array = np.asarray(value)
        listed = f"c({', '.join(map(str, array.ravel('F').tolist()))})"
        return f"structure({listed}, .Dim=c{array.shape})" if array.ndim > 1 else listed

    return "\n".join(f'"{name}" <- {text(value)}' for name, value in values.items())


def run_jags(x, q, profiles, warm_up, n_draws):
    """Draws of each item's two probabilities and of the prevalences, and the seconds."""
    nodes, needs = np.linspace(-6, 6, 25), q.to_numpy()
    data = {
        **dict(zip("NJCK", [*x.shape, *profiles.shape], strict=True)),
        "x": x.to_numpy(),
        "cell": 1 + (needs @ profiles.T == needs.sum(axis=1, keepdims=True)),
        "size": needs.sum(axis=1),
        "profile": profiles,
        "node": nodes,
        "weight": np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum(),
        "centre": [0, np.log(0.3), 2.3, np.log(0.35), 0],
        "sd": [1, 0.6, 1.5, 0.6, 0.6],
    }
    script = (
        'model in "model"\ndata in "data"\ncompile\ninitialize\n'
        f"update {warm_up}\nmonitor p\nmonitor prevalence\nupdate {n_draws}\ncoda *\nexit\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"model": MODEL, "data": r_dump(data), "script": script}.items():
            Path(folder, name).write_text(text, "utf-8")
        began = perf_counter()
        subprocess.run(
            [os.environ.get("JAGS", "jags"), "script"], cwd=folder, check=True, capture_output=True
        )
        seconds = perf_counter() - began
        draws = np.loadtxt(Path(folder, "CODAchain1.txt"))[:, 1].reshape(-1, n_draws).T
    return draws, seconds


def run_ours(fit, n_draws):
    began = perf_counter()
    effort = Effort(1, n_draws, 5 * n_draws, 1, 0, 1e12)
    chains = fit.run_chains(effort)
    items = chains.draws.probabilities
    draws = np.hstack([items[:, ::2], items[:, 1::2], chains.prevalences[:, 0]])
    return draws, perf_counter() - began


def main(n=500):
    population = Population(AWKWARD["all DINA"], 20, 4, np.random.default_rng(1))
    x, _ = population.draw(n)
    fit = cd.fit(x, population.q, "dina", threads=1)
    run_ours(fit, 8)  # compiles
    # Both warm up for a third of their sweeps, which counts in their time.
    runs = {
        "JAGS": run_jags(x, population.q, fit.model.classes.profiles, 1500, 3000),
        "cogdiag": run_ours(fit, 3000),
    }
    ess = {name: array_stats.ess(draws.T[:, None]) for name, (draws, _) in runs.items()}
    rows = [
        {
            "sampler": name,
            "seconds": seconds,
            "median ESS a second": np.median(ess[name]) / seconds,
            "least ESS a second": ess[name].min() / seconds,
        }
        for name, (_, seconds) in runs.items()
    ]
    ratios = pd.DataFrame(rows).set_index("sampler").agg(lambda each: each.iloc[1] / each.iloc[0])
    show(f"Simulated DINA, {n} x 20, K=4", [*rows, {"sampler": "ratio", **ratios}])
    (theirs, _), (ours, _) = runs.values()
    errors = np.sqrt(theirs.var(axis=0) / ess["JAGS"] + ours.var(axis=0) / ess["cogdiag"])
    gaps, spreads = ours.mean(axis=0) - theirs.mean(axis=0), ours.std(axis=0) / theirs.std(axis=0)
    print(
        f"\nOver {len(gaps)} parameters, the means differ by at most {np.abs(gaps).max():.4f}, or "
        f"{np.abs(gaps / errors).max():.1f} Monte Carlo errors; the ratio of the standard "
        f"deviations runs from {spreads.min():.2f} to {spreads.max():.2f}."
    )


if __name__ == "__main__":
    main()
