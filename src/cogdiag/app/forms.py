"""Fields that stand for the library's keywords, and what was entered in them."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from starlette.datastructures import FormData

from cogdiag.errors import InputError
from cogdiag.interface import Option, comma_separated, option

Kind = Literal["text", "list", "count", "share", "switch", "one", "several"]
ON = "on"


@dataclass(frozen=True)
class Field:
    """One control of a page.

    Attributes
    ----------
    name
        The library's keyword, which is also the command's flag.
    kind
        A "list" is typed with commas; "one" and "several" are chosen.
    choices
        A label for each value. Those that depend on the files come from the screen.
    default
        What the field starts with.
    """

    name: str
    label: str
    kind: Kind = "text"
    _: KW_ONLY
    hint: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    default: str = ""


class Form:
    """What was entered in some fields, as it was typed."""

    def __init__(self, *groups: Iterable[Field]) -> None:
        self.fields = {each.name: each for group in groups for each in group}
        self._entered = {name: [each.default] for name, each in self.fields.items()}

    def __getitem__(self, name: str) -> str:
        return next(iter(self.values(name)), "")

    def __setitem__(self, name: str, text: str) -> None:
        self._entered[name] = [text]

    def values(self, name: str) -> list[str]:
        """All that a field holds."""
        return [text for text in self._entered[name] if text.strip()]

    @property
    def changed(self) -> list[str]:
        """The names of the fields that differ from their defaults."""
        return [name for name, each in self.fields.items() if self[name] != each.default]

    def take(self, posted: FormData) -> None:
        """Note what a page sent. It lists the fields that it showed, as empty ones send nothing."""
        for name in self.fields.keys() & posted.getlist("shown"):
            self._entered[str(name)] = [str(text) for text in posted.getlist(str(name))]

    def follow(self, advice: Option) -> None:
        """Enter what a message advises."""
        kind, value = self.fields[advice.name].kind, advice.value
        if isinstance(value, bool):
            value = ON if value else ""
        text = ",".join(value) if isinstance(value, list) else str(value)
        if kind == "several":
            self._entered[advice.name] = value if isinstance(value, list) else comma_separated(text)
        elif kind == "list":
            listed = comma_separated(self[advice.name])
            more = [part for part in comma_separated(text) if part not in listed]
            self[advice.name] = ", ".join([*self.values(advice.name), *more])
        else:
            self[advice.name] = text

    def keywords(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """The values that were given, as the library takes them."""
        values = {name: self._value(self.fields[name]) for name in names or self.fields}
        return {name: value for name, value in values.items() if value is not None}

    def snapshot(self) -> dict[str, list[str]]:
        """A value that is equal as long as the entries are."""
        return {name: self.values(name) for name in self.fields}

    def _value(self, field: Field) -> Any:
        text = self[field.name].strip()
        if field.kind == "switch":
            return None if text == field.default else bool(text)
        if not text:
            return None
        if field.kind == "several":
            return self.values(field.name)
        if field.kind in _NUMBERS:
            return _number(field, text)
        return text


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(text)
    return int(text)


def _share(text: str) -> float:
    value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    if not -1 <= value <= 1:
        raise ValueError(text)
    return value


_NUMBERS = {"count": (_count, "a whole number"), "share": (_share, "a share, such as 0.8 or 80%")}


def _number(field: Field, text: str) -> float:
    read, expected = _NUMBERS[field.kind]
    try:
        return read(text)
    except ValueError:
        raise InputError(f"{option(field.name)} takes {expected}; not '{text}'.") from None
