"""Repeated tests and covariates: error rates on simulated data, and speed beside TDCM.

python benchmarks/occasions.py [slopes] [schools] [growth] [class] [speed] [--replications N]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import show, timed
from peer import Peer
from scipy.special import expit, ndtr

import cogdiag as cd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
READ = {"id": "id", "occasion": "time", "threads": 1}
FIRM = 0.8  # what feedback takes for a firm verdict


def q_matrix(k, n_items):
    """Two items of its own for each attribute, and then pairs."""
    rows = np.zeros((n_items, k), int)
    for j, row in enumerate(rows):
        row[[j % k, j % k if j < 2 * k else (j + j // k - 1) % k]] = 1
    return pd.DataFrame(
        rows, [f"i{j + 1}" for j in range(n_items)], [f"A{a + 1}" for a in range(k)]
    )


def population(rng, n, k, *, gain, loss, slopes=(0, 0), together=0.0, occasions=2):
    """A covariate, and persons x occasions x attributes whose margins are logistic in it."""

    def uniforms(correlation):
        shared, own = rng.standard_normal((n, 1)), rng.standard_normal((n, k))
        return ndtr(correlation**0.5 * shared + (1 - correlation) ** 0.5 * own)

    x = rng.standard_normal((n, 1))
    states, odds = [uniforms(0.5) < expit(-0.3 + slopes[0] * x)], gain * np.exp(slopes[1] * x)
    for _ in range(occasions - 1):
        passing = np.where(states[-1], 1 - loss, odds / (odds + 1 - gain))
        states.append(uniforms(together) < passing)
    return x[:, 0], np.stack(states, axis=1).astype(int)


def answers(rng, q, x, profiles):
    """Items of mixed form, with guess and slip from .05 to .3."""
    n, occasions, k = profiles.shape
    shares = profiles.reshape(-1, k) @ q.to_numpy().T / q.sum(axis=1).to_numpy()
    guess, slip = rng.uniform(0.05, 0.3, (2, len(q)))
    right = guess + (1 - slip - guess) * shares ** rng.choice([0.05, 1, 20], len(q))
    table = pd.DataFrame((rng.random(right.shape) < right).astype(int), columns=q.index)
    person = np.arange(n).repeat(occasions)
    return table.assign(
        id=person, time=np.tile(np.arange(occasions), n), x=x[person], arm=person % 2
    )


def rates(label, estimate, truth, lower, upper, p):
    """One row of a table; a test counts only where there is no effect."""
    row = {"what": label, "estimates": len(estimate), "bias": np.mean(estimate - truth)}
    row["coverage"] = np.mean((lower <= truth) & (truth <= upper))
    return row | {"rejected": np.mean(p < 0.05) if np.all(truth == 0) else np.nan}


def slopes(count):
    """One-step regressions."""
    q, rows = q_matrix(4, 20), []
    cases = [(1000, effects, together) for together in (0, 0.5) for effects in [(1, 0.5), (0, 0)]]
    for n, effects, together in [*cases, (250, (1, 0.5), 0.5)]:
        tables = []
        for seed in range(count):
            rng = np.random.default_rng([1, seed])
            people = population(rng, n, 4, gain=0.4, loss=0.15, slopes=effects, together=together)
            fit = cd.fit(answers(rng, q, *people), q, covariates=["x"], starts=1, **READ)
            tables.append(fit.regression.query("term == 'x' and reason == ''"))
        for outcome, found in pd.concat(tables).groupby("outcome", sort=False):
            truth = {"mastery": effects[0], "gain": effects[1], "loss": 0}[outcome]
            label = f"N = {n}: slope {truth} on {outcome}; changes correlate {together}"
            rows.append(rates(label, found.estimate, truth, found.lower, found.upper, found.p))
    show("Covariates", pd.DataFrame(rows))


def schools(count):
    """Thirty schools of 30 that differ in how much is learnt; half are treated, to no effect."""
    q, found = q_matrix(4, 20), {}
    for seed in range(count):
        rng, school = np.random.default_rng([5, seed]), np.arange(900) // 30
        gain = expit(rng.normal(-0.4, 1, 30))[school, None]
        table = answers(rng, q, *population(rng, 900, 4, gain=gain, loss=0.1))
        table = table.assign(school=school.repeat(2), arm=school.repeat(2) % 2)
        options = {"clusters": "school", "starts": 1, "plug_in": True} | READ
        effects = cd.fit(table, q, covariates=["arm"], **options).regression
        found.setdefault("estimate", []).append(
            effects.query("outcome == 'gain' and term == 'arm'")
        )
        growths = cd.compare_growth(cd.fit(table, q, groups="arm", **options))
        found.setdefault("difference", []).append(growths.differences)
    tables = {column: pd.concat(each) for column, each in found.items()}
    show("Clusters", [rates(name, t[name], 0, t.lower, t.upper, t.p) for name, t in tables.items()])


def growth(count):
    """Growth in two groups of 500 that grow equally, by default and with plug_in."""
    q, rows, mastered = q_matrix(4, 20), [], expit(-0.3)
    # With these, as many lose an attribute as gain it.
    for gain, loss, together in [(0.4, 0.05, 0.5), (0.1 * mastered / (1 - mastered), 0.1, 0.5)]:
        truth, found = round(gain * (1 - mastered) - loss * mastered, 9), {}
        for seed in range(count):
            rng = np.random.default_rng([2, seed])
            people = population(rng, 1000, 4, gain=gain, loss=loss, together=together)
            fit = cd.fit(answers(rng, q, *people), q, groups="arm", starts=1, seed=seed, **READ)
            for name, each in {"default": fit, "plug_in": fit.plug_in}.items():
                found.setdefault((name, "growth"), []).append(each.growth)
                found.setdefault((name, "difference"), []).append(
                    cd.compare_growth(each).differences
                )
        for (name, column), tables in found.items():
            table, value = pd.concat(tables), truth if column == "growth" else 0
            label = f"{column} {value:.2f}, {name}"
            rows.append(rates(label, table[column], value, table.lower, table.upper, table.p))
    show("Growth", pd.DataFrame(rows))


def a_class(count):
    """What 28 pupils are told of their own learning."""
    q, rows, bins = q_matrix(4, 20), [], {}
    cases = {
        "nothing learnt": (0, 0, 0),
        "learning": (0.5, 0.05, 0),
        "uneven learning": (0.3, 0, 0.7),
        "the last attribute not taught": (np.array([0.9, 0.9, 0.9, 0]), 0, 0),
    }
    for name, (gain, loss, together) in cases.items():
        told, true, errors = [], [], []
        for seed in range(count):
            rng = np.random.default_rng([3, seed])
            x, profiles = population(rng, 28, 4, gain=gain, loss=loss, together=together)
            fit = cd.fit(answers(rng, q, x, profiles), q, seed=seed, **READ)
            change = profiles[:, 1] - profiles[:, 0]
            errors.append(fit.growth["growth"] - change.mean(axis=0))
            told.append(np.stack([fit.learning, fit.forgetting]).reshape(2, -1))
            true.append(np.stack([change > 0, change < 0]).reshape(2, -1))
        told, true = np.hstack(told), np.hstack(true)
        firm = told >= FIRM
        rows.append(
            {
                "class": name,
                "firmly told of a change": firm.any(axis=0).mean(),
                "of those, claimed": told[firm].mean() if firm.any() else np.nan,
                "of those, right": true[firm].mean() if firm.any() else np.nan,
                "mean P(learnt)": told[0].mean(),
                "learnt": true[0].mean(),
                "bias of the last attribute's growth": np.mean(errors, axis=0)[-1],
            }
        )
        if np.any(gain):
            pairs = pd.DataFrame({"claimed": told[0], "true": true[0]})
            bins[name] = pairs.groupby(
                pd.cut(told[0], [-1, 0.05, 0.2, 0.5, 0.8, 0.95, 1]), observed=True
            ).agg(pairs=("true", "size"), claimed=("claimed", "mean"), true=("true", "mean"))
    show("A class of 28", pd.DataFrame(rows))
    show("P(learnt)", pd.concat(bins, names=["class", "bin"]).reset_index().astype({"bin": str}))


# The likelihood of a TDCM fit's own estimates, from its table of item probabilities.
_AT_ESTIMATES = (
    "{p <- sapply(1:ncol(w), function(j) {own <- m$probitem[m$probitem$itemno == j, ];"
    " a <- m$attribute.patt.splitted[, m$q.matrix[j, ] == 1, drop = FALSE];"
    ' own$prob[match(paste0("A", apply(a, 1, paste, collapse = "")), own$skillcomb)]});'
    " sum(log(exp(w %*% t(log(p)) + (1 - w) %*% t(log(1 - p))) %*% m$attribute.patt$class.prob))}"
)


def speed(_):
    """TDCM's model from one start, and a long study."""
    rows = []
    with Peer() as peer:
        for name in ("growth", "trial"):
            table, q = (
                pd.read_csv(DATA / name / "responses.csv"),
                pd.read_csv(DATA / name / "q.csv"),
            )
            wide = table.pivot(index="id", columns="time", values=list(q["item"]))
            peer.give(
                w=pd.DataFrame(wide.sort_index(axis=1, level=1, sort_remaining=False).to_numpy()),
                q=q.iloc[:, 1:],
            )
            theirs = peer.seconds("m <- TDCM::tdcm(w, q, 2, progress = FALSE)")
            options = {"id": "id", "occasion": "time", "transitions": "free", "starts": 1}
            ours, fit = timed(lambda: cd.fit(table, q, "lcdm", **options))  # noqa: B023
            # TDCM stops once no parameter moves by this much.
            alike, early = timed(lambda: cd.fit(table, q, "lcdm", tolerance=1e-4, **options))  # noqa: B023
            rows.append(
                {
                    "data": name,
                    "parameters": fit.n_params,
                    "TDCM's": peer.value("m$Npars"),
                    "log-likelihood": fit.loglik,
                    "TDCM reports": peer.value("m$loglike"),
                    "at TDCM's estimates": peer.value(_AT_ESTIMATES),
                    "seconds": ours,
                    "ratio": theirs / ours,
                    "with its tolerance": theirs / alike,
                    "which loses": fit.loglik - early.loglik,
                }
            )
    show("Beside TDCM", pd.DataFrame(rows))
    rows, q = [], q_matrix(5, 25)
    print(fit.growth.round(3))  # which also compiles the sampler before it is timed
    for occasions in (2, 5, 10):
        rng = np.random.default_rng(4)
        table = answers(rng, q, *population(rng, 5000, 5, gain=0.2, loss=0.05, occasions=occasions))
        options = {"id": "id", "occasion": "time", "transitions": "attribute"}
        seconds, fit = timed(lambda: cd.fit(table, q, **options))  # noqa: B023
        with_growth, _ = timed(lambda: cd.fit(table, q, **options).growth)  # noqa: B023
        rows.append({"occasions": occasions, "fit": seconds, "fit and growth": with_growth})
    show("Seconds for 5,000 persons, 5 attributes and 25 items", pd.DataFrame(rows))


PARTS = {"slopes": slopes, "schools": schools, "growth": growth, "class": a_class, "speed": speed}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--replications", type=int, default=100)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    for part in arguments.parts:
        PARTS[part](arguments.replications)
