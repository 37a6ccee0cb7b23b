"""Items with several q-vectors: one for each coded option, or for each strategy."""

from collections.abc import Iterable
from typing import NamedTuple

from cogdiag.data.cells import meaning
from cogdiag.errors import LimitError

MOST_OPTIONS = 26
KEY_MARK = "*"

Vector = tuple[int, ...]


class Vectors(NamedTuple):
    """An item's strategies, or its options. Of those the key is first, and the uncoded last."""

    labels: tuple[str, ...]
    entries: tuple[Vector, ...]  # all zero for an option that is not coded

    @property
    def coded(self) -> dict[str, Vector]:
        """The vectors that need anything, by label."""
        return {label: row for label, row in zip(*self, strict=True) if any(row)}

    def find(self, label: str) -> int:
        """The position of a label, however it is spelt; -1 if there is none such."""
        meanings = [meaning(each) for each in self.labels]
        return meanings.index(meaning(label)) if meaning(label) in meanings else -1

    def with_key(self, key: int) -> "Vectors":
        """Options in their order, which does not depend on the user's."""
        rows = list(zip(*self, strict=True))
        first = rows.pop(key)
        rows.sort(key=lambda row: (not any(row[1]), len(row[0]), row[0].casefold()))
        return Vectors(*zip(first, *rows, strict=True))

    def with_uncoded(self, labels: Iterable[str], item: str) -> "Vectors":
        """The coded options, and whichever of these are not among them."""
        rows = {meaning(label): (label, row) for label, row in self.coded.items()}
        for label in labels:
            rows.setdefault(meaning(label), (label, (0,) * len(self.entries[0])))
        if len(rows) > MOST_OPTIONS:
            raise LimitError(
                f"Item '{item}' has {len(rows):,} different options; the limit is {MOST_OPTIONS}. "
                "Give the rare ones one label."
            )
        return Vectors(*zip(*rows.values(), strict=True)).with_key(0)
