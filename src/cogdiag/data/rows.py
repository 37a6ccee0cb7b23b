"""Rows that are no respondents, and the ids of those that are."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from cogdiag.data.cells import is_blank, is_numeric, label, meaning, number, texts
from cogdiag.data.matching import Match
from cogdiag.data.names import is_sentence, listing, plain
from cogdiag.data.options import Reading, option
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.scores import INVALID, Coding
from cogdiag.data.table import Table
from cogdiag.errors import InputError

_KEY = r"(answer ?|scoring )?key|(correct|right) (answer|option)s?|answers|l[öo]sung(en)?|clave"
_SUMMARY = (
    r"(class |item |grand |overall )?(average|avg|mean|median|totals?|sum)"
    r"( (score|mark|correct)s?)?"
    r"|(max|min)(imum|\.)?( (possible )?(mark|point|score)s?| possible)?|maxima|out of"
    r"|(marks|points) (possible|available)|possible (marks|points)|full marks"
    r"|(%|percent|n|number) (correct|right)|facility|difficulty|p.value|sd|std\.? ?dev"
    r"|mittelwert|durchschnitt|summe|gesamt|moyenne|promedio|media|max\.? punkt(e|zahl)"
)
_NO_RESPONDENT = rf"(?i)^\s*({_KEY}|{_SUMMARY})\s*(\(.*\)|%)?[:.]?\s*$"
_ALSO_NAMES = {"max", "min", "key", "sd", "sum", "media"}
_R_ROUNDED = r"\d(\.\d+)?e\+(0[5-9]|1[0-4])"  # R writes 100000 as 1e+05


def without_skipped(table: Table, reading: Reading) -> Table:
    """The table without the rows that ``skip_rows`` names; in stacked sheets, on each sheet."""
    if not reading.skipped:
        return table
    lines = [int(line.split()[0]) for line in table.row_numbers] if table.stacked else None
    rows = np.flatnonzero(np.isin(lines or table.row_numbers, reading.skipped))
    return table.leave_out({row: table.first_label(row) for row in rows.tolist()}, "as asked")


def respondents(table: Table, match: Match, q: QMatrix, coding: Coding) -> tuple[Table, Coding]:
    """The table without its key, summaries and footnotes, and the coding with that key."""
    if table.cell_lines:  # a long table has none
        return table, coding
    others = {}
    for row, name in _labelled_rows(table, match).items():
        cells = ["" if column is None else table.cell(row, column) for column in match.items]
        if plain(name) in _ALSO_NAMES and _is_respondent(name, cells, q, coding):
            continue
        if re.match(_KEY, name, re.IGNORECASE):
            unkeyed, coding = not coding.key, _with_key(cells, table.place(row), q, coding)
            if unkeyed and coding.key:
                table = table.noting(f"{table.place(row)} was used as the answer key.")
        others[row] = name
    table = table.leave_out(others, "as no respondents")
    return table.leave_out(_footnotes(table, match), "below the table"), coding


def _labelled_rows(table: Table, match: Match) -> dict[int, str]:
    """Rows with a label such as Average in place of an id, or beside an empty id."""
    import pyarrow.compute as pc

    spare = [c for c in range(min(len(table.columns), 3)) if c not in match.items and c != match.id]
    columns = spare if match.id is None else [match.id, *spare]
    found: dict[int, str] = {}
    for column in columns:
        if not pd.api.types.is_string_dtype(table.columns[column].dtype):
            continue
        cells = table.columns[column]
        names = pa.array(cells if isinstance(cells.dtype, pd.StringDtype) else texts(cells))
        pattern = _NO_RESPONDENT
        if column == match.id and table.header and table.header[column]:  # the header once more
            pattern += f"|^(?-i:{re.escape(table.header[column])})$"
        rows = pc.indices_nonzero(pc.match_substring_regex(names, pattern)).to_pylist()
        if column != match.id and match.id is not None:
            rows = [row for row in rows[:1000] if not table.cell(row, match.id)]
        elif column != match.id and len({table.cell(row, column) for row in rows[:50]}) < len(rows):
            rows = []  # a column in which "average" describes many respondents
        found |= {row: table.cell(row, column) for row in rows}
    if match.id is None and table.index is not None and table.index.inferred_type == "string":
        rows = np.flatnonzero(table.index.str.match(_NO_RESPONDENT, na=False)).tolist()
        found |= {row: table.index[row] for row in rows}
    return found


def _is_respondent(name: str, cells: Sequence[str], q: QMatrix, coding: Coding) -> bool:
    """Whether Max or Key is a person: their answers are valid, and not what the word says."""
    tops = q.max_scores.tolist()
    scores = {coding.score(cell, item, tops[item]) for item, cell in enumerate(cells) if cell}
    if INVALID in scores or name == "KEY":
        return False
    if plain(name) == "min":
        return scores != {0}
    return 0 in scores or not scores


def _with_key(cells: Sequence[str], place: str, q: QMatrix, coding: Coding) -> Coding:
    """A row of right answers is the key, and must agree with one that is known already."""
    key = {item: meaning(cell) for item, cell in enumerate(cells) if not is_blank(cell)}
    for item, right in key.items():
        if coding.key.get(item, right) != right:
            raise InputError(
                f"{place} gives '{cells[item]}' as the key of '{q.items[item]}', but the other key "
                f"has '{label(coding.key[item]).upper()}'. Correct one, or leave the row out with "
                f"{option('skip_rows')}."
            )
    if coding.key or set(key.values()) <= {1.0}:
        return coding
    return replace(coding, key=key)


def _footnotes(table: Table, match: Match) -> dict[int, str]:
    """Sentences at the end, in rows without a response."""
    found = {}
    for row in range(table.n_rows - 1, 0, -1) if table.from_text else ():
        cells = [table.cell(row, column) for column in match.items if column is not None]
        answered = any(len(cell) == 1 or (cell and number(cell) is not None) for cell in cells)
        if answered or not is_sentence(table.first_label(row)):
            break
        found[row] = table.first_label(row)
    return found


def empty_row_notes(table: Table, match: Match, reading: Reading) -> list[str]:
    """Without ids, an empty row may have been a respondent, and later rows move up."""
    if match.id is not None or not table.empty_lines:
        return []
    rows = listing(table.empty_lines, 20).replace("'", "")
    if reading.blanks == "wrong" and (left := set(table.empty_lines) - set(reading.skipped)):
        raise InputError(
            f"{table.origin} has no ids, so the empty row {min(left)} may be a respondent with "
            f"every answer wrong. If so, write a 0 in it; if not, give {option('skip_rows')}. "
            f"The empty rows are {rows}."
        )
    return [f"{table.origin}: left out as empty: row {rows}."]


def read_ids(table: Table, column: int, name: str) -> pd.Index:
    """A column of ids as text."""
    ids = texts(table.columns[column], name)
    if is_numeric(table.columns[column]) or not ids.str.contains("e+", regex=False).any():
        return ids
    rounded = ids.str.fullmatch(_R_ROUNDED)
    spelt = ids.to_numpy(object, copy=True)
    spelt[rounded] = [label(float(text)) for text in spelt[rounded]]
    return pd.Index(spelt, dtype=ids.dtype, name=name)


def id_notes(ids: pd.Index) -> tuple[list[str], str | None]:
    """Notes on rows without an id, and a caution if ids repeat."""
    blank = np.asarray(ids == "")
    notes = [f"{blank.sum():,} of the rows have no id."] if blank.any() else []
    ids = ids[~blank] if notes else ids
    if (count := ids.nunique(dropna=False)) == len(ids):
        return notes, None
    commonest = ids.value_counts(dropna=False).head(1)
    return notes, (
        f"Ids repeat: {len(ids):,} rows have only {count:,} different ids ('{commonest.index[0]}' "
        f"has {commonest.iloc[0]:,} rows), and each row counts as a respondent. If they are "
        "occasions or attempts, keep one per person, or name the id column in "
        f"{option('clusters')} so that standard errors allow for them."
    )
