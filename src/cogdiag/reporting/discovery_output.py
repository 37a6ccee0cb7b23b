"""A learnt Q-matrix's folder: the matrix, its certainties, and a report."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from os import PathLike
from pathlib import Path

from cogdiag.checks import takes
from cogdiag.data import replacing_text, write_csv
from cogdiag.display import as_plain
from cogdiag.reporting import page
from cogdiag.reporting.blocks import Block, Plot, Table, Text
from cogdiag.reporting.folder import replacing_files, require_room
from cogdiag.reporting.plots.discovery import q_heatmap
from cogdiag.workflows.discovery.result import FLATTERY, Discovery

_RECORD, _REPORT, Q_FILE, _CERTAINTY = _FILES = (
    "discovery.json",
    "report.html",
    "q.csv",
    "certainty.csv",
)
_ITEMS_PER_FIGURE = 50


def check_folder(folder: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a folder in which the files would replace an input, or somebody else's."""
    require_room(folder, _FILES, _earlier, inputs)


@takes(Discovery, "cogdiag.discover_q")
def write_discovery(discovery: Discovery, folder: str | PathLike[str]) -> Path:
    """Write ``report.html``, ``q.csv``, ``certainty.csv`` and ``discovery.json``.

    Responses without structure get neither CSV file. The comparison on held-out respondents is
    made now, if there is one.

    Parameters
    ----------
    discovery : Discovery
        From `cogdiag.discover_q`.
    folder : path

    Returns
    -------
    Path
        Of the report.
    """
    folder, held_out = Path(folder), discovery.held_out
    has_q = discovery.verdict != "no structure"
    sections = {"The number of attributes": list(_sizes(discovery))}
    if has_q:
        sections = {"The Q-matrix": list(_matrix(discovery))} | sections
    names = _FILES if has_q else (_RECORD, _REPORT)
    with replacing_files(folder, _earlier, record=_RECORD) as new:
        if has_q:
            write_csv(discovery.q, new / Q_FILE)
            write_csv(discovery.certainty.round(3), new / _CERTAINTY)
        record = discovery.to_dict() | {"held_out": as_plain(held_out), "files": names}
        with replacing_text(new / _RECORD) as file:
            json.dump(record, file, indent=1)
        page.write_page(
            new / _REPORT,
            "discovery.html",
            title="A Q-matrix learnt from the responses",
            discovery=discovery,
            flattery=FLATTERY if has_q else None,
            sections=sections,
        )
    return folder / _REPORT


def _earlier(folder: Path) -> list[str]:
    try:
        written = json.loads((folder / _RECORD).read_text("utf-8"))["files"]
        return [name for name in _FILES if name in written]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _matrix(discovery: Discovery) -> Iterator[Block]:
    yield Table(
        None,
        "The attributes. To name one, read its typical items and ask what they share.",
        discovery.attributes.rename(columns={"typical": "typical items"}),
        "Typical items gain much from the attribute and little from others. "
        "Alone counts the items that need no other attribute.",
        {"prevalence": ".0%"},
    )
    items = discovery.items_by_attribute
    size = -(-len(items) // -(-len(items) // _ITEMS_PER_FIGURE))
    note = "A number is how many points the attribute adds to the item's success rate, on average."
    if len(discovery.unsure):
        note += " A question mark is on each entry that is less than 90% certain."
    for begin in range(0, len(items), size):
        caption = "The attributes that each item needs" + (", continued." if begin else ".")
        yield Plot(caption, partial(q_heatmap, discovery, items=items[begin : begin + size]), note)
    for caption, entries in (
        ("Entries that differ from the experts'.", discovery.changes),
        ("Entries that are less than 90% certain: let the content decide.", discovery.unsure),
    ):
        if len(entries):
            yield Table(None, caption, entries.set_index("item"), formats={"certainty": ".0%"})


def _sizes(discovery: Discovery) -> Iterator[Block]:
    table = discovery.models
    yield Table(
        None,
        "The best Q-matrix of each size, beside two simpler accounts. Lower is better.",
        table,
        "The criterion decides: it is -2LL plus charges for the parameters and for the choice of "
        "each item's attributes. A gap under 10 settles nothing. BIC charges more for a parameter.",
        dict.fromkeys(["-2LL", "BIC", "criterion"], ",.1f"),
        [(table[column].idxmin(), column) for column in ("BIC", "criterion")],
    )
    yield from (Text(note, "note") for note in discovery.notes)
