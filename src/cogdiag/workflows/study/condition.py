"""One condition of a study: how its data are made, and how they are analysed."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import frozen
from cogdiag.checks import require_count
from cogdiag.data import QMatrix, as_qmatrix
from cogdiag.data.names import numbered
from cogdiag.data.qmatrix import require_usable
from cogdiag.errors import InputError, LimitError
from cogdiag.estimation.priors import Prior
from cogdiag.models.model import Model
from cogdiag.models.specify import ModelOptions, specify
from cogdiag.workflows.simulation.estimators import Estimator
from cogdiag.workflows.simulation.groups import GROUP_VALUES, GroupValues
from cogdiag.workflows.simulation.population import (
    Draw,
    Population,
    cycled,
    population,
    with_every_option,
)
from cogdiag.workflows.simulation.qmatrices import MOST_ITEMS, random_q, with_errors
from cogdiag.workflows.simulation.ranges import require_keys
from cogdiag.workflows.simulation.true_values import TRUE_VALUES, TrueValues
from cogdiag.workflows.study.functions import is_reference
from cogdiag.workflows.study.measures import MEASURES

_DATA = ("n", "q", "items", "attributes", "model", *TRUE_VALUES, "hierarchy", "missing")
_FITTED = ("fit_model", "fit_q", "q_errors", "structure", "transitions")
SINCE_FORMAT_2 = (*GROUP_VALUES, "q_error_kind", "prior", "measures")
SETTINGS = (*_DATA, *_FITTED, "estimator", "plug_in", "method", "starts", *SINCE_FORMAT_2)
_TRIAL_SIZE = 10


@dataclass(frozen=True, eq=False)
class Condition:
    """The settings of one condition, as plain data, with the study's seed."""

    settings: Mapping[str, Any]
    study_seed: int

    @property
    def n(self) -> int:
        """The sample size."""
        return self.settings["n"]

    @cached_property
    def q(self) -> QMatrix:
        """The true Q-matrix."""
        items, attributes = self.settings.get("items"), self.settings.get("attributes")
        if "q" in self.settings:
            q = _of_length(self.settings["q"], items)
            if attributes not in (None, len(q.attributes)):
                raise InputError(f"attributes is {attributes!r}, but q has {len(q.attributes)}.")
            return q
        if items is None or attributes is None:
            raise InputError("Give q, or items and attributes for a random Q-matrix.")
        return as_qmatrix(random_q(items, attributes, seed=self.study_seed))

    @property
    def _true_values(self) -> TrueValues:
        return TrueValues.among(self.settings).in_force()

    @cached_property
    def population(self) -> Population:
        """What the samples are drawn from."""
        choice = cycled(self.settings.get("model", "gdina"), self.q)
        model = specify(self.q, choice, hierarchy=self.settings.get("hierarchy"))
        missing, grouped = self.settings.get("missing", 0.0), GroupValues.among(self.settings)
        return population(model, self._true_values, missing, grouped)

    @cached_property
    def _identity(self) -> bytes:
        """All that shapes the population, and nothing of the analysis or the order of names."""
        model, names = self.population.model, self.q.attributes
        rows = zip(self.q.row_labels, model.item_models, self.q.entries.tolist(), strict=True)
        items = {row: [of.name, dict(zip(names, needs, strict=True))] for row, of, needs in rows}
        hierarchy = sorted([names[a], names[b]] for a, b in model.classes.hierarchy)
        content = [items, hierarchy, self._true_values.stated, self.population.missing]
        if grouped := GroupValues.among(self.settings).stated:
            content.append(grouped)
        content += filter(None, (self.q.options, self.q.strategies))
        floats = json.loads(json.dumps(content), parse_int=float)  # 3 is 3.0
        return json.dumps([self.study_seed, floats], sort_keys=True).encode()

    def seed(self, replication: int) -> int:
        """The seed with which `cogdiag.simulate` gives this replication's data."""
        digest = hashlib.sha256(b"%b %d" % (self._identity, replication)).digest()
        return int.from_bytes(digest[:6])  # spreadsheets keep 15 digits

    def draw(self, replication: int) -> Draw:
        """One replication's data."""
        return self.population.draw(self.n, self.seed(replication))

    @cached_property
    def trial(self) -> Draw:
        """A tiny sample, which shows what the others will hold."""
        return self.population.draw(_TRIAL_SIZE, self.seed(0))

    def estimator(self, replication: int) -> Estimator:
        """The built-in analysis of one replication; only errors in Q differ between them."""
        if not self.settings.get("q_errors"):
            return self._estimator
        model, rng = self._estimator.model, np.random.default_rng([self.seed(replication), 0, 1])
        kind = self.settings.get("q_error_kind", "flip")
        flawed = with_errors(model.q, self.settings["q_errors"], rng, kind)
        return replace(self._estimator, model=replace(model, q=flawed))

    @cached_property
    def _estimator(self) -> Estimator:
        get = self.settings.get
        name, method = built_in_estimator(self.settings), get("method", "eap")
        plug_in = get("plug_in", name != "bayes")
        model, starts = self._fitted_model(), get("starts", "auto")
        transitions, prior = get("transitions", "auto"), _prior(get("prior"), model)
        return Estimator(model, name, method, starts, plug_in, transitions=transitions, prior=prior)

    def _fitted_model(self) -> Model:
        get, q, true = self.settings.get, self.q, self.population.model
        if "fit_q" in self.settings:
            other = _of_length(get("fit_q"), get("items")).to_frame()
            if (set(other.index), set(other.columns)) != (set(q.row_labels), set(q.attributes)):
                raise InputError("fit_q needs the same items and attributes as q.")
            q = q.with_entries(other.loc[list(q.row_labels), list(q.attributes)])
        options = ModelOptions(
            model=cycled(get("fit_model", get("model", "gdina")), q),
            structure=get("structure"),
            hierarchy=get("hierarchy"),
            levels=dict(zip(q.attributes, true.classes.levels, strict=True)),
        )
        return options.specify(q)

    def check(self) -> None:
        """Raise now whatever would be wrong with every replication."""
        if "n" not in self.settings:
            raise InputError("Give the sample size n, as a factor or under [fixed].")
        self.population.require_size(self.n)
        share = self.settings.get("q_errors", 0)
        if not (isinstance(share, Real) and 0 <= float(share) <= 0.5):
            raise InputError(f"q_errors is a share from 0 to 0.5, not {share!r}.")
        if (starts := self.settings.get("starts", "auto")) != "auto":
            require_count("starts", starts, 1)
        self.estimator(0).model.require_listable()
        if self.population.persons or "transitions" in self.settings:
            self.estimator(0).model_for(self.trial.responses)
        for name, given in self.settings.get("measures", {}).items():
            if not is_reference(given):
                self._check_measure(name, given)

    def _check_measure(self, name: str, options: Any) -> None:
        require_keys("measures", {name: options}, list(MEASURES))
        measure = MEASURES[name]
        if options and not measure.options:
            raise InputError(f"The measure {name} takes no options.")
        require_keys(f"The measure {name}", options, measure.options)
        if measure.setting and measure.setting not in self.settings:
            raise InputError(f"The measure {name} needs the setting {measure.setting}.")


