"""Is what cogdiag says about people as sure as it claims? Simulated tests; no timing.

python benchmarks/honesty.py [usual] [awkward] [analyze] [noise] [--scale 0.5]
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from zlib import crc32

import numpy as np
import pandas as pd
from populations import AWKWARD, USUAL, Population

import cogdiag as cd

N_NEW = 300
# Attributes, items, respondents and replications.
USUAL_SIZES = [
    *[(3, 12, n, count) for n, count in [(20, 80), (100, 50), (1000, 20)]],
    *[(4, 15, n, count) for n, count in [(30, 80), (100, 60), (300, 50), (1000, 30), (5000, 10)]],
    *[(6, 24, n, count) for n, count in [(20, 50), (100, 30), (300, 24), (2000, 8)]],
    *[(8, 32, n, count) for n, count in [(20, 30), (100, 20), (300, 14), (5000, 3)]],
]
AWKWARD_SIZES = [(4, 15, 30, 40), (4, 15, 300, 20)]
ANALYZE_SIZES = [(4, 15, 30, 30), (4, 15, 300, 20), (3, 12, 2000, 8), (6, 24, 100, 12)]


def judge(fit, profiles):
    """What a fit claims of its respondents, and what is so."""
    chances, assigned = fit.mastery.to_numpy(), fit.classify().to_numpy()
    firm = np.maximum(chances, 1 - chances) > 0.95
    return {
        "claimed": cd.accuracy(fit, "eap").test,
        "true": (assigned == profiles).all(axis=1).mean(),
        "firm": firm.mean(),
        "firm and wrong": (firm & (assigned != profiles)).mean(),
        "log-loss": -np.log(np.where(profiles, chances, 1 - chances).clip(min=1e-6)).mean(),
    }


def replicate(name, n_attributes, n_items, n, number, through_analyze=False):
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    rng = np.random.default_rng([crc32(name.encode()), n_attributes, n, number, through_analyze])
    population = Population(AWKWARD.get(name, USUAL), n_items, n_attributes, rng)
    (x, profiles), (new, new_profiles), q = population.draw(n), population.draw(N_NEW), population.q
    fit = cd.analyze(x, q, threads=1).fit if through_analyze else cd.fit(x, q, threads=1)
    modal = cd.fit(x, q, prior="auto", plug_in=True, threads=1)
    ends = fit.prevalence_interval
    judged = {
        "": judge(fit, profiles),
        "new ": judge(fit.calibration.evaluate(new), new_profiles),
        "auto ": judge(modal, profiles),
        "plug-in ": judge(fit.plug_in, profiles),
    }
    found = {way + key: value for way, each in judged.items() for key, value in each.items()}
    covered = (ends["lower"] <= population.rates) & (population.rates <= ends["upper"])
    return found | {"coverage": covered.mean()}


def summarise(results):
    table = pd.DataFrame(results)
    mean = table.mean()
    return {
        "tests": len(table),
        "claimed": mean["claimed"],
        "true": mean["true"],
        "gap": mean["claimed"] - mean["true"],
        "its SE": (table["claimed"] - table["true"]).sem(),
        "firm wrong": mean["firm and wrong"] / mean["firm"],
        "coverage": mean["coverage"],
        "new: gap": mean["new claimed"] - mean["new true"],
        "new: firm wrong": mean["new firm and wrong"] / mean["new firm"],
        "accuracy - auto": mean["true"] - mean["auto true"],
        "log-loss - auto": mean["log-loss"] - mean["auto log-loss"],
        "plug-in gap": mean["plug-in claimed"] - mean["plug-in true"],
    }


def on_noise(n, number):
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    rng = np.random.default_rng([n, number])
    q = Population(USUAL, 15, 4, rng).q
    rates = rng.uniform(0.3, 0.9, len(q)) if number % 2 else 0.5
    x = pd.DataFrame(1 * (rng.random((n, len(q))) < rates), columns=list(q.index))
    fit = cd.fit(x, q, threads=1)
    sureness = np.maximum(fit.mastery, 1 - fit.mastery).mask(fit.undetermined).to_numpy()
    return {
        "claimed": cd.accuracy(fit, "eap").test,
        "verdicts at 80%": (sureness >= 0.8).mean(),
        "verdicts at 95%": (sureness >= 0.95).mean(),
    }


def main():
    from measuring import show

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["usual", "awkward", "analyze", "noise"])
    parser.add_argument("--scale", type=float, default=1, help="times as many replications")
    options = parser.parse_args()
    cells = {
        "usual": [("usual", *size) for size in USUAL_SIZES],
        "awkward": [(name, *size) for name in AWKWARD for size in AWKWARD_SIZES],
        "analyze": [("usual", *size) for size in ANALYZE_SIZES]
        + [(name, 4, 15, 100, 8) for name in AWKWARD],
    }
    with ProcessPoolExecutor() as pool:

        def row(name, k, n_items, n, count, through_analyze):
            numbers = range(max(round(count * options.scale), 2))
            jobs = [
                pool.submit(replicate, name, k, n_items, n, at, through_analyze) for at in numbers
            ]
            return {"population": name, "K": k, "N": n, **summarise([j.result() for j in jobs])}

        def noise_row(n):
            count = round(20 * options.scale)
            return {"N": n, **pd.DataFrame(pool.map(on_noise, [n] * count, range(count))).mean()}

        for part in options.parts:
            if part == "noise":
                rows = [noise_row(n) for n in (30, 100, 500)]
            else:
                rows = [row(*cell, part == "analyze") for cell in cells[part]]
            show(part.capitalize(), pd.DataFrame(rows).round(3))


if __name__ == "__main__":
    main()
