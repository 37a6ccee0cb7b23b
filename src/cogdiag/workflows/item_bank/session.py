"""One respondent's adaptive test, live."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags
from cogdiag.checks import require_count, takes
from cogdiag.data import replacing_text
from cogdiag.data.cells import label
from cogdiag.data.names import find, listing
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.engine.item_bank.sittings import RESERVED
from cogdiag.errors import InputError
from cogdiag.likelihood.enumeration import best_classes
from cogdiag.models.tables import level_labels
from cogdiag.results.fit import Calibration, Fit
from cogdiag.workflows.item_bank.adaptive_test import AdaptiveTest, Sittings
from cogdiag.workflows.item_bank.answers import NO_ANSWER, answer_of, category_of
from cogdiag.workflows.item_bank.bank import SOURCES, calibration_of, cautions
from cogdiag.workflows.item_bank.blueprint import Count, Items, Requirements, needs_by_item
from cogdiag.workflows.item_bank.exposure import held_back

FORMAT, VERSION = "cogdiag adaptive session", 1
_ONLY_ROW = np.zeros(1, np.intp)


class Session(Result):
    """An adaptive test in progress. `cogdiag.adaptive` starts one."""

    def __init__(self, test: AdaptiveTest, group: int, held_back: Flags) -> None:
        self._test, self._group, self._model = test, group, test.calibration.model
        self._sittings = Sittings(test, test.banks[group], held_back[None])
        self._answers: dict[int, int] = {}

    @classmethod
    def restored(
        cls,
        test: AdaptiveTest,
        group: int,
        held_back: Flags,
        reserved: Flags,
        answers: list[tuple[str, Any]],
    ) -> "Session":
        """The session that had these answers, and then still these items in reserve."""
        session = cls(test, group, held_back)
        given = np.zeros_like(reserved)
        given[session._model.q.find_items(item for item, _ in answers)] = True
        if not test.blueprint.permits((given | reserved) @ test.blueprint.counted):
            raise InputError("its items do not meet its constraints.")
        session._sittings.reserve(given | reserved)
        for item, score in answers:
            session.answer(item, score)
        return session

    def next_item(self) -> str | None:
        """The item to give now, or None at the end. It stays the same until there is an answer."""
        if not self._sittings.unfinished(_ONLY_ROW).size:
            return None
        items = self._sittings.choice(_ONLY_ROW).items
        return self._model.q.items[items[0]] if len(items) else None

    def answer(self, item: str, score: int | str | None) -> None:
        """Record an answer. One that is refused changes nothing.

        Parameters
        ----------
        item : str
            Usually that of `next_item`, but any that the constraints allow will do.
        score : int, str or None
            From 0 to the item's top score; for an item with coded options, the chosen one. None is
            no answer: the item counts towards the length and the constraints, and tells nothing.
        """
        (at,) = self._model.q.find_items(label(item))
        if at in self._answers:
            raise InputError(f"Item '{item}' has been answered already.")
        category = category_of(self._model.q, at, score)
        choice = self._sittings.choice(_ONLY_ROW, at)
        if not len(choice.items):
            raise InputError(f"The test's length or constraints leave no room for item '{item}'.")
        self._sittings.record(choice, np.array([category]))
        self._answers[at] = category

    @property
    def answers(self) -> dict[str, int | str | None]:
        """The answer to each item so far, in the order given."""
        q = self._model.q
        return {q.items[at]: answer_of(q, at, each) for at, each in self._answers.items()}

    @property
    def mastery(self) -> pd.Series:
        """The probability of each attribute, as the calibration would score these answers."""
        reached = self._sittings.posteriors[0] @ self._model.classes.reaching()
        return pd.Series(reached.clip(max=1), level_labels(self._model), name="mastery")

    @property
    def profile(self) -> str:
        """The most probable profile, such as ``"101"``."""
        return self._model.classes.labels[best_classes(self._sittings.posteriors)[0][0]]

    @property
    def certainty(self) -> float:
        """The probability of that profile."""
        return float(self._sittings.posteriors.max())

    @property
    def state(self) -> dict[str, Any]:
        """All that `cogdiag.resume` needs beside the calibration, as plain values for JSON."""
        test, names = self._test, np.array(self._model.q.items, object)
        return {
            "format": FORMAT,
            "version": VERSION,
            "max_items": test.max_items and int(test.max_items),
            "certainty": test.certainty and float(test.certainty),
            "constraints": [
                each._asdict() | {"items": names[list(each.items)].tolist()}
                for each in test.contents.constraints
            ],
            "group": self._model.cohorts[self._group] if self._model.cohorts else None,
            "held_back": names[self._sittings.held_back[0]].tolist(),
            "reserved": names[self._sittings.status[0] == RESERVED].tolist(),
            "answers": [{"item": item, "score": score} for item, score in self.answers.items()],
            "mastery": self.mastery.to_dict(),
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write `state` as JSON, whole or not at all.

        Parameters
        ----------
        path : path
        """
        with replacing_text(path) as file:
            json.dump(self.state, file, indent=1, ensure_ascii=False)

    def _parts(self) -> Iterator[Part]:
        following, model = self.next_item(), self._model
        stage = "finished" if following is None else f"the next is {following}"
        yield (
            f"An adaptive test after {len(self._answers)} items; {stage}.\n"
            f"The most probable profile is {self.profile}, at {self.certainty:.1%}."
        )
        answered = [at for at, category in self._answers.items() if category != NO_ANSWER]
        asked = needs_by_item(model.q)[answered].sum(axis=0)
        columns = [k for k, _ in model.classes.level_columns]
        yield ShownTable(
            self.mastery.to_frame().assign(answers=asked[columns]), number_format="{:.3f}"
        )
        yield Exported("answers", "mastery", "profile", "certainty", next_item=following)
        yield Notes(list(cautions(self._test.calibration)))


