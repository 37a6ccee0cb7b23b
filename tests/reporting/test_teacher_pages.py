"""The class page, the pupils' pages and the teacher's descriptions."""

import html
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import class_pages
import numpy as np
import pandas as pd
import pytest
from persons import READ, repeated_test
from persons import Q as REPEATED_Q
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.data import as_qmatrix
from cogdiag.data.descriptions import as_descriptions
from cogdiag.reporting import class_page
from cogdiag.reporting import page as pages
from cogdiag.reporting.class_needs import class_needs
from cogdiag.reporting.feedback import pupil_html
from cogdiag.reporting.page_options import PageOptions
from cogdiag.reporting.pupils import Pupils

Q = pd.DataFrame(
    {"Add": [1] * 4 + [0] * 4 + [1], "Carry <b>": [0] * 4 + [1] * 5}, index=list("abcdefghi")
).rename_axis("item")
CHANCES = {item: {"0": 0.1, "1": 0.9} for item in "abcdefgh"}
CHANCES["i"] = {"00": 0.1, "10": 0.1, "01": 0.1, "11": 0.9}
KNOWN = cd.Calibration.from_probabilities(Q, CHANCES, dict.fromkeys(["00", "10", "01", "11"], 0.25))
BOTH, ADD, NEITHER = [1] * 9, [1] * 4 + [0] * 5, [0] * 9
ANSWERS = {"Ana <i>": BOTH, "Ben": NEITHER, "Cem": NEITHER, "Dee": [np.nan] * 9}
ANSWERS |= {f"P{number}": ADD for number in range(7)}
CLASS = pd.DataFrame(ANSWERS, Q.index).T.rename_axis(index="name", columns=None)
WORDS = pd.DataFrame(
    {"Skill": list(Q), "Description": ["Sums, to ten", "Tens <u>"], "Next step": ["Page 3", "=4"]}
)
pytestmark = pytest.mark.usefixtures("short_chains")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pages, "figure", lambda *_, **__: "")
    KNOWN.save("model.json")


def run(*arguments):
    return CliRunner().invoke(app, list(arguments))


def words(page):
    page = page.read_text("utf-8") if isinstance(page, Path) else page
    return html.unescape(" ".join(re.sub("<[^>]+>", " ", page.partition("<body>")[2]).split()))


def class_words(fit):
    cd.write_class_page(fit, "class.html")
    return words(Path("class.html"))


def test_a_class_is_not_warned_of_misfit_that_chance_explains():
    q = cd.random_q(20, 4)
    marks = cd.simulate(q, 52, "dina", guess=0.15, slip=0.1, seed=1).responses
    marks = marks.assign(form=np.repeat(["7A", "7B"], 26)).drop(marks.index[4])
    analysis = cd.analyze(marks, q, groups="form", models=["gdina", "dina"])
    assert 0.01 < analysis.absolute_fit["G-DINA"].p < 0.05
    assert "fits badly" not in " ".join(analysis.findings)


def test_the_class_page_says_what_to_teach_and_to_whom():
    cd.write_class_page(KNOWN.evaluate(CLASS), path := Path("class.html"), descriptions=WORDS)
    said = words(path)
    assert "Reteach to the class: Carry <b>." in said
    assert "Group for Add (2 pupils): Ben; Cem" in said
    assert "Group for Carry" not in said
    assert "secure in every skill (1 pupil): Ana <i>" in said
    assert "Did not take this test (1 pupil): Dee" in said
    assert "Carry <b> · reteach Tens <u> 10% about 9 of 10" in said
    assert "P6 ✓ 4/5 ● 0/5" in said  # in signs, not only in colours
    assert not re.search("Carry <b>|Ana <i>|<u>", path.read_text("utf-8"))


def test_half_of_the_class_is_not_most_of_it():
    even = KNOWN.evaluate(pd.DataFrame([BOTH] * 6 + [ADD] * 6, columns=Q.index))
    (needs,) = class_needs(Pupils(even, PageOptions()))
    assert not needs.reteach
    assert [each.group for each in needs.small_groups] == [list(range(6, 12))]


def test_a_few_pupils_do_not_speak_for_the_class():
    rows = [ADD] * 3 + [[1] * 4 + [np.nan] * 5] * 9
    (needs,) = class_needs(
        Pupils(KNOWN.evaluate(pd.DataFrame(rows, columns=Q.index)), PageOptions())
    )
    assert not needs.reteach
    assert (needs.skills[0].assessed, needs.skills[0].lacking.about) == (3, 3)


