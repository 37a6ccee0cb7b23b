"""The item model that each row of a Q-matrix gets, given its options or strategies."""

from collections.abc import Iterable, Sequence

from cogdiag.data import QMatrix
from cogdiag.data.vectors import Vector
from cogdiag.errors import InputError
from cogdiag.models.items import ItemModel
from cogdiag.models.items.base import is_general
from cogdiag.models.items.options import OptionModel, of_options
from cogdiag.models.items.strategies import StrategyModel, generalised, of_strategies


def suited_to(q: QMatrix, models: Sequence[ItemModel], order: list[int]) -> tuple[ItemModel, ...]:
    """The models that these stand for on the rows of `q`, whose attributes are taken in `order`."""
    suited = [model.plain or model for model in models]
    for row, name in enumerate(q.row_labels if q.options or q.strategies else ()):
        own = [k for k in order if q.entries[row, k]]
        if name in q.options:
            suited[row] = of_options(_over(q.options[name].coded.values(), own))
        elif name in q.strategies and not is_general(models[row]):
            vectors = sorted(_over(q.strategies[name].entries, own), reverse=True)
            suited[row] = of_strategies(_for_strategies(models[row], name), tuple(vectors))
    return tuple(suited)


def _over(vectors: Iterable[Vector], attributes: list[int]) -> tuple[Vector, ...]:
    return tuple(tuple(vector[k] for k in attributes) for vector in vectors)


def _for_strategies(model: ItemModel, item: str) -> str:
    found = generalised(model.plain if isinstance(model, OptionModel) and model.plain else model)
    if not isinstance(found, StrategyModel):
        raise InputError(
            f"Item {item} has several strategies, which {model.title} cannot take. Give it "
            "msdina, dina, dino, acdm, llm, rrum or gdina."
        )
    return found.name


def title_of(models: Iterable[ItemModel]) -> str:
    """What to call a test of such items. Those with coded options have no choice of model."""
    distinct = set(models)
    chosen = {each for each in distinct if not isinstance(each, OptionModel)} or distinct
    titles = {each.title for each in chosen - {each.plain for each in chosen}}
    return titles.pop() if len(titles) == 1 else "Mixed"
