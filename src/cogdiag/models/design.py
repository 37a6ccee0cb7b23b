"""An item model laid over the attribute patterns that can occur."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from cogdiag.arrays import Floats, Ints, frozen
from cogdiag.models.classes import profile_order
from cogdiag.models.items.base import ItemModel, Term, Terms
from cogdiag.models.items.strategies import StrategyModel
from cogdiag.models.strategy_mix import StrategyMix

# Where a latent group stands whose success does not follow from how much it has mastered.
_UNORDERED_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class ItemDesign:
    """One item's latent groups: the sets of patterns to which its model gives one probability.

    Attributes
    ----------
    model : ItemModel
    patterns : ndarray
        Patterns x the item's attributes, in profile order.
    latent_group_of_pattern : ndarray
        The lowest pattern is in the first, and the highest in the last.
    terms : tuple of Term
    matrix : ndarray
        Latent groups x terms: ``link(probabilities) = matrix @ coefficients``, unless there is
        a `mix`.
    """

    model: ItemModel
    patterns: Ints
    latent_group_of_pattern: Ints
    terms: tuple[Term, ...]
    matrix: Floats

    @cached_property
    def n_latent_groups(self) -> int:
        """The number of distinct probabilities."""
        return len(self.matrix)

    @cached_property
    def examples(self) -> Ints:
        """A pattern of each latent group."""
        return self.patterns[np.unique(self.latent_group_of_pattern, return_index=True)[1]]

    @cached_property
    def mix(self) -> StrategyMix | None:
        """How the probabilities follow from the coefficients, if strategies are mixed."""
        model = self.model
        if not isinstance(model, StrategyModel) or model.selection is None:
            return None
        columns = model.by_strategy(self.examples)
        terms = np.stack([columns[term] for term in self.terms], axis=2)
        return StrategyMix(terms, model.link, model.selection)

    @cached_property
    def is_saturated(self) -> bool:
        """Whether each latent group has its own parameter, so that the link does not matter."""
        return len(self.terms) == self.n_latent_groups and not (self.model.shared or self.mix)

    @cached_property
    def mastered_share(self) -> Floats:
        """How far each latent group lies from the lowest pattern (0) towards the highest (1)."""
        groups = self.latent_group_of_pattern
        if self.mix:
            mean = self.matrix.sum(axis=1)
        elif self.model.order == "patterns":
            mean = np.bincount(groups, self.patterns.sum(axis=1)) / np.bincount(groups)
        else:
            shares = np.full(self.n_latent_groups, _UNORDERED_SHARE)
            if self.model.order == "top":
                shares[[0, -1]] = 0, 1
            else:  # a wrong option is likelier in its own group
                lower, upper = self.edges.T
                shares[upper[upper > 0]], shares[lower[lower > 0]] = 0.75, 0.05
            return frozen(shares)
        return frozen((mean - mean[0]) / (mean[-1] - mean[0]))

    @cached_property
    def even_rise(self) -> Floats:
        """`mastered_share`, or the nearest to it that the terms can give."""
        fitted = self.mastered_share
        if not (self.is_saturated or self.mix):
            fitted = self.matrix @ np.linalg.lstsq(self.matrix, fitted)[0]
        if np.allclose(fitted, self.mastered_share, rtol=0, atol=1e-9):
            return self.mastered_share
        return frozen((fitted - fitted[0]) / (fitted[-1] - fitted[0]))

    @cached_property
    def contrasts(self) -> Floats:
        """Attributes x latent groups: weights that give each attribute's average effect."""
        centred = (self.patterns - self.patterns.mean(axis=0)).T / len(self.patterns)
        return frozen(np.array([np.bincount(self.latent_group_of_pattern, row) for row in centred]))

    @cached_property
    def edges(self) -> Ints:
        """Pairs of a latent group and one directly above it, which monotonicity orders."""
        if self.model.order != "patterns":
            return frozen(self.model.edges_among(self.examples))
        totals = self.patterns.sum(axis=1)
        below = np.ones((len(totals), len(totals)), bool)
        for column in self.patterns.T:
            below &= column[:, None] <= column
        np.fill_diagonal(below, False)
        directly = below & (below.astype(np.float32) @ below.astype(np.float32) == 0)
        pairs = self.latent_group_of_pattern[np.argwhere(directly)].astype(np.int64)
        pairs = np.unique(pairs, axis=0)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        if not self.is_saturated:  # an additive model says the same thing on many edges
            rises = self.matrix[pairs[:, 1]] - self.matrix[pairs[:, 0]]
            pairs = pairs[np.sort(np.unique(rises, axis=0, return_index=True)[1])]
        return frozen(pairs)

    def jacobian(self, probabilities: Floats) -> Floats:
        """Latent groups x terms: the derivatives of these probabilities by the coefficients."""
        if self.mix:
            return self.mix.jacobian(self.mix.coefficients(probabilities))
        return self.model.link.slope(probabilities)[:, None] * self.matrix

    def contains(self, other: "ItemDesign") -> bool:
        """Whether this model can give every set of probabilities that `other` can."""
        if self.model.shared or not np.array_equal(self.patterns, other.patterns):
            return self is other
        if self.mix or (other.mix and not self.is_saturated):
            return self is other
        if not (self.is_saturated or other.is_saturated or self.model.link is other.model.link):
            return False
        mine, theirs = self.latent_group_of_pattern, other.latent_group_of_pattern
        if self.is_saturated:
            pairs = mine.astype(int) * other.n_latent_groups + theirs
            return len(np.unique(pairs)) == self.n_latent_groups
        both = np.hstack([self.matrix[mine], other.matrix[theirs]])
        return bool(np.linalg.matrix_rank(both) == len(self.terms))


