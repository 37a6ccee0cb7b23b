"""Finding one pupil among the results."""

from typing import Any

from cogdiag.app.analyzing import Scored
from cogdiag.app.screens.base import Query
from cogdiag.data.names import plain

_MOST_LISTED = 40


def lookup(scored: Scored, typed: str, query: Query) -> dict[str, Any]:
    """The pupils whose names hold the typed text, and the one to show.

    Addresses give a pupil by position, so that no name stays in the browser's history.
    """
    wanted = plain(typed)
    found = {at: name for at, (name, _) in enumerate(scored.pupils) if wanted in plain(name)}
    exact = [at for at, name in found.items() if plain(name) == wanted]
    asked = query.get("pupil", "")
    chosen = int(asked) if asked.isdecimal() and int(asked) in found else None
    if chosen is None and len(only := exact or [*found]) == 1:
        chosen = only[0]
    return {
        "typed": typed,
        "listed": [*found.items()][:_MOST_LISTED],
        "n_found": len(found),
        "chosen": chosen,
    }
