"""Which entries of the Q-matrix the drawn attributes speak against."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr

from cogdiag import progress
from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.data import QMatrix
from cogdiag.diagnostics.attributewise.pivots import LEVEL, Pivot, each_draw
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.likelihood.attributewise.posterior import SOME_DRAWS, Attributewise
from cogdiag.models.model import MOST_ATTRIBUTES_PER_ITEM
from cogdiag.results.attributewise.fit import TraitFit
from cogdiag.threads import one_blas_thread

LEAST_RESPONSES = 100
_CANDIDATES = 3  # the attributes that each item is tested for
_PRODUCTS_AT_ONCE = 2**16
# Differences in the probability of success: the least worth adding, and one that a needed
# attribute would make.
_LEAST_EFFECT, _NEEDED_EFFECT = 0.05, 0.12
# In a DINA or DINO item all of it lies in one pattern, which few may have.
_WHOLE_EFFECT = 0.4


@dataclass(frozen=True, eq=False, repr=False)
class TraitQValidation(Result):
    """The Q-matrix that the data suggest. Nothing is applied: pass `suggested` to a new fit.

    Attributes
    ----------
    changes : DataFrame
        The items to change: an attribute to ``add``, or one to ``remove``, the difference in
        success between having and lacking it (``effect``), and the ``z`` of that.
    notes : tuple of str
    """

    changes: pd.DataFrame
    notes: tuple[str, ...]
    _q: QMatrix = field(repr=False)
    is_attributewise = True

    def _parts(self) -> Iterator[Part]:
        count = f"{len(self.changes) or 'none'} of {len(self._q.entries):,}"
        yield f"Q-matrix validation: {count} to change"
        if len(self.changes):
            yield ShownTable(self.changes, number_format="{:.3f}", most_rows=60)
        yield Exported("changes")
        yield Notes(self.notes)

    @property
    def current(self) -> pd.DataFrame:
        """The Q-matrix of the fit."""
        return self._q.to_frame()

    @cached_property
    def suggested(self) -> pd.DataFrame:
        """The suggested Q-matrix, laid out as the current one."""
        q, entries = self._q, self._q.entries.copy()
        for label, added, removed in self.changes[["add", "remove"]].itertuples():
            entries[q.row_labels.index(label), q.attributes.index(added or removed)] = bool(added)
        return replace(q, entries=entries).to_frame()


@one_blas_thread()
def validate_q(fit: TraitFit, locked: Flags) -> TraitQValidation:
    """What `cogdiag.validate_q` gives for such a fit. `locked` has an entry for each of Q's."""
    posterior, model, q = fit.posterior, fit.sample.model, fit.model.q
    sample, rows = fit.sample, np.array([step.row for step in model.steps])
    answers = np.bincount(sample.steps[sample.counted[sample.rows]], minlength=len(rows))
    judged = np.flatnonzero((answers >= LEAST_RESPONSES) & [not s.groups for s in model.steps])
    changes: dict[int, tuple[str, str, float, float]] = {}
    if len(judged):
        counts, mean_residuals = _counts_and_residuals(posterior)
        spare = np.count_nonzero(q.entries, axis=0) - 1
        for at, k, effect, z in _idle_attributes(posterior, judged, counts):
            if spare[k] and not locked[rows[at], k] and rows[at] not in changes:
                spare[k], changes[rows[at]] = spare[k] - 1, ("", q.attributes[k], effect, z)
        present = q.entries[rows[judged]] > 0
        barred = (
            present
            | locked[rows[judged]]
            | (present.sum(axis=1) >= MOST_ATTRIBUTES_PER_ITEM)[:, None]
        )
        for at, k, effect, z in _missing_attributes(posterior, judged, barred, mean_residuals):
            changes[rows[at]] = q.attributes[k], "", effect, z
    index = pd.Index([q.row_labels[row] for row in sorted(changes)], name="item")
    table = pd.DataFrame(
        [changes[row] for row in sorted(changes)], index, ["add", "remove", "effect", "z"]
    )
    notes = []
    if skipped := len(q.entries) - len(judged):
        notes.append(
            f"Items that were not judged, as they have under {LEAST_RESPONSES} responses or differ "
            f"between groups: {skipped:,}."
        )
    if any(step.design.n_latent_groups < len(step.design.patterns) for step in model.steps):
        notes.append("A reduced item model can hide a needless attribute: validate under G-DINA.")
    return TraitQValidation(table, tuple(notes), q)


def _counts_and_residuals(posterior: Attributewise) -> tuple[Floats, Floats]:
    """Draws x patterns x wrong and right answers, and each response's mean residual."""
    sample, counts = posterior.sample, []
    counted, residuals = sample.counted[sample.rows], np.zeros(len(sample.steps), np.float32)
    for draw, patterns in each_draw(posterior, "Attributes that items may not need"):
        rates = posterior.probabilities_in(draw)
        counts.append(np.bincount(2 * patterns + sample.passed, counted, 2 * len(rates)))
        residuals += (sample.passed - rates[patterns]) * counted / len(SOME_DRAWS)
    return np.reshape(counts, (len(counts), -1, 2)), residuals


