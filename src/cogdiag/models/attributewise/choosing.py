"""Whether a model's attributes are sampled one at a time, and on which traits they depend."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from cogdiag.checks import require_count
from cogdiag.data import QMatrix, Responses
from cogdiag.data.names import listing
from cogdiag.errors import InputError, LimitError
from cogdiag.interface import option
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.attributewise.structure import SLOPES
from cogdiag.models.model import Model
from cogdiag.models.specify import ModelOptions, TraitChoice

MOST_CLASSES_BY_DEFAULT = 2**12
MOST_SKILLS, MOST_TRAITS = 2_000, 50
_DEFAULT_STRUCTURE = "higher-order:2pl"


def attributewise(
    model: Model, responses: Responses, options: ModelOptions, plug_in: bool
) -> TraitModel | None:
    """The model with its attributes sampled, if that was asked for or its classes are too many."""
    if options.traits is None and not (responses.is_sparse or _has_many_classes(model)):
        return None
    if obstacle := _obstacle(model, options, plug_in):
        if options.traits is not None:
            raise InputError(f"{option('traits')} has the attributes sampled, and {obstacle}.")
        try:
            model.require_listable()
        except LimitError as error:
            raise LimitError(f"{error} Or have the attributes sampled, but {obstacle}.") from None
        if options.structure is None and not plug_in:
            _require_support(model, responses, obstacle)
        return None
    if (count := sum(model.classes.levels) - len(model.classes.levels)) > MOST_SKILLS:
        raise LimitError(
            f"The model has {count:,} attributes, counting each level above the first; the limit "
            f"is {MOST_SKILLS:,}. If the Q-matrix has items as columns, transpose it."
        )
    if options.structure is None:
        model = replace(model, structure_name=_DEFAULT_STRUCTURE)
    return TraitModel.of(model, *traits_of(model.q, options.traits))


def _has_many_classes(model: Model) -> bool:
    try:
        return model.classes.count > MOST_CLASSES_BY_DEFAULT
    except LimitError:  # too many even to count
        return True


def _require_support(model: Model, responses: Responses, obstacle: str) -> None:
    """A free proportion for each of many classes is no default for fewer respondents than that."""
    n_rows = int(responses.answered.sum())
    if not _has_many_classes(model) or n_rows >= model.classes.count:
        return
    instead = f"Fit without them: {option('groups')} compares groups at any size. Or"
    raise LimitError(
        f"{n_rows:,} rows cannot support a free proportion for each of {model.classes.count:,} "
        f"classes. So many attributes are usually sampled, but {obstacle}. "
        f"{'Use fewer attributes, or' if type(model) is Model else instead} list the classes all "
        f"the same, which is slow, with {option('structure', 'saturated')}."
    )


def _obstacle(model: Model, options: ModelOptions, plug_in: bool) -> str:
    if options.structure is not None and model.structure_name not in SLOPES:
        return f"that takes a higher-order structure, not a {model.structure_name} one"
    if plug_in:
        return f"that gives no maximum-likelihood estimates: leave out {option('plug_in')}"
    if type(model) is not Model:
        return "that takes neither occasions nor covariates"
    if model.q.options:
        return "that takes no coded options"
    return ""


def traits_of(q: QMatrix, given: TraitChoice | None) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The traits' names, and the trait of each attribute."""
    if not isinstance(given, Mapping):
        require_count("traits", 1 if given is None else given, 1)
        if given not in (None, 1):
            raise InputError(
                f"For several traits, say which attributes belong to each in {option('traits')}."
            )
        return ("trait",), (0,) * len(q.attributes)
    if len(given) > MOST_TRAITS:
        raise LimitError(f"There are {len(given):,} traits; the limit is {MOST_TRAITS}.")
    traits = dict(
        sorted(((str(name), own) for name, own in given.items()), key=lambda pair: pair[0])
    )
    found: dict[int, int] = {}
    for trait, (name, members) in enumerate(traits.items()):
        if not isinstance(members, Iterable) or not (own := q.find_attributes(members)):
            raise InputError(f"Trait {name} needs a list of its attributes, not {members!r}.")
        for k in own:
            if found.setdefault(k, trait) != trait:
                raise InputError(f"Attribute {q.attributes[k]} belongs to two traits. Choose one.")
    if rest := [name for k, name in enumerate(q.attributes) if k not in found]:
        raise InputError(f"Every attribute needs a trait, but none has {listing(rest)}.")
    return tuple(traits), tuple(found[k] for k in range(len(q.attributes)))
