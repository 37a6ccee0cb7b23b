"""Compare with the Mplus output of chapter 9 of Rupp, Templin and Henson's Diagnostic Measurement.

    python benchmarks/mplus.py DCMbook/docs/files

The files are in github.com/jonathantemplin/DCMbook.
"""

import re
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import cogdiag as cd

EXAMPLES = {"ex9.2": "saturated", "ex9.4": "loglinear"}
FIGURES = {
    "loglik": "H0 Value",
    "n_params": "Number of Free Parameters",
    "aic": r"Akaike \(AIC\)",
    "bic": r"Bayesian \(BIC\)",
    "sabic": "Sample-Size Adjusted BIC",
}
PROFILES = np.array(list(product((0, 1), repeat=3)))  # Mplus's classes, in order


def printed_coefficients(output: str) -> pd.DataFrame:
    """Estimates and standard errors by item and attributes: L4_212 is item 4's for 1 and 2."""
    rows = {}
    for item, term, estimate, se in re.findall(r"^ +L(\d)_(\d+) +(\S+) +(\S+)", output, re.M):
        attributes = term[1:]
        if item in "456" and len(attributes) == 1:  # the syntax swaps these main effects' labels
            attributes = {"4": "12", "5": "13", "6": "23"}[item].replace(attributes, "")
        rows[item, attributes] = float(estimate), float(se)
    return pd.DataFrame(rows, ["estimate", "se"]).T


def compare(folder: Path, example: str, structure: str) -> None:
    """Print both programs' figures, and the largest differences."""
    output = (folder / f"{example}.out").read_text("latin-1")
    saved = np.loadtxt(folder / f"respondent_{example}.dat")
    q = pd.read_csv(folder / "ch9qmatrix.csv", index_col=0)
    fit = cd.fit(
        np.loadtxt(folder / "ch9data.dat")[:, :7], q, "lcdm", structure=structure, plug_in=True
    )
    print(f"\n{example}, {structure}")
    for name, label in FIGURES.items():
        print(name, re.findall(rf"{label} +(\S+)", output)[0], round(getattr(fit, name), 3))

    ours = fit.coefficients()
    ours.index = pd.MultiIndex.from_arrays(
        [ours.item, ours.term.str.replace(r"\D", "", regex=True)]
    )
    theirs = printed_coefficients(output).loc[ours.index]
    print(len(ours), "coefficients within", (ours.estimate - theirs.estimate).abs().max().round(4))
    print("standard errors over Mplus's", (ours.se / theirs.se).agg(["min", "max"]).round(2).values)

    print("entropy", re.findall(r"Entropy +(\S+)", output)[0], round(cd.accuracy(fit).entropy, 3))
    if structure == "loglinear":
        print(*re.findall(r"^ +(G_[12]\d+) +(\S+)", output, re.M))
        print(fit.calibration.structure_coefficients.round(3))
    print("mastery within", np.abs(fit.mastery.to_numpy() - saved[:, 7:15] @ PROFILES).max())
    modal = PROFILES[saved[:, 15].astype(int) - 1]
    print("same modal class", (fit.classify("map").to_numpy() == modal).all(axis=1).sum())


if __name__ == "__main__":
    for example, structure in EXAMPLES.items():
        compare(Path(sys.argv[1]), example, structure)
