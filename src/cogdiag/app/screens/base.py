"""What every screen does: take in a posted form, carry out its action, and say what to draw."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from starlette.datastructures import FormData, UploadFile

from cogdiag.app.draft import Draft
from cogdiag.app.forms import Form
from cogdiag.app.messages import explained
from cogdiag.app.workspace import Workspace
from cogdiag.errors import CogdiagError
from cogdiag.interface import Option

Query = Mapping[str, str]


class Problem(NamedTuple):
    """A message, and the field or the part of the page beside which it stands."""

    text: str
    place: str


class Screen:
    """A button named ``action`` with the value ``run:x`` calls the method ``on_run("x")``.

    That may return the screen to go to, or ``#id`` for the element to focus.
    """

    name: ClassVar[str]

    def __init__(self, workspace: Workspace, draft: Draft) -> None:
        self.workspace, self.draft = workspace, draft

    def forms(self) -> list[tuple[Form, str]]:
        """Those whose fields this screen's messages may name, each with its own screen."""
        return []

    def take(self, posted: FormData) -> None:
        """Note what was entered."""

    def receive(self, names: list[str]) -> None:
        """Put new uploads to use."""

    def context(self, query: Query) -> dict[str, Any]:
        """What the template draws."""
        raise NotImplementedError

    def post(self, posted: FormData) -> str | Problem | None:
        """Take in a form. What was entered is kept even if its action fails."""
        action, _, argument = str(posted.get("action", "")).partition(":")
        sent = posted.getlist("upload")
        files = [each for each in sent if isinstance(each, UploadFile) and each.filename]
        try:
            self.take(posted)
            if files:
                self._upload(files)
            return getattr(self, f"on_{action}")(argument) if action else None
        except Exception as error:
            return self.problem(explained(error), "upload" if files else "action")

    def on_added(self, _: str) -> str:
        """Show what came of an upload."""
        return "#heading"

    def on_follow(self, advice: str) -> str | None:
        """Set an option as a message advises."""
        given = Option(*json.loads(advice))
        next(form for form, _ in self.forms() if given.name in form.fields).follow(given)
        return None

    def on_cancel(self, kind: str) -> None:
        """Stop a job."""
        self.workspace.attempts[kind].cancel()

    def problem(self, text: str, place: str) -> Problem:
        """A message stands beside the first filled-in field that it names, or else at `place`."""
        own = [form for form, screen in self.forms() if screen == self.name]
        for name in self.workspace.wording.named(text):
            if any(name in form.fields and form.values(name) for form in own):
                return Problem(text, name)
        return Problem(text, place)

    def attempt(self, work: Callable[[], Any], place: str, problems: list[Problem]) -> Any:
        """The work's value, or else None and one more of the `problems`."""
        try:
            return work()
        except CogdiagError as error:
            problems.append(self.problem(str(error), place))
            return None

    def _upload(self, files: list[UploadFile]) -> None:
        names: list[str] = []
        try:
            for each in files:
                names.append(self.workspace.uploads.add(str(each.filename), each.file))
        finally:  # those before a refused one are still of use
            self.receive(names)
