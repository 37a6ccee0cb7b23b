"""The options of the pages for teachers and pupils, which `analyze` and `score` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cogdiag.cli.options import panel

PANEL = "For teachers"
for_teachers = panel(PANEL)


@dataclass(frozen=True)
class Teaching:
    """What the pages say."""

    descriptions: Annotated[
        Path | None,
        for_teachers("Your words on each skill: a row with its name, description and next step."),
    ] = None
    certainty: Annotated[
        float, for_teachers('How sure a page must be to say "mastered" or "not yet".')
    ] = 0.8
