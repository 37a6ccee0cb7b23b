"""Simulate a small test, and record what GDINA gives on it, for the tests in tests/parity.

python benchmarks/parity.py    # GDINA takes a few minutes

The responses are simulated only if their file is absent, since a seed can give other data under
another NumPy. Every recorded value is GDINA's own.
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
from peer import Peer, PeerError

import cogdiag as cd

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "parity"
MODELS = ("gdina", "dina", "dino", "acdm", "llm", "rrum")
# No item needs three attributes: G-DINA's Jacobian would then lose rank, which GDINA's M2 ignores.
Q_ROWS = "100 010 001 100 010 001 110 101 011 110 101 011"
# With equal base rates M2 hardly tells the models apart, and every RMSEA2 would be 0.
BASE_RATES = {"A1": 0.35, "A2": 0.5, "A3": 0.7}
N_RECORDED = 10  # respondents whose mastery probabilities are recorded
MOST_ITERATIONS = 3000
# Far tighter than GDINA's default, so that its estimates are the maximum. At 1e-9 its ACDM stalls.
CONTROL = f"list(conv.crit = 1e-8, maxitr = {MOST_ITERATIONS})"


def simulate(responses_path, q_path):
    rows = [[int(entry) for entry in row] for row in Q_ROWS.split()]
    q = pd.DataFrame(rows, [f"i{j + 1}" for j in range(len(rows))], ["A1", "A2", "A3"])
    items = {"guess": (0.1, 0.25), "slip": (0.1, 0.25)}
    data = cd.simulate(q, 800, "gdina", base_rate=BASE_RATES, correlation=0.3, seed=1, **items)
    data.responses.to_csv(responses_path, index=False)
    q.to_csv(q_path, index_label="item")


def table(peer, code):
    """The R matrix or vector that `code` gives, with its names."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        peer.value(f'write.csv({code}, "{path.as_posix()}")')
        return pd.read_csv(path, dtype={0: str}).pipe(lambda t: t.set_index(t.columns[0]))


def vector(peer, code):
    return table(peer, f"as.numeric({code})").iloc[:, 0].tolist()


def by_item_and_pattern(peer, code, items):
    """A list with a vector per item, whose entries GDINA names like P(10)."""
    peer.value(f'per_item <- {code}; labels <- extract(f, "catprob.parm")')
    result = {}
    for j, item in enumerate(items, 1):
        patterns = table(peer, f"labels[[{j}]]").index.str.strip("P()")
        result[item] = dict(zip(patterns, vector(peer, f"per_item[[{j}]]"), strict=True))
    return result


def record(peer, model, q):
    peer.value(f'f <- GDINA(x, q, "{model.upper()}", control = {CONTROL}, verbose = 0)')
    if peer.value('extract(f, "nitr")') >= MOST_ITERATIONS:
        raise PeerError(f"GDINA did not converge on {model}.")
    peer.value('m <- modelfit(f); a <- CA(f, what = "MAP")')
    profiles = table(peer, 'extract(f, "attributepattern")').astype(str).agg("".join, axis=1)
    proportions = vector(peer, 'extract(f, "posterior.prob")')
    numbers = {
        "loglik": "logLik(f)",
        "aic": "AIC(f)",
        "bic": "BIC(f)",
        "n_params": 'extract(f, "npar")',
        "m2": "m$M2",
        "df": "m$M2.df",
        "rmsea2": "m$RMSEA2",
        "srmsr": "m$SRMSR",
        "accuracy": "a$tau",
        "consistency": "a$gamma",
    }
    values = {name: vector(peer, code)[0] for name, code in numbers.items()} | {
        "rmsea2_ci": vector(peer, "m$RMSEA2.CI"),
        "attribute_accuracy": vector(peer, "a$tau_k"),
        "item_probabilities": by_item_and_pattern(peer, 'extract(f, "catprob.parm")', q.index),
        "class_proportions": dict(zip(profiles, proportions, strict=True)),
        "mastery": table(peer, 'personparm(f, "mp", digits = 12)')[:N_RECORDED].to_numpy().tolist(),
    }
    for method, kind in (("items", 2), ("full", 3)):
        code = f'extract(f, "catprob.se", SE.type = {kind})'
        values[f"se_{method}"] = by_item_and_pattern(peer, code, q.index)
    if model == "gdina":
        pvaf = table(peer, 'extract(Qval(f, digits = 12), "PVAF")')
        pvaf.index, pvaf.columns = profiles[1:], q.index
        values["pvaf"] = pvaf.to_dict()
        wald = table(peer, 'extract(modelcomp(f), "stats", digits = 12)')
        wald.index, wald.columns = q.index[q.sum(axis=1) > 1], wald.columns.str.lower()
        values["wald"] = wald.to_dict("index")
    return values


def main():
    responses_path, q_path = FOLDER / "simulated-responses.csv", FOLDER / "q.csv"
    if not responses_path.exists():
        simulate(responses_path, q_path)
    q = pd.read_csv(q_path, index_col="item")
    with Peer() as peer:
        peer.give(x=pd.read_csv(responses_path), q=q)
        version = table(peer, 'as.character(packageVersion("GDINA"))').iloc[0, 0]
        for model in MODELS:
            values = {"source": f"GDINA {version}, on simulated responses"} | record(peer, model, q)
            lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in values.items()]
            text = "{\n" + ",\n".join(lines) + "\n}\n"  # a line per statistic, for readable diffs
            (FOLDER / f"peer-{model}.json").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
