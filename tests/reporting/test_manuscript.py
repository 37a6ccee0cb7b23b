"""Tables in APA style, for Word and LaTeX; and the workbook's number formats."""

import re
import shutil
import subprocess

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

import cogdiag as cd
from cogdiag.reporting import analysis_output
from cogdiag.reporting.blocks import Table
from cogdiag.reporting.manuscript.prose import Prose, Span
from cogdiag.reporting.manuscript.references import all_works, with_citations
from cogdiag.reporting.manuscript.tables import LANDSCAPE, apa_tables
from cogdiag.workflows.demo import demo_data

NAMES = {
    "Add fractions": r"\input{x} & 5%",
    "Simplify a fraction": "[a]_b^c~#",
    "Equal ratios": "分数 ł β",
    "Best buy": "p = 0.5. DINO",
}
pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.fixture(scope="module")
def analysis():
    responses, q = demo_data(400)
    q = q[q["Equations"] == 0].drop(columns="Equations").rename(index=NAMES)
    responses = responses.rename(columns=NAMES)[q.index]
    return cd.analyze(responses, q, models=["dina", "dino"], drop=[NAMES["Best buy"]])


@pytest.fixture(scope="module")
def folder(analysis, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    cd.write_analysis(analysis, out, manuscript=True, pages="none", title="A & B")
    return out / "manuscript"


@pytest.fixture(scope="module")
def document(folder):
    return docx.Document(folder / "tables.docx")


@pytest.fixture(scope="module")
def tables(document):
    """Each of Word's tables, by its title."""
    texts = [each.text for each in document.paragraphs]
    titles = [texts[at + 1] for at, text in enumerate(texts) if re.fullmatch(r"Table A?\d+", text)]
    grids = ([[cell.text for cell in row.cells] for row in each.rows] for each in document.tables)
    return {
        title: pd.DataFrame(rows[1:], columns=rows[0]).set_index(rows[0][0])
        for title, rows in zip(titles, grids, strict=True)
    }


def text_of(line):
    return "".join(each.text for each in line)


def test_one_run_has_the_tables_and_figures_of_a_comparison_study(analysis, document, tables):
    """Those of Shafipoor et al. (2021)."""
    assert set(tables) >= {
        "The Largest Residuals of G-DINA Before and After Dropping Items",
        "Relative Fit",
        "Absolute Fit",
        "The Largest Residuals",
        "Proportions of the Profiles Under Each Model",
        "Agreement of Each Model\u2019s Plug-in Classification With That of G-DINA",
        "Accuracy Under Each Model",
        "Wald Tests of Reduced Models Against G-DINA: p-Values",
    }
    assert "Mixed" in tables["Likelihood-Ratio Tests Against G-DINA"].index
    fits = analysis.before_dropping.fit, analysis.fits["G-DINA"]
    shown = tables["Fit of G-DINA Before and After Dropping Items"]["BIC"]
    assert shown.tolist() == [f"{each.bic:,.1f}" for each in fits]
    assert set(tables["The Q-Matrix Before Dropping"].index) >= set(NAMES.values())
    assert len(tables["The Q-Matrix in Use"]) == len(tables["The Q-Matrix Before Dropping"]) - 1
    texts = [each.text for each in document.paragraphs]
    assert sum(text.startswith("Residuals of Item Pairs Under G-DINA") for text in texts) == 2


def test_every_figure_of_the_report_is_a_file_for_print(folder, document):
    count = (folder.parent / "report.html").read_text("utf-8").count("<img ")
    assert len(document.inline_shapes) == len(list(folder.glob("figures/*.pdf"))) == count
    assert Image.open(folder / "figures/figure-1.png").info["dpi"][0] == pytest.approx(300, abs=1)
    assert b"/Type3" not in (folder / "figures/figure-1.pdf").read_bytes()  # journals refuse it


def test_the_references_are_those_that_are_cited(folder, document):
    by_style = {name: [] for name in ("APA Text", "APA Reference")}
    for each in document.paragraphs:
        by_style.get(each.style.name, []).append(each.text)
    method, entries = " ".join(by_style["APA Text"]), by_style["APA Reference"]
    cited = [work for work in all_works() if work.citation in method]
    assert entries == [text_of(work.entry) for work in cited]
    assert {"delatorre2011", "hansen2016", "chen2013", "wang2015", "delatorre2013"} <= {
        work.key for work in cited
    }
    assert "Maris" not in method
    assert f"cogdiag {cd.__version__} " in method
    assert (folder / "references.bib").read_text("utf-8").count("@") == len(entries)


def test_latex_compiles_and_names_stay_text(folder, tmp_path):
    source = (folder / "tables.tex").read_text("utf-8")
    assert r"\textbackslash{}input\{x\} \& 5\%" in source
    if not shutil.which("pdflatex"):
        pytest.skip("there is no pdflatex on the PATH")
    command = [
        "pdflatex",
        "-halt-on-error",
        "-draftmode",
        f"-output-directory={tmp_path}",
        "tables",
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0
    assert b"Overfull" not in done.stdout


def test_a_rerun_spares_what_the_author_has_edited(analysis, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(analysis_output, "write_page", lambda path, *_, **__: path.touch())
    out = shutil.copytree(folder.parent, tmp_path / "out")
    (out / "manuscript/tables.tex").write_text("mine")
    with pytest.raises(cd.CogdiagError, match=r"tables\.tex would be overwritten"):
        cd.write_analysis(analysis, out, manuscript=True)
    cd.write_analysis(analysis, out, pages="none")
    assert [path.name for path in (out / "manuscript").rglob("*.*")] == ["tables.tex"]


def test_the_workbook_rounds_only_what_it_shows(analysis, folder):
    sheet = openpyxl.load_workbook(folder.parent / "tables.xlsx")["absolute_fit"]
    cells = {heading.value: cell for heading, cell, *_ in sheet.columns}
    formats = [cells[name].number_format for name in ("df", "p", "SRMSR")]
    assert formats == ["#,##0", '[<0.001]"<0.001";0.000', "0.000"]
    assert cells["SRMSR"].value == pytest.approx(analysis.fit_indices["SRMSR"].iloc[0], rel=1e-14)


def test_only_what_cannot_exceed_one_drops_its_zero():
    frame = pd.DataFrame(
        {"r": [-0.5, 1, np.nan], "z": [0.5, -0.001, 0.1], "p": [1e-5, 0.04, 1.0]},
        pd.Index(["0.5", "b", "c"], name="item"),
    )
    (table,) = apa_tables(Table(None, "Tests.", frame, marked=[("b", "p")]), "1", Prose([]))
    assert [[text.replace("\xa0", " ") for text, _ in row] for row in table.rows] == [
        ["0.5", "\N{MINUS SIGN}.500", "0.50", "< .001"],
        ["b", "1.000", "0.00", ".040"],
        ["c", "\N{EM DASH}", "0.10", "> .999"],
    ]
    assert table.columns[3].cells[1].style == "bold"
    assert table.columns[3].heading == [Span("p", "italic")]


def test_a_wide_table_is_cut_into_parts_that_fit():
    frame = pd.DataFrame(np.zeros((2, 40)), columns=[f"skill {k}" for k in range(40)])
    parts = apa_tables(Table(None, "Wide.", frame.rename_axis("item")), "1", Prose(frame.columns))
    assert [text_of(each.heading) for part in parts for each in part.columns[1:]] == list(frame)
    assert all(sum(each.width for each in part.columns) <= LANDSCAPE for part in parts)


def test_prose_leaves_names_alone():
    prose = Prose([name := NAMES["Best buy"], "lexical"])
    title, rest = prose.title_and_rest(f"Fit of lexical and {name} by group: the end. And more.")
    assert (text_of(title), rest) == (f"Fit of lexical and {name} by Group: The End", "And more.")
    assert text_of(prose.note("At 0.05 in 0.1.0. See tables/a.csv now. End.")) == (
        "At .05 in 0.1.0. End."
    )
    (text,), works = with_citations([f"Without {name}, G-DINA and G-DINA (PVAF)."], prose)
    assert text == (
        f"Without {name}, G-DINA (de la Torre, 2011) and G-DINA (PVAF; de la Torre & Chiu, 2016)."
    )
    assert len(works) == 2
