"""An item model is a design over the item's attribute patterns, and a link."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.errors import InputError
from cogdiag.models.links import Link


class Term(NamedTuple):
    """One coefficient: its kind, and which of the item's attributes it involves."""

    kind: str  # intercept, main, interaction, e, or a model's own word
    positions: tuple[int, ...] = ()


Terms = dict[Term, np.ndarray]
Tie = Literal["attribute", "test"]
Order = Literal["patterns", "top", None]


@dataclass(frozen=True, eq=False)
class ItemModel:
    """How an item's success probability depends on the attributes that it needs.

    Attributes
    ----------
    name, title : str
        What users type, in lower case and without hyphens, and what tables show.
    link : Link
        The scale on which the terms add up.
    terms : callable
        From patterns x the item's attributes to the columns of the design: an intercept of ones,
        and then effects, which are zero without any attribute and do not fall with mastery.
        Columns that add nothing on an item are dropped there.
    ties : mapping
        The kinds of term whose coefficients all items of this model share: one for each
        ``"attribute"`` (or set of them), or one for the whole ``"test"``. Others are an item's own.
    sees_levels : bool
        Whether the item sees an attribute's level, and not only if it reaches the Q entry.
    order : {"patterns", "top", None}
        What monotonicity asks: that success rises with the patterns, that it is highest with all
        of the attributes, or only what `edges_among` says.
    plain : ItemModel or None
        Of a model for items with several q-vectors: what it is on an item with one.
    vectors : tuple
        Those q-vectors, over the item's attributes, once the model is laid on an item.
    """

    name: str
    title: str
    link: Link
    terms: Callable[[Ints], Terms]
    ties: Mapping[str, Tie] = field(default_factory=dict)
    sees_levels: bool = False
    order: Order = "patterns"
    plain: "ItemModel | None" = None
    vectors: tuple[tuple[int, ...], ...] = ()

    @property
    def shared(self) -> bool:
        """Whether its items share any coefficient, and so are estimated together."""
        return bool(self.ties)

    @property
    def shared_by(self) -> str:
        """Whom its tied coefficients belong to, in words."""
        words = {"attribute": "the attributes", "test": "the whole test"}
        return " and ".join(words[tie] for tie in sorted(set(self.ties.values())))

    def edges_among(self, examples: Ints) -> Ints:
        """Unless the patterns give the order: pairs of a latent group and one that is no lower."""
        return np.empty((0, 2), np.int64)

    def with_number(self, text: str) -> "ItemModel":
        """The model that a number after its name stands for: here, the cap on interactions."""
        if not text.isdecimal() or int(text) < 1 or self.terms is not products:
            raise InputError(
                f"Cannot cap {self.title} at order {text}: a cap is a whole number from 1 up, "
                "and applies to gdina and lcdm."
            )
        name, title = f"{self.name}:{text}", f"{self.title} (order {text})"
        return replace(self, name=name, title=title, terms=partial(products, max_order=int(text)))

    def __reduce__(self) -> tuple:
        return item_model, (self.name,)


def products(patterns: Ints, max_order: int | None = None) -> Terms:
    """An intercept, main effects, and interactions up to `max_order`."""
    n_attributes = patterns.shape[1]
    kinds = ("intercept", "main", "interaction")
    return {
        Term(kinds[min(order, 2)], positions): patterns[:, positions].prod(axis=1, dtype=np.int8)
        for order in range(min(max_order or n_attributes, n_attributes) + 1)
        for positions in combinations(range(n_attributes), order)
    }


def is_general(model: ItemModel) -> bool:
    """Whether it is G-DINA or LCDM, with or without a cap."""
    return ITEM_MODELS.get(model.name.partition(":")[0], model).terms is products


ITEM_MODELS: dict[str, ItemModel] = {}
_numbered: dict[str, ItemModel] = {}


def register(*models: ItemModel) -> None:
    """Make item models known by name, to every function, command and saved calibration."""
    ITEM_MODELS.update((model.name, model) for model in models)


def item_model(name: str, max_order: int | None = None) -> ItemModel:
    """Look up an item model, in any letter case; ``"lcdm:2"`` caps the order of interactions."""
    key, _, cap = str(name).lower().replace("-", "").replace(" ", "").partition(":")
    if key not in ITEM_MODELS:
        raise InputError(f"Unknown model {name!r}. Choose from {', '.join(ITEM_MODELS)}.")
    model = ITEM_MODELS[key]
    if not cap and (max_order is None or model.terms is not products):
        return model
    numbered = model.with_number(cap or str(max_order))
    return _numbered.setdefault(numbered.name, numbered)
