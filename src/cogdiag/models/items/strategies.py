"""Items that can be solved in several ways.

Under MS-DINA (de la Torre and Douglas, 2008) all the attributes of any one strategy will do. Under
the generalised models (Ma and Guo, 2019) each strategy has a probability of success, by a standard
model with one intercept for the item and one main effect for each attribute.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.data.vectors import Vector
from cogdiag.errors import InputError
from cogdiag.models.items import standard
from cogdiag.models.items.base import ITEM_MODELS, ItemModel, Term, Terms, item_model, register

MOST_SELECTION = 50  # a probability of 1e-4 to this power is still a number


@dataclass(frozen=True, eq=False)
class StrategyModel(ItemModel):
    """A model of an item with several strategies, which are its `vectors`.

    Attributes
    ----------
    selection : int or None
        A strategy is chosen in proportion to this power of its success. None under MS-DINA.
    one_effect : bool
        Whether all strategies have the same effect, under DINA or DINO.
    """

    selection: int | None = 1
    one_effect: bool = False

    def __reduce__(self) -> tuple:
        return (of_strategies, (self.name, self.vectors)) if self.vectors else super().__reduce__()

    def with_number(self, text: str) -> ItemModel:
        """The model with this power of selection."""
        if self.selection is None or not text.isdecimal() or int(text) > MOST_SELECTION:
            raise InputError(
                f"Cannot give {self.title} the selection parameter {text}: that is a whole number "
                f"from 0 to {MOST_SELECTION}, and applies to the generalised models."
            )
        if (power := int(text)) == 1:
            return self
        name, title = f"{self.name}:{power}", f"{self.title} (s = {power})"
        return replace(self, name=name, title=title, selection=power)

    def by_strategy(self, patterns: Ints) -> Terms:
        """Each term's column on each strategy: patterns x strategies."""
        assert self.plain
        columns: Terms = {}
        for strategy, own in enumerate(map(np.flatnonzero, self.vectors)):
            for (kind, positions), column in self.plain.terms(patterns[:, own]).items():
                involved = own if kind == "e" and not self.one_effect else own[list(positions)]
                term = Term(kind, tuple(involved.tolist()))
                table = columns.setdefault(term, np.zeros((len(patterns), len(self.vectors))))
                table[:, strategy] = column
        return columns


def _pooled(model: StrategyModel, patterns: Ints) -> Terms:
    """MS-DINA's terms. For the others, those of a choice that does not depend on the pattern."""
    tables = model.by_strategy(patterns).items()
    if model.selection is None:
        return {term: table.max(axis=1) for term, table in tables}
    # No two sets of strategies weigh the same, or their latent groups would be merged.
    weights = 1 + 0.5 ** np.arange(1, len(model.vectors) + 1)
    return {term: table @ weights / weights.sum() for term, table in tables}


@cache
def of_strategies(name: str, vectors: tuple[Vector, ...]) -> StrategyModel:
    """The named model for these strategies, over the patterns of the attributes that any needs."""
    model = item_model(name)
    assert isinstance(model, StrategyModel)
    bound = replace(model, vectors=vectors, order="patterns" if model.selection is None else None)
    return replace(bound, terms=partial(_pooled, bound))


def generalised(model: ItemModel) -> ItemModel:
    """The form of a standard model for several strategies; any other model as it is."""
    return ITEM_MODELS.get(f"gms{model.name}", model)


def _model(name: str, title: str, plain: ItemModel, **kind: int | None) -> StrategyModel:
    return StrategyModel(name, title, plain.link, plain.terms, plain=plain, **kind)  # type: ignore[arg-type]


register(
    _model("msdina", "MS-DINA", standard.DINA, selection=None, one_effect=True),
    *(
        _model(f"gms{name}", f"GMS-{ITEM_MODELS[name].title}", ITEM_MODELS[name])
        for name in ("dina", "dino", "acdm", "llm", "crum", "rrum", "ncrum")
    ),
    _model("gmsrdina", "GMS-rDINA", standard.DINA, one_effect=True),
    _model("gmsrdino", "GMS-rDINO", ITEM_MODELS["dino"], one_effect=True),
)
