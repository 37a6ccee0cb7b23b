"""Scoring new pupils with a saved calibration."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starlette.datastructures import FormData

from cogdiag.app import fields
from cogdiag.app.analyzing import Scored, page_options
from cogdiag.app.answers import Answers
from cogdiag.app.bundle import Bundle
from cogdiag.app.calibrations import (
    OWN,
    calibration,
    calibration_file,
    is_calibration,
    offered_calibrations,
)
from cogdiag.app.draft import Draft
from cogdiag.app.forms import Form
from cogdiag.app.grid import Grid
from cogdiag.app.screens.base import Problem, Query, Screen
from cogdiag.app.screens.lookup import lookup
from cogdiag.app.workspace import Workspace
from cogdiag.data import Reading
from cogdiag.errors import InputError
from cogdiag.reporting import teacher_files
from cogdiag.reporting.analysis_output import LEARNING, MASTERY
from cogdiag.reporting.class_page import MOST_ROWS
from cogdiag.reporting.scoring import Pages, write_scores
from cogdiag.results.fit import Calibration


class Score(Screen):
    """The form. `Scores` shows what it gave."""

    name = "score"

    def __init__(self, workspace: Workspace, draft: Draft) -> None:
        super().__init__(workspace, draft)
        self.answers = Answers(workspace, of_known_items=True)
        self.options = Form((fields.TITLE, fields.PER_PUPIL, fields.CERTAINTY))
        self.chosen = OWN

    def forms(self) -> list[tuple[Form, str]]:
        return [(self.answers.form, self.name), (self.options, self.name)]

    def take(self, posted: FormData) -> None:
        self.answers.take(posted)
        self.options.take(posted)
        self.chosen = str(posted.get("calibration", self.chosen))

    def receive(self, names: list[str]) -> None:
        saved = [name for name in names if is_calibration(self.workspace, name)]
        self.chosen = next(iter(saved), self.chosen)
        self.answers.receive([name for name in names if name not in saved])

    def on_run(self, _: str) -> str:
        """Score, once the files can be read."""
        if self.context({})["problems"]:
            return "#problem-0"
        self.workspace.start("scores", self._scoring)
        return "scores"

    def context(self, query: Query) -> dict[str, Any]:
        problems: list[Problem] = []
        if self.chosen not in (calibrations := offered_calibrations(self.workspace)):
            self.chosen = next(iter(calibrations), OWN)
        saved = self.attempt(self._calibration, "calibration", problems)
        q = saved and saved.model.q
        responses = q and self.attempt(
            lambda: self.answers.read(q, subset=True), "answers", problems
        )
        table = self.answers.table(q)
        return {
            "calibrations": calibrations,
            "q": q,
            "responses": responses,
            "cells": table,
            "problems": problems,
            "offered": self.answers.choices(table),
        }

    def snapshot(self) -> object:
        """A value that is equal as long as scoring would give the same."""
        forms = self.answers.form.snapshot(), self.options.snapshot()
        return self.chosen, self.answers.name, forms, self.workspace.uploads.version

    def _calibration(self) -> Calibration:
        return calibration(self.workspace, self.chosen)

    def _scoring(self, bundle: Bundle) -> Callable[[], Scored]:
        saved, results = self._calibration(), bundle.results
        responses = self.answers.read(saved.model.q, subset=True)
        fit = saved.evaluate(responses)
        notes = tuple(note for note in fit.responses.notes if note not in responses.notes)
        model = bundle.keep(calibration_file(self.workspace, self.chosen))
        path, reading = bundle.keep(self.answers.path), self.answers.keywords(bundle.keep)
        given = self.options.keywords()
        if (descriptions := self._described(saved).descriptions()) is not None:
            given["descriptions"] = bundle.keep_table(descriptions, "descriptions")
        snapshot, apart = self.snapshot(), given.get("per_pupil", False)
        files = {"output": results / MASTERY}
        if responses.n_rows <= MOST_ROWS:
            files["class_page"] = results / teacher_files.CLASS
            files["feedback"] = results / (teacher_files.APART if apart else teacher_files.TOGETHER)
        if responses.occasions and saved.model.occasions:
            files["learning"] = results / LEARNING
        bundle.record("score", model, path, **reading, **given, **files)
        pages = Pages(page_options(given), files.get("class_page"), files.get("feedback"), apart)

        def work() -> Scored:
            how = Reading(**reading)
            write_scores(
                saved, path, files["output"], pages, learning=files.get("learning"), reading=how
            )
            bundle.pack()
            return Scored(bundle, fit, pages.options, snapshot, notes=notes)

        return work

    def _described(self, saved: Calibration) -> Grid:
        """The calibration's skills, in the words that the uploads or the grid have for them."""
        q = saved.model.q
        grid = Grid.of(q.to_frame()).described_in(self.workspace.uploads.paths(), q)
        with suppress(InputError):  # no test was set up in this tab
            typed = {skill.name: skill.words for skill in self.draft.grid.skills}
            grid = grid.describing({name: words for name, words in typed.items() if any(words)})
        return grid


class Scores(Screen):
    """The results of scoring."""

    name = "scores"

    def __init__(self, score: Score) -> None:
        super().__init__(score.workspace, score.draft)
        self._score, self._typed = score, ""

    def forms(self) -> list[tuple[Form, str]]:
        return self._score.forms()

    def take(self, posted: FormData) -> None:
        self._typed = str(posted.get("pupil", self._typed))

    def context(self, query: Query) -> dict[str, Any]:
        if not (scored := self.workspace.attempts[self.name].result):
            return {"scored": None}
        show = query.get("show", "class" if scored.bundle.has(teacher_files.CLASS) else "pupil")
        return {
            "scored": scored,
            "show": show,
            "is_current": scored.snapshot == self._score.snapshot(),
            "search": lookup(scored, self._typed, query) if show == "pupil" else None,
        }
