import pickle

import numpy as np
import pytest
from small_tests import CHAIN, q_frame

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.models.classes import Classes
from cogdiag.models.nesting import why_not_nested
from cogdiag.models.specify import specify

Q = as_qmatrix(q_frame())


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"model": "DINA"}, 37),
        ({"model": "dino"}, 37),
        ({"model": "acdm"}, 44),
        ({"model": "C-RUM"}, 44),
        ({"model": "rrum"}, 44),
        ({"model": "G-DINA"}, 53),
        ({"model": "lcdm", "max_order": 2}, 52),
        ({"model": {"i15": "dina"}}, 47),
        ({"model": "nida"}, 13),
        ({"model": "dina", "hierarchy": CHAIN}, 33),
        ({"model": "gdina", "hierarchy": CHAIN}, 40),
        ({"model": "dina", "groups": ["a", "b"]}, 44),
        ({"model": "dina", "structure": "independent"}, 33),
        ({"model": "dina", "structure": "log-linear", "groups": ["a", "b"]}, 42),
        ({"model": "dina", "structure": "higher-order"}, 33),
        ({"model": "dina", "structure": "1pl"}, 34),
        ({"model": "dina", "structure": "higher-order:2pl"}, 36),
    ],
)
def test_parameter_counts(options, count):
    model = specify(Q, **options)
    assert model.n_params == pickle.loads(pickle.dumps(model)).n_params == count


def test_profiles_stand_in_the_usual_order():
    assert specify(Q).classes.labels == ["000", "100", "010", "001", "110", "101", "011", "111"]


def test_a_level_is_never_read_as_one():
    levelled = specify(as_qmatrix(q_frame("100 200 010 001")))
    recoded = specify(as_qmatrix(q_frame("1000 0100 0010 0001")), hierarchy=[("A1", "A2")])
    assert len(levelled.classes) == len(recoded.classes) == 12
    assert levelled.latent_groups.of_class.sum(axis=1).tolist() == [8, 4, 6, 6]


def test_a_long_chain_has_few_classes():
    names = tuple(f"A{k}" for k in range(30))
    assert len(Classes(names, (2,) * 30, tuple((k, k + 1) for k in range(29)))) == 31


@pytest.mark.parametrize(
    ("q", "options", "words"),
    [
        (
            np.eye(40, dtype=int),
            {},
            "40 attributes give 1,099,511,627,776 latent classes.*hierarchy",
        ),
        (np.ones((14, 13), int), {}, "item14 needs 13 attributes"),
        (Q, {"hierarchy": [*CHAIN, ("A3", "A1")]}, "cycle: A1 -> A2 -> A3 -> A1"),
        (Q, {"hierarchy": ("A1", "A2")}, "pairs"),
        (Q, {"model": "rasch"}, "Unknown model 'rasch'"),
        (Q, {"model": ["dina"] * 14}, "14 models were given for 15 items"),
        (Q, {"max_order": 0}, "whole number"),
        (Q, {"structure": "flat"}, "Unknown structure"),
    ],
)
def test_refusals_name_the_cause(q, options, words):
    with pytest.raises(cd.CogdiagError, match=words):
        specify(as_qmatrix(q), **options).latent_groups  # noqa: B018


@pytest.mark.parametrize("structure", ["saturated", "independent", "loglinear", "rasch", "2pl"])
@pytest.mark.parametrize("hierarchy", [None, [("A1", "A2")]])
def test_structures_are_distributions_with_the_right_derivatives(structure, hierarchy):
    q = as_qmatrix(q_frame("100 010 002"))
    family = specify(q, structure=structure, hierarchy=hierarchy, groups="ab").structure
    rng = np.random.default_rng(0)
    sizes = rng.dirichlet(np.full(len(family.classes), 5), 2)
    params = family.approximate(sizes)
    fitted, better = family.proportions(params), family.proportions(family.update(params, sizes))
    assert fitted.sum(axis=1) == pytest.approx([1, 1])
    assert (sizes * np.log(better / fitted)).sum() > -1e-12

    other = family.approximate(rng.dirichlet(np.ones(len(family.classes)), 2))
    change = (family.proportions(params + 1e-7 * (other - params)) - fitted).ravel() / 1e-7
    jacobian = np.zeros((len(change), family.n_params))
    for group, rows in enumerate(np.split(jacobian, 2)):
        rows[:, family.columns(group)] = family.jacobian(params, group)
    direction = (
        np.linalg.lstsq(jacobian, change)[0] if len(params) > family.n_params else other - params
    )
    assert jacobian @ direction == pytest.approx(change, abs=1e-5)


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ({"model": "dina"}, {}, True),
        ({"model": "rrum"}, {"model": "lcdm"}, True),
        ({"model": "llm"}, {"model": "lcdm:2"}, True),
        ({"model": "nida"}, {"model": "rrum"}, True),
        ({"hierarchy": CHAIN}, {}, True),
        ({"structure": "rasch"}, {"structure": "2pl"}, True),
        ({}, {"monotone": False}, True),
        ({"model": "dina"}, {"model": "acdm"}, False),
        ({"model": "acdm"}, {"model": "lcdm:2"}, False),
        ({"model": "dina"}, {"model": "dino"}, False),
        ({}, {"hierarchy": CHAIN}, False),
        ({"structure": "rasch"}, {"structure": "loglinear"}, False),
        ({"monotone": False}, {}, False),
    ],
)
def test_nesting(small, large, nested):
    assert (why_not_nested(specify(Q, **small), specify(Q, **large)) is None) == nested
