"""Awkward shapes, each at its own size and with ten times the respondents."""

import numpy as np
import pandas as pd
from fits import AS_THE_PEER
from measuring import peak_megabytes, reset_peak, show, timed
from simulated import calibration, data_set, q_matrix

import cogdiag as cd


def mostly_missing(n):
    responses, q = data_set(n, 100, 4, "gdina", seed=3)
    kept = np.random.default_rng(0).random(responses.shape).argsort(axis=1) < 10
    return responses.where(kept), q


def wide_item(n):
    rng = np.random.default_rng(3)
    q = q_matrix(32, 8, rng)
    q.iloc[-1] = 1
    return calibration(q, "gdina", rng).simulate(n)[0], q


SHAPES = {
    "30 respondents": (30, lambda n: data_set(n, 20, 3, "gdina", seed=3), 1),
    "300 items": (1000, lambda n: data_set(n, 300, 5, "gdina", seed=3), 1),
    "90% missing": (3000, mostly_missing, 1),
    "an item on 8 attributes": (1000, wide_item, 1),
    "K=12": (1000, lambda n: data_set(n, 48, 12, "gdina", seed=3), 1),
    "50 groups": (5000, lambda n: data_set(n, 24, 3, "gdina", seed=3), 50),
}


def measure(peer, name, n, make, n_groups):
    row = {"shape": name, "N": n}
    for times in (1, 10):
        data = make(n * times)
        groups = np.arange(n * times) % n_groups + 1
        options = {"groups": groups} if n_groups > 1 else {}
        one_start, first = timed(lambda d=data, o=options: cd.fit(*d, **AS_THE_PEER, **o))
        default, _ = timed(lambda d=data, o=options: cd.fit(*d, **o))
        reset_peak()
        analysis, _ = timed(lambda d=data, o=options: cd.analyze(*d, **o))
        if times == 1:
            peer.give(x=data[0], q=data[1], g=pd.DataFrame(groups))
            theirs = peer.seconds(
                f"f <- GDINA(x, q, {'group = g[, 1], ' * (n_groups > 1)}verbose = 0)"
            )
            gain = first.loglik - peer.value("as.numeric(logLik(f))")
            row |= {
                "GDINA, s": theirs,
                "one start": theirs / one_start,
                "log-likelihood gain": gain,
            }
            row |= {"default": theirs / default, "analyze, s": analysis, "MB": peak_megabytes()}
            small = one_start, default, analysis
    names = "10 N: one start", "10 N: default", "10 N: analyze"
    growth = np.array([one_start, default, analysis]) / small
    return row | dict(zip(names, growth, strict=True)) | {"10 N: MB": peak_megabytes()}


def run(peer):
    rows = [measure(peer, name, *shape) for name, shape in SHAPES.items()]
    show("Awkward shapes (G-DINA): times as fast as GDINA, and growth in time at 10 N", rows)
