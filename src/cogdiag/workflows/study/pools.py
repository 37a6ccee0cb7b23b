"""Hand jobs to local processes or to a Dask cluster, and yield the results as they come."""

import gc
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from multiprocessing.connection import wait
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from weakref import WeakSet

from cogdiag.errors import CogdiagError, CogdiagWarning, InputError
from cogdiag.threads import stop_if_cancelled
from cogdiag.workflows.study.store import versions

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
_GO_ON = "What was finished is kept: run the study again into the same folder to go on."


def on_this_machine(
    function: Callable[[_Job], _Result], jobs: Sequence[_Job], n_workers: int
) -> Generator[tuple[_Job, _Result], None, None]:
    """Use fresh processes, which need no fork and do not run the user's script again."""
    if (n_workers := min(n_workers, len(jobs))) <= 1:
        yield from ((job, function(job)) for job in jobs)
        return
    from loky import ProcessPoolExecutor

    lifeline, our_end = Pipe(duplex=False)
    pool = ProcessPoolExecutor(n_workers, initializer=_serve, initargs=(lifeline,), env=_ONE_THREAD)
    try:
        yield from _as_finished(pool.submit, function, jobs)
    except BrokenExecutor as error:
        raise CogdiagError(f"A worker was killed, perhaps for lack of memory. {_GO_ON}") from error
    finally:
        pool.shutdown(kill_workers=True)
        our_end.close()
        lifeline.close()


def _serve(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and end if the parent is killed, which closes the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(200_000, 3)  # as the command does, and for its reason

    def watch() -> None:
        wait([lifeline])  # os.getppid() would not do: on Windows it outlasts the parent
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def on_cluster(
    function: Callable[[_Job], _Result], jobs: Sequence[_Job], scheduler: Any
) -> Generator[tuple[_Job, _Result], None, None]:
    """Use a Dask client or scheduler, which gives a lost worker's jobs to the others."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('A cluster needs Dask: pip install "cogdiag[cluster]".') from None

    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, Client):
            try:
                client = stack.enter_context(Client(scheduler, timeout=10, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:
                raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
        # Not Dask's executor, which fails if a worker leaves just as its result is fetched.
        pending: WeakSet[Any] = WeakSet()
        stack.callback(lambda: client.cancel(list(pending)))

        # A task of its own, so that a large function is sent once, and again if a worker is lost.
        pending.add(code := client.submit(bytes, pickle.dumps(function), pure=False))

        def submit(run: Callable[..., Any], key: bytes) -> Any:
            pending.add(future := client.submit(run, code, key, pure=False))
            return future

        packed = {pickle.dumps(job): job for job in jobs}
        ours, numpys = versions(), {versions()["numpy"]}
        try:
            for key, reply in _as_finished(submit, _only_on(ours["cogdiag"]), list(packed)):
                host, release, numpy, result = reply
                if release != ours["cogdiag"]:
                    raise CogdiagError(
                        f"A worker on {host} has cogdiag {release or 'missing'}, and this process "
                        f"has {ours['cogdiag']}. Install the same on every node. {_GO_ON}"
                    )
                if numpy not in numpys:
                    numpys.add(numpy)
                    message = (
                        f"A worker on {host} has NumPy {numpy}, not {ours['numpy']}, so a seed may "
                        "give other data there."
                    )
                    warnings.warn(message, CogdiagWarning, stacklevel=4)
                yield packed[key], result
        except (KilledWorker, CancelledError) as error:
            raise CogdiagError(f"The cluster gave up a batch: {error} {_GO_ON}") from error


def _only_on(release: str) -> Callable[[bytes, bytes], tuple[str, str, str, Any]]:
    """A function that runs a pickled job if its worker has this release, and says what it has.

    Being local it travels as code, so it runs where cogdiag is another or missing. Every job
    checks, since workers come and go.
    """

    def run(code: bytes, packed: bytes) -> tuple[str, str, str, Any]:
        from importlib import import_module
        from importlib.util import find_spec
        from platform import node

        found = import_module("cogdiag").__version__ if find_spec("cogdiag") else ""
        if found != release:
            return node(), found, "", None
        function, job = pickle.loads(code), pickle.loads(packed)
        return node(), found, import_module("numpy").__version__, function(job)

    return run


def _as_finished(
    submit: Callable[..., Any], function: Callable[..., _Result], jobs: Sequence[_Job]
) -> Generator[tuple[_Job, _Result], None, None]:
    finished: SimpleQueue[Future[_Result]] = SimpleQueue()
    waiting = {}
    for job in jobs:
        future = submit(function, job)
        waiting[future] = job
        future.add_done_callback(finished.put)
    while waiting:
        stop_if_cancelled()
        with suppress(Empty):  # on Windows, Ctrl-C cannot break an endless wait
            future = finished.get(timeout=0.2)
            yield waiting.pop(future), future.result()
