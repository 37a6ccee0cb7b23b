"""Print Markdown tables that set a finished sen-cohen study beside Sen and Cohen (2021).

cogdiag study sen-cohen -o sen-cohen
python benchmarks/sen_cohen.py sen-cohen
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

import cogdiag as cd

# The smallest and the largest value over the conditions, from the text of the paper's results.
PAPER_RMSE = {
    ("C-RUM", "intercept"): (0.040, 0.759),
    ("C-RUM", "main"): (0.080, 1.210),
    ("DINA", "intercept"): (0.037, 0.628),
    ("DINA", "e"): (0.080, 1.067),
    ("DINO", "intercept"): (0.038, 0.688),
    ("DINO", "e"): (0.076, 0.934),
    ("Mixed", "intercept"): (0.041, 0.741),
    ("Mixed", "main"): (0.096, 1.206),
    ("Mixed", "e"): (0.078, 1.266),
    ("Mixed", "interaction"): (0.158, 1.569),
}
# The lowest, the mean and the highest share of profiles that were right.
PAPER_ACCURACY = {
    "C-RUM": (0.21640, 0.5282, 0.70344),
    "DINA": (0.47480, 0.6316, 0.80210),
    "DINO": (0.5100, 0.6635, 0.8827),
    "Mixed": (0.32820, 0.5754, 0.77456),
}
Rows = Iterator[Sequence[object]]


def extremes(summary: pd.DataFrame, largest: bool) -> Rows:
    more = ["Robust error", "Fits at a bound", "Estimates at a bound"] * largest
    yield ["Model", "Parameter", "Paper", "cogdiag", "Ratio", "N, items, K, base rate", *more]
    for (model, kind), ends in PAPER_RMSE.items():
        errors = summary.loc[summary["model"] == model, f"{kind}_rmse"]
        row = summary.loc[errors.idxmax() if largest else errors.idxmin()]
        paper, ours = ends[largest], row[f"{kind}_rmse"]
        where = ", ".join(str(row[name]) for name in ("n", "items", "attributes", "base_rate"))
        shares = [f"{row[name]:.0%}" for name in ("fits_at_bound", "estimates_at_bound")]
        measured = f"{ours:.3f} ± {row[f'{kind}_rmse_se']:.3f}"
        bounds = [row[f"{kind}_robust"], *shares] * largest
        yield [model, kind, paper, measured, f"{ours / paper:.2f}", where, *bounds]


def by_sample_size(summary: pd.DataFrame) -> Rows:
    kinds = ("intercept", "main", "e", "interaction")
    yield ["N", "Fits at a bound", *kinds, "RMSE of probabilities"]
    for n, mean in summary.groupby("n").mean(numeric_only=True).iterrows():
        pairs = (f"{mean[f'{kind}_rmse']:.2f} ({mean[f'{kind}_robust']:.2f})" for kind in kinds)
        yield [n, f"{mean['fits_at_bound']:.0%}", *pairs, mean["probability_rmse"]]


def accuracy_ranges(summary: pd.DataFrame) -> Rows:
    yield ["Model", "Paper: lowest", "mean", "highest", "cogdiag: lowest", "mean", "highest"]
    for model, paper in PAPER_ACCURACY.items():
        ours = summary.loc[summary["model"] == model, "profile_accuracy"]
        yield [model, *paper, *ours.agg(["min", "mean", "max"])]


def accuracy_by_length(summary: pd.DataFrame) -> Rows:
    yield ["Model", "K", *(f"{items} items" for items in sorted(set(summary["items"])))]
    for (model, attributes), rows in summary.groupby(["model", "attributes"]):
        means = rows.groupby("items")[["profile_accuracy", "profile_ceiling"]].mean().to_numpy()
        yield [model, attributes, *(f"{ours:.3f} ({ceiling:.3f})" for ours, ceiling in means)]


def markdown(caption: str, rows: Iterable[Sequence[object]]) -> str:
    header, *body = ([f"{x:.3f}" if isinstance(x, float) else str(x) for x in row] for row in rows)
    lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))
    return "\n".join([caption, "", *lines])


def tables(folder: str) -> str:
    study = cd.load_study(folder)
    summary = study.summary
    sections = {
        "**Smallest RMSE** over the conditions, with its Monte Carlo error.": extremes(
            summary, largest=False
        ),
        "**Largest RMSE** over the conditions.": extremes(summary, largest=True),
        "**RMSE (robust error) by sample size**, averaged over the other factors.": by_sample_size(
            summary
        ),
        "**Profile accuracy** over the conditions.": accuracy_ranges(summary),
        "**Profile accuracy (and with the true parameters) by test length**, averaged over sample "
        "sizes and base rates.": accuracy_by_length(summary),
    }
    return "\n\n".join([" ".join(study.notes), *(markdown(*each) for each in sections.items())])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="where `cogdiag study sen-cohen` wrote its results")
    print(tables(parser.parse_args().folder))
