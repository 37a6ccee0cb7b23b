"""Long work in a thread of its own, with progress and a way to stop it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread
from time import monotonic
from typing import Any

from cogdiag import progress
from cogdiag.app.messages import Wording, explained
from cogdiag.errors import Cancelled, CogdiagWarning
from cogdiag.interface import wording
from cogdiag.silencing import ignoring
from cogdiag.threads import Cancellation

_SECONDS_TO_PACE = 1


@dataclass(eq=False)
class Step:
    """A task that is under way."""

    description: str
    total: int | None
    done: int = 0
    began: float = field(default_factory=monotonic)

    @property
    def seconds_left(self) -> int | None:
        """At the pace so far, once that has had time to show."""
        spent = monotonic() - self.began
        if not (self.total and self.done) or spent < _SECONDS_TO_PACE:
            return None
        return max(round(spent * (self.total / self.done - 1)), 1)


class Job:
    """Work that starts at once. Its folder goes unless it succeeds.

    Attributes
    ----------
    result
        What the work returned, once it has.
    problem
        Why it failed, if it did.
    steps
        The tasks under way, the outermost first.
    """

    def __init__(self, work: Callable[[], Any], folder: Path, words: Wording) -> None:
        self.result: Any = None
        self.problem = ""
        self.steps: list[Step] = []
        self._began = monotonic()
        self._folder, self._cancellation = folder, Cancellation()
        self._thread = Thread(target=self._run, args=(work, words), daemon=True)
        self._thread.start()

    @property
    def cancelled(self) -> bool:
        """Whether it was told to stop."""
        return self._cancellation.cancelled

    @property
    def running(self) -> bool:
        """Whether a result may still come."""
        return self._thread.is_alive() and not self.cancelled

    @property
    def seconds(self) -> int:
        """Since it began."""
        return int(monotonic() - self._began)

    def discard(self) -> None:
        """Stop the work, and remove its files."""
        self._cancellation.cancel()
        shutil.rmtree(self._folder, ignore_errors=True)

    def wait(self, seconds: float) -> None:
        """Give the work this long to end."""
        self._thread.join(seconds)

    def _run(self, work: Callable[[], Any], words: Wording) -> None:
        try:
            # Warnings are among the results' notes, and may name pupils: none goes to the terminal.
            listening = progress.listening(self._step)
            with wording(words), ignoring(CogdiagWarning), listening, self._cancellation:
                self.result = work()
        except Cancelled:
            pass
        except Exception as error:
            if not self.cancelled:  # which took its files from under it
                self.problem = explained(error)
        if self.result is None or self.cancelled:
            self.result = None
            shutil.rmtree(self._folder, ignore_errors=True)

    @contextmanager
    def _step(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        self.steps.append(step := Step(description, total))

        def advance(done: int) -> None:
            step.done += done

        try:
            yield advance
        finally:
            self.steps.remove(step)


class Attempts:
    """The latest job of one kind, and the last that succeeded, which a failure must not cost."""

    def __init__(self) -> None:
        self.latest: Job | None = None
        self._earlier: Job | None = None

    @property
    def running(self) -> bool:
        """Whether the latest is still at work."""
        return bool(self.latest and self.latest.running)

    @property
    def result(self) -> Any:
        """That of the last success, or None."""
        return self._success.result if self._success else None

    @property
    def _success(self) -> Job | None:
        latest = self.latest
        return latest if latest and latest.result and not latest.cancelled else self._earlier

    def start(self, job: Job) -> None:
        """Let a new job take the latest one's place."""
        kept = self._success
        for each in self.jobs:
            if each is not kept:
                each.discard()
        self.latest, self._earlier = job, kept

    def cancel(self) -> None:
        """Stop the latest, unless it has ended."""
        if self.latest and self.latest.running:
            self.latest.discard()

    @property
    def jobs(self) -> list[Job]:
        """Those that may still have files."""
        return [each for each in (self.latest, self._earlier) if each]
