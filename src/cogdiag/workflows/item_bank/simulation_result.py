"""What came of giving an adaptive test to many respondents."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.engine.item_bank.sittings import NO_ITEM
from cogdiag.models.model import Model
from cogdiag.models.tables import level_labels
from cogdiag.results.respondents import side_by_side
from cogdiag.workflows.item_bank.adaptive_test import AdaptiveTest
from cogdiag.workflows.item_bank.respondents import standard_error

_ROWS_SHOWN = 20


class Courses(NamedTuple):
    """Respondents x steps, for as long as each one's test went on; and how it ended."""

    items: Ints
    classes: Ints  # the most probable, after that item
    certainties: Floats
    mastery: Floats  # respondents x levels of attributes
    draws: Ints  # per respondent: the one from which the answers were simulated

    @classmethod
    def empty(cls, n: int, longest: int, n_levels: int) -> "Courses":
        """Room for so many respondents."""
        items, classes = np.full((2, n, longest), NO_ITEM, np.int32)
        certainties, mastery = np.zeros((n, longest)), np.zeros((n, n_levels))
        return cls(items, classes, certainties, mastery, np.zeros(n, np.intp))


@dataclass(frozen=True, eq=False, repr=False)
class AdaptiveSimulation(Result):
    """The accuracy, length and exposure of an adaptive test.

    Attributes
    ----------
    is_simulated : bool
        Whether the respondents were simulated, and not read from responses.
    notes : tuple of str
    """

    _test: AdaptiveTest
    _courses: Courses
    _true_profiles: Ints | None
    _index: pd.Index
    is_simulated: bool
    notes: tuple[str, ...]

    @property
    def n(self) -> int:
        """The number of respondents."""
        return len(self._index)

    @property
    def max_exposure(self) -> float | None:
        """The limit on exposure that was asked for."""
        return self._test.max_exposure

    @property
    def accuracy(self) -> float | None:
        """The share whose most probable profile is right; None if true profiles are unknown."""
        return None if self._true_profiles is None else float(self.by_length["accuracy"].iloc[-1])

    @property
    def accuracy_se(self) -> float | None:
        """Its standard error. For simulated respondents that includes the calibration's error."""
        if self._true_profiles is None:
            return None
        return standard_error(self._right, self._courses.draws)

    @property
    def certainty(self) -> float:
        """The mean probability of that profile: the accuracy that the test claims."""
        return float(self.by_length["certainty"].iloc[-1])

    @property
    def mean_length(self) -> float:
        """The mean number of items."""
        return float(self._lengths.mean())

    @cached_property
    def by_length(self) -> pd.DataFrame:
        """After each item: accuracy and certainty if everyone stopped, and the share who did."""
        lengths, courses = self._lengths, self._courses
        steps = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
        columns = {"certainty": np.take_along_axis(courses.certainties, steps, 1).mean(axis=0)}
        if self._true_profiles is not None:
            truth = self._model.classes.find(self._true_profiles)
            right = np.take_along_axis(courses.classes, steps, 1) == truth[:, None]
            columns = {"accuracy": right.mean(axis=0)} | columns
        columns["finished"] = np.bincount(lengths)[1:].cumsum() / self.n
        return pd.DataFrame(columns, pd.RangeIndex(1, lengths.max() + 1, name="items"))

    @cached_property
    def attributes(self) -> pd.Series | None:
        """The share of those profiles that are right on each attribute."""
        if self._true_profiles is None:
            return None
        names = pd.Index(self._model.q.attributes, name="attribute")
        return pd.Series(self._right_by_attribute.mean(axis=0), names, name="accuracy")

    @cached_property
    def exposure(self) -> pd.Series:
        """The share of respondents who got each item."""
        items, names = self._courses.items, pd.Index(self._model.q.items, name="item")
        uses = np.bincount(items[items != NO_ITEM], minlength=len(names))
        return pd.Series(uses / self.n, names, name="exposure")

    @property
    def overlap(self) -> float:
        """The share of one respondent's items that another gets too, on average."""
        return float((self.exposure**2).sum() / self.mean_length)

    @cached_property
    def respondents(self) -> pd.DataFrame:
        """For each: mastery, the most probable profile, its certainty, the length, and if right."""
        classes, last = self._model.classes, self._last(self._courses.classes)
        more = {
            "profile": np.array(classes.labels, object)[last],
            "certainty": self._last(self._courses.certainties),
            "length": self._lengths,
        }
        if self._true_profiles is not None:
            more["right"] = self._right
        reached, levels = self._courses.mastery.clip(max=1), list(level_labels(self._model))
        mastery = pd.DataFrame(reached, self._index, levels)
        return side_by_side(mastery, pd.DataFrame(more, self._index))

    @cached_property
    def items(self) -> pd.DataFrame:
        """Respondents x 1, 2 and so on: the items that each got, in order."""
        names, longest = np.array([*self._model.q.items, None], object), self._lengths.max()
        given = names[self._courses.items[:, :longest]]
        return pd.DataFrame(given, self._index, range(1, longest + 1))

    @property
    def findings(self) -> list[str]:
        """The main figures, in sentences."""
        test, exposure = self._test, self.exposure
        claim = f"The test is {self.certainty:.1%} certain of a whole profile, on average."
        if (accuracy := self.accuracy) is not None:
            error = self.accuracy_se
            claim = f"{accuracy:.1%} of whole profiles are right (SE {error:.1%}). {claim}"
        sentences = [claim]
        if test.certainty is not None:
            certain = self._last(self._courses.certainties) >= test.certainty
            ending = f"It takes {self.mean_length:.1f} items on average, and {certain.mean():.1%}"
            ending += " reach the certainty."
            if accuracy is not None and certain.any():
                ending += f" Of those, {self._right[certain].mean():.1%} are right."
            sentences.append(ending)
        return [
            *sentences,
            f"It uses {np.count_nonzero(exposure)} of {len(exposure)} items. The most exposed goes "
            f"to {exposure.max():.0%} of respondents, and two share {self.overlap:.0%} of their "
            "items.",
        ]

    @property
    def headline(self) -> str:
        """What was tried."""
        who = "simulated respondents" if self.is_simulated else "respondents' stored answers"
        return f"An adaptive test that ends {self._test.ending}, on {self.n:,} {who}"

    def _parts(self) -> Iterator[Part]:
        yield "\n".join([self.headline, *self.findings])
        table, style = self.by_length, "{:.3f}"
        yield ShownTable(
            table.reset_index(), key="by_length", number_format=style, most_rows=_ROWS_SHOWN
        )
        if self.attributes is not None:
            yield ShownTable(self.attributes.to_frame(), number_format=style)
        yield Exported("n", "is_simulated", "accuracy", "accuracy_se", "certainty")
        yield Exported("mean_length", "attributes", "exposure", "overlap")
        yield Notes(self.notes)

    @property
    def _model(self) -> Model:
        return self._test.calibration.model

    @cached_property
    def _lengths(self) -> Ints:
        return np.count_nonzero(self._courses.items != NO_ITEM, axis=1)

    @cached_property
    def _right_by_attribute(self) -> Flags:
        assigned = self._model.classes.profiles[self._last(self._courses.classes)]
        return assigned == self._true_profiles

    @property
    def _right(self) -> Flags:
        return self._right_by_attribute.min(axis=1)

    def _last(self, by_step: np.ndarray) -> np.ndarray:
        return by_step[np.arange(self.n), self._lengths - 1]
