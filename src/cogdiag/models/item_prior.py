"""A model's items, in the form that the sampler takes."""

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.item_draws import ADDITIVE, FREE, SHARED, ItemPrior
from cogdiag.models.links import logit
from cogdiag.models.model import Model
from cogdiag.models.steps import ParameterBlock

_FIRST_ENDS = (-1.2, 1.2)


def item_prior(model: Model, pseudo_counts: Floats) -> tuple[ItemPrior, Floats]:
    """The blocks to draw, and parameters to start from."""
    table: list[tuple[int, ...]] = []
    designs: list[Floats] = [np.empty(0)]
    centres, params = designs.copy(), designs.copy()
    edges: list[Ints] = [np.empty((0, 2), np.int64)]
    n_entries = n_edges = n_params = 0
    for block in model.blocks:
        if block.fixed:
            continue
        kind, design, sizes, shape = _parts(block)
        designs.append(design.ravel())
        edges.append(block.edges if model.monotone else edges[0])
        centres += [np.log(sizes).repeat(2), shape]
        params += [np.tile(_FIRST_ENDS, len(sizes)), shape]
        link, first_shape = block.steps[0].design.model.link.code, n_params + 2 * len(sizes)
        table.append(
            (
                *(kind, link, block.latent_groups.start, block.latent_groups.stop, n_entries),
                *(n_edges, n_edges + len(edges[-1])),
                *(n_params, first_shape, first_shape + len(shape)),
            )
        )
        n_entries, n_edges = n_entries + design.size, n_edges + len(edges[-1])
        n_params = first_shape + len(shape)
    prior = ItemPrior(
        np.array(table, np.int64).reshape(-1, 10),
        np.concatenate(designs),
        np.concatenate(edges),
        *_bounds_in_order(model),
        np.array(pseudo_counts, float).ravel(),
        np.concatenate(centres),
        model.monotone,
    )
    return prior, np.concatenate(params)


def _parts(block: ParameterBlock) -> tuple[int, Floats, list[int], Floats]:
    """The kind, the design, the attributes behind each pair of ends, and the shape's centre."""
    design, n_attributes = block.steps[0].design, len(block.steps[0].attributes)
    if design.model.shared:
        # Columns come as an intercept and a main effect; ends are the two levels themselves.
        needed, mastered = block.matrix[:, ::2], block.matrix[:, 1::2]
        by_end = np.stack([needed - mastered, mastered], axis=2).reshape(len(needed), -1)
        return SHARED, by_end, [1] * needed.shape[1], np.empty(0)
    if design.is_saturated:
        return FREE, np.empty(0), [n_attributes], logit(design.mastered_share[1:-1])
    effects = design.matrix[:, 1:]
    even = np.linalg.lstsq(effects, design.mastered_share)[0]
    # A main effect is about one, and an interaction a fraction of that.
    scales = np.where(even > 1e-9, 1.0, 0.5)
    return ADDITIVE, effects * scales, [n_attributes], (even / even.max()).round(9)


def _bounds_in_order(model: Model) -> tuple[Floats, Floats]:
    """The bounds, with those that monotonicity implies: clipping to them keeps the order."""
    lower, upper = (bound.copy() for bound in model.bounds)
    for step in model.steps if model.limits and model.monotone else ():
        below, above = step.design.edges.T + step.latent_groups.start
        for _ in range(int(step.design.patterns[-1].sum())):
            np.maximum.at(lower, above, lower[below])
            np.minimum.at(upper, below, upper[above])
    return lower, upper
