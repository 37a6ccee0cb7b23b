"""Tasks of unknown length still give a share done, from which the time left follows."""

from contextlib import contextmanager
from math import inf, nan

import numpy as np
import pytest
from samples import Q, dina, fit

import cogdiag as cd
from cogdiag import progress
from cogdiag.app import jobs


@contextmanager
def recorded():
    """By description: the shares that its last task went through."""
    shares = {}

    @contextmanager
    def listener(description, total):
        done = []
        try:
            yield done.append
        finally:
            shares[description] = np.cumsum(done) / (total or nan)

    with progress.listening(listener):
        yield shares


def test_a_share_never_falls_and_never_promises_the_end():
    with recorded() as shares, progress.estimating("task") as reach:
        for share in (0.2, 0.1, 0.5, 3):
            reach(share)
    assert shares["task"] == pytest.approx([0.2, 0.2, 0.5, 0.99])


def test_convergence_is_counted_in_orders_of_magnitude():
    with recorded() as shares, progress.converging("task", 1e-4) as hear:
        for change in (inf, nan, 1, -3, 0.01, 0.1, 0):
            hear(change)
    assert shares["task"] == pytest.approx([0, 0, 0, 0, 0.25, 0.25, 0.25], abs=0.002)


@pytest.mark.parametrize(
    "description, work",
    [
        ("EM steps", lambda: fit(dina(n=500), "dina", structure="higher-order", starts=1)),
        ("Exchanging items", lambda: cd.assemble(fit(dina(n=500), "dina"), 4)),
        ("Looking for better forms", lambda: cd.assemble(fit(dina(n=500), "dina"), 4)),
        ("Refining a Q-matrix", lambda: cd.discover_q(dina(n=500), Q.shape[1])),
    ],
)
def test_searches_tell_how_far_they_are(description, work):
    with recorded() as shares:
        work()
    assert 0 < shares[description][-1] <= 1


def test_the_app_tells_the_time_left(monkeypatch):
    monkeypatch.setattr(jobs, "monotonic", lambda: 10.0)
    assert jobs.Step("task", 100, 25, began=6.0).seconds_left == 12
    assert jobs.Step("task", 100, 25, began=9.9).seconds_left is None
    assert jobs.Step("task", None, 25, began=6.0).seconds_left is None
