"""What allowing for the uncertainty of the parameters costs: in a fit, and in scoring."""

import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from fits import cases
from measuring import command, geometric_mean, show, timed
from populations import USUAL, Population
from simulated import data_set

import cogdiag as cd


def beside_the_peer(peer):
    for name, model, responses, q in cases():
        peer.give(x=responses, q=q)
        theirs = peer.seconds(f'GDINA(x, q, "{model.upper()}", verbose = 0)')
        ours, _ = timed(lambda: cd.fit(responses, q, model).mastery)  # noqa: B023
        yield {"data": name, "model": model, "GDINA, s": theirs, "ours, s": ours}


def classes_of_thirty():
    for seed in range(40):
        population = Population(USUAL, 15, 4, np.random.default_rng([30, seed]))
        responses, began = population.draw(30)[0], perf_counter()
        fit, fitted = cd.fit(responses, population.q), perf_counter()
        fit.mastery  # noqa: B018
        yield {"fit": fitted - began, "mastery": perf_counter() - fitted}


def scoring(folder):
    for n_attributes, sizes in ((5, (30, 1000, 20_000)), (8, (1000,))):
        responses, q = data_set(1_000_000, 36, n_attributes, "gdina", seed=0)
        responses.to_csv(table := folder / "million.csv", index=False)
        for n in sizes:
            calibration, seconds = cd.fit(responses[:n], q).calibration, []
            for each in (calibration, calibration.plug_in):
                each.save(saved := folder / "model.json")
                seconds.append(command("score", saved, table, "-o", folder / "scored.csv")[0])
            yield {
                "K": n_attributes,
                "calibrated on": n,
                "draws": len(calibration.draws),
                "seconds": seconds[0],
                "plug-in": seconds[1],
                "ratio": seconds[0] / seconds[1],
            }


def run(peer):
    table = pd.DataFrame(beside_the_peer(peer))
    ratios = table["GDINA, s"] / table["ours, s"]
    show("The default fit with its mastery, beside GDINA's fit", table.assign(ratio=ratios))
    print(
        f"\nOver {len(ratios)} cases: {geometric_mean(ratios):.2f} times as fast (geometric mean); "
        f"least {ratios.min():.2f}; slower in {(ratios < 1).sum()}."
    )
    seconds = pd.DataFrame(classes_of_thirty()).assign(both=lambda each: each.sum(axis=1))
    show("A class of 30, in seconds", seconds.quantile([0.5, 0.9]).reset_index(names="quantile"))
    with tempfile.TemporaryDirectory() as name:
        show("`cogdiag score` on 1,000,000 x 36", list(scoring(Path(name))))
