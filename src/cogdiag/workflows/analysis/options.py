"""The choices that steer an analysis, checked before any long work begins."""

from dataclasses import dataclass
from typing import Any, Literal

from cogdiag.checks import CLASSIFICATIONS, require_choice, require_count, require_fraction

_CHOICES = {
    "errors": ("full", "items", "bootstrap"),
    "q_method": ("evidence", "pvaf", "iterative", "wald"),
    "selection_rule": ("simpler", "largest_p"),
    "selection_test": ("wald", "lr"),
    "adjust": ("holm", "bonferroni"),
    "method": CLASSIFICATIONS,
}


@dataclass(frozen=True, eq=False)
class Options:
    """The keywords of `cogdiag.analyze` that `cogdiag.fit` does not take."""

    bootstrap: int
    errors: Any
    q_method: Any
    q_cutoff: float | Literal["auto"]
    locked: Any
    selection_rule: Any
    selection_test: Any
    adjust: Any
    method: Any
    cutoff: float

    def __post_init__(self) -> None:
        require_count("bootstrap", self.bootstrap, 0)
        if self.errors == "bootstrap" and self.bootstrap:
            require_count("For standard errors, bootstrap", self.bootstrap, 3)
        for name, choices in _CHOICES.items():
            require_choice(name, given := str(getattr(self, name)).lower(), choices)
            object.__setattr__(self, name, given)
        require_fraction("The cut-off", self.cutoff)
        if self.q_cutoff != "auto":
            require_fraction('q_cutoff, if not "auto",', self.q_cutoff)
