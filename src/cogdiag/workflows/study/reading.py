"""From a TOML file or a dict, as users write them, to a checked design."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cogdiag.checks import require_count
from cogdiag.data import as_qmatrix
from cogdiag.errors import InputError
from cogdiag.estimation.priors import Prior
from cogdiag.workflows.simulation.ranges import require_keys
from cogdiag.workflows.study import functions
from cogdiag.workflows.study.condition import SETTINGS
from cogdiag.workflows.study.design import Design, Label, Level, check_conditions

_BUILT_IN = Path(__file__).parent / "designs"
_ROWS = re.compile(r"\s*\d+(\s+\d+)+\s*")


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


def _interpret(content: Mapping[str, Any], name: str, folder: Path) -> Design:
    keys = ("name", "description", "replications", "seed", "fixed", "factors")
    require_keys("The design", content, keys)
    replications, seed = content.get("replications", 100), content.get("seed", 0)
    require_count("replications", replications, 1)
    require_count("seed", seed, 0)
    if not isinstance(factors := content.get("factors", {}), Mapping):
        raise InputError("[factors] must be a table, as in n = [100, 500].")
    own = functions.Collection(folder)
    design = Design(
        str(content.get("name", name)),
        str(content.get("description", "")),
        int(replications),
        int(seed),
        _settings("[fixed]", content.get("fixed", {}), own),
        {str(factor): _levels(str(factor), given, own) for factor, given in factors.items()},
        own.packed,
    )
    check_conditions(design)
    return design


def _levels(factor: str, given: Any, own: functions.Collection) -> list[Level]:
    """A list of a setting's values, or a table from labels to the settings that they bring."""
    pairs: list[tuple[Any, Any]]
    if isinstance(given, Mapping):
        place, pairs = f"[factors.{factor}]", list(given.items())
    elif isinstance(given, list | tuple | range):
        place, pairs = "[factors]", [(value, {factor: value}) for value in given]
    else:
        raise InputError(f"The factor {factor} needs a list of levels; one value is [fixed].")
    settings = [_settings(place, brought, own) for _, brought in pairs]
    labels = _labels([label for label, _ in pairs])
    if not labels or len(set(labels)) < len(labels):
        raise InputError(
            f"The factor {factor} needs one or more levels, all different. Levels can have names "
            f"of their own: {{name: {{{factor!r}: value}}}}."
        )
    return list(zip(labels, settings, strict=True))


def _labels(given: list[Any]) -> list[Label]:
    """Numbers if all of them read as numbers, and otherwise text."""
    texts = [_words(each) for each in given]
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text) for text in texts):
        return [json.loads(text) for text in texts]
    return list(texts)


def _words(value: Any) -> str:
    if functions.is_function(value):
        return functions.label_of(value)
    if isinstance(value, list):
        return ", ".join(map(_words, value))
    if isinstance(value, Prior):
        return _words(_plain(value))
    if isinstance(value, Mapping):
        flat = pd.json_normalize(dict(value)).astype(object).iloc[0] if value else {}
        return "; ".join(f"{key} = {_words(each)}" for key, each in flat.items()) or "none"
    return str(value)


def _settings(place: str, given: Any, own: functions.Collection) -> dict[str, Any]:
    require_keys(place, given, SETTINGS)
    settings = {name: value for name, value in given.items() if value is not None}
    for name in settings.keys() & {"q", "fit_q"}:
        settings[name] = _written_out(settings[name], own.folder)
    if functions.is_function(settings.get("estimator")):
        settings["estimator"] = own.add(settings["estimator"], functions.ESTIMATOR)
    if "measures" in settings:
        settings["measures"] = _measures(settings["measures"], own)
    return json.loads(json.dumps(settings, default=_plain))


def _measures(given: Any, own: functions.Collection) -> dict[str, Any]:
    """By name: a built-in measure's options, or the user's function."""
    if not isinstance(given, Mapping):
        listed, given = given if isinstance(given, list | tuple) else [given], {}
        for each in listed:
            is_own = functions.is_function(each)
            name = functions.name_of(each) if is_own else each
            if not (isinstance(name, str) and name.isidentifier()) or name in given:
                raise InputError(
                    f"Each measure needs a name of its own, and {name!r} is none. Give all of them "
                    "as a table: {name: function}, or {name: options} for built-in ones."
                )
            given[name] = each if is_own else {}
    return {
        str(name): own.add(each, functions.MEASURE) if functions.is_function(each) else each
        for name, each in given.items()
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Prior):
        return {key: each for key, each in asdict(value).items() if each != getattr(Prior(), key)}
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
    return as_qmatrix(q).as_table().to_dict("split")