@takes(Calibration | Fit, SOURCES, attributewise=True)  # `calibration_of` refuses those
def adaptive(
    calibration: Calibration | Fit,
    max_items: int | None = None,
    *,
    certainty: float | None = None,
    group: str | None = None,
    max_exposure: float | None = None,
    per_attribute: Count | Mapping[str, Count] | None = None,
    content: Any = None,
    quotas: Mapping[Any, Count] | None = None,
    include: Items = (),
    exclude: Items = (),
    enemies: Iterable[Items] = (),
    seed: int | None = None,
) -> Session:
    """Start one respondent's adaptive test.

    Parameters
    ----------
    calibration : Calibration or Fit
        The bank.
    max_items : int, optional
        End after so many items.
    certainty : float, optional
        End once the most probable profile has this probability and the constraints are met.
    group : str, optional
        The respondent's, if the calibration has groups.
    max_exposure : float, optional
        The largest share of respondents who may get any one item, apart from those to `include`.
        The first session with given rules tunes this by simulation; later ones start at once.
    per_attribute, content, quotas, include, exclude, enemies
        Constraints that every finished test meets, as in `cogdiag.assemble`.
    seed : int, optional
        Fixes which items exposure control holds back. Never give two respondents the same one.

    Returns
    -------
    Session
    """
    calibration = calibration_of(calibration)
    requirements = Requirements(per_attribute, content, quotas, include, exclude, enemies)
    contents = requirements.on(calibration.model.q)
    test = shared(AdaptiveTest(calibration, contents, max_items, certainty, max_exposure))
    if seed is not None:
        require_count("seed", seed, 0)
    code = group_code(calibration, group)
    return Session(test, code, held_back(test, code, 1, np.random.default_rng(seed))[0])


@lru_cache(maxsize=4)
def shared(test: AdaptiveTest) -> AdaptiveTest:
    """An earlier test that equals this one, and so has its tables already."""
    return test


def group_code(calibration: Calibration, group: object) -> int:
    """The position of a respondent's group among the calibration's."""
    groups = calibration.model.cohorts
    if group is None and len(groups) > 1:
        raise InputError(f"Say which `group` the respondent is in: {listing(groups)}.")
    if group is not None and not groups:
        raise InputError("The calibration has no groups, so give no `group`.")
    return 0 if group is None else find(label(group), groups, "group")[0]
