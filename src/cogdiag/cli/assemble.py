"""`cogdiag assemble`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.blueprint import BankFile, Constraints
from cogdiag.cli.options import AsJson, Folder, Seed
from cogdiag.cli.terminal import show


def assemble(
    model: BankFile,
    *,
    length: Annotated[int | None, typer.Option(help="The number of items in a form.")] = None,
    accuracy: Annotated[
        float | None, typer.Option(help="Or: the share of whole profiles to get right.")
    ] = None,
    forms: Annotated[int, typer.Option(help="The number of parallel forms.")] = 1,
    output: Folder = Path("cogdiag-forms"),
    seed: Seed = 0,
    as_json: AsJson = False,
    constraints: Constraints,
) -> None:
    """Choose a bank's most accurate form of a length, or the shortest with an accuracy."""
    from cogdiag.reporting.item_bank_output import ASSEMBLY_FILES, FORMS_FILE, check_folder

    check_folder(output, ASSEMBLY_FILES, [model, constraints.content])
    found = cd.assemble(
        cd.load(model), length, accuracy=accuracy, forms=forms, seed=seed, **constraints.keywords
    )
    show(found, as_json)
    report = cd.write_assembly(found, output)
    if not as_json:
        print(f"\nThe report is {report}\nThe items are in {output / FORMS_FILE}")
