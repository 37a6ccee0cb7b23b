"""Coded options and strategies: speed beside the peers, and recovery and calibration.

    python benchmarks/options_strategies.py [--reps 100] [--only speed|mastery|errors]

"speed" needs R (see peer.py) and the public data sets, and takes about a minute. The simulated
tests have three attributes that correlate 0.5. Their responses are drawn here, by formulas that
share no code with the library.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from fits import AS_THE_PEER
from measuring import SHARED, show, timed
from peer import Peer
from scipy.special import expit, logit

import cogdiag as cd

ATTRIBUTES = ["A1", "A2", "A3"]
PROFILES = np.array(list(product((0, 1), repeat=3)))
# Each item's key and then its coded wrong options, of four in all; or its strategies.
OPTIONS = "100,010,001,100,010,001,110 100 010,101 100 001,011 010,110 010,011 001 010,111 110 011"
STRATEGIES = "100,010,001,100,010,001,100,010,001,100 010,110 011,101 010,110 001,011 101,100 001"


def q_matrix(text, kind):
    rows = [
        [f"i{item:02}", "ABCD"[at] + "*" * (kind == "option" and not at), *map(int, vector)]
        for item, vectors in enumerate(text.split(","), 1)
        for at, vector in enumerate(vectors.split())
    ]
    return pd.DataFrame(rows, columns=["item", kind, *ATTRIBUTES])


def vectors_by_item(q):
    return {item: rows[ATTRIBUTES].to_numpy() for item, rows in q.groupby("item")}


def option_chances(needs, pulls, rng):
    """Profiles x options, and each profile's group. Options also differ in popularity."""
    demands = (PROFILES[:, None] >= needs).all(axis=2) * needs.sum(axis=1)
    groups = np.where(demands[:, 0], 0, np.where(demands.any(axis=1), demands.argmax(axis=1), -1))
    key = np.where(groups == 0, rng.uniform(0.7, 0.9), rng.uniform(0.15, 0.35))
    weights = np.tile(rng.gamma(4, size=3), (len(PROFILES), 1))
    for option in range(1, len(needs)):
        weights[groups == option, option - 1] *= np.exp(rng.uniform(*pulls))
    wrong = (1 - key[:, None]) * weights / weights.sum(axis=1, keepdims=True)
    return np.column_stack([key, wrong]), np.array([*"ABCD", "none"])[groups]


def strategy_chances(needs, model, rng):
    """Profiles x (wrong, right), under MS-DINA or a generalised model with s = 1."""
    low, high = rng.uniform(0.1, 0.3), rng.uniform(0.7, 0.9, len(needs))
    able = (PROFILES[:, None] >= needs).all(axis=2)
    if model == "msdina":
        each = np.where(able.any(axis=1, keepdims=True), high[0], low)
    elif model == "gms-dina":
        each = np.where(able, high, low)
    else:
        link, inverse = (logit, expit) if model == "gms-llm" else (np.asarray, np.asarray)
        effects = needs * rng.uniform(0.5, 1.5, 3)
        share = PROFILES @ effects.T / effects.sum(axis=1).max()
        each = inverse(link(low) + (link(high[0]) - link(low)) * share)
    right = (each**2).sum(axis=1) / each.sum(axis=1)
    return np.column_stack([1 - right, right]), None


CASES = {
    "strong options": ("mcdina", (1.5, 3)),
    "mixed options": ("mcdina", (-0.5, 2.5)),
    "idle options": ("mcdina", (0, 0)),
    **{model: (model, model) for model in ("msdina", "gms-dina", "gms-acdm", "gms-llm")},
}


def sample(case, n, rep):
    """Responses with a tenth missing, Q, the true profiles, and each item's chances and groups."""
    rng, (model, how) = np.random.default_rng([list(CASES).index(case), n, rep]), CASES[case]
    has_options = model == "mcdina"
    q = q_matrix(OPTIONS, "option") if has_options else q_matrix(STRATEGIES, "strategy")
    held = (rng.normal(size=(n, 1)) + rng.normal(size=(n, 3)) > 0).astype(int)
    chances = option_chances if has_options else strategy_chances
    truth = {item: chances(needs, how, rng) for item, needs in vectors_by_item(q).items()}
    labels, responses = np.array([*"ABCD"] if has_options else [0, 1]), {}
    for item, (by_profile, _) in truth.items():
        edges = by_profile.cumsum(axis=1)[held @ [4, 2, 1], :-1]
        responses[item] = labels[(rng.random((n, 1)) > edges).sum(axis=1)]
    responses = pd.DataFrame(responses)
    return responses.mask(rng.random(responses.shape) < 0.1), q, held, truth


