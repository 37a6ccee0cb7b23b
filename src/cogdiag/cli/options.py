"""Arguments and groups of options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import cached_property, wraps
from inspect import Parameter, signature
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cogdiag.checks import CLASSIFICATIONS, require_choice, require_fraction
from cogdiag.errors import InputError
from cogdiag.interface import comma_separated

if TYPE_CHECKING:
    from cogdiag.data import QMatrix, Reading
    from cogdiag.estimation.settings import Settings
    from cogdiag.models.specify import ModelOptions

ResponsesFile = Annotated[
    Path, typer.Argument(help="Responses: CSV, TSV, Excel, SPSS, Stata, Parquet or Mplus text.")
]
QFile = Annotated[
    Path, typer.Argument(help="The Q-matrix: a row per item, a column per attribute.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option(help="The seed of everything random.")]
ModelName = Annotated[
    str,
    typer.Option(
        help="gdina, lcdm, dina, dino, acdm, llm, crum, rrum, ncrum, nida, nido or gdm. "
        "With strategies also msdina, gms-rdina or gms-rdino. "
        "For a mix, add exceptions: dina,E3=llm,E7=gdina."
    ),
]


def output_option(text: str, callback: Callable[..., Any] | None = None) -> Any:
    """Where a command writes, under the same two names in all of them."""
    return typer.Option("--output", "-o", help=text, callback=callback)


Folder = Annotated[Path, output_option("The folder for the results.")]


def split(text: str | None) -> list[str]:
    """The parts of a comma-separated option."""
    return comma_separated(text or "")


def csv_name(path: Path | None) -> Path | None:
    """Refuse to write CSV text under the name of another format."""
    if path and path.suffix.lower() in (".xlsx", ".xls", ".sav", ".dta", ".parquet", ".json"):
        raise typer.BadParameter(f"this file is written as CSV; name it {path.stem}.csv.")
    return path


LearningFile = Annotated[
    Path | None,
    typer.Option(
        help="With --occasion: write who learnt and lost what here, as CSV.", callback=csv_name
    ),
]


def model_choice(text: str, q: Any) -> str | dict[str, str]:
    """Read ``dina`` or ``dina,E3=llm`` for the items of the QMatrix `q`."""
    general = [part for part in split(text) if "=" not in part] or ["gdina"]
    exceptions = [part.rpartition("=")[::2] for part in split(text) if "=" in part]
    if len(general) > 1:
        raise InputError(f"--model takes one general model, and exceptions as ITEM=MODEL: {text}")
    return dict.fromkeys(q.items, general[0]) | dict(exceptions) if exceptions else general[0]


def prerequisites(text: str | None) -> list[tuple[str, str]]:
    """Read ``A1>A2>A3,A1>A4`` as pairs of a prerequisite and what needs it."""
    pairs: list[tuple[str, str]] = []
    for chain in split(text):
        names = [name.strip() for name in chain.replace("->", ">").split(">")]
        if len(names) < 2:
            raise InputError(f'Write a hierarchy as "A1>A2>A3,A1>A4", in quotes; not {chain}.')
        pairs += pairwise(names)
    return pairs


def counts(text: str | None, option: str) -> int | dict[str, int] | None:
    """Read ``3`` or ``i1=3,i2=2``."""
    try:
        if text is None or "=" not in text:
            return None if text is None else int(text)
        return {name: int(count) for name, _, count in (p.rpartition("=") for p in split(text))}
    except ValueError:
        raise InputError(f"{option} takes a number, or NAME=NUMBER pairs; not {text}.") from None


def _traits(text: str | None) -> int | dict[str, list[str]] | None:
    if text is None or text.strip().isdecimal():
        return None if text is None else int(text)
    traits: dict[str, list[str]] = {}
    for attribute, _, trait in (pair.rpartition("=") for pair in split(text)):
        if not (attribute and trait):
            raise InputError(f"--traits takes 1, or ATTRIBUTE=TRAIT pairs; not {text}.")
        traits.setdefault(trait.strip(), []).append(attribute.strip())
    return traits


def _bounds(texts: list[str]) -> dict[str, dict[str, tuple[float, float]]]:
    bounds: dict[str, dict[str, tuple[float, float]]] = {}
    for text in texts:
        try:
            item, key, lowest, highest = text.rsplit(",", 3)
            bounds.setdefault(item, {})[key.strip()] = float(lowest), float(highest)
        except ValueError:
            raise InputError(f"Write a bound as E1,guess,0,0.25; not {text}.") from None
    return bounds


def panel(title: str) -> Callable[[str], Any]:
    """A maker of options that --help lists under this title."""
    return lambda text: typer.Option(help=text, rich_help_panel=title)


_model = panel("The model")
_estimation, _classes = panel("Estimation"), panel("Classification")
HIERARCHY_HELP = 'Prerequisites among the attributes, as in "A1>A2>A3,A1>A4".'
THREADS_HELP = "The number of threads; by default one per core."
HierarchyText = Annotated[str | None, _model(HIERARCHY_HELP)]
Graded = Annotated[str | None, _model("Partial credit: the top score of all items, or E1=3,E2=2.")]


@dataclass(frozen=True)
class Modelling:
    """What to fit apart from the item models."""

    monotone: Annotated[bool, _model("Mastering more never lowers a success probability.")] = True
    structure: Annotated[
        str | None,
        _model(
            "The distribution of the profiles: saturated, independent, loglinear, "
            "higher-order (Rasch), higher-order:1pl or higher-order:2pl. By default saturated, "
            "and analyze tries higher-order:1pl too; past 12 attributes, higher-order:2pl."
        ),
    ] = None
    traits: Annotated[
        str | None,
        _model(
            "Sample the attributes one at a time, however few: under 1 trait, or under each "
            "attribute's own, as in A1=algebra,A2=algebra,A3=geometry."
        ),
    ] = None
    hierarchy: HierarchyText = None
    max_order: Annotated[int | None, _model("The most attributes in one interaction term.")] = None
    graded: Graded = None
    levels: Annotated[str | None, _model("The number of levels of all attributes, or A1=3.")] = None
    free_items: Annotated[
        str | None, _model("Items that may differ between groups and occasions: E1,E2.")
    ] = None
    fixed: Annotated[Path | None, _model("A saved calibration whose items stay fixed.")] = None
    bound: Annotated[
        list[str] | None,
        _model("Keep a probability in a range, as in E1,guess,0,0.25. Repeatable."),
    ] = None
    transitions: Annotated[
        str,
        _model(
            "With --occasion: attribute (each is gained or lost by itself), free (between whole "
            "profiles), or auto, by the size of the sample."
        ),
    ] = "auto"
    forgetting: Annotated[bool, _model("With --occasion: an attribute can be lost.")] = True

    @cached_property
    def value(self) -> "ModelOptions":
        """The options as the library takes them."""
        from cogdiag.models.specify import ModelOptions

        given = dict(vars(self))
        given["bounds"] = _bounds(given.pop("bound") or [])
        given["hierarchy"] = prerequisites(self.hierarchy)
        given["traits"] = _traits(self.traits)
        given["graded"] = counts(self.graded, "--graded")
        given["levels"] = counts(self.levels, "--levels")
        given["free_items"] = split(self.free_items)
        return ModelOptions(**given)

    def qmatrix(self, path: Path, reading: "Reading") -> "QMatrix":
        """Read the Q-matrix, with the steps of its graded items."""
        from cogdiag.data import as_qmatrix

        return as_qmatrix(path, graded=self.value.graded, reading=reading)


@dataclass(frozen=True)
class Estimating:
    """How to estimate."""

    prior: Annotated[str | None, _estimation("auto: shrink the estimates, for small samples.")] = (
        None
    )
    estimator: Annotated[
        str, _estimation("ml (maximum likelihood) or bayes (posterior means).")
    ] = "ml"
    plug_in: Annotated[
        bool, _estimation("Treat the estimates as true when scoring, as GDINA and Mplus do.")
    ] = False
    starts: Annotated[int | None, _estimation("The number of starts; by default, as needed.")] = (
        None
    )
    seed: Annotated[int, _estimation("The seed of everything random.")] = 0
    tolerance: Annotated[float, _estimation("EM ends when no parameter moves by this much.")] = 1e-6
    max_iterations: Annotated[int, _estimation("The most EM steps in one run.")] = 10_000
    threads: Annotated[int | None, _estimation(THREADS_HELP)] = None

    @cached_property
    def value(self) -> "Settings":
        """The options as the library takes them."""
        from cogdiag.estimation.settings import Settings

        given = dict(vars(self))
        given["starts"] = "auto" if self.starts is None else self.starts
        return Settings(**given)


@dataclass(frozen=True)
class Classifying:
    """How to turn probabilities into profiles."""

    method: Annotated[
        str, _classes("eap (each attribute alone), map (most probable profile) or mle (likeliest).")
    ] = "eap"
    cutoff: Annotated[float, _classes("Under eap, a probability above this is mastery.")] = 0.5

    def __post_init__(self) -> None:
        # Checked here too, so that the mistake shows before a long fit and not after it.
        require_choice("method", self.method.lower(), CLASSIFICATIONS)
        require_fraction("The cut-off", self.cutoff)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options, which Typer sees one by one."""
    own = signature(command).parameters
    groups = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    members = {name: signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]
    flat = [each for name in own for each in members.get(name, {name: own[name]}).values()]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{member: given.pop(member) for member in members[name]})  # type: ignore[operator]
        command(**given)

    flat = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in flat]
    run.__signature__ = signature(command).replace(parameters=flat)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run
