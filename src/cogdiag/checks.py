"""Checks on the arguments that users give."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from types import UnionType
from typing import Any, TypeVar, cast, get_args

from cogdiag.errors import InputError, UnavailableError

CLASSIFICATIONS = ("eap", "map", "mle")
ESTIMATORS = ("ml", "bayes")

_Function = TypeVar("_Function", bound=Callable[..., Any])


def takes(
    kind: type | UnionType,
    source: str = "cogdiag.fit or a calibration's evaluate",
    *,
    attributewise: bool | Callable[..., Any] = False,
) -> Callable[[_Function], _Function]:
    """Have a function refuse a first argument that is not of this kind, which `source` gives.

    It also refuses a fit or a calibration whose attributes are sampled one at a time, unless
    `attributewise` is true, or is the function that serves those in its place.
    """
    members: tuple[Any, ...] = get_args(kind) or (kind,)
    kinds = " or ".join(each.__name__ for each in members)

    def decorate(function: _Function) -> _Function:
        name = next(iter(signature(function).parameters))

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            given: Any = arguments[0] if arguments else keywords.get(name)
            is_attributewise = getattr(given, "is_attributewise", False)
            if not isinstance(given, kind):
                if is_attributewise and not hasattr(given, "model"):  # a statistic of such a fit
                    raise UnavailableError(
                        f"{function.__name__} takes the {kinds} of a model whose classes are "
                        "listed, not of one whose attributes are sampled one at a time."
                    )
                raise InputError(
                    f"`{name}` must be the {kinds} from {source}; "
                    f"this is of type {type(given).__name__}."
                )
            if is_attributewise and attributewise is not True:
                if not attributewise:
                    cast(Any, given).model.require_listable(function.__name__)
                return cast(Any, attributewise)(*arguments, **keywords)
            return function(*arguments, **keywords)

        return cast(_Function, checked)

    return decorate


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from {', '.join(choices)}.")


def require_fraction(name: str, value: object) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")


def require_count(name: str, value: object, least: int) -> None:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
