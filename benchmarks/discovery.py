"""Learning a Q-matrix and a hierarchy, beside cdmTools for R.

    python benchmarks/discovery.py [speed] [public] [recovery] [more] [floor] [verdicts] [hierarchy]

Without a word it runs all parts. `speed` takes about two minutes; `recovery` about a quarter of an
hour, most of it in R. The search's constants were set on seeds from 100 up, not used here.
"""

import sys
import warnings
from math import comb
from time import perf_counter

import numpy as np
import pandas as pd
from discovery_peer import CdmTools
from discovery_tests import (
    CORRELATIONS,
    HIERARCHIES,
    ITEMS,
    Condition,
    core,
    like_a_chain,
    wide,
    with_hierarchy,
    wrong_entries,
)
from measuring import public_data, show, timed
from scipy.special import expit, logsumexp

import cogdiag as cd

PUBLIC = ("ecpe", "fraction")


def discover(x, *arguments, **keywords):
    return cd.discover_q(x, *arguments, threads=1, **keywords)


def speed():
    """Both programs on one thread, and with K chosen from the data."""
    rows = []
    with CdmTools() as peer:
        for name in PUBLIC:
            x = public_data(name)[0]
            theirs = peer.compare_sizes(x)[0]
            for model in (None, "gdina"):
                discover(x, model=model)
                ours = timed(lambda x=x, model=model: discover(x, model=model))[0]
                times = {"cogdiag s": ours, "modelcompK s": theirs, "ratio": theirs / ours}
                rows.append({"data": name, "model": model or "default"} | times)
    show("Speed", rows)
    (x, q), rows = Condition(15, 2000, 0.35).draw(100), []
    for attributes, threads in ((None, 1), (None, None), (15, None)):
        began = perf_counter()
        found = cd.discover_q(x, attributes, threads=threads).q
        wrong = wrong_entries(found, q).sum() if found.shape == q.shape else np.nan
        rows.append(
            {"K given": bool(attributes), "threads": threads or "all", "s": perf_counter() - began}
            | {"K": found.shape[1], "wrong of 1,500": wrong}
        )
    show("15 attributes, 100 items, 2,000 respondents", rows)


def public():
    """Each program's matrices are fitted by `cd.fit`; the peer gets the best of its five."""
    rows = []
    with CdmTools() as peer:
        for name in PUBLIC:
            x, experts = public_data(name)
            matrices, default = peer.compare_sizes(x)[1], discover(x).q
            for model in ("gdina", "llm"):
                ours = discover(x, model=model).q

                def bic(q, x=x, model=model):
                    return cd.fit(x.to_numpy(), np.asarray(q), model, threads=1).bic

                rows.append(
                    {"data": name, "model": model, "K": ours.shape[1], "BIC": bic(ours)}
                    | {"default search": bic(default), "cdmTools": min(map(bic, matrices))}
                    | {"experts": bic(experts)}
                )
    show("BIC on public data", rows)


def recovery():
    """Entries are counted with the true K given to both programs."""
    rows, entries = [], []
    with CdmTools() as peer:
        for items in ITEMS:
            for part, conditions in (("N=500", core(range(4), items)), ("wide", wide([0], items))):
                for condition in conditions:
                    x, q = condition.draw()
                    theirs, their_k = peer.discover(x, condition.k)
                    found = discover(x, condition.k)
                    wrong = wrong_entries(found.q, q)
                    entries.append(np.c_[found.certainty.to_numpy().ravel(), ~wrong.ravel()])
                    rows.append(
                        condition._asdict()
                        | {"part": part, "wrong %": 100 * wrong.mean()}
                        | {
                            "cdmTools %": 100 * wrong_entries(theirs, q).mean()
                            if theirs
                            else np.nan
                        }
                        | {"K right %": 100 * (discover(x).q.shape[1] == condition.k)}
                        | {"paK %": 100 * (their_k == condition.k)}
                    )
    table = pd.DataFrame(rows)
    print(f"\ncdmTools failed on {table['cdmTools %'].isna().sum()} tests.")
    for keys in (["items", "part"], ["items"], ["n"], ["k"], ["own_items"]):
        groups = table.groupby(keys)
        means = groups[["wrong %", "cdmTools %", "K right %", "paK %"]].mean()
        means = means.assign(ratio=means["wrong %"] / means["cdmTools %"], tests=groups.size())
        show(f"Recovery by {' and '.join(keys)}", means.reset_index())
    certainty, right = np.vstack(entries).T
    bands = {f"{a} to {b}": (certainty >= a) & (certainty < b) for a, b in _BANDS}
    show(
        "Certainty",
        [
            {"certainty": name, "entries": int(each.sum()), "claimed": certainty[each].mean()}
            | {"right": right[each].mean()}
            for name, each in (bands | {"0.9 or more": certainty >= 0.9}).items()
        ],
    )


_BANDS = (0, 0.7), (0.7, 0.9), (0.9, 0.95), (0.95, 0.99)


