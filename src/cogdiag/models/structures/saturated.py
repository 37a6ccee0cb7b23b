"""The saturated structure."""

from math import log, sqrt
from typing import ClassVar

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.mstep import LEAST_PROPORTION
from cogdiag.engine.structure_draws import OWN_SLOPES, ClassPrior, StructureParameters
from cogdiag.errors import LimitError
from cogdiag.models.equivalence import EquivalenceClasses
from cogdiag.models.structures.base import Mixture, Structure, StructureTerm, Support, shares_of
from cogdiag.models.structures.stepwise import Stepwise

# Times the root of the number of classes: how many respondents one trait is thought to be worth.
_USUAL_CONCENTRATION = 10.0
# A class with fewer expected respondents than this is empty.
LEAST_RESPONDENTS = 0.01
# A Jacobian has the square of this many entries.
_MOST_FREE_PROPORTIONS = 5_000


class Saturated(Stepwise):
    """A free proportion for every class; the parameter vector is the proportions themselves."""

    spellings: ClassVar = {"saturated": "saturated"}
    usage = "saturated"

    @property
    def n_params(self) -> int:
        return self.n_groups * (self.classes.count - 1)

    def bounds(self) -> tuple[Floats, Floats]:
        size = self.n_groups * len(self.classes)
        return np.full(size, LEAST_PROPORTION), np.ones(size)

    def neutral(self) -> Floats:
        return np.full(self.n_groups * len(self.classes), 1 / len(self.classes))

    def proportions(self, params: Floats) -> Floats:
        return params.reshape(self.n_groups, -1)

    def update(self, params: Floats, sizes: Floats) -> Floats:
        return shares_of(sizes).ravel()

    def update_under_tilt(self, params: Floats, sizes: Floats, kept: Floats) -> Floats:
        return self.update(params, sizes / (kept + 1e-100))

    def approximate(self, proportions: Floats, n_updates: int = 3) -> Floats:
        return self.update(proportions, proportions)

    def mixture(self, equivalence: EquivalenceClasses) -> Mixture:
        return _FreeMixture(self, equivalence)

    def jacobian(self, params: Floats, group: int) -> Floats:
        return self._jacobian_over(len(self.classes))

    def derivatives_of_means(
        self, values: Floats, params: Floats, group: int, equivalence: EquivalenceClasses
    ) -> Floats:
        return _against_the_first(values)

    def supports(
        self, params: Floats, group_sizes: Floats, equivalence: EquivalenceClasses
    ) -> tuple[Support, ...]:
        """Each equivalence class moves as one, and the empty ones are held at zero."""
        supports, end = [], 0
        for proportions, size in zip(self.proportions(params), group_sizes, strict=True):
            classes = _occupied(equivalence, proportions, size)
            columns = slice(end, end + len(classes) - 1)
            jacobian, end = self._jacobian_over(len(classes), columns.stop), columns.stop
            supports.append(Support(classes, columns, jacobian, equivalence.of_class))
        return tuple(supports)

    def _jacobian_over(self, n_classes: int, n_columns: int = 0) -> Floats:
        if max(n_classes, n_columns) > _MOST_FREE_PROPORTIONS:
            raise LimitError(
                f"{max(n_classes, n_columns):,} free class proportions are past the limit of "
                f"{_MOST_FREE_PROPORTIONS:,}. A higher-order structure needs far fewer."
            )
        return _against_the_first(np.eye(n_classes))

    def confounded(self, equivalence: EquivalenceClasses) -> Flags:
        return equivalence.sizes[equivalence.of_class] > 1

    def contains(self, other: Structure) -> bool:
        return True

    def terms(self) -> list[StructureTerm]:
        return []

    def prior(self) -> tuple[ClassPrior, StructureParameters]:
        prior, start = self._trait_prior(OWN_SLOPES, first_slope=1.5, n_locations=self.n_groups)
        usual = log(_USUAL_CONCENTRATION * sqrt(len(self.classes)))
        start.log_concentration[0] = usual
        return prior._replace(log_concentration=usual), start

    def from_draws(self, drawn: StructureParameters, proportions: Floats) -> Floats:
        return proportions.reshape(len(proportions), -1)


class _FreeMixture(Mixture):
    """EM estimates a proportion per equivalence class, which its members then share equally."""

    is_closed_form = True

    def bounds(self) -> tuple[Floats, Floats]:
        size = self.structure.n_groups * len(self.equivalence)
        return np.full(size, LEAST_PROPORTION), np.ones(size)

    def near(self, proportions: Floats) -> Floats:
        return self.equivalence.totals(proportions).ravel()

    def from_structure(self, params: Floats) -> Floats:
        return self.near(self.structure.proportions(params))

    def to_structure(self, params: Floats) -> Floats:
        if not self.equivalence.joins_any:
            return params
        shares = params.reshape(-1, len(self.equivalence)) / self.equivalence.sizes
        return shares[:, self.equivalence.of_class].ravel()


def _against_the_first(by_class: Floats) -> Floats:
    """`by_class` times the Jacobian: each parameter moves mass from the first class to another."""
    return by_class[:, 1:] - by_class[:, :1]


def _occupied(equivalence: EquivalenceClasses, proportions: Floats, size: float) -> Ints:
    """The largest member of each equivalence class that is not empty, from the largest down."""
    by_size = np.argsort(-proportions, kind="stable")
    largest = by_size[np.unique(equivalence.of_class[by_size], return_index=True)[1]]
    shares = equivalence.totals(proportions[None])[0]
    order = np.argsort(-shares, kind="stable")
    return largest[order[: max(np.count_nonzero(shares * size >= LEAST_RESPONDENTS), 1)]]
