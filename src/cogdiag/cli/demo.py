"""`cogdiag demo`"""

from pathlib import Path

import cogdiag as cd
from cogdiag.cli.options import Folder


def demo(*, output: Folder = Path("cogdiag-demo")) -> None:
    """Analyze a simulated mathematics test, and write its report."""
    from cogdiag.data import write_csv
    from cogdiag.reporting.analysis_output import check_folder
    from cogdiag.reporting.folder import if_all_present, replacing_files
    from cogdiag.workflows.demo import DESCRIPTION, TITLE, demo_data

    check_folder(output, [])
    names = "simulated-responses.csv", "simulated-q.csv"
    with replacing_files(output, if_all_present(*names)) as new:
        for table, name in zip(demo_data(), names, strict=True):
            write_csv(table, new / name)
    inputs = [output / name for name in names]
    analysis = cd.analyze(*inputs)
    print(f"{TITLE}\n{DESCRIPTION}\n\n{analysis}")
    report = cd.write_analysis(analysis, output, title=TITLE, description=DESCRIPTION)
    print(f"\nThe inputs are {inputs[0]} and {inputs[1]}\nThe report is {report}")
