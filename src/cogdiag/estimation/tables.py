"""Parameter values as labelled tables, in the user's order."""

from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.errors import UnavailableError
from cogdiag.models.coefficients import Coefficients, coefficient_maps
from cogdiag.models.links import find_link
from cogdiag.models.model import Model
from cogdiag.models.structures import HigherOrder, LogLinear


def cell_labels(model: Model) -> tuple[dict[str, list[str]], Ints]:
    """Columns item and pattern, and the cell of each of their rows."""
    items, patterns, cells = [], [], []
    known: dict[object, dict[str, int]] = {}  # most items have the patterns of an earlier one
    for step in (model.steps[at] for at in model.display_order):
        first, attributes = step.cells.start, step.attributes
        kind = step.design, *map(sorted(attributes).index, attributes)
        if kind not in known:
            known[kind] = {name: cell - first for name, cell in model.patterns(step).items()}
        items += [step.label] * len(known[kind])
        patterns += list(known[kind])
        cells += [first + cell for cell in known[kind].values()]
    return {"item": items, "pattern": patterns}, np.array(cells)


def item_probabilities(model: Model, probabilities: Floats) -> pd.DataFrame:
    """Columns item, pattern and probability."""
    labels, cells = cell_labels(model)
    return pd.DataFrame({**labels, "probability": probabilities[cells]}, copy=False)


def by_item(model: Model, values: Floats) -> dict[str, dict[str, Any]]:
    """``{item: {pattern: value}}``, from a value or a row of values for each cell."""
    listed = values.tolist()
    return {
        step.label: {pattern: listed[cell] for pattern, cell in model.patterns(step).items()}
        for step in (model.steps[at] for at in model.display_order)
    }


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


def coefficients_under(model: Model, link: str | None) -> list[Coefficients]:
    """Each item's coefficients under the named link, or else under its own."""
    return list(coefficient_maps(model, None if link is None else find_link(link)))


def coefficients(maps: list[Coefficients], probabilities: Floats, **more: object) -> pd.DataFrame:
    """Columns item, term, kind, link and estimate, and then `more`."""
    columns = {
        "item": [each.item for each in maps for _ in each.names],
        "term": [name for each in maps for name in each.names],
        "kind": [kind for each in maps for kind in each.kinds],
        "link": [each.link.name for each in maps for _ in each.names],
        "estimate": np.concatenate([each.at(probabilities) for each in maps]),
    }
    return pd.DataFrame(columns | more, copy=False)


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


def structure_labels(model: Model) -> list[dict[str, Any]]:
    """For each of the structure's parameters: its term, and what else tells it from the others."""
    labels = []
    for term in model.structure.terms():
        label = {
            "term": term.kind,
            "group": model.groups[term.group] if model.groups and term.group is not None else None,
            "attributes": [model.q.attributes[k] for k in sorted(term.attributes)] or None,
            "level": term.level,
            "trait": term.trait,
        }
        labels.append({key: value for key, value in label.items() if value is not None})
    return labels


def structure_names(model: Model) -> list[str]:
    """The same in a few words, such as ``slope A1`` or ``effect A1:A2 [girls]``."""
    names = []
    for label in structure_labels(model):
        name = f"{label['term']} {':'.join(label.get('attributes', []))}".strip()
        if "level" in label and max(model.classes.levels) > 2:
            name += f">={label['level']}"
        if "trait" in label:
            name += f" at {label['trait']:g}"
        names.append(f"{name} [{label['group']}]" if "group" in label else name)
    return names


def structure_coefficients(model: Model, params: Floats) -> pd.DataFrame:
    """A higher-order structure's slopes and intercepts, or a log-linear one's effects."""
    if isinstance(model.structure, HigherOrder):
        return higher_order_effects(model, params)
    if not isinstance(model.structure, LogLinear):
        raise UnavailableError(
            f"A {model.structure_name} structure has no coefficients; a higher-order or a "
            "loglinear one has. See class_proportions."
        )
    labels, terms = structure_labels(model), model.structure.terms()
    columns = {"group": [label["group"] for label in labels]} if model.groups else {}
    columns["term"] = [":".join(label["attributes"]) for label in labels]
    places = [(term.group, len(term.attributes), sorted(term.attributes)) for term in terms]
    order = sorted(range(len(terms)), key=places.__getitem__)
    return pd.DataFrame(columns | {"estimate": params}).iloc[order].reset_index(drop=True)


def as_text(table: pd.DataFrame, most_rows: int | None = None) -> str:
    """A table for a terminal, without its index and without a column of reasons that has none."""
    if "reason" in table and not table["reason"].ne("").any():
        table = table.drop(columns="reason")
    return table.to_string(
        index=False, float_format="{:.4f}".format, na_rep="-", max_rows=most_rows
    )


def as_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """A table for JSON, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
