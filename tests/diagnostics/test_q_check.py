from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_tests import CHAIN, ROWS, q_frame

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.diagnostics.identifiability import has_generic_blocks, hidden_levels
from cogdiag.models.specify import specify


@pytest.mark.parametrize(
    ("rows", "model", "complete", "verdict"),
    [
        (ROWS, "gdina", True, "yes"),
        ("100 010 001 110 101 011", "dina", True, "yes"),
        ("100 010 001 110 101 011", "gdina", True, "not guaranteed"),
        ("10 01 11 11", "dino", True, "no"),
        ("10 01 10 11", "dina", True, "no"),
        ("10 10 10 11 11 11", "dina", False, "no"),
        ("11 11 11 11 11", "gdina", True, "no"),
        ("11 11 11 11 10", "gdina", True, "generically"),
        ("11 11 11 10", "gdina", True, "not guaranteed"),
        ("10 20 01 11 21", "gdina", True, "not guaranteed"),
    ],
)
def test_verdicts(rows, model, complete, verdict):
    result = cd.check_q(q_frame(rows), model)
    assert (result.complete, result.identifiable) == (complete, verdict)


def test_profiles_that_no_item_tells_apart():
    q = q_frame("100 110 111")
    result = cd.check_q(q, "dina")
    assert result.indistinguishable == (("000", "010", "001", "011"), ("100", "101"))
    assert (result.n_profiles, result.n_distinguishable) == (8, 4)
    assert result.attributes.to_numpy().tolist() == [[3, 1], [2, 0], [1, 0]]
    assert "for each of 'A2', 'A3'" in str(result)
    assert cd.check_q(q, "dina", CHAIN).complete


def test_fraction_subtraction(shared):
    assert cd.check_q(shared / "data" / "fraction" / "q.csv", "dina").n_distinguishable == 58


def test_many_attributes_need_no_enumeration():
    q = np.vstack([np.eye(23, dtype=int)] * 3)
    assert cd.check_q(q, "dina").n_distinguishable == 2**23
    q[:, 0] |= q[:, 1]
    result = cd.check_q(q, "dina")
    assert result.complete is False
    assert result.indistinguishable == (("0" * 23, "01" + "0" * 21),)
    with pytest.raises(cd.CogdiagError, match="cycle"):
        cd.check_q(q, hierarchy=[(0, 1), (1, 0)])


def random_q(seed, n_rows, top=1):
    rng = np.random.default_rng(seed)
    q = rng.integers(1, top + 1, (n_rows, 3)) * (rng.random((n_rows, 3)) < 0.35)
    q[np.arange(n_rows), np.arange(n_rows) % 3] = rng.integers(1, top + 1, n_rows)
    return q


@pytest.mark.parametrize("model", ["dina", "dino", "gdina", "gdm"])
@pytest.mark.parametrize("hierarchy", [None, CHAIN, CHAIN[:1]])
@given(seed=st.integers(0, 10**6), top=st.integers(1, 2))
def test_the_shortcut_to_completeness_matches_enumeration(model, hierarchy, seed, top):
    built = specify(as_qmatrix(random_q(seed, 7, top)), model, hierarchy=hierarchy)
    set_of_class, firsts = built.equivalence_classes.of_class, built.equivalence_classes.firsts
    hidden = [built.classes.find(pair) for _, pair in hidden_levels(built)]
    assert bool(hidden) == (len(firsts) < len(built.classes))
    assert all(min(pair) >= 0 and len(set(set_of_class[pair])) == 1 for pair in hidden)


@given(st.integers(0, 10**6), st.integers(6, 8))
def test_the_search_for_blocks_matches_brute_force(seed, n_rows):
    needs = random_q(seed, n_rows) > 0
    choices = product(*[np.flatnonzero(column) for column in needs.T] * 2)
    used = {frozenset(rows) for rows in choices if len(set(rows)) == 6}
    exist = any(np.delete(needs, list(rows), axis=0).any(axis=0).all() for rows in used)
    assert has_generic_blocks(needs, np.ones(n_rows, bool)) == exist


def test_findings_name_their_cause():
    chain = cd.check_q(q_frame("100 110 111 " * 3), "dina", CHAIN)
    assert not chain.entangled and "do not cover hierarchies." in str(chain)
    assert cd.check_q(q_frame("100 110 111 " * 3), "dino", CHAIN).entangled == ("A2", "A3")
    assert "for each of 'A1' at level 1." in str(cd.check_q(q_frame("20 01 " * 3)))