def mastery(reps):
    rows = []
    for case, n in product(CASES, (30, 100, 500)):
        figures = []
        for rep in range(max(reps * 30 // n, reps // 5)):
            responses, q, held, _ = sample(case, n, rep)
            fit = cd.fit(responses, q, CASES[case][0], threads=1)
            for each in (fit, fit.plug_in):
                right = each.classify().to_numpy(float) == held
                sure = np.abs(each.mastery.to_numpy() - 0.5) > 0.4
                claims = np.abs(each.mastery.to_numpy()[sure] - 0.5) + 0.5
                figures += [cd.accuracy(each).test, right.all(axis=1).mean()]
                figures += [claims.sum(), right[sure].sum(), sure.sum()]
        (claimed, right, claims, hits, count), plug_in = np.reshape(figures, (-1, 2, 5)).mean(
            axis=0
        )
        rows.append(
            {"case": case, "N": n, "claimed": claimed, "right": right}
            | {"past .9, claimed": claims / count, "past .9, right": hits / count}
            | {"plug-in, claimed": plug_in[0], "plug-in, right": plug_in[1]}
        )
    show(f"Accuracy of profiles, and of sure attributes; {reps} replications at N = 30", rows)


def with_truth(fit, q, truth):
    """The estimates on the items with several rows, with a column of true values."""
    vectors = vectors_by_item(q)
    several = [item for item, needs in vectors.items() if len(needs) > 1]
    if "option" in q:
        table = cd.distractors(fit).probabilities.query(f"item in {several}")
        true = [
            truth[item][0][truth[item][1] == group, "ABCD".index(option)][0]
            for item, group, option in table[["item", "group", "option"]].to_numpy()
        ]
        return table.assign(true=true)
    table, true = cd.standard_errors(fit).items.query(f"item in {several}"), []
    for item, pattern in table[["item", "pattern"]].to_numpy():
        own = PROFILES[:, vectors[item].any(axis=0)]
        true.append(truth[item][0][(own == [*map(int, pattern)]).all(axis=1), 1][0])
    return table.assign(true=true)


def errors(reps, n=2000):
    rows = []
    for case, (model, _) in CASES.items():
        tables, m2, options = [], [], []
        for rep in range(reps):
            responses, q, _, truth = sample(case, n, rep)
            fit = cd.fit(responses, q, model, plug_in=True, starts=1, threads=1)
            tables.append(with_truth(fit, q, truth))
            m2.append(cd.absolute_fit(fit).p)
            options += cd.distractors(fit).table["p"].dropna().tolist() if "option" in q else []
        table = pd.concat(tables)
        error, given = table["probability"] - table["true"], table.dropna(subset="se")
        row = {"case": case, "RMSE": np.sqrt((error**2).mean())}
        row["coverage"] = given["true"].between(given["lower"], given["upper"]).mean()
        row["no error"], row["M2 rejects"] = table["se"].isna().mean(), np.mean(np.less(m2, 0.05))
        rows.append(
            row | {"option test rejects": np.mean(np.less(options, 0.05)) if options else np.nan}
        )
    show(f"Probabilities of the items with several rows; N = {n:,}, {reps} replications", rows)


def public(name):
    """A public data set, and its Q-matrix with the items' numbers, as the peers need it."""
    responses, q = (pd.read_csv(SHARED / "data" / name / f"{f}.csv") for f in ("responses", "q"))
    return responses, q, q.assign(item=pd.factorize(q["item"])[0] + 1)


def speed(_):
    cases = [
        ("options", "mcdina", "MCmodel(x, q)", "neg2LL"),
        *(
            ("strategies", f"gms-{model.lower()}", f'GMSCDM(x, q, "{model}")', "deviance")
            for model in ("ACDM", "LLM", "DINA")
        ),
    ]
    rows = []
    with Peer() as peer:
        for name, model, call, deviance in cases:
            responses, q, numbered = public(name)
            cd.fit(responses, q, model)  # loads the compiled engine
            peer.give(x=responses, q=numbered)
            theirs = peer.seconds(f"f <- {call}")
            same, _ = timed(lambda x=responses, q=q, m=model: cd.fit(x, q, m, **AS_THE_PEER))
            ours, fit = timed(lambda x=responses, q=q, m=model: cd.fit(x, q, m))
            rows.append(
                {"data": name, "model": model, "GDINA, s": theirs}
                | {"one start, times": theirs / same, "default, times": theirs / ours}
                | {"parameters": f"{fit.n_params} ({peer.value('f$testfit$npar'):.0f})"}
                | {"deviance": f"{fit.deviance:.3f} ({peer.value(f'f$testfit${deviance}'):.3f})"}
            )
    show("Beside GDINA, whose parameters and deviance are in brackets", rows)


PARTS = {part.__name__: part for part in (speed, mastery, errors)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, default=100)
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    for name in [arguments.only] if arguments.only else PARTS:
        PARTS[name](arguments.reps)