def built_in_estimator(settings: Mapping[str, Any]) -> str:
    """The name of a condition's estimator; beside a user's own, that of the default."""
    given = settings.get("estimator", "monotone")
    return "monotone" if is_reference(given) else given


def _prior(given: Any, model: Model) -> Prior | None:
    if given is None:
        return None
    if given == "auto":
        raise InputError('For the automatic prior, give estimator = "auto".')
    require_keys("prior", given, [each.name for each in fields(Prior)])
    items = given.get("items", {})
    if not isinstance(items, Mapping) or not all(isinstance(x, Mapping) for x in items.values()):
        raise InputError(f"A prior's items are {{item: {{key: (a, b)}}}}, not {items!r}.")
    (prior := Prior(**given)).on(model)
    return prior


def _of_length(table: Any, items: int | None) -> QMatrix:
    """The first `items` items of a Q-matrix, which is repeated if it is shorter."""
    labels = table["index"]
    if isinstance(table["data"][0][0], str) or any(":" in label for label in labels):
        # It has options or strategies, or perhaps the steps of graded items.
        q = with_every_option(as_qmatrix(pd.DataFrame(table["data"], labels, table["columns"])))
    else:
        entries = np.array(table["data"], np.int8)
        names = tuple(table["index"]), tuple(table["columns"])
        q = QMatrix(frozen(entries), *names, np.arange(len(entries)), named=True)
    if items is None:
        return q
    require_count("items", items, 1)
    if items > MOST_ITEMS:
        raise LimitError(f"{items:,} items are past the limit of {MOST_ITEMS:,}.")
    if items <= len(q.items):
        return require_usable(q.select(range(items)))
    if q.options or q.strategies:
        raise InputError(
            f"A Q-matrix with options or strategies is not repeated: list {items} items."
        )
    rows = [np.flatnonzero(q.item_of_row == at % len(q.items)) for at in range(items)]
    item_of_row = np.arange(items).repeat([len(each) for each in rows])
    repeated = frozen(q.entries[np.concatenate(rows)])
    return QMatrix(repeated, numbered("item", items), q.attributes, item_of_row, named=True)
