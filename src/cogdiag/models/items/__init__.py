"""Item models. To add one, write a file here that calls `register`, and import it below."""

from cogdiag.models.items import options, standard, strategies  # noqa: F401
from cogdiag.models.items.base import ITEM_MODELS, ItemModel, Term, item_model

__all__ = ["ITEM_MODELS", "ItemModel", "Term", "item_model"]
