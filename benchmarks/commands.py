"""The slowest whole commands, with their peak memory, beside an earlier release.

python benchmarks/commands.py [--release FOLDER] [--peer] [--repeat N] [ROW ...]

FOLDER is a checkout of that release, which must run on the same libraries. `--peer` also times the
rows that fit G-DINA as calls, beside GDINA. All rows take an earlier release about ten minutes.
"""

import argparse
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from measuring import command, public_data, show, timed
from peer import Peer
from shapes import SHAPES
from simulated import calibration, data_set, q_matrix

import cogdiag as cd

HERE = Path(__file__).resolve().parents[1]


def fifty_groups():
    """Items on one or two of three attributes: few enough for a release's information matrix."""
    rng = np.random.default_rng(0)
    q, single = q_matrix(30, 3, rng), np.eye(3, dtype=int)
    q.iloc[:] = np.tile([*single, *1 - single], (5, 1))
    responses = calibration(q, "gdina", rng).simulate(4000, 0)[0]
    return responses.assign(group=[f"g{row % 50 + 1:02}" for row in range(4000)]), q


def hundred_items(share_missing):
    responses, q = data_set(5000, 100, 5, "gdina", seed=0)
    gaps = np.random.default_rng(0).random(responses.shape) < share_missing
    return responses.astype("Int8").mask(gaps), q


def shape(name):
    n, make, _ = SHAPES[name]
    return make(n)


ANALYZE, FIT = "analyze {x} {q} -o {out}", "fit {x} {q}"
# The data, the command, and the ratio to release 0.1.0 that it should reach.
ROWS = {
    "10-attributes": (partial(data_set, 1000, 30, 10, "gdina", 0), ANALYZE, 5),
    "15-attributes": (partial(public_data, "timss07", "q15.csv"), ANALYZE, 5),
    "50-groups": (fifty_groups, f"{ANALYZE} --groups group", 5),
    "100-items": (partial(hundred_items, 0), ANALYZE, 2.5),
    "100-items-missing": (partial(hundred_items, 0.01), ANALYZE, 2.5),
    "20-attributes": (
        partial(data_set, 2000, 60, 20, "dina", 0),
        FIT + " --model dina --structure higher-order --starts 1 --mastery {out}.csv",
        50,
    ),
    "sen-cohen": (None, "study sen-cohen -o {out}", 2.5),
    "fraction": (partial(public_data, "fraction"), FIT, None),
    "12-attributes": (partial(shape, "K=12"), FIT, None),
    "wide-item": (partial(shape, "an item on 8 attributes"), FIT, None),
}


def run_once(source, words, data):
    """Seconds, CPU seconds and peak megabytes of a command, under the package in `source`."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, file) for name, file in (("x", "x.csv"), ("q", "q.csv"))}
        if data:
            data[0].to_csv(paths["x"], index=False)
            data[1].to_csv(paths["q"])
        filled = [word.format(**paths, out=Path(folder, "out")) for word in words.split()]
        before = os.times()
        seconds, megabytes = command(*filled, PYTHONPATH=source / "src")
        return seconds, sum(os.times()[2:4]) - sum(before[2:4]), megabytes


def measure(name, release, repeat):
    make, words, target = ROWS[name]
    data = make and make()
    # One more run, in case the first has to compile a kernel that only this row needs.
    seconds, cpu, megabytes = min(run_once(HERE, words, data) for _ in range(repeat + bool(make)))
    row = {"row": name, "seconds": seconds, "CPU s": cpu, "peak MB": megabytes}
    if release:
        old = min(run_once(release, words, data) for _ in range(repeat))
        row |= dict(zip(("release, s", "release, CPU s", "release, MB"), old, strict=True))
        row |= {"times as fast": old[0] / seconds, "in CPU": old[1] / cpu, "target": target or ""}
    return row


def beside_gdina(name, peer):
    responses, q = ROWS[name][0]()
    ours, fit = timed(lambda: cd.fit(responses, q))
    peer.give(x=responses, q=q)
    theirs = peer.seconds("f <- GDINA(x, q, verbose = 0)")
    row = {"row": name, "seconds": ours, "GDINA, s": theirs, "times as fast": theirs / ours}
    return row | {"log-likelihood": f"{fit.loglik:.2f}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--release", type=lambda path: Path(path).resolve())
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--repeat", type=int, default=1, help="the best of this many runs counts")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"Unknown row {min(unknown)}. Choose from {', '.join(ROWS)}.")
    if given.release and not (given.release / "src" / "cogdiag").is_dir():
        parser.error(f"{given.release} has no src/cogdiag.")
    warnings.simplefilter("ignore")
    names = given.rows or list(ROWS)
    for source in filter(None, (HERE, given.release)):
        run_once(source, "demo -o {out}", None)  # which compiles the engine
    show("Whole commands", [measure(name, given.release, given.repeat) for name in names])
    if given.peer and (fits := [name for name in names if ROWS[name][1] == FIT]):
        with Peer() as peer:
            show("The default G-DINA fit", [beside_gdina(name, peer) for name in fits])


if __name__ == "__main__":
    main()
