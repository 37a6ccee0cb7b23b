"""Read a simulated log of ten million responses, and handle a bank of 50,000 items.

python benchmarks/logs.py
"""

import tempfile
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from measuring import peak_megabytes, reset_peak, show

import cogdiag as cd
from cogdiag.data import as_qmatrix, as_responses
from cogdiag.likelihood.attributewise.people import N_DRAWS
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.draws import Draws
from cogdiag.models.item_prior import item_prior
from cogdiag.models.specify import specify

PEOPLE, EACH, ITEMS, SKILLS = 200_000, 50, 50_000, 1_000


def write(frame, path):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    pyarrow.csv.write_csv(table, path)


def write_files(folder):
    """The log's rows are shuffled, which is the slowest order to read."""
    rng = np.random.default_rng(0)
    items = (rng.integers(ITEMS, size=(PEOPLE, 1)) + 997 * np.arange(EACH)).ravel() % ITEMS
    log = pd.DataFrame({"user_id": np.arange(PEOPLE).repeat(EACH), "item_id": items})
    log = log.assign(score=rng.integers(2, size=len(log))).iloc[rng.permutation(len(log))]
    write(log, folder / "log.csv")
    log.to_parquet(folder / "log.parquet", index=False)
    write(log.assign(timestamp=np.arange(len(log)).astype("M8[s]")), folder / "stamped.csv")
    entries = np.zeros((ITEMS, SKILLS), np.int8)
    users = np.arange(ITEMS).repeat(rng.integers(1, 4, ITEMS))
    entries[users, rng.integers(SKILLS, size=len(users))] = 1
    pairs = pd.DataFrame(np.argwhere(entries), columns=["item_id", "skill"])
    write(pairs, folder / "pairs.csv")
    pairs.groupby("item_id").skill.agg(list).to_csv(folder / "lists.csv")
    matrix = pd.DataFrame(entries).add_prefix("s").rename_axis("item_id").reset_index()
    write(matrix, folder / "matrix.csv")


def measured(job, call):
    reset_peak()
    began, used = perf_counter(), process_time()
    call()
    return job, perf_counter() - began, process_time() - used, peak_megabytes()


def read_q(path):
    return [measured(f"Q-matrix from `{path.name}`", lambda: as_qmatrix(path))]


def read_log(path, in_memory=False):
    q = as_qmatrix(path.with_name("lists.csv"))
    source = pd.read_parquet(path) if in_memory else path
    pa.default_memory_pool().release_unused()
    name = "a DataFrame, which counts in the peak" if in_memory else f"`{path.name}`"
    return [measured(f"responses from {name}", lambda: as_responses(source, q))]


def handle_bank(path):
    """The calibration is made up, and has as many draws as a fit of such a bank."""
    q, rng = as_qmatrix(path), np.random.default_rng(0)
    rows = [measured("`check_q`", lambda: cd.check_q(q))]
    model = TraitModel.of(specify(q, structure="higher-order:2pl"), ("trait",), (0,) * SKILLS)
    for part in ("steps", "blocks"):
        rows.append(measured(f"the model's {part}", partial(getattr, model, part)))
    counts = np.zeros((model.n_latent_groups, 2))
    rows.append(measured("its items' prior", lambda: item_prior(model, counts)))
    drawn = rng.normal(0.2 + 0.6 * model.mastered_share, 0.01, (N_DRAWS, len(counts)))
    draws = Draws(model, drawn, rng.uniform(0.5, 2, (N_DRAWS, 2 * SKILLS)))
    calibration, saved = cd.Calibration(model, *draws.means(), draws), path.with_name("model.json")
    return [
        *rows,
        measured("the means of its draws", draws.means),
        measured("`item_probabilities`", lambda: calibration.item_probabilities),
        measured("`coefficients`", calibration.coefficients),
        measured("`save`", lambda: calibration.save(saved)),
    ]


def load(path):
    return [measured("`load`", lambda: cd.load(path))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, get_context("spawn").Pool(1, None, (), 1) as pool:
        folder = Path(name)
        pool.apply(write_files, (folder,))
        jobs = [
            *((read_q, folder / f"{each}.csv") for each in ("lists", "pairs", "matrix")),
            *((read_log, folder / each) for each in ("log.csv", "stamped.csv", "log.parquet")),
            (read_log, folder / "log.parquet", True),
            (handle_bank, folder / "lists.csv"),
            (load, folder / "model.json"),
        ]
        rows = [row for job, *arguments in jobs for row in pool.apply(job, arguments)]
    show("Logs and banks", pd.DataFrame(rows, columns=["job", "seconds", "CPU seconds", "peak MB"]))
