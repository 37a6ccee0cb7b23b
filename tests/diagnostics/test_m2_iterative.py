import numpy as np
import pytest
from samples import KINDS, dina, fit, fit_of_kind

import cogdiag as cd
from cogdiag.diagnostics import m2, m2_iterative
from cogdiag.diagnostics.span import Span


def assert_iterating_agrees(found, monkeypatch):
    factored = cd.absolute_fit(found)
    monkeypatch.setattr(m2, "is_quicker", lambda groups: True)
    if not m2.has_design(found):
        monkeypatch.delattr(m2, "_by_factoring")
    iterated = cd.absolute_fit(found)
    assert iterated.df == factored.df
    assert iterated.m2 == pytest.approx(factored.m2, rel=1e-7)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "prior" not in kind])
def test_iterating_gives_what_factoring_does(kind, monkeypatch):
    assert_iterating_agrees(fit_of_kind(kind), monkeypatch)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.7])
def test_it_does_with_any_share_missing(share, monkeypatch):
    data = dina(0, 1500)
    gaps = np.random.default_rng(0).random(data.shape) < share
    assert_iterating_agrees(fit(data.mask(gaps)), monkeypatch)


def test_iterations_that_do_not_settle_give_way_to_factoring(monkeypatch):
    found = fit(dina(0, 500))
    factored = cd.absolute_fit(found).m2
    monkeypatch.setattr(m2, "is_quicker", lambda groups: True)
    monkeypatch.setattr(m2_iterative, "_MOST_ITERATIONS", 1)
    assert cd.absolute_fit(found).m2 == factored


def test_a_span_keeps_short_directions_and_drops_rounding():
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(n, 6)))[0] for n in (40, 6))
    span = Span.of(left * [1, 0.1, 1e-4, 1e-7, 1e-10, 0] @ right.T)
    assert span.rank == 4
    assert np.linalg.norm(span.outside(left), axis=0) == pytest.approx([0] * 4 + [1] * 2, abs=1e-6)
