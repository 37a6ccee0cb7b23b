"""A step that has no valid result leaves its reason, and the analysis goes on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, ParamSpec, TypeVar

from cogdiag.errors import LimitError, UnavailableError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Absent:
    """Why there is no result. It counts as false."""

    reason: str

    def __bool__(self) -> Literal[False]:
        return False


def attempt(
    step: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result | Absent:
    """The result of a step, or why it has none."""
    try:
        return step(*args, **kwargs)
    except (UnavailableError, LimitError) as error:
        return Absent(str(error))


def present(results: Mapping[str, _Result | Absent]) -> dict[str, _Result]:
    """Only the results that exist."""
    return {name: each for name, each in results.items() if not isinstance(each, Absent)}


def by_reason(results: Mapping[str, object]) -> dict[str, list[str]]:
    """The names of the absent results, for each distinct reason."""
    names: dict[str, list[str]] = {}
    for name, each in results.items():
        if isinstance(each, Absent):
            names.setdefault(each.reason, []).append(name)
    return names
