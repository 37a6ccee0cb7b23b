"""The default search where it is slowest, beside GDINA's one start; and a study's fits."""

from time import process_time

import numpy as np
from measuring import public_data, show, timed
from shapes import wide_item
from simulated import data_set

import cogdiag as cd
from cogdiag.workflows.study import load_design
from cogdiag.workflows.study.replication import Batch, run_batch

# With the log-likelihood at which a search by exact runs of EM ended.
CASES = {
    "fraction": (lambda: public_data("fraction"), -4174.238),
    "an item on 8 attributes": (lambda: wide_item(1000), -19997.480),
    "1,000 x 30, K=10": (lambda: data_set(1000, 30, 10, "gdina", seed=3), -18654.677),
    "1,000 x 48, K=12": (lambda: data_set(1000, 48, 12, "gdina", seed=3), -29039.094),
}


def measure(peer, name, make, to_reach):
    responses, q = make()
    peer.give(x=responses, q=q)
    theirs = peer.seconds("GDINA(x, q, verbose = 0)")
    ours, fit = timed(lambda: cd.fit(responses, q))
    one_thread, _ = timed(lambda: cd.fit(responses, q, threads=1))
    return {
        "data": name,
        "GDINA, s": theirs,
        "times as fast": theirs / ours,
        "on one thread": theirs / one_thread,
        "starts": fit.convergence.n_starts,
        "gain on the exact search": fit.loglik - to_reach,
    }


def study_milliseconds(design, condition, replications=range(25)):
    began = process_time()
    run_batch(Batch(condition, replications, design.condition(condition).settings, design.seed), {})
    return 1000 * (process_time() - began) / len(replications)


def run(peer):
    cd.fit(*data_set(100, 10, 3, "gdina", seed=1))
    show("The default G-DINA fit", [measure(peer, name, *case) for name, case in CASES.items()])
    design = load_design("sen-cohen")
    study_milliseconds(design, 3)
    times = [study_milliseconds(design, condition) for condition in range(0, len(design), 5)]
    print(f"\nsen-cohen, every fifth condition: {np.mean(times):.2f} CPU ms per replication")
