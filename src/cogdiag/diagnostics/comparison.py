"""Information criteria of several fits to the same responses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.data.cells import meaning
from cogdiag.data.names import listing
from cogdiag.diagnostics.attributewise.held_out import Rival, held_out
from cogdiag.engine.equal_rows import equal_rows
from cogdiag.errors import InputError, UnavailableError
from cogdiag.interface import option
from cogdiag.results.attributewise.fit import TraitFit
from cogdiag.results.fit import Fit
from cogdiag.results.summary import CRITERIA, person_traits
from cogdiag.uncertainty.sampling_design import has_design

_DESCRIPTIONS: tuple[Callable[[Fit], str], ...] = (
    lambda fit: fit.model.structure_name,
    lambda fit: "hierarchy" if fit.model.classes.hierarchy else "",
    lambda fit: (
        f"{len(fit.model.traits)} traits"
        if isinstance(fit, TraitFit) and len(fit.model.traits) > 1
        else ""
    ),
    lambda fit: "monotone" if fit.model.monotone else "",
    lambda fit: "groups" if fit.model.groups else "",
    lambda fit: ", ".join(person_traits(fit.model)),
    lambda fit: f"{len(fit.model.copies)} freed" if fit.model.copies else "",
    lambda fit: "prior" if fit.prior else "",
)


def compare(*fits: Fit, **named: Fit) -> pd.DataFrame:
    """Compare fits to the same responses by their information criteria; lower is better.

    Parameters
    ----------
    *fits, **named : Fit
        Those given by keyword get that name in the table.

    Returns
    -------
    DataFrame
        A row per fit, with columns -2LL, parameters, identified, AIC, AICc, BIC, CAIC, SABIC and
        note. The criteria use the nominal count, parameters. Fits whose attributes are sampled one
        at a time are compared on held-out responses, beside two baselines: the columns are
        log_loss, its difference from the best, the se of that, and auc.

    Raises
    ------
    UnavailableError
        If the items, responses or weights differ.
    """
    every = [*fits, *named.values()]
    if not every or not all(isinstance(fit, Fit) for fit in every):
        raise InputError("Give one or more fits, each as an argument: compare(dina, gdina).")
    if any(isinstance(fit, TraitFit) for fit in every):
        return _by_prediction(dict(zip([*labels(fits), *named], every, strict=True)))
    for fit in every:
        require_same_responses(every[0], fit)

    def figures(name: str) -> np.ndarray:
        return np.array([getattr(fit, name) for fit in every])

    criteria = {title: figures(key) for key, title in CRITERIA.items()}
    columns = {
        "-2LL": criteria.pop("-2LL"),
        "parameters": figures("n_params"),
        "identified": figures("n_identified_params"),
        **criteria,
        "note": [_note(fit) for fit in every],
    }
    return pd.DataFrame(columns, pd.Index([*labels(fits), *named], name="model"), copy=False)


def _by_prediction(fits: Mapping[str, Fit]) -> pd.DataFrame:
    first = next(iter(fits.values())).responses
    shared: tuple[Any, ...] = (*first.log, first.items, first.weights)
    for fit in fits.values():
        if not (isinstance(fit, TraitFit) and fit.is_estimated):
            raise UnavailableError(
                "A fit whose attributes are sampled one at a time is compared by fitting it again "
                f"to part of the responses. Fit every model that way, with {option('traits', 1)}."
            )
        own: tuple[Any, ...] = (*fit.responses.log, fit.responses.items, fit.responses.weights)
        if not all(map(np.array_equal, own, shared)):
            raise UnavailableError(
                "The fits need the same responses and weights, in the same order."
            )
    return held_out({name: Rival.of(fit) for name, fit in fits.items()}).table


def charged(table: pd.DataFrame, charges: Mapping[str, float]) -> pd.DataFrame:
    """A table of `compare` with a column "search" of these charges, added to every criterion."""
    search = pd.Series([charges.get(name, 0.0) for name in table.index], table.index)
    criteria = [title for title in CRITERIA.values() if title != "-2LL"]
    table = table.assign(**{title: table[title] + search for title in criteria})
    table.insert(list(table).index(criteria[0]), "search", search)
    return table


def labels(fits: Sequence[Fit]) -> list[str]:
    """A distinct name for each fit: its item model, and whatever else sets it apart."""
    telling = [describe for describe in _DESCRIPTIONS if len(set(map(describe, fits))) > 1]
    details = (", ".join(filter(None, (describe(fit) for describe in telling))) for fit in fits)
    names = [
        f"{fit.model.title} ({detail})" if detail else fit.model.title
        for fit, detail in zip(fits, details, strict=True)
    ]
    return [
        f"{name} #{names[: at + 1].count(name)}" if names.count(name) > 1 else name
        for at, name in enumerate(names)
    ]


def require_same_responses(first: Fit, second: Fit, *, by_group: bool = False) -> None:
    """Refuse fits whose likelihoods are of different data. The order of rows does not matter."""
    if unshared := set(first.responses.items) ^ set(second.responses.items):
        raise UnavailableError(
            f"The fits have different items ({listing(sorted(unshared))}), so their likelihoods "
            "cannot be compared."
        )
    if differing_options := _options(first) ^ _options(second):
        raise UnavailableError(
            f"The fits tell apart different options of {listing(sorted(dict(differing_options)))}, "
            "so their likelihoods cannot be compared."
        )
    if not (first.n and second.n):
        raise UnavailableError("No respondent has any response.")
    if _same_in_order(first, second, by_group):
        return
    (scores, groups, weights), theirs = (_content(fit, by_group) for fit in (first, second))
    if not np.array_equal(scores, theirs[0]):
        differing = "responses or groups" if by_group else "responses"
    elif not np.array_equal(groups, theirs[1]):
        differing = "groups"
    elif not np.allclose(weights, theirs[2], rtol=1e-9, atol=0):
        differing = "weights"
    else:
        return
    raise UnavailableError(
        f"The fits have different {differing}, so their likelihoods cannot be compared."
    )


def _options(fit: Fit) -> set[tuple[str, str | float]]:
    """The items and options of which the likelihood has more than that they were wrong."""
    several = {name: each for name, each in fit.model.q.options.items() if len(each.labels) > 2}
    return {(name, meaning(label)) for name, each in several.items() for label in each.labels}


def _same_in_order(first: Fit, second: Fit, by_group: bool) -> bool:
    """The usual case, which needs no sorting."""
    return (
        first.responses.items == second.responses.items
        and np.array_equal(first.responses.scores, second.responses.scores)
        and np.array_equal(first.sample.weights, second.sample.weights)
        and (not by_group or np.array_equal(first.sample.groups, second.sample.groups))
    )


def _content(fit: Fit, by_group: bool) -> tuple[Ints, Ints, Floats]:
    """Scores, groups and weights of the rows that count, in an order set by their content."""
    items, counted = fit.responses.items, fit.sample.counted
    by_name = sorted(range(len(items)), key=items.__getitem__)
    scores = fit.responses.scores[counted].take(by_name, axis=1)
    groups = fit.sample.groups[counted] if by_group else np.zeros(fit.sample.n, np.intp)
    weights = fit.sample.weights[counted]
    steps = np.hstack([(scores - score).clip(-1, 1) for score in range(max(scores.max(), 1))])
    order, _ = equal_rows(steps, groups, weights)
    return scores[order], groups[order], weights[order]


def _note(fit: Fit) -> str:
    notes = {
        "scored, not estimated": fit.convergence is None,
        "not converged": not fit.converged,
        "under a prior, the penalty overstates the freedom used": bool(fit.prior),
        "weighted or clustered: a rough guide": has_design(fit),
        "too few respondents for AICc": np.isnan(fit.aicc),
    }
    return "; ".join(note for note, applies in notes.items() if applies)
