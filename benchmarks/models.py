"""Structures, groups, weights, graded items and levels beside the peers, from one start."""

import numpy as np
import pandas as pd
from fits import AS_THE_PEER
from measuring import SHARED, public_data, show, timed

import cogdiag as cd

CHAIN = [("lexical", "cohesive"), ("cohesive", "morphosyntactic")]


def gdina(arguments):
    return f"f <- GDINA(x, q, {arguments}, verbose = 0)"


def cases():
    """Name, data, our options, the peer's call, and any further columns that it needs."""
    ecpe = public_data("ecpe")
    yield "hierarchy", ecpe, {"hierarchy": CHAIN}, gdina("att.str = list(c(3, 2), c(2, 1))"), {}
    for name in ("independent", "loglinear"):
        yield name, ecpe, {"structure": name}, gdina(f'att.dist = "{name}"'), {}
    for name in ("Rasch", "1PL", "2PL"):
        call = gdina(f'att.dist = "higher.order", higher.order = list(model = "{name}")')
        yield f"higher-order {name}", ecpe, {"structure": name}, call, {}
    timss = pd.read_csv(SHARED / "data" / "timss11" / "responses.csv")
    columns = {"g": timss[["female"]] + 1, "w": timss[["TOTWGT"]] / timss.TOTWGT.mean()}
    data = public_data("timss11", "q3.csv")
    yield "two groups", data, {"groups": timss.female}, gdina("group = g[, 1]"), columns
    call = (
        "f <- CDM::gdina(x, q, weights = w[, 1], reduced.skillspace = FALSE, calc.se = FALSE, "
        "progress = FALSE)"
    )
    yield "weights (CDM)", data, {"weights": timss.TOTWGT}, call, columns
    responses, q = public_data("graded")
    numbered = q.reset_index().assign(item=pd.factorize(q.index)[0] + 1)
    call = "f <- GDINA(x, steps, sequential = TRUE, verbose = 0)"
    yield "graded items", (responses, q), {}, call, {"steps": numbered}
    responses, q = public_data("levels")
    yield "attributes with levels", (responses, q), {}, gdina('"GDINA"'), {}
    for name, data, top in (("binary", ecpe, 1), ("three levels", (responses, np.sign(q)), 2)):
        call = (
            f"f <- CDM::gdm(x, theta.k = rep(list(0:{top}), ncol(q)), Qmatrix = q, "
            "irtmodel = '2PL', skillspace = 'full', centered.latent = FALSE, progress = FALSE)"
        )
        yield f"GDM, {name} (CDM)", data, {"model": "gdm", "levels": top + 1}, call, {}


def measure(peer, name, data, options, call, columns):
    peer.give(x=data[0], q=data[1], **columns)
    theirs, their_loglik = peer.seconds(call), peer.value("as.numeric(logLik(f))")
    ours, fit = timed(lambda: cd.fit(*data, **AS_THE_PEER, **options))
    default = cd.fit(*data, monotone=False, **options)
    return {
        "model": name,
        "peer, s": theirs,
        "times as fast": theirs / ours,
        "parameters": fit.n_params,
        "peer's": int(peer.value('attr(logLik(f), "df")')),
        "log-likelihood gain, one start": fit.loglik - their_loglik,
        "gain, default starts": default.loglik - their_loglik,
    }


def run(peer):
    show("Other models beside the peers", [measure(peer, *case) for case in cases()])
