"""A table with a row for each response that is to be predicted."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.data.cells import labels_of
from cogdiag.data.names import listing
from cogdiag.data.options import Reading
from cogdiag.data.qmatrix import QMatrix
from cogdiag.data.response_input.ids import read_ids
from cogdiag.data.response_input.long import id_column, item_column
from cogdiag.data.response_input.matching import item_positions
from cogdiag.data.response_input.rows import without_skipped
from cogdiag.data.tables.table import RawTable
from cogdiag.data.words import RESPONSE_HEADING, SCORE_HEADING
from cogdiag.errors import InputError
from cogdiag.interface import option


class Wanted(NamedTuple):
    """Who is to answer which item, row by row."""

    ids: pd.Index  # the distinct ones
    persons: Ints  # positions among the ids
    items: Ints  # positions in the Q-matrix
    index: pd.Index  # a frame's own, else the rows' positions

    def as_table(self, q: QMatrix) -> pd.DataFrame:
        """The item of each row, by its id."""
        return pd.DataFrame({"item": pd.Index(q.items)[self.items]}, self.ids[self.persons])


def read_wanted(table: RawTable, q: QMatrix, reading: Reading) -> Wanted | None:
    """The rows of a table with a column of items; None if it has a row per respondent."""
    table = without_skipped(table.with_index_if_named(reading.named_columns.values()), reading)
    if (item := item_column(table, q)) is None:
        return None
    if reading.occasion is not None:
        raise InputError(
            f"A wanted response is predicted as of the person's latest occasion, so leave out "
            f"{option('occasion')}. For every occasion, predict without a table."
        )
    person = id_column(table, reading, [item, *table.headed(SCORE_HEADING, RESPONSE_HEADING)])
    table.require_values([person, item])
    persons, first_rows = table.number_rows(person, fold=False)
    items, item_rows = table.number_rows(item, fold=True)
    names = labels_of(table.columns[item][item_rows])
    positions = item_positions(q, names)
    if len(unknown := np.flatnonzero(positions < 0)):
        raise InputError(
            f"{table.place(item_rows[unknown[0]], item)}: the Q-matrix has no item "
            f"{listing(names[at] for at in unknown)}. Remove those rows, or add the items to the "
            "Q-matrix and fit again."
        )
    index = pd.RangeIndex(table.n_rows) if table.index is None else table.index
    return Wanted(read_ids(table.take(first_rows), person), persons, positions[items], index)
