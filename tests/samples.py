"""Simulated responses for the tests of inference, drawn without the package's own simulator."""

import json
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

import cogdiag as cd

ROWS = ["100", "010", "001"] * 3 + ["110", "101", "011", "110", "011", "111"]
ITEMS = [f"i{j:02}" for j in range(1, 16)]
Q = pd.DataFrame([list(map(int, row)) for row in ROWS], ITEMS, ["A1", "A2", "A3"])
EVERY = list(product((0, 1), repeat=3))
CHAIN, CHAIN_PROFILES = [("A1", "A2"), ("A2", "A3")], [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1)]


def dina(seed=0, n=1000, profiles=EVERY, guess=0.15, slip=0.15, q=Q):
    rng = np.random.default_rng(seed)
    held = np.array(profiles)[rng.integers(len(profiles), size=n)]
    chances = np.where((held[:, None] >= q.to_numpy()).all(axis=2), 1 - slip, guess)
    return pd.DataFrame((rng.random(chances.shape) < chances).astype(int), columns=q.index)


def in_groups(seed=0, names="ba", n=1000, biased=None):
    """Interleaved groups; in the first, the biased item has a guess of 0.40."""
    guesses = [np.where(Q.index == biased, 0.4, 0.15), *[0.15] * (len(names) - 1)]
    parts = [
        dina([seed, at], n, guess=guess).assign(group=name)
        for at, (name, guess) in enumerate(zip(names, guesses, strict=True))
    ]
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def fit(data, model="gdina", q=Q, **options):
    return cd.fit(data, q, model, **{"starts": 1} | options)


def at_reference(shared, name):
    """The reference's values with their responses, and all that it stores."""
    stored = json.loads((shared / "reference" / f"{name}.json").read_text("utf-8"))
    folder = shared / "data" / name.split("-")[0]
    values = cd.Calibration.from_probabilities(
        folder / "q.csv", stored["item_probabilities"], stored["class_proportions"], monotone=False
    )
    return values.evaluate(folder / "responses.csv"), stored


def _graded(data):
    """Items 10 and 11 become the two steps of one item."""
    q = Q.rename(index={"i11": "i10"}).rename_axis("item").reset_index()
    q.insert(1, "step", 1 + q["item"].duplicated())
    return data.assign(i10=data["i10"] * (1 + data["i11"])).drop(columns="i11"), {"q": q}


def _with_levels(data):
    q = Q.copy()
    q.loc[["i04", "i07", "i10"], "A1"] = 2
    profiles = list(product((0, 1, 2), (0, 1), (0, 1)))
    return dina(1, len(data), profiles, q=q).assign(group=data["group"]), {"q": q}


def _with_gaps(data):
    gaps = np.random.default_rng(1).random((len(data), 15)) < 0.2
    gaps[3] = True
    return data[ITEMS].mask(gaps).assign(group=data["group"]), {}


def _options(**options):
    return lambda data: (data, options)


KINDS = {
    "plain": _options(),
    "gaps": _with_gaps,
    "graded": _graded,
    "levels": _with_levels,
    "hierarchy": _options(hierarchy=[("A1", "A2")]),
    "independent": _options(structure="independent"),
    "loglinear": _options(structure="loglinear"),
    "higher-order": _options(structure="higher-order:1pl", tolerance=1e-4),
    "free items": _options(free_items=["i10"]),
    "fixed": _options(fixed={"i10": {"00": 0.15, "10": 0.15, "01": 0.15, "11": 0.85}}),
    "bounded": _options(bounds={"i10": {"guess": (0, 0.05)}}),
    "weights": _options(weights=1 + np.arange(1200) % 5),
    "clusters": _options(weights=1 + np.arange(1200) % 5, clusters=np.arange(1200) // 30),
    "llm": _options(model="llm"),
    "rrum": _options(model="rrum"),
    "nida": _options(model="nida"),
    "prior": _options(prior=cd.Prior(guess=(2, 5), slip=(2, 5), classes=2)),
    "learnt prior": _options(prior="auto"),
    "scored": _options(),
}


@cache
def fit_of_kind(kind, grouped=True):
    data, options = KINDS[kind](in_groups(n=600))
    groups = {"groups": "group"} if grouped or kind == "free items" else {}
    result = fit(data, **options, **groups)
    return result.calibration.evaluate(data, **groups) if kind == "scored" else result
