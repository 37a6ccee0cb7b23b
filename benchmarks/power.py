"""Plans for power, checked by fitting samples of the planned size from another simulator.

python benchmarks/power.py [CASE ...] [--replications N] [--default]
"""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from measuring import show
from scipy.special import expit, logit, ndtr

import cogdiag as cd

GAIN, LOSS = 0.3, 0.1
USUAL, WEAK = (0.1, 0.3), (0.25, 0.35)


class Case(NamedTuple):
    """Half have each attribute at first. The noise is the range of guesses and slips."""

    items: int
    attributes: int
    model: str
    noise: tuple
    effect: dict
    together: float = 0.0


TREATED_GAIN = {"predictor": "treatment", "occasions": 2}
CASES = {
    "large-growth": Case(15, 3, "dina", USUAL, {"growth": 0.25}),
    "growth": Case(20, 4, "gdina", USUAL, {"growth": 0.1}, together=0.5),
    "weak-growth": Case(12, 3, "dina", WEAK, {"growth": 0.15}),
    "large-difference": Case(15, 3, "dina", USUAL, {"growth_difference": 0.3}),
    "difference": Case(15, 3, "gdina", USUAL, {"growth_difference": 0.15}, together=0.5),
    "large-odds": Case(15, 3, "gdina", USUAL, {"odds_ratio": 3}),
    "odds": Case(20, 4, "gdina", USUAL, {"odds_ratio": 1.3}),
    "weak-odds": Case(12, 3, "gdina", WEAK, {"odds_ratio": 1.8}),
    "odds-of-gain": Case(15, 3, "dina", USUAL, {"odds_ratio": 4, **TREATED_GAIN}),
}


def sample(rng, q, case, n):
    """Responses of `n` persons, with their id, time, arm and covariate x."""
    k, effect = q.shape[1], case.effect

    def uniforms(correlation):
        shared, own = rng.standard_normal((n, 1)), rng.standard_normal((n, k))
        return ndtr(correlation**0.5 * shared + (1 - correlation) ** 0.5 * own)

    x, arm = rng.standard_normal((n, 1)), np.arange(n)[:, None] % 2
    slope = np.log(effect.get("odds_ratio", 1))
    if effect.keys() == {"odds_ratio"}:
        states = [uniforms(0.5) < expit(slope * x)]
    else:
        gain = LOSS + 2 * effect["growth"] if "growth" in effect else GAIN
        gain = expit(logit(gain) + slope * arm) + 2 * effect.get("growth_difference", 0) * arm
        before = uniforms(0.5) < 0.5
        states = [before, uniforms(case.together) < np.where(before, 1 - LOSS, gain)]
    shares = np.vstack(states) @ q.to_numpy(int).T / q.sum(axis=1).to_numpy()
    guess, slip = rng.uniform(*case.noise, (2, len(q)))
    right = guess + (1 - slip - guess) * (shares == 1 if case.model == "dina" else shares)
    table = pd.DataFrame((rng.random(right.shape) < right).astype(int), columns=q.index)
    when, person = np.divmod(np.arange(len(table)), n)
    return table.assign(id=person, time=when, x=x[person, 0], arm=arm[person, 0])


def detected(table, q, case, default):
    """Whether each attribute's effect is significant, and of the right sign."""
    options = {"threads": 1} if default else {"threads": 1, "plug_in": True, "starts": 1}
    if table["time"].any():
        options |= {"id": "id", "occasion": "time"}
        options["transitions"] = "auto" if default else "attribute"
    if "growth" in case.effect:
        found = cd.fit(table, q, case.model, **options).growth
    elif "growth_difference" in case.effect:
        fit = cd.fit(table, q, case.model, groups="arm", **options)
        found = cd.compare_growth(fit).differences
    else:
        term, outcome = ("arm", "gain") if table["time"].any() else ("x", "mastery")
        if outcome == "gain":  # a slope on loss can creep to its bound for thousands of steps
            options["max_iterations"] = 500
        found = cd.fit(table, q, case.model, covariates=[term], **options).regression
        found = found[(found["term"] == term) & (found["outcome"] == outcome)]
    return found.set_index("attribute")["lower"] > 0


def check(name, count, default):
    """One row of the table."""
    case = CASES[name]
    q, begun = cd.random_q(case.items, case.attributes), time.process_time()
    values = {"guess": case.noise, "slip": case.noise, "change_correlation": case.together or None}
    plan = cd.plan(q, case.model, threads=1, **case.effect, **values)
    seconds = time.process_time() - begun
    tables = (sample(np.random.default_rng([plan.n, at]), q, case, plan.n) for at in range(count))
    power = pd.DataFrame([detected(table, q, case, default) for table in tables]).mean()
    return {
        "case": name,
        "N": plan.n,
        "asymptotic N": (plan.fitted["asymptotic"] >= 0.8).idxmax(),
        "power of the hardest": power[plan.detection.hardest],
        "by attribute": " ".join(f"{each:.2f}" for each in power),
        "CPU seconds to plan": seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--replications", type=int, default=200)
    parser.add_argument("--default", action="store_true", help="fit with the defaults of cd.fit")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    rows = [check(name, arguments.replications, arguments.default) for name in arguments.cases]
    show("Power at the N planned for 0.8", pd.DataFrame(rows))
