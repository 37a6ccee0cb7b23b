"""The main jobs, as a teacher does them."""

import os
import shlex
import threading
import time
import zipfile

import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag import progress
from cogdiag.cli.app import app
from cogdiag.workflows.demo import demo_data

pytestmark = pytest.mark.usefixtures("short_chains")
MARKUP = "<b>Zoë</b> & co"


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("cogdiag.reporting.page.figure", lambda *_, **__: "")  # spares the time


def settled(page):
    page.wait_for_load_state()  # or a new page's script may not be listening yet
    page.wait_for_selector("body:not(.busy)")


def press(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()
    settled(page)


def upload(page, *files):
    page.set_input_files("#upload", files)
    settled(page)


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size({"width": 1200, "height": 800})
    return fits


def downloaded(page, folder):
    with page.expect_download() as download:
        page.click("#download")
    zipfile.ZipFile(download.value.path()).extractall(folder)
    return folder


def assert_reproduced(folder, name, monkeypatch):
    """The downloaded command writes the downloaded result again."""
    expected = (folder / "results" / name).read_bytes()
    (folder / "results").rename(folder / "downloaded")
    monkeypatch.chdir(folder)
    _, *arguments = shlex.split((folder / "command.txt").read_text("utf-8"), comments=True)
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert (folder / "results" / name).read_bytes() == expected


def pupils_files(temporary):
    return [name for _, _, names in os.walk(temporary) for name in names if name != "lock"]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_from_the_blank_template_to_a_pupils_page(page, tmp_path, monkeypatch):
    assert fits_a_phone(page)
    with page.expect_download() as download:
        press(page, "Get the blank template", "link")
    download.value.save_as(filled := tmp_path / "Year 5 (May).xlsx")
    q = cd.random_q(12, 3)
    scores = cd.simulate(q, 28, "dina", guess=0.1, slip=0.1, seed=1).responses
    book = openpyxl.load_workbook(filled)
    for number, row in enumerate(scores.to_numpy().tolist()):
        book["Answers"].append([f"Pupil {number}" if number else MARKUP, *row])
    book["Answers"]["C4"] = "abs"
    for row, column in zip(*q.to_numpy().nonzero(), strict=True):
        book["Skills"].cell(row + 2, column + 2, "x")
    book["Skill descriptions"]["B2"] = "Counts <i>on</i>."
    book.save(filled)

    upload(page, filled)
    expect(page.get_by_role("alert").first).to_contain_text("Year 5 (May).xlsx, sheet 'Answers'")
    assert fits_a_phone(page)
    page.get_by_label("Rows to leave out").evaluate("field => field.closest('details').open = true")
    page.get_by_label("Rows to leave out").fill("the last")
    press(page, "Codes for no answer: abs")
    page.reload()
    expect(page.locator("#skip_rows-field .problem")).to_contain_text("takes row numbers")
    expect(page.get_by_label("Codes for no answer")).to_have_value("abs")
    page.get_by_label("Rows to leave out").fill("")
    press(page, "Next")

    page.get_by_label("Name of skill 1").fill("Total")  # which a file's reader would leave out
    page.get_by_label("Name of the test").fill('$5 "quiz"')
    assert fits_a_phone(page)
    press(page, "Analyze the test")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text(MARKUP)
    assert fits_a_phone(page)
    press(page, "One pupil", "link")
    page.get_by_label("Find a pupil").press_sequentially("zoë")
    pupil = page.frame_locator("iframe")
    expect(pupil.locator("h1")).to_have_text(MARKUP)
    expect(pupil.locator("tr", has_text="Total")).to_contain_text("Counts <i>on</i>.")
    assert not page.locator("main b, main i").count()
    assert_reproduced(downloaded(page, tmp_path / "all"), "mastery.csv", monkeypatch)


def test_accepting_a_suggestion_and_dropping_an_item(page, tmp_path):
    press(page, "Try the demo study")
    press(page, "Next")
    page.get_by_text("Expert options").click()
    page.get_by_label("DINA", exact=True).check()
    page.get_by_label("Distribution of profiles").select_option("saturated")
    press(page, "Analyze the test")
    suggestion = page.get_by_label("Mixing paint does not need Decimals")
    expect(suggestion).to_be_visible()
    assert fits_a_phone(page)
    suggestion.check()
    page.get_by_text("Leave out questions").click()
    page.get_by_label("Taxi fare").check()
    press(page, "Apply and run again")
    expect(page.locator("main")).to_contain_text("Left out, as you asked: Taxi fare.")
    expect(page.locator("main")).to_contain_text("No change of skills is suggested.")
    folder = downloaded(page, tmp_path / "all")
    q = cd.load(folder / "results/model.json").model.q.to_frame()
    assert len(q) == 23 and q.loc["Mixing paint"].to_dict() == dict.fromkeys(q, 0) | {"Ratios": 1}
    assert '--drop "Taxi fare"' in (folder / "command.txt").read_text("utf-8")


def test_the_keyboard_alone_fills_in_a_grid(page, tmp_path):
    def tab_to(selector):
        settled(page)
        for _ in range(45):
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    demo_data(30)[0].iloc[:, :6].to_csv(answers := tmp_path / "answers.csv")
    with page.expect_file_chooser() as chooser:
        tab_to("#upload")  # in here, since the browser takes a moment to start listening
        page.keyboard.press("Space")
    chooser.value.set_files(answers)
    expect(page.locator("#heading")).to_be_focused()
    tab_to("#next")
    page.keyboard.press("Enter")
    page.wait_for_url("**/skills")
    tab_to("[value='remove:2']")
    page.keyboard.press("Enter")
    expect(page.locator("#undo")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type("Fractions")
    tab_to("[name=cell]")
    # No key waits for the server, whose answers must undo none of them.
    for key in ["Space", "ArrowDown"] * 3 + ["ArrowRight"] + ["Space", "ArrowDown"] * 2:
        page.keyboard.press(key)
    expect(page.get_by_role("alert").first).to_contain_text("skill for 'Multiply decimals'.")
    page.keyboard.press("Space")
    expect(page.locator("#checks")).to_contain_text("can tell the skills apart")
    expect(page.get_by_label("Multiply decimals needs Skill B")).to_be_focused()
    expect(page.get_by_label("Add fractions needs Fractions")).to_be_checked()
    page.keyboard.press("Tab")
    assert page.evaluate("!document.activeElement.closest('#grid')")
    tab_to("#run")
    page.keyboard.press("Enter")
    expect(page.locator("#heading")).to_be_focused()


def test_a_q_matrix_is_learnt(page, tmp_path):
    demo_data(400)[0].iloc[:, :6].to_csv(answers := tmp_path / "answers.csv")
    upload(page, answers)
    press(page, "Next")
    press(page, "have them learnt", "link")
    page.get_by_label("Number of skills").fill("2")
    press(page, "Look for skills")
    expect(page.locator("#found")).to_be_visible()
    press(page, "Put these in the grid")
    ticks = page.locator("[name=cell]:checked").evaluate_all("all => all.map(one => one.value)")
    columns = "".join(tick.split()[1] for tick in ticks)
    assert columns in ("000111", "111000")
    press(page, "Undo")
    expect(page.locator("[name=cell]:checked")).to_have_count(0)


def test_scoring_new_pupils(page, tmp_path, monkeypatch):
    responses, q = demo_data(300)
    saved = cd.fit(responses[:-3], q, "dina", plug_in=True).calibration
    saved.save(model := tmp_path / "model.json")
    responses.iloc[-3:, 2:].to_csv(new := tmp_path / "new.csv")
    press(page, "Score new pupils", "link")
    upload(page, new, model)
    expect(page.locator("main")).to_contain_text("count as not answered: 'Add fractions'")
    assert fits_a_phone(page)
    press(page, "Score the pupils")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("pupil-0300")
    folder = downloaded(page, tmp_path / "all")
    found = pd.read_csv(folder / "results/mastery.csv", index_col=0)
    expected = saved.evaluate(new).mastery
    assert found.iloc[:, :4].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-3)
    assert_reproduced(folder, "pupils.html", monkeypatch)


def test_next_years_class_is_scored_and_prints_on_one_sheet(page, tmp_path):
    q = cd.random_q(20, 4)
    marks = cd.simulate(q, 225, "dina", guess=0.1, slip=0.1, seed=2).responses
    marks.index = pd.Index([f"Amira Novak{number}" for number in range(225)], name="Name")
    marks["Class"] = ["7A", "7B"] * 100 + ["7C"] * 25
    saved = cd.fit(marks[:200], q, "dina", groups="Class", plug_in=True).calibration
    saved.save(model := tmp_path / "model.json")
    marks[200:].to_csv(new := tmp_path / "new.csv")
    words = pd.Series("Work with this skill in word problems", q.columns, name="Description")
    words.rename_axis("Skill").to_csv(described := tmp_path / "words.csv")
    press(page, "Score new pupils", "link")
    upload(page, new, model, described)
    page.get_by_label("Column of classes").select_option("Class")
    settled(page)
    press(page, "Score the pupils")
    expect(page.locator("#assumed")).to_contain_text("'7A', '7B', but not '7C'")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("in word problems")
    paper = page.context.new_page()
    paper.set_content(
        (downloaded(page, tmp_path / "all") / "results/class.html").read_text("utf-8")
    )
    assert paper.pdf(format="A4").count(b"/Type /Page\n") == 1


def test_planning_a_sample(page, tmp_path, monkeypatch):
    press(page, "Plan a sample", "link")
    page.get_by_label("Estimate the questions precisely").check()
    page.get_by_label("Number of skills").fill("two")
    page.get_by_label("Typical error").fill("8%")
    press(page, "Find the sample size")
    expect(page.locator("#n_attributes-field .problem")).to_be_focused()
    page.get_by_label("Number of skills").fill("2")
    page.get_by_text("Expert options").click()
    page.get_by_label("Replications").fill("8")
    press(page, "Find the sample size")
    expected = cd.plan(cd.random_q(20, 2), rmse=0.08, reps=8)
    expect(page.locator("#answer")).to_have_text(f"{expected.n} pupils")
    expect(page.locator("img.figure")).not_to_have_js_property("naturalWidth", 0)
    assert fits_a_phone(page)
    monkeypatch.chdir(downloaded(page, tmp_path / "all"))
    _, *arguments = shlex.split(page.locator("#command").text_content())
    assert expected.verdict in CliRunner().invoke(app, arguments).stdout


@pytest.fixture
def endless(page, monkeypatch):
    """Starts an analysis that only a cancellation ends, and tells when it has."""
    ended = threading.Event()

    def analyze(*_, **__):
        try:
            with progress.task("Waiting", 10**6) as advance:
                while True:
                    advance(1)
                    time.sleep(0.01)
        finally:
            ended.set()

    monkeypatch.setattr("cogdiag.app.analyzing.analyze", analyze)
    press(page, "Try the demo class")
    press(page, "Next")
    page.get_by_label("Leave out Best buy").check()
    press(page, "Analyze the test")
    expect(page.locator("#job:has(progress[value])")).to_contain_text("Waiting")
    return ended


def test_cancelling_keeps_what_was_entered_and_nothing_else(page, endless, temporary):
    press(page, "Cancel")
    expect(page.locator("#stopped")).to_be_focused()
    assert endless.wait(30)
    assert pupils_files(temporary) == ["simulated-class.xlsx"]
    press(page, "Back to the skills", "link")
    expect(page.get_by_label("Leave out Best buy")).to_be_checked()


def test_a_closed_tab_stops_its_job_and_leaves_no_file(page, endless, temporary, monkeypatch):
    monkeypatch.setattr("cogdiag.app.tabs.GRACE_SECONDS", 0.05)
    time.sleep(0.8)  # longer than the page waits between two looks at the job
    assert pupils_files(temporary) and not endless.is_set()
    address, other = page.url, page.context.new_page()
    page.close()
    assert endless.wait(30) and eventually(lambda: not pupils_files(temporary))
    assert "cleared" in other.request.get(address).text()


def test_a_dropped_file_is_taken_unless_it_is_too_large(page, temporary):
    def drop(content):
        files = page.evaluate_handle(
            f"() => {{ const d = new DataTransfer(); d.items.add(new File([{content}], 'a.csv'));"
            " return d; }"
        )
        page.dispatch_event("h1", "drop", {"dataTransfer": files})

    drop("new Uint8Array(50_000_001)")
    expect(page.locator("#refusal")).to_contain_text("up to 20 files and 50 MB")
    drop(r"'id,a,b,c\nann,1,0,1\nbo,0,1,0'")
    expect(page.locator(".verdict")).to_have_text("2 pupils and 3 questions")
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Start over")
    expect(page.locator("#welcome")).to_be_visible()
    assert not pupils_files(temporary)
