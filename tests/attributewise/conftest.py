import pytest

from cogdiag.estimation.attributewise.sampler import Effort


@pytest.fixture
def few_sweeps(monkeypatch):
    """One short round of the sampler, for tests to which its precision does not matter."""
    for name in (
        "results.attributewise.fit.FOR_MASTERY",
        "diagnostics.attributewise.held_out.FOR_COMPARING",
    ):
        monkeypatch.setattr(f"cogdiag.{name}", Effort(20, 1, 1, 0))
    monkeypatch.setattr("cogdiag.results.attributewise.fit.imprecision", lambda kept: ())
