"""Clocks, memory gauges and tables for the benchmarks."""

import re
from contextlib import suppress
from math import nan
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared"


def timed(call, prepare=tuple):
    """Seconds and result of ``call(*prepare())``: the best of up to five runs, if they are short."""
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
    with suppress(OSError):
        return (
            int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024
        )
    return nan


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
