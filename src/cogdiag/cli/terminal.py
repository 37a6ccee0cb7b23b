"""What a command shows: its result, and on standard error progress, warnings and mistakes."""

import json
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import wraps
from typing import Any

import typer

from cogdiag import progress
from cogdiag.errors import CogdiagError
from cogdiag.interface import as_flag, wording

_warned: set[str] = set()  # by the command that is running


def show(result: Any, as_json: bool, **more: Any) -> None:
    """Print a result and any `more`, for people or for programs."""
    if as_json:
        content = result.to_dict() | {name: each.to_dict() for name, each in more.items()}
        print(json.dumps(content, indent=1))
    else:
        # Making the text can itself raise a warning, so that comes first.
        print(_without_warned("\n\n".join(map(str, [result, *more.values()]))))


def tell(message: str) -> None:
    """Print a line that is no part of the result."""
    if _without_warned(message):
        print(message, file=sys.stderr, flush=True)


def _without_warned(text: str) -> str:
    """The text without the notes that were told as warnings."""
    for sentence in _warned:
        text = re.sub(rf"(?m)\n*^Note: {re.escape(sentence)}$", "", text)
    return text


@contextmanager
def _warnings_once() -> Iterator[None]:
    def warn(message: Warning | str, *_: object) -> None:
        if str(message) not in _warned:
            _warned.add(str(message))
            tell(f"Warning: {message}")

    usual = warnings.showwarning
    warnings.showwarning = warn  # type: ignore[assignment]
    try:
        yield
    finally:
        warnings.showwarning = usual
        _warned.clear()


def attended(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command progress bars, and one plain message and status 2 for a user's mistake."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with (
                wording(as_flag),
                _tidy_ending(),
                _progress_bars(),
                _compiling_notice(),
                _warnings_once(),
            ):
                command(**arguments)
        except CogdiagError as error:
            tell(f"Error: {error}")
            raise typer.Exit(2) from None
        except KeyboardInterrupt as stop:
            tell("Stopped.")
            number = stop.args[0] if isinstance(stop, _Signalled) else signal.SIGINT
            raise typer.Exit(128 + number) from None

    return run


class _Signalled(KeyboardInterrupt):
    """A request to end, with the signal's number."""


@contextmanager
def _tidy_ending() -> Iterator[None]:
    """End as after Ctrl-C on `kill`, a time limit or a closed terminal: no partial file stays."""

    def stop(number: int, frame: object) -> None:
        raise _Signalled(number)

    numbers = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is signal.SIG_DFL:  # nohup must keep its effect
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield


@contextmanager
def _progress_bars() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from cogdiag.cli.bars import Bars

    with closing(Bars()) as bars, progress.listening(bars.listen):
        yield


@contextmanager
def _compiling_notice() -> Iterator[None]:
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, compilation: event.Event) -> None:
            if not self.said:
                self.said = True
                tell("The first run compiles cogdiag's engine (up to a minute); later runs do not.")

        def on_end(self, compilation: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
