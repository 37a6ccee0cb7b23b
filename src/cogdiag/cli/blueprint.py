"""The constraints that `cogdiag assemble` and `cogdiag adaptive` share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from cogdiag.cli.options import panel, split
from cogdiag.errors import InputError

BankFile = Annotated[Path, typer.Argument(help="The bank's saved calibration, such as model.json.")]
_constraint = panel("Constraints")
_RANGE = re.compile(r"(\d+)(?:\s*[-\N{EN DASH}]\s*(\d+))?")


@dataclass(frozen=True)
class Constraints:
    """What a test must contain."""

    per_attribute: Annotated[
        str | None,
        _constraint("Items on each attribute: 3 (at least), 3-5, or by name as A1=3,A2=2-4."),
    ] = None
    content: Annotated[
        Path | None, _constraint("A table with a row per item, and columns of labels.")
    ] = None
    quotas: Annotated[
        str | None, _constraint("Items with each label: algebra=4 (at least),essay=0-2.")
    ] = None
    include: Annotated[str | None, _constraint("Items that every test has: i1,i7.")] = None
    exclude: Annotated[str | None, _constraint('Items that none has: i2,"old_*",i10:i20.')] = None
    enemies: Annotated[
        list[str] | None, _constraint("Items of which a test has at most one: i3,i4. Repeatable.")
    ] = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The options as the library takes them."""
        return {
            "per_attribute": _counts(self.per_attribute, "--per-attribute"),
            "content": self.content,
            "quotas": _counts(self.quotas, "--quotas", named=True),
            "include": split(self.include),
            "exclude": split(self.exclude),
            "enemies": [split(each) for each in self.enemies or ()],
        }


def _counts(text: str | None, flag: str, *, named: bool = False) -> Any:
    """Read ``3``, ``3-5`` or ``A1=3,A2=2-4``."""
    if text is None:
        return None

    def count(part: str) -> tuple[int, int | None]:
        if not (ends := _RANGE.fullmatch(part.strip())):
            raise InputError(f"{flag} takes a least number or a range, as in 3 or 3-5; not {part}.")
        return int(ends[1]), int(ends[2]) if ends[2] else None

    if "=" not in text and not named:
        return count(text)
    pairs = [part.rpartition("=")[::2] for part in split(text)]
    names = [name.strip() for name, _ in pairs]
    if not all(names) or len(set(names)) < len(names):
        raise InputError(f"{flag} takes each name once, as in NAME=3,OTHER=2-4; not {text}.")
    return {name: count(part) for name, (_, part) in zip(names, pairs, strict=True)}
