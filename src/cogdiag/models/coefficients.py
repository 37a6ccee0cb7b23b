"""Item probabilities re-expressed as an intercept and effects, under any link."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.models.design import lay_out
from cogdiag.models.items import ITEM_MODELS
from cogdiag.models.links import Link
from cogdiag.models.model import Model
from cogdiag.models.steps import ParameterBlock, Step, single_block
from cogdiag.models.strategy_mix import StrategyMix

SHARED = "(all)"


class Coefficients(NamedTuple):
    """One block's coefficients: ``weights @ link.of(probabilities[latent groups])``."""

    items: list[str]  # whose each one is; `SHARED` if it is tied
    names: list[str]
    kinds: list[str]
    link: Link
    latent_groups: slice
    weights: Floats  # coefficients x latent groups
    mix: StrategyMix | None = None  # with one, the weights hold only for a choice at random
    order: tuple[int, ...] = ()  # of the mix's terms

    def at(self, probabilities: Floats) -> Floats:
        """The values, for a vector of all success probabilities or for one vector per row."""
        if self.mix:
            own = probabilities[..., self.latent_groups]
            return np.apply_along_axis(self.mix.coefficients, -1, own)[..., self.order]
        return self.link.of(probabilities[..., self.latent_groups]) @ self.weights.T

    def jacobian(self, probabilities: Floats) -> Floats:
        """Their derivatives with respect to the block's probabilities."""
        if self.mix:
            found = self.mix.coefficients(probabilities[self.latent_groups])
            return np.linalg.pinv(self.mix.jacobian(found))[[*self.order]]
        return self.weights / self.link.slope(probabilities[self.latent_groups])


def coefficient_maps(model: Model, link: Link | None = None) -> Iterator[Coefficients]:
    """Each item's coefficients, in the order of the Q-matrix.

    Without `link` each item keeps its own. An additive model under another link needs
    interactions, and gets them.
    """
    for block in sorted(model.blocks, key=lambda block: block.steps[0].row):
        design, own = block.steps[0].design, block.item_model.link
        is_partial = block.fixed and block.item_model.shared  # one step cannot show tied terms
        if design.is_saturated or (link in (None, own) and not is_partial):
            yield _named(model, block, link or own)
        else:
            for step in sorted(block.steps, key=lambda step: step.row):
                yield _with_interactions(model, step, link or own)


def _with_interactions(model: Model, step: Step, link: Link) -> Coefficients:
    design = step.design
    levels = tuple((design.patterns.max(axis=0) + 1).tolist())
    codes = np.ravel_multi_index(tuple(design.patterns.T), levels).tolist()
    general, _ = lay_out(ITEM_MODELS["gdina"], levels, tuple(sorted(codes)))
    found = _named(model, single_block(step._replace(design=general), fixed=False), link)
    if design.n_latent_groups == general.n_latent_groups:
        return found
    pooling = np.zeros((general.n_latent_groups, design.n_latent_groups))
    pooling[general.latent_group_of_pattern, design.latent_group_of_pattern] = 1
    return found._replace(weights=found.weights @ pooling)


def _named(model: Model, block: ParameterBlock, link: Link) -> Coefficients:
    def place(at: int) -> tuple[int, int, list[int], bool]:
        term, owner = block.terms[at], block.owners[at]
        row = -1 if owner is None else owner.row
        return row, len(term.positions), sorted(term.positions), term.kind != "intercept"

    order = sorted(range(len(block.terms)), key=place)
    items, names, kinds = [], [], []
    for at in order:
        (kind, positions), owner = block.terms[at], block.owners[at]
        name = ":".join(model.q.attributes[k] for k in sorted(positions))
        items.append(SHARED if owner is None else owner.label)
        names.append(name if name and kind in ("main", "interaction") else f"{kind} {name}".strip())
        kinds.append(kind)
    weights = _inverse(block.matrix.tobytes(), len(block.matrix))[order]
    mix = block.steps[0].design.mix
    return Coefficients(items, names, kinds, link, block.latent_groups, weights, mix, tuple(order))


@lru_cache(maxsize=32)
def _inverse(matrix: bytes, n_rows: int) -> Floats:
    """The pseudo-inverse of a design, which many items share."""
    return np.linalg.pinv(np.frombuffer(matrix).reshape(n_rows, -1))
