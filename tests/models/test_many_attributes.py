"""A specification, a check and a simulation, without the list of classes."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.data import as_qmatrix
from cogdiag.errors import LimitError
from cogdiag.models.elimination import Elimination
from cogdiag.models.specify import specify
from cogdiag.workflows.simulation.attributes import Given, HigherOrder, Tetrachoric


def tangled(seed, model="gdina", **options):
    """Five attributes with levels and a random hierarchy, and their profiles by brute force."""
    rng = np.random.default_rng(seed)
    q = rng.integers(1, 3, (8, 5)) * (rng.random((8, 5)) < 0.4)
    q[np.arange(8), np.arange(8) % 5] = 1
    links = [pair for pair in combinations(rng.permutation(5).tolist(), 2) if rng.random() < 0.35]
    built = specify(as_qmatrix(q), model, hierarchy=links, **options)
    levels = built.classes.levels
    every = np.array(list(product(*map(range, levels))), np.int8)
    permitted = [all(p[b] <= p[a] or p[a] == levels[a] - 1 for a, b in links) for p in every]
    return built, every, np.array(permitted)


@pytest.mark.parametrize("name", ["gdina", "gdm"])
@given(st.integers(0, 10**6))
def test_counts_and_patterns_match_brute_force(name, seed):
    model, every, permitted = tangled(seed, name, structure="loglinear:3")
    classes, profiles = model.classes, every[permitted]
    assert (classes.permits(every) == permitted).all()
    assert Elimination(classes.levels, classes.hierarchy).count() == len(profiles) == len(classes)
    sets = model.structure.attribute_sets()
    assert model.structure.n_params == len({profiles[:, each].prod(1).tobytes() for each in sets})
    for step, found in zip(model.steps, model.latent_groups_of(profiles), strict=True):
        seen = profiles[:, step.attributes]
        if name == "gdina":
            seen = seen >= model.q.entries[step.row, step.attributes]
        assert np.array_equal(step.design.patterns[found], seen)
        assert len(set(found)) == step.design.n_latent_groups


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["common", "matrix", "trait", "given"])
def test_profiles_are_drawn_from_the_listed_distribution(kind, seed):
    model = tangled(seed)[0]
    classes, rng = model.classes, np.random.default_rng
    shares = dict(zip(classes.labels, rng(0).dirichlet([5] * len(classes)), strict=True))
    source = {
        "common": lambda: Tetrachoric(classes, (0.3, 0.7), 0.4),
        "matrix": lambda: Tetrachoric(classes, (0.3, 0.7), -0.1),
        "trait": lambda: HigherOrder(classes, {"slope": (0.5, 2), "intercept": (-1, 1)}),
        "given": lambda: Given(model, shares),
    }[kind]()
    found = classes.find(source.draw_profiles(rng(seed), 20_000, rng(9)))
    observed, expected = np.bincount(found, minlength=len(classes)), source.draw(rng(seed))
    assert chisquare(observed, 20_000 * expected).pvalue > 1e-3


def test_a_model_of_200_attributes_counts_its_parameters():
    q = cd.random_q(600, 200)
    n_items = int((2 ** q.sum(axis=1)).sum())
    assert specify(as_qmatrix(q)).n_params == n_items + 2**200 - 1
    assert specify(as_qmatrix(q), structure="2pl").n_params == n_items + 400
    assert specify(as_qmatrix(q), structure="loglinear").n_params == n_items + 200 * 201 // 2
    pairs = [(k, k + 1) for k in range(0, 200, 2)]
    assert specify(as_qmatrix(q), "dina", hierarchy=pairs).n_params == 1200 + 3**100 - 1


def test_a_tangled_hierarchy_is_listed_if_it_can_be():
    q = as_qmatrix(np.eye(40, dtype=int))
    assert specify(q, hierarchy=list(combinations(range(40), 2))).classes.count == 41


@pytest.mark.parametrize("n_attributes", [30, 200])
def test_checking_and_simulating_need_no_list(n_attributes):
    q = cd.random_q(n_attributes * 5 // 2, n_attributes)
    check = cd.check_q(q)
    assert (check.n_distinguishable, check.identifiable) == (2**n_attributes, "generically")
    tree = [(k // 2, k) for k in range(1, n_attributes // 2)]
    data = cd.simulate(q, 2000, "dina", guess=0.1, slip=0.25, base_rate=0.8, hierarchy=tree)
    profiles = data.profiles.to_numpy()
    assert all((profiles[:, a] >= profiles[:, b]).all() for a, b in tree)
    masters, right = (
        profiles @ q.to_numpy().T == q.sum(axis=1).to_numpy(),
        data.responses.to_numpy(),
    )
    assert right[masters].mean() == pytest.approx(0.75, abs=0.01)
    assert right[~masters].mean() == pytest.approx(0.1, abs=0.02)


def test_what_needs_the_list_says_so(tmp_path):
    data = cd.simulate(cd.random_q(90, 30), 50, missing=0.1)
    truth = data.calibration
    assert np.allclose(truth.guess_slip[["guess", "slip"]], 0.2)
    for call in (
        lambda: cd.fit(data.responses, data.q, structure="saturated"),
        lambda: cd.plan(data.q),
        lambda: truth.class_proportions,
        lambda: truth.simulate(5),
        lambda: truth.evaluate(data.responses),
        lambda: truth.save(tmp_path / "model.json"),
    ):
        with pytest.raises(LimitError, match="30 attributes give 1,073,741,824 latent classes"):
            call()
    assert not list(tmp_path.iterdir())


def test_the_command_writes_the_items_instead_of_the_model(tmp_path):
    for n_attributes, record in ((30, "true-items.csv"), (3, "true-model.json")):
        line = f"simulate --items 90 --attributes {n_attributes} -n 20 -o".split()
        result = CliRunner().invoke(app, [*line, str(tmp_path)])
        assert ("too many to list" in result.output) == (n_attributes == 30)
        names = {path.name for path in tmp_path.iterdir()}
        assert names == {record, "q.csv", "responses.csv", "true-profiles.csv"}
