"""Files and frames in, checked responses and Q-matrices out."""

from cogdiag.data.options import READING_KEYWORDS, Reading
from cogdiag.data.q_input.reading import as_qmatrix
from cogdiag.data.qmatrix import QMatrix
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
    "READING_KEYWORDS",
    "QMatrix",
    "Reading",
    "Responses",
    "as_qmatrix",
    "as_responses",
    "read_table",
    "refuse_overwrite",
    "replacing",
    "replacing_csv",
    "replacing_text",
    "stream_responses",
    "write_csv",
]
