"""What a user's function depends on, as digests that another process would find again.

Comments, docstrings, the file's name and the place in it do not count. The user's other functions,
classes and values count if the function can reach them; installed libraries count by name.
"""

import dis
import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property, partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

_PYTHON = "the version of Python"  # which has its own instructions
_BOOKKEEPING = {"__module__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}


def is_own(module: str | None) -> bool:
    """Whether code of this module is the user's: a script, a notebook or a file beside them."""
    package = (module or "").partition(".")[0]
    if package == "cogdiag" or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return package == "__main__" or not file or _is_own_file(file)


def _is_own_file(file: str) -> bool:
    return file.endswith(".py") and not {"site-packages", "dist-packages"} & set(Path(file).parts)


class Fingerprint:
    """A walk through all that a function reaches.

    Attributes
    ----------
    parts : dict
        A digest for its code, and for each name that it uses, so that a change can be named.
    modules : set
        The user's imported modules among them, which a worker may not have.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.modules: set[ModuleType] = set()
        self._open: list[int] = []
        self._known: dict[int, tuple[object, str]] = {}  # the object, so that its id stays its own
        is_plain = isinstance(function, FunctionType) and is_own(_home(function))
        parts = self._of_function(function) if is_plain else {"its code or values": function}
        self.parts = {name: self._digest(each) for name, each in parts.items()}
        self.parts[_PYTHON] = f"{sys.version_info.major}.{sys.version_info.minor}"

    def _digest(self, value: Any) -> str:
        if value is None or isinstance(value, str | bytes | int | float | complex):
            text = repr(value)
        elif id(value) in self._open:
            return "itself"
        elif id(value) in self._known:
            return self._known[id(value)][1]
        else:
            self._open.append(id(value))
            digests = [self._digest(each) for each in self._content(value)]
            self._open.pop()
            text = repr(sorted(digests) if isinstance(value, set | frozenset) else digests)
        digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
        if isinstance(value, FunctionType | type):
            self._known[id(value)] = value, digest
        return digest

    def _content(self, value: Any) -> Any:
        match value:
            case list() | tuple() | set() | frozenset():
                return value
            case Mapping():
                return value.items()
            case np.ndarray() if not value.dtype.hasobject:
                return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()
            case pd.DataFrame() | pd.Series() | pd.Index():
                return [pd.DataFrame(value).to_csv()]
            case CodeType():
                return _instructions(value)
            case ModuleType():
                self._note(value.__name__)
                return [value.__name__]
            case FunctionType() if is_own(_home(value)):
                return self._of_function(value).items()
            case FunctionType():  # a library's, which may wrap the user's
                inner = _closure(value) if "<locals>" in value.__qualname__ else {}
                return value.__qualname__, getattr(value, "__wrapped__", None), inner
            case type() if is_own(value.__module__):
                self._note(value.__module__)
                members = {key: each for key, each in vars(value).items() if _counts(key, each)}
                return value.__bases__, members
            case type():
                return [value.__qualname__]
        return self._of_object(value)

    def _of_function(self, function: Any) -> dict[str, Any]:
        self._note(_home(function))
        code, known = function.__code__, function.__globals__
        steps = list(_every_instruction(code))
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = {name: known[name] for name in sorted(read) if name in known} | _closure(function)
        for label, module in (waiting := list(used.items())):
            # Of the user's own module, the members that the code can name.
            if isinstance(module, ModuleType) and is_own(module.__name__):
                members = {f"{label}.{n}": vars(module)[n] for n in names if n in vars(module)}
                waiting += [pair for pair in members.items() if label.count(".") < 3]
                used |= members
        for name in sorted({step.argval for step in steps if step.opname == "IMPORT_NAME"}):
            if text := _own_source(name):
                used[f"{name}.py"] = text
        defaults = function.__defaults__, function.__kwdefaults__
        return {"its code": code, "its defaults": defaults, **used}

    def _of_object(self, value: Any) -> Any:
        for wrapped in ("__wrapped__", "__func__"):  # cached, compiled and bound functions
            if hasattr(type(value), wrapped) or wrapped in getattr(value, "__dict__", ()):
                return getattr(value, wrapped), getattr(value, "__self__", None)
        match value:
            case BuiltinFunctionType() | np.ufunc():
                return [value.__name__]
            case partial():
                return value.func, value.args, value.keywords
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
        if is_dataclass(value) and not is_own(type(value).__module__):  # not what it has cached
            return type(value), *(getattr(value, each.name) for each in fields(value))
        try:
            reduced = value.__reduce_ex__(4)
        except TypeError:  # such as a lock or an open file, whose state is no setting
            return [type(value)]
        if isinstance(reduced, str):
            return [reduced]
        return [list(each) if isinstance(each, Iterator) else each for each in reduced]

    def _note(self, name: str | None) -> None:
        if name != "__main__" and name in sys.modules and is_own(name):
            self.modules.add(sys.modules[name])


def _home(function: Any) -> str | None:
    """Not `__module__`, which a decorator copies from the function that it wraps."""
    return function.__globals__.get("__name__")


def _counts(name: str, member: object) -> bool:
    return name not in _BOOKKEEPING and (callable(member) or not name.startswith("__"))


def _closure(function: Any) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    return found


def _instructions(code: CodeType) -> list[Any]:
    """With constants by value, since a docstring shifts their numbers."""
    n_arguments = code.co_argcount + code.co_kwonlyargcount
    steps = []
    for step in dis.get_instructions(code):
        value = code.co_consts[step.arg] if step.opcode in dis.hasconst else step.argval  # type: ignore[index]
        steps.append((step.opname, value))
    return [code.co_varnames[:n_arguments], code.co_exceptiontable, steps]


def _every_instruction(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _every_instruction(inner)


def _own_source(name: str) -> bytes:
    """The user's module that a function imports as it runs, without importing it here."""
    spec, path = None, None
    for part in name.split(".") if is_own(name) else ():
        if not (spec := PathFinder.find_spec(part, path)):
            return b""
        path = list(spec.submodule_search_locations or ())
    file = spec and spec.origin
    return Path(file).read_bytes() if file and _is_own_file(file) else b""
