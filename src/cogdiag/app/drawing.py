"""From a screen to its HTML."""

import json
from functools import cache
from operator import contains
from typing import Any

from jinja2 import Environment

from cogdiag import __version__
from cogdiag.app import fields, uploads
from cogdiag.app.screens.base import Problem, Query, Screen
from cogdiag.interface import as_flag
from cogdiag.reporting.page import templates_of
from cogdiag.workflows.analysis.wording import counted


def draw(screen: Screen, query: Query, outcome: str | Problem | None = None) -> str:
    """The page, after an action that failed or that named an element to focus."""
    # Asked first: if a job ends while the page is drawn, the page then looks again.
    running = {kind for kind, each in screen.workspace.attempts.items() if each.running}
    context: dict[str, Any] = {"problems": [], "offered": {}, **screen.context(query)}
    focus = outcome.removeprefix("#") if isinstance(outcome, str) else ""
    if isinstance(outcome, Problem):
        same = [each for each in context["problems"] if each.text == outcome.text]
        others = [each for each in context["problems"] if each not in same]
        context["problems"], focus = [*(same[:1] or [outcome]), *others], "problem-0"
    wording = screen.workspace.wording
    places = {
        name: (field, where)
        for form, where in reversed(screen.forms())
        for name, field in form.fields.items()
    }
    named = {name for each in context["problems"] for name in wording.named(each.text)}
    return render(
        f"{screen.name}.html",
        **context,
        screen=screen,
        draft=screen.draft,
        uploads=list(screen.workspace.uploads),
        attempts=screen.workspace.attempts,
        running=running,
        pieces=wording.pieces,
        places=places,
        named=named,
        focus=focus,
    )


def render(template: str, /, **context: Any) -> str:
    """Fill a template of the app. Everything is escaped."""
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = templates_of("cogdiag.app")
    environment.globals.update(version=__version__, fields=fields, counted=counted, limits=uploads)
    environment.filters.update(json=json.dumps, flag=as_flag)
    environment.tests.update(contains=contains)
    return environment
