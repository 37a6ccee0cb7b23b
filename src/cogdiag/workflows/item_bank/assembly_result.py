"""Assembled forms, and how accurate they are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags
from cogdiag.diagnostics.accuracy import Accuracy
from cogdiag.diagnostics.accuracy import accuracy as accuracy_of
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.interface import option
from cogdiag.results.fit import Calibration
from cogdiag.workflows.item_bank.answers import responses_of
from cogdiag.workflows.item_bank.bank import banks_of, cautions
from cogdiag.workflows.item_bank.blueprint import (
    Blueprint,
    needs_by_item,
)
from cogdiag.workflows.item_bank.respondents import simulated, standard_error

_SIMULATED = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Assembly(Result):
    """One form, or several parallel ones.

    Attributes
    ----------
    calibration : Calibration
        The bank's, which scores any of the forms.
    """

    calibration: Calibration
    _contents: Blueprint
    _forms: Flags

    @cached_property
    def forms(self) -> list[list[str]]:
        """The items of each form, in the bank's order."""
        return [self._names(form) for form in self._forms]

    @property
    def items(self) -> list[str]:
        """The items of the form; of several forms, all that any of them has."""
        return self._names(self._forms.max(axis=0))

    @property
    def length(self) -> int:
        """The number of items in a form."""
        return len(self.forms[0])

    @property
    def accuracy(self) -> float:
        """The share of respondents whose most probable profile is right; of forms, the lowest."""
        return self._lowest[0].test

    @property
    def accuracy_se(self) -> float:
        """Its standard error, which comes mostly from that of the calibration."""
        return self._lowest[1]

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each form, the accuracy of the whole profile and then of each attribute."""
        return self._by_form([each.table["accuracy"] for each, _ in self._accuracies])

    @cached_property
    def counts(self) -> pd.DataFrame:
        """For each form, the number of items on each attribute."""
        q = self.calibration.model.q
        names = pd.Index(q.attributes, name="attribute")
        return self._by_form([pd.Series(needs_by_item(q)[f].sum(0), names) for f in self._forms])

    @cached_property
    def constraints(self) -> pd.DataFrame:
        """For each form, how many it has of the items that each constraint is about."""
        names = pd.Index([each.name for each in self._contents.constraints], name="constraint")
        counts = self._forms @ self._contents.counted
        return self._by_form([pd.Series(each, names) for each in counts])

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the accuracy should know."""
        notes = list(cautions(self.calibration))
        if len(self.calibration.model.cohorts) > 1:
            notes.append("The accuracy is that of groups of equal size.")
        for attribute, counts in self.counts.iterrows():
            if lacking := ", ".join(counts.index[counts == 0]):
                notes.append(
                    f"No item measures {attribute} in {lacking}, so its results would rest on "
                    f"other attributes. To require items, give {option('per_attribute', 1)}."
                )
        return tuple(notes)

    @property
    def headline(self) -> str:
        """What was found."""
        n_forms = len(self._forms)
        right = f"{self.accuracy:.1%} of whole profiles right (SE {self.accuracy_se:.1%})"
        items = f"{self.length} of the bank's {self._contents.n_items} items"
        if n_forms == 1:
            return f"A form with {items} gets {right}."
        return f"{n_forms} forms with {items} each get at least {right}."

    def _parts(self) -> Iterator[Part]:
        yield self.headline
        yield "\n".join(
            f"{name.capitalize()}: {', '.join(items)}"
            for name, items in zip(self.table.columns, self.forms, strict=True)
        )
        yield ShownTable(self.table, "Accuracy", key="table", number_format="{:.3f}")
        yield ShownTable(self.counts, "Items on each attribute", key="counts")
        if len(self.constraints):
            yield ShownTable(self.constraints, "Constraints", key="constraints", most_rows=30)
        yield Exported("forms", "items", "length", "accuracy", "accuracy_se")
        yield Notes(self.notes)

    @cached_property
    def _accuracies(self) -> list[tuple[Accuracy, float]]:
        return [_tried(self.calibration.select(items)) for items in self.forms]

    @property
    def _lowest(self) -> tuple[Accuracy, float]:
        return min(self._accuracies, key=lambda each: each[0].test)

    def _names(self, flags: Flags) -> list[str]:
        return [self.calibration.model.q.items[at] for at in np.flatnonzero(flags)]

    def _by_form(self, columns: list[pd.Series]) -> pd.DataFrame:
        names = [f"form {number}" for number in range(1, len(columns) + 1)]
        return pd.DataFrame(np.column_stack(columns), columns[0].index, names)


def _tried(form: Calibration) -> tuple[Accuracy, float]:
    """The accuracy with which the calibration scores simulated respondents, and its error."""
    banks, model, rng = banks_of(form), form.model, np.random.default_rng(0)
    rows, parts = np.arange(_SIMULATED // len(banks)), []
    for bank in banks:
        draws, classes, answering = simulated(bank, len(rows), rng)
        answers = [answering(rows, np.full_like(rows, at)) for at in range(len(model.q.items))]
        parts.append((draws, classes, np.column_stack(answers)))
    draws, classes, categories = map(np.concatenate, zip(*parts, strict=True))
    responses = responses_of(model.q, categories)
    if model.cohorts:
        groups = np.arange(len(banks)).repeat(len(rows))
        responses = replace(responses, groups=groups, group_names=model.cohorts)
    scored = form.evaluate(responses)
    return accuracy_of(scored), standard_error(scored.scores.best == classes, draws)
