"""Sampling one attribute at a time: is it right, is it honest, and do its tests hold their level?

python benchmarks/many_attributes.py [exact] [honesty] [tangled] [tests] [--scale 0.5]

The tests are simulated, and nothing is timed. `many_attributes_scale.py` has the timings.
"""

import argparse
import warnings
from zlib import crc32

import numpy as np
import pandas as pd
from honesty import judge
from measuring import show
from populations import AWKWARD, USUAL, Population

import cogdiag as cd

N_DOMAINS = 5
# The population, attributes, respondents and replications. Tests have three items per attribute.
HONESTY = [
    *[("usual", 50, n, count) for n, count in [(30, 12), (200, 6), (2000, 2)]],
    *[("usual", 200, n, count) for n, count in [(30, 4), (200, 2), (2000, 1)]],
    *[(name, 50, 200, 3) for name in ("uncorrelated", "weak items", "base rates of .9", "sparse")],
    *[(name, 50, 500, 2) for name in ("domains", "domains, declared", "hierarchy, declared")],
]


class Domains(Population):
    """Attributes correlate .7 within each of five domains, and .3 between them."""

    def draw(self, n):
        rng, own = self.rng, np.arange(len(self.rates)) % N_DOMAINS
        normal = np.sqrt(0.3) * rng.standard_normal((n, 1))
        normal = normal + np.sqrt(0.4) * rng.standard_normal((n, N_DOMAINS))[:, own]
        normal += np.sqrt(0.3) * rng.standard_normal(normal.shape)
        profiles = (normal < np.quantile(rng.standard_normal(10**5), self.rates)).astype(int)
        return self.answer(profiles), profiles


class Chains(Population):
    """Every run of five attributes is learnt in order."""

    def draw(self, n):
        held = super().draw(n)[1] | (self.rng.random((n, len(self.rates))) < 0.6)
        profiles = held.reshape(n, -1, 5).cumprod(axis=2).reshape(n, -1)
        return self.answer(profiles), profiles


def honesty(name, n_attributes, n, number):
    rng = np.random.default_rng([crc32(name.split(",")[0].encode()), n_attributes, n, number])
    kind = {"domains": Domains, "hierarchy": Chains}.get(name.split(",")[0], Population)
    population = kind(AWKWARD.get(name, USUAL), 3 * n_attributes, n_attributes, rng)
    (x, profiles), (new, new_profiles), q = population.draw(n), population.draw(100), population.q
    names, options = list(q.columns), {}
    if name == "domains, declared":
        options["traits"] = {f"d{d}": names[d::N_DOMAINS] for d in range(N_DOMAINS)}
    if name == "hierarchy, declared":
        options["hierarchy"] = [(k - 1, k) for k in range(n_attributes) if k % 5]
    if name == "sparse":
        x, new = (each.mask(rng.random(each.shape) < 0.8) for each in (x, new))
    fit = cd.fit(x, q, **options)
    ends, found = fit.prevalence_interval, {}
    rates = population.draw(5000)[1].mean(axis=0) if kind is Chains else population.rates
    for who, each, truth in (
        ("", fit, profiles),
        ("new ", fit.calibration.evaluate(new), new_profiles),
    ):
        right = (each.classify().to_numpy() == truth).mean()
        own = judge(each, truth) | {
            "right": right,
            "gap": cd.accuracy(each).attributes.mean() - right,
        }
        found |= {who + key: value for key, value in own.items()}
    coverage = ((ends["lower"] <= rates) & (rates <= ends["upper"])).mean()
    return found | {"coverage": coverage, "error": fit.posterior.kept.mastery_error}


def tangled(seed, n=200, size=60):
    """Each attribute needs two of the ten before it, and has one item, with 20% of errors."""
    rng = np.random.default_rng(seed)
    links = [(a, b) for b in range(4, size) for a in b - 1 - rng.permutation(min(b, 10))[:2]]
    profiles = rng.logistic(size=(n, size)) < 4.5 + 1.5 * rng.normal(size=(n, 1))
    for needed, needing in links:
        profiles[:, needing] &= profiles[:, needed]
    x = (profiles ^ (rng.random(profiles.shape) < 0.2)).astype(int)
    fit = cd.fit(x, np.eye(size, dtype=int), "dina", traits=1, hierarchy=links)
    right, found = (fit.classify().to_numpy() == profiles).mean(), judge(fit, profiles)
    gap = cd.accuracy(fit).attributes.mean() - right
    return {"right": right, "gap": gap, "firm wrong": found["firm and wrong"] / found["firm"]}