def _idle_attributes(
    posterior: Attributewise, judged: Ints, counts: Floats
) -> Iterator[tuple[int, int, float, float]]:
    """Steps with an attribute that matters neither overall, nor with all the others or none."""
    model, first = posterior.model, posterior.model.step_table.first_pattern
    for at in judged:
        if len(attributes := model.steps[at].attributes) < 2:
            continue
        grid = counts[:, first[at] : first[at + 1]].reshape(
            len(counts), *model.pattern_shape(model.steps[at]), 2
        )
        for axis, k in enumerate(attributes):
            # Draws x the others' patterns x this one lowest or highest x wrong and right.
            tables = np.moveaxis(grid, axis + 1, -2)[..., [0, -1], :].reshape(len(grid), -1, 2, 2)
            (effect, error), *ends = (_effect(tables[:, each]) for each in (slice(None), [0], [-1]))
            is_seen = any(size > 2 * spread for size, spread in [(effect, error), *ends])
            may_hide = any(size + 2 * spread >= _WHOLE_EFFECT for size, spread in ends)
            if not (is_seen or may_hide) and effect + 2 * error < _NEEDED_EFFECT:
                yield at, k, effect, effect / error


def _effect(tables: Floats) -> tuple[float, float]:
    """The difference in success, pooled over the patterns, and its error within and over draws."""
    n = tables.sum(axis=3)
    weights = n.prod(axis=2) / n.sum(axis=2).clip(min=1)
    weights /= weights.sum(axis=1, keepdims=True).clip(min=1e-12)
    rates = (tables[..., 1] + 0.5) / (n + 1)
    effects = (weights * (rates[..., 1] - rates[..., 0])).sum(axis=1)
    within = (weights**2 * (rates * (1 - rates) / (n + 1)).sum(axis=2)).sum(axis=1)
    return effects.mean(), np.sqrt(within.mean() + effects.var()) if within.all() else np.inf


def _missing_attributes(
    posterior: Attributewise, judged: Ints, barred: Flags, residuals: Floats
) -> Iterator[tuple[int, int, float, float]]:
    """Steps that go with a further attribute within their patterns (Mantel and Haenszel)."""
    model, sample = posterior.model, posterior.sample
    first_pattern, n_patterns = (
        model.step_table.first_pattern[:-1],
        len(model.step_table.latent_groups),
    )
    candidates = _likeliest(posterior, judged, barred, residuals)
    skills = np.array([model.structure.skill_of[k, 1] for k in range(barred.shape[1])])
    trials: list[tuple[Ints, Ints, Pivot]] = []
    for attributes in candidates.T:
        of_step = np.full(len(model.steps), -1)
        of_step[judged] = np.where(attributes >= 0, skills[attributes], -1)
        responses: Ints = np.flatnonzero((of_step[sample.steps] >= 0) & sample.counted[sample.rows])
        cells = posterior.cells_of(sample.rows[responses], of_step[sample.steps[responses]])
        trials.append(
            (responses[cells >= 0].astype(np.uint32), cells[cells >= 0].astype(np.uint32), Pivot())
        )
    scores, spreads = np.zeros((2, len(trials), len(model.steps)))
    for draw, patterns in each_draw(posterior, "Attributes that items may also need"):
        held, places = posterior.cells_held_in(draw), 4 * patterns + 2 * sample.passed
        for number, (responses, cells, pivot) in enumerate(trials):
            counts = np.bincount(places[responses] + held[cells], minlength=4 * n_patterns).reshape(
                -1, 2, 2
            )
            n, having, right = (
                counts.sum(axis=(1, 2)).clip(min=1),
                counts[:, :, 1].sum(axis=1),
                counts[:, 1].sum(axis=1),
            )
            spread = having * (n - having) / n
            parts = (
                counts[:, 1, 1] - having * right / n,
                spread * right * (n - right) / n / (n - 1).clip(min=1),
                spread,
            )
            score, variance, spread = (np.add.reduceat(each, first_pattern) for each in parts)
            pivot.add(score, variance)
            scores[number] += score
            spreads[number] += spread
    z = np.nan_to_num([pivot.z()[judged] for *_, pivot in trials])
    effects, n_tests = (scores / spreads.clip(min=1e-12))[:, judged], np.count_nonzero(~barred)
    for place, best in enumerate(z.argmax(axis=0)):
        if ndtr(-z[best, place]) * n_tests < LEVEL and effects[best, place] >= _LEAST_EFFECT:
            yield judged[place], candidates[place, best], effects[best, place], z[best, place]


def _likeliest(posterior: Attributewise, judged: Ints, barred: Flags, residuals: Floats) -> Ints:
    """For each judged step, the attributes that go most with its residuals, or else -1."""
    sample, structure, cells = posterior.sample, posterior.model.structure, posterior.sample.cells
    n_rows, sizes = len(sample.groups), np.bincount(cells.skills).clip(min=1)
    mastery = posterior.kept.mastery
    mastery = mastery - (np.bincount(cells.skills, mastery) / sizes)[cells.skills]
    mastery /= np.sqrt(np.bincount(cells.skills, mastery**2) / sizes + 1e-9)[cells.skills]
    by_row = csr_array((mastery, cells.skills, cells.first_cell), (n_rows, structure.n_skills))
    by_row = by_row[:, [structure.skill_of[k, 1] for k in range(barred.shape[1])]]
    by_step = csr_array((residuals, sample.steps, sample.first), (n_rows, len(sample.model.steps)))
    by_step, found, size = by_step.T.tocsr(), [], _PRODUCTS_AT_ONCE // barred.shape[1] + 1
    for begin in progress.each("Attributes to try", range(0, len(judged), size)):
        run = slice(begin, begin + size)
        products = np.where(barred[run], -np.inf, (by_step[judged[run]] @ by_row).toarray())
        best = np.argsort(-products, axis=1)[:, :_CANDIDATES]
        found.append(np.where(np.take_along_axis(products, best, axis=1) > 0, best, -1))
    return np.concatenate(found)
