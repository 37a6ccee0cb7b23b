import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_banks import exact_accuracy, small_bank, tables
from small_tests import ROWS

import cogdiag as cd
from cogdiag.errors import InputError
from cogdiag.workflows.item_bank import exchange
from cogdiag.workflows.item_bank.bank import banks_of
from cogdiag.workflows.item_bank.blueprint import Blueprint, Constraint
from cogdiag.workflows.item_bank.patterns import PatternSampler
from cogdiag.workflows.item_bank.programme import require_forms

BANK = small_bank()
Q, ITEMS = BANK.model.q.to_frame(), list(BANK.model.q.items)
CHANCES, SHARES = tables(BANK)
TOPICS = {item: "algebra" if at % 3 else "geometry" for at, item in enumerate(ITEMS)}


@pytest.fixture(autouse=True)
def few_restarts(monkeypatch):
    monkeypatch.setattr(exchange, "_MOST_RESTARTS", 8)


def exact(items):
    return exact_accuracy(CHANCES, SHARES, items)


def test_errors_are_exact_for_few_patterns_and_unbiased_for_many():
    rng, banks = np.random.default_rng(0), banks_of(BANK)
    listing, sampling = PatternSampler(banks, 2**12, rng), PatternSampler(banks, 128, rng)
    expected = np.array([1 - exact([*ITEMS[:12], item]) for item in ITEMS])
    assert listing.error(range(12)) == pytest.approx(1 - exact(ITEMS[:12]), rel=1e-12)
    assert listing.errors_with_each_item(listing.after(range(12))) == pytest.approx(expected)
    sampled = [sampling.errors_with_each_item(sampling.after(range(12))) for _ in range(200)]
    assert np.mean(sampled, axis=0) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("seed, length", [(1, 4), (2, 6), (3, 9)])
def test_a_form_is_as_good_as_exhaustive_search_and_as_it_says(seed, length):
    bank = small_bank(seed)
    known = tables(bank)
    found = cd.assemble(bank, length)
    best = max(exact_accuracy(*known, form) for form in combinations(ITEMS, length))
    assert len(found.items) == length and exact_accuracy(*known, found.items) > best - 0.002
    assert found.accuracy == pytest.approx(exact_accuracy(*known, found.items), abs=0.006)
    assert 0.002 < found.accuracy_se < 0.004  # at known values, that of the simulation


def test_the_best_form_under_every_kind_of_constraint():
    def allowed(form):
        geometry = sum(TOPICS[item] == "geometry" for item in form)
        return (
            geometry in (2, 3)
            and "i14" in form
            and not {"i1", "i2"} & {*form}
            and len({"i4", "i7", "i10"} & {*form}) < 2
            and Q.loc[list(form)].sum().between(2, 3).all()
        )

    found = cd.assemble(
        BANK,
        6,
        per_attribute=(2, 3),
        content=TOPICS,
        quotas={"Geometry ": (2, 3)},
        include="i14",
        exclude=["i1:i2"],
        enemies=[["i4", "i7", "i10"]],
    )
    assert allowed(found.items)
    assert exact(found.items) > max(map(exact, filter(allowed, combinations(ITEMS, 6)))) - 0.002


def test_the_shortest_form():
    best = {n: max(map(exact, combinations(ITEMS, n))) for n in (4, 5)}
    found = cd.assemble(BANK, accuracy=(target := (best[4] + best[5]) / 2))
    assert found.length == 5 and found.accuracy >= target
    with pytest.raises(InputError, match=f"all 15 items together give {exact(ITEMS):.2f}"[:-1]):
        cd.assemble(BANK, accuracy=0.999)
    with pytest.raises(InputError, match="the longest forms, of 3 items"):
        cd.assemble(BANK, accuracy=best[5], per_attribute=(0, 1))


def test_parallel_forms_share_only_the_included_items_and_the_worse_is_near_its_best():
    found = cd.assemble(BANK, 4, forms=2, include=["i10"], exclude="i12:i15")
    first, second = map(set, found.forms)
    assert first & second == {"i10"} and len(first) == len(second) == 4
    assert set(found.items) == first | second
    free = [*ITEMS[:9], "i11"]
    of = {frozenset(form): exact([*form, "i10"]) for form in combinations(free, 3)}
    best = max(min(of[a], of[b]) for a, b in combinations(of, 2) if not a & b)
    assert min(exact(first), exact(second)) > best - 0.005
    assert found.accuracy == found.table.loc["(profile)"].min()


