import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.data import stream_responses
from cogdiag.reporting import scoring

Q = pd.DataFrame(
    {"Add": [1, 1, 1, 0, 0, 0], "<b>": [0, 0, 0, 1, 1, 1]}, index=list("uvwxyz")
).rename_axis("item")
CHANCES = {item: {"0": 0.2, "1": 0.8} for item in Q.index}
EVEN = dict.fromkeys(["00", "10", "01", "11"], 0.25)


@pytest.fixture
def calibration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calibration = cd.Calibration.from_probabilities(Q, CHANCES, EVEN)
    calibration.save("model.json")
    return calibration


def score(*arguments):
    return CliRunner().invoke(app, ["score", "model.json", *arguments])


def words_by_page(path):
    pages = path.read_text("utf-8").split("<article>")[1:]
    return [re.findall(r'<td class="([A-Z_]+)">', page) for page in pages]


def test_a_subset_of_items_is_scored_by_bayes_rule(calibration, tmp_path):
    (tmp_path / "new.csv").write_text("id,x,u,v\n007,0,1,1\n008,,,\n")
    result = score("new.csv", "-o", "out.csv")
    table = pd.read_csv("out.csv", dtype={"id": str, "profile": str})
    assert table["id"].tolist() == ["007", "008"]
    assert table.loc[0, ["Add", "<b>"]].tolist() == pytest.approx([16 / 17, 0.2])
    assert table.loc[0, "profile"] == "10"
    assert table.loc[1, "flag"] == "no responses"
    assert '1 flagged "no responses"' in result.output


def test_pieces_give_the_result_of_the_whole(calibration, tmp_path, monkeypatch):
    responses, _ = calibration.simulate(250)
    responses.to_csv("new.csv", index=False)
    monkeypatch.setattr(scoring, "stream_responses", partial(stream_responses, rows=60))
    assert score("new.csv", "--feedback", "pages.html").exit_code == 0
    table = pd.read_csv("mastery.csv", index_col=0)
    assert table.index.tolist() == list(range(250))
    np.testing.assert_allclose(table[["Add", "<b>"]], calibration.evaluate(responses).mastery)
    assert len(words_by_page(tmp_path / "pages.html")) == 250


def test_a_late_bad_cell_leaves_the_old_files(calibration, tmp_path):
    (tmp_path / "new.csv").write_text("u,v\n" + "1,0\n" * 120_000 + "9,1\n")
    (tmp_path / "mastery.csv").write_text("old")
    result = score("new.csv")
    assert result.exit_code == 2
    assert "--missing" in result.output
    assert (tmp_path / "mastery.csv").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"model.json", "new.csv", "mastery.csv"}


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "new.csv"],
        ["-o", "model.json"],
        ["--feedback", "new.csv"],
        ["--feedback", "mastery.csv"],
    ],
)
def test_no_output_replaces_an_input_or_the_other_output(calibration, tmp_path, options):
    (tmp_path / "new.csv").write_text("u,v\n1,0\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert score("new.csv", *options).exit_code == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_feedback_says_only_what_the_answers_show(calibration, tmp_path):
    n = np.nan
    rows = [[1, 1, 1, 0, 0, 0], [1, 0, n, 1, 1, n], [1, 1, 1, n, n, n], [n] * 6]
    fit = calibration.evaluate(pd.DataFrame(rows, columns=Q.index))
    cd.write_feedback(fit, "pages.html")
    assert words_by_page(tmp_path / "pages.html") == [
        ["MASTERED", "NOT_YET"],
        ["UNCLEAR", "MASTERED"],
        ["MASTERED", "NOT_ASKED"],
        ["NOT_ASKED", "NOT_ASKED"],
    ]
    assert "<b>" not in (tmp_path / "pages.html").read_text("utf-8")
    cd.write_feedback(fit, "pages.html", cutoff=0.95)  # 16/17 is then no longer mastery
    assert words_by_page(tmp_path / "pages.html")[1] == ["UNCLEAR", "UNCLEAR"]


def test_feedback_leaves_an_undetermined_attribute_undecided(tmp_path):
    q = pd.DataFrame({"A": [1, 1, 1], "B": [0, 0, 1]}, index=list("uvw"))
    chances = {"u": CHANCES["u"], "v": CHANCES["v"]}
    chances["w"] = {"00": 0.2, "10": 0.2, "01": 0.2, "11": 0.8}
    dina = cd.Calibration.from_probabilities(q, chances, EVEN, model="dina")
    cd.write_feedback(dina.evaluate(np.zeros((1, 3))), tmp_path / "pages.html")
    assert words_by_page(tmp_path / "pages.html") == [["NOT_YET", "UNDETERMINED"]]


def test_certainty_is_checked(calibration):
    with pytest.raises(cd.CogdiagError, match="certainty"):
        cd.write_feedback(calibration.evaluate(np.ones((1, 6))), "pages.html", certainty=80)


def test_a_page_names_the_group(calibration, tmp_path):
    (tmp_path / "new.csv").write_text("id,time,u,x\n7,pre,0,0\n7,<post>,1,1\n")
    for options, groups in ((["--groups", "time"], ["pre", "&lt;post&gt;"]), ([], [])):
        score("new.csv", "--feedback", "pages.html", *options)
        pages = (tmp_path / "pages.html").read_text("utf-8")
        assert re.findall("Group <strong>(.*?)</strong>", pages) == groups
