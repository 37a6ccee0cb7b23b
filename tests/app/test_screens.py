"""The screens without a browser: files as people keep them, and what reaches the library."""

import io
import json
import shlex
from dataclasses import fields

import numpy as np
import openpyxl
import pytest
import typer
from starlette.datastructures import FormData, UploadFile

import cogdiag as cd
from cogdiag.app.bundle import Bundle
from cogdiag.app.drawing import draw
from cogdiag.app.grid import Grid, Skill
from cogdiag.app.tabs import Tab
from cogdiag.app.workbooks import blank_workbook
from cogdiag.cli.app import app
from cogdiag.data import as_qmatrix, as_responses
from cogdiag.data.descriptions import Description, as_descriptions
from cogdiag.interface import Option, as_flag, wording

READING = {each.name for each in fields(cd.Reading)}


@pytest.fixture
def tab(tmp_path):
    tab = Tab(tmp_path)
    with wording(tab.workspace.wording):
        yield tab
    tab.workspace.close(30)


def add(tab, *files, screen="files"):
    """Upload paths, or pairs of a name and its text."""
    pairs = [
        (f[0], f[1].encode()) if isinstance(f, tuple) else (f.name, f.read_bytes()) for f in files
    ]
    sent = [("upload", UploadFile(io.BytesIO(content), filename=name)) for name, content in pairs]
    return tab.screens[screen].post(FormData(sent))


def act(tab, screen, action):
    return tab.screens[screen].post(FormData(action=action))


def as_the_command_reads(tab, folder):
    responses, q, keywords = tab.screens["files"].draft.inputs(Bundle(folder))
    reading = cd.Reading(**{name: keywords[name] for name in keywords.keys() & READING})
    q = as_qmatrix(q, graded=keywords.get("graded"), reading=reading)
    return as_responses(responses, q, reading=reading), q, keywords


@pytest.mark.parametrize(
    ("uploads", "advice"),
    [
        ("range-ids.parquet q-notes-first.xlsx", {}),
        ("q-header-1-2.csv missing-first.dat", {"missing": "-99"}),
        ("sheet-per-class.xlsx q-two-forms.xlsx", {"q_sheet": "form A", "sheet": "5A,5B"}),
        ("ones-and-blanks.csv | q-total.csv", {"blanks": "wrong"}),
        ("key.csv q.csv scanner.csv", {"missing": "BLANK"}),
        ("q-footnote.xlsx | long-occasions.csv", {}),
        ("gradebook.xlsx", {"missing": "abs"}),
        ("gradebook.xlsx | missing-first.dat", {"missing": "-99"}),
        ("q-skill-codes.csv records.csv", {}),
        ("warehouse.csv", {}),
        ("log.json", {}),
        ("windows-1252.csv q-skill-names.csv", {}),
        ("shares.csv q.csv | points.csv", {"recode": "3=1"}),
        ("q.csv | packed.dat", {}),
    ],
)
def test_untidy_files_are_told_apart_and_settled_by_buttons(tab, shared, uploads, advice, tmp_path):
    for batch in uploads.split("|"):
        add(tab, *(shared / "inputs" / name for name in batch.split()))
    for option in advice.items():
        action, page = f"follow:{json.dumps(option)}", draw(tab.screens["files"], {})
        assert action.replace('"', "&#34;") in page and str(tmp_path) not in page
        act(tab, "files", action)
    assert act(tab, "files", "next:") == "skills"
    draft = tab.screens["files"].draft
    every_skill = dict.fromkeys(draft.grid.names, 1)
    for state in "as read", "edited":
        if state == "edited":
            draft.grid = draft.grid.with_row(draft.items().row_labels[1], every_skill)
        assert draft.can_undo == (state == "edited")
        responses, q, _ = as_the_command_reads(tab, tmp_path / state)
        assert np.array_equal(q.entries, draft.qmatrix().entries)
        clean = as_responses(shared / "inputs/responses.csv", as_qmatrix(shared / "inputs/q.csv"))
        assert responses.answered.sum() == 60
        assert sorted((responses.scores == 1).sum(axis=0)) == sorted(clean.scores.sum(axis=0))


@pytest.mark.parametrize("name", ["graded", "levels", "strategies"])
def test_other_kinds_of_q_matrix_survive_being_saved(tab, shared, name, tmp_path):
    folder = shared / "data" / name
    add(tab, folder / "q.csv", folder / "responses.csv")
    assert 'id="problem' not in draw(tab.screens["skills"], {})
    draft = tab.screens["files"].draft
    original = as_qmatrix(folder / "q.csv")
    draft.grid = draft.grid.leaving_out(["i1"])
    for row in [label for label in original.row_labels if label.split(":")[0] == "i1"]:
        draft.grid = draft.grid.with_row(row, dict.fromkeys(original.attributes, 0))
    _, q, keywords = as_the_command_reads(tab, tmp_path / "job")
    assert q.as_table().equals(original.drop("i1").as_table()) and "drop" not in keywords


