"""Rows that are no respondents, and the ids of those that are."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from cogdiag.data.cells import is_blank, is_numeric, label, meaning, number, texts
from cogdiag.data.names import is_sentence, listing, plain
from cogdiag.data.options import Reading, option
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.matching import Match
from cogdiag.data.response_input.scores import Coding
from cogdiag.data.responses import MISSING
from cogdiag.data.tables.table import Table
from cogdiag.errors import InputError

_KEY = r"(answer ?|scoring )?key|(correct|right) (answer|option)s?|answers|l[öo]sung(en)?|clave"
_MARKS = "(mark|point|score)s?"
_SUMMARY = (
    rf"((class|item|question|grand|overall) )?(average|avg|mean|median|totals?|sum)( {_MARKS})?"
    rf"|(max\.?|min\.?|minimum|highest|lowest|full|top|possible)( possible)?( {_MARKS})?"
    rf"|(total )?(marks|points|max|total)( (possible|available))?|out of"
    r"|maximum( \w+)?|maximal(e punkt\w+)?|m[aá]xim[ao]"
    r"|(%|percent|n|number|total) (correct|right)|facility|difficulty|p.value|sd|std\.? ?dev"
    r"|standard deviation|mittelwert|durchschnitt|summe|gesamt|(max\.? )?punkt(e|zahl)"
    r"|moyenne|barème|promedio|m[eé]dia"
)
_NO_RESPONDENT = rf"(?i)^\s*({_KEY}|{_SUMMARY})\s*(\(.*\)|%)?[:.]?\s*$".replace(" ", "[ \xa0\n_]")
_ALSO_NAMES = re.compile(r"m[aá]x(im[ao])?|min|key|sd|sum|media|marks|top|full")
_R_ROUNDED = r"\d(\.\d+)?e\+(0[5-9]|1[0-4])"  # R writes 100000 as 1e+05


def without_skipped(table: Table, reading: Reading) -> Table:
    """The table without the rows that ``skip_rows`` names; in stacked sheets, on each sheet."""
    if not reading.skipped:
        return table
    lines = [int(line.split()[0]) for line in table.row_numbers] if table.stacked else None
    rows = np.flatnonzero(np.isin(lines or table.row_numbers, reading.skipped))
    return table.leave_out({row: table.first_label(row) for row in rows.tolist()}, "as asked")


def respondents(
    table: Table, match: Match, q: QMatrix, coding: Coding, *, first: bool
) -> tuple[Table, Coding]:
    """A piece without its key, summaries and footnotes, and the coding with that key."""
    if table.cell_lines:  # a long table has none
        return table, coding
    labelled, unkeyed = _labelled_rows(table, match), not coding.key
    keys = [row for row, name in labelled.items() if re.match(_KEY, plain(name).replace("_", " "))]
    if keys and unkeyed:  # namesakes are told by their scores, so the first key comes before them
        coding = _with_key(table, keys[0], match, q, coding)
    others = _without_namesakes(labelled, table, match, q, coding)
    if keys and unkeyed and keys[0] not in others:
        coding = replace(coding, key={})
    for row in others.keys() & keys:
        coding = _with_key(table, row, match, q, coding)
    if unkeyed and coding.key:
        table = table.noting(f"{table.origin}: the answer key was taken from a row of its own.")
    if first and table.from_text and match.id is not None and 0 not in others and table.n_rows > 2:
        perfect = min(_scores(table, 0, match, q, coding)) > 0
        if perfect and not table.cell(0, match.id) and table.cell(1, match.id):
            others[0] = "full marks, and no id"
        elif perfect and coding.key and not others:
            table = table.noting(
                f"{table.place(0, id_column=match.id)} equals the key, and counts as a respondent. "
                f"If it is none, give {option('skip_rows')}."
            )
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


def _without_namesakes(
    labelled: dict[int, str], table: Table, match: Match, q: QMatrix, coding: Coding
) -> dict[int, str]:
    """Max and Key are people if they have a respondent's answers, or stand among the others."""
    doubtful = [r for r, x in labelled.items() if x != "KEY" and _ALSO_NAMES.fullmatch(plain(x))]
    kept = dict(labelled)
    for row in doubtful:
        scores = _scores(table, row, match, q, coding)
        lowest = plain(kept[row]) == "min"
        if (scores != {0}) if lowest else not scores.isdisjoint({0, MISSING}):
            del kept[row]
    among = [
        row
        for row in doubtful
        if not all(above in kept for above in range(row))
        and not all(below in kept for below in range(row, table.n_rows))
    ]
    return {row: name for row, name in kept.items() if row not in among}


def _scores(table: Table, row: int, match: Match, q: QMatrix, coding: Coding) -> set[int]:
    return {
        coding.score(table.cell(row, column), item, int(q.max_scores[item]))
        for item, column in enumerate(match.items)
        if column is not None
    }


def _with_key(table: Table, row: int, match: Match, q: QMatrix, coding: Coding) -> Coding:
    """A row of right answers is the key, and must agree with one that is known already."""
    cells = ["" if column is None else table.cell(row, column) for column in match.items]
    key = {item: meaning(cell) for item, cell in enumerate(cells) if not is_blank(cell)}
    for item, right in key.items():
        if coding.key.get(item, right) != right:
            raise InputError(
                f"{table.place(row)} gives '{cells[item]}' as the key of '{q.items[item]}', but "
                f"the other key has '{label(coding.key[item]).upper()}'. Correct one, or leave "
                f"the row out with {option('skip_rows')}."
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


def id_notes(ids: pd.Index, reading: Reading) -> tuple[list[str], str | None]:
    """Notes on rows without an id, and a caution if ids repeat and there are no clusters."""
    blank = np.asarray(ids == "")
    notes = [f"{blank.sum():,} of the rows have no id."] if blank.any() else []
    ids = ids[~blank] if notes else ids
    if (count := ids.nunique(dropna=False)) == len(ids):
        return notes, None
    commonest = ids.value_counts(dropna=False).head(1)
    repeats = (
        f"Ids repeat: {len(ids):,} rows have only {count:,} different ids ('{commonest.index[0]}' "
        f"has {commonest.iloc[0]:,} rows), and each row counts as a respondent."
    )
    if reading.clusters is not None:
        return [*notes, repeats], None
    return notes, (
        f"{repeats} If they are occasions or attempts, keep one per person, or name the id "
        f"column in {option('clusters')} so that standard errors allow for them."
    )
