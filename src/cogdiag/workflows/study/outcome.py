"""One replication: its data, and what its estimator made of them."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, Ints
from cogdiag.errors import InputError, UnavailableError
from cogdiag.models.model import Model
from cogdiag.models.tables import level_labels
from cogdiag.results import respondents
from cogdiag.results.attributewise.fit import TraitFit
from cogdiag.results.fit import Calibration, Fit
from cogdiag.results.nonparametric import NonparametricClassification
from cogdiag.workflows.simulation.estimators import Estimator
from cogdiag.workflows.simulation.population import Draw
from cogdiag.workflows.study.functions import Function


@dataclass(frozen=True, eq=False)
class Outcome:
    """What measures work from. Before `analysed`, it has only the data.

    Attributes
    ----------
    estimator : Estimator
        The built-in one, with the model and the Q-matrix that are to be fitted.
    assigned : ndarray
        Each row's assigned profile.
    returned : object
        What a user's estimator gave.
    """

    draw: Draw
    estimator: Estimator
    settings: Mapping[str, Any]
    seed: int
    assigned: Ints = None  # type: ignore[assignment]
    fit: Fit | None = None
    returned: Any = None
    _probabilities: Floats | None = None

    def analysed(self, own: Function | None) -> "Outcome":
        """Run the user's estimator, or else the built-in one."""
        if own is None:
            assigned, fit = self.estimator(self.draw.responses)
            return replace(self, assigned=assigned, fit=fit)
        returned = own(self.offer)
        found = returned.get("mastery") if isinstance(returned, Mapping) else returned
        return replace(self._from(found), returned=returned)

    def offer(self, name: str) -> Any:
        """An argument for a user's function, which is free to change the tables that it gets."""
        return {
            "responses": lambda: self.draw.labelled().responses,
            "q": self.estimator.model.q.as_table,
            "truth": self.draw.labelled,
            "settings": lambda: deepcopy(dict(self.settings)),
            "seed": lambda: self.seed,
            "fit": lambda: self.fit,
            "mastery": self._mastery,
            "estimate": self._estimate,
        }[name]()

    @property
    def true_model(self) -> Model:
        """The model behind the data."""
        return self.draw.truth.model

    @property
    def fitted(self) -> Fit:
        """The fit, for the measures that run only where there is one."""
        assert self.fit is not None
        return self.fit

    @cached_property
    def probabilities(self) -> Floats | None:
        """Rows x levels of attributes: the probability of mastery, if the estimator gives one."""
        if self.fit is None:
            return self._probabilities
        return self.fit.mastery[level_labels(self.true_model)].to_numpy()

    @cached_property
    def is_comparable(self) -> bool:
        """Whether there is a fit with the true model's items and classes."""
        if self.fit is None:
            return False
        true, fitted = self.true_model, self.fit.model
        return (
            (true.q.row_labels, true.q.attributes) == (fitted.q.row_labels, fitted.q.attributes)
            and fitted.is_listable
            and np.array_equal(true.classes.profiles, fitted.classes.profiles)
        )

    def comparable_fit(self) -> Fit:
        """The fit, for a measure that sets its parameters beside the true ones."""
        if not self.is_comparable:
            raise UnavailableError("The fit has other items or classes than the true model.")
        return self.fitted

    def _mastery(self) -> pd.DataFrame:
        model, values = self.true_model, self.probabilities
        reached = model.classes.reaching(self.assigned) if values is None else values
        return respondents.mastery(model, self.draw.responses, reached)

    def _estimate(self) -> Any:
        if self.returned is not None:
            return self.returned
        return self._mastery() if self.fit is None else self.fit

    def _from(self, found: Any) -> "Outcome":
        responses, attributes = self.draw.responses, self.true_model.q.attributes
        if isinstance(found, Calibration):
            found = found.evaluate(responses)
        if isinstance(found, TraitFit):  # it has no likelihood, and no table of classes
            found = found.mastery
        if isinstance(found, Fit):
            profiles = self._values(found.classify(self.estimator.method), attributes)
            return replace(self, assigned=np.nan_to_num(profiles).astype(np.int8), fit=found)
        if isinstance(found, NonparametricClassification):
            found = found.profiles
        levels, labels = np.array(self.true_model.classes.levels), level_labels(self.true_model)
        is_by_level = len(labels) > len(attributes) and np.shape(found)[1:] == (len(labels),)
        values = self._values(found, tuple(labels) if is_by_level else attributes)
        known = np.nan_to_num(values)
        if not is_by_level and ((known % 1 == 0) & (known >= 0) & (known < levels)).all():
            return replace(self, assigned=known.astype(np.int8))
        if values.shape[1] != len(labels) or known.min() < -1e-9 or known.max() > 1 + 1e-9:
            raise InputError("The estimator's values are neither probabilities nor levels.")
        assigned = respondents.likeliest_levels(self.true_model, known, 0.5)
        return replace(self, assigned=assigned, _probabilities=values.clip(0, 1))

    def _values(self, found: Any, columns: tuple[str, ...]) -> Floats:
        """A table of the data's rows, in the order of these columns."""
        responses = self.draw.responses
        shape = len(responses.scores), len(columns)
        if not isinstance(found, pd.DataFrame | np.ndarray | list) or np.shape(found) != shape:
            was = f"shape {found.shape}" if hasattr(found, "shape") else type(found).__name__
            raise InputError(
                "An estimator returns a Fit, a Calibration, or a table of mastery with "
                f"{shape[0]} rows and {shape[1]} columns; this one gave {was}."
            )
        table = pd.DataFrame(found)
        if set(table.columns) == set(columns):
            table = table[list(columns)]
        if table.index.is_unique and table.index.sort_values().equals(responses.index):
            table = table.sort_index()
        values = table.to_numpy(float, na_value=np.nan)
        if np.isnan(values[responses.answered]).any():
            raise InputError("The estimator gave no value for a respondent who has responses.")
        return values
