"""A model's items, in the form that the sampler takes."""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.data import QMatrix
from cogdiag.engine import item_blocks
from cogdiag.engine.item_blocks import (
    DESIGN,
    EDGES,
    EDGES_END,
    END,
    FIRST,
    ROLE,
    ItemPrior,
    ItemState,
)
from cogdiag.models.choices import options_of_groups
from cogdiag.models.items import Term
from cogdiag.models.links import logit
from cogdiag.models.model import Model
from cogdiag.models.steps import ParameterBlock

# A chain starts with items that rise from about .23 to .77.
_FIRST_LOW, _FIRST_HIGH = -1.2, 1.2
FIRST_STEP = 0.5  # of every Metropolis move, before it is tuned


class _Parts(NamedTuple):
    """A block's parameters: pairs of ends, and then the others."""

    kind: int
    design: Floats
    sizes: list[int]  # the number of attributes behind each pair of ends
    centres: Floats  # of the others
    first_values: Floats  # of the others
    # If tied, per parameter: its role, where its column is in `design`, and its run of steps.
    columns: tuple[tuple[int, int, int, int], ...] = ()


def item_prior(model: Model, pseudo_counts: Floats) -> tuple[ItemPrior, Floats]:
    """The blocks to draw, and parameters to start from."""
    table: list[tuple[int, ...]] = []
    reach: list[tuple[int, ...]] = []
    designs: list[Floats] = [np.empty(0)]
    centres, params = designs.copy(), designs.copy()
    edges: list[Ints] = [np.empty((0, 2), np.int64)]
    n_entries = n_edges = 0
    for block in model.blocks:
        if block.fixed:
            continue
        parts = _parts_of(block, model.q)
        designs.append(parts.design.ravel())
        begin, end = block.latent_groups.start, block.latent_groups.stop
        # Cutting off a wrong option's draws at its order would give an idle option some pull.
        is_ordered = model.monotone and not block.steps[0].option
        edges.append(block.edges + begin if is_ordered else edges[0])
        centres += [np.log(parts.sizes).repeat(2), parts.centres]
        params += [np.tile((_FIRST_LOW, _FIRST_HIGH), len(parts.sizes)), parts.first_values]
        first_other = len(reach) + 2 * len(parts.sizes)
        row = (
            *(parts.kind, block.item_model.link.code, begin, end, n_entries),
            *(n_edges, n_edges + len(edges[-1])),
            *(len(reach), first_other, first_other + len(parts.centres), 0),
        )
        table.append(row)
        if parts.columns:
            reach += _tied_reach(block, row, parts, model.monotone)
        else:
            reach += [row] * (2 * len(parts.sizes) + len(parts.centres))
        n_entries, n_edges = n_entries + parts.design.size, n_edges + len(edges[-1])
    prior = ItemPrior(
        np.array(table, np.int64).reshape(-1, ROLE + 1),
        np.array(reach, np.int64).reshape(-1, ROLE + 1),
        np.concatenate(designs),
        np.concatenate(edges),
        *_bounds_in_order(model),
        np.array(pseudo_counts, float).ravel(),
        np.concatenate(centres),
        model.monotone,
    )
    return prior, np.concatenate(params)


def item_state(prior: ItemPrior, params: Floats) -> ItemState:
    """A chain's items, at these parameters."""
    hyper = prior.first_hyper
    steps = np.full(len(params) + len(prior.blocks) + len(hyper) + item_blocks.N_SHIFTS, FIRST_STEP)
    return ItemState(params.copy(), hyper, steps, np.empty(len(prior.lower)), np.zeros_like(params))


def _parts_of(block: ParameterBlock, q: QMatrix) -> _Parts:
    if block.item_model.shared:
        return _tied_parts(block)
    return (
        _option_parts(block, q) if q.items[block.steps[0].item] in q.options else _own_parts(block)
    )


def _option_parts(block: ParameterBlock, q: QMatrix) -> _Parts:
    (step,) = block.steps
    if not step.option:
        between = np.full(step.design.n_latent_groups - 2, _FIRST_LOW)
        size = np.count_nonzero(step.design.model.vectors[0])
        return _Parts(item_blocks.KEY, np.empty(0), [int(size)], between, between)
    own = options_of_groups(q, step)
    later = own[:, step.option + 1 :]
    design = np.column_stack([own[:, step.option], later.sum(axis=1), (~later).sum(axis=1)])
    blind = np.full(len(own), -np.log(later.shape[1]))
    return _Parts(item_blocks.DISTRACTOR, design.astype(float), [], blind, blind)