def tangled_rows(scale):
    table = pd.DataFrame(map(tangled, range(max(round(20 * scale), 2))))
    yield {"tests": len(table), **table.mean(), "the gap's SE": table["gap"].sem()}


def honesty_rows(scale):
    for name, n_attributes, n, count in HONESTY:
        runs = range(max(round(count * scale), 1))
        table = pd.DataFrame([honesty(name, n_attributes, n, number) for number in runs])
        mean = table.mean()
        yield {
            "population": name,
            "K": n_attributes,
            "N": n,
            "tests": len(table),
            **mean[["right", "gap"]],
            "its SE": table["gap"].sem(),
            "profile gap": mean["claimed"] - mean["true"],
            "firm wrong": mean["firm and wrong"] / mean["firm"],
            "new: gap": mean["new gap"],
            "new: firm wrong": mean["new firm and wrong"] / mean["new firm"],
            **mean[["coverage", "error"]],
        }


def exact_rows(scale):
    """Beside a pass over all classes: under the same draws, and after a fit of its own."""
    for n_attributes, n in [(8, 1000), (10, 1000), (12, 1000)]:
        rng = np.random.default_rng(n_attributes)
        population = Population(USUAL, 3 * n_attributes, n_attributes, rng)
        x, q = population.draw(n)[0], population.q
        fit, listed = cd.fit(x, q, traits=1), cd.fit(x, q, structure="higher-order:2pl", starts=1)
        values = zip(fit.draws.probabilities, fit.draws.structure_params, strict=True)
        exact = sum(cd.Calibration(listed.model, *each).evaluate(x).mastery for each in values)
        exact /= len(fit.draws)
        others = {
            "fit - exact at its draws": (fit.mastery, exact),
            "scored - exact at its draws": (fit.calibration.evaluate(x).mastery, exact),
            "fit - listed fit": (fit.mastery, listed.mastery),
        }
        gaps = {name: (a - b).abs().to_numpy().mean() for name, (a, b) in others.items()}
        yield {"K": n_attributes, "N": n, **gaps}


def checked(n_attributes, n, number, faulty):
    """What the tests of items say of a right model, or of one with planted faults."""
    rng = np.random.default_rng([n_attributes, n, number, faulty])
    population = Population(USUAL, 5 * n_attributes, n_attributes, rng)
    x, true_q = population.draw(n)[0], population.q
    q, several = true_q.copy(), rng.permutation(np.flatnonzero(true_q.sum(axis=1) > 1))
    omitted, added, pair = (several[:4], several[4:8], several[8:10]) if faulty else ([], [], [])
    for row in omitted:
        q.iloc[row, rng.choice(np.flatnonzero(q.iloc[row]))] = 0
    for row in added:
        q.iloc[row, rng.choice(np.flatnonzero(1 - q.iloc[row]))] = 1
    if faulty:  # a third copy one answer from the other
        x.iloc[: n // 3, pair[0]] = x.iloc[: n // 3, pair[1]]
    fit = cd.fit(x, q)
    suggested, pairs = cd.validate_q(fit).suggested, cd.residuals(fit).significant
    mended, named = (suggested == true_q).all(axis=1).to_numpy(), pairs[["item_1", "item_2"]]
    return {
        "needless changes": np.delete(~mended, [*omitted, *added]).mean(),
        "any item": (cd.item_fit(fit).table["adjusted_p"] < 0.05).any(),
        "any pair": len(pairs) > 0,
        "omitted found": mended[omitted].mean() if faulty else np.nan,
        "added found": mended[added].mean() if faulty else np.nan,
        "pair found": named.isin(q.index[pair]).all(axis=1).any() if faulty else np.nan,
    }


def tests_rows(scale):
    for n, count, faulty in [(200, 30, False), (1000, 20, False), (1000, 6, True), (4000, 3, True)]:
        runs = [checked(20, n, number, faulty) for number in range(max(round(count * scale), 1))]
        yield {"N": n, "faults": faulty, "tests": len(runs), **pd.DataFrame(runs).mean()}


if __name__ == "__main__":
    parts = {
        "exact": exact_rows,
        "honesty": honesty_rows,
        "tangled": tangled_rows,
        "tests": tests_rows,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--scale", type=float, default=1, help="of the number of replications")
    given = parser.parse_args()
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    for part in given.parts or parts:
        show(part, list(parts[part](given.scale)))
