"""A model: classes, steps that sort them into latent groups, and a family of distributions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product
from math import prod

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints, frozen
from cogdiag.data import QMatrix
from cogdiag.engine.tiles import LatentGroups
from cogdiag.errors import InputError, LimitError
from cogdiag.models.classes import Classes, count_in_words, profile_labels, profile_order
from cogdiag.models.design import ItemDesign, lay_out
from cogdiag.models.equivalence import EquivalenceClasses
from cogdiag.models.identification import Identification, exchangeable, identify
from cogdiag.models.items import ItemModel
from cogdiag.models.items.options import of_options
from cogdiag.models.row_models import suited_to, title_of
from cogdiag.models.steps import ParameterBlock, Step, single_block, tied_block
from cogdiag.models.structures import Structure, build_structure

LEAST_PROBABILITY = 1e-4  # so that no response is impossible, and every link is finite
MOST_ATTRIBUTES_PER_ITEM = 12  # a saturated design then has 4,096 x 4,096 entries
MOST_STEPS_BY_CLASSES = 2**31  # their table of latent groups then takes 4 GB


@dataclass(frozen=True, eq=False)
class _Layout:
    """How one row of the Q-matrix sorts profiles into latent groups."""

    attributes: tuple[int, ...]  # sorted by name
    thresholds: tuple[int, ...]  # the level that it needs of each; 0 where it sees every level
    levels: tuple[int, ...]  # how many it sees of each
    design: ItemDesign
    latent_group_of_code: Ints

    def latent_groups_of(self, profiles: Ints) -> Ints:
        columns = (profiles[:, k] for k in self.attributes)
        return self.latent_group_of_code.take(_pattern_codes(columns, self.thresholds, self.levels))


def _pattern_codes(
    columns: Iterable[Ints], thresholds: Sequence[int], levels: Sequence[int]
) -> Ints:
    """Each profile's place in the grid of an item's patterns, from its attributes' columns."""
    seen = [
        held >= threshold if threshold else held
        for held, threshold in zip(columns, thresholds, strict=True)
    ]
    codes = seen[0].astype(np.int16)
    for column, count in zip(seen[1:], levels[1:], strict=True):
        codes *= count
        codes += column
    return codes


@lru_cache(maxsize=256)  # most items have the patterns of an earlier one
def _labelled_patterns(design: ItemDesign, columns: tuple[int, ...]) -> dict[str, int]:
    """The latent group of each of a design's patterns, written with its columns in this order."""
    patterns = design.patterns[:, columns]
    order = profile_order(patterns)
    places = design.latent_group_of_pattern[order].tolist()
    return dict(zip(profile_labels(patterns[order]), places, strict=True))


