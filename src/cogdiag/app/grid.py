"""A Q-matrix while it is being edited, when it need not be valid."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import count
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogdiag.data import QMatrix
from cogdiag.data.descriptions import HEADINGS, Description, as_descriptions
from cogdiag.data.names import require_distinct
from cogdiag.errors import InputError
from cogdiag.workflows.discovery.result import Discovery

_BLANK_SKILLS = 3
_MOST_BYTES_SEARCHED = 10**6


def content_of(q: QMatrix) -> str:
    """Text that is equal for equal Q-matrices."""
    parts = q.row_labels, q.attributes, q.entries.shape, q.options, q.strategies
    return sha256(repr(parts).encode() + q.entries.tobytes()).hexdigest()


class Skill(NamedTuple):
    """A column of the grid."""

    name: str
    needed: Mapping[str, int]  # the level by row label, if it is above 0
    words: Description = Description()
    in_doubt: frozenset[str] = frozenset()  # the rows whose learnt entry is unsure


@dataclass(frozen=True)
class Grid:
    """The skills of a test. Rows go by their labels, so that it outlasts a change of the items.

    Attributes
    ----------
    left_out
        The items to drop.
    learnt
        Whether the responses chose its entries.
    """

    skills: tuple[Skill, ...] = ()
    left_out: frozenset[str] = frozenset()
    learnt: bool = False

    @classmethod
    def blank(cls) -> "Grid":
        """A few skills to name and tick."""
        grid = cls()
        for _ in range(_BLANK_SKILLS):
            grid = grid.with_new_skill()
        return grid

    @classmethod
    def of(cls, q: pd.DataFrame) -> "Grid":
        """The grid of a labelled Q-matrix."""
        return cls(tuple(Skill(str(name), q[name][q[name] > 0].to_dict()) for name in q))

    def adopting(self, found: Discovery) -> "Grid":
        """Learnt skills in place of these. One that kept its name keeps its description."""
        unsure = found.unsure.groupby("attribute")["item"].agg(frozenset).to_dict()
        learnt = Grid.of(found.q).describing({each.name: each.words for each in self.skills})
        skills = (s._replace(in_doubt=unsure.get(s.name, frozenset())) for s in learnt.skills)
        return replace(self, skills=tuple(skills), learnt=True)

    @property
    def names(self) -> list[str]:
        """Those of the skills."""
        return [skill.name for skill in self.skills]

    @property
    def n_described(self) -> int:
        """The number of skills with a description or a next step."""
        return sum(any(skill.words) for skill in self.skills)

    def with_new_skill(self) -> "Grid":
        """One more column."""
        names = (f"Skill {letter * n}" for n in count(1) for letter in ascii_uppercase)
        name = next(name for name in names if name not in self.names)
        return replace(self, skills=(*self.skills, Skill(name, {})))

    def without_skill(self, position: int) -> "Grid":
        """One column less."""
        return replace(self, skills=self.skills[:position] + self.skills[position + 1 :])

    def with_row(self, label: str, levels: Mapping[str, int]) -> "Grid":
        """A row with other levels of the named skills."""

        def changed(skill: Skill) -> Skill:
            needed = {**skill.needed, label: levels.get(skill.name, skill.needed.get(label, 0))}
            return skill._replace(needed={row: level for row, level in needed.items() if level})

        return replace(self, skills=tuple(map(changed, self.skills)))

    def leaving_out(self, items: Iterable[str]) -> "Grid":
        """These items are dropped too."""
        return replace(self, left_out=self.left_out.union(items))

    def describing(self, found: Mapping[str, Description]) -> "Grid":
        """These descriptions, by the skills' names."""
        skills = (each._replace(words=found.get(each.name, each.words)) for each in self.skills)
        return replace(self, skills=tuple(skills))

    def described_in(self, files: Iterable[Path], items: QMatrix) -> "Grid":
        """Any descriptions of the skills that these files hold. A smaller file's count first."""
        grid = self
        for path in sorted(files, key=lambda path: -path.stat().st_size):
            with suppress(InputError):  # most files are something else
                if path.stat().st_size <= _MOST_BYTES_SEARCHED:
                    grid = grid.describing(as_descriptions(path, grid.on(items)))
        return grid

    def on(self, items: QMatrix) -> QMatrix:
        """These items with the grid's skills. Rows and columns may be empty."""
        if not self.skills or not all(self.names):
            raise InputError("Each skill needs a name." if self.skills else "Add a skill.")
        require_distinct(self.names, "skill", "The grid")
        rows = [[skill.needed.get(row, 0) for skill in self.skills] for row in items.row_labels]
        return replace(items, entries=np.array(rows, np.int8), attributes=tuple(self.names))

    def descriptions(self) -> pd.DataFrame | None:
        """The teacher's words on the skills, if there are any."""
        rows = [(skill.name, *skill.words) for skill in self.skills]
        table = pd.DataFrame(rows, columns=HEADINGS).set_index(HEADINGS[0])
        return table if self.n_described else None
