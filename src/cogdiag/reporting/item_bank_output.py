"""The folders of assembled forms, and of a simulated adaptive test."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cogdiag.checks import takes
from cogdiag.data import replacing_text, write_csv
from cogdiag.reporting import page
from cogdiag.reporting.blocks import Plot, Table
from cogdiag.reporting.folder import if_all_present, replacing_files, require_room
from cogdiag.reporting.plots.adaptive import accuracy_by_length, exposure
from cogdiag.workflows.item_bank.assembly_result import Assembly
from cogdiag.workflows.item_bank.blueprint import needs_by_item
from cogdiag.workflows.item_bank.simulation_result import AdaptiveSimulation

_REPORT, FORMS_FILE = "report.html", "forms.csv"
# Each has the report, the record, and then its tables.
ASSEMBLY_FILES = (_REPORT, "assembly.json", FORMS_FILE)
ADAPTIVE_FILES = (_REPORT, "adaptive.json", "by_length.csv", "exposure.csv", "respondents.csv")
_MOST_EXPOSED = 10


def check_folder(folder: Path, files: Sequence[str], inputs: Iterable[Path | None]) -> None:
    """Refuse a folder in which the files would replace an input, or somebody else's."""
    require_room(folder, files, if_all_present(*files), inputs)


@takes(Assembly, "cogdiag.assemble")
def write_assembly(assembly: Assembly, folder: str | PathLike[str]) -> Path:
    """Write ``report.html``, ``forms.csv`` and ``assembly.json``.

    Parameters
    ----------
    assembly : Assembly
        From `cogdiag.assemble`.
    folder : path

    Returns
    -------
    Path
        Of the report.
    """
    q = assembly.calibration.model.q
    needs = {
        item: ", ".join(name for name, needed in zip(q.attributes, row, strict=True) if needed)
        for item, row in zip(q.items, needs_by_item(q), strict=True)
    }
    rows = [(n, item, needs[item]) for n, form in enumerate(assembly.forms, 1) for item in form]
    forms = pd.DataFrame(rows, columns=["form", "item", "attributes"]).set_index("item")
    accuracy = Table(
        None,
        "The share of respondents whose most probable profile is right, whole and by attribute.",
        assembly.table,
        "From respondents simulated with the calibration. It holds for people like those on whom "
        "the bank was calibrated, if the model fits.",
        dict.fromkeys(assembly.table, ".1%"),
    )
    contents = [Table(None, "The number of items on each attribute.", assembly.counts)]
    if len(assembly.constraints):
        contents.append(Table(None, "The items under each constraint.", assembly.constraints))
    items = [
        Table(None, f"Form {number}.", own.drop(columns="form"))
        for number, own in forms.groupby("form")
    ]
    return _write(
        assembly,
        Path(folder),
        ASSEMBLY_FILES,
        [forms],
        title="Forms from an item bank",
        subtitle=f"{len(q.items)} items · {len(q.attributes)} attributes",
        findings=[assembly.headline],
        sections={"Accuracy": [accuracy], "Contents": contents, "Items": items},
    )


@takes(AdaptiveSimulation, "cogdiag.simulate_adaptive")
def write_adaptive(simulation: AdaptiveSimulation, folder: str | PathLike[str]) -> Path:
    """Write ``report.html``, ``adaptive.json``, and its three tables as CSV files.

    Parameters
    ----------
    simulation : AdaptiveSimulation
        From `cogdiag.simulate_adaptive`.
    folder : path

    Returns
    -------
    Path
        Of the report.
    """
    by_length, shares = simulation.by_length, simulation.exposure
    percent = dict.fromkeys([*by_length, "exposure"], ".1%")
    accuracy: list[Plot | Table] = [
        Plot(
            "How the test would do if everyone stopped after so many items.",
            partial(accuracy_by_length, simulation),
            "The certainty is the probability that the test gives to the most probable profile.",
        )
    ]
    if (attributes := simulation.attributes) is not None:
        caption = "The share who are classified rightly on each attribute."
        accuracy.append(Table(None, caption, attributes.to_frame(), formats=percent))
    most_exposed = shares.nlargest(_MOST_EXPOSED).to_frame()
    exposed = [
        Plot("The share of respondents who get each item.", partial(exposure, simulation)),
        Table(None, "The most exposed items.", most_exposed, formats=percent),
    ]
    respondents = simulation.respondents
    respondents = respondents.rename_axis(respondents.index.name or "row")
    return _write(
        simulation,
        Path(folder),
        ADAPTIVE_FILES,
        [by_length.round(4), shares.to_frame().round(4), respondents.round(4)],
        title="A trial of an adaptive test",
        subtitle=simulation.headline,
        findings=simulation.findings,
        sections={"Accuracy": accuracy, "Exposure": exposed},
    )


def _write(
    result: Assembly | AdaptiveSimulation,
    folder: Path,
    files: Sequence[str],
    tables: Sequence[pd.DataFrame],
    **context: Any,
) -> Path:
    report, record, *names = files
    with replacing_files(folder, if_all_present(*files)) as new:
        for name, table in zip(names, tables, strict=True):
            write_csv(table, new / name)
        with replacing_text(new / record) as file:
            json.dump(result.to_dict(), file, indent=1)
        page.write_page(new / report, "findings.html", notes=result.notes, **context)
    return folder / report
