"""The choices that steer an analysis, checked before any long work begins."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from cogdiag.checks import CLASSIFICATIONS, require_choice, require_count, require_fraction
from cogdiag.data import QMatrix
from cogdiag.diagnostics.q_validation import locked_entries
from cogdiag.interface import option
from cogdiag.models.specify import ModelChoice, for_kept_items, kept_rows

_CHOICES = {
    "errors": ("full", "items", "bootstrap"),
    "q_method": ("evidence", "pvaf", "iterative", "wald"),
    "selection_rule": ("simpler", "largest_p"),
    "selection_test": ("wald", "lr"),
    "adjust": ("holm", "bonferroni"),
    "method": CLASSIFICATIONS,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class AnalysisOptions:
    """The keywords of `cogdiag.analyze` that `cogdiag.fit` does not take, or takes otherwise."""

    drop: str | Iterable[str | int]
    models: str | Iterable[str]
    model: ModelChoice | None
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
    full_report: bool = False

    def __post_init__(self) -> None:
        for name in ("drop", "models", "model", "locked"):
            if isinstance(getattr(self, name), Iterator):
                object.__setattr__(self, name, list(getattr(self, name)))
        require_count("bootstrap", self.bootstrap, 0)
        if self.errors == "bootstrap" and self.bootstrap:
            require_count("For standard errors, bootstrap", self.bootstrap, 3)
        for name, choices in _CHOICES.items():
            require_choice(name, given := str(getattr(self, name)).lower(), choices)
            object.__setattr__(self, name, given)
        require_fraction("The cut-off", self.cutoff)
        if self.q_cutoff != "auto":
            require_fraction(f"{option('q_cutoff')}, if not auto,", self.q_cutoff)

    def without(self, q: QMatrix, items: Collection[str]) -> "AnalysisOptions":
        """The options for `q` less these items."""
        locked = kept_rows(locked_entries(q, self.locked), q, items)
        return replace(self, model=for_kept_items(self.model, q, items), locked=locked)
