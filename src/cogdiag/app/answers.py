"""A file of responses: which upload it is, how to read it, and what that gives."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from starlette.datastructures import FormData

from cogdiag.app import fields
from cogdiag.app.forms import Form
from cogdiag.app.grid import content_of
from cogdiag.app.workspace import Workspace
from cogdiag.data import QMatrix, Reading, Responses, as_responses, items_of
from cogdiag.data.response_input.reading import response_table
from cogdiag.data.survey import Roles, likely_roles, sheets_of_responses
from cogdiag.data.tables.files import as_table
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import InputError

_NAMING_COLUMNS = (
    *("id", "items", "groups", "occasion", "covariates"),
    *("weights", "clusters", "frequencies", "attempt_order"),
)


class Answers:
    """Each file keeps its own settings, so that choosing another loses none."""

    def __init__(self, workspace: Workspace, *, of_known_items: bool = False) -> None:
        self.name = ""
        self._workspace = workspace
        offered = list(chain(fields.ANSWERS, *fields.MORE_ON_ANSWERS.values()))
        if of_known_items:  # a calibration has their top scores
            offered = [each for each in offered if each.name != "graded"]
        self._forms: defaultdict[str, Form] = defaultdict(lambda: Form(offered))

    @property
    def form(self) -> Form:
        """The settings of the chosen file."""
        return self._forms[self.name]

    @property
    def path(self) -> Path:
        """The chosen file."""
        if not self.name:
            raise InputError("Add a file with the pupils' answers.")
        return self._workspace.uploads[self.name]

    @property
    def graded(self) -> int | None:
        """The top score, if one was given."""
        return self.form.keywords(["graded"]).get("graded")

    def take(self, posted: FormData) -> None:
        """Note what a page sent."""
        if "answers" in posted:
            self._forms[str(posted["answers_shown"])].take(posted)
            self.name = str(posted["answers"])

    def receive(self, names: list[str]) -> Roles:
        """Take the answers and their key from among new uploads, and say what those hold."""
        tables = self._workspace.tables
        files = {name: tables(name).values() for name in names}
        roles = likely_roles(files, beside=tables(self.name).values())
        unknown = [name for name in names if name not in roles]
        self.name = roles.responses or self.name or next(iter(unknown), "")
        sheets = sheets_of_responses(tables(self.name))
        if roles.responses and not roles.q and len(sheets) == 1 and not self.form["sheet"]:
            self.form["sheet"] = sheets[0]
        if roles.key:
            self.form["key"] = roles.key
        return roles

    def keywords(self, keep: Callable[[Path], Path] = Path) -> dict[str, Any]:
        """Those of `Reading`. The answer key's file goes through `keep`."""
        given = self.form.keywords(name for name in self.form.fields if name != "graded")
        if "key" in given:
            given["key"] = keep(self._workspace.uploads[given["key"]])
        return given

    def items(self) -> QMatrix:
        """The items that the file seems to hold."""
        return self._remembered(lambda: items_of(self.path, self.graded, self._reading), "items")

    def read(self, q: QMatrix, *, subset: bool = False) -> Responses:
        """The responses to these items."""
        return self._remembered(
            lambda: as_responses(self.path, q, subset=subset, reading=self._reading),
            ("responses", content_of(q), q.named, q.notes, subset),
        )

    def table(self, q: QMatrix | None) -> RawTable | None:
        """The file's cells as they are, if there is no doubt where they are."""

        def cells() -> RawTable:
            if q:
                return response_table(self.path, q, self._reading)
            return as_table(self.path, self.name, self._reading.file, list)

        with suppress(InputError):  # reading the responses tells why
            where = self.form.keywords(["id", "sheet", "header", "separator", "encoding", "widths"])
            key = "cells", self.name, where, self.form["record_lines"], q and q.items
            return self._workspace.remembered(cells, key)
        return None

    def choices(self, table: RawTable | None) -> dict[str, list[str]]:
        """What the fields offer."""
        columns = [name for name in dict.fromkeys(table.names) if name] if table else []
        others = [name for name in self._workspace.uploads if name != self.name]
        sheets = self._workspace.sheets(self.name)
        return dict.fromkeys(_NAMING_COLUMNS, columns) | {"key": others, "sheet": sheets}

    @property
    def _reading(self) -> Reading:
        return Reading(**self.keywords())

    def _remembered(self, work: Callable[[], Any], key: object) -> Any:
        return self._workspace.remembered(work, key, self.name, self.form.snapshot())
