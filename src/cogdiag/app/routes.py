"""The app's addresses. All of a tab's lie under its token."""

import mimetypes
from collections.abc import Awaitable, Callable
from functools import wraps

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket

from cogdiag.app.analyzing import Scored
from cogdiag.app.bundle import Bundle
from cogdiag.app.drawing import draw, render
from cogdiag.app.guards import OWN_HOSTS, OwnPagesOnly
from cogdiag.app.screens.base import Screen
from cogdiag.app.screens.skills import MOST_CELLS
from cogdiag.app.tabs import Tab, Tabs
from cogdiag.app.uploads import MEGABYTE, MOST_FILES, MOST_MEGABYTES
from cogdiag.app.workbooks import blank_workbook

_MOST_FIELDS = 4 * MOST_CELLS
_OfTab = Callable[[Request, Tab], Awaitable[Response]]


def application(tabs: Tabs) -> Starlette:
    """The whole app."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may know it as plain text
    app = Starlette(
        routes=[
            Route("/", _start),
            Route("/template.xlsx", _template),
            Mount("/static", StaticFiles(packages=[("cogdiag.app", "static")])),
            WebSocketRoute("/tab/{token}/presence", _presence),
            Route("/tab/{token}/{screen}", _show),
            Route("/tab/{token}/{screen}", _post, methods=["POST"]),
            Route("/tab/{token}/{screen}/all.zip", _archive),
            Route("/tab/{token}/{screen}/pupil/{position:int}", _pupil),
            Route("/tab/{token}/{screen}/files/{name:path}", _file),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=OWN_HOSTS),
            Middleware(OwnPagesOnly),
        ],
        max_body_size=(MOST_MEGABYTES + 1) * MEGABYTE,  # with the rest of the form
    )
    app.state.tabs = tabs
    return app


async def _start(request: Request) -> Response:
    return RedirectResponse(f"/tab/{request.app.state.tabs.new().token}/files", 303)


def _template(request: Request) -> Response:
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    return Response(blank_workbook(), media_type=kind)


async def _presence(page: WebSocket) -> None:
    """A page holds this open, and so keeps its tab's work."""
    with page.app.state.tabs.visit(page.path_params["token"]) as tab:
        if not tab:
            return await page.close()
        await page.accept()
        await page.receive()


def _of_tab(handler: _OfTab) -> Callable[[Request], Awaitable[Response]]:
    @wraps(handler)
    async def visiting(request: Request) -> Response:
        with request.app.state.tabs.visit(request.path_params["token"]) as tab:
            if not tab:
                return HTMLResponse(render("cleared.html"), 410)
            if request.path_params["screen"] not in tab.screens:
                raise HTTPException(404)
            return await handler(request, tab)

    return visiting


def _screen(request: Request, tab: Tab) -> Screen:
    return tab.screens[request.path_params["screen"]]


@_of_tab
async def _show(request: Request, tab: Tab) -> Response:
    return HTMLResponse(await tab.run(lambda: draw(_screen(request, tab), request.query_params)))


@_of_tab
async def _post(request: Request, tab: Tab) -> Response:
    screen = _screen(request, tab)
    async with request.form(max_files=MOST_FILES, max_fields=_MOST_FIELDS) as posted:
        if posted.get("action") == "clear":
            request.app.state.tabs.clear(tab)
            return RedirectResponse("/", 303)
        outcome = await tab.run(lambda: screen.post(posted))
    if isinstance(outcome, str) and outcome in tab.screens:
        return RedirectResponse(outcome, 303)
    return HTMLResponse(await tab.run(lambda: draw(screen, request.query_params, outcome)))


def _result(request: Request, tab: Tab) -> Scored:
    if not (result := tab.workspace.attempts[request.path_params["screen"]].result):
        raise HTTPException(404)
    return result


@_of_tab
async def _archive(request: Request, tab: Tab) -> Response:
    name = f"cogdiag-{request.path_params['screen']}.zip"
    return FileResponse(_result(request, tab).bundle.archive, filename=name)


@_of_tab
async def _file(request: Request, tab: Tab) -> Response:
    bundle: Bundle = _result(request, tab).bundle
    files = StaticFiles(directory=bundle.results)
    return await files.get_response(request.path_params["name"], request.scope)


@_of_tab
async def _pupil(request: Request, tab: Tab) -> Response:
    scored, position = _result(request, tab), request.path_params["position"]

    def page() -> Response:
        if not isinstance(scored, Scored) or position >= len(scored.pupils):
            raise HTTPException(404)
        return HTMLResponse(scored.page_of(position))

    return await tab.run(page)
