"""What every structure provides. Nothing outside this package asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine.structure_draws import ClassPrior, StructureParameters
from cogdiag.errors import LimitError, UnavailableError
from cogdiag.interface import option
from cogdiag.models.classes import Classes
from cogdiag.models.equivalence import EquivalenceClasses

_MOST_DESIGN_ENTRIES = 2**27
_MOST_UPDATES_TO_REPRODUCE = 50
# Distributions whose proportions differ by less than this in all are the same.
_SAME = 1e-7


class StructureTerm(NamedTuple):
    """What one entry of a structure's parameter vector is."""

    kind: str  # such as rate, effect, intercept, slope or weight
    group: int | None  # None if all groups share it
    attributes: tuple[int, ...] = ()
    level: int | None = None
    trait: float | None = None
    profiles: tuple[int, ...] = ()  # classes: one, or those before and after a move
    covariate: int | None = None


class Support(NamedTuple):
    """The classes of one group whose proportions can move, and how the parameters move them."""

    classes: Ints
    columns: slice  # of the parameters that are free at the estimates
    jacobian: Floats  # classes x those parameters
    pooled: Ints  # per latent class: those of one number move together, as one of `classes`


def turned_away(proportions: Floats, kept: Floats) -> Floats:
    """Groups x classes: imagined persons, with whom a sample would be one without a tilt.

    A tilted distribution is that of draws from `proportions` of which some are turned away.
    """
    return proportions * (kept.max(axis=1, keepdims=True) - kept)


def shares_of(sizes: Floats) -> Floats:
    """Each group's row as proportions, which are equal ones for a group with nobody in it."""
    sizes = sizes + ~sizes.any(axis=1, keepdims=True)
    return sizes / sizes.sum(axis=1, keepdims=True)


