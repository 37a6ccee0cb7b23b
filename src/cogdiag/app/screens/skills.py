"""Step 2: edit the Q-matrix or have one learnt, and start the analysis."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

from starlette.datastructures import FormData

from cogdiag.app import fields
from cogdiag.app.analyzing import start_analysis
from cogdiag.app.bundle import Bundle
from cogdiag.app.draft import Draft
from cogdiag.app.forms import Form
from cogdiag.app.grid import Grid, Skill, content_of
from cogdiag.app.screens.base import Problem, Query, Screen
from cogdiag.app.workspace import Workspace
from cogdiag.data.descriptions import Description
from cogdiag.diagnostics.q_check import QCheck, check_q
from cogdiag.workflows.discovery import discover_q
from cogdiag.workflows.discovery.result import Discovery

MOST_CELLS = 6_000  # more would make the page slow at every tick
_MOST_SKILLS_IN_PAIRS = 12


class Skills(Screen):
    """The grid, with its checks."""

    name = "skills"

    def __init__(self, workspace: Workspace, draft: Draft) -> None:
        super().__init__(workspace, draft)
        self.learning = Form(fields.LEARNING)

    def forms(self) -> list[tuple[Form, str]]:
        own = [(self.draft.options, self.name), (self.learning, self.name)]
        return [*own, (self.draft.answers.form, "files"), (self.draft.skills_form, "files")]

    def take(self, posted: FormData) -> None:
        self.draft.options.take(posted)
        self.learning.take(posted)
        if "shape" in posted and posted["shape"] == self._shape():
            self.draft.grid = self._posted_grid(posted)

    def on_add(self, _: str) -> str:
        """Add a skill."""
        self.draft.grid = self.draft.grid.with_new_skill()
        return f"#skill-{len(self.draft.grid.skills) - 1}"

    def on_remove(self, position: str) -> str:
        """Remove a skill."""
        self.draft.grid = self.draft.grid.without_skill(int(position))
        return "#undo"

    def on_undo(self, _: str) -> None:
        """Take back the last change of the grid."""
        self.draft.undo()

    def on_learn(self, _: str) -> str | Problem:
        """Look for the skills in the answers."""
        problems: list[Problem] = []
        self.attempt(partial(self.workspace.start, "learn", self._learning), "learn", problems)
        return problems[0] if problems else "#cancel"

    def on_adopt(self, _: str) -> str:
        """Put what was learnt into the grid."""
        self.draft.grid = self.draft.grid.adopting(self.workspace.attempts["learn"].result)
        return "#skill-0"

    def on_run(self, _: str) -> str:
        """Analyze."""
        start_analysis(self.workspace, self.draft)
        return "results"

    def context(self, query: Query) -> dict[str, Any]:
        draft, problems = self.draft, list[Problem]()
        if not (items := self.attempt(draft.items, "files", problems)):
            return {"items": None, "problems": problems}
        responses = self.attempt(draft.responses, "files", problems)
        is_compared = responses and (responses.group_names or responses.occasions)
        check, grid = self.attempt(self._check, "grid", problems), draft.grid
        found: Discovery | None = self.workspace.attempts["learn"].result
        if found and not set(found.q.index) <= set(items.row_labels):
            found = None  # it is of another test
        pairs = permutations(grid.names, 2) if len(grid.names) <= _MOST_SKILLS_IN_PAIRS else ()
        return {
            "items": items,
            "grid": grid,
            "shape": self._shape(),
            "why_not_editable": self._why_not_editable(),
            "top_level": max(int(items.entries.max()), 1),
            "check": check,
            "found": found,
            "problems": problems,
            "offered": {
                "hierarchy": {f"{a}>{b}": f"{a} before {b}" for a, b in pairs},
                "free_items": items.items if is_compared else (),
            },
        }

    def _check(self) -> QCheck:
        q = self.draft.qmatrix()
        return self.workspace.remembered(lambda: check_q(q), "check", content_of(q))

    def _why_not_editable(self) -> str:
        items = self.draft.items()
        if items.options or items.strategies:
            return "This table has rows for the questions' options or strategies."
        if len(items.row_labels) * len(self.draft.grid.skills) > MOST_CELLS:
            return f"This table has more than {MOST_CELLS:,} cells."
        return ""

    def _shape(self) -> str:
        """Cells are posted by position, so a page that shows another grid must change nothing."""
        draft = self.draft
        return str(hash((draft.skills_file, draft.items().row_labels, len(draft.grid.skills))))

    def _posted_grid(self, posted: FormData) -> Grid:
        items, old = self.draft.items(), self.draft.grid
        rows = set(items.row_labels)
        needed = [{r: n for r, n in each.needed.items() if r not in rows} for each in old.skills]
        for cell in filter(None, posted.getlist("cell")):
            row, column, level = map(int, str(cell).split())
            needed[column][items.row_labels[row]] = level
        names, texts, steps = (
            [" ".join(str(text).split()) for text in posted.getlist(name)]
            for name in ("skill", "description", "next_step")
        )
        doubts = (each.in_doubt for each in old.skills)
        skills = tuple(map(Skill, names, needed, map(Description, texts, steps), doubts))
        left_out = frozenset(items.items[int(str(at))] for at in posted.getlist("left_out"))
        return replace(old, skills=skills, left_out=left_out)

    def _learning(self, bundle: Bundle) -> Callable[[], Discovery]:
        draft, given = self.draft, self.learning.keywords()
        responses, items = draft.responses(), draft.items()
        kept = [name for name in responses.items if name not in draft.grid.left_out]
        if given.get("doubtful"):
            given["doubtful"] = draft.qmatrix()
        if (items := items.select(kept)).graded:
            given["graded"] = dict(zip(items.items, items.max_scores.tolist(), strict=True))
        refused = draft.answers.form.keywords(["occasion", "covariates"])  # with the reason
        return partial(discover_q, responses.select(kept), **given, **refused)
