"""Files and frames in, checked responses and Q-matrices out.

Reading has the same steps for a file or a frame, whole or in pieces:

1. `options` holds what the user said, as one `Reading`. What it says is never guessed.
2. `tables` turns the source into a `RawTable`: it decodes text, chooses a sheet, finds the header.
3. `q_input` makes a `QMatrix` of one table: the items' rows, their names, the attributes'
   columns, the entries.
4. `response_input` makes `Responses` of another: a row per respondent, the items' columns, the
   rows that are no respondents, the scores, then ids, weights and groups.

A step that leaves something out adds a note to the table. A step that cannot decide raises an
`InputError` that names the option for it. The headings and labels that the steps know are in
`words`, and what a single cell means is in `cells`.
"""

from cogdiag.data.log import Log
from cogdiag.data.options import Reading
from cogdiag.data.q_input.reading import as_partial_qmatrix, as_qmatrix
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.items import items_of
from cogdiag.data.response_input.reading import as_responses, stream_responses
from cogdiag.data.responses import Responses
from cogdiag.data.tables.files import read_table
from cogdiag.data.writing import (
    refuse_overwrite,
    replacing,
    replacing_csv,
    replacing_text,
    write_csv,
)

__all__ = [
    "Log",
    "QMatrix",
    "Reading",
    "Responses",
    "as_partial_qmatrix",
    "as_qmatrix",
    "as_responses",
    "items_of",
    "read_table",
    "refuse_overwrite",
    "replacing",
    "replacing_csv",
    "replacing_text",
    "stream_responses",
    "write_csv",
]