def test_dozens_of_skills():
    q = pd.DataFrame(np.eye(30, dtype=int).repeat(3, axis=0)).add_prefix("s")
    held = np.random.default_rng(0).random((20, 30)) < [0.05, *[0.8] * 29]
    responses = held.repeat(3, axis=1).astype(int)
    fit = cd.fit(responses, q, "dina")
    for each, has_ranges in ((fit, True), (fit.calibration.evaluate(responses), False)):
        said = class_words(each)
        assert "Reteach to the class: s0. " in said
        assert ("likely range" in said) == has_ranges


def test_a_scored_class_is_counted_by_its_own_answers_and_not_by_the_others():
    shares = {"11": 0.91, "10": 0.03, "01": 0.03, "00": 0.03}
    able = cd.Calibration.from_probabilities(Q, CHANCES, shares)
    table = pd.DataFrame({"a": [0] * 30 + [1] * 30, "b": [0] * 15 + [np.nan] * 15 + [1] * 30})
    fit = able.evaluate(table, groups=["weak"] * 30 + ["able"] * 30)
    assert (fit.mastery["Add"][15:30] > 0.5).all()  # the calibration's pupils mostly have it
    found = {each.name: len(each.reteach) for each in class_needs(Pupils(fit, PageOptions()))}
    assert found == {"weak": 1, "able": 0}


def test_a_pupils_page_has_the_evidence_and_what_is_next():
    fit = KNOWN.evaluate(pd.DataFrame([[1, 1, 1, np.nan, 0, 1, 0, 0, 0]], columns=Q.index))
    said = words(pupil_html(fit, [0], PageOptions(descriptions=WORDS)))
    assert "What to work on next Carry <b>. =4 Look again at: e, g, h, i." in said
    assert "Add Sums, to ten ✓ Mastered 3 of 4 right 3 of 3 on this skill alone" in said
    assert "● Not yet 1 of 5 right 1 of 4 on this skill alone" in said


def test_a_prerequisite_comes_first():
    chances = CHANCES | {item: {"0": 0.1, "1": 0.9} for item in "abcd"}
    chances["i"] = {"00": 0.1, "01": 0.1, "11": 0.9}
    chain = cd.Calibration.from_probabilities(Q, chances, {"00": 0.3, "01": 0.3, "11": 0.4})
    page = Pupils(chain.evaluate(CLASS), PageOptions()).page(1)
    assert [each.verdict.word for each in page.skills] == ["Not yet"] * 2
    assert [each.skill.name for each in page.next] == ["Carry <b>"]


def test_only_the_steps_that_were_reached_are_evidence():
    q = pd.DataFrame({"item": list("uuuv"), "step": [1, 2, 3, 1], "A": [1, 0, 1, 1]})
    q["B"] = 1 - q["A"]
    table = pd.DataFrame({"u": [0, 1, 2, 3] * 5, "v": [0, 1] * 10})
    pupils = Pupils(cd.fit(table, q, plug_in=True, starts=1), PageOptions())
    right, asked = pupils.evidence(np.arange(4))
    assert right.tolist() == [[0, 0], [2, 0], [1, 1], [3, 1]]
    assert asked.tolist() == [[2, 0], [2, 1], [3, 1], [3, 1]]


def test_change_is_of_the_pupils_who_took_both_tests():
    table, truth = repeated_test(30, gain=0.8, loss=0, noise=0.03)
    fit = cd.fit(table.drop([0, 3]), REPEATED_Q, "dina", **READ, starts=1)
    (needs,) = class_needs(Pupils(fit, PageOptions()))
    assert (needs.occasion, needs.since, len(needs.rows), len(needs.absent)) == ("2", "1", 29, 1)
    gains = (truth[2:, 1] - truth[2:, 0]).sum(axis=0)
    for need in needs.skills:
        assert need.change.pupils == 28
        assert 0 < need.change.gain.least <= gains[need.column] <= need.change.gain.most
    assert class_words(fit).count("▲ More") == 3


def test_noise_gives_only_the_numbers_right():
    said = class_words(replace(KNOWN, is_noise=True).evaluate(CLASS))
    assert "has not been shown to measure" in said
    assert not re.search("Reteach to|Group for|secure|about \\d+ of", said)
    assert "P6 \N{EN DASH} 4/5" in said


def test_sentences_are_true_as_often_as_they_claim():
    tally = sum((class_pages.replicate("scored", number) for number in range(10)), Counter())
    for sentence in ("mastered", "not yet", "secure", "in a group", "reteach", "range"):
        assert tally[sentence, "true"] >= 0.8 * tally[sentence, "said"] > 0