class Structure(ABC):
    """A family of class distributions, one distribution per group."""

    # What users may type, in lower case and without hyphens, and the standard name of each.
    spellings: ClassVar[Mapping[str, str]]
    usage: ClassVar[str]
    has_trait: ClassVar[bool] = False
    differs_by_person: ClassVar[bool] = False
    covariates: tuple[str, ...] = ()
    # The file name and the caption of the table of its `coefficients`, if it has one.
    key: ClassVar[str] = ""
    caption: ClassVar[str] = ""

    def __init__(self, name: str, classes: Classes, n_groups: int) -> None:
        self.name, self.classes, self.n_groups = name, classes, n_groups

    # The distribution

    @property
    @abstractmethod
    def n_params(self) -> int:
        """The number of free parameters, over all groups."""

    @abstractmethod
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each entry of the parameter vector."""

    @abstractmethod
    def neutral(self) -> Floats:
        """Parameters that favour no attribute."""

    @abstractmethod
    def proportions(self, params: Floats) -> Floats:
        """Groups x classes."""

    def trait_moments(self, params: Floats, power: int) -> Floats:
        """Groups x classes: each class's mean of ``trait ** power``, times its proportion."""
        raise UnavailableError(
            f"The model has no trait: fit it with {option('structure', 'higher-order')}."
        )

    def with_average_group(self, rows: Floats) -> Floats:
        """Rows of parameter vectors, for one more group that is the average of these."""
        return np.hstack([rows, rows.reshape(len(rows), self.n_groups, -1).mean(axis=1)])

    # Estimation

    @abstractmethod
    def update(self, params: Floats, sizes: Floats) -> Floats:
        """Parameters that fit the expected class `sizes` (groups x classes) better."""

    def update_under_tilt(self, params: Floats, sizes: Floats, kept: Floats) -> Floats:
        """The same where the expected sizes are the proportions times `kept`."""
        return self.update(params, sizes + turned_away(self.proportions(params), kept))

    def approximate(self, proportions: Floats, n_updates: int = 3) -> Floats:
        """Parameters whose distribution lies near `proportions`."""
        params = self.neutral()
        for _ in range(n_updates):
            params = self.update(params, proportions)
        return params

    def mixture(self, equivalence: EquivalenceClasses) -> "Mixture":
        """The structure as EM estimates it, from items that show only these equivalence classes."""
        return Mixture(self, equivalence)

    @abstractmethod
    def prior(self) -> tuple[ClassPrior, StructureParameters]:
        """The family as the sampler takes it, and where a chain starts."""

    @abstractmethod
    def from_draws(self, drawn: StructureParameters, proportions: Floats) -> Floats:
        """Draws x entries of the parameter vector, from a row of the sampler's own per draw."""

    # Derivatives

    def columns(self, group: int) -> slice:
        """The free parameters that a group's proportions depend on."""
        width = self.n_params // self.n_groups
        return slice(group * width, (group + 1) * width)

    @abstractmethod
    def jacobian(self, params: Floats, group: int) -> Floats:
        """Classes x `columns`: the derivatives of one group's proportions."""

    def derivatives_of_means(
        self, values: Floats, params: Floats, group: int, equivalence: EquivalenceClasses
    ) -> Floats:
        """Of a group's mean of each row of `values`, which has a column per equivalence class."""
        return values @ equivalence.totals(self.jacobian(params, group).T).T

    def supports(
        self, params: Floats, group_sizes: Floats, equivalence: EquivalenceClasses
    ) -> tuple[Support, ...]:
        """For each group, what an information matrix at these estimates has to cover."""
        every = np.arange(len(self.classes))
        return tuple(
            Support(every, self.columns(group), self.jacobian(params, group), every)
            for group in range(self.n_groups)
        )

    # What is identified, and what it contains

    def confounded(self, equivalence: EquivalenceClasses) -> Flags:
        """Per class: whether the structure can trade its proportion freely with an equivalent's."""
        return np.zeros(len(self.classes), bool)

    def contains(self, other: "Structure") -> bool:
        """Whether an arbitrary distribution of `other` is one of this family, and so all are.

        Names do not settle it: a log-linear structure contains independence for binary attributes,
        but not with levels, nor under every hierarchy.
        """
        if len(other.classes) != len(self.classes):
            return False
        if other.name == self.name:
            return True
        neutral = other.neutral()
        arbitrary = neutral + np.random.default_rng(0).uniform(0.05, 0.3, len(neutral))
        wanted = other.proportions(arbitrary)[-1:]
        wanted = wanted / wanted.sum()
        family = type(self)(self.name, self.classes, 1)
        params, last_gap = family.neutral(), np.inf
        for _ in range(_MOST_UPDATES_TO_REPRODUCE):
            params = family.update(params, wanted)
            gap = np.abs(family.proportions(params) - wanted).sum()
            if gap < _SAME or abs(gap - last_gap) < _SAME / 100:
                break
            last_gap = gap
        return bool(gap < _SAME)

    def limit_at(self, other: "Structure") -> str:
        """How `other` is a limit of this family that it does not contain; empty if it is none."""
        return ""

    def edge_at(self, other: "Structure") -> str:
        """Why `other`, which this family contains, lies on its edge; empty if it does not."""
        return ""

    @property
    def irregularity(self) -> str:
        """Why a test against another structure has no chi-square distribution; else empty."""
        return ""

    # Labels

    @abstractmethod
    def terms(self) -> list[StructureTerm]:
        """What each entry of the parameter vector is; none if they are the class proportions."""

    def coefficients(self, params: Floats, groups: tuple[str, ...]) -> dict[str, Any]:
        """The columns of a table of the parameters, for the groups of these names."""
        raise UnavailableError(
            f"A {self.name} structure has no coefficients; a higher-order or a loglinear one has. "
            "See class_proportions."
        )

    def _refuse_large(self, n_columns: int) -> None:
        if len(self.classes) * n_columns > _MOST_DESIGN_ENTRIES:
            raise LimitError(
                f"{len(self.classes):,} classes x {n_columns:,} structural parameters is past the "
                f"limit of {_MOST_DESIGN_ENTRIES:,}. A higher-order structure needs far fewer."
            )


class Mixture:
    """A structure's part in EM, which visits one class of each equivalence class.

    EM's own parameters are the structure's, unless a subclass knows fewer that will do.
    """

    # Whether EM's parameters are the mixing proportions themselves, which the engine then updates.
    is_closed_form = False

    def __init__(self, structure: Structure, equivalence: EquivalenceClasses) -> None:
        self.structure, self.equivalence = structure, equivalence

    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each of EM's parameters."""
        return self.structure.bounds()

    def near(self, proportions: Floats) -> Floats:
        """EM's parameters for a distribution near these groups x classes."""
        return self.structure.approximate(proportions)

    def from_structure(self, params: Floats) -> Floats:
        """EM's parameters, from the structure's."""
        return params

    def to_structure(self, params: Floats) -> Floats:
        """The structure's parameters, from EM's."""
        return params
