"""Hidden folders for unfinished files, which later runs clear away if their own was killed."""

import random
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from locket import LockError, lock_file

_PREFIX, _LOCK, _FILES, _TURN, _SPENT = ".cogdiag-", "lock", "new", "turn", ".spent"
_SCRATCH = _PREFIX + "[0-9a-f]" * 8
# A turn takes milliseconds. One that outlasts this belongs to a killed run that we cannot clear.
_LONGEST_TURN_SECONDS = 20


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Yield an empty folder inside `folder`, which goes when the block ends."""
    # Not tempfile's: its folders are private, and on Windows files stay so when they move out.
    own = folder.resolve() / f"{_PREFIX}{secrets.token_hex(4)}"
    with ExitStack() as stack:
        stack.callback(_remove, own)
        own.mkdir(parents=True)
        with suppress(OSError):  # where there are no locks, nobody clears anything either
            stack.enter_context(lock_file(own / _LOCK))
        (own / _FILES).mkdir()
        _clear_abandoned(own)
        yield own / _FILES


@contextmanager
def turn(folder: Path) -> Iterator[Path]:
    """As `scratch`, once no other run has its turn in `folder`."""
    deadline = time.monotonic() + _LONGEST_TURN_SECONDS
    while True:
        with scratch(folder) as own:
            # Whoever raises a flag and then sees no other is alone. No lock file has to stay.
            (own.parent / _TURN).touch()
            if len([*folder.glob(f"{_SCRATCH}/{_TURN}")]) <= 1 or time.monotonic() > deadline:
                yield own
                return
        time.sleep(random.SystemRandom().uniform(0, 0.05))


def _clear_abandoned(own: Path) -> None:
    """Remove the user's scratch folders whose locks the system has released."""
    for other in own.parent.glob(f"{_SCRATCH}*"):
        with suppress(OSError, LockError):
            if other == own or other.lstat().st_uid != own.stat().st_uid:
                continue
            if other.match(_SCRATCH + _SPENT):
                shutil.rmtree(other, ignore_errors=True)
            elif other.match(_SCRATCH) and (other / _FILES).exists():  # made once the lock is held
                with lock_file(other / _LOCK, timeout=0):
                    pass
                _remove(other)


def _remove(folder: Path) -> None:
    """Rename it first, so that a folder which a kill leaves half removed is known as such."""
    with suppress(OSError):
        folder = folder.rename(folder.with_suffix(_SPENT))
    shutil.rmtree(folder, ignore_errors=True)
