"""Simulated data as users see them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.data import Responses
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.models.parameters import Parameters

_Truth = TypeVar("_Truth", bound=Parameters)  # a Calibration, whose file imports this one


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result, Generic[_Truth]):
    """Simulated data, and the truth behind them. It unpacks as ``responses, profiles``.

    Attributes
    ----------
    responses : DataFrame
        Respondents x items. A repeated test has a row for each person and occasion, and the
        columns id and occasion. Groups and covariates have their columns too.
    profiles : DataFrame
        The true profile for each of those rows, labelled as a fit's `classify` is.
    calibration : Calibration
        The true values. If the classes are too many to list, it holds those of the items alone,
        and whatever needs the class proportions raises an error that says so. Like a fit's,
        that of `cogdiag.simulate` leaves covariates out.
    true_effects : DataFrame or None
        From `cogdiag.simulate` with occasions or covariates: each attribute's true growth and
        slopes in the population.
    """

    responses: pd.DataFrame
    profiles: pd.DataFrame
    calibration: _Truth
    true_effects: pd.DataFrame | None = None

    @classmethod
    def of(
        cls, truth: _Truth, drawn: Responses, profiles: Ints, effects: pd.DataFrame | None = None
    ) -> "Simulation[_Truth]":
        """Label a sample."""
        labelled = pd.DataFrame(profiles, drawn.index, list(truth.model.q.attributes), copy=False)
        return cls(drawn.as_table(), labelled, truth, effects)

    @property
    def q(self) -> pd.DataFrame:
        """The Q-matrix."""
        return self.calibration.model.q.as_table()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return iter((self.responses, self.profiles))

    def __getitem__(self, at: int) -> pd.DataFrame:
        return (self.responses, self.profiles)[at]

    def __len__(self) -> int:
        return 2

    def _parts(self) -> Iterator[Part]:
        model = self.calibration.model
        yield (
            f"Simulated under {model.title}: {len(self.responses):,} rows of responses to "
            f"{len(model.q.items):,} items, K = {len(model.q.attributes)}"
        )
        yield ShownTable(self.responses.head(), "The first rows", number_format="{:.3g}")
        if self.true_effects is not None:
            yield ShownTable(self.true_effects, "True effects", key="true_effects")
        yield Exported("responses", "profiles", "q")
