"""A model's item constraints, in the form that the M-step takes."""

from weakref import WeakKeyDictionary

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.mstep import CLOSED_FORM, STRATEGIES, Items, allocate_work, maximize
from cogdiag.errors import InputError
from cogdiag.models.items import Term
from cogdiag.models.links import Link
from cogdiag.models.model import Model
from cogdiag.models.steps import ParameterBlock

_NO_EDGES = np.empty((0, 2), np.int64)
_PROJECTING_STEPS = 50  # an M-step may take only one of Newton's steps
# A study asks for every fit.
_known: WeakKeyDictionary[Model, tuple[Items, Floats]] = WeakKeyDictionary()


def item_constraints(model: Model) -> tuple[Items, Floats]:
    """The blocks to estimate, and success probabilities that meet every constraint."""
    if model not in _known:
        _known[model] = _constraints_of(model)
    items, feasible = _known[model]
    return items, feasible.copy()


def _constraints_of(model: Model) -> tuple[Items, Floats]:
    lower, upper = (bound.copy() for bound in model.bounds)
    feasible = np.full(model.n_latent_groups, 0.5).clip(lower, upper)
    table = []
    designs: list[Floats] = [np.empty(0)]
    edge_lists: list[Ints] = [_NO_EDGES]
    places: dict[int, tuple[int, ...]] = {}
    links: dict[Link, list[int]] = {}
    n_entries = n_edges = 0
    for block in model.blocks:
        if block.fixed:
            continue
        design, own, link = block.steps[0].design, block.latent_groups, block.item_model.link
        edges = block.edges if model.monotone else _NO_EDGES
        bounded = bool(model.limits) and np.ptp(lower[own]) + np.ptp(upper[own]) > 0
        # Clipping gives the constrained maximum, unless bounds differ along an order.
        closed = design.is_saturated and not (bounded and model.monotone)
        key, kind = id(block.matrix) + closed, CLOSED_FORM if closed else link.code
        if design.mix:
            kind += STRATEGIES
        if key not in places:
            entries = design.mix.design if design.mix else block.matrix.ravel("F")
            designs.append(designs[0] if closed else entries)
            edge_lists.append(edges)
            places[key] = n_entries, n_entries + len(designs[-1]), n_edges, n_edges + len(edges)
            _, n_entries, _, n_edges = places[key]
        table.append((kind, own.start, own.stop, *places[key]))
        if not closed:
            links.setdefault(link, []).extend(range(own.start, own.stop))
            if bounded or not _can_give_one_half(block):
                feasible[own] = _inner_point(block, edges, lower[own], upper[own])
    for link, linked in links.items():
        lower[linked], upper[linked] = link.of(lower[linked]), link.of(upper[linked])
    blocks = np.array(table, np.int64).reshape(-1, 7)
    all_designs, all_edges = np.concatenate(designs), np.concatenate(edge_lists)
    return Items(blocks, all_designs, all_edges, lower, upper), feasible


def _can_give_one_half(block: ParameterBlock) -> bool:
    """Whether all of its latent groups can have that probability at once."""
    has_intercepts = not block.item_model.shared or all(
        Term("intercept") in step.design.terms for step in block.steps
    )
    return has_intercepts or bool(block.item_model.link.of(np.array(0.5)) == 0)


def nearest_allowed(model: Model, probabilities: Floats) -> Floats:
    """The probabilities that the model can give which best predict answers drawn from these."""
    items, nearest = item_constraints(model)
    counts = np.column_stack([1 - probabilities, probabilities]).ravel()
    memory = allocate_work(items)
    for _ in range(_PROJECTING_STEPS):
        maximize(items, 1, counts, nearest, *memory)
    return nearest


def _inner_point(block: ParameterBlock, edges: Ints, lower: Floats, upper: Floats) -> Floats:
    """Probabilities that the block's model can give, as far inside their bounds as can be."""
    from scipy.optimize import linprog

    link, matrix = block.item_model.link, block.matrix
    sides = np.vstack([matrix, -matrix, matrix[edges[:, 0]] - matrix[edges[:, 1]]])
    margin = np.arange(len(sides)) < 2 * len(matrix)
    solution = linprog(
        c=np.append(np.zeros(matrix.shape[1]), -1),
        A_ub=np.column_stack([sides, margin]),
        b_ub=np.concatenate([link.of(upper), -link.of(lower), np.zeros(len(edges))]),
        bounds=[(None, None)] * matrix.shape[1] + [(0, None)],
    )
    if not solution.success:
        raise InputError(f"Item {block.steps[0].label} cannot meet its bounds under its model.")
    return link.inverse(matrix @ solution.x[:-1]).clip(lower, upper)
