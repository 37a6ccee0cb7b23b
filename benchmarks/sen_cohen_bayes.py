"""Sen and Cohen's study with posterior means: the largest errors, and the sample sizes that do.

python benchmarks/sen_cohen_bayes.py FOLDER    # the studies go there, and resume from there
"""

import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
from measuring import show
from sen_cohen import PAPER_RMSE

import cogdiag as cd
from cogdiag.workflows.study import load_design

KINDS = ["intercept", "main", "e", "interaction"]
# The paper's items are all alike, which suits a prior that learns from them. These are not.
VARIED = {"intercept": [-1.8, -0.4], "main": [0.7, 1.9], "e": [2, 4], "interaction": [0, 0.48]}


def summary(folder, reps, sizes, **fixed):
    design = load_design("sen-cohen")
    factors = design.factors | {"n": [(n, {"n": n}) for n in sizes]}
    changed = replace(design, fixed=design.fixed | fixed, factors=factors)
    return cd.run_study(changed, folder, reps=reps).summary


def largest(table):
    for (model, kind), (_, paper) in PAPER_RMSE.items():
        row = table.loc[table.loc[table["model"] == model, f"{kind}_rmse"].idxmax()]
        yield {
            "Model": model,
            "Parameter": kind,
            "Paper": paper,
            "Posterior means": f"{row[f'{kind}_rmse']:.2f} ± {row[f'{kind}_rmse_se']:.2f}",
            "N": row["n"],
        }


def by_size(table):
    means = table.groupby("n")[[f"{kind}_rmse" for kind in KINDS] + ["probability_rmse"]].mean()
    return means.set_axis([*KINDS, "probabilities"], axis=1).round(3)


if __name__ == "__main__":
    folder, bayes = Path(sys.argv[1]), {"estimator": "bayes", "starts": 1}
    alike = pd.concat(
        [
            summary(folder / "smallest", 25, [50], **bayes),
            summary(folder / "others", 6, [100, 200, 500, 1000], **bayes),
        ],
        ignore_index=True,
    )
    show("Largest RMSE", list(largest(alike)))
    tables = {
        "The paper's items, posterior means": alike,
        "Varied items, posterior means": summary(
            folder / "varied", 6, [50, 100, 200, 500], effects=VARIED, **bayes
        ),
        "Varied items, maximum likelihood": summary(
            folder / "varied-ml", 6, [200, 500, 1000, 5000], effects=VARIED
        ),
    }
    for title, table in tables.items():
        show(title, by_size(table).reset_index())