def test_a_conflict_names_its_constraints_and_no_others():
    with pytest.raises(InputError) as error:
        cd.assemble(BANK, 6, per_attribute=1, include="i1,i2,i3", enemies=["i2,i3", "i4,i5"])
    assert str(error.value).split("\n- ")[1:] == [
        "at most one of 'i2', 'i3'",
        "include 'i2'",
        "include 'i3'",
    ]
    with pytest.raises(InputError, match=r"exactly 6 of the 15 items.*\n- 3 forms that share no"):
        cd.assemble(BANK, 6, forms=3)
    with pytest.raises(InputError, match="No test can have at least 9 of the 7 items on 'A1'"):
        cd.assemble(BANK, 12, per_attribute={"A1": 9})


@given(
    st.lists(
        st.tuples(st.sets(st.integers(0, 5), min_size=1), st.integers(0, 2), st.integers(0, 1)),
        min_size=2,
        max_size=6,
    )
)
def test_a_conflict_is_real_and_least(rules):
    constraints = [
        Constraint(f"<{at}>", tuple(items), least, least + more)
        for at, (items, least, more) in enumerate(rules)
    ]
    forms = [set(form) for n in range(7) for form in combinations(range(6), n)]

    def possible(some, forms=forms):
        return any(all(c.least <= len(f & {*c.items}) <= c.most for c in some) for f in forms)

    try:
        (form,) = require_forms(Blueprint(6, tuple(constraints)), np.ones((1, 6)))
    except InputError as error:
        named = [each for each in constraints if each.name in str(error)]
        assert not possible(named) and all(map(possible, combinations(named, len(named) - 1)))
    else:
        assert possible(constraints, [set(np.flatnonzero(form))])


@pytest.mark.parametrize("shape", ["frame", "indexed", "series", "csv", "xlsx"])
def test_content_in_any_shape(shape, tmp_path):
    table = pd.DataFrame({"Grade": [4, 5, 5] * 5, "Item": ITEMS, "Topic": TOPICS.values()})[::-1]
    content = {"frame": table, "indexed": table.set_index("Item"), "series": pd.Series(TOPICS)}
    table.assign(Item=table["Item"].str.upper()).to_csv(tmp_path / "c.csv", sep=";", index=False)
    table.to_excel(tmp_path / "c.xlsx", index=False)
    quotas = {"geometry": (2, 2)} if shape == "series" else {4: (2, 2), "topic:algebra": 1}
    source = content.get(shape, tmp_path / f"c.{shape}")
    found = cd.assemble(BANK, 3, content=source, quotas=quotas)
    assert sorted(map(TOPICS.get, found.items)) == ["algebra", "geometry", "geometry"]


@pytest.mark.parametrize(
    "options, words",
    [
        ({"length": None}, "either length= or accuracy="),
        ({"accuracy": 0.9}, "either length= or accuracy="),
        ({"length": None, "accuracy": 90}, "between 0 and 1"),
        ({"length": 10**30}, "No test can have exactly"),
        ({"forms": 0}, "whole number from 1"),
        ({"forms": 10**9}, "cannot give"),
        ({"per_attribute": (3, 2)}, "from 3 up"),
        ({"per_attribute": "3"}, "whole number"),
        ({"per_attribute": {"A9": 1}}, "Unknown attribute 'A9'"),
        ({"include": ["i99"]}, "Unknown item 'i99'"),
        ({"enemies": ["i1", "i2"]}, "two or more items"),
        ({"quotas": {"algebra": 1}}, "Give both"),
        ({"content": TOPICS}, "Give both"),
        ({"content": TOPICS, "quotas": {"algbra": 1}}, "Did you mean 'algebra'"),
        ({"content": {"i1": "a", "i02": "a"}, "quotas": {"a": 1}}, "has 'i02', which the bank"),
        ({"content": {"x": "a"}, "quotas": {"a": 1}}, "No column"),
        ({"content": pd.DataFrame({"a": "x", "b": "x"}, ITEMS), "quotas": {"x": 1}}, "'a:x', 'b"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(InputError, match=words):
        cd.assemble(BANK, **{"length": 5} | options)


def test_what_it_says():
    found = cd.assemble(small_bank(rows=ROWS[:35]), 2)
    assert "No item measures" in str(found) and "takes its values as true" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["forms"] == [found.items]
