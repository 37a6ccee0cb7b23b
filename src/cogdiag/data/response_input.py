"""From a user's table to checked responses."""

from typing import Any

from cogdiag.data.cells import texts
from cogdiag.data.files import as_table
from cogdiag.data.matching import match_columns
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.responses import Responses
from cogdiag.data.sampling import with_sampling
from cogdiag.data.scores import Coding, missing_codes, read_scores
from cogdiag.data.table import Table
from cogdiag.errors import InputError


def as_responses(
    source: Any,
    q: QMatrix,
    *,
    weights: Any = None,
    groups: Any = None,
    clusters: Any = None,
    id: str | None = None,
    missing: Any = (),
    key: Any = None,
    subset: bool = False,
) -> Responses:
    """Read responses and check them against a Q-matrix."""
    options = {
        k: v
        for k, v in {"weights": weights, "groups": groups, "clusters": clusters}.items()
        if v is not None
    }
    if isinstance(source, Responses):
        data = source if source.items == q.items else source.select(q.items)
        return with_sampling(data, Table([], None, len(data.scores), "Responses"), None, options)
    table = as_table(source, "Responses")
    if not table.n_rows:
        raise InputError(f"{table.origin} has no respondents.")
    taken = [table.find(v, k) for k, v in options.items() if isinstance(v, str)]
    match = match_columns(table, q, id=id, taken=taken, subset=subset)
    scores = read_scores(table, match, q, Coding(missing_codes(missing), {}))
    ids = None if match.id is None else texts(table.columns[match.id], table.names[match.id])
    data = Responses(scores, q.items, ids, notes=match.notes, row_index=table.index)
    return with_sampling(data, table, match.id, options)
