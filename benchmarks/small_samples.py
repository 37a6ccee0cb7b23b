"""What prior="auto" and the nonparametric classifiers give in small samples. No timing.

python benchmarks/small_samples.py FOLDER    # the studies go there, and resume from there
"""

import sys
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import public_data, show

import cogdiag as cd

DESIGN = tomllib.loads(Path(__file__).with_name("prior.toml").read_text("utf-8"))
MEASURES = {"probability_rmse": "RMSE", "profile_accuracy": "accuracy"}
ESTIMATORS = {
    "auto": {"prior": "auto"},
    "monotone": {},
    "unconstrained": {"monotone": False, "starts": 1},
}


def variant(fixed=None, **factors):
    return DESIGN | {
        "fixed": DESIGN["fixed"] | (fixed or {}),
        "factors": DESIGN["factors"] | factors,
    }


def summary(design, folder):
    table = cd.run_study(design, folder).summary
    assert not table.failed.any()
    return table.assign(n=table.n.astype(int))


def figures(values):
    return " / ".join(f"{value:.3f}".lstrip("0") for value in values)


def against_twice_the_sample(table, keys):
    """Per N: auto, then monotone and unconstrained at N, then both at 2 N."""
    means = table.groupby([*keys, "n", "analysis"], observed=True, sort=False)[
        list(MEASURES)
    ].mean()
    for *cell, n in means.index.droplevel("analysis").unique():
        row = dict(zip(keys, cell, strict=True)) | {"N": n}
        for measure, title in MEASURES.items():
            values = means[measure]
            row[f"{title}, auto"] = figures([values[(*cell, n, "auto")]])
            for times, label in ((1, "ML"), (2, "ML at 2 N")):
                found = [
                    values.get((*cell, times * n, name)) for name in ("unconstrained", "monotone")
                ]
                row[f"{title}, {label}"] = "" if None in found else figures(found)
        yield row


def held_out(name):
    """Mean log-likelihood per respondent who was not in the calibration sample."""
    responses, q = public_data(name)
    for n in (50, 100, 200, 400):
        logliks = []
        for seed in range(30):
            order = np.random.default_rng([seed, n]).permutation(len(responses))
            seen, unseen = responses.iloc[order[:n]], responses.iloc[order[n:]]
            fits = {key: cd.fit(seen, q, **options) for key, options in ESTIMATORS.items()}
            logliks.append(
                {key: f.estimates.evaluate(unseen).loglik / len(unseen) for key, f in fits.items()}
            )
        yield {"data": name, "N": n} | pd.DataFrame(logliks).mean().map("{:.2f}".format).to_dict()


def which_method(folder):
    quality = {
        "mixed": {key: DESIGN["fixed"][key] for key in ("guess", "slip")},
        "high": {"guess": [0.02, 0.15], "slip": [0.02, 0.15]},
    }
    methods = {name: {"estimator": name} for name in ("auto", "monotone", "conjunctive", "general")}
    design = variant(
        n=[5, 10, 25, 50, 200], model=["dina", "gdina"], quality=quality, analysis=methods
    )
    table = summary(design | {"fixed": {"base_rate": [0.3, 0.7]}, "replications": 50}, folder)
    means = table.pivot_table(
        "profile_accuracy", ["quality", "model", "n"], "analysis", observed=True
    )
    return means.map(lambda value: figures([value])).reset_index()


def main(folder):
    table = summary(DESIGN, folder / "prior")
    table["models"] = np.where(table.model == "dina", "DINA", "G-DINA, LLM")
    show("Averages (ML: unconstrained / monotone)", against_twice_the_sample(table, ["models"]))
    show("Every cell", against_twice_the_sample(table, ["model", "attributes", "items"]))
    easy = variant({"guess": [0.7, 0.85], "slip": [0.01, 0.05]}, n=[100, 1000], items=[24])
    table = summary(easy | {"replications": 30}, folder / "easy")
    show("Very easy items", against_twice_the_sample(table, ["model"]))
    show("Held-out log-likelihood, G-DINA", [*held_out("ecpe"), *held_out("fraction")])
    show("Profile accuracy by method", which_method(folder / "methods"))


if __name__ == "__main__":
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    main(Path(sys.argv[1]))
