"""Finding a hierarchy, by its error rates."""

import json

import numpy as np
import pytest
from discovery_tests import HIERARCHIES, Condition, with_hierarchy

import cogdiag as cd

pytestmark = pytest.mark.filterwarnings("ignore::cogdiag.CogdiagWarning", "error::RuntimeWarning")


def found(x, q, **keywords):
    return cd.discover_hierarchy(cd.fit(x, q, starts=1, threads=1, **keywords))


def test_true_hierarchies_are_recovered():
    tests = [with_hierarchy(name, 1000, seed) for name in HIERARCHIES for seed in (50, 51)]
    assert sum(set(found(x, q).hierarchy) == links for x, q, links in tests) >= 11


def test_correlation_is_not_taken_for_a_hierarchy():
    tests = [Condition(4, n, 0.7, seed=seed) for n in (150, 1000) for seed in range(50, 60)]
    assert sum(bool(found(*each.draw()).hierarchy) for each in tests) <= 1


def test_a_strong_correlation_makes_a_hierarchy_possible_but_not_supported():
    results = [found(*Condition(4, 1000, 0.85, seed=seed).draw()) for seed in range(50, 62)]
    possible = [each for each in results if each.possible]
    assert sum(bool(each.hierarchy) for each in results) <= 1 and len(possible) >= 3
    for each in possible:
        assert set(each.table["link"]) <= {"possible", "none"} and each.p >= 0.01
        assert each.to_dict()["hierarchy"] == [] and "support" not in each.headline


def test_two_attributes_that_are_one_get_no_link():
    population = Condition(2, 1000, 0.0).population()
    x = population.answer(np.tile(np.arange(1000)[:, None] % 2, 2))
    assert found(x, population.q).hierarchy == []


def test_the_result_goes_into_a_fit_whatever_the_first_one_was():
    x, q, links = with_hierarchy("chain of 3", 2000, 0)
    weights, groups = np.random.default_rng(0).uniform(1, 3, 2000), ["a", "b"] * 1000
    result = found(x, q.iloc[:, ::-1], structure="higher-order", weights=weights, groups=groups)
    assert set(result.hierarchy) == links and result.table["link"].tolist() == [
        "direct",
        "implied",
        "direct",
    ]
    json.dumps(result.to_dict(), allow_nan=False)
    with pytest.raises(cd.CogdiagError, match="has a hierarchy already"):
        found(x, q, hierarchy=result.hierarchy)


def test_an_analysis_mentions_a_hierarchy_only_where_there_is_one(tmp_path):
    def analysis(x, q):
        return cd.analyze(x, q, models="dina", plug_in=True, starts=1, threads=1)

    chain = analysis(*with_hierarchy("chain of 3", 2000, 0)[:2])
    assert any("hierarchy: A1 before A2, A2 before A3" in each for each in chain.findings)
    assert "each share of exceptions" in cd.write_analysis(chain, tmp_path).read_text("utf-8")
    assert "hierarchy" not in " ".join(analysis(*Condition(3, 500, 0.7).draw()).findings)
    alike = analysis(*Condition(3, 1000, 0.95, seed=50).draw())
    assert "is possible, but not shown" in (said := " ".join(alike.findings))
    assert "support a hierarchy" not in said
    arrows = [
        each.arrow_patch
        for each in cd.plot.hierarchy(alike.statistics["prerequisites"]).texts
        if hasattr(each, "arrow_patch")
    ]
    assert {each.get_linestyle() for each in arrows} == {"--"}


def test_a_repeated_test_and_covariates_give_the_same_links():
    x, q, links = with_hierarchy("chain of 3", 2000, 0)
    x = x.assign(id=np.arange(2000) // 2, time=np.arange(2000) % 2, age=np.arange(2000) // 2 % 7)
    for keywords in ({"occasion": "time"}, {"covariates": ["age"]}):
        assert set(found(x, q, **keywords).hierarchy) == links


def test_the_published_chain_on_ecpe(shared):
    folder = shared / "data" / "ecpe"
    chain = [("lexical", "cohesive"), ("cohesive", "morphosyntactic")]
    assert found(folder / "responses.csv", folder / "q.csv").hierarchy == chain
