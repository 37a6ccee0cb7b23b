import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

# Workers share the cores out, or their threads would fight for them. No result depends on the
# threads, and the tests of that ask for their own number.
if n_workers := int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 0)):
    for name in ("LOKY_MAX_CPU_COUNT", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, str(max(os.cpu_count() // n_workers, 1)))


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all the modules and tests again


@pytest.fixture
def short_chains(monkeypatch):
    """One short round of the sampler, for tests to which its precision does not matter.

    A fit keeps its chains, so do not use this on one that other tests share.
    """
    from cogdiag.estimation.sampler import Effort

    monkeypatch.setattr("cogdiag.estimation.solution.FOR_MASTERY", Effort(2, 40, 80, 1, 0, 2e9))
    monkeypatch.setattr("cogdiag.estimation.solution.imprecision", lambda chains: ())


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and reference values that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "reference").is_dir():
        reason = "the public data sets and reference values are not in ../shared"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder


@pytest.fixture(scope="session")
def chromium():
    """The path of a browser for Playwright to drive."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on the PATH")
    return path
