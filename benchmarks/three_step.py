"""The three-step method and plausible values: bias, coverage and level, and speed beside GDINA.

    python benchmarks/three_step.py [--reps 400] [--only errors|values|speed|record]

The simulated test has 15 items on three attributes, with guess and slip between 0.1 and 0.3. Each
attribute follows a logistic regression on a normal and a binary covariate, with residuals that
correlate 0.5. A2 depends on neither. One outcome depends on A1 and A3, and one on nothing. "record"
writes GDINA's values for tests/parity; it and "speed" need R (see peer.py).
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import show, timed
from peer import Peer
from scipy.special import expit, logit, ndtr, stdtr, stdtrit

import cogdiag as cd

ROWS = "100 010 001 " * 3 + "110 101 011 110 011 111"
Q = pd.DataFrame(
    [list(map(int, row)) for row in ROWS.split()],
    [f"i{j}" for j in range(1, 16)],
    ["A1", "A2", "A3"],
)
# Attributes x (intercept, ses, girl)
COEFFICIENTS = np.array([[0, 1, 0.5], [-0.5, 0, 0], [0.3, 1, -0.8]])
GUESS, SLIP = np.random.default_rng(0).uniform(0.1, 0.3, (2, len(Q)))
COVARIATES, OUTCOMES = ["ses", "girl"], ["grade", "noise", "track"]
QUICK = {"starts": 1, "threads": 1}
PARITY = Path(__file__).resolve().parents[1] / "tests" / "parity"


def people(n, rng, *, per_school=1, shift=0.0, decimals=15):
    """True profiles, and what else is known. Schools share half of ses and of the residuals."""
    school = np.arange(n) // per_school

    def normal(width=1):
        return (rng.normal(size=(n, width)) + rng.normal(size=(n, width))[school]) / np.sqrt(2)

    ses, girl = normal()[:, 0].round(decimals), rng.integers(0, 2, n)
    residuals = logit(ndtr((normal() + normal(3)) / np.sqrt(2)))
    held = np.column_stack([np.ones(n), ses, girl]) @ COEFFICIENTS.T + shift + residuals > 0
    known = {"ses": ses, "girl": girl, "school": school, "noise": normal()[:, 0]}
    known["grade"] = held @ [1, 0, 0.5] + normal()[:, 0]
    known["track"] = np.where(rng.random(n) < 0.3 + 0.3 * held[:, 0], "academic", "general")
    return held, pd.DataFrame(known)


def answers(held, rng):
    success = np.where((held[:, None] >= Q.to_numpy()).all(axis=2), 1 - SLIP, GUESS)
    return pd.DataFrame((rng.random(success.shape) < success).astype(int), columns=Q.index)


def true_differences():
    held, known = people(2_000_000, np.random.default_rng(1))
    values = [known["grade"], 0 * known["noise"], known["track"] == "academic"]
    return np.array([y[each].mean() - y[~each].mean() for y in values for each in held.T])


def sample(case, n, rng):
    """A fit, and the table of covariates and outcomes."""
    designed, options = case == "weights and clusters", {"plug_in": True}
    held, known = people(2 * n if designed else n, rng, per_school=40 if designed else 1)
    if designed:  # masters of A1 are sampled more often
        chance = 0.3 + 0.4 * held[:, 0]
        taken = rng.random(len(held)) < chance
        held, known = held[taken], known[taken].reset_index(drop=True)
        options |= {"weights": 1 / chance[taken], "clusters": known["school"]}
    responses = answers(held, rng)
    if case == "a calibration":  # made on half as many, of a weaker population
        earlier = answers(people(n // 2, rng, shift=-0.7)[0], rng)
        return cd.fit(earlier, Q, "dina", **QUICK).calibration.evaluate(responses), known
    if case == "30% missing, groups":
        responses = responses.mask(rng.random(responses.shape) < 0.3)
        options["groups"] = known["girl"]
    return cd.fit(responses, Q, "gdina" if case == "G-DINA" else "dina", **options, **QUICK), known


def judge(tables, estimate, truth):
    """The largest bias, and the ranges of coverage and of false rejections."""
    values, se, p, lower, upper = (
        np.array([table[name] for table in tables])
        for name in (estimate, "se", "p", "lower", "upper")
    )
    given = np.isfinite(se).sum(axis=0)
    covered = ((lower <= truth) & (truth <= upper)).sum(axis=0) / given
    rejected = ((p < 0.05).sum(axis=0) / given)[truth == 0]

    def span(shares):
        return f"{shares.mean():.1%} ({shares.min():.1%} to {shares.max():.1%})"

    return {
        "largest bias": np.abs(np.nanmean(values, axis=0) - truth).max(),
        "SE / SD": float(np.mean(np.nanmedian(se, axis=0) / np.nanstd(values, axis=0))),
        "coverage": span(covered),
        "rejects no effect": span(rejected),
        "no estimate": f"{np.isnan(se).mean():.1%}",
    }


CASES = [
    ("DINA", 1000, "joint"),
    ("G-DINA", 1000, "joint"),
    ("weights and clusters", 1000, "joint"),
    ("30% missing, groups", 1000, "joint"),
    ("a calibration", 1000, "joint"),
    ("DINA", 300, "joint"),
    ("DINA", 100, "joint"),
    ("DINA", 1000, "separate"),
]


def errors(reps, cases=CASES):
    regressions, outcomes, differences = [], [], true_differences()
    for case, n, method in cases:
        found = []
        for rep in range(reps):
            fit, known = sample(case, n, np.random.default_rng([n, rep]))
            found.append(cd.three_step(fit, known[COVARIATES], known[OUTCOMES], method=method))
        label = {"case": case, "N": n, "method": method}
        tables = [each.regression for each in found]
        regressions.append(label | judge(tables, "estimate", COEFFICIENTS.ravel()))
        tables = [each.outcomes.query("category != 'general'") for each in found]  # a mirror image
        outcomes.append(label | judge(tables, "difference", differences))
    show(f"Nine coefficients, three of them zero; {reps} replications", regressions)
    show(f"Nine differences in outcomes, three of them zero; {reps} replications", outcomes)


def logistic(design, held):
    """An ordinary logistic regression: its coefficients and their variances."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(8):
        p = expit(design @ coefficients)
        covariance = np.linalg.inv((design.T * p * (1 - p)) @ design)
        coefficients += covariance @ design.T @ (held - p)
    return coefficients, covariance.diagonal()


