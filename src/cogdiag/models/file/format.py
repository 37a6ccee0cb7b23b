"""What a calibration's file holds. Every order that matters is that of a list."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT, VERSION = "cogdiag calibration", 3

Probability = Annotated[float, Field(ge=0, le=1)]


class Strict(BaseModel):
    """A part of the file, in which nothing unknown may stand."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Header(BaseModel):
    """What the files of every version begin with."""

    format: Literal["cogdiag calibration"]
    version: int


class Attribute(Strict):
    """An attribute, its number of levels, and its trait."""

    name: str
    levels: int
    trait: str | None = None  # all have one if they are sampled one at a time


class Step(Strict):
    """One row of the Q-matrix: the level that it needs of each attribute, and its item model."""

    needs: Annotated[dict[str, Annotated[int, Field(ge=1, le=9)]], Field(min_length=1)]
    model: str


class Variant(Strict):
    """An option or a strategy, and what it needs."""

    label: str
    needs: dict[str, Annotated[int, Field(ge=1, le=9)]]


class Item(Strict):
    """An item, and the sets of groups that each have a copy of it. Of options the key is first."""

    name: str
    steps: Annotated[list[Step], Field(min_length=1)]
    copies: list[list[str]] = []
    options: list[Variant] = []
    strategies: list[Variant] = []


class Label(Strict):
    """Which of a structure's parameters is meant."""

    term: str
    group: str | None = None
    attributes: list[str] = []
    level: int | None = None
    trait: float | None = None
    profiles: list[str] = []


class Parameter(Label):
    """The estimate of one of a structure's parameters."""

    value: float


class DrawnParameter(Label):
    """Its draws."""

    values: list[float]


class Occasions(Strict):
    """Those of a repeated test. Its structure and its items' copies name each group at each."""

    names: Annotated[list[str], Field(min_length=2)]
    transitions: Literal["attribute", "free"]
    forgetting: bool


class Draws(Strict):
    """Draws from the posterior, perhaps under a more general model than the estimates'."""

    count: Annotated[int, Field(ge=1)]
    item_models: list[str]  # one for each step of each item
    limits: dict[str, dict[str, tuple[Probability, Probability]]]
    structure: str
    occasions: Occasions | None = None
    item_probabilities: dict[str, dict[str, list[Probability]]] = {}
    packed_item_probabilities: list[str] | None = None  # instead, if they are very many
    class_proportions: dict[str, list[list[Probability]]] = {}  # per profile: groups x draws
    structure_parameters: list[DrawnParameter] = []


class File(Strict, Header):
    """A whole file. A saturated structure has class proportions, and any other has parameters."""

    attributes: Annotated[list[Attribute], Field(min_length=1)]
    hierarchy: list[tuple[str, str]]
    groups: list[str]
    occasions: Occasions | None = None
    monotone: bool
    named_items: bool
    items: Annotated[list[Item], Field(min_length=1)]
    item_probabilities: dict[str, dict[str, Probability]]
    limits: dict[str, dict[str, tuple[Probability, Probability]]]
    structure: str
    class_proportions: dict[str, list[Probability]] = {}  # per profile: a value per group
    structure_parameters: list[Parameter] = []
    is_noise: bool = False
    draws: Draws | None = None
