"""Keep other sites out of the app, and the app's pages off the network."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

OWN_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; frame-src 'self'; frame-ancestors 'self'; "
        "form-action 'self'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",  # or the browser would keep pupils' results on its disk
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class OwnPagesOnly:
    """Refuse what a page of another origin sends, be that only another port of this computer."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or _is_own(scope):
            await self.app(scope, receive, send_guarded)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            refusal = PlainTextResponse("Only cogdiag's own pages may ask for this.", 403)
            await refusal(scope, receive, send_guarded)


def _is_own(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    if "origin" in headers or scope.get("method") not in ("GET", "HEAD"):
        return headers.get("origin") == f"http://{headers.get('host')}"
    follows_a_link = headers.get("sec-fetch-dest") == "document"
    return follows_a_link or headers.get("sec-fetch-site") not in ("cross-site", "same-site")
