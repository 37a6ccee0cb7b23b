"""Options that name items, carried from the whole Q-matrix to the items that are kept."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from cogdiag.data import QMatrix
from cogdiag.diagnostics.q_validation import locked_entries
from cogdiag.estimation.priors import Prior
from cogdiag.models.specify import find_rows


@dataclass(frozen=True)
class Dropping:
    """A Q-matrix and the items to leave out of it. Positions always refer to the whole."""

    whole: QMatrix
    items: tuple[str, ...]

    @classmethod
    def of(cls, whole: QMatrix, items: Any) -> "Dropping":
        """Look up the items, given by name or position."""
        return cls(whole, tuple(whole.items[at] for at in sorted(set(whole.find_items(items)))))

    def keywords(self, given: dict[str, Any]) -> dict[str, Any]:
        """The keywords of `cogdiag.fit`, for the kept items."""
        kept = given | {
            key: self.by_item(given[key]) for key in ("bounds", "fixed") if key in given
        }
        if isinstance(prior := given.get("prior"), Prior):
            kept["prior"] = replace(prior, items=self.by_item(prior.items))
        freed = Dropping.of(self.whole, given.get("free_items", ())).items
        return kept | {"free_items": [item for item in freed if item not in self.items]}

    def by_item(self, given: Any) -> Any:
        """A mapping from items, or a list with an entry for each; anything else is unchanged."""
        if isinstance(given, list | tuple) and len(given) == len(self.whole.items):
            given = dict(enumerate(given))
        return dict(self._kept(given.items())) if isinstance(given, Mapping) else given

    def locks(self, given: Any) -> list[tuple[str, Any]]:
        """The `locked` of `cogdiag.validate_q`, for the kept items."""
        return list(self._kept(locked_entries(self.whole, given)))

    def _kept(self, pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[str, Any]]:
        q = self.whole
        for name, value in pairs:
            for row in find_rows(q, name):
                if q.items[q.item_of_row[row]] not in self.items:
                    yield q.row_labels[row], value
