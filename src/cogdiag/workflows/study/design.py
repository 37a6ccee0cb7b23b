"""A study's design: factors that are crossed, and settings that stay fixed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, product
from math import prod
from typing import Any

import pandas as pd

from cogdiag.checks import require_count
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import CogdiagError, InputError, LimitError
from cogdiag.results.fit import Calibration
from cogdiag.results.simulated import Simulation
from cogdiag.workflows.simulation.ranges import require_keys
from cogdiag.workflows.study.condition import SETTINGS, Condition
from cogdiag.workflows.study.functions import Packed, Reference, is_reference, references
from cogdiag.workflows.study.summaries import is_reserved

MOST_CONDITIONS = 20_000

Label = str | int | float
Level = tuple[Label, dict[str, Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Design(Result):
    """A checked design, as plain data with its Q-matrices written out.

    Attributes
    ----------
    name, description : str
    replications, seed : int
    fixed : dict
        The settings of every condition.
    factors : dict
        For each factor its levels: a label, and the settings that it brings.
    functions : mapping
        The user's functions, packed. The settings hold their names and fingerprints, and that is
        all that a folder keeps of them.
    """

    name: str
    description: str
    replications: int
    seed: int
    fixed: dict[str, Any]
    factors: dict[str, list[Level]] = field(default_factory=dict)
    functions: Packed = field(default_factory=dict)

    def _parts(self) -> Iterator[Part]:
        yield f"{self.name}: {len(self):,} conditions of {self.replications:,} replications"
        if self.factors:
            yield ShownTable(self.conditions, most_rows=20)
        yield Exported(**self.stored)

    @property
    def stored(self) -> dict[str, Any]:
        """What a folder keeps."""
        names = ("name", "description", "replications", "seed", "fixed", "factors")
        return {name: getattr(self, name) for name in names}

    @property
    def every_setting(self) -> list[dict[str, Any]]:
        """The fixed settings, and those of each level."""
        return [self.fixed, *(settings for _, settings in chain(*self.factors.values()))]

    @property
    def references(self) -> list[Reference]:
        """The name and the fingerprint of each of the user's functions."""
        return [each for settings in self.every_setting for each in references(settings)]

    def __len__(self) -> int:
        return len(self._crossed)

    @cached_property
    def _crossed(self) -> list[tuple[Level, ...]]:
        return list(product(*self.factors.values()))

    @property
    def conditions(self) -> pd.DataFrame:
        """A row per condition, numbered from 0, with its level of each factor."""
        labels = [[label for label, _ in levels] for levels in self._crossed]
        return pd.DataFrame(labels, columns=list(self.factors)).rename_axis("condition")

    def factor_of(self, setting: str) -> str | None:
        """The factor that varies a setting, such as "n", if one does."""
        return next(
            (name for name, levels in self.factors.items() if setting in levels[0][1]), None
        )

    def condition(self, number: int) -> Condition:
        """The settings of one condition."""
        require_count("condition", number, 0)
        if number >= len(self):
            raise InputError(f"The conditions are numbered 0 to {len(self) - 1}, not {number}.")
        settings = dict(self.fixed)
        for _, brought in self._crossed[number]:
            settings |= brought
        return Condition(settings, self.seed)

    def data(self, condition: int, replication: int) -> Simulation[Calibration]:
        """The data set of one replication, exactly as the study analyses it.

        Parameters
        ----------
        condition, replication : int
            Both count from 0.

        Returns
        -------
        Simulation
        """
        require_count("replication", replication, 0)
        return self.condition(condition).draw(replication).labelled()

    def fitted_q(self, condition: int, replication: int) -> pd.DataFrame:
        """The Q-matrix with which that data set is analysed, errors included.

        Parameters
        ----------
        condition, replication : int

        Returns
        -------
        DataFrame
        """
        require_count("replication", replication, 0)
        return self.condition(condition).estimator(replication).model.q.as_table()

    def has_same_settings(self, other: "Design") -> bool:
        """Whether the two differ at most in names, replications and what their functions do."""
        ours, theirs = (
            json.loads(
                json.dumps([each.seed, each.fixed, list(each.factors.items())]),
                object_hook=lambda table: table["function"] if is_reference(table) else table,
            )
            for each in (self, other)
        )
        return ours == theirs


def stored_design(content: Any) -> Design:
    """Check the fields of a design that was kept as JSON. Damage may raise any ordinary error."""
    design = Design(**content, functions={})
    require_count("replications", design.replications, 1)
    require_count("seed", design.seed, 0)
    for settings in design.every_setting:
        require_keys("The design", settings, SETTINGS)
    texts = isinstance(design.name, str) and isinstance(design.description, str)
    labels = [[label for label, _ in levels] for levels in design.factors.values()]
    if not texts or not all(each and all(isinstance(x, Label) for x in each) for each in labels):
        raise InputError("The design's name, description or labels are not valid.")
    check_conditions(design)
    return design


def check_conditions(design: Design) -> None:
    """Raise now whatever is wrong with any of them."""
    setters = dict.fromkeys(design.fixed, "[fixed]")
    for factor, levels in design.factors.items():
        if is_reserved(factor):
            raise InputError(f"The results have a column {factor}; give the factor another name.")
        for name in {name for _, brought in levels for name in brought}:
            if name in setters:
                raise InputError(f"{name} is set by both {setters[name]} and the factor {factor}.")
            setters[name] = f"the factor {factor}"
    if (count := prod(map(len, design.factors.values()))) > MOST_CONDITIONS:
        raise LimitError(f"{count:,} conditions are past the limit of {MOST_CONDITIONS:,}.")
    checked: dict[str, Condition] = {}
    for number, levels_ in enumerate(design._crossed):
        condition = design.condition(number)
        alike = json.dumps({**condition.settings, "n": "n" in condition.settings})
        try:
            if alike in checked:
                checked[alike].population.require_size(condition.n)
            else:
                condition.check()
                checked[alike] = condition
        except CogdiagError as error:
            labels = (f"{f} = {level[0]}" for f, level in zip(design.factors, levels_, strict=True))
            raise type(error)(f"{error} (Condition {number}: {', '.join(labels)})") from None
