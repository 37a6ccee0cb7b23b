"""Planning a sample size."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from starlette.datastructures import FormData

from cogdiag.app import fields
from cogdiag.app.bundle import Bundle
from cogdiag.app.calibrations import calibration_file, is_calibration, offered_calibrations
from cogdiag.app.draft import Draft, kept_as_file
from cogdiag.app.forms import Form
from cogdiag.app.screens.base import Query, Screen
from cogdiag.app.workspace import Workspace
from cogdiag.data import as_qmatrix
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.reporting.canvas import save_picture
from cogdiag.reporting.plots.plan import plan_figure
from cogdiag.workflows.planning import Plan, plan
from cogdiag.workflows.simulation import random_q

MADE_UP, GRID = "/made-up", "/grid"  # no upload can have these names
CURVE = "plan.svg"


class Planned(NamedTuple):
    """A plan, and what was entered for it."""

    bundle: Bundle
    plan: Plan
    snapshot: object


class Planning(Screen):
    """The test is made up from its size, is that of the grid, or is a pilot's."""

    name = "plan"

    def __init__(self, workspace: Workspace, draft: Draft) -> None:
        super().__init__(workspace, draft)
        self.form = Form(fields.TARGETS, fields.PLANNED_SIZE, fields.ASSUMED, fields.PLAN_EXPERT)
        self.test, self.goal = MADE_UP, "accuracy"

    def forms(self) -> list[tuple[Form, str]]:
        return [(self.form, self.name)]

    def take(self, posted: FormData) -> None:
        self.form.take(posted)
        self.test = str(posted.get("test", self.test))
        self.goal = str(posted.get("goal", self.goal))

    def receive(self, names: list[str]) -> None:
        for name in names:
            if not is_calibration(self.workspace, name):
                raise InputError(
                    f"{name} is no saved test. A table of skills goes under “Analyze a test”, and "
                    "can then be chosen here."
                )
            self.test = name

    def on_run(self, _: str) -> str:
        """Simulate."""
        self.workspace.start(self.name, self._planning)
        return "#cancel"

    def context(self, query: Query) -> dict[str, Any]:
        tests = {MADE_UP: "I only know its size"}
        with suppress(InputError):
            q = self.draft.qmatrix()
            tests[GRID] = f"The {len(q.items)} questions and {len(q.attributes)} skills in my grid"
        for name, label in offered_calibrations(self.workspace).items():
            tests[name] = f"{label}, as a pilot"
        self.test = self.test if self.test in tests else MADE_UP
        planned = self.workspace.attempts[self.name].result
        return {
            "tests": tests,
            "is_made_up": self.test == MADE_UP,
            "is_pilot": self._is_pilot,
            "planned": planned,
            "is_current": planned and planned.snapshot == self._snapshot(),
            "curve": CURVE,
        }

    @property
    def _is_pilot(self) -> bool:
        return self.test not in (MADE_UP, GRID)

    def _snapshot(self) -> object:
        return self.test, self.goal, self.form.snapshot()

    def _required(self, name: str) -> Any:
        if not (given := self.form.keywords([name])):
            raise InputError(f"Fill in {option(name)}.")
        return given[name]

    def _planning(self, bundle: Bundle) -> Callable[[], Planned]:
        shown = fields.PLAN_EXPERT if self._is_pilot else (*fields.ASSUMED, *fields.PLAN_EXPERT)
        given = {self.goal: self._required(self.goal), **self.form.keywords(f.name for f in shown)}
        picture, snapshot = bundle.results / CURVE, self._snapshot()
        if self._is_pilot:
            q, given["pilot"] = None, bundle.keep(calibration_file(self.workspace, self.test))
            bundle.record("plan", **given, plot=picture)
        else:
            if self.test == GRID:
                q = self.draft.qmatrix()
            else:
                q = as_qmatrix(random_q(*(self._required(f.name) for f in fields.PLANNED_SIZE)))
            path, reading = kept_as_file(q, bundle)
            bundle.record("plan", path, **reading, **given, plot=picture)

        def work() -> Planned:
            found = plan(q, **given)
            bundle.results.mkdir()
            (bundle.results / "plan.txt").write_text(f"{found}\n", "utf-8")
            save_picture(lambda: plan_figure(found), picture)
            bundle.pack()
            return Planned(bundle, found, snapshot)

        return work
