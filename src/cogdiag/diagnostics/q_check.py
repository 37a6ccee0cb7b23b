"""What a Q-matrix can measure, before there are any responses."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Ints
from cogdiag.data import as_qmatrix
from cogdiag.data.names import listing
from cogdiag.diagnostics.identifiability import (
    Forms,
    forms_of,
    has_generic_blocks,
    hidden_levels,
    twin_columns,
)
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import LimitError
from cogdiag.models.classes import profile_labels
from cogdiag.models.identification import exchangeable, nonzero_cells
from cogdiag.models.model import Model
from cogdiag.models.specify import Hierarchy, ModelChoice, specify

MOST_PROFILES_LISTED = 2**16
Verdict = Literal["yes", "generically", "not guaranteed", "no"]


class _ItemCounts(NamedTuple):
    attributes: tuple[str, ...]
    items: Ints
    alone: Ints


@dataclass(frozen=True, eq=False, repr=False)
class QCheck(Result):
    """What a Q-matrix can and cannot measure under a model.

    Attributes
    ----------
    complete : bool or None
        Whether the items tell all profiles apart; None if that is not known.
    identifiable : {"yes", "generically", "not guaranteed", "no"}
        "generically" means for all but exceptional parameter values.
    n_profiles, n_distinguishable : int or None
        The permitted profiles, and the sets of them that items tell apart; None if too many to
        count.
    indistinguishable : tuple of tuple of str
        The sets of profiles that no item tells apart. Past 65,536 profiles, only examples.
    entangled : tuple of str
        The attributes that no item needs alone, or with nothing but their prerequisites.
    findings : tuple of str
    """

    complete: bool | None
    identifiable: Verdict
    n_profiles: int | None
    n_distinguishable: int | None
    indistinguishable: tuple[tuple[str, ...], ...]
    entangled: tuple[str, ...]
    findings: tuple[str, ...]
    _counts: _ItemCounts = field(repr=False)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """Per attribute: the ``items`` that need it, and those that need it ``alone``."""
        names, items, alone = self._counts
        return pd.DataFrame({"items": items, "alone": alone}, pd.Index(names, name="attribute"))

    def _parts(self) -> Iterator[Part]:
        yield ShownTable(self.attributes, key="attributes")
        yield "\n".join(self.findings)
        yield Exported("complete", "identifiable", "n_profiles", "n_distinguishable")
        yield Exported("indistinguishable", "entangled", "findings")


def check_q(
    q: Any,
    model: ModelChoice = "gdina",
    hierarchy: Hierarchy | None = None,
    *,
    levels: int | Mapping[str, int] | None = None,
) -> QCheck:
    """Check a Q-matrix for coverage, completeness and identifiability.

    Parameters
    ----------
    q : DataFrame, array or path
    model, hierarchy, levels
        As in `cogdiag.fit`.

    Returns
    -------
    QCheck
    """
    built = specify(as_qmatrix(q), model, hierarchy=hierarchy, levels=levels)
    counts, forms, hidden = _item_counts(built), forms_of(built), list(hidden_levels(built))
    n_profiles, n_sets, merged = _profile_sets(built, forms, [pair for _, pair in hidden])
    complete = False if merged else None if (hidden or forms.other.any()) and not n_sets else True
    verdict, sentence = _identifiability(built, counts, forms, complete)
    entangled = _entangled(built, forms)
    findings = [*_coverage(counts, entangled), *_twins(built), sentence]
    if merged:
        names = ", ".join(_level_name(built, k, pair[1, k]) for k, pair in hidden)
        how_many = f"only {n_sets:,} sets of the {n_profiles:,}" if n_sets else "only some"
        remedy = f" Add an item that needs nothing else for each of {names}." if names else ""
        findings[-1:-1] = [
            f"The Q-matrix is not complete for {built.title}: it tells apart {how_many} profiles "
            f"(not {merged[0][0]} from {merged[0][1]}, for example).{remedy}"
        ]
    elif complete:
        findings.insert(
            -1, f"The Q-matrix is complete for {built.title}: it tells all profiles apart."
        )
    n_sets = n_profiles if complete else n_sets
    return QCheck(complete, verdict, n_profiles, n_sets, merged, entangled, tuple(findings), counts)


def _level_name(model: Model, attribute: int, level: int) -> str:
    name = f"'{model.q.attributes[attribute]}'"
    return f"{name} at level {level}" if model.classes.levels[attribute] > 2 else name


def _entangled(model: Model, forms: Forms) -> tuple[str, ...]:
    # Where any one attribute will do, a prerequisite hides the attribute instead of coming with it.
    entries, found = model.q.entries, []
    users, attributes = nonzero_cells(entries)
    for k, name in enumerate(model.q.attributes):
        own = users[attributes == k]
        rows = entries[own[~forms.dino[own]]]
        comes_with = np.minimum(rows[:, [k]], model.classes.implied[k])
        if not (rows <= comes_with).all(axis=1).any():
            found.append(name)
    return tuple(found)


def _item_counts(model: Model) -> _ItemCounts:
    q, (rows, attributes) = model.q, nonzero_cells(model.q.entries)
    pairs = q.item_of_row[rows] * len(q.attributes) + attributes
    alone = np.bincount(rows)[rows] == 1
    counts = (
        np.bincount(np.unique(each) % len(q.attributes), minlength=len(q.attributes))
        for each in (pairs, pairs[alone])
    )
    return _ItemCounts(q.attributes, *counts)


def _profile_sets(
    model: Model, forms: Forms, examples: list[Ints]
) -> tuple[int | None, int | None, tuple[tuple[str, ...], ...]]:
    """The numbers of profiles and of their sets, and the sets of more than one."""
    n_profiles = None
    with suppress(LimitError):  # a tangled hierarchy, or an item with very many attributes
        n_profiles = model.classes.count
        if not (examples or forms.other.any()):
            return n_profiles, n_profiles, ()
        if n_profiles <= MOST_PROFILES_LISTED:
            return n_profiles, len(model.equivalence_classes), _merged_profiles(model)
    # A pair that DINA items confuse may be one that DINO items tell apart.
    if forms.other.any() or (forms.dina.any() and forms.dino.any()):
        return n_profiles, None, ()
    return n_profiles, None, tuple(tuple(profile_labels(pair)) for pair in examples)


def _merged_profiles(model: Model) -> tuple[tuple[str, ...], ...]:
    classes = model.classes
    sets: dict[int, list[str]] = {}
    set_of_class = model.equivalence_classes.of_class.tolist()
    for at in classes.display_order.tolist():
        sets.setdefault(set_of_class[at], []).append(classes.labels[at])
    return tuple(tuple(each) for each in sets.values() if len(each) > 1)


def _coverage(counts: _ItemCounts, entangled: tuple[str, ...]) -> Iterator[str]:
    if few := list(compress(counts.attributes, counts.items < 3)):
        yield f"Fewer than three items measure {listing(few)}."
    if entangled:
        yield f"No item measures only {listing(entangled)}."


def _twins(model: Model) -> Iterator[str]:
    for pair in exchangeable(model.classes, model.q.entries):
        first, second = (model.q.attributes[k] for k in pair)
        yield f"The same items measure '{first}' and '{second}': no fit can say which is which."


def _identifiability(
    model: Model, counts: _ItemCounts, forms: Forms, complete: bool | None
) -> tuple[Verdict, str]:
    needs = model.q.entries > 0
    alone, binary = needs.sum(axis=1) == 1, max(model.classes.levels) == 2
    if complete is False:
        return "no", "So the class proportions are not identifiable, only their totals over sets."
    if exchangeable(model.classes, model.q.entries):
        return "no", (
            "The model is not identifiable: attributes that the same items measure can trade "
            "places. Add an item that needs one without the other."
        )
    if binary and (needs[alone & (model.q.step_of_row == 1)].sum(axis=0) >= 3).all():
        return "yes", "The model is identifiable: each attribute has three items to itself."
    features = {
        "levels": not binary,
        "graded items": model.q.graded,
        "hierarchies": model.classes.hierarchy,
        "shared parameters": any(each.shared for each in model.item_models),
        "this item model": forms.other.any(),
    }
    if uncovered := " or ".join(name for name, present in features.items() if present):
        return "not guaranteed", (
            "Identifiability is not guaranteed: the conditions checked here do not cover "
            f"{uncovered}. See if the standard errors exist."
        )
    dina, dino = forms.dina, forms.dino
    if (dina | alone).all() or (dino | alone).all():
        return _two_group_items(needs, counts)
    # The search can give up, so it must see the attributes in an order of their own.
    if has_generic_blocks(needs[:, model.classes.canonical_attributes], ~(dina | dino)):
        return "generically", (
            "The model is identifiable for all but exceptional values (Gu and Xu, 2021), such as "
            "main effects of zero."
        )
    kind = " (not DINA or DINO items of several attributes)" if (dina | dino).any() else ""
    return "not guaranteed", (
        f"Identifiability is not guaranteed: that takes two different items{kind} for each "
        "attribute, and further items that cover all attributes. See if the standard errors exist."
    )


def _two_group_items(needs: Flags, counts: _ItemCounts) -> tuple[Verdict, str]:
    """The necessary and sufficient conditions for a complete DINA or DINO Q-matrix."""
    if (counts.items < 3).any():
        return "no", "The model is not identifiable: each attribute needs three items."
    if twins := twin_columns(needs):
        return "no", (
            f"The model is not identifiable: but for one item each, the same items measure "
            f"{listing(counts.attributes[k] for k in twins[0])}."
        )
    return "yes", "The model is identifiable: it meets the conditions of Gu and Xu (2019)."
