"""The Q-matrix that the data suggest, by each of four methods."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data.names import listing
from cogdiag.diagnostics.pvaf import Candidates, candidates_of
from cogdiag.diagnostics.q_evidence import MOST_ATTRIBUTES, search_by_evidence
from cogdiag.diagnostics.q_stepwise import stepwise_wald
from cogdiag.errors import InputError, UnavailableError
from cogdiag.models.links import expit
from cogdiag.models.model import Model
from cogdiag.results.fit import Fit

_MOST_ROUNDS = 150


class Suggestion(NamedTuple):
    """Entries for the Q-matrix, and what a reader should know about them."""

    entries: Ints
    notes: tuple[str, ...] = ()
    log_bayes_factors: Floats | None = None  # per row, over the current vector


@dataclass(frozen=True, eq=False)
class Constraints:
    """The cut-off on PVAF, and the entries that must stay as they are."""

    cutoff: float | Literal["auto"]
    locked: Flags

    def cutoff_for(self, fit: Fit) -> float:
        """The given cut-off, or the one that Najera, Sorrel and Abad (2019) predict to be best."""
        if self.cutoff != "auto":
            return self.cutoff
        probabilities, first = fit.estimates.probabilities, fit.model.latent_groups.first
        quality, n_rows = (
            np.mean(probabilities[first[1:] - 1] - probabilities[first[:-1]]),
            len(self.locked),
        )
        slopes = np.array([-0.40451408, 0.00048404851, 2.86675701, -0.003315556])
        # The regression goes to one as N grows, where no vector but the full one could pass.
        return min(float(expit(slopes @ [1, fit.n, quality, n_rows])), 0.99)

    def allowed(self, entries: Ints, candidates: Candidates) -> Flags:
        """Rows x candidates: those that keep the locks. A row with no PVAF keeps its vector."""
        locked = self.locked | np.isnan(candidates.pvaf[:, -1:])
        allowed = np.tile(candidates.sizes > 0, (len(entries), 1))
        for k in np.flatnonzero(locked.any(axis=0)):
            allowed &= ~locked[:, k, None] | (entries[:, k, None] == candidates.vectors[:, k])
        return allowed


def refitted(fit: Fit, model: Model) -> Fit:
    """Fit another model to the same responses, which scoring may have left too few for that."""
    try:
        return fit.refit(model)
    except InputError as error:
        raise UnavailableError(f"This method must refit the model, and cannot. {error}") from None


def by_evidence(fit: Fit, candidates: Candidates, constraints: Constraints) -> Suggestion:
    """Change an entry only where a Bayes factor speaks for that."""
    q, vectors = fit.model.q, candidates.vectors
    allowed = constraints.allowed(q.entries, candidates)
    chosen, gains = search_by_evidence(fit, candidates, allowed, constraints.cutoff_for(fit))
    entries, notes, _ = _without_unsupported_removals(fit.model, vectors[chosen])
    long = np.flatnonzero(np.count_nonzero(q.entries, axis=1) > MOST_ATTRIBUTES)
    if labels := listing(q.row_labels[row] for row in long):
        notes += (f"Left as they are, for needing over {MOST_ATTRIBUTES} attributes: {labels}.",)
    # Where part of a change was taken back, the evidence is not that of what is left.
    return Suggestion(entries, notes, np.where((entries == vectors[chosen]).all(1), gains, np.nan))


def by_pvaf(fit: Fit, candidates: Candidates, constraints: Constraints) -> Suggestion:
    """For each row, the simplest vector that passes the cut-off."""
    allowed = constraints.allowed(fit.model.q.entries, candidates)
    chosen = candidates.simplest(allowed, constraints.cutoff_for(fit))
    return _without_unsupported_removals(fit.model, candidates.vectors[chosen])


def by_iteration(fit: Fit, candidates: Candidates, constraints: Constraints) -> Suggestion:
    """Move each row one attribute towards its suggestion, refit, and repeat."""
    seen = set()
    for _ in range(_MOST_ROUNDS):
        q, target = fit.model.q, by_pvaf(fit, candidates, constraints)
        if np.array_equal(target.entries, q.entries):
            return target
        seen.add(q.entries.tobytes())
        entries = _one_step_towards(target.entries, fit.model, candidates, constraints)
        if entries.tobytes() in seen:
            break
        fit = refitted(fit, replace(fit.model, q=q.with_entries(entries)))
        candidates = candidates_of(fit)
    note = "The rounds did not settle on one Q-matrix; this is the last that was fitted."
    return Suggestion(fit.model.q.entries, (note,))


def _one_step_towards(
    target: Ints, model: Model, candidates: Candidates, constraints: Constraints
) -> Ints:
    entries = model.q.entries
    now, then = (np.count_nonzero(each, axis=1)[:, None] for each in (entries, target))
    nearer = constraints.allowed(entries, candidates) & (
        candidates.sizes == now + np.sign(then - now)
    )
    halfway = candidates.vectors[candidates.best(nearer)]
    return _without_unsupported_removals(
        model, np.where(abs(then - now) > 1, halfway, target)
    ).entries


def by_wald(fit: Fit, candidates: Candidates, constraints: Constraints) -> Suggestion:
    """Add and remove attributes by Wald tests; the fit must be saturated and unconstrained."""
    allowed = constraints.allowed(fit.model.q.entries, candidates)
    chosen = stepwise_wald(fit, candidates, allowed, constraints.cutoff_for(fit))
    return _without_unsupported_removals(fit.model, candidates.vectors[chosen])


METHODS: dict[str, Callable[[Fit, Candidates, Constraints], Suggestion]] = {
    "evidence": by_evidence,
    "pvaf": by_pvaf,
    "iterative": by_iteration,
    "wald": by_wald,
}


def _without_unsupported_removals(model: Model, proposed: Ints) -> Suggestion:
    """Take back removals that leave an attribute unmeasured, or that the data cannot support."""
    current, entries, notes = model.q.entries, proposed.copy(), []
    top = current.max(axis=0)
    for k in np.flatnonzero(entries.max(axis=0) < top):
        entries[current[:, k] == top[k], k] = top[k]
        level = f" at level {top[k]}" if model.classes.levels[k] > 2 else ""
        notes.append(
            f"The data do not show that any item needs '{model.q.attributes[k]}'{level}. Its "
            "entries are kept, so that it stays measured."
        )
    # Whoever has an attribute has its prerequisites: nothing shows whether the item needs them.
    implied = model.classes.lowest_with(entries)
    return Suggestion(
        np.where((entries == 0) & (current <= implied), current, entries), tuple(notes)
    )
