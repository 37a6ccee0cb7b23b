"""Step 1: add files, and see how they were understood."""

import io
from contextlib import suppress
from typing import Any

from starlette.datastructures import FormData

from cogdiag.app.calibrations import is_calibration
from cogdiag.app.forms import Form
from cogdiag.app.screens.base import Problem, Query, Screen
from cogdiag.app.workbooks import DEMO_FILES, DEMOS, demo_workbook
from cogdiag.data import QMatrix
from cogdiag.errors import InputError
from cogdiag.workflows import demo


class Files(Screen):
    """The start page, until there are files."""

    name = "files"

    def forms(self) -> list[tuple[Form, str]]:
        return [(self.draft.answers.form, self.name), (self.draft.skills_form, self.name)]

    def take(self, posted: FormData) -> None:
        self.draft.answers.take(posted)
        if "skills" in posted:
            self.draft.skills_forms[str(posted["skills_shown"])].take(posted)
            self.draft.skills_file = str(posted["skills"])

    def receive(self, names: list[str]) -> None:
        workspace, draft, answers = self.workspace, self.draft, self.draft.answers
        saved = [name for name in names if is_calibration(workspace, name)]
        names = [name for name in names if name not in saved]
        if names and answers.name in DEMO_FILES:
            answers.name = draft.skills_file = ""
            if draft.options["title"] == demo.TITLE:
                draft.options["title"] = ""
        if skills_file := answers.receive(names).q:
            draft.skills_file = skills_file
        with suppress(InputError):  # the page tells why there is no grid yet
            draft.grid = draft.grid.described_in(workspace.uploads.paths(names), draft.items())
        if saved:
            raise InputError(f"{saved[0]} seems to be a saved test. Go to “Score new pupils”.")

    def on_demo(self, which: str) -> str:
        """Take a simulated test."""
        content = io.BytesIO(demo_workbook(DEMOS[which]))
        self.receive([self.workspace.uploads.add(DEMOS[which].file, content)])
        self.draft.options["title"] = demo.TITLE
        return "#heading"

    def on_next(self, _: str) -> str:
        """Go on, once the files can be read."""
        return "#problem-0" if self.context({})["problems"] else "skills"

    def context(self, query: Query) -> dict[str, Any]:
        draft, problems = self.draft, list[Problem]()
        q = responses = table = None
        if draft.answers.name or draft.skills_file:
            q = self.attempt(draft.items, "skills" if draft.skills_file else "answers", problems)
            responses = q and self.attempt(draft.responses, "answers", problems)
            table = draft.answers.table(q if draft.skills_file else None)
        return {
            "q": q,
            "responses": responses,
            "cells": table,
            "problems": problems,
            "offered": draft.answers.choices(table) | self._choices_on_skills(q),
            "is_demo": draft.answers.name in DEMO_FILES,
        }

    def _choices_on_skills(self, q: QMatrix | None) -> dict[str, list[str]]:
        file, tables = self.draft.skills_file, self.workspace.tables(self.draft.skills_file)
        read = q.source.sheets if q and q.source else self.draft.skills_form.values("q_sheet")
        meant = [tables[name] for name in read if name in tables] or tables.values()
        columns = dict.fromkeys(name for table in meant for name in table.names if name)
        return {"q_sheet": self.workspace.sheets(file), "q_columns": [*columns]}
