"""Fits beside GDINA's: the whole public call, from data frames, after compilation."""

import sys
from itertools import product

import pandas as pd
from measuring import SHARED, geometric_mean, public_data, show, timed
from simulated import SIX_MODELS, data_set

import cogdiag as cd

AS_THE_PEER = {"monotone": False, "starts": 1, "threads": 1, "tolerance": 1e-4}
SIZES = [(100, 15, 3), (500, 24, 4), (1000, 30, 5), (5000, 36, 3), (20_000, 36, 5)]


def cases():
    rows = pd.read_csv(SHARED / "reference" / "peer-fits.csv").query(
        "not monotone and q != 'q15.csv'"
    )
    for row in rows.itertuples():
        yield (
            f"{row.data} {row.q[:-4]}".removesuffix(" q"),
            row.model,
            *public_data(row.data, row.q),
        )
    for size, model in product(SIZES, SIX_MODELS):
        yield "simulated {} x {}, K={}".format(*size), model, *data_set(*size, model, seed=7)


def measure(peer, name, model, responses, q):
    peer.give(x=responses, q=q)
    call = f'f <- GDINA(x, q, "{model.upper()}", verbose = 0'
    theirs, their_loglik = peer.seconds(f"{call})"), peer.value("as.numeric(logLik(f))")
    one_start, first = timed(lambda: cd.fit(responses, q, model, **AS_THE_PEER))
    default, best = timed(lambda: cd.fit(responses, q, model))
    row = {
        "data": name,
        "model": model,
        "GDINA, s": theirs,
        "one start, ms": 1000 * one_start,
        "one start": theirs / one_start,
        "default": theirs / default,
        "default, GDINA monotone": float("nan"),
        "log-likelihood gain, one start": first.loglik - their_loglik,
        "gain, default starts": cd.fit(responses, q, model, monotone=False).loglik - their_loglik,
        "gain, monotone": float("nan"),
    }
    if model == "gdina":
        row["default, GDINA monotone"] = peer.seconds(f"{call}, mono.constraint = TRUE)") / default
        row["gain, monotone"] = best.loglik - peer.value("as.numeric(logLik(f))")
    print(name, model, file=sys.stderr)
    return row


def run(peer):
    table = pd.DataFrame(measure(peer, *case) for case in cases())
    show("Fits: times as fast as GDINA", table)
    ratios = ["one start", "default", "default, GDINA monotone"]
    gains = ["log-likelihood gain, one start", "gain, default starts", "gain, monotone"]
    summary = [
        {
            "comparison": ratio,
            "cases": table[ratio].count(),
            "geometric mean": geometric_mean(table[ratio]),
            "least": table[ratio].min(),
            "cases under 5x": (table[ratio] < 5).sum(),
            "least gain": table[gain].min(),
            "cases 0.01 below": (table[gain] < -0.01).sum(),
        }
        for ratio, gain in zip(ratios, gains, strict=True)
    ]
    show("Fits: summary", summary)
