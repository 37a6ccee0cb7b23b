"""Parameter values as labelled tables, in the user's order."""

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.errors import UnavailableError
from cogdiag.models.coefficients import coefficient_maps
from cogdiag.models.links import find_link
from cogdiag.models.model import Model
from cogdiag.models.structures import HigherOrder


def cell_index(model: Model) -> pd.DataFrame:
    """One row per item and pattern, with the position of its cell."""
    steps = (model.steps[at] for at in model.display_order)
    rows = [(step.label, *pair) for step in steps for pair in model.patterns(step).items()]
    return pd.DataFrame(rows, columns=["item", "pattern", "cell"])


def item_probabilities(model: Model, probabilities: Floats) -> pd.DataFrame:
    """Columns item, pattern and probability."""
    table = cell_index(model)
    table["probability"] = probabilities[table.pop("cell")]
    return table


def guess_slip(model: Model, probabilities: Floats) -> pd.DataFrame:
    """Columns model, guess and slip, indexed by item."""
    steps = [model.steps[at] for at in model.display_order]
    columns = {
        "model": [step.design.model.title for step in steps],
        "guess": probabilities[[step.cells.start for step in steps]],
        "slip": 1 - probabilities[[step.cells.stop - 1 for step in steps]],
    }
    return pd.DataFrame(columns, pd.Index([step.label for step in steps], name="item"))


def class_proportions(model: Model, proportions: Floats) -> pd.Series | pd.DataFrame:
    """Indexed by profile: a Series for one row of proportions, else a column per group."""
    order = model.classes.display_order
    profiles = pd.Index(model.classes.labels, name="profile")[order]
    if len(proportions) == 1:
        return pd.Series(proportions[0, order], profiles, name="proportion")
    return pd.DataFrame(proportions.T[order], profiles, list(model.groups))


def coefficients(model: Model, probabilities: Floats, link: str | None) -> pd.DataFrame:
    """Columns item, term, kind, link and estimate."""
    rows = [
        (block.item, name, kind, block.link.name, estimate)
        for block in coefficient_maps(model, None if link is None else find_link(link))
        for name, kind, estimate in zip(
            block.names, block.kinds, block.at(probabilities), strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["item", "term", "kind", "link", "estimate"])


def higher_order(model: Model) -> HigherOrder:
    """The model's structure, if it has a trait."""
    if not isinstance(model.structure, HigherOrder):
        raise UnavailableError('The model has no trait: fit it with structure="higher-order".')
    return model.structure


def higher_order_effects(model: Model, params: Floats) -> pd.DataFrame:
    """Columns attribute, level, slope and intercept."""
    structure = higher_order(model)
    attributes, levels = np.array(structure.rungs).T
    slopes, intercepts = structure.effects(params)
    names = np.array(model.q.attributes)[attributes]
    table = pd.DataFrame(
        {"attribute": names, "level": levels, "slope": slopes, "intercept": intercepts}
    )
    return table.iloc[attributes.argsort(kind="stable")].reset_index(drop=True)
