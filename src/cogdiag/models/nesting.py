"""Which models are special cases of which."""

from dataclasses import replace

import numpy as np
from numpy.linalg import matrix_rank

from cogdiag.arrays import Ints
from cogdiag.models.design import Design
from cogdiag.models.items import ITEM_MODELS
from cogdiag.models.links import LOGIT
from cogdiag.models.model import Model
from cogdiag.models.steps import Step
from cogdiag.models.structures import build_structure

_REDUCED = ("dina", "dino", "acdm", "llm", "rrum")
_TRAITS = ("higher-order:rasch", "higher-order:1pl", "higher-order:2pl")
_MOST_UPDATES = 50
# Distributions whose proportions differ by less than this in all are the same.
_SAME = 1e-7


def nested_models(model: Model) -> list[Model]:
    """The standard models that are proper special cases of `model`."""
    designs = {step.design for block in model.blocks if not block.fixed for step in block.steps}
    smaller = [] if model.monotone else [replace(model, monotone=True)]
    if all(len(design.terms) <= design.patterns.shape[1] + 1 for design in designs):
        return smaller
    for name in _REDUCED:
        reduced = model.with_item_model(ITEM_MODELS[name])
        pairs = {(a.design, b.design) for a, b in zip(model.steps, reduced.steps, strict=True)}
        if all(large is small or large.contains(small) for large, small in pairs):
            smaller.append(reduced)
    return smaller


def why_not_nested(small: Model, large: Model) -> str | None:
    """Say why `small` is not a special case of `large`, or give None if it is."""
    if set(small.q.row_labels) != set(large.q.row_labels):
        return "they have different items"
    if _attributes(small) != _attributes(large):
        return "they have different attributes"
    if large.monotone and not small.monotone:
        return "only the larger one is monotone"
    if small.groups and small.groups != large.groups:
        return "they have different groups"
    order = [small.q.attributes.index(name) for name in large.q.attributes]
    found = large.classes.find(small.classes.profiles[:, order])
    if (found < 0).any():
        return "the smaller one has profiles that the larger one's hierarchy rules out"
    if not _structure_within(small, large):
        names = small.structure_name, large.structure_name
        return f"on these profiles, the {names[0]} structure is no special case of {names[1]}"
    for item, copies in small.copies.items():
        finer = large.copies.get(item, (tuple(range(large.n_groups)),))
        if not all(any(set(part) <= set(copy) for copy in copies) for part in finer):
            return f"only the smaller one frees {item} across groups"
    places = {large.q.row_labels[step.row]: at for at, step in enumerate(large.steps)}
    for at, step in enumerate(small.steps):
        if reason := _why_not_within(small, at, large, places[small.q.row_labels[step.row]], found):
            return reason
    return None


def _attributes(model: Model) -> dict[str, int]:
    return dict(zip(model.q.attributes, model.classes.levels, strict=True))


def _structure_within(small: Model, large: Model) -> bool:
    names = small.structure_name, large.structure_name
    if large.saturated_structure:
        return True
    if len(small.classes) != len(large.classes):
        return False
    if names[1] in _TRAITS:
        return names[0] in _TRAITS[: _TRAITS.index(names[1]) + 1]
    return names[0] == names[1] or _can_reproduce(small, large)


def _can_reproduce(small: Model, large: Model) -> bool:
    """Whether an arbitrary distribution of `small` is one of `large`, and so all are.

    Names do not settle it: a log-linear structure contains independence for binary attributes,
    but not with levels, nor under every hierarchy.
    """
    neutral = small.structure.neutral()
    arbitrary = neutral + np.random.default_rng(0).uniform(0.05, 0.3, len(neutral))
    wanted = small.structure.proportions(arbitrary)[-1:]
    wanted = wanted / wanted.sum()
    family = build_structure(large.structure_name, large.classes, 1)
    params, last_gap = family.neutral(), np.inf
    for _ in range(_MOST_UPDATES):
        params = family.update(params, wanted)
        gap = np.abs(family.proportions(params) - wanted).sum()
        if gap < _SAME or abs(gap - last_gap) < _SAME / 100:
            break
        last_gap = gap
    return bool(gap < _SAME)


def _why_not_within(small: Model, at: int, large: Model, other_at: int, found: Ints) -> str | None:
    """Compare two steps class by class; `found` places the classes of `small` in `large`."""
    step, other = small.steps[at], large.steps[other_at]
    mine, theirs = step.design, other.design
    codes = large.cells.of_class[other_at, found].astype(int) * mine.n_cells
    their_cells, my_cells = np.divmod(np.unique(codes + small.cells.of_class[at]), mine.n_cells)
    lower, upper = (bound[step.cells][my_cells] for bound in small.bounds)
    floor, ceiling = (bound[other.cells][their_cells] for bound in large.bounds)
    if (lower < floor).any() or (upper > ceiling).any():
        return "the larger one has fixed or bounded items that the smaller one has not"
    if other.row in large.fixed_rows:
        return None
    if theirs.model.shared:
        alike = _needs(small, step) == _needs(large, other) and step.row not in small.fixed_rows
        within = alike and mine.model is theirs.model
    else:
        within = _spans(theirs, their_cells, mine, my_cells)
    if within and (len(their_cells) == theirs.n_cells or _extends(theirs, small, large)):
        return None
    return f"on item {step.label}, {mine.model.title} is no special case of {theirs.model.title}"


def _needs(model: Model, step: Step) -> dict[str, int]:
    return {model.q.attributes[k]: model.q.entries[step.row, k] for k in step.attributes}


def _spans(theirs: Design, their_cells: Ints, mine: Design, my_cells: Ints) -> bool:
    """Whether `theirs` can give these cells whatever `mine` gives the cells paired with them."""
    if len(np.unique(their_cells)) < len(their_cells):
        return False
    if theirs.free_cells:
        return True
    same_scale = mine.model.link is theirs.model.link
    offered = theirs.matrix[their_cells]
    wanted = (mine.matrix if same_scale else np.eye(mine.n_cells))[my_cells]
    return bool(matrix_rank(np.hstack([offered, wanted])) == matrix_rank(offered))


def _extends(theirs: Design, small: Model, large: Model) -> bool:
    """Whether the cells that only `large` has can then be kept within 0 and 1, and in order."""
    additive = all(term.kind != "interaction" for term in theirs.terms)
    unbounded = theirs.model.link is LOGIT and not large.monotone
    return theirs.free_cells or unbounded or (additive and small.monotone)
