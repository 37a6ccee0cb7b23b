"""From responses to a learnt Q-matrix."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.checks import require_count
from cogdiag.data import Reading
from cogdiag.data.names import listing
from cogdiag.errors import CogdiagWarning, InputError, LimitError
from cogdiag.interface import option
from cogdiag.models.items import item_model
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import fit
from cogdiag.silencing import ignoring
from cogdiag.threads import count_threads, one_blas_thread
from cogdiag.uncertainty.sampling_design import has_design
from cogdiag.workflows.discovery.beliefs import Beliefs
from cogdiag.workflows.discovery.candidate import Candidate
from cogdiag.workflows.discovery.certainty import settle
from cogdiag.workflows.discovery.inputs import new_names, read_inputs
from cogdiag.workflows.discovery.masks import all_profiles
from cogdiag.workflows.discovery.result import Discovery
from cogdiag.workflows.discovery.search import Search, most_attributes
from cogdiag.workflows.discovery.sizes import Sizes, compare_sizes
from cogdiag.workflows.discovery.starts import group_shares
from cogdiag.workflows.discovery.task import Task

_MOST_STEPS = 1_000
_LEAST_RESPONDENTS = 40
_SIMULATED_RESPONDENTS = 300  # the fewest on which the certainties were checked
_LEAST_RISE = 0.1
_UNFOUNDED = ("no structure", "one ability")


@one_blas_thread()
def discover_q(
    responses: Any,
    attributes: int | None = None,
    known: Any = None,
    *,
    doubtful: Any = None,
    model: str | None = None,
    graded: int | Mapping[str, int] | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Any,
) -> Discovery:
    """Learn a Q-matrix, and its number of attributes, from the responses.

    Parameters
    ----------
    responses : DataFrame, array or path
        A row per respondent. The items are the columns that hold scores, unless `items` or
        `doubtful` names them.
    attributes : int, optional
        How many, up to 16. By default the responses decide. The experts' number keeps their
        attributes.
    known : DataFrame, array, path or Calibration, optional
        Entries that stay. Empty cells, question marks and the items that it lacks are learnt.
    doubtful : DataFrame, array or path, optional
        A Q-matrix to start from, whose entries are each taken to be right nine times in ten. Its
        attributes may be merged.
    model : str, optional
        Seek the Q-matrix with the lowest BIC under this one item model. By default each item takes
        its own form, which finds more of the true entries.
    graded : int or mapping, optional
        The highest score of any item, or the top score of named ones. Each step gets its own row.
    seed : int
    threads : int, optional
        By default one per core. The result does not depend on it.
    **reading
        As in `cogdiag.fit`: `groups`, `occasion`, `weights`, `items`, `key` and the others.

    Returns
    -------
    Discovery

    Raises
    ------
    CogdiagError
        If the input is not valid, or past a limit.
    """
    if attributes is not None:
        require_count("attributes", attributes, 1)
    require_count("seed", seed, 0)
    if model is not None and item_model(model).shared:
        raise InputError(f"A Q-matrix cannot be learnt under {model}, whose items share values.")
    items, data, believed = read_inputs(responses, known, doubtful, graded, Reading.of(**reading))
    _require_within_limits(believed, attributes)
    with ignoring(CogdiagWarning):  # about a model that nobody asked for
        single = fit(data, items, plug_in=True, starts=1, threads=threads)
    if single.n < _LEAST_RESPONDENTS:
        raise InputError(
            f"{single.n} respondents are too few to learn a Q-matrix from: it takes "
            f"{_LEAST_RESPONDENTS}, and several hundred to do it well."
        )
    rows = [step.row for step in single.model.steps]
    beliefs = Beliefs(believed.to_numpy(float)[rows], tuple(believed.columns))
    task = Task(single.sample, beliefs, attributes, model, seed, count_threads(threads))
    search = Search(task).run()
    sizes = compare_sizes(search, single)
    if sizes.verdict in _UNFOUNDED and beliefs.attributes and attributes is None:
        # Other attributes than the experts' would only imitate the one ability better.
        search = Search(replace(task, size=len(beliefs.attributes))).run()
    found = _described(search, single, sizes, attributes is not None)
    if found.verdict == "no structure":
        warnings.warn(found.headline, CogdiagWarning, stacklevel=3)
    return found


def _require_within_limits(believed: pd.DataFrame, size: int | None) -> None:
    n_steps, n_believed = believed.shape
    if n_steps > _MOST_STEPS:
        raise LimitError(f"{n_steps:,} items are past the search's limit of {_MOST_STEPS:,}.")
    if (needed := max(size or 1, n_believed)) > most_attributes(n_steps):
        raise LimitError(
            f"{needed} attributes are past the limit of {most_attributes(n_steps)} for learning a "
            f"Q-matrix of {n_steps} rows."
        )
    held = believed.isin((0, 1)).any(axis=0)
    if size and size < held.sum() + (not held.all()):
        raise InputError(
            f"The known entries take more attributes than {size}. To let "
            f"attributes merge, give the Q-matrix as {option('doubtful')}."
        )


def _described(search: Search, single: Fit, sizes: Sizes, is_size_given: bool) -> Discovery:
    """Settle the entries, and label them in the user's order."""
    final, certainty = settle(search)
    believed = search.task.beliefs.on(final.origins)
    if sizes.verdict in _UNFOUNDED:
        certainty = np.where(np.isin(believed, (0, 1)), 1, np.nan)
    order, names = _columns(final, search.task.beliefs)
    rows, labels = single.model.display_order, pd.Index(single.model.q.row_labels, name="item")

    def labelled(values: Any) -> pd.DataFrame:
        return pd.DataFrame(values[rows][:, order], labels, names)

    q = labelled(final.entries)
    shares = group_shares(single.sample) @ final.proportions
    prevalence = pd.Series((shares @ all_profiles(final.size))[order], names)
    weak = labels[np.ptp(final.probabilities, axis=1)[rows] < _LEAST_RISE]
    notes = () if sizes.verdict == "no structure" else _notes(search, single, list(weak))
    return Discovery(
        q=q,
        certainty=labelled(certainty),
        effects=labelled(_effects(final, shares)),
        **sizes._asdict(),
        n=single.n,
        notes=(*single.responses.notes, *notes),
        _qmatrix=replace(single.model.q, entries=q.to_numpy(np.int8), attributes=tuple(names)),
        _prevalence=prevalence,
        _believed=labelled(believed),
        _origins=tuple(final.origins[k] for k in order),
        _task=search.task,
        _is_size_given=is_size_given,
    )


