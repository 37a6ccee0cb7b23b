"""Q-matrices with a row for each coded option of an item, or for each of its strategies."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.data.cells import is_blank, labels_of, meaning
from cogdiag.data.names import listing, plain
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.tables.table import RawTable
from cogdiag.data.vectors import KEY_MARK, Vectors
from cogdiag.data.words import OPTION_HEADING, STRATEGY_HEADING
from cogdiag.errors import InputError
from cogdiag.interface import option

_HEADINGS = {"option": OPTION_HEADING, "strategy": STRATEGY_HEADING}
_GUESSED_KEY = "Several options need as much as any other on"


class Variant(NamedTuple):
    """What a row stands for within its item."""

    step: int = 1
    option: str = ""
    strategy: str = ""


class Merged(NamedTuple):
    """A Q-matrix's rows, once each item's options or strategies have become one."""

    rows: list[int]  # those that are left
    entries: Ints
    options: dict[str, Vectors]
    strategies: dict[str, Vectors]
    notes: tuple[str, ...]


def read_variants(
    table: RawTable, columns: list[int], names: list[str] | None, steps: list[int] | None
) -> tuple[list[Variant], list[int]]:
    """Each row's step, option and strategy, and the columns that are left."""
    variants = [*map(Variant, steps)] if steps else [Variant()] * table.n_rows
    found = {
        kind: (
            column,
            ["" if is_blank(text) else text for text in labels_of(table.columns[column])],
        )
        for kind, heading in _HEADINGS.items()
        for column in table.headed(heading)[:1]
        if column in columns and names
    }
    places = list(zip(map(plain, names), variants, strict=True)) if names and found else []
    for kind, (column, labels) in found.items():
        # An attribute may have such a name, and so may a column of keys; neither parts an item.
        parts_items = len(set(zip(places, labels, strict=True))) > len(set(places))
        if parts_items or any(text.endswith(KEY_MARK) for text in labels):
            variants = [
                each._replace(**{kind: text})  # type: ignore[arg-type]
                for each, text in zip(variants, labels, strict=True)
            ]
            columns = [other for other in columns if other != column]
    return variants, columns


def merge_variants(names: list[str], variants: list[Variant], entries: Ints, origin: str) -> Merged:
    """Give an item with options or strategies one row, which needs all that any of them does."""
    if not any(each.option or each.strategy for each in variants):
        return Merged(list(range(len(names))), entries, {}, {}, ())
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        rows_of.setdefault(plain(name), []).append(row)
    kept, merged, options, strategies, doubtful = [], entries.copy(), {}, {}, []
    for rows in rows_of.values():
        name, own = names[rows[0]], [variants[row] for row in rows]
        where, vectors = f"{origin}: item '{name}'", tuple(map(tuple, entries[rows].tolist()))
        if any(each.option for each in own):
            labels = _labels([each.option for each in own], "option", where)
            options[name] = _options(labels, vectors, where)
            sizes = [sum(vector) for vector in vectors]
            if sizes.count(max(sizes)) > 1 and not any(map(_is_marked, labels)):
                doubtful.append(name)
        elif len({each.strategy for each in own}) > 1:
            labels = _labels([each.strategy for each in own], "strategy", where)
            strategies[name] = _strategies(labels, vectors, where)
        else:
            kept += rows
            continue
        if any(each.step > 1 for each in own):
            raise InputError(f"{where} has steps, so it cannot have options or strategies too.")
        kept.append(rows[0])
        merged[rows[0]] = entries[rows].max(axis=0)
    kept.sort()
    return Merged(kept, merged[kept], options, strategies, tuple(_key_notes(doubtful)))


def with_keys(q: QMatrix, key: Mapping[int, str | float]) -> QMatrix:
    """The Q-matrix with the right options that an answer key gives, by the items' positions."""
    options, keyed = dict(q.options), {q.items[item]: right for item, right in key.items()}
    for name in keyed.keys() & options.keys():
        coded = [meaning(label) for label in options[name].coded]
        if keyed[name] not in coded:
            raise InputError(
                f"The key of item '{name}' is none of the options that the Q-matrix codes, "
                f"{listing(options[name].coded)}. Give it a row with the attributes that it needs."
            )
        options[name] = options[name].with_key(coded.index(keyed[name]))
    settled = keyed.keys() >= options.keys()
    notes = (note for note in q.notes if not (settled and note.startswith(_GUESSED_KEY)))
    return replace(q, options=options, notes=tuple(notes))


def _is_marked(label: str) -> bool:
    return label.endswith(KEY_MARK)


def _bare(label: str) -> str:
    return label.removesuffix(KEY_MARK).strip()


def _labels(labels: list[str], kind: str, where: str) -> list[str]:
    if "" in labels:
        raise InputError(f"{where} has a row that names no {kind}. Name it, or remove the row.")
    if len({meaning(_bare(label)) for label in labels}) < len(labels):
        raise InputError(f"{where} has two rows for one {kind}, among {listing(labels)}.")
    return labels


def _options(labels: list[str], vectors: tuple[tuple[int, ...], ...], where: str) -> Vectors:
    marked = [at for at, label in enumerate(labels) if _is_marked(label)]
    if len(marked) > 1:
        raise InputError(f"{where} has {len(marked)} options marked {KEY_MARK}; mark only its key.")
    key = marked[0] if marked else int(np.argmax([sum(vector) for vector in vectors]))
    if not any(vectors[key]):
        raise InputError(f"{where} has a key that needs no attribute. Give it one.")
    return Vectors(tuple(map(_bare, labels)), vectors).with_key(key)


def _strategies(labels: list[str], vectors: tuple[tuple[int, ...], ...], where: str) -> Vectors:
    if not all(map(any, vectors)):
        raise InputError(f"{where} has a strategy that needs no attribute. Give it one.")
    if len(set(vectors)) < len(vectors):
        raise InputError(f"{where} has two strategies that need the same. Remove one.")
    if any(len(set(column) - {0}) > 1 for column in zip(*vectors, strict=True)):
        raise InputError(
            f"{where} has strategies that need different levels of an attribute. Give them one "
            "level, or make each level an attribute."
        )
    return Vectors(tuple(labels), vectors)


def _key_notes(doubtful: list[str]) -> Iterator[str]:
    if doubtful:
        yield (
            f"{_GUESSED_KEY} {listing(doubtful)}, so the first was taken as the key. To choose it, "
            f"write it as B{KEY_MARK} in the Q-matrix, or give {option('key')}."
        )