def by_rubins_rules(sets, known):
    design = np.column_stack([np.ones(len(known)), known[COVARIATES]])
    each = np.array([[logistic(design, held) for held in one.to_numpy().T] for one in sets])
    estimates, variances = (each[:, :, at].reshape(len(sets), -1) for at in (0, 1))
    between = (1 + 1 / len(sets)) * estimates.var(axis=0, ddof=1)
    mean, se = estimates.mean(axis=0), np.sqrt(variances.mean(axis=0) + between)
    df = (len(sets) - 1) * (se**2 / between) ** 2
    margin = stdtrit(df, 0.975) * se
    ends = {"lower": mean - margin, "upper": mean + margin}
    return {"estimate": mean, "se": se, "p": 2 * stdtr(df, -np.abs(mean) / se), **ends}


def values(reps):
    rows = []
    for conditioned, count in ((True, reps // 4), (False, reps // 16)):  # the sampler takes longer
        tables = []
        for rep in range(count):
            rng = np.random.default_rng([1000, rep])
            held, known = people(1000, rng, decimals=0)  # few distinct values sample quicker
            covariates = known[COVARIATES] if conditioned else None
            fit = cd.fit(answers(held, rng), Q, "dina", covariates=covariates, **QUICK)
            tables.append(by_rubins_rules(cd.plausible_values(fit).sets, known))
        label = {"covariates in the fit": conditioned, "replications": count}
        rows.append(label | judge(tables, "estimate", COEFFICIENTS.ravel()))
    show("The same nine coefficients from 20 plausible values, N = 1,000", rows)


def give(peer, responses, q, known, model):
    peer.give(x=responses, q=q, z=known[[*COVARIATES, "grade"]], track=known[["track"]])
    peer.value(
        f'z <- as.data.frame(z); f <- GDINA(x, q, "{model}", verbose = 0, '
        "control = list(conv.crit = 1e-8, maxitr = 20000))"
    )


def speed(_):
    """From a fit to the tables. GDINA needs a call for each attribute's own outcome means."""
    rows = []
    with Peer() as peer:
        for n in (1_000, 10_000):
            held, known = people(n, rng := np.random.default_rng(n))
            responses = answers(held, rng)
            give(peer, responses, Q, known, "DINA")
            distal = 'for (k in 1:3) ThreeStepDistal(f, z$grade, attribute = k, method = "BCH")'
            jobs = {
                "covariates": ("ThreeStepCov(f, ~ ses + girl, z)", (known[COVARIATES], None)),
                "an outcome": (distal, (None, known["grade"])),
            }
            for job, (code, arguments) in jobs.items():
                theirs = peer.seconds(code)
                row = {"N": n, "job": job, "GDINA, ms": 1000 * theirs}
                for method in ("joint", "separate"):
                    ours, _ = timed(
                        lambda fit, a=arguments, m=method: cd.three_step(fit, *a, method=m),
                        lambda x=responses: [cd.fit(x, Q, "dina", **QUICK)],
                    )
                    row |= {f"{method}, ms": 1000 * ours, f"{method}, times": theirs / ours}
                rows.append(row)
    show("Speed", rows)


def record(_):
    """GDINA's estimates for the responses of tests/parity, with simulated variables beside them."""
    responses, q = pd.read_csv(PARITY / "simulated-responses.csv"), pd.read_csv(PARITY / "q.csv")
    q, rng = q.set_index(q.columns[0]), np.random.default_rng(0)
    responses = responses[q.index]
    scores = responses.to_numpy() @ q.to_numpy()
    standard = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    noisy = 0.5 * standard[:, [0, 1, 2, 0]] + rng.normal(size=(len(scores), 4))
    known = pd.DataFrame({"ses": noisy[:, 0].round(2), "girl": (noisy[:, 1] > 0).astype(int)})
    known["grade"] = noisy[:, 2].round(2)
    known["track"] = np.array(["a", "b", "c"])[np.digitize(noisy[:, 3], [-0.5, 0.5])]
    known.to_csv(PARITY / "simulated-variables.csv", index=False)
    with Peer() as peer:
        give(peer, responses, q, known, "DINA")
        peer.value("r <- ThreeStepCov(f, ~ ses + girl, z)$results")
        found = {"coefficients": [], "grade": [], "track": []}
        for k in range(1, q.shape[1] + 1):
            found["coefficients"].append(
                [peer.value(f"r[[{k}]]$corrected$coefficients[{at}]") for at in (1, 2, 3)]
            )
            for name, outcome, count in (("grade", "z$grade", 2), ("track", "factor(track)", 6)):
                peer.value(f'd <- ThreeStepDistal(f, {outcome}, attribute = {k}, method = "BCH")')
                found[name].append(
                    [peer.value(f"d$results$BCH$state_fitted[{at + 1}]") for at in range(count)]
                )
    (PARITY / "peer-three-step.json").write_text(json.dumps(found) + "\n", "utf-8")


PARTS = {part.__name__: part for part in (errors, values, speed, record)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, default=400)
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    for name in [arguments.only] if arguments.only else ["errors", "values", "speed"]:
        PARTS[name](arguments.reps)