def _own_parts(block: ParameterBlock) -> _Parts:
    design, sizes = block.steps[0].design, [len(block.steps[0].attributes)]
    if design.mix:
        ones = np.ones(len(design.terms) - 1)
        return _Parts(item_blocks.STRATEGIES, design.mix.design, sizes, ones, ones)
    if design.is_saturated:
        places = logit(design.mastered_share[1:-1])
        return _Parts(item_blocks.FREE, np.empty(0), sizes, places, places)
    effects = design.matrix[:, 1:]
    even = np.linalg.lstsq(effects, design.mastered_share)[0]
    # A main effect is about one, and an interaction a fraction of that.
    scales, shape = np.where(even > 1e-9, 1.0, 0.5), (even / even.max()).round(9)
    return _Parts(item_blocks.ADDITIVE, effects * scales, sizes, shape, shape)


def _tied_parts(block: ParameterBlock) -> _Parts:
    """An attribute's intercept and main effect make a pair of ends; other terms stand alone."""
    matrix, pairs = block.matrix, block.attribute_ends()
    paired = {at for pair in pairs for at in pair}
    others = [at for at in range(len(block.terms)) if at not in paired]
    roles = np.array([_role(block.terms[at]) for at in others], int)
    sizes = [step.design.n_latent_groups for step in block.steps]
    step_of_row = np.arange(len(sizes)).repeat(sizes)
    tops = matrix[np.ix_(np.cumsum(sizes) - 1, others)] * (roles != item_blocks.INTERCEPT)
    # Around its own intercept an item's effects are centred, so that they can move without it.
    has_own = Term("intercept") in block.terms and "intercept" not in block.item_model.ties
    alone = matrix[:, others] - tops[step_of_row] / 2 if has_own else matrix[:, others]
    is_effect = roles == item_blocks.EFFECT
    first_effect = (_FIRST_HIGH - _FIRST_LOW) / max(tops[:, is_effect].sum(axis=1).max(), 1)
    centres = np.where(roles == item_blocks.INTERCEPT, 0.0 if has_own else _FIRST_LOW, 0.0)

    ends = [each for a, b in pairs for each in (matrix[:, a] - matrix[:, b], matrix[:, b])]
    all_roles = [item_blocks.PAIRED] * len(ends) + roles.tolist()
    entries, columns, n_entries = [], [], 0
    for role, column in zip(all_roles, [*ends, *alone.T], strict=True):
        first, last = step_of_row[column.nonzero()[0][[0, -1]]].tolist()
        rows = block.rows_of(block.steps[first]).start, block.rows_of(block.steps[last]).stop
        entries.append(column[rows[0] : rows[1]])
        columns.append((role, n_entries, first, last + 1))
        n_entries += len(entries[-1])
    design, first_values = np.concatenate(entries), np.where(is_effect, first_effect, 0.0)
    return _Parts(item_blocks.TIED, design, [1] * len(pairs), centres, first_values, tuple(columns))


def _role(term: Term) -> int:
    roles = {"intercept": item_blocks.INTERCEPT, "interaction": item_blocks.INTERACTION}
    return roles.get(term.kind, item_blocks.EFFECT)


def _tied_reach(
    block: ParameterBlock, row: tuple[int, ...], parts: _Parts, monotone: bool
) -> list[tuple[int, ...]]:
    """For each parameter, the block's `row` cut down to the steps that it enters."""
    steps, reach = block.steps, []
    counts = [len(step.design.edges) if monotone else 0 for step in steps]
    first_edge = row[EDGES] + np.cumsum([0, *counts])
    for role, first_entry, begin, end in parts.columns:
        own = list(row)
        own[FIRST], own[END] = steps[begin].latent_groups.start, steps[end - 1].latent_groups.stop
        own[EDGES], own[EDGES_END] = first_edge[begin], first_edge[end]
        own[DESIGN], own[ROLE] = row[DESIGN] + first_entry, role
        reach.append(tuple(own))
    return reach


def _bounds_in_order(model: Model) -> tuple[Floats, Floats]:
    """The bounds, with those that monotonicity implies: clipping to them keeps the order."""
    lower, upper = (bound.copy() for bound in model.bounds)
    for step in model.steps if model.limits and model.monotone else ():
        below, above = step.design.edges.T + step.latent_groups.start
        for _ in range(int(step.design.patterns[-1].sum())):
            np.maximum.at(lower, above, lower[below])
            np.minimum.at(upper, below, upper[above])
    return lower, upper
