"""A free transition: a probability for each pair of profiles."""

from functools import cached_property

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.paths import Initial, Markov
from cogdiag.errors import LimitError
from cogdiag.models.persons.strata import Strata
from cogdiag.models.persons.transitions import NO_CORNERS, NO_RATES, Transitions
from cogdiag.models.structures.base import StructureTerm
from cogdiag.models.structures.saturated import LEAST_RESPONDENTS

MOST_CLASSES = 256


class Free(Transitions):
    """The parameter vector holds the probability of each possible move, matrix by matrix."""

    name, title = "free", "free transitions between profiles"
    is_saturated = True

    @cached_property
    def possible(self) -> Flags:
        """Classes before x classes after."""
        if len(self.classes) > MOST_CLASSES:
            raise LimitError(
                f"Free transitions can have {MOST_CLASSES} profiles, and this model has "
                f"{len(self.classes):,}. A transition per attribute can have more."
            )
        profiles = self.classes.profiles
        return np.asarray((profiles[:, None] <= profiles).all(axis=2) | self.forgetting)

    @property
    def n_params(self) -> int:
        return self.n_groups * self.n_intervals * int(self.possible.sum() - len(self.possible))

    @property
    def n_moves(self) -> int:
        return self.possible.size

    def bounds(self) -> tuple[Floats, Floats]:
        size = self.n_groups * self.n_intervals * int(self.possible.sum())
        return np.full(size, LEAST_PROPORTION), np.ones(size)

    def matrices(self, params: Floats) -> Floats:
        """Groups x intervals x classes before x classes after."""
        shape = self.n_groups, self.n_intervals
        if self.forgetting:
            return _normalised(params.reshape(*shape, *self.possible.shape))
        matrices = np.zeros((*shape, *self.possible.shape))
        matrices[..., self.possible] = params.reshape(*shape, -1)
        return _normalised(matrices)

    def from_matrices(self, matrices: Floats) -> Floats:
        """The parameters, from matrices whose rows need not sum to one."""
        shares = _normalised(matrices)
        moves = shares if self.forgetting else shares[..., self.possible]
        return np.maximum(moves.ravel(), LEAST_PROPORTION)

    def independent(self, rates: Floats) -> Floats:
        """The matrices under which levels change independently."""
        passing = np.where(self.has, rates[:, :, None, :, 1], rates[:, :, None, :, 0])
        logs = np.log(np.concatenate([passing, 1 - passing], axis=3).clip(min=1e-300))
        outcomes = np.hstack([self.has, self.is_open_to & ~self.has]).astype(float)
        return np.exp(logs @ outcomes.T) * self.possible

    def from_rates(self, rates: Floats) -> Floats:
        return self.from_matrices(self.independent(rates))

    def markov(self, params: Floats, initial: Initial, strata: Strata) -> Markov:
        matrices = self.matrices(params)[strata.groups]
        transposed = np.ascontiguousarray(matrices.swapaxes(2, 3))
        return Markov(initial, matrices, transposed, NO_RATES, NO_CORNERS, NO_CORNERS)

    def update(self, params: Floats, tallies: Floats, strata: Strata) -> Floats:
        matrices = self.matrices(params)
        # A profile that nobody has keeps its row.
        return self.from_matrices(matrices * (tallies.reshape(matrices.shape) + 1e-100))

    def gains(self, chain: Markov, tallies: Floats, strata: Ints) -> Floats:
        is_gain = (~self.has[:, None] & self.has).reshape(self.n_moves, -1).astype(float)
        return (tallies * chain.matrices[strata].reshape(tallies.shape)) @ is_gain

    def directions(self, params: Floats, tallies: Floats, strata: Strata) -> tuple[Ints, Ints]:
        """Each move that somebody makes, against the commonest from its profile."""
        counts = self.matrices(params) * tallies.reshape(*tallies.shape[:2], *self.possible.shape)
        entries = np.zeros(counts.shape, np.intp)
        entries[..., self.possible] = np.arange(len(params)).reshape(*counts.shape[:2], -1)
        commonest = np.take_along_axis(entries, counts.argmax(axis=3, keepdims=True), axis=3)
        free = (counts >= LEAST_RESPONDENTS) & (entries != commonest)
        return entries[free], np.broadcast_to(commonest, free.shape)[free]

    def gradients(self, params: Floats, tallies: Floats, strata: Strata) -> Floats:
        own = np.zeros((len(strata), self.n_groups, len(params) // self.n_groups))
        moves = tallies[..., self.possible.ravel()]
        own[np.arange(len(strata)), strata.groups] = moves.reshape(len(strata), -1)
        return own.reshape(len(strata), -1)

    def terms(self) -> list[StructureTerm]:
        pairs = [(old, new) for old, new in np.argwhere(self.possible).tolist()]
        ends = self._interval_ends()
        return [StructureTerm("move", end, profiles=pair) for end in ends for pair in pairs]


def _normalised(matrices: Floats) -> Floats:
    return matrices / matrices.sum(axis=-1, keepdims=True)
