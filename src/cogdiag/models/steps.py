"""A model's binary steps, and the blocks of them that share coefficients."""

from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Floats, Ints
from cogdiag.errors import InputError
from cogdiag.models.design import ItemDesign
from cogdiag.models.items import Term


class Step(NamedTuple):
    """One binary response: an item, one score of a graded item, or a group's copy of either."""

    label: str
    row: int  # of the Q-matrix
    item: int  # position in the Q-matrix's items
    score: int  # passing the step means reaching this score
    groups: tuple[int, ...]  # whom this copy serves; empty if all groups share the item
    attributes: tuple[int, ...]  # those that it needs, sorted by name
    design: ItemDesign
    latent_groups: slice  # its place in the model's vector of probabilities


class ParameterBlock(NamedTuple):
    """Latent groups whose probabilities share coefficients: one step, or all NIDA or NIDO steps."""

    steps: tuple[Step, ...]
    latent_groups: slice
    terms: tuple[Term, ...]  # here, positions are the Q-matrix's columns if steps share terms
    matrix: Floats  # latent groups x terms
    edges: Ints
    fixed: bool


def shared_block(steps: list[Step]) -> ParameterBlock:
    """Join steps whose coefficients belong to the attributes."""
    latent_groups = slice(steps[0].latent_groups.start, steps[-1].latent_groups.stop)
    if latent_groups.stop - latent_groups.start != sum(
        step.design.n_latent_groups for step in steps
    ):
        raise InputError("NIDA and NIDO items share their parameters: fix all of them or none.")
    columns: dict[Term, Floats] = {}
    for step in steps:
        rows = slice(
            step.latent_groups.start - latent_groups.start,
            step.latent_groups.stop - latent_groups.start,
        )
        for term, column in zip(step.design.terms, step.design.matrix.T, strict=True):
            shared = Term(term.kind, (step.attributes[term.positions[0]],))
            columns.setdefault(shared, np.zeros(latent_groups.stop - latent_groups.start))[rows] = (
                column
            )
    edges = np.concatenate(
        [step.design.edges + step.latent_groups.start - latent_groups.start for step in steps]
    )
    matrix = np.column_stack(list(columns.values()))
    return ParameterBlock(tuple(steps), latent_groups, tuple(columns), matrix, edges, fixed=False)
