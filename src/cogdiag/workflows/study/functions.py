"""Users' own functions in a study: how a design names them, and how they travel and are called.

A design's settings hold only a function's name and fingerprint, so opening a study's folder never
runs code. The function itself goes to the workers by value, as it was when the design was read.
"""

import io
import json
import pickle
import random
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache, partial
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import cloudpickle
import numpy as np

from cogdiag.data.names import suggestion
from cogdiag.errors import CogdiagError, InputError
from cogdiag.workflows.study.fingerprints import Fingerprint, is_own

Reference = Mapping[str, Any]  # {"function": its name, "fingerprint": its parts}
Packed = Mapping[str, bytes]  # by `key_of` their references
_CACHED = type(cache(print))


class Role(NamedTuple):
    """What a function can ask for by name. The first few it may also call anything."""

    title: str
    leading: tuple[str, ...]
    offered: tuple[str, ...]


_OF_DATA = ("responses", "q", "truth", "settings", "seed")
ESTIMATOR = Role("An estimator", ("responses", "q"), _OF_DATA)
MEASURE = Role("A measure", ("fit",), ("fit", "mastery", "estimate", *_OF_DATA))


def is_function(given: object) -> bool:
    """Whether a design, as the user wrote it, means a function here."""
    return callable(given) or (isinstance(given, str) and ".py:" in given)


def is_reference(setting: object) -> TypeGuard[Reference]:
    """Whether a checked design has a function here."""
    return isinstance(setting, Mapping) and setting.keys() == {"function", "fingerprint"}


def key_of(reference: Reference) -> str:
    """What tells one function from another."""
    return json.dumps(reference, sort_keys=True)


def name_of(given: Any) -> str:
    """A function's own name."""
    if isinstance(given, str):
        return given.rpartition(":")[2]
    if isinstance(given, partial):
        return name_of(given.func)
    return getattr(given, "__name__", type(given).__name__)


def label_of(given: Any) -> str:
    """The same, with the plain keywords that `functools.partial` gave it."""
    keywords = given.keywords.items() if isinstance(given, partial) else ()
    plain = [f"{k}={v!r}" for k, v in keywords if isinstance(v, str | int | float | tuple | None)]
    return f"{name_of(given)}({', '.join(plain)})" if plain else name_of(given)


class Collection:
    """The functions of a design, as it is read."""

    def __init__(self, folder: Path) -> None:
        self.packed: dict[str, bytes] = {}
        self.folder, self._files = folder, dict[Path, dict[str, Any]]()

    def add(self, given: Any, role: Role) -> Reference:
        """Check a function, or "FILE.py:NAME", and keep it."""
        with ExitStack() as stack:
            function = self._from_file(given, stack) if isinstance(given, str) else given
            wanted(function, role)
            try:
                fingerprint = Fingerprint(function)
                content = _by_value(function, fingerprint, stack)
            except Exception as error:  # objects refuse to be pickled in their own ways
                raise InputError(
                    f"{name_of(given)} uses something that cannot be sent to a worker ({error}). "
                    "Create or open that inside the function."
                ) from None
        reference = {"function": label_of(given), "fingerprint": fingerprint.parts}
        self.packed[key_of(reference)] = content
        return reference

    def _from_file(self, given: str, stack: ExitStack) -> Callable[..., Any]:
        file, _, name = given.rpartition(":")
        path = (self.folder / Path(file).expanduser()).resolve()
        sys.path.insert(0, str(path.parent))  # as for a script, which may import its neighbours
        stack.callback(sys.path.remove, str(path.parent))
        if path not in self._files:
            try:
                self._files[path] = runpy.run_path(str(path), run_name="__study__")
            except Exception as error:
                raise InputError(f"Cannot run {file}: {type(error).__name__}: {error}") from error
        known = {key: each for key, each in self._files[path].items() if callable(each)}
        if name not in known:
            raise InputError(f"{file} has no function {name!r}. {suggestion(name, list(known))}")
        return known[name]


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _CACHED) and is_own(value.__module__):  # else it would go by name
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: Mapping[str, Any]) -> Callable[..., Any]:
    return lru_cache(**parameters)(function)


def _by_value(function: Callable[..., Any], fingerprint: Fingerprint, stack: ExitStack) -> bytes:
    for module in fingerprint.modules:
        if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
    _Pickler(content := io.BytesIO()).dump(function)
    return content.getvalue()


def wanted(function: Callable[..., Any], role: Role) -> dict[str, tuple[str, ...]]:
    """What each parameter without a default is to get; only ``*arguments`` can get several."""
    found: dict[str, tuple[str, ...]] = {}
    try:
        parameters = signature(function).parameters
    except ValueError:  # as some compiled functions do not say
        raise InputError(f"Call {name_of(function)} from a function of your own.") from None
    for at, (name, parameter) in enumerate(parameters.items()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            found[name] = role.leading[at:]
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD:
            if name not in role.offered and at >= len(role.leading):
                raise InputError(
                    f"{name_of(function)} has a parameter {name!r} without a default. "
                    f"{role.title} can ask for {', '.join(role.offered)}."
                )
            found[name] = (name if name in role.offered else role.leading[at],)
    return found


class Function:
    """A user's function, on a worker."""

    def __init__(self, reference: Reference, packed: Packed, role: Role) -> None:
        self.name = reference["function"]
        try:
            self._function = pickle.loads(packed[key_of(reference)])
        except ImportError as error:
            raise self._lacks(error) from error
        self._wanted = wanted(self._function, role)

    def asks_for(self, name: str) -> bool:
        """Whether it takes this argument."""
        return any(name in each for each in self._wanted.values())

    def __call__(self, offer: Callable[[str], Any]) -> Any:
        """Call it with what it asks for. Unseeded randomness follows the replication's seed."""
        bound = signature(self._function).bind_partial()
        for name, asked in self._wanted.items():
            values = tuple(map(offer, asked))
            takes_several = bound.signature.parameters[name].kind is Parameter.VAR_POSITIONAL
            bound.arguments[name] = values if takes_several else values[0]
        try:
            with _seeded(offer("seed")):
                return self._function(*bound.args, **bound.kwargs)
        except ImportError as error:
            raise self._lacks(error) from error

    def _lacks(self, error: ImportError) -> "SetupError":
        return SetupError(
            f"{self.name} cannot run on a worker: {error}. Install that wherever the study runs, "
            "and run it again into the same folder."
        )


class SetupError(CogdiagError):
    """A fault of the machine and not of the method, which must not be kept as a failure."""


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002


def references(settings: Mapping[str, Any]) -> list[Reference]:
    """The functions among some settings, in an order that does not depend on the user's."""
    measures = settings.get("measures", {})
    given = [settings.get("estimator"), *(measures[name] for name in sorted(measures))]
    return [each for each in given if is_reference(each)]
