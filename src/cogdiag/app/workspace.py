"""One tab's files and jobs, in a folder that goes with it."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from cogdiag.app.bundle import Bundle
from cogdiag.app.jobs import Attempts, Job
from cogdiag.app.messages import Wording, explained
from cogdiag.app.uploads import Uploads
from cogdiag.data.survey import tables_in
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import InputError

_Value = TypeVar("_Value")
_MOST_REMEMBERED = 24


class Workspace:
    """What the screens share."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        self.uploads = Uploads(folder / "uploads")
        self.wording = Wording(folder)
        self.attempts: defaultdict[str, Attempts] = defaultdict(Attempts)
        self._numbers = count(1)
        self._remembered: dict[str, Any] = {}

    def remembered(self, work: Callable[[], _Value], *key: object) -> _Value:
        """The value or error of the work, which is done again only for a new key or upload.

        A page is drawn at every change, and must not read its files each time.
        """
        name = repr((self.uploads.version, key))
        if name not in self._remembered:
            try:
                self._remembered[name] = work()
            except Exception as error:
                self._remembered[name] = InputError(explained(error))
        self._remembered[name] = found = self._remembered.pop(name)
        for oldest in [*self._remembered][:-_MOST_REMEMBERED]:
            del self._remembered[oldest]
        if isinstance(found, InputError):
            raise InputError(str(found))
        return found

    def tables(self, name: str) -> dict[str, RawTable]:
        """Those in an upload, by sheet; none if it cannot be read without options."""
        try:
            return self.remembered(lambda: tables_in(self.uploads[name]), "tables", name)
        except InputError:
            return {}

    def sheets(self, name: str) -> list[str]:
        """Those to choose from in an upload."""
        return [sheet for sheet in self.tables(name) if sheet]

    def start(self, kind: str, prepare: Callable[[Bundle], Callable[[], Any]]) -> None:
        """Start a job. `prepare` copies the inputs into its folder at once, and gives the work."""
        bundle = Bundle(self.folder / str(next(self._numbers)))
        try:
            work = prepare(bundle)
        except BaseException:
            shutil.rmtree(bundle.folder)
            raise
        self.attempts[kind].start(Job(work, bundle.folder, self.wording))

    def close(self, patience: float = 0) -> None:
        """Stop the jobs, wait this many seconds for each, and remove every file."""
        jobs = [job for each in list(self.attempts.values()) for job in each.jobs]
        for job in jobs:
            job.discard()
        for job in jobs:
            job.wait(patience)
        shutil.rmtree(self.folder, ignore_errors=True)
