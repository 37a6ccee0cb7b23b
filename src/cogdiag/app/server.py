"""Listening on this computer alone, and clearing up afterwards."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Thread

import uvicorn

from cogdiag.app.routes import application
from cogdiag.app.tabs import Tabs
from cogdiag.data.scratch import scratch
from cogdiag.errors import InputError

LOOPBACK = "127.0.0.1"


@contextmanager
def serving(port: int = 0) -> Iterator[str]:
    """Serve the app on this port or any free one, and yield its address.

    Its files go when the block ends. Those of a server that was killed go when the next one starts.
    """
    with (
        _listening(port) as listener,
        scratch(Path(tempfile.gettempdir())) as folder,
        closing(Tabs(folder)) as tabs,
    ):
        folder.chmod(0o700)
        server = uvicorn.Server(
            uvicorn.Config(
                application(tabs),
                ws="websockets-sansio",
                ws_max_size=1024,  # the page sends nothing
                ws_ping_interval=None,  # a sleeping tab cannot answer, and must keep its work
                log_level="error",
                proxy_headers=False,
                timeout_graceful_shutdown=2,
            )
        )
        # In a thread, so that Ctrl-C and other signals reach the caller as in every command.
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Cannot use port {port}: {reason}. Choose another.") from None
