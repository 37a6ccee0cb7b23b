"""Are assembled forms and adaptive tests as accurate as they say? Simulated banks; no timing.

python benchmarks/bank_honesty.py [--banks 6]

Each bank is calibrated on a finite sample, and then judged on new respondents from the truth.
"""

import argparse
import warnings
from zlib import crc32

import numpy as np
import pandas as pd
from measuring import show
from populations import AWKWARD, USUAL, Population

import cogdiag as cd

N_NEW, LENGTH, CERTAINTY = 4_000, 12, 0.95
# Population, attributes, items, the size of the calibration's sample, and if it is a plug-in.
CONDITIONS = [
    *[("usual", 4, 100, n, False) for n in (30, 100, 300, 1000)],
    ("usual", 6, 120, 300, False),
    ("weak items", 4, 100, 300, False),
    ("usual", 4, 100, 100, True),
]


def judge(calibration, x, profiles):
    """What each kind of test says of itself before it is given, and what is so."""
    form = cd.assemble(calibration, LENGTH)
    right = (calibration.evaluate(x[form.items]).classify("map") == profiles).all(axis=1)
    given = {"responses": x, "profiles": profiles}
    ends = cd.simulate_adaptive(calibration, 40, certainty=CERTAINTY, **given).respondents
    stopped = ends[ends["certainty"] >= CERTAINTY]
    tried = cd.simulate_adaptive(calibration, LENGTH)
    return {
        "form says": form.accuracy,
        "form SE": form.accuracy_se,
        "form gets": right.mean(),
        "adaptive says": tried.accuracy,
        "adaptive SE": tried.accuracy_se,
        "adaptive gets": cd.simulate_adaptive(calibration, LENGTH, **given).accuracy,
        "stop says": stopped["certainty"].mean(),
        "stop gets": stopped["right"].mean(),
        "items": ends["length"].mean(),
    }


def replicate(name, n_attributes, n_items, n, plug_in, number):
    rng = np.random.default_rng([crc32(name.encode()), n_attributes, n, number])
    population = Population(AWKWARD.get(name, USUAL), n_items, n_attributes, rng)
    fit = cd.fit(population.draw(n)[0], population.q, plug_in=plug_in, starts=1, threads=1)
    return judge(fit.calibration, *population.draw(N_NEW))


def summary(rows):
    """Each gap is what a test says less what it gets, with its standard error over the banks."""
    table, found = pd.DataFrame(rows), {}
    for kind in ("form", "adaptive", "stop"):
        gap = table[f"{kind} says"] - (gets := table[f"{kind} gets"])
        found[f"{kind} gets"] = f"{gets.mean():.3f}"
        found[f"{kind} gap"] = f"{gap.mean():+.3f} ({gap.sem():.3f})"
        if kind != "stop":
            errors = np.hypot(table[f"{kind} SE"], np.sqrt(gets * (1 - gets) / N_NEW))
            found[f"{kind} in .02, 2 SE"] = ", ".join(
                str((gap.abs() <= limit).sum()) for limit in (0.02, 2 * errors)
            )
    return found | {"stop, lowest": f"{gets.min():.3f}", "items": table["items"].mean()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--banks", type=int, default=6, help="for each condition")
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    banks, table = parser.parse_args().banks, []
    for condition in CONDITIONS:
        labels = dict(zip(["population", "K", "bank", "N", "plug-in"], condition, strict=True))
        table.append(labels | summary([replicate(*condition, number) for number in range(banks)]))
    show("What a test says of itself, and what it gets", table)
