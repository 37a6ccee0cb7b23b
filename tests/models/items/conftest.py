import pytest

from cogdiag.models.items import ITEM_MODELS


@pytest.fixture(scope="module", autouse=True)
def own_registry():
    """Forget the item models that a test module registers."""
    before = dict(ITEM_MODELS)
    yield
    ITEM_MODELS.clear()
    ITEM_MODELS.update(before)
