"""Step 3: read the results, change what they suggest, and download them."""

import json
from dataclasses import replace
from typing import Any

from starlette.datastructures import FormData

from cogdiag.app.analyzing import Scored, start_analysis
from cogdiag.app.draft import Draft
from cogdiag.app.forms import ON, Form
from cogdiag.app.screens.base import Query, Screen
from cogdiag.app.screens.lookup import lookup
from cogdiag.app.workspace import Workspace


class Results(Screen):
    """What is ticked here reaches the grid only with the button that runs again."""

    name = "results"

    def __init__(self, workspace: Workspace, draft: Draft) -> None:
        super().__init__(workspace, draft)
        self._typed = ""
        self._ticked_on: Scored | None = None
        self._ticked: dict[str, list[str]] = {}

    def forms(self) -> list[tuple[Form, str]]:
        draft = self.draft
        return [(draft.options, "skills"), (draft.answers.form, "files")]

    def take(self, posted: FormData) -> None:
        self._typed = str(posted.get("pupil", self._typed))
        if "changes" in posted:
            self._ticked_on = self._scored
            self._ticked = {name: [*map(str, posted.getlist(name))] for name in ("accept", "drop")}

    def on_follow(self, advice: str) -> str:
        """Do as the advice says, and run again."""
        name, value = json.loads(advice)
        if name == "drop":
            self.draft.grid = self.draft.grid.leaving_out(value)
        else:
            super().on_follow(advice)
        return self.on_run("")

    def on_apply(self, _: str) -> str:
        """Accept the ticked suggestions, leave out the ticked items, and run again."""
        analysis, grid = self._scored.analysis, self.draft.grid
        for row in self._ticked["accept"]:
            grid = grid.with_row(row, analysis.q_validation.suggested.loc[row].to_dict())
        self.draft.grid = replace(grid, left_out=frozenset(self._ticked["drop"]))
        return self.on_run("")

    def on_add(self, name: str) -> str:
        """Run again with the pages or the files for a paper."""
        self.draft.options[name] = {"pages": "one", "manuscript": ON}[name]
        return self.on_run("")

    def on_run(self, _: str) -> str:
        """Analyze again."""
        start_analysis(self.workspace, self.draft)
        return "#cancel"

    def context(self, query: Query) -> dict[str, Any]:
        if not (scored := self._scored):
            return {"scored": None}
        is_current = scored.snapshot == self.draft.snapshot()
        ticked = {"accept": (), "drop": self.draft.grid.left_out if is_current else ()}
        first = "class" if scored.bundle.has("class.html") else "findings"
        show = query.get("show", first)
        return {
            "scored": scored,
            "show": show,
            "is_current": is_current,
            "ticked": self._ticked if self._ticked_on is scored else ticked,
            "search": lookup(scored, self._typed, query) if show == "pupil" else None,
        }

    @property
    def _scored(self) -> Any:
        return self.workspace.attempts[self.name].result
