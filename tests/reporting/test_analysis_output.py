import base64
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib import rcParams, style
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.reporting import analysis_output
from cogdiag.reporting import page as pages
from cogdiag.workflows.analysis import Absent
from cogdiag.workflows.demo import demo_data

AWKWARD = {"Add fractions": "<b>", "Mixing paint": "$x$", "Best buy": "=1+1", "Half of x": "分数"}


@pytest.fixture(scope="module")
def analysis():
    responses, q = demo_data(600)
    responses.index = [f"{number:03}" for number in range(600)]
    q = q.rename(index=AWKWARD, columns={"Ratios": r"$\bad{$", "Equations": "<i>"})
    groups = ["<u>", "$g$"] * 300
    return cd.analyze(responses.rename(columns=AWKWARD), q, models="dina", groups=groups)


@pytest.fixture(scope="module")
def written(analysis, tmp_path_factory):
    return cd.write_analysis(analysis, tmp_path_factory.mktemp("out"), title="<s>").parent


@pytest.fixture
def folder(written, tmp_path):
    """A copy of the results, to spoil."""
    return shutil.copytree(written, tmp_path / "out")


@pytest.fixture
def no_page(monkeypatch):
    """Spare the time that the plots take."""
    monkeypatch.setattr(analysis_output, "write_page", lambda path, *_, **__: path.touch())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def run(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments])


