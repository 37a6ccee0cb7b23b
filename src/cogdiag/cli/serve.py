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
    import time
    import webbrowser
    from threading import Thread

    from cogdiag.app.server import serving

    with serving(port or 0) as address:
        print(f"cogdiag is at {address}", flush=True)
        print("Keep this window open while you work. Ctrl-C stops it.", flush=True)
        if browser:  # a text browser would not return until it is closed
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        while True:
            time.sleep(0.5)  # a signal that another thread got is handled on waking
