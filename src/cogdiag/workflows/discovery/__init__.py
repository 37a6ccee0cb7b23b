"""Learning a Q-matrix and its number of attributes from the responses.

`search` keeps the best `candidate` of each size, which `refining` makes of the `starts`.
`certainty` then settles each entry on its `evidence`. The experts' entries are `beliefs`.
"""

from cogdiag.workflows.discovery.learning import discover_q
from cogdiag.workflows.discovery.result import Discovery

__all__ = ["Discovery", "discover_q"]
