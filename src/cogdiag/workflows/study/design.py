"""A study's design: factors that are crossed, and settings that stay fixed."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain, product
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cogdiag.checks import require_count
from cogdiag.data import as_qmatrix
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import CogdiagError, InputError, LimitError
from cogdiag.results.fit import Calibration
from cogdiag.results.simulated import Simulation
from cogdiag.workflows.simulation.ranges import require_keys
from cogdiag.workflows.study.condition import SETTINGS, Condition
from cogdiag.workflows.study.summaries import is_reserved

MOST_CONDITIONS = 20_000
_BUILT_IN = Path(__file__).parent / "designs"
_ROWS = re.compile(r"\s*\d+(\s+\d+)+\s*")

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
    """

    name: str
    description: str
    replications: int
    seed: int
    fixed: dict[str, Any]
    factors: dict[str, list[Level]] = field(default_factory=dict)

    def _parts(self) -> Iterator[Part]:
        yield f"{self.name}: {len(self):,} conditions of {self.replications:,} replications"
        if self.factors:
            yield ShownTable(self.conditions, most_rows=20)
        yield Exported(*(each.name for each in fields(self)))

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

    def gives_same_results(self, other: "Design") -> bool:
        """Whether the two differ at most in their names and numbers of replications."""
        ours, theirs = (
            json.dumps([each.seed, each.fixed, list(each.factors.items())], sort_keys=True)
            for each in (self, other)
        )
        return json.loads(ours) == json.loads(theirs)


def load_design(source: Design | Mapping[str, Any] | str | PathLike[str]) -> Design:
    """Read and check a design.

    Parameters
    ----------
    source : path, str or mapping
        A TOML file, the name of a built-in design such as "sen-cohen", or such a file's content.

    Returns
    -------
    Design
    """
    if isinstance(source, Design):
        return source
    if isinstance(source, Mapping):
        return _interpret(source, "Simulation study", Path())
    if not isinstance(source, str | PathLike):
        raise InputError(f"A design is a TOML file, a built-in name or a dict, not {source!r}.")
    built_in = {path.stem: path for path in sorted(_BUILT_IN.glob("*.toml"))}
    path = Path(source).expanduser()
    path = path if path.is_file() else built_in.get(str(source), path)
    try:
        return _interpret(tomllib.loads(path.read_text("utf-8-sig")), path.stem, path.parent)
    except OSError as error:
        raise InputError(
            f"Cannot read {source}: {error.strerror}. Built in: {', '.join(built_in)}."
        ) from None
    except (UnicodeError, tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{source}: {error}") from None


def stored_design(content: Any) -> Design:
    """Check the fields of a design that was kept as JSON. Damage may raise any ordinary error."""
    design = Design(**content)
    require_count("replications", design.replications, 1)
    require_count("seed", design.seed, 0)
    require_keys("[fixed]", design.fixed, SETTINGS)
    for _, settings in chain(*design.factors.values()):
        require_keys("A level", settings, SETTINGS)
    texts = isinstance(design.name, str) and isinstance(design.description, str)
    labels = [[label for label, _ in levels] for levels in design.factors.values()]
    if not texts or not all(each and all(isinstance(x, Label) for x in each) for each in labels):
        raise InputError("The design's name, description or labels are not valid.")
    _check(design)
    return design


def _interpret(content: Mapping[str, Any], name: str, folder: Path) -> Design:
    keys = ("name", "description", "replications", "seed", "fixed", "factors")
    require_keys("The design", content, keys)
    replications, seed = content.get("replications", 100), content.get("seed", 0)
    require_count("replications", replications, 1)
    require_count("seed", seed, 0)
    if not isinstance(factors := content.get("factors", {}), Mapping):
        raise InputError("[factors] must be a table, as in n = [100, 500].")
    design = Design(
        str(content.get("name", name)),
        str(content.get("description", "")),
        int(replications),
        int(seed),
        _settings("[fixed]", content.get("fixed", {}), folder),
        {str(factor): _levels(str(factor), given, folder) for factor, given in factors.items()},
    )
    _check(design)
    return design


def _levels(factor: str, given: Any, folder: Path) -> list[Level]:
    """A list of a setting's values, or a table from labels to the settings that they bring."""
    pairs: list[tuple[Any, Any]]
    if isinstance(given, Mapping):
        place, pairs = f"[factors.{factor}]", list(given.items())
    elif isinstance(given, list | tuple | range):
        place, pairs = "[factors]", [(value, {factor: value}) for value in given]
    else:
        raise InputError(f"The factor {factor} needs a list of levels; one value is [fixed].")
    settings = [_settings(place, brought, folder) for _, brought in pairs]
    labels = _labels([label for label, _ in pairs])
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"The factor {factor} needs one or more levels, all different.")
    return list(zip(labels, settings, strict=True))


def _labels(given: list[Any]) -> list[Label]:
    """Numbers if all of them read as numbers, and otherwise text."""
    texts = [", ".join(map(str, each)) if isinstance(each, list) else str(each) for each in given]
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text) for text in texts):
        return [json.loads(text) for text in texts]
    return list(texts)


def _settings(place: str, given: Any, folder: Path) -> dict[str, Any]:
    require_keys(place, given, SETTINGS)
    settings = {
        name: _written_out(value, folder) if name in ("q", "fit_q") else value
        for name, value in given.items()
        if value is not None
    }
    return json.loads(json.dumps(settings, default=_plain))


def _plain(value: Any) -> Any:
    if isinstance(value, pd.Series):
        return value.to_dict()
    if not hasattr(value, "tolist"):
        raise InputError(f"A design holds numbers, text, lists and tables; not {value!r}.")
    return value.tolist()


def _written_out(q: Any, folder: Path) -> dict[str, Any]:
    """A Q-matrix given as rows of digits, a file or a table."""
    if isinstance(q, str) and _ROWS.fullmatch(q):
        if len({len(row) for row in q.split()}) > 1:
            raise InputError(f"Each row of a Q-matrix needs a digit per attribute: {q}")
        q = [[int(digit) for digit in row] for row in q.split()]
    elif isinstance(q, str):
        q = folder / Path(q).expanduser()
    return as_qmatrix(q).to_frame().to_dict("split")


def _check(design: Design) -> None:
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
