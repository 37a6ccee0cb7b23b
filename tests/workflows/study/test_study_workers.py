import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from pandas.testing import assert_frame_equal

import cogdiag as cd

psutil = pytest.importorskip("psutil")
DESIGN = {
    "replications": 50,
    "fixed": {"items": 8, "attributes": 2, "model": "dina", "guess": [0.1, 0.3], "starts": 1},
    "factors": {"n": list(range(100, 108))},
}


@pytest.fixture(scope="module")
def expected():
    return cd.run_study(DESIGN, workers=1)


def by_shares(responses, q):
    return responses @ q / q.sum()


def total(mastery):
    return mastery.sum().sum()


def assert_same(study, expected):
    assert_frame_equal(study.results, expected.results, check_exact=True)
    assert_frame_equal(study.summary, expected.summary, check_exact=True)


def wait_for(happened):
    for _ in range(12_000):
        if happened():
            return
        time.sleep(0.005)
    pytest.fail("it never happened")


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def running(tmp_path, expected):
    """A script without a main guard that is midway through the study, and its workers."""
    script = tmp_path / "script.py"
    script.write_text(f"import cogdiag as cd\ncd.run_study({DESIGN}, 'out', workers=2)", "utf-8")
    command = [sys.executable, script]
    with psutil.Popen(command, cwd=tmp_path, start_new_session=True, stderr=subprocess.PIPE) as run:
        wait_for(lambda: len(list(tmp_path.glob("out/parts/[0-9]*"))) > 1)
        workers = run.children(recursive=True)
        yield run, workers
        for process in (run, *workers):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_a_killed_run_leaves_no_workers_and_resumes(tmp_path, running, expected):
    run, workers = running
    run.kill()
    wait_for(lambda: all(map(has_ended, workers)))
    assert len(workers) >= 2
    assert 0 < len(cd.load_study(tmp_path / "out").results) < len(expected.results)
    assert_same(cd.run_study(DESIGN, tmp_path / "out", workers=2), expected)
    assert not list(tmp_path.glob("out/**/.*"))


@pytest.mark.skipif(os.name != "posix", reason="sends a terminal's signal to a process group")
def test_ctrl_c_ends_the_run_and_its_workers(tmp_path, running, expected):
    run, workers = running
    os.killpg(run.pid, signal.SIGINT)
    assert run.communicate()[1].count(b"Traceback") == 1
    wait_for(lambda: all(map(has_ended, workers)))
    assert len(cd.load_study(tmp_path / "out").results) < len(expected.results)


def test_a_cluster_that_loses_a_worker_gives_the_same_results(tmp_path, expected):
    distributed = pytest.importorskip("distributed")

    def pretend(module, version):
        __import__(module).__version__ = version

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        victim = psutil.Process(min(client.run(os.getpid).values()))
        study = thread.submit(cd.run_study, DESIGN, tmp_path, reps=50, scheduler=client)
        wait_for(lambda: any(tmp_path.glob("parts/[0-9]*")))
        victim.kill()
        assert not study.done()
        assert_same(study.result(), expected)
        by_address = cd.run_study(DESIGN, reps=1, scheduler=cluster.scheduler_address)
        own = {"fixed": DESIGN["fixed"] | {"n": 50, "estimator": by_shares, "measures": [total]}}
        ways = {"scheduler": client}, {"workers": 1}
        on_cluster, here = (cd.run_study(own, reps=6, **way) for way in ways)
        assert on_cluster.failures.empty
        assert_same(on_cluster, here)
        client.run(pretend, "numpy", "1.0")
        with pytest.warns(cd.CogdiagWarning, match="has NumPy 1.0"):
            cd.run_study(DESIGN, reps=1, scheduler=client)
        client.run(pretend, "cogdiag", "0.0.1")
        with pytest.raises(cd.CogdiagError, match=r"has cogdiag 0\.0\.1, and this process"):
            cd.run_study(DESIGN, tmp_path / "other", reps=1, scheduler=client)
        assert not (tmp_path / "other/parts").exists()
    assert_frame_equal(by_address.results, expected.results.query("replication == 0"))