def test_the_files_hold_the_results(analysis, written):
    results = json.loads((written / "results.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert results["chosen"] == analysis.chosen
    assert results["fits"]["DINA"]["loglik"] == analysis.fits["DINA"].loglik
    assert [row["BIC"] for row in results["tables"]["model_comparison"]] == [
        *analysis.comparison["BIC"]
    ]
    assert results["tables"]["person_fit"] is None
    assert results["baselines"] == analysis.baselines.to_dict()
    assert {path.stem for path in (written / "tables").iterdir()} == set(results["tables"])
    mastery = pd.read_csv(written / "mastery.csv", index_col=0, converters={0: str})
    scored = cd.load(written / "model.json").evaluate(analysis.fit.responses).mastery
    np.testing.assert_allclose(mastery[scored.columns], scored, atol=1e-9)
    assert (written / "mastery.csv").read_text("utf-8").splitlines()[8].strip('"').startswith("007")


def test_names_stay_text_in_spreadsheets(written):
    book = openpyxl.load_workbook(written / "tables.xlsx")
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    assert set(AWKWARD.values()) <= {cell.value for cell in book["items"]["A"]}
    assert book["mastery"]["A9"].value == "007"
    assert "'=1+1" in pd.read_csv(written / "tables/items.csv")["item"].tolist()


def test_names_stay_text_in_plots(written):
    images = re.findall('base64,([^"]+)', (written / "report.html").read_text("utf-8"))
    texts = [set(ElementTree.fromstring(base64.b64decode(each)).itertext()) for each in images]
    # The heat map, DIF and the items' probabilities name every item.
    assert sum(set(AWKWARD.values()) <= each for each in texts) >= 2
    assert {r"$\bad{$", "<i>", "group $g$", *AWKWARD.values()} <= set().union(*texts)


def test_the_report_opens_offline_in_a_browser(written, chromium):
    from playwright.sync_api import sync_playwright

    address, requests, complaints = (written / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)
        assert page.inner_text("h1") == "<s>"
        assert page.locator("h2").first.inner_text() == "Findings"
        assert set(AWKWARD.values()) <= set(page.locator("td").all_inner_texts())
        assert page.locator("b, i, u, s, script").count() == 0
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 6
        assert all(widths)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not complaints


def test_an_absent_result_gives_its_reason(analysis, tmp_path):
    gone = Absent("Too <large>.")
    each = dict.fromkeys(analysis.fits, gone)
    single = "q_check item_selection baselines higher_order"
    by_model = "absolute_fit residuals accuracy lr_tests agreement"
    bare = replace(
        analysis,
        statistics={name: result and gone for name, result in analysis.statistics.items()},
        **dict.fromkeys(single.split(), gone),
        **dict.fromkeys(by_model.split(), each),
    )
    report = cd.write_analysis(bare, tmp_path).read_text("utf-8")
    assert report.count("not available. Too &lt;large&gt;.") == 15
    assert len(json.loads((tmp_path / "results.json").read_text("utf-8"))["unavailable"]) == 15


def test_a_rerun_removes_only_our_stale_tables(analysis, folder, no_page):
    for name in ("notes.txt", "tables/mine.csv"):
        (folder / name).write_text("mine")
    read = (folder / "tables/dif_effects.csv",)
    cd.write_analysis(
        replace(analysis, statistics=analysis.statistics | {"dif": None}, inputs=read), folder
    )
    assert not (folder / "tables/dif.csv").exists()
    assert read[0].exists()
    assert (folder / "notes.txt").read_text() == (folder / "tables/mine.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["report.html", "model.json", "results.json", "tables/items.csv"])
def test_a_file_that_no_analysis_wrote_is_not_replaced(analysis, tmp_path, name, no_page):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(cd.CogdiagError, match="not from an earlier run"):
        cd.write_analysis(analysis, tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "words"), [("report.html", "not from an earlier run"), ("study.json", "holds a study")]
)
def test_the_command_refuses_the_folder_before_it_reads(folder, name, words):
    (folder / name).write_text("mine")
    before = contents(folder)
    result = run("analyze", "absent.csv", "q.csv", "-o", folder)
    assert (result.exit_code, words in result.output) == (2, True)
    assert contents(folder) == before


def test_the_users_matplotlib_settings_change_no_report(analysis, written, tmp_path):
    with style.context(["dark_background", {"text.usetex": True, "font.size": 30}]):
        report = cd.write_analysis(analysis, tmp_path, title="<s>")
        assert rcParams["text.usetex"]
    assert report.read_bytes() == (written / "report.html").read_bytes()


def test_a_failure_leaves_everything_as_it_was(analysis, folder, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(analysis_output, "write_csv", fail)
    before = contents(folder)
    for target in (folder, folder / "new" / "deeper"):
        with pytest.raises(cd.CogdiagError, match="No space left"):
            cd.write_analysis(analysis, target)
    assert contents(folder) == before


def test_a_locked_file_undoes_the_files_already_moved(analysis, folder, monkeypatch, no_page):
    move = Path.replace

    def move_unless_locked(source, target):
        if source == folder / "tables.xlsx":
            raise PermissionError(13, "Permission denied", str(source))
        return move(source, target)

    monkeypatch.setattr(Path, "replace", move_unless_locked)
    before = contents(folder)
    with pytest.raises(cd.CogdiagError, match=r"tables\.xlsx"):
        cd.write_analysis(analysis, folder)
    assert contents(folder) == before


def test_no_input_is_overwritten(analysis, folder, no_page):
    before = contents(folder)
    with pytest.raises(cd.CogdiagError, match="would overwrite the input"):
        cd.write_analysis(replace(analysis, inputs=(folder / "tables/q_suggested.csv",)), folder)
    result = run("analyze", folder / "mastery.csv", folder / "tables/q_matrix.csv", "-o", folder)
    assert result.exit_code == 2
    assert "would overwrite the input" in result.output
    assert contents(folder) == before


def test_the_demo_and_then_its_suggestion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("demo")
    assert result.exit_code == 0
    assert "simulated" in (tmp_path / "cogdiag-demo/report.html").read_text("utf-8")
    assert "Mixing paint (remove Decimals)" in result.output
    monkeypatch.setattr(pages, "figure", lambda *_, **__: "")  # the demo has drawn them
    inputs = "cogdiag-demo/simulated-responses.csv", "cogdiag-demo/tables/q_suggested.csv"
    options = ["--models", "dina", "--drop", "Best buy", "--lock", "Taxi fare=Ratios,Map scale"]
    result = run("analyze", *inputs, "-o", "again", *options, "--model", "dina,Sale price=acdm")
    assert result.exit_code == 0
    assert "Mixing paint" not in result.output
    results = json.loads((tmp_path / "again/results.json").read_text("utf-8"))
    assert (results["chosen"], results["dropped"]) == ("Your mix", ["Best buy"])
    assert [row["items"] for row in results["tables"]["dropping"]] == ["all 24", "the 23 kept"]


def test_options_are_set_as_code_and_names_are_not():
    assert pages._with_options("Try --drop <b>") == "Try <code>--drop</code> &lt;b&gt;"


@pytest.mark.parametrize(
    ("sentence", "code"),
    [
        ("Try --estimator bayes.", "--estimator bayes"),
        ("Try estimator='bayes'.", "estimator=&#39;bayes&#39;"),
        ("At these estimates: drop=['a b', 'c']", "drop=[&#39;a b&#39;, &#39;c&#39;]"),
        ("Consider --structure higher-order, or not.", "--structure higher-order"),
        ("At these estimates: --drop item1,item2", "--drop item1,item2"),
        ("At these estimates: --drop 'Best buy,<b>'", "--drop &#39;Best buy,&lt;b&gt;&#39;"),
        ("See if another --seed changes the results.", "--seed"),
    ],
)
def test_a_value_is_set_as_code_with_its_option(sentence, code):
    assert f"<code>{code}</code>" in pages._with_options(sentence)
