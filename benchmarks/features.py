"""Every public function and command, on ECPE and on a large simulated test, beside the peers."""

import tempfile
from dataclasses import replace
from math import nan
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import command, peak_megabytes, public_data, reset_peak, show, timed
from simulated import SIX_MODELS, data_set

import cogdiag as cd

PEER_FITS = (
    'f <- GDINA(x, q, verbose = 0); d <- GDINA(x, q, "DINA", verbose = 0); '
    "cf <- CDM::gdina(x, q, calc.se = FALSE, progress = FALSE, reduced.skillspace = FALSE)"
)
PEER_MIX = "GDINA(x, q, s$selected.model$models, verbose = 0)"
PEER_STUDY = (
    f"all <- lapply(c{tuple(map(str.upper, SIX_MODELS))}, "
    "function(m) GDINA(x, q, m, verbose = 0)); "
    f"Qval(all[[1]]); s <- modelcomp(all[[1]]); all[[7]] <- {PEER_MIX}; "
    "for (m in all) { modelfit(m); itemfit(m); CA(m); personparm(m) }; "
    'extract(all[[7]], "catprob.se")'
)


def tabled(result, *tables):
    """Build tables that are made on first use, so that they are timed too."""
    return [getattr(result, name) for name in tables]


def statistics(responses, q, groups):
    """Name, our call on fresh G-DINA and DINA fits, and the peer's call."""
    yield (
        "`mastery`, `classify`",
        lambda f, d: (f.mastery, f.classify("map")),
        'personparm(f, "mp"); personparm(f, "MAP")',
    )
    yield (
        "`standard_errors`",
        lambda f, d: cd.standard_errors(f).items,
        'extract(f, "catprob.se", SE.type = 3)',
    )
    yield (
        "... items",
        lambda f, d: cd.standard_errors(f, "items").items,
        'extract(f, "catprob.se", SE.type = 2)',
    )
    yield (
        "... bootstrap, 10",
        lambda f, d: cd.standard_errors(f, "bootstrap", replicates=10),
        "bootSE(f, bootsample = 10)",
    )
    yield (
        "`coefficients`",
        lambda f, d: f.coefficients(),
        'coef(f, "delta", withSE = TRUE, SE.type = 3)',
    )
    yield "`absolute_fit`", lambda f, d: cd.absolute_fit(f), "modelfit(f)"
    yield "`residuals`", lambda f, d: tabled(cd.residuals(f), "summary", "items"), "itemfit(f)"
    yield "`accuracy`", lambda f, d: tabled(cd.accuracy(f), "attributes"), "CA(f)"
    yield "`item_fit`", lambda f, d: cd.item_fit(f).table, "IRT.RMSD(cf)"
    yield "`validate_q`", lambda f, d: cd.validate_q(f, "pvaf").suggested, "Qval(f)"
    yield "... Wald", lambda f, d: cd.validate_q(f, "wald").suggested, 'Qval(f, method = "wald")'
    yield (
        "... iterative",
        lambda f, d: cd.validate_q(f, "iterative").suggested,
        'Qval(f, iter = "test")',
    )
    yield (
        "`select_item_models`, refit",
        lambda f, d: cd.select_item_models(f),
        f"s <- modelcomp(f); {PEER_MIX}",
    )
    yield "`compare`, `lr_test`", lambda f, d: (cd.compare(f, d), cd.lr_test(d, f)), "anova(f, d)"
    yield "`check_q`", lambda f, d: cd.check_q(q, "dina").findings, "din_identifiability(q)"
    yield "`dif`", lambda f, d: cd.dif(responses, q, groups), "GDINA::dif(x, q, g[, 1])"
    yield (
        "`classify_nonparametric`",
        lambda f, d: cd.classify_nonparametric(responses, q, "conjunctive").profiles,
        'din.deterministic(x, q, method = "hamming", progress = FALSE)',
    )
    yield (
        "`simulate`",
        lambda f, d: cd.simulate(q, f.n, "dina"),
        'simGDINA(nrow(x), q, matrix(0.2, nrow(q), 2), model = "DINA")',
    )
    yield "`analyze`, steps 1-8", lambda f, d: cd.analyze(responses, q), PEER_STUDY
    yield "`agreement`", cd.agreement, None
    yield "`person_fit`", lambda f, d: cd.person_fit(f).table, None
    yield (
        "`compare_groups`, with its fit",
        lambda f, d: cd.compare_groups(cd.fit(responses, q, groups=groups)),
        None,
    )
    yield '`fit`, prior="auto"', lambda f, d: cd.fit(responses, q, prior="auto"), None
    yield "`random_q`", lambda f, d: cd.random_q(items=len(q), attributes=q.shape[1]), None


def outputs(responses, q, folder):
    analysis = cd.analyze(responses, q)
    yield (
        "`save`, `load`",
        lambda f, d: (f.calibration.save(folder / "m.json"), cd.load(folder / "m.json")),
        None,
    )
    yield (
        "`write_analysis`, all plots",
        lambda f, d: cd.write_analysis(analysis, folder / "out"),
        None,
    )
    yield "`write_feedback`", lambda f, d: cd.write_feedback(f, folder / "feedback.html"), None


def functions(peer, responses, q, groups, folder):
    peer.give(x=responses, q=q, g=pd.DataFrame(groups))
    peer.seconds(PEER_FITS, repeat=False)
    fits = [
        cd.fit(responses, q, model, monotone=False, plug_in=True) for model in ("gdina", "dina")
    ]
    for name, ours, theirs in (*statistics(responses, q, groups), *outputs(responses, q, folder)):
        reset_peak()
        seconds, _ = timed(ours, lambda: [replace(fit) for fit in fits])  # without cached results
        row = {"call": name, "ms": 1000 * seconds, "MB": peak_megabytes()}
        peer_seconds, megabytes = peer.seconds_and_megabytes(theirs) if theirs else (nan, nan)
        yield row | {
            "peer, ms": 1000 * peer_seconds,
            "peer, MB": megabytes,
            "times as fast": peer_seconds / seconds,
        }


def commands(responses, q, groups, folder):
    x, q_file, out = folder / "x.csv", folder / "q.csv", folder / "out"
    responses.assign(group=groups).to_csv(x, index=False)
    q.to_csv(q_file)
    for words in (
        ["fit", x, q_file, "--save", folder / "m.json"],
        ["score", folder / "m.json", x, "-o", folder / "scored.csv"],
        ["classify", x, q_file, "-o", folder / "classified.csv"],
        ["dif", x, q_file, "--groups", "group"],
        ["simulate", q_file, "-n", len(responses), "-o", folder / "simulated"],
        ["plan", q_file],
        ["analyze", x, q_file, "-o", out],
        ["demo", "-o", folder / "demo"],
    ):
        seconds, megabytes = command(*words)
        yield {"call": f"`cogdiag {words[0]}`", "ms": 1000 * seconds, "MB": megabytes}


def run(peer):
    inputs = {
        "ECPE": public_data("ecpe"),
        "simulated 20,000 x 40, K=5": data_set(20_000, 40, 5, "gdina", seed=11),
    }
    for name, (responses, q) in inputs.items():
        data = responses, q, np.arange(len(responses)) % 2 + 1
        with tempfile.TemporaryDirectory() as folder:
            show(
                f"Features on {name}",
                [*functions(peer, *data, Path(folder)), *commands(*data, Path(folder))],
            )
