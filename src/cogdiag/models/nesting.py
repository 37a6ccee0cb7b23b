"""Which models are special cases of which."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.linalg import matrix_rank

from cogdiag.arrays import Floats, Ints
from cogdiag.models.design import ItemDesign
from cogdiag.models.items import ITEM_MODELS
from cogdiag.models.links import LOGIT
from cogdiag.models.model import Model
from cogdiag.models.steps import ParameterBlock, Step

_REDUCED = ("dina", "dino", "acdm", "llm", "rrum")
_known: WeakKeyDictionary[Model, list[Model]] = WeakKeyDictionary()  # a study asks for every fit


class _Pairing(NamedTuple):
    """One step under a smaller and a larger model, and the latent groups that share a class."""

    step: Step
    my_groups: Ints
    other: Step
    their_groups: Ints


def nested_models(model: Model) -> list[Model]:
    """The standard models that are proper special cases of `model`."""
    if model not in _known:
        _known[model] = _nested_in(model)
    return _known[model]


def _nested_in(model: Model) -> list[Model]:
    designs = {step.design for block in model.blocks if not block.fixed for step in block.steps}
    smaller = [] if model.monotone else [replace(model, monotone=True)]
    choosable = (design for design in designs if not design.model.vectors)
    if all(len(design.terms) <= design.patterns.shape[1] + 1 for design in choosable):
        return smaller
    for name in _REDUCED:
        reduced = model.with_item_model(ITEM_MODELS[name])
        pairs = {(a.design, b.design) for a, b in zip(model.steps, reduced.steps, strict=True)}
        if all(large is small or large.contains(small) for large, small in pairs):
            smaller.append(reduced)
    return smaller


def why_not_nested(small: Model, large: Model) -> str | None:
    """Say why `small` is not a special case of `large`, or give None if it is."""
    if {step.name for step in small.steps} != {step.name for step in large.steps}:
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
    if small.structure.differs_by_person > large.structure.differs_by_person:
        return "only the smaller one has covariates or occasions"
    if not large.structure.contains(small.structure):
        names = small.structure_name, large.structure_name
        return f"on these profiles, the {names[0]} structure is no special case of {names[1]}"
    for item, copies in small.copies.items():
        finer = large.copies.get(item, (tuple(range(large.n_groups)),))
        if not all(any(set(part) <= set(copy) for copy in copies) for part in finer):
            return f"only the smaller one frees {item} across groups"
    places = {step.name: at for at, step in enumerate(large.steps)}
    pairings = [
        _pairing(small, at, large, places[step.name], found) for at, step in enumerate(small.steps)
    ]
    for pairing in pairings:
        if reason := _why_not_within(small, large, pairing):
            return reason
    for block in large.blocks:
        is_tied = block.item_model.shared and not block.fixed
        if is_tied and not _spans_jointly(block, small, pairings):
            return f"the smaller one lacks the ties between items of {block.item_model.title}"
    return None


def _attributes(model: Model) -> dict[str, int]:
    return dict(zip(model.q.attributes, model.classes.levels, strict=True))


def _pairing(small: Model, at: int, large: Model, other_at: int, found: Ints) -> _Pairing:
    """Compare two steps class by class; `found` places the classes of `small` in `large`."""
    step, other = small.steps[at], large.steps[other_at]
    count = step.design.n_latent_groups
    theirs, mine = large.latent_groups.of_class[other_at, found], small.latent_groups.of_class[at]
    their_groups, my_groups = np.divmod(np.unique(theirs.astype(int) * count + mine), count)
    return _Pairing(step, my_groups, other, their_groups)


def _why_not_within(small: Model, large: Model, pairing: _Pairing) -> str | None:
    step, my_groups, other, their_groups = pairing
    mine, theirs = step.design, other.design
    lower, upper = (bound[step.latent_groups][my_groups] for bound in small.bounds)
    floor, ceiling = (bound[other.latent_groups][their_groups] for bound in large.bounds)
    if (lower < floor).any() or (upper > ceiling).any():
        return "the larger one has fixed or bounded items that the smaller one has not"
    if other.row in large.fixed_rows:
        return None
    within = _spans(theirs, their_groups, mine, my_groups)
    if within and (len(their_groups) == theirs.n_latent_groups or _extends(theirs, small, large)):
        return None
    return f"on item {step.label}, {mine.model.title} is no special case of {theirs.model.title}"


def _spans_jointly(block: ParameterBlock, small: Model, pairings: list[_Pairing]) -> bool:
    """Whether a block with ties can give all its steps at once whatever `small` gives them."""
    rows = {step.row for step in block.steps}
    pairings = [each for each in pairings if each.other.row in rows]
    mine = np.concatenate([each.step.latent_groups.start + each.my_groups for each in pairings])
    theirs = np.concatenate(
        [block.rows_of(each.other).start + each.their_groups for each in pairings]
    )
    wanted = []
    for own in small.blocks:
        count, at = len(own.matrix), mine - own.latent_groups.start
        if (inside := (at >= 0) & (at < count)).any():
            same_scale = own.item_model.link is block.item_model.link and not own.fixed
            matrix = own.matrix if same_scale else np.eye(count)
            wanted.append(matrix[at.clip(0, count - 1)] * inside[:, None])
    return _lies_in(block.matrix[theirs], np.hstack(wanted))


def _lies_in(offered: Floats, wanted: Floats) -> bool:
    return bool(matrix_rank(np.hstack([offered, wanted])) == matrix_rank(offered))


def _spans(theirs: ItemDesign, their_groups: Ints, mine: ItemDesign, my_groups: Ints) -> bool:
    """Whether `theirs` can give `their_groups` whatever `mine` gives those paired with them."""
    if len(np.unique(their_groups)) < len(their_groups):
        return False
    if theirs.is_saturated:
        return True
    if theirs.mix or mine.mix:
        return _is_same_mix(theirs, mine) and _lies_in(_stacked(theirs), _stacked(mine))
    same_scale = mine.model.link is theirs.model.link
    wanted = mine.matrix if same_scale else np.eye(mine.n_latent_groups)
    return _lies_in(theirs.matrix[their_groups], wanted[my_groups])


def _is_same_mix(first: ItemDesign, second: ItemDesign) -> bool:
    """Whether both mix the same strategies in the same way, on the same patterns."""
    a, b = first.mix, second.mix
    alike = a and b and (a.link, a.selection) == (b.link, b.selection)
    same = first.model.vectors == second.model.vectors
    return bool(alike and same and np.array_equal(first.patterns, second.patterns))


def _stacked(design: ItemDesign) -> Floats:
    """Patterns and strategies x terms."""
    assert design.mix
    return design.mix.terms[design.latent_group_of_pattern].reshape(-1, len(design.terms))


def _extends(theirs: ItemDesign, small: Model, large: Model) -> bool:
    """Whether the latent groups that only `large` has can be kept within 0 and 1, in order."""
    additive = all(term.kind in ("intercept", "main") for term in theirs.terms)
    unbounded = theirs.model.link is LOGIT and not large.monotone
    return theirs.is_saturated or unbounded or (additive and small.monotone)
