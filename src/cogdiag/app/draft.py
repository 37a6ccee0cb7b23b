"""The test that is being set up: its answers, its skills, and how to analyze it."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.app import fields
from cogdiag.app.answers import Answers
from cogdiag.app.bundle import Bundle
from cogdiag.app.forms import Form
from cogdiag.app.grid import Grid, content_of
from cogdiag.app.workspace import Workspace
from cogdiag.data import QMatrix, Reading, Responses, as_partial_qmatrix, as_qmatrix
from cogdiag.data.names import listing
from cogdiag.data.qmatrix import require_usable
from cogdiag.errors import InputError

_MOST_UNDONE = 100


class Draft:
    """The items come from the file of skills or, without one, from the answers.

    Each Q-matrix that was read keeps its own edits, so that choosing another file loses none.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.answers = Answers(workspace)
        self.skills_file = ""
        self.skills_forms: defaultdict[str, Form] = defaultdict(
            lambda: Form(fields.SKILLS, *fields.MORE_ON_SKILLS.values())
        )
        self.options = Form(
            (fields.TITLE, fields.MANUSCRIPT, fields.PAGES, fields.CERTAINTY), fields.EXPERT
        )
        self._workspace = workspace
        self._histories: dict[object, list[Grid]] = {}

    @property
    def skills_form(self) -> Form:
        """How to read the chosen file of skills."""
        return self.skills_forms[self.skills_file]

    def items(self) -> QMatrix:
        """The grid's rows, with the entries that their file has."""
        if not self.skills_file:
            return self.answers.items()
        key = "skills", self.skills_file, self.skills_form.snapshot(), self.answers.form["graded"]
        return self._workspace.remembered(self._read_skills, key)

    def responses(self) -> Responses:
        """The answers. An item that is left out need not have a column."""
        items = self.items()
        try:
            return self.answers.read(items)
        except InputError:
            if not self.grid.left_out:
                raise
            return self.answers.read(self._kept(items))

    @property
    def grid(self) -> Grid:
        """The skills as they stand."""
        return self._history[-1]

    @grid.setter
    def grid(self, grid: Grid) -> None:
        if grid != (history := self._history)[-1]:
            history[:] = [*history[-_MOST_UNDONE:], grid]

    @property
    def can_undo(self) -> bool:
        """Whether the grid was edited."""
        return len(self._history) > 1

    def undo(self) -> None:
        """Take back the grid's last change."""
        if self.can_undo:
            self._history.pop()

    def qmatrix(self) -> QMatrix:
        """The Q-matrix of the items that are kept."""
        q = self._kept(self.grid.on(self.items()))
        if empty := [q.row_labels[row] for row in np.flatnonzero(~q.entries.any(axis=1))]:
            which = "each question" if not q.entries.any() else listing(empty, 5)
            raise InputError(f"Tick at least one skill for {which}.")
        if idle := [q.attributes[column] for column in np.flatnonzero(~q.entries.any(axis=0))]:
            raise InputError(f"No question needs {listing(idle)}. Tick some, or remove the skill.")
        return q

    def inputs(self, bundle: Bundle) -> tuple[Path, Path, dict[str, Any]]:
        """Files of the responses and the Q-matrix, and the keywords that read them."""
        kept, answered = self.qmatrix(), self.responses().items
        whole = self.grid.on(self.items())
        # The report compares the fit before and after dropping, so items stay if they can.
        unticked = {whole.items[at] for at in whole.item_of_row[~whole.entries.any(axis=1)]}
        q = require_usable(whole.select(name for name in answered if name not in unticked))
        responses, keywords = bundle.keep(self.answers.path), self.answers.keywords(bundle.keep)
        if drop := [name for name in q.items if name not in kept.items]:
            keywords["drop"] = drop
        if self.skills_file and _same(q, self.items()):
            keywords |= self.skills_form.keywords() | self.answers.form.keywords(["graded"])
            return responses, bundle.keep(self._workspace.uploads[self.skills_file]), keywords
        path, reading = kept_as_file(q, bundle)
        return responses, path, keywords | reading

    def snapshot(self) -> object:
        """A value that is equal as long as an analysis would give the same."""
        forms = self.answers.form, self.skills_form, self.options
        files = [self.answers.name, self.skills_file, self.answers.form["key"]]
        state: list[object] = [*(form.snapshot() for form in forms), files]
        with suppress(InputError):
            state += [self._workspace.uploads[name].stat().st_mtime_ns for name in files if name]
            state.append(self.grid)
        return state

    @property
    def _history(self) -> list[Grid]:
        q = self.items()
        key = content_of(q) if self.skills_file else None
        if key not in self._histories:
            grid = Grid.of(q.to_frame()) if self.skills_file else Grid.blank()
            self._histories[key] = [grid.described_in(self._workspace.uploads.paths(), q)]
        return self._histories[key]

    def _read_skills(self) -> QMatrix:
        path = self._workspace.uploads[self.skills_file]
        reading = Reading(**self.skills_form.keywords())
        try:
            q = as_qmatrix(path, reading=reading)
        except InputError as error:
            try:  # gaps and empty rows can be filled in the grid
                q = as_partial_qmatrix(path, reading)
            except InputError:
                raise error from None
        return as_qmatrix(q, graded=self.answers.graded)

    def _kept(self, q: QMatrix) -> QMatrix:
        return q.select(name for name in q.items if name not in self.grid.left_out)


def kept_as_file(q: QMatrix, bundle: Bundle) -> tuple[Path, dict[str, Any]]:
    """A file of the Q-matrix, and the keywords with which it reads back the same."""
    table = q.as_table()
    if not (q.named or q.graded):  # so that the items are still matched by position
        table.index = pd.RangeIndex(1, len(table) + 1)
    path = bundle.keep_table(table, "skills")
    # A skill may have a name like Total, which the reader would take for something else.
    explicit: dict[str, Any] = {"q_header": "1", "q_columns": list(q.attributes)}
    for keywords in ({}, explicit):
        with suppress(InputError):
            if _same(q, as_qmatrix(path, **keywords)):
                return path, keywords
    raise InputError(
        f"The skills {listing(q.attributes)} cannot be saved as a table that reads back the same. "
        "Give them plainer names, and have no more skills than the questions can tell apart."
    )


def _same(first: QMatrix, second: QMatrix) -> bool:
    has_same_names = (first.items, first.attributes) == (second.items, second.attributes)
    return has_same_names and np.array_equal(first.entries, second.entries)
