"""Which models are special cases of which."""

from dataclasses import replace

from cogdiag.models.items import ITEM_MODELS
from cogdiag.models.model import Model
from cogdiag.models.steps import Step

_REDUCED = ("dina", "dino", "acdm", "llm", "rrum")
_CHAINS = (
    ("higher-order:rasch", "higher-order:1pl", "higher-order:2pl"),
    ("independent", *(f"loglinear:{order}" for order in range(2, 10))),
)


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
    if (large.classes.find(small.classes.profiles[:, order]) < 0).any():
        return "the smaller one has profiles that the larger one's hierarchy rules out"
    if not _structure_within(small, large):
        return f"a {small.structure_name} structure is no special case of {large.structure_name}"
    if any(small.limits.get(label) != limits for label, limits in large.limits.items()):
        return "the larger one has fixed or bounded items that the smaller one has not"
    for item, copies in small.copies.items():
        finer = large.copies.get(item, (tuple(range(large.n_groups)),))
        if not all(any(set(part) <= set(copy) for copy in copies) for part in finer):
            return f"only the smaller one frees {item} across groups"
    steps = {large.q.row_labels[step.row]: step for step in large.steps}
    for step in small.steps:
        other = steps[small.q.row_labels[step.row]]
        if other.row not in large.fixed_rows and not _step_within(small, step, large, other):
            titles = step.design.model.title, other.design.model.title
            return f"on item {step.label}, {titles[0]} is no special case of {titles[1]}"
    return None


def _attributes(model: Model) -> dict[str, int]:
    return dict(zip(model.q.attributes, model.classes.levels, strict=True))


def _structure_within(small: Model, large: Model) -> bool:
    names = small.structure_name, large.structure_name
    if large.saturated_structure:
        return True
    if len(small.classes) != len(large.classes):
        return False
    return names[0] == names[1] or any(
        set(names) <= set(chain) and chain.index(names[0]) < chain.index(names[1])
        for chain in _CHAINS
    )


def _step_within(small: Model, step: Step, large: Model, other: Step) -> bool:
    needs, offers = (
        {model.q.attributes[k]: model.q.entries[each.row, k] for k in each.attributes}
        for model, each in ((small, step), (large, other))
    )
    mine, theirs = step.design, other.design
    if not needs.items() <= offers.items() or (theirs.model.shared and needs != offers):
        return False
    if len(theirs.terms) == len(theirs.patterns) and theirs.free_cells:
        return mine.patterns.max() <= theirs.patterns.max()
    if needs == offers and len(small.classes) == len(large.classes):
        return theirs.contains(mine)
    # With fewer attributes or classes, a model with an effect per attribute sets some to zero.
    return mine.model is theirs.model and (needs == offers or len(theirs.terms) > 2)
