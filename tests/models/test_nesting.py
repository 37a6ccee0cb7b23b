"""Each claim of nesting, against a search for the larger model's values that match."""

from functools import cache, partial
from itertools import product

import numpy as np
import pytest
from scipy.optimize import least_squares, linprog
from scipy.sparse import eye, kron
from small_tests import CHAIN, dina_data, q_frame

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.models.nesting import nested_models, why_not_nested
from cogdiag.models.specify import specify, with_bounds

HIERARCHIES = {
    "none": None,
    "link": [("A1", "A2")],
    "chain": CHAIN,
    "fork": [("A1", "A2"), ("A1", "A3")],
    "join": [("A1", "A3"), ("A2", "A3")],
}
TRAITS = ["rasch", "1pl", "2pl"]
STRUCTURES = ["independent", "loglinear:1", "loglinear", "loglinear:3", *TRAITS, "saturated"]
ITEM_MODELS = ["gdina", "gdina:2", "lcdm:2", "dina", "dino", "acdm", "llm", "rrum", "gdm", "nido"]


@cache
def built(rows="111", name="gdina", hierarchy="none", levels=None, **options):
    q = as_qmatrix(q_frame(f"{rows} 111"), q_columns=["A1", "A2", "A3"])
    return specify(q, [name, "gdina"], hierarchy=HIERARCHIES[hierarchy], levels=levels, **options)


def distance_between_structures(small, large):
    """How near `large` comes to an arbitrary distribution of `small`, by least squares."""
    rng, (lowest, highest) = np.random.default_rng(1), small.structure.bounds()
    wanted = small.structure.proportions(rng.uniform(lowest.clip(min=-1), highest.clip(max=2)))
    wanted = wanted / wanted.sum(axis=1, keepdims=True)
    family = large.structure
    found = least_squares(
        lambda params: np.log(family.proportions(params) / wanted).ravel(),
        family.neutral(),
        bounds=family.bounds(),
        gtol=1e-13,
        max_nfev=1000,
    )
    return np.abs(found.fun).max()


def check_structures(hierarchy, levels, groups):
    for names_ in product(STRUCTURES, STRUCTURES[:-1]):
        small, large = (
            built(hierarchy=hierarchy, levels=levels, structure=name, groups=own)
            for name, own in zip(names_, groups, strict=True)
        )
        claimed = why_not_nested(small, large) is None
        # A trait reaches other structures only by chance or in the limit, which is not claimed.
        if names_[0] != names_[1] and (claimed or names_[1] not in TRAITS):
            assert claimed == (distance_between_structures(small, large) < 1e-5), names_


@pytest.mark.parametrize(
    ("hierarchy", "levels", "groups"),
    [
        ("none", 2, ((), ())),
        ("none", 3, ((), ())),
        ("join", 2, ((), ())),
        ("chain", 3, ((), ())),
        ("fork", 2, (("a", "b"), ("a", "b"))),
    ],
)
def test_structures(hierarchy, levels, groups):
    check_structures(hierarchy, levels, groups)


def constraints(model, farthest_logit=None):
    """The first item's design, and its inequalities for `linprog`."""
    at = next(at for at, step in enumerate(model.steps) if step.row == 0)
    step, design = model.steps[at], model.steps[at].design
    lower, upper = (bound[step.latent_groups] for bound in model.bounds)
    matrix, link = design.matrix, design.model.link
    edges = design.edges if model.monotone else design.edges[:0]
    sides = np.vstack([matrix, -matrix, matrix[edges[:, 0]] - matrix[edges[:, 1]]])
    ends = np.concatenate([link.of(upper), -link.of(lower), np.zeros(len(edges))])
    if farthest_logit and link.name == "logit":
        ends[: 2 * len(matrix)] = farthest_logit
    return matrix[model.latent_groups.of_class[at]], link, (sides, ends)


def solve_each(aims, inequalities, rows=None, wanted=None):
    """A linear programme per aim, solved as one."""
    (sides, ends), copies = inequalities, eye(len(aims))
    equal = (None, None) if rows is None else (kron(copies, rows), wanted.ravel())
    bounded = kron(copies, sides), np.tile(ends, len(aims))
    return linprog(aims.ravel(), *bounded, *equal, bounds=(None, None))


@cache
def item_values(model):
    """Chances by class that the first item can have, from all over its range."""
    (matrix, link, sides), rng = constraints(model), np.random.default_rng(0)
    aims = rng.standard_normal((24, len(matrix))) @ matrix
    corners = solve_each(aims, sides).x.reshape(aims.shape)
    inner = rng.dirichlet(np.full(len(corners), 0.15), 12) @ corners
    return link.inverse(inner @ matrix.T)


def item_is_within(small, large):
    matrix, link, sides = constraints(large, 100)  # the cut at 0.0001 is no part of a model
    rows = matrix[large.classes.find(small.classes.profiles)]
    wanted = link.of(item_values(small))
    return solve_each(np.zeros((len(wanted), rows.shape[1])), sides, rows, wanted).success


def item_pairs():
    places = [("none", "none"), ("link", "link"), ("link", "none"), ("chain", "link")]
    needs = [("111", "111", None), ("110", "111", None), ("100", "110", None)]
    needs += [("210", "210", 3), ("110", "210", 3), ("200", "200", 3), ("110", "110", 3)]
    orders = [(True, True), (True, False), (False, False)]
    for names, place, (*rows, levels), order in product(
        product(ITEM_MODELS, repeat=2), places, needs, orders
    ):
        pairs = zip(rows, names, place, order, strict=True)
        yield [partial(built, *each, levels, monotone=monotone) for *each, monotone in pairs]


def test_items():
    pairs = list(item_pairs())
    chosen = [
        [make() for make in pairs[at]]
        for at in np.random.default_rng(0).permutation(len(pairs))[:400]
    ]
    claimed = [pair for pair in chosen if why_not_nested(*pair) is None]
    assert len(claimed) > 60
    assert all(item_is_within(*pair) for pair in claimed)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        (built("110", "acdm", "link", monotone=False), built("110", "acdm", monotone=False)),
        (built("111", "lcdm:2", "link"), built("111", "lcdm:2")),
        (built("200", "gdm", levels=3), built("200", "gdina", levels=3)),
    ],
)
def test_items_that_only_seem_nested(small, large):
    assert not item_is_within(small, large)
    assert "no special case" in why_not_nested(small, large)


@pytest.mark.parametrize("hierarchy", ["none", "link"])
@pytest.mark.parametrize("name", ["gdina", "gdina:2", "lcdm:2", "gdm"])
def test_the_models_that_the_search_starts_from_are_nested(name, hierarchy):
    large = built("211", name, hierarchy, 3, monotone=False)
    assert all(item_is_within(small, large) for small in nested_models(large))


def test_bounds_are_compared_by_class_and_not_by_the_patterns_name():
    q = q_frame("110 111")
    first, second, tighter = (
        with_bounds(specify(as_qmatrix(frame)), {"i1": {"10": (0, highest)}})
        for frame, highest in [(q, 0.3), (q.iloc[:, ::-1], 0.3), (q, 0.2)]
    )
    assert "bounded" in why_not_nested(first, second)
    assert "bounded" in why_not_nested(first, tighter)
    assert why_not_nested(tighter, first) is None


def test_independent_levels_are_not_tested_against_a_loglinear_structure():
    responses, q = dina_data(300, "10 20 01 02 " * 3)
    fits = [cd.fit(responses, q, structure=name, starts=1) for name in ("independent", "loglinear")]
    with pytest.raises(cd.CogdiagError, match="not nested"):
        cd.lr_test(*fits)
