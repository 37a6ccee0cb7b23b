"""Start-up, a million respondents, and many attributes."""

import tempfile
import timeit
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import pandas as pd
from fits import AS_THE_PEER
from measuring import SHARED, command, peak_megabytes, public_data, show, timed
from simulated import data_set

import cogdiag as cd


def _fit_simulated(size, model, n_data_sets, n_runs, options):
    cd.fit(*data_set(100, 9, 3, model, seed=0), model, **options)
    seconds = []
    for seed in range(n_data_sets):
        call = partial(cd.fit, *data_set(*size, model, seed), model, **options)
        seconds.append(min(timeit.repeat(call, number=1, repeat=n_runs)))
    return fmean(seconds), peak_megabytes()


def fit_in_a_new_process(size, model, n_data_sets=1, n_runs=1, **options):
    """The mean over data sets of the best run's seconds, and the peak memory."""
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(_fit_simulated, (size, model, n_data_sets, n_runs, options))


def start_up(folder):
    ecpe = [SHARED / "data" / "ecpe" / name for name in ("responses.csv", "q.csv")]
    yield (
        "first `cogdiag fit` on ECPE, which compiles",
        *command("fit", *ecpe, NUMBA_CACHE_DIR=folder),
    )
    for name, words in (
        ("`cogdiag --help`", ["--help"]),
        ("`cogdiag fit` on ECPE", ["fit", *ecpe]),
        ("`cogdiag analyze` on ECPE, with its report", ["analyze", *ecpe, "-o", folder / "out"]),
    ):
        yield name, *min(command(*words) for _ in range(3))


def a_million(folder):
    for n in (100_000, 1_000_000):
        measured = fit_in_a_new_process((n, 36, 5), "gdina", n_data_sets=5, n_runs=3)
        yield f"default G-DINA fit, {n:,} x 36, K=5", *measured
    responses, q = data_set(1_000_000, 36, 5, "gdina", seed=0)
    responses.to_csv(table := folder / "million.csv", index=False)
    q.to_csv(folder / "q.csv")
    saved = folder / "model.json"
    yield (
        "`cogdiag fit` on that CSV file",
        *command("fit", table, folder / "q.csv", "--save", saved),
    )
    yield (
        "`cogdiag score` on that file",
        *command("score", saved, table, "-o", folder / "scored.csv"),
    )
    seconds, frame = timed(lambda: pd.read_csv(table))
    yield "`pandas.read_csv` on that file", seconds, float("nan")
    calibration = cd.load(saved)

    def score():
        scored = calibration.evaluate(frame)
        return scored.mastery, scored.classify()

    yield "`evaluate`, `mastery` and `classify` on that frame", timed(score)[0], float("nan")


def many_attributes(peer):
    responses, q = public_data("timss07", "q15.csv")
    peer.give(x=responses, q=q)
    ours, fit = timed(lambda: cd.fit(responses, q, "dina", **AS_THE_PEER))
    theirs = peer.seconds_and_megabytes('f <- GDINA(x, q, "DINA", verbose = 0)')
    gain = fit.loglik - peer.value("as.numeric(logLik(f))")
    yield f"one-start DINA on `timss07`, K=15 (log-likelihood {gain:+.2f})", ours, float("nan")
    yield "the same in GDINA", *theirs
    options = {"structure": "higher-order", "starts": 1, "plug_in": True}
    size = 2000, 60, 20
    yield (
        "one-start higher-order DINA, 2,000 x 60, K=20",
        *fit_in_a_new_process(size, "dina", **options),
    )


def run(peer):
    with tempfile.TemporaryDirectory() as name:
        rows = [*start_up(Path(name)), *a_million(Path(name)), *many_attributes(peer)]
    show("Start-up and scale", pd.DataFrame(rows, columns=["job", "seconds", "peak MB"]))
