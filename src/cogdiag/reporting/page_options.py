"""What the pages for teachers and pupils have in common."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from cogdiag.errors import InputError
from cogdiag.reporting.verdicts import CERTAINTY

TITLE = "Skills report"


@dataclass(frozen=True, eq=False, kw_only=True)
class PageOptions:
    """The keywords of `cogdiag.write_feedback` and `cogdiag.write_class_page`."""

    title: str = TITLE
    descriptions: Any = None
    certainty: float = CERTAINTY
    method: str = "eap"
    cutoff: float = 0.5

    def __post_init__(self) -> None:
        if not (isinstance(self.certainty, Real) and 0.5 <= self.certainty < 1):
            raise InputError(
                f"The certainty must be at least 0.5 and below 1, not {self.certainty!r}."
            )