def test_a_file_per_pupil_holds_nobody_else():
    names = ["../x", "CON", "ana", "Ana", "Ana", "a" * 300, "राम", "???"]
    table = pd.DataFrame([BOTH] * len(names), columns=Q.index).assign(id=names)
    cd.write_feedback(KNOWN.evaluate(table), "pages", per_pupil=True)
    files = {path.name.removesuffix("-skills.html"): path for path in Path("pages").iterdir()}
    assert set(files) == {"x", "CON", "ana", "Ana-(2)", "Ana-(3)", "a" * 50, "राम", "pupil"}
    assert {path.read_text("utf-8").count("<article>") for path in files.values()} == {1}
    Path("pages/my-skills.html").write_text("mine")
    cd.write_feedback(KNOWN.evaluate(CLASS[1:2]), "pages", per_pupil=True)
    assert {path.name for path in Path("pages").iterdir()} == {"Ben-skills.html", "my-skills.html"}


def test_score_writes_all_of_the_pages_or_none(monkeypatch):
    CLASS.assign(form=["7a", "7b"] * 5 + ["7a"]).to_csv("new.csv")
    WORDS.to_csv("words.csv", index=False)
    options = ["--class-page", "class.html", "--descriptions", "words.csv", "--groups", "form"]
    command = ["score", "model.json", "new.csv", *options, "--per-pupil", "--feedback"]
    before = set(Path().iterdir())
    assert "takes a folder" in run(*command, "pages.html").output
    with monkeypatch.context() as patch:
        patch.setattr(class_page, "MOST_ROWS", 10)
        assert "at most 10 rows" in run(*command, "pages").output
    assert set(Path().iterdir()) == before
    assert run(*command, "pages").exit_code == 0
    assert re.findall(r"Group (7.) · (\d)", words(Path("class.html"))) == [("7a", "6"), ("7b", "4")]
    assert "Page 3" in words(Path("pages/7b-Ben-skills.html"))


def test_one_workbook_gives_the_pages_and_a_short_report():
    responses, _ = KNOWN.simulate(30, seed=1)
    with pd.ExcelWriter("book.xlsx") as book:
        for name, sheet in {"Marks": responses.rename_axis("pupil"), "Q": Q}.items():
            sheet.to_excel(book, sheet_name=name)
        WORDS.to_excel(book, sheet_name="Skills", index=False)
    command = ["analyze", "book.xlsx", "book.xlsx", "--models", "dina", "-o", "out"]
    output = run(*command, "--descriptions", "book.xlsx", "--pages", "each").output
    assert "Sums, to ten" in words(Path("out/class.html"))
    assert len(list(Path("out/pupils").iterdir())) == 30
    for said in (output, words(Path("out/report.html"))):
        assert "Share of respondents with mastery" in said
        assert not re.search("BIC|M2|Wald|RMSD", said)
    assert Path("out/tables/model_comparison.csv").exists()
    assert "BIC" in run(*command, "--full-report").output
    assert "Wald" in words(Path("out/report.html"))
    assert not list(Path("out").glob("pupils/*"))
    assert Path("out/pupils.html").read_text("utf-8").count("<article>") == 30


@pytest.mark.parametrize(
    "text",
    [
        'Skill,Description,Next step\nadd ,"Sums, to ten",Page 3\nCarry <b>,,\nOther,x,y\n',
        'Add,"Sums, to ten",Page 3\n',
        "Year 7\n\nNo;To practise;Skill;Meaning\n1;Page 3;Add;Sums, to ten\n2;a;Carry <b>;b\n",
        "Skill\tDescription\tNext\nAdd\tSums, to ten\tPage 3\n",
    ],
)
def test_descriptions_as_teachers_type_them(text):
    Path("words.csv").write_text(text)
    assert as_descriptions("words.csv", as_qmatrix(Q))["Add"] == ("Sums, to ten", "Page 3")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"Add": "x", "Cary <b>": "y"}, "a description of 'Cary <b>', but none of"),
        ({"Divide": "x"}, "cover none of the skills"),
        (Q, "cover none of the skills"),
        (pd.DataFrame({"skill": ["Add", "add"], "text": ["x", "y"]}), "two descriptions"),
    ],
)
def test_descriptions_that_do_not_fit_are_refused(source, message):
    with pytest.raises(cd.CogdiagError, match=message):
        as_descriptions(source, as_qmatrix(Q))
