"""Listening on this computer alone, and clearing up afterwards."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn

from cogdiag.app.routes import application
from cogdiag.app.tabs import Tabs
from cogdiag.data.scratch import scratch
from cogdiag.errors import InputError
from cogdiag.interface import option

LOOPBACK = "127.0.0.1"


class LocalServer:
    """The app on a socket that already listens."""

    def __init__(self, listener: socket.socket, tabs: Tabs) -> None:
        self._listener = listener
        self.address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        config = uvicorn.Config(
            application(tabs),
            ws="websockets-sansio",
            ws_max_size=1024,  # the page sends nothing
            ws_ping_interval=None,  # a sleeping tab cannot answer, and must keep its work
            log_level="error",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`."""
        self._server.run([self._listener])

    def stop(self) -> None:
        """Make `run` return, from another thread."""
        self._server.should_exit = True


@contextmanager
def local_server(port: int = 0) -> Iterator[LocalServer]:
    """A server on this port, or any free one. Its files go when the block ends.

    Those of a server that was killed go when the next one starts.
    """
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Cannot use port {port}: {reason}. Leave out {option('port')}.") from None
    with listener, scratch(Path(tempfile.gettempdir())) as folder:
        folder.chmod(0o700)
        with closing(Tabs(folder)) as tabs:
            yield LocalServer(listener, tabs)
