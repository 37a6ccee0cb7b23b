"""Progress bars on a terminal, for the tasks that take long enough to need one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Timer

from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from cogdiag.progress import Advance

_QUIET_SECONDS = 0.4  # a bar for shorter work would only flicker


class Bars(Progress):
    """A bar for each task under way, with the time spent and left. They go when the work ends."""

    def __init__(self) -> None:
        super().__init__(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True, markup=False),
            speed_estimate_period=600,
            transient=True,
            redirect_stdout=False,
        )
        self._timer: Timer | None = None

    def get_renderables(self) -> Iterable[RenderableType]:
        yield self.make_tasks_table(t for t in self.tasks if (t.elapsed or 0) > _QUIET_SECONDS)

    def refresh(self) -> None:
        """Leave that to the display's own thread: thousands of short tasks may come and go."""

    @contextmanager
    def listen(self, description: str, total: int | None) -> Iterator[Advance]:
        """Show a task. A timer starts the display, since one step alone can be long."""
        task = self.add_task(description, total=total)
        self.advance(task, 0)  # so that the first step already gives a pace
        try:
            if not self._timer:
                self._timer = Timer(_QUIET_SECONDS, self.start)
                self._timer.start()
            yield partial(self.advance, task)
        finally:
            self.remove_task(task)
            if not self.tasks:
                self.close()

    def close(self) -> None:
        """Clear the display, until another task takes long."""
        timer, self._timer = self._timer, None
        if timer:
            timer.cancel()
            if timer.is_alive():
                timer.join()
        if self.live.is_started:
            self.stop()
