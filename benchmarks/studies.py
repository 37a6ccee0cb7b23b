"""The whole sen-cohen study, beside GDINA on a sample of its data sets; and a plan."""

import tempfile
from pathlib import Path

import numpy as np
import sen_cohen
from measuring import command, show, timed

import cogdiag as cd
from cogdiag.workflows.study import load_design

_PEER_NAMES = {"crum": "LLM", "dina": "DINA", "dino": "DINO", "lcdm": "GDINA"}


def peer_seconds_per_fit(peer, design):
    """GDINA's mean time over one data set of every condition."""
    seconds = []
    for condition in range(len(design.conditions)):
        data = design.data(condition, 0)
        peer.give(x=data.responses, q=data.q)
        models = ", ".join(f'"{_PEER_NAMES[m.name]}"' for m in data.calibration.model.item_models)
        seconds.append(peer.seconds(f"f <- GDINA(x, q, c({models}), verbose = 0)", repeat=False))
    return np.mean(seconds)


def run(peer):
    design = load_design("sen-cohen")
    theirs, rows = peer_seconds_per_fit(peer, design), []
    with tempfile.TemporaryDirectory() as folder:
        for workers in (1, 2):
            out = Path(folder, str(workers))
            seconds, megabytes = command("study", "sen-cohen", "-o", out, "--workers", workers)
            per_fit = seconds * workers / (100 * len(design.conditions))
            rows.append(
                {
                    "workers": workers,
                    "seconds": seconds,
                    "MB, all processes": megabytes,
                    "ms per fit and core": 1000 * per_fit,
                    "GDINA's": 1000 * theirs,
                    "times as fast per core": theirs / per_fit,
                }
            )
        show("cogdiag study sen-cohen", rows)
        print("", sen_cohen.tables(out), sep="\n")
    q = cd.random_q(items=30, attributes=4)
    targets = [
        ("dina", {"accuracy": 0.8}),
        ("gdina", {"accuracy": 0.7}),
        ("gdina", {"accuracy": 0.7, "plug_in": True}),
        ("gdina", {"rmse": 0.05}),
    ]
    plans = [(m, target, *timed(lambda m=m, t=target: cd.plan(q, m, **t))) for m, target in targets]
    rows = [{"model": m, "target": t, "N": plan.n, "seconds": s} for m, t, s, plan in plans]
    show("A plan for 30 items and K=4", rows)