@lru_cache(maxsize=512)
def lay_out(
    model: ItemModel, levels: tuple[int, ...], reachable: tuple[int, ...] | None = None
) -> tuple[ItemDesign, Ints]:
    """Build a design, and the latent group of each pattern's code.

    A pattern's code is its position in the grid of all patterns of `levels`; `reachable` lists
    the codes that a hierarchy leaves.
    """
    grid = np.indices(levels, np.int8).reshape(len(levels), -1).T
    codes = np.arange(len(grid)) if reachable is None else np.array(reachable)
    codes = codes[profile_order(grid[codes])]
    patterns = grid[codes]
    columns = _columns(model, patterns)
    rows = np.column_stack(list(columns.values()))
    keys = [row.tobytes() for row in rows]
    in_order = [*(key for key in dict.fromkeys(keys) if key != keys[-1]), keys[-1]]
    numbers = {key: number for number, key in enumerate(in_order)}
    of_pattern = np.array([numbers[key] for key in keys], np.uint16)
    matrix = rows[np.unique(of_pattern, return_index=True)[1]].astype(float)
    of_code = np.zeros(len(grid), np.uint16)
    of_code[codes] = of_pattern
    design = ItemDesign(model, frozen(patterns), frozen(of_pattern), tuple(columns), frozen(matrix))
    return design, frozen(of_code)


def _columns(model: ItemModel, patterns: Ints) -> Terms:
    """The model's terms, less those that add nothing on these patterns."""
    columns: Terms = {}
    for term, column in model.terms(patterns).items():
        if model.ties.get(term.kind) == "test":  # one coefficient multiplies their sum
            term = Term(term.kind)
            column = columns.get(term, 0.0) + column
        if column.any():
            columns[term] = column
    own = _independent(
        {term: each for term, each in columns.items() if term.kind not in model.ties}
    )
    return {term: each for term, each in columns.items() if term in own or term.kind in model.ties}


def _independent(columns: Terms) -> set[Term]:
    # Of terms that a hierarchy makes equal, the one of highest order names the effect.
    distinct = set({column.tobytes(): term for term, column in columns.items()}.values())
    if len({columns[term].nonzero()[0][0] for term in distinct}) == len(distinct):
        return distinct  # each begins in another row, as the standard models' columns do
    kept: list[Term] = []
    for term in (term for term in columns if term in distinct):
        if np.linalg.matrix_rank(np.array([columns[t] for t in (*kept, term)], float)) > len(kept):
            kept.append(term)
    return set(kept)
