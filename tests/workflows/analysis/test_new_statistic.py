"""The example of docs/architecture.md: a new statistic is one file and one line."""

import json
from dataclasses import dataclass

import openpyxl
import pandas as pd
import pytest
from samples import Q, dina

import cogdiag as cd
from cogdiag.display import Exported, Result, ShownTable
from cogdiag.errors import UnavailableError
from cogdiag.workflows.analysis.statistics import STATISTICS, Statistic


@dataclass(frozen=True, repr=False)
class Undecided(Result):
    table: pd.DataFrame
    overall: float

    def _parts(self):
        yield f"{self.overall:.0%} of the mastery probabilities lie between 0.2 and 0.8."
        yield ShownTable(self.table, "Undecided respondents", key="attributes")
        yield Exported("overall")


def undecided(fit):
    mastery = fit.mastery.dropna()
    shares = ((mastery > 0.2) & (mastery < 0.8)).mean()
    return Undecided(shares.rename_axis("attribute").to_frame("share"), shares.mean())


@dataclass(frozen=True, repr=False)
class Personal(Result):
    table: pd.DataFrame

    def _parts(self):
        yield ShownTable(self.table, key="rows")


def refuse(run):
    raise UnavailableError("Too few.")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    usual = list(STATISTICS)
    STATISTICS.append(Statistic("undecided", lambda run: undecided(run.chosen), "Undecided"))
    STATISTICS.append(Statistic("refused", refuse, "Refused"))
    STATISTICS.append(Statistic("idle", lambda run: None, "Idle"))
    STATISTICS.append(
        Statistic(
            "own",
            lambda run: Personal(run.chosen.mastery),
            "Mastery",
            findings=lambda result: ["Found."],
            advice=lambda result: ["Look."],
        )
    )
    data = dina(n=200).rename(index="pupil-{}".format)
    options = {"models": "dina", "starts": 1, "plug_in": True, "weights": [1.5] * 200}
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("cogdiag.reporting.page.figure", lambda *_, **__: "")  # spares the time
            analysis = cd.analyze(data, Q, missing=[9], hierarchy=iter([]), **options)
            folder = cd.write_analysis(analysis, tmp_path_factory.mktemp("out")).parent
    finally:
        STATISTICS[:] = usual
    return analysis, folder, json.loads((folder / "results.json").read_text("utf-8"))


def test_it_reaches_the_analysis_the_report_the_tables_and_the_json(written):
    analysis, folder, results = written
    result = analysis.statistics["undecided"]
    assert 0 < result.overall == undecided(analysis.fit).overall
    page = (folder / "report.html").read_text("utf-8")
    assert page.index("<h2>Undecided") < page.index("lie between") < page.index("<h2>Methods")
    table = pd.read_csv(folder / "tables/undecided_attributes.csv", index_col=0)
    pd.testing.assert_frame_equal(table, result.table)
    assert "undecided_attributes" in openpyxl.load_workbook(folder / "tables.xlsx").sheetnames
    assert results["statistics"]["undecided"] == {"overall": result.overall}
    assert results["tables"]["undecided_attributes"] == result.to_dict()["attributes"]


def test_it_may_be_absent_not_apply_or_add_sentences(written):
    _, folder, results = written
    assert results["unavailable"]["Refused"] == "Too few."
    assert "Idle" not in (folder / "report.html").read_text("utf-8")
    assert "Found." in results["findings"]
    assert results["advice"][-1] == "Look."


def test_the_json_has_the_options_and_nothing_on_single_respondents(written):
    _, folder, results = written
    assert "pupil-7" in (folder / "tables/own_rows.csv").read_text("utf-8")
    assert "pupil-7" not in json.dumps(results)
    expected = {"weights": "(given)", "missing": [9], "monotone": True, "starts": 1, "cutoff": 0.5}
    assert expected.items() <= results["settings"].items()
