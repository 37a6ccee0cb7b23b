"""The choices that steer an analysis, checked before any long work begins."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from cogdiag.errors import InputError
from cogdiag.estimation.settings import require_count

_CHOICES = {
    "errors": ("full", "items", "bootstrap"),
    "q_method": ("pvaf", "iterative", "wald"),
    "selection_rule": ("simpler", "largest_p"),
    "selection_test": ("wald", "lr"),
    "adjust": ("holm", "bonferroni"),
    "method": ("eap", "map", "mle"),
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
            if (given := str(getattr(self, name)).lower()) not in choices:
                raise InputError(f"Unknown {name} {given!r}. Choose from {', '.join(choices)}.")
            object.__setattr__(self, name, given)
        if not _is_fraction(self.cutoff):
            raise InputError(f"The cut-off must lie between 0 and 1, not {self.cutoff!r}.")
        if not (_is_fraction(self.q_cutoff) or self.q_cutoff == "auto"):
            raise InputError(f'q_cutoff is "auto" or lies between 0 and 1, not {self.q_cutoff!r}.')


def _is_fraction(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1
