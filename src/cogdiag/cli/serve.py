"""`cogdiag app`"""

from typing import Annotated

import typer


def serve(
    *,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The port; by default any free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in the browser.")] = True,
) -> None:
    """Analyze a test, score pupils or plan a sample in the browser. No data leave this computer."""
    import webbrowser
    from threading import Thread

    from cogdiag.app.server import local_server

    with local_server(port or 0) as server:
        print(f"cogdiag is at {server.address}", flush=True)
        print("Keep this window open while you work. Ctrl-C stops it.", flush=True)
        if browser:  # a text browser would not return until it is closed
            Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.run()
