"""Item probabilities re-expressed as an intercept and effects, under any link."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.models.design import lay_out
from cogdiag.models.items import ITEM_MODELS, Term
from cogdiag.models.links import Link
from cogdiag.models.model import Model
from cogdiag.models.steps import ParameterBlock

SHARED = "(all)"


class Coefficients(NamedTuple):
    """One block's coefficients: ``weights @ link.of(probabilities[latent groups])``."""

    item: str
    names: list[str]
    kinds: list[str]
    link: Link
    latent_groups: slice
    weights: Floats  # coefficients x latent groups

    def at(self, probabilities: Floats) -> Floats:
        """The values, for a vector of all success probabilities or for one vector per row."""
        return self.link.of(probabilities[..., self.latent_groups]) @ self.weights.T

    def jacobian(self, probabilities: Floats) -> Floats:
        """Their derivatives with respect to the block's probabilities."""
        return self.weights / self.link.slope(probabilities[self.latent_groups])


def coefficient_maps(model: Model, link: Link | None = None) -> Iterator[Coefficients]:
    """Each item's coefficients, in the order of the Q-matrix.

    Without `link` each item keeps its own. An additive model under another link needs
    interactions, and gets them.
    """
    for block in sorted(model.blocks, key=lambda block: block.steps[0].row):
        first = block.steps[0]
        own = first.design.model.link
        if link in (None, own) and first.design.model.shared and not block.fixed:
            everything = tuple(range(len(model.q.attributes)))
            yield _named(model, SHARED, block, everything, own)
            continue
        for step in sorted(block.steps, key=lambda step: step.row):
            design = step.design
            if not (design.is_saturated or (link in (None, own) and not design.model.shared)):
                levels = tuple((design.patterns.max(axis=0) + 1).tolist())
                codes = tuple(np.ravel_multi_index(tuple(design.patterns.T), levels).tolist())
                design, _ = lay_out(ITEM_MODELS["gdina"], levels, tuple(sorted(codes)))
            single = block._replace(
                latent_groups=step.latent_groups, terms=design.terms, matrix=design.matrix
            )
            yield _named(model, step.label, single, step.attributes, link or own)


def _named(
    model: Model, item: str, block: ParameterBlock, attributes: tuple[int, ...], link: Link
) -> Coefficients:
    def columns(term: Term) -> list[int]:
        return sorted(attributes[position] for position in term.positions)

    def place(at: int) -> tuple[int, list[int], bool]:
        term = block.terms[at]
        return len(term.positions), columns(term), term.kind != "intercept"

    order = sorted(range(len(block.terms)), key=place)
    terms, names = [block.terms[at] for at in order], []
    for term in terms:
        name = ":".join(model.q.attributes[k] for k in columns(term))
        names.append(
            name if term.kind in ("main", "interaction") else f"{term.kind} {name}".strip()
        )
    weights = _inverse(block.matrix.tobytes(), len(block.matrix))[order]
    return Coefficients(
        item, names, [term.kind for term in terms], link, block.latent_groups, weights
    )


@lru_cache(maxsize=32)
def _inverse(matrix: bytes, n_rows: int) -> Floats:
    """The pseudo-inverse of a design, which many items share."""
    return np.linalg.pinv(np.frombuffer(matrix).reshape(n_rows, -1))