def more():
    """Five times as many tests at N=500, without the peer, for a smaller standard error."""
    tests = [(each.k, *each.draw()) for each in core(range(20))]
    wrong = pd.Series([100 * wrong_entries(discover(x, k).q, q).mean() for k, x, q in tests])
    show("Even items at N=500", [{"tests": len(wrong), "wrong %": wrong.mean(), "SE": wrong.sem()}])


def floor():
    """The wrong entries of the best rule, which is told all other items and how items are drawn."""
    rows = []
    for items in ITEMS:
        maker = Condition(3, 1, 0, items=items).population()
        tables = {size: np.array([maker.item(size) for _ in range(1000)]) for size in (1, 2, 3)}
        shares = [_floor_of(each, tables) for each in core(range(4), items)]
        rows.append({"items": items, "wrong %": 100 * np.mean(shares)})
    show("The least that can be wrong at N=500", rows)


def _floor_of(condition, tables):
    population, k = condition.population(), condition.k
    x, q = population.draw(condition.n)[0].to_numpy(), population.q.to_numpy()
    profiles = np.indices([2] * k).reshape(k, -1).T

    def groups(needs, rows=profiles):
        return np.ravel_multi_index(tuple(rows[:, needs > 0].T), [2] * needs.sum())

    sizes = np.bincount(groups(np.ones(k, int), population.draw(50_000)[1]), minlength=2**k)
    right = np.array([item[groups(needs)] for item, needs in zip(population.items, q, strict=True)])
    joint, n_wrong = np.exp(x @ np.log(right) + (1 - x) @ np.log(1 - right)) * sizes, 0
    # A third of the items are the attributes' own, and the others have each size equally often.
    priors = np.array([1 / 3, 0, 0]) + 2 / 3 / min(k, 3)
    for item, answers in enumerate(x.T[:, :, None]):
        others = joint / np.where(answers, right[item], 1 - right[item])
        others /= others.sum(axis=1, keepdims=True)
        logs = np.full(2**k, -np.inf)
        for at, needs in enumerate(profiles):
            if 0 < (size := needs.sum()) < 4 and (needs != q[item]).sum() < 3:
                success = others @ np.eye(2**size)[groups(needs)] @ tables[size].T
                logliks = np.log(np.where(answers, success, 1 - success)).sum(axis=0)
                logs[at] = logsumexp(logliks) + np.log(priors[size - 1] / comb(k, size))
        n_wrong += ((np.exp(logs - logsumexp(logs)) @ profiles > 0.5) != q[item]).sum()
    return n_wrong / q.size


def verdicts():
    """Tests of 15 or 30 items without attributes, and tests of attributes that correlate at .7."""
    rows = []
    for n in (300, 1000, 5000):
        for seed in range(10):
            rng, n_items = np.random.default_rng([n, seed]), 15 + 15 * (seed % 2)
            tests = {"attributes": Condition(2 + seed % 4, n, 0.7, True, seed, "uneven").draw()[0]}
            for truth, slopes in (("noise", 0), ("one ability", rng.uniform(0.7, 2.2, n_items))):
                logits = slopes * rng.normal(size=(n, 1)) + rng.normal(size=n_items)
                tests[truth] = (rng.random(logits.shape) < expit(logits)).astype(int)
            rows += [{"truth": name, "verdict": discover(x).verdict} for name, x in tests.items()]
    table = pd.DataFrame(rows)
    show("Verdicts", pd.crosstab(table["truth"], table["verdict"]).reset_index())


def hierarchy():
    """G-DINA with the true Q-matrix. A result is right only with exactly the true links."""

    def found(x, q):
        return cd.discover_hierarchy(cd.fit(x, q, threads=1))

    rows = []
    for items in ITEMS:
        for name in HIERARCHIES:
            tests = [with_hierarchy(name, 1000, seed, items) for seed in range(20)]
            right = [set(found(x, q).hierarchy) == true for x, q, true in tests]
            rows.append({"items": items, "hierarchy": name, "recovered %": 100 * np.mean(right)})
    show("Hierarchies at N=1,000", rows)
    show("All of them", pd.DataFrame(rows).groupby("items")["recovered %"].mean().reset_index())
    rows = []
    cells = [(1000, each, Condition.draw) for each in (*CORRELATIONS, 0.85, 0.95)]
    for n, correlation, draw in [*cells, (300, 0.7, Condition.draw), (1000, 0.85, like_a_chain)]:
        results = [
            found(*draw(Condition(k, n, correlation, True, seed, items)))
            for k in (3, 4, 5)
            for seed in range(10)
            for items in ITEMS
        ]
        rows.append(
            {"N": n, "correlation": correlation, "like a chain": draw is like_a_chain}
            | {"invented %": 100 * np.mean([bool(each.hierarchy) for each in results])}
            | {"possible %": 100 * np.mean([bool(each.possible) for each in results])}
        )
    show("Without a hierarchy, 60 tests each", rows)
    ecpe = found(*public_data("ecpe"))
    print(f"\necpe: {ecpe.headline} p = {ecpe.p:.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    every = speed, public, recovery, more, floor, verdicts, hierarchy
    parts = {each.__name__: each for each in every}
    for word in sys.argv[1:] or parts:
        parts[word]()
