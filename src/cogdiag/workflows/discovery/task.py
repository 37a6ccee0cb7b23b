"""What a search is asked to do."""

from dataclasses import dataclass

from cogdiag.likelihood.sample import Sample
from cogdiag.workflows.discovery.beliefs import Beliefs


@dataclass(frozen=True, eq=False)
class Task:
    """A sample, the beliefs about its steps, and the options of `cogdiag.discover_q`."""

    sample: Sample
    beliefs: Beliefs
    size: int | None = None  # the number of attributes
    model: str | None = None
    seed: int = 0
    n_threads: int = 1
