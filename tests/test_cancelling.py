"""One thread stops the work of another, and silences no warnings but its own."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from threading import Event

import pytest
from samples import Q, dina, fit

import cogdiag as cd
from cogdiag import progress
from cogdiag.silencing import ignoring
from cogdiag.threads import map_in_threads, stop_if_cancelled

DATA = dina(n=200)
DESIGN = {"fixed": {"n": 100, "items": 9, "attributes": 3, "starts": 1}, "replications": 75}


def cancelled_during(task, work, after=0):
    """Run the work in a thread; cancel it from this one once the task has got so far."""
    handle, reached, asked, calls = cd.Cancellation(), Event(), Event(), []

    def advance(done):
        calls.append(done)
        if len(calls) > after:
            reached.set()
            asked.wait(60)

    def listener(description, total):
        return nullcontext(advance if description.startswith(task) else progress.ignore)

    def run():
        with handle, progress.listening(listener):
            try:
                work()
            finally:
                reached.set()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        reached.wait(300)
        handle.cancel()
        asked.set()
        with pytest.raises(cd.Cancelled):
            running.result()
    assert after < len(calls) <= after + 2  # each of two threads ends the unit that it is on


@pytest.mark.parametrize(
    "task, work",
    [
        ("EM steps", lambda: cd.fit(DATA, Q, starts=50, threads=2)),
        ("Sampling", lambda: fit(DATA, estimator="bayes", threads=2)),
        ("Bootstrap", lambda: cd.standard_errors(fit(DATA, threads=2), "bootstrap")),
        ("Refining", lambda: cd.discover_q(DATA, threads=2)),
        ("Fitting the models", lambda: cd.analyze(DATA, Q, threads=2)),
        ("Simulated calibrations", lambda: cd.plan(Q, "dina", threads=2)),
    ],
)
def test_long_work_stops(task, work):
    cancelled_during(task, work)
    assert fit(DATA, "dina").converged


def test_a_study_keeps_what_it_finished_and_counts_no_failure(tmp_path):
    cancelled_during("Replications", lambda: cd.run_study(DESIGN, tmp_path, workers=1))
    assert len(cd.load_study(tmp_path).results) == 50
    with pytest.raises(cd.Cancelled), cd.Cancellation() as handle:
        handle.cancel()
        cd.run_study(DESIGN, tmp_path, workers=1)
    study = cd.load_study(tmp_path)
    assert len(study.results) == 50 and study.failures.empty


def test_a_handle_stops_only_its_own_work():
    with cd.Cancellation() as handle, ThreadPoolExecutor(1) as pool:
        handle.cancel()
        pool.submit(stop_if_cancelled).result()
        with pytest.raises(cd.Cancelled):
            map_in_threads(str, range(9), 2)
    assert map_in_threads(str, range(2), 2) == ["0", "1"]


def test_another_threads_warnings_are_not_ignored():
    def warn(text):
        warnings.warn(text, cd.CogdiagWarning, stacklevel=1)

    with pytest.warns(cd.CogdiagWarning) as seen, ThreadPoolExecutor(1) as pool:
        with ignoring(cd.CogdiagWarning):
            map_in_threads(warn, ["ours"] * 50, 2)
            pool.submit(warn, "theirs").result()
        warn("later")
    assert [str(each.message) for each in seen] == ["theirs", "later"]


def test_nothing_swaps_the_filters_of_all_threads():
    files = Path(cd.__file__).parent.rglob("*.py")
    assert [path for path in files if "catch_warnings" in path.read_text("utf-8")] == []
