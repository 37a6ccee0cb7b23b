"""The parts of such a fit and its calibration, for a terminal, a notebook and JSON."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cogdiag.data import Responses
from cogdiag.data.names import listing
from cogdiag.display import Exported, Part, ShownTable
from cogdiag.likelihood.attributewise.people import N_CHAINS
from cogdiag.likelihood.attributewise.posterior import Attributewise
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.parameters import Parameters
from cogdiag.models.tables import guess_slip, structure_coefficients
from cogdiag.results import summary

_MOST_ROWS = 30


def _sizes(model: TraitModel) -> str:
    traits = "one trait" if len(model.traits) == 1 else f"{len(model.traits)} traits"
    return f"{len(model.q.items):,} items, {len(model.q.attributes):,} attributes on {traits}"


def _values(values: Parameters) -> Iterator[Part]:
    structure = structure_coefficients(values.model, values.structure_params)
    items = guess_slip(values.model, values.probabilities)
    yield ShownTable(
        structure, "Attributes", key="higher_order", number_format="{:.3f}", most_rows=_MOST_ROWS
    )
    yield ShownTable(items, "Items", number_format="{:.3f}", most_rows=_MOST_ROWS)
    yield Exported(
        **summary.specification(values.model),
        **summary.item_values(values),
        groups=values.model.groups,
    )


def parts_of_calibration(values: Parameters, model: TraitModel) -> Iterator[Part]:
    """The summary of a calibration, and its values."""
    title = f"Calibration: {summary.model_title(model)}"
    yield "\n".join([title, _sizes(model), summary.how_it_scores(values)])
    yield from _values(values)
    yield Exported(plug_in=values.draws is None)


def parts_of_fit(
    posterior: Attributewise,
    estimates: Parameters,
    responses: Responses,
    prevalence: pd.DataFrame,
    estimated: bool,
) -> Iterator[Part]:
    """The summary of a fit, and its figures and estimates."""
    model, kept = posterior.model, posterior.kept
    lines = [
        summary.model_title(model, weighted=responses.weights is not None),
        f"{posterior.sample.n:,} respondents, {len(responses.log.items):,} responses, "
        f"{_sizes(model)}",
        "Posterior means" if estimated else "Scored at given values; nothing was estimated",
        f"Attributes sampled one at a time: {N_CHAINS} chains of {kept.n_sweeps:,} sweeps, which "
        f"leave mastery a Monte Carlo error of {kept.mastery_error:.3f}",
    ]
    yield "\n".join(lines)
    yield ShownTable(prevalence, "Prevalence", number_format="{:.3f}", most_rows=_MOST_ROWS)
    yield from _values(estimates)
    yield Exported(
        "n", "n_params", "converged", estimator="bayes", plug_in=posterior.parameters.draws is None
    )
    limits = (
        prevalence[["lower", "upper"]].dropna().T.to_dict("list") if "lower" in prevalence else None
    )
    yield Exported(prevalence=prevalence["prevalence"].dropna(), prevalence_interval=limits)
    yield Exported(sweeps=kept.n_sweeps, mastery_error=kept.mastery_error)


def notes(posterior: Attributewise) -> Iterator[str]:
    """What the Q-matrix and the responses leave open."""
    model, sample = posterior.model, posterior.sample
    names, entries = np.array(model.q.attributes), model.q.entries
    taken = np.zeros(len(entries), bool)
    taken[[model.steps[at].row for at in np.flatnonzero(np.bincount(sample.steps))]] = True
    used = entries[taken] > 0
    if sample.n and not (asked := used.any(axis=0)).all():
        yield f"Nobody answered an item on {listing(names[~asked])}, so that rests on the prior."
    patterns = pd.Series([column.tobytes() for column in np.packbits(used.T, axis=1)])
    if (twins := patterns.duplicated(keep=False).to_numpy() & used.any(axis=0)).any():
        yield (
            f"Each of {listing(names[twins])} is needed by the same items as another attribute, so "
            "the responses cannot say which of them someone lacks."
        )
