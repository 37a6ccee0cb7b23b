"""The catalogue of features. A new one gets a row here, and is then crossed with all the others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from small_tests import CHAIN, ROWS, dina_data, with_gaps

import cogdiag as cd

NOISE = 0.15
BLANK = [0, 7, 11]
FIXED = {"i1": {"0": NOISE, "1": 1 - NOISE}}
MOST_GUESS = 0.05


@dataclass(frozen=True)
class Feature:
    """Keywords of `cd.fit` (a function of N gives a value per row), and how a fit shows them."""

    in_force: Callable
    keywords: Mapping = field(default_factory=dict)
    # Features that set the same thing exclude each other.
    sets: str = ""


def models(fit):
    free = (step for step in fit.model.steps if step.row not in fit.model.fixed_rows)
    free = (step for step in free if step.design.model.name != "mcdina")
    return {step.design.model.name for step in free}


def chances(fit, item):
    """Of each copy of an item."""
    table = fit.estimates.probabilities_by_item()
    return [each for label, each in table.items() if label.split(" [")[0] == item]


def item_model(name):
    return Feature(
        lambda fit: {each.split(":")[0] for each in models(fit)} == {name}, {"model": name}, "model"
    )


def structure(name):
    return Feature(lambda fit: fit.model.structure_name == name, {"structure": name}, "structure")


def two_groups(n):
    return np.array(["b", "a"] * (n // 2))


def unequal_weights(n):
    return np.random.default_rng(0).uniform(0.5, 3, n)


FEATURES = {
    "missing": Feature(lambda fit: (fit.responses.scores < 0).mean() > 0.15),
    "blank rows": Feature(lambda fit: fit.n == len(fit.responses.scores) - len(BLANK)),
    "incomplete": Feature(lambda fit: not (fit.model.q.entries[:, [0, 2]] == 0).all(axis=1).any()),
    "levels": Feature(lambda fit: fit.model.q.entries.max() == 2 < fit.model.classes.levels[2]),
    "declared levels": Feature(lambda fit: fit.model.classes.levels[1] == 3, {"levels": {"A2": 3}}),
    "graded": Feature(lambda fit: len(chances(fit, "i15:2")) == 1, {"graded": {"i15": 2}}),
    "options": Feature(lambda fit: len(chances(fit, "i13=2")) == 1),
    "strategies": Feature(
        lambda fit: "gmsdina" in models(fit), {"model": {"i12": "gms-dina"}}, "model"
    ),
    "hierarchy": Feature(
        lambda fit: not any(each.startswith("01") for each in fit.model.classes.labels),
        {"hierarchy": CHAIN},
    ),
    **{name: item_model(name) for name in ("dina", "llm", "rrum", "gdm", "nida", "nido")},
    "mix": Feature(
        lambda fit: {"dino", "acdm"} < models(fit),
        {"model": {"i10": "dino", "i11": "acdm"}},
        "model",
    ),
    "max order": Feature(
        lambda fit: max(len(t.positions) for s in fit.model.steps for t in s.design.terms) <= 2,
        {"max_order": 2},
    ),
    "not monotone": Feature(lambda fit: not fit.model.monotone, {"monotone": False}),
    **{
        name: structure(name)
        for name in ("independent", "loglinear:2", "higher-order:rasch", "higher-order:2pl")
    },
    "groups": Feature(lambda fit: len(fit.estimates.proportions) == 2, {"groups": two_groups}),
    "freed items": Feature(
        lambda fit: len(chances(fit, "i10")) == 2,
        {"groups": two_groups, "free_items": ["i3", "i10"]},
    ),
    "weights": Feature(lambda fit: fit.sample.weights.max() > 1.5, {"weights": unequal_weights}),
    "clusters": Feature(
        lambda fit: fit.responses.clusters is not None, {"clusters": lambda n: np.arange(n) // 4}
    ),
    "fixed items": Feature(lambda fit: chances(fit, "i1") == [FIXED["i1"]], {"fixed": FIXED}),
    "bounds": Feature(
        lambda fit: all(
            each["0"] <= MOST_GUESS + 1e-9 and each[max(each)] >= 1 - MOST_GUESS - 1e-9
            for each in chances(fit, "i3")
        ),
        {"bounds": {"i3": {"guess": (0, MOST_GUESS), "slip": (0, MOST_GUESS)}}},
    ),
    "plug-in": Feature(lambda fit: not fit.is_sampled, {"plug_in": True}),
    "learnt prior": Feature(lambda fit: fit.prior is not None, {"prior": "auto"}, "prior"),
    "own prior": Feature(
        lambda fit: fit.prior is not None,
        {"prior": cd.Prior(guess=(2, 6), slip=(2, 6), classes=2)},
        "prior",
    ),
}

# The pairs that `cd.fit` refuses, with words of the reason that it must give.
REFUSED = {
    ("nida", "freed items"): "belong to the attributes",
    ("nido", "freed items"): "belong to the attributes",
}


# Faults that took more than two features.
TRIPLES = [("levels", "gdm", "bounds")]


def exclusive(first, second):
    return FEATURES[first].sets == FEATURES[second].sets != ""


PAIRS = [pair for pair in combinations(FEATURES, 2) if not exclusive(*pair) and pair not in REFUSED]


def bundles():
    """A few sets of features, in which every pair occurs: for steps too slow to take by pairs."""
    left, allowed = list(PAIRS), {frozenset(pair) for pair in PAIRS}
    while left:
        bundle = set(left[0])
        while gains := {
            name: sum(name in pair and bool(bundle.intersection(pair)) for pair in left)
            for name in FEATURES
            if all(frozenset((name, other)) in allowed for other in bundle)
        }:
            if not gains[best := max(gains, key=gains.get)]:
                break
            bundle.add(best)
        left = [pair for pair in left if not bundle.issuperset(pair)]
        yield tuple(name for name in FEATURES if name in bundle)


def with_second_row(q, kind, item, needs):
    q = q.assign(**{kind: np.where(q.index == item, "1", "")})
    second = q.loc[[item]].assign(**{kind: "2"}, A1=needs[0], A2=needs[1], A3=needs[2])
    return pd.concat([q, second])


@cache
def inputs(names, n):
    """Simulated DINA responses with these features, their Q-matrix, and the keywords of the fit."""
    rows = ROWS.split()
    if "incomplete" in names:
        rows = ["110" if row == "010" else row for row in rows]
    if "levels" in names:
        rows[5] = rows[8] = "002"
        rows[13] = "012"
    chain = "hierarchy" in names and "levels" not in names
    responses, q = dina_data(n, " ".join([*rows, "111"]), NOISE, chain=chain)
    second_step, q = responses.pop("i16"), q.drop("i16")
    if "graded" in names:
        responses["i15"] *= 1 + second_step
    if "options" in names:  # 1 is the key, 2 is coded, and 3 is not
        responses["i13"] = 1 + (1 - responses["i13"]) * (1 + np.arange(n) // 2 % 2)
        q = with_second_row(q, "option", "i13", [1, 0, 0])
    if "strategies" in names:
        q = with_second_row(q, "strategy", "i12", [1, 0, 1])
    keywords = {key: value for name in names for key, value in FEATURES[name].keywords.items()}
    keywords = {key: value(n) if callable(value) else value for key, value in keywords.items()}
    if "missing" in names:
        responses = with_gaps(responses, 0.2, seed=1)
    if "blank rows" in names:
        responses = responses.mask(pd.Series(responses.index.isin(BLANK)), axis=0)
    return responses, q, keywords | {"starts": 1, "tolerance": 1e-5}
