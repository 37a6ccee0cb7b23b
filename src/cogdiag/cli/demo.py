"""`cogdiag demo`"""

from pathlib import Path

import cogdiag as cd
from cogdiag.cli.options import Folder


def demo(*, output: Folder = Path("cogdiag-demo")) -> None:
    """Analyze a simulated mathematics test, and write its report."""
    from cogdiag.data import write_csv
    from cogdiag.reporting.analysis_output import check_folder
    from cogdiag.workflows.demo import DESCRIPTION, TITLE, demo_data

    check_folder(output, [])
    inputs = output / "simulated-responses.csv", output / "simulated-q.csv"
    for table, path in zip(demo_data(), inputs, strict=True):
        write_csv(table, path)
    analysis = cd.analyze(*inputs)
    print(f"{TITLE}\n{DESCRIPTION}\n\n{analysis}")
    report = cd.write_analysis(analysis, output, title=TITLE, description=DESCRIPTION)
    print(f"\nThe inputs are {inputs[0]} and {inputs[1]}\nThe report is {report}")