def _columns(final: Candidate, beliefs: Beliefs) -> tuple[list[int], list[str]]:
    """The order and names: the experts' attributes first, then those that most items need."""
    entries, origins = final.entries.T, final.origins
    theirs = sorted((k for k in range(final.size) if origins[k]), key=lambda k: min(origins[k]))
    names = ["+".join(beliefs.attributes[each] for each in sorted(origins[k])) for k in theirs]
    new = [k for k in range(final.size) if not origins[k]]
    new.sort(key=lambda k: (entries[k].sum(), entries[k].tolist()), reverse=True)
    unused = new_names(beliefs.attributes)
    return [*theirs, *new], [*names, *(next(unused) for _ in new)]


def _effects(final: Candidate, shares: Floats) -> Floats:
    """Steps x attributes: by how much an attribute raises success, on average over respondents."""
    classes, success = np.arange(len(shares)), final.probabilities
    bits = 1 << np.arange(final.size)
    return np.array([(success[:, classes | b] - success[:, classes & ~b]) @ shares for b in bits]).T


def _n_unlinked_parts(single: Fit) -> int:
    from scipy.sparse.csgraph import connected_components

    taken = (single.responses.scores[single.sample.counted] >= 0).astype(np.float32)
    return int(connected_components(taken.T @ taken, directed=False, return_labels=False))


def _notes(search: Search, single: Fit, weak: list[str]) -> Iterator[str]:
    if weak:
        yield (
            f"No attribute raises success by even 10 points on {listing(weak)}. If a column is no "
            f"item, choose the items with {option('items')}."
        )
    yield from (note for note in single.notes if "reverse-keyed" in note)
    if (n_parts := _n_unlinked_parts(single)) > 1:
        yield (
            f"The items fall into {n_parts} sets that nobody answered together. Which attributes "
            "the sets share is a guess: learn a Q-matrix for each."
        )
    if not search.task.size and search.leader.size == search.most > 1:
        yield f"No more than {search.most} attributes were tried, and there may be more."
    if single.n / search.refiner.design_effect < _SIMULATED_RESPONDENTS:
        yield f"With fewer than {_SIMULATED_RESPONDENTS} respondents, attributes are often missed."
    if has_design(single):
        yield "Under weights or clusters BIC is a rough guide. Certainties allow only for weights."
