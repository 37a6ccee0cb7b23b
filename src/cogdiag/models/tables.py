"""Parameter values as labelled tables, in the user's order."""

from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.models.coefficients import Coefficients, coefficient_maps
from cogdiag.models.links import find_link
from cogdiag.models.model import Model


def pattern_labels(model: Model) -> tuple[dict[str, list[str]], Ints]:
    """Columns item and pattern, and the latent group of each of their rows."""
    items, patterns, latent_groups = list[str](), list[str](), list[int]()
    for step in (model.steps[at] for at in model.display_order):
        places = model.patterns(step)
        items += [step.label] * len(places)
        patterns += places
        latent_groups += places.values()
    return {"item": items, "pattern": patterns}, np.array(latent_groups)


def item_probabilities(model: Model, probabilities: Floats) -> pd.DataFrame:
    """Columns item, pattern and probability."""
    labels, latent_groups = pattern_labels(model)
    return pd.DataFrame({**labels, "probability": probabilities[latent_groups]}, copy=False)


def by_item(model: Model, values: Floats) -> dict[str, dict[str, Any]]:
    """``{item: {pattern: value}}``, from a value or a row of values for each latent group."""
    listed = values.tolist()
    return {
        step.label: {
            pattern: listed[latent_group] for pattern, latent_group in model.patterns(step).items()
        }
        for step in (model.steps[at] for at in model.display_order)
    }


def guess_slip(model: Model, probabilities: Floats) -> pd.DataFrame:
    """Columns model, guess and slip, indexed by item."""
    steps = model.scored_steps
    columns = {
        "model": [step.design.model.title for step in steps],
        "guess": probabilities[[step.latent_groups.start for step in steps]],
        "slip": 1 - probabilities[[step.latent_groups.stop - 1 for step in steps]],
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
        "item": [item for each in maps for item in each.items],
        "term": [name for each in maps for name in each.names],
        "kind": [kind for each in maps for kind in each.kinds],
        "link": [each.link.name for each in maps for _ in each.names],
        "estimate": np.concatenate([each.at(probabilities) for each in maps]),
    }
    return pd.DataFrame(columns | more, copy=False)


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
            "profiles": [model.classes.labels[at] for at in term.profiles] or None,
            "covariate": None
            if term.covariate is None
            else model.structure.covariates[term.covariate],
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
        if "profiles" in label:
            name += f" {' to '.join(label['profiles'])}"
        if "covariate" in label:
            name += f" on {label['covariate']}"
        if "trait" in label:
            name += f" at {label['trait']:g}"
        names.append(f"{name} [{label['group']}]" if "group" in label else name)
    return names


def structure_coefficients(model: Model, params: Floats) -> pd.DataFrame:
    """A higher-order structure's slopes and intercepts, or a log-linear one's effects."""
    return pd.DataFrame(model.structure.coefficients(params, model.groups))


def level_labels(model: Model) -> pd.Index:
    """The attributes' names; ``A1>=2`` for a level of one that has several."""
    names, levels = model.q.attributes, model.classes.levels
    labels = [
        f"{names[k]}>={level}" if levels[k] > 2 else names[k]
        for k, level in model.classes.level_columns
    ]
    return pd.Index(labels, name="attribute")


def group_labels(model: Model) -> pd.DataFrame:
    """For each of `model.groups`, its group of people and its occasion, if there are such."""
    given = {"group": model.cohorts, "occasion": model.occasions}
    names = {kind: each for kind, each in given.items() if each}
    if not names:
        return pd.DataFrame()
    index = pd.MultiIndex.from_product(list(names.values()), names=list(names))
    return index.to_frame(index=False).set_axis(list(model.groups))