@dataclass(frozen=True, eq=False)
class Model:
    """Everything about a diagnosis model but its values.

    Steps, patterns and classes stand in a canonical order, by name. Tables restore the user's.
    The classes need not be few enough to list, except for what has an entry for each of them.

    Attributes
    ----------
    q : QMatrix
    item_models : tuple of ItemModel
        One per row of `q`. Each becomes the form that suits the row's options or strategies.
    classes : Classes
    monotone : bool
        Whether mastering more never lowers a success probability.
    structure_name : str
    groups : tuple of str
        The groups, each with its own class distribution; empty for one population.
    copies : mapping
        For each item freed across groups, the sets of groups that share a copy of it.
    limits : mapping
        ``{step name: {pattern: (lowest, highest)}}``; a step whose limits all meet is fixed.
    """

    q: QMatrix
    item_models: tuple[ItemModel, ...]
    classes: Classes
    monotone: bool = True
    structure_name: str = "saturated"
    groups: tuple[str, ...] = ()
    copies: Mapping[str, tuple[tuple[int, ...], ...]] = field(default_factory=dict)
    limits: Mapping[str, Mapping[str, tuple[float, float]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        suited = suited_to(self.q, self.item_models, self.classes.canonical_attributes)
        object.__setattr__(self, "item_models", suited)

    @property
    def n_groups(self) -> int:
        """The number of class distributions."""
        return len(self.groups) or 1

    @property
    def cohorts(self) -> tuple[str, ...]:
        """The groups that respondents belong to. Only a repeated test has more `groups`."""
        return self.groups

    @property
    def occasions(self) -> tuple[str, ...]:
        """Those of a repeated test."""
        return ()

    @property
    def title(self) -> str:
        """The name of the estimated items' model, or "Mixed"."""
        models = [model for row, model in enumerate(self.item_models) if row not in self.fixed_rows]
        return title_of(models or self.item_models)

    @cached_property
    def fixed_rows(self) -> frozenset[int]:
        """The rows of the Q-matrix that are held at given values."""
        blocks = self.blocks if self.limits else ()
        steps = (block.steps[0] for block in blocks if block.fixed)
        return frozenset(step.row for step in steps if not step.option)

    @cached_property
    def structure(self) -> Structure:
        """The family of class distributions."""
        return build_structure(self.structure_name, self.classes, self.n_groups)

    def require_listable(self) -> None:
        """Refuse a model whose classes are too many to visit one by one."""
        if len(self.item_models) * len(self.classes) > MOST_STEPS_BY_CLASSES:
            raise LimitError(
                f"{len(self.item_models)} items x {len(self.classes):,} classes is past the limit "
                f"of {MOST_STEPS_BY_CLASSES:,}. A hierarchy, or fewer attributes, would help."
            )

    @property
    def is_listable(self) -> bool:
        """Whether `require_listable` passes."""
        try:
            self.require_listable()
        except LimitError:
            return False
        return True

    @cached_property
    def _layouts(self) -> list[_Layout]:
        """One for each row of Q; rows that are alike share theirs."""
        keys = list(zip(self.item_models, map(np.ndarray.tobytes, self.q.entries), strict=True))
        rows = {key: row for row, key in enumerate(keys)}
        laid_out = {key: self._lay_out_row(row, key[0]) for key, row in rows.items()}
        return [laid_out[key] for key in keys]

    def _lay_out_row(self, row: int, model: ItemModel) -> _Layout:
        classes, needs = self.classes, self.q.entries[row]
        attributes = tuple(sorted(needs.nonzero()[0].tolist(), key=classes.attributes.__getitem__))
        if model.sees_levels:
            thresholds, levels = (
                (0,) * len(attributes),
                tuple(classes.levels[k] for k in attributes),
            )
        else:
            thresholds, levels = tuple(map(needs.item, attributes)), (2,) * len(attributes)
        if (n_patterns := prod(levels)) > 2**MOST_ATTRIBUTES_PER_ITEM:
            raise LimitError(
                f"Item {self.q.row_labels[row]} needs {len(attributes)} attributes, which give "
                f"{count_in_words(n_patterns)} patterns; the limit is {MOST_ATTRIBUTES_PER_ITEM} "
                "binary ones."
            )
        reachable = None
        if classes.hierarchy:
            # A pattern occurs if and only if the lowest profile that reaches it still shows it.
            reached = np.indices(levels).reshape(len(levels), -1).T * np.maximum(thresholds, 1)
            implied = classes.implied[np.ix_(attributes, attributes)]
            lowest = np.minimum(reached[:, :, None], implied).max(axis=1)
            reachable = tuple(np.unique(_pattern_codes(lowest.T, thresholds, levels)).tolist())
        return _Layout(attributes, thresholds, levels, *lay_out(model, levels, reachable))

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The binary steps, in canonical order. Those that share coefficients stand together."""
        q, steps, end = self.q, [], 0
        items, scores = q.item_of_row.tolist(), q.step_of_row.tolist()
        keys = [
            (model.name if model.shared else "", q.items[item], score)
            for model, item, score in zip(self.item_models, items, scores, strict=True)
        ]
        for row in sorted(range(len(keys)), key=keys.__getitem__):
            item, attributes = items[row], self._layouts[row].attributes
            chain, copies = enumerate(self._chain_of(row)), self.copies.get(q.items[item], ((),))
            for (option, (name, design)), groups in product(chain, copies):
                served = f" [{', '.join(self.groups[group] for group in groups)}]" if groups else ""
                place = slice(end, end := end + design.n_latent_groups)
                which = row, item, scores[row], groups
                steps.append(Step(name + served, *which, attributes, design, place, name, option))
        return tuple(steps)

    def _chain_of(self, row: int) -> Iterator[tuple[str, ItemDesign]]:
        """The names and designs of a row's own step, and of each wrong option's but the last."""
        name = self.q.row_labels[row]
        yield name, self._layouts[row].design
        if name in self.q.options:
            vectors, labels = self.item_models[row].vectors, self.q.options[name].labels
            for option in range(1, len(labels) - 1):
                model = of_options(vectors, option, option == len(labels) - 2)
                yield f"{name}={labels[option]}", self._lay_out_row(row, model).design

    @cached_property
    def display_order(self) -> list[int]:
        """Positions of the steps, in the order of the Q-matrix."""
        return sorted(range(len(self.steps)), key=lambda at: self.steps[at].row)

    @property
    def scored_steps(self) -> list[Step]:
        """In that order, the steps that give a point: all but those of wrong options."""
        return [self.steps[at] for at in self.display_order if not self.steps[at].option]

    def steps_of(self, group: int) -> Ints:
        """For each row of the Q-matrix, the position of the step that `group` takes."""
        own = (at for at in self.display_order if not self.steps[at].option)
        return np.fromiter((at for at in own if self.steps[at].serves(group)), np.intp)

    @property
    def n_latent_groups(self) -> int:
        """The length of the vector of probabilities."""
        return self.steps[-1].latent_groups.stop

    @cached_property
    def first_latent_groups(self) -> Ints:
        """Where each step's latent groups begin, and where the last step's end."""
        return np.array([0] + [step.latent_groups.stop for step in self.steps])

    def latent_groups_of(self, profiles: Ints) -> Iterator[Ints]:
        """For each step, the latent group of each permitted profile, counted within the step."""
        for step in self.steps:
            yield self._layouts[step.row].latent_groups_of(profiles)

    @cached_property
    def latent_groups(self) -> LatentGroups:
        """The latent group of each class on each step."""
        self.require_listable()
        layouts = [self._layouts[step.row] for step in self.steps]
        found = {each: each.latent_groups_of(self.classes.profiles) for each in set(layouts)}
        return LatentGroups(np.array([found[each] for each in layouts]), self.first_latent_groups)

    @cached_property
    def mastered_share(self) -> Floats:
        """How far each latent group lies from its step's lowest pattern (0) to its highest (1)."""
        return frozen(np.concatenate([step.design.mastered_share for step in self.steps]))

    def patterns(self, step: Step) -> dict[str, int]:
        """The latent group of each of a step's patterns, whose attributes are in Q's order."""
        attributes, first = step.attributes, step.latent_groups.start
        within = _labelled_patterns(step.design, tuple(map(attributes.index, sorted(attributes))))
        return {pattern: first + place for pattern, place in within.items()}

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest probability of each latent group."""
        lower = np.full(self.n_latent_groups, LEAST_PROBABILITY)
        upper = 1 - lower
        for step in self.steps if self.limits else ():
            label = step.name
            places = self.patterns(step) if label in self.limits else {}
            for pattern, (lowest, highest) in self.limits.get(label, {}).items():
                if (at := places.get(pattern)) is not None:
                    lower[at], upper[at] = max(lower[at], lowest), min(upper[at], highest)
                    if lower[at] > upper[at]:
                        raise InputError(f"No probability meets the bounds on {label}, {pattern}.")
        return frozen(lower), frozen(upper)

    @cached_property
    def blocks(self) -> tuple[ParameterBlock, ...]:
        """The sets of latent groups that are estimated together, in order."""
        lower, upper = self.bounds
        blocks, sharing = [], dict[ItemModel, list[Step]]()
        for step in self.steps:
            own = step.latent_groups
            fixed = bool(self.limits) and bool((lower[own] == upper[own]).all())
            if step.design.model.shared and not fixed:
                sharing.setdefault(step.design.model, []).append(step)
            else:
                blocks.append(single_block(step, fixed))
        return (*blocks, *map(tied_block, sharing.values()))

    @cached_property
    def n_item_params(self) -> int:
        """The number of free item parameters."""
        return sum(len(block.terms) for block in self.blocks if not block.fixed)

    @property
    def n_params(self) -> int:
        """The nominal number of free parameters, which information criteria use."""
        return self.n_item_params + self.structure.n_params

    @cached_property
    def equivalence_classes(self) -> EquivalenceClasses:
        """The sets of classes that no item tells apart."""
        return self._equivalence_under(np.arange(len(self.steps)))

    @cached_property
    def distinct_latent_groups(self) -> LatentGroups:
        """`latent_groups` for the first class of each equivalence class alone."""
        every, equivalence = self.latent_groups, self.equivalence_classes
        if not equivalence.joins_any:
            return every
        return every._replace(of_class=every.of_class.take(equivalence.firsts, axis=1))

    def _equivalence_under(self, taken: Ints) -> EquivalenceClasses:
        steps = [self.steps[at] for at in taken]
        apart = {
            (step.attributes[0], int(self.q.entries[step.row, step.attributes[0]]))
            for step in steps
            if len(step.attributes) == 1
        }
        if len(apart) == sum(self.classes.levels) - len(self.classes.levels):
            every = frozen(np.arange(len(self.classes)))
            return EquivalenceClasses(self.classes, every, every)
        # Equal sums mean equal latent groups, but for a chance of 1 in 2**64 per pair.
        codes = np.random.PCG64(0).random_raw(self.n_latent_groups)
        sums = np.zeros(len(self.classes), np.uint64)
        for step, at in zip(steps, taken, strict=True):
            sums += codes[step.latent_groups].take(self.latent_groups.of_class[at])
        return EquivalenceClasses.by(self.classes, sums)

    @cached_property
    def identification(self) -> Identification:
        """What the items and the structure identify, if every group answers every item."""
        return self.identification_from(np.ones((self.n_groups, len(self.steps)), bool))

    def identification_from(self, taken: Flags) -> Identification:
        """The same, if each group answers only these of the steps (groups x steps)."""
        sets = [
            self.equivalence_classes if row.all() else self._equivalence_under(row.nonzero()[0])
            for row in taken
        ]
        rows = [self.steps[at].row for at in np.flatnonzero(taken.any(axis=0))]
        # Given values or bounds on an item that sees its attributes apart say which is which.
        named = [
            step.attributes
            for step in self.steps
            if step.design.n_latent_groups > 2 and step.name in self.limits
        ]
        pairs = exchangeable(self.classes, self.q.entries[rows])
        twins = [pair for pair in pairs if not any(pair[0] in each for each in named)]
        return identify(self.structure, sets, twins)

    @property
    def n_identified_params(self) -> int:
        """The nominal count, less the structure's parameters that no responses could show."""
        return self.n_item_params + self.identification.n_params

    @property
    def leaves_attributes_open(self) -> bool:
        """Whether the items leave sets of classes whose split the structure does not settle."""
        return self.equivalence_classes.joins_any and bool(self.identification.open.any())

    def on_bound(self, probabilities: Floats, within: float = 1e-6) -> Flags:
        """Which estimated probabilities sit on one of their bounds."""
        lower, upper = self.bounds
        return (np.minimum(probabilities - lower, upper - probabilities) < within) & (lower < upper)

    def select(self, items: Sequence[str]) -> tuple["Model", Ints]:
        """The model of some of the items, and where its latent groups are in this one."""
        q = self.q.select(items)
        models = dict(zip(self.q.row_labels, self.item_models, strict=True))
        part = replace(self, q=q, item_models=tuple(models[label] for label in q.row_labels))
        every = np.arange(self.n_latent_groups)
        places = {step.label: every[step.latent_groups] for step in self.steps}
        return part, np.concatenate([places[step.label] for step in part.steps])

    def with_item_model(self, model: ItemModel) -> "Model":
        """The same model with `model` on every item that is not fixed."""
        rows = enumerate(self.item_models)
        chosen = (old if row in self.fixed_rows else model for row, old in rows)
        return replace(self, item_models=tuple(chosen))
