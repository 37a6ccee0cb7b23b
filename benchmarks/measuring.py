"""Clocks, memory gauges and tables for the benchmarks."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from math import nan
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import pandas as pd
import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"


def timed(call, prepare=tuple):
    """Seconds and result of ``call(*prepare())``: the best of five runs, if they are short."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        arguments = prepare()
        began = perf_counter()
        result = call(*arguments)
        times.append(perf_counter() - began)
    return min(times), result


def reset_peak(process="self"):
    """Start a new high-water mark of a process's memory (Linux)."""
    with suppress(OSError):
        Path(f"/proc/{process}/clear_refs").write_text("5")


def peak_megabytes(process="self"):
    """A process's most resident memory since `reset_peak`; NaN where Linux's gauge is absent."""
    with suppress(OSError, TypeError):
        status = Path(f"/proc/{process}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
    return nan


def command(*words, **environment):
    """Seconds that a cogdiag command takes, and the summed peak memory of its processes."""
    peaks, began = {}, perf_counter()
    process = psutil.Popen(
        [sys.executable, "-m", "cogdiag", *map(str, words)],
        stdout=subprocess.DEVNULL,
        env=os.environ | {name: str(value) for name, value in environment.items()},
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in (process, *process.children()):
                peaks[each.pid] = np.fmax(peaks.get(each.pid, nan), peak_megabytes(each.pid))
        sleep(min(0.01 + (perf_counter() - began) / 100, 0.5))
    if process.returncode:
        raise RuntimeError(f"cogdiag {words} ended with status {process.returncode}")
    return perf_counter() - began, float(np.nansum(list(peaks.values())))


def geometric_mean(values):
    return float(np.exp(np.log(pd.Series(values, dtype=float).dropna()).mean()))


def public_data(name, q_file="q.csv"):
    """A public data set as the peers need it: item columns alone, in the Q-matrix's order."""
    q = pd.read_csv(SHARED / "data" / name / q_file, index_col=0, converters={0: str})
    return pd.read_csv(SHARED / "data" / name / "responses.csv")[q.index.astype(str).unique()], q


def show(title, rows):
    """Print a Markdown table."""

    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    table = pd.DataFrame(rows)
    lines = [table.columns, ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    print(
        f"\n### {title}\n",
        *(f"| {' | '.join(map(cell, line))} |" for line in lines),
        sep="\n",
        flush=True,
    )
