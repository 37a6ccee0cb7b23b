"""Time and memory with many attributes, and on sparse logs. Use a quiet machine.

python benchmarks/many_attributes_scale.py [growth] [log] [--assistments FOLDER]

FOLDER has item.csv, train.csv, valid.csv and test.csv of EduData's split of ASSISTments 2009-10.
"""

import argparse
import tempfile
import warnings
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from measuring import command, show
from populations import USUAL, Population
from scipy.special import expit

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.diagnostics.attributewise.held_out import auc

SIZES = [(20, 2000), (50, 2000), (200, 2000), (1000, 400), (50, 200), (50, 8000)]
# Chosen on the validation part: the item model, a general skill's levels, and the most sweeps.
ASSISTMENTS = {"default": ("gdina", 0, 10_000), "tuned": ("llm", 2, 100), "best": ("gdm", 4, 400)}


def growth():
    for n_attributes, n in SIZES:
        population = Population(USUAL, 3 * n_attributes, n_attributes, np.random.default_rng(n))
        x, profiles = population.draw(n)
        began, fit = perf_counter(), cd.fit(x, population.q)
        right, kept = (fit.classify() == profiles).to_numpy().mean(), fit.posterior.kept
        yield {
            "K": n_attributes,
            "N": n,
            "seconds": perf_counter() - began,
            "sweeps": kept.n_sweeps,
            "Monte Carlo error": kept.mastery_error,
            "right": right,
            "claimed": cd.accuracy(fit).attributes.mean(),
        }


def write_log(folder, n, n_items=50_000, n_attributes=1000):
    """Each person answers five items on each of ten skills. A fifth of the items need two."""
    rng, per_skill = np.random.default_rng(0), n_items // n_attributes
    first = np.arange(n_items) // per_skill
    second = np.where(np.arange(n_items) % 5, first, (first + 1) % n_attributes)
    skills = (rng.integers(n_attributes, size=(n, 1)) + np.arange(10)) % n_attributes
    within = (rng.integers(per_skill, size=(n, 10, 1)) + np.arange(5)) % per_skill
    items = (skills[..., None] * per_skill + within).reshape(n, 50)
    held = rng.logistic(size=(n, 11)) < 1.5 * rng.standard_normal((n, 1))
    own = np.arange(10).repeat(5)
    able = held[:, own] & (held[:, own + 1] | (first == second)[items])
    right = rng.random(items.shape) < expit(rng.normal(-1.5, 0.5, n_items)[items] + 3 * able)
    log = {
        "id": np.arange(n).repeat(50),
        "item": items.ravel(),
        "score": right.ravel().view(np.int8),
    }
    pd.DataFrame(log).to_parquet(folder / "log.parquet")
    needs = [f"s{a}" if a == b else f"s{a};s{b}" for a, b in zip(first, second, strict=True)]
    pd.DataFrame({"item": range(n_items), "skills": needs}).to_csv(folder / "q.csv", index=False)


def log():
    for n in (20_000, 200_000):
        with tempfile.TemporaryDirectory() as name:
            write_log(folder := Path(name), n)
            files = folder / "log.parquet", folder / "q.csv"
            outputs = "--save", folder / "model.json", "--mastery", folder / "mastery.csv"
            seconds, megabytes = command("fit", *files, *outputs)
        yield {"responses": f"{50 * n:,}", "seconds": seconds, "peak MB": megabytes}


def assistments(folder):
    parts = {name: pd.read_csv(folder / f"{name}.csv") for name in ("train", "valid", "test")}
    q = as_qmatrix(folder / "item.csv").to_frame()
    for name, (model, levels, sweeps) in ASSISTMENTS.items():
        options = {"levels": {"general": levels}} if levels else {}
        began, own = (perf_counter(), process_time()), q.assign(general=1) if levels else q
        fit = cd.fit(parts["train"], own, model, max_iterations=sweeps, **options)
        row = {"fit": name}
        for part in ("valid", "test"):
            right, predicted = parts[part]["score"].to_numpy() == 1, fit.predict(parts[part])
            row[f"{part} AUC"] = f"{auc(right, predicted.to_numpy(), np.ones(len(right))):.4f}"
        row |= {"seconds": perf_counter() - began[0], "CPU s": process_time() - began[1]}
        yield row | {"Monte Carlo error": fit.posterior.kept.mastery_error}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help="growth, log")
    parser.add_argument("--assistments", type=Path)
    given = parser.parse_args()
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    cd.fit(np.eye(20), np.eye(20), max_iterations=1)  # which compiles the engine
    for part in given.parts:
        show(part, list({"growth": growth, "log": log}[part]()))
    if given.assistments:
        show("ASSISTments", list(assistments(given.assistments)))
