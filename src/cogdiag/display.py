"""Tables as text and as plain values."""

from typing import Any

import pandas as pd


def as_text(table: pd.DataFrame, most_rows: int | None = None) -> str:
    """A table for a terminal, without its index and without a column of reasons that has none."""
    if "reason" in table and not table["reason"].ne("").any():
        table = table.drop(columns="reason")
    return table.to_string(
        index=False, float_format="{:.4f}".format, na_rep="-", max_rows=most_rows
    )


def as_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """A table for JSON, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