@pytest.mark.parametrize(
    "names",
    [("+ and -", "=1+1"), ("{=A1}", "a, b"), ("1", "2"), ("Points", "step"), ("text", "Questions")],
)
def test_skills_keep_their_names_and_descriptions(tab, names, tmp_path):
    add(tab, ("r.csv", "id,01,b:c,-d\nann,1,0,1\nbo,0,1,0"))
    draft, words = tab.screens["files"].draft, Description("- count on", "=practise")
    needs = {"01": 1, "-d": 1}, {"b:c": 1, "-d": 1}
    draft.grid = Grid(tuple(Skill(*each, words) for each in zip(names, needs, strict=True)))
    _, q, _ = as_the_command_reads(tab, tmp_path / "job")
    assert q.to_frame().equals(draft.qmatrix().to_frame()) and q.attributes == names
    described = Bundle(tmp_path / "other").keep_table(draft.grid.descriptions(), "words")
    assert as_descriptions(described, q) == dict.fromkeys(names, words)


def test_the_template_may_come_back_with_only_its_answers(tab, tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(blank_workbook()))
    for name, score in ("Ann", 1), ("Bo", 0):
        book["Answers"].append([name, *[score] * 12])
    book.save(tmp_path / "marks.xlsx")
    add(tab, tmp_path / "marks.xlsx")
    assert "2 pupils and 12 questions" in draw(tab.screens["files"], {})


def test_an_item_without_answers_can_be_left_out(tab, tmp_path):
    add(tab, ("r.csv", "id,a,b,c\nann,1,0,1\nbo,0,1,0"), ("q.csv", "item,s\na,1\nb,1\nc,1\nd,1"))
    assert "no column for" in act(tab, "skills", "run").text
    draft = tab.screens["files"].draft
    draft.grid = draft.grid.leaving_out(["d"])
    _, q, keywords = as_the_command_reads(tab, tmp_path / "job")
    assert q.items == ("a", "b", "c") and "drop" not in keywords


def test_edits_outlast_another_file_and_a_corrected_one(tab):
    answers, skills = ("r.csv", "id,a,b,c\nann,1,0,1\nbo,0,1,0"), ("q.csv", "item,s\na,1\nb,1\nc,0")
    add(tab, answers, skills)
    draft = tab.screens["files"].draft
    draft.grid = edited = draft.grid.with_row("c", {"s": 1})
    add(tab, ("other.csv", "item,t\na,1\nb,1\nc,1"))
    assert draft.grid.names == ["t"]
    add(tab, ("r.csv", answers[1] + "\ncy,1,1,0"), skills)
    assert draft.grid == edited and draft.responses().n_rows == 3


def test_downloaded_inputs_bring_the_edits_back(tab, tmp_path):
    act(tab, "files", "demo:class")
    draft = tab.screens["files"].draft
    edited = draft.grid.with_row("Mixing paint", {"Decimals": 0})
    draft.grid = edited = edited.describing({"Ratios": Description("Other words.")})
    draft.inputs(bundle := Bundle(tmp_path / "job"))
    bundle.keep_table(edited.descriptions(), "descriptions")
    files = sorted((bundle.folder / "inputs").iterdir())
    for order in files, files[::-1]:
        add(later := Tab(tmp_path), *order)
        assert later.screens["files"].draft.grid == edited


def test_a_failed_run_is_explained_and_costs_no_earlier_result(tab, monkeypatch):
    def run(analyze):
        monkeypatch.setattr("cogdiag.app.analyzing.analyze", analyze)
        assert act(tab, "skills", "run") == "results"
        tab.workspace.attempts["results"].latest.wait(300)
        return draw(tab.screens["results"], {})

    act(tab, "files", "demo:class")
    run(lambda *files, **_: cd.analyze(*files, models="dina", plug_in=True))
    page = run(lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in page and "Download everything" in page
    assert tab.workspace.attempts["results"].result.bundle.archive.exists()
    assert len(list(tab.workspace.folder.glob("*/inputs"))) == 1


def test_covariates_are_never_run_as_a_formula(tab, tmp_path):
    add(tab, ("r.csv", "id,x,a,b,c\nann,3,1,0,1\nbo,5,0,1,0"))
    draft, code = (
        tab.screens["files"].draft,
        f"I(x + len(open({str(tmp_path / 'ran')!r}, 'w').name))",
    )
    draft.answers.form["covariates"] = code
    assert "Unknown covariate" in draw(tab.screens["files"], {})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("screen", "command"), [("skills", "analyze"), ("score", "score"), ("plan", "plan")]
)
def test_every_field_is_a_flag_of_its_command(tab, screen, command):
    parameters = typer.main.get_command(app).commands[command].params
    flags = {flag for each in parameters for flag in (*each.opts, *each.secondary_opts)}
    offered = {
        name: each for form, _ in tab.screens[screen].forms() for name, each in form.fields.items()
    }
    for name in offered.keys() - {"attributes", "doubtful", "n_items", "n_attributes"}:
        changed = not offered[name].default if offered[name].kind == "switch" else "x"
        assert shlex.split(as_flag(Option(name, changed)))[0] in flags
