"""BLAS is held to one thread while we work, and gets its own setting back."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event, local
from types import SimpleNamespace

import loky.backend.context
import pytest
import scipy.linalg  # noqa: F401 (its BLAS must be limited too)
from pandas.testing import assert_frame_equal
from samples import dina, fit
from threadpoolctl import threadpool_info, threadpool_limits

import cogdiag as cd
from cogdiag import threads
from cogdiag.threads import LARGE_ORDER, blas_threads_for, map_in_threads, one_blas_thread
from cogdiag.uncertainty import gradient_products, information


def blas_threads(*_):
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def users_own_setting():
    with threadpool_limits(3, "blas"):
        if blas_threads() != {3}:
            pytest.skip("This BLAS has no setting for its threads.")
        yield
        assert blas_threads() == {3}


def test_the_hold_nests_and_ends_with_an_error():
    with pytest.raises(ZeroDivisionError), one_blas_thread():
        with one_blas_thread():
            assert blas_threads() == {1}
        assert blas_threads() == {1}
        raise ZeroDivisionError


def test_a_thread_that_outlasts_the_first_holder_leaves_no_limit_behind():
    entered, left = Event(), Event()

    @one_blas_thread()
    def outlast():
        inside = blas_threads()
        entered.set()
        left.wait(10)
        return inside

    with ThreadPoolExecutor(1) as pool:
        with one_blas_thread():
            later = pool.submit(outlast)
            entered.wait(10)
        left.set()
        assert later.result() == {1}


@pytest.fixture
def quota(monkeypatch):
    """Set the cores that a container allows."""

    def allow(cores):
        monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
        monkeypatch.setattr(loky.backend.context, "_cpu_count_cgroup", lambda _: cores)
        threads._usable_cores.cache_clear()

    yield allow
    threads._usable_cores.cache_clear()


def test_a_containers_quota_limits_our_threads_and_those_of_blas(quota):
    quota(1)
    assert threads.count_threads(None) == 1
    with one_blas_thread(), blas_threads_for(LARGE_ORDER):
        assert blas_threads() == {1}


def test_accelerate_is_held_in_each_thread_and_let_go(monkeypatch):
    state = local()
    imitation = SimpleNamespace(
        BLASGetThreading=lambda: getattr(state, "single", 0),
        BLASSetThreading=lambda value: setattr(state, "single", value),
    )
    monkeypatch.setattr(threads, "_accelerate", lambda: imitation)
    assert map_in_threads(lambda _: imitation.BLASGetThreading(), range(40), 2) == [1] * 40
    assert imitation.BLASGetThreading() == 0


def test_only_a_large_matrix_outside_our_threads_gets_those_of_blas(monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)

    def threads_for(order):
        with blas_threads_for(order):
            return blas_threads()

    with one_blas_thread():
        assert [threads_for(order) for order in (LARGE_ORDER, 100)] == [{3}, {1}]
        assert map_in_threads(threads_for, [LARGE_ORDER] * 2, 2) == [{1}, {1}]


def test_statistics_hold_blas(monkeypatch):
    seen, invert = [], information.invert
    monkeypatch.setattr(information, "invert", lambda *x: seen.append(blas_threads()) or invert(*x))
    cd.standard_errors(fit(dina()))
    assert seen == [{1}]


def test_errors_do_not_depend_on_the_number_of_threads(monkeypatch):
    monkeypatch.setattr(gradient_products, "_LEAST_WORK_PER_PART", 1)
    result = fit(dina(n=6000))
    one, many = (replace(result, settings=replace(result.settings, threads=n)) for n in (1, 3))
    assert_frame_equal(*(cd.standard_errors(f).items for f in (one, many)), check_exact=True)
