"""A model's binary steps, and the blocks of them that share coefficients."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.errors import InputError
from cogdiag.models.design import ItemDesign
from cogdiag.models.items import ItemModel, Term


class Step(NamedTuple):
    """One binary response: an item, a score of a graded one, a wrong option, or a group's copy."""

    label: str
    row: int  # of the Q-matrix
    item: int  # position in the Q-matrix's items
    score: int  # passing the step means reaching this score
    groups: tuple[int, ...]  # whom this copy serves; empty if all groups share the item
    attributes: tuple[int, ...]  # those that it needs, sorted by name
    design: ItemDesign
    latent_groups: slice  # its place in the model's vector of probabilities
    name: str  # the label, without the groups of a copy
    option: int = 0  # if not zero, passing means choosing this option and not a later one

    def serves(self, group: int) -> bool:
        """Whether the members of a group take this step, and not another copy."""
        return not self.groups or group in self.groups


class ParameterBlock(NamedTuple):
    """Latent groups that are estimated together: one step's, or those of steps with tied terms."""

    steps: tuple[Step, ...]
    latent_groups: slice
    terms: tuple[Term, ...]  # here their positions are the Q-matrix's columns
    owners: tuple[Step | None, ...]  # per term: the step whose own it is, or None if it is tied
    matrix: Floats  # latent groups x terms
    edges: Ints
    fixed: bool

    @property
    def item_model(self) -> ItemModel:
        """That of all its steps."""
        return self.steps[0].design.model

    def rows_of(self, step: Step) -> slice:
        """Where a step's latent groups are in `matrix`."""
        first = step.latent_groups.start - self.latent_groups.start
        return slice(first, first + step.design.n_latent_groups)

    def jacobian(self, probabilities: Floats) -> Floats:
        """Latent groups x terms: the derivatives of its probabilities, from the model's vector."""
        own = probabilities[self.latent_groups]
        if not self.item_model.shared:
            return self.steps[0].design.jacobian(own)
        return self.item_model.link.slope(own)[:, None] * self.matrix

    def attribute_ends(self) -> list[tuple[int, int]]:
        """The places of each tied intercept and main effect that belong to one attribute.

        Together they give that attribute a guess and a slip of its own.
        """
        tied = {term: at for at, term in enumerate(self.terms) if self.owners[at] is None}
        intercepts = (term for term in tied if term.kind == "intercept" and term.positions)
        pairs = ((term, term._replace(kind="main")) for term in intercepts)
        return [(tied[intercept], tied[main]) for intercept, main in pairs if main in tied]


def single_block(step: Step, fixed: bool) -> ParameterBlock:
    """A step that shares nothing with others."""
    design, terms = step.design, _in_columns_of_q(step.design, step.attributes)
    owners = (step,) * len(terms)
    return ParameterBlock(
        (step,), step.latent_groups, terms, owners, design.matrix, design.edges, fixed
    )


def tied_block(steps: list[Step]) -> ParameterBlock:
    """Join the steps of one item model that has ties."""
    model, begin = steps[0].design.model, steps[0].latent_groups.start
    n_rows = steps[-1].latent_groups.stop - begin
    if n_rows != sum(step.design.n_latent_groups for step in steps):
        raise InputError(f"{model.title} items share parameters: fix all of them or none.")
    places: dict[tuple[Term, int | None], int] = {}
    columns = [
        [
            places.setdefault((term, None if term.kind in model.ties else at), len(places))
            for term in _in_columns_of_q(step.design, step.attributes)
        ]
        for at, step in enumerate(steps)
    ]
    block = ParameterBlock(
        tuple(steps),
        slice(begin, begin + n_rows),
        tuple(term for term, _ in places),
        tuple(None if at is None else steps[at] for _, at in places),
        np.zeros((n_rows, len(places))),
        np.concatenate([step.design.edges + step.latent_groups.start - begin for step in steps]),
        fixed=False,
    )
    for step, own in zip(steps, columns, strict=True):
        block.matrix[block.rows_of(step), own] = step.design.matrix
    return block


@lru_cache(maxsize=512)  # every new model of a search has the same items again
def _in_columns_of_q(design: ItemDesign, attributes: tuple[int, ...]) -> tuple[Term, ...]:
    return tuple(
        Term(kind, tuple(attributes[at] for at in positions)) for kind, positions in design.terms
    )
