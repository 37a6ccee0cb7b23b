"""How often the comparisons of models mislead, on simulated tests of 15 items.

    python benchmarks/error_rates_choice.py --only structure

Guess and slip lie between 0.1 and 0.3 unless a case says otherwise. Prints Markdown tables.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from simulated import SIX_MODELS, calibration, data_set, q_matrix

import cogdiag as cd

N_ITEMS, REDUCED = 15, SIX_MODELS[1:]


def show(title, cases, sizes, reps, outcome):
    """A row per case and a column per N: the share of `outcome(case, n, rep)` that is true."""
    print(f"### {title}; {reps} replications\n")
    print(f"| N | {' | '.join(f'{n:,}' for n in sizes)} |\n|---|{'---:|' * len(sizes)}")
    for case in cases:
        runs = (pd.DataFrame([outcome(case, n, rep) for rep in range(reps)]) for n in sizes)
        cells = (" / ".join(f"{x:.1%}" for x in run.astype(float).mean()) for run in runs)
        print(f"| {case} | {' | '.join(cells).replace('nan%', '-')} |", flush=True)
    print()


def profiles(n, correlation, rng):
    common = rng.standard_normal((n, 1)) * np.sqrt(correlation)
    return common + rng.standard_normal((n, 4)) * np.sqrt(1 - correlation) > 0


def answers(held, q, rng, least=0.1):
    guess, slip = rng.uniform(least, least + 0.2, (2, N_ITEMS))
    chances = np.where((held[:, None] >= q).all(axis=2), 1 - slip, guess)
    return (rng.random(chances.shape) < chances).astype(int)


def population(case, n, rep):
    """Responses, a Q-matrix of four attributes, and keywords of the fit."""
    rng = np.random.default_rng([n, rep])
    q, keywords = q_matrix(N_ITEMS, 4, rng).to_numpy(), {}
    if case.startswith("noise"):
        rates = 0.5 if "coin" in case else rng.uniform(0.1, 0.95, N_ITEMS)
        responses = (rng.random((n, N_ITEMS)) < rates).astype(float)
        if "weights" in case:
            responses[rng.random(responses.shape) < 0.2] = np.nan
            keywords["weights"] = rng.lognormal(0, 0.6, n)
        return responses, q, keywords
    if case == "one ability":
        slopes, difficulties = rng.uniform(0.8, 2, N_ITEMS), rng.uniform(-1.5, 1.5, N_ITEMS)
        logits = slopes * (rng.standard_normal((n, 1)) - difficulties)
        return (rng.logistic(size=logits.shape) < logits).astype(int), q, keywords
    held = profiles(n, float(case.split("r = ")[1].split(",")[0]), rng)
    if "one pair" in case:
        held[:, 1] = held[:, 0]
    return answers(held, q, rng, 0.2 if "weak" in case else 0.1), q, keywords


def compared(case, n, rep, **options):
    responses, q, keywords = population(case, n, rep)
    return cd.baselines(cd.fit(responses, q, "dina", threads=1, **options, **keywords))


def structure(reps):
    def called_noise(case, n, rep):
        return compared(case, n, rep, starts=1, tolerance=1e-3).verdict == "no structure"

    noise = ["noise: coin flips", "noise: items of .10 to .95", "noise: weights, 20% missing"]
    signal = ["one ability", "DINA, r = .5", "DINA, r = 0", "DINA, r = .5, weak items"]
    sizes = 20, 30, 50, 100, 500
    show('The verdict is "no structure"', noise + signal, sizes, reps or 200, called_noise)


def ability(reps):
    def verdicts(case, n, rep):
        result = compared(case, n, rep, starts=1, tolerance=1e-4)
        return result.verdict == "one ability", result.verdict == "diagnosis"

    cases, sizes = ["one ability", "DINA, r = .5"], (20, 50, 100, 500)
    show('The verdict is "one ability" / "diagnosis"', cases, sizes, reps or 100, verdicts)


def pairs(reps):
    def named(case, n, rep):
        found = {pair[:2] for pair in compared(case, n, rep).inseparable}
        planted = {("A1", "A2")} if "one pair" in case else set()
        return bool(found - planted), planted <= found if planted else None

    cases = ["r = .5", "r = .8", "r = .5, one pair is the same"]
    title = "A distinct pair of attributes is called inseparable / the planted pair is"
    show(title, cases, (20, 50, 100, 500, 2000), reps or 50, named)


def lr(reps):
    def rejected(case, n, rep):
        model, count = case.split(", K = ")
        data = data_set(n, N_ITEMS, int(count), model, rep)
        small, large = (cd.fit(*data, each, threads=1) for each in (model, "gdina"))
        return cd.lr_test(small, large).p <= 0.05 if large.n_identified_params < n else None

    cases = [*(f"{model}, K = 3" for model in REDUCED), "dina, K = 5", "llm, K = 5"]
    title = "The LR test against G-DINA rejects the true model at the 5% level"
    show(title, cases, (80, 150, 300, 1000), reps or 100, rejected)


def bootstrap(reps):
    def rejected(model, n, rep):
        data = data_set(n, N_ITEMS, 3, model, rep)
        small, large = (cd.fit(*data, each, threads=1) for each in (model, "gdina"))
        return cd.lr_test(small, large, bootstrap=19, seed=rep).p <= 0.05

    title = "The bootstrap LR test (19 replicates) rejects the true model at the 5% level"
    show(title, ["dina", "llm"], (30, 100), reps or 100, rejected)


def mix(reps):
    def beats_mix(model, n, rep):
        if model == "a true mix":
            rng = np.random.default_rng([n, rep])
            q, forms = q_matrix(N_ITEMS, 3, rng), ["dina", "dino", "acdm"] * 5
            data = calibration(q, forms, rng).simulate(n, rep)[0], q
        else:
            data = data_set(n, N_ITEMS, 3, model, rep)
        analysis = cd.analyze(*data, threads=1)
        bic = analysis.comparison["BIC"]
        true_wins = bic[model.upper()] < bic.get("Mixed", np.inf) if model in REDUCED else None
        return true_wins, analysis.recommended.endswith("Mixed")

    title = "The true model has a lower BIC than the mix / the mix is recommended"
    show(title, [*REDUCED, "a true mix"], (100, 300, 2000), reps or 30, beats_mix)


PARTS = {part.__name__: part for part in (structure, ability, pairs, lr, bootstrap, mix)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, help="data sets per case")
    parser.add_argument("--only", choices=PARTS, help="one of the tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    for part in [PARTS[arguments.only]] if arguments.only else PARTS.values():
        part(arguments.reps)


if __name__ == "__main__":
    main()
