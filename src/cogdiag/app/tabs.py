"""The browser's tabs. Each has its own work, which is cleared soon after it closes."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import TypeVar

from starlette.concurrency import run_in_threadpool

from cogdiag.app.draft import Draft
from cogdiag.app.screens.files import Files
from cogdiag.app.screens.plan import Planning
from cogdiag.app.screens.results import Results
from cogdiag.app.screens.score import Score, Scores
from cogdiag.app.screens.skills import Skills
from cogdiag.app.workspace import Workspace
from cogdiag.errors import CogdiagWarning
from cogdiag.interface import wording
from cogdiag.silencing import ignoring

GRACE_SECONDS = 10.0  # a reload, or going to the next screen, must not count as closing
_TICKS = 10  # a night with the lid closed is one of them, and the page has the rest to reconnect
_PATIENCE_SECONDS = 5.0  # a job that is compiling cannot be stopped
_Value = TypeVar("_Value")


class Tab:
    """Its address holds a token, so that other users of the computer cannot reach it."""

    def __init__(self, folder: Path) -> None:
        self.token = secrets.token_urlsafe(18)
        self.workspace = Workspace(folder / secrets.token_hex(8))
        shared = self.workspace, Draft(self.workspace)
        analyzing, score = (Files(*shared), Skills(*shared), Results(*shared)), Score(*shared)
        screens = *analyzing, score, Scores(score), Planning(*shared)
        self.screens = {screen.name: screen for screen in screens}
        self.visitors = 0  # open pages, and requests under way
        self.expiry: asyncio.Task[None] | None = None
        self._lock = Lock()

    async def run(self, work: Callable[[], _Value]) -> _Value:
        """Do work on the tab's state in a thread, one piece at a time."""

        def alone() -> _Value:
            with self._lock, wording(self.workspace.wording), ignoring(CogdiagWarning):
                return work()

        return await run_in_threadpool(alone)


class Tabs:
    """All of them, by token. Only the event loop uses this, until `close`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, Tab] = {}

    def new(self) -> Tab:
        """An empty tab, which goes again unless a page comes for it."""
        tab = Tab(self._folder)
        self._open[tab.token] = tab
        self._expire_later(tab)
        return tab

    @contextmanager
    def visit(self, token: str) -> Iterator[Tab | None]:
        """The tab, if it is still there. It stays for as long as anyone visits."""
        if not (tab := self._open.get(token)):
            yield None
            return
        tab.visitors += 1
        if tab.expiry:
            tab.expiry.cancel()
        try:
            yield tab
        finally:
            tab.visitors -= 1
            if not tab.visitors:
                self._expire_later(tab)

    def clear(self, tab: Tab) -> None:
        """Stop its jobs and remove its files."""
        self._open.pop(tab.token, None)
        tab.workspace.close()

    def close(self) -> None:
        """Clear every tab."""
        for tab in self._open.values():
            tab.workspace.close(_PATIENCE_SECONDS)
        self._open.clear()

    def _expire_later(self, tab: Tab) -> None:
        async def expire() -> None:
            for _ in range(_TICKS):
                await asyncio.sleep(GRACE_SECONDS / _TICKS)
            self.clear(tab)

        tab.expiry = asyncio.create_task(expire())
