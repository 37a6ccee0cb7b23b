"""`cogdiag discover`, its folder and its plots."""

import json
from html import unescape

import numpy as np
import pandas as pd
import pytest
from discovery_tests import Condition, with_hierarchy
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app

X, Q = Condition(3, 1000, 0.35).draw()


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.to_csv("x.csv", index=False)


def run(words):
    return CliRunner().invoke(app, words.split(), env={"COLUMNS": "200"})


def test_it_writes_a_report_and_a_matrix_that_the_other_commands_take(tmp_path):
    doubtful = Q.rename(columns={"A1": "<b>$x$"})
    doubtful.iloc[0] = 0, 1, 0
    doubtful.to_csv("experts.csv")
    done = run("discover x.csv --doubtful experts.csv -o out")
    assert done.exit_code == 0 and "predicts better than the experts'" in done.stdout
    assert (pd.read_csv("out/q.csv", index_col=0).to_numpy() == Q).all(axis=None)
    assert run("fit x.csv out/q.csv --plug-in").exit_code == 0
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<b>" not in report and "<img" in report
    assert all(words in unescape(report) for words in ("flatter", "held out", "typical items"))
    assert json.loads((tmp_path / "out/discovery.json").read_text())["held_out"]["n"] == 1000
    assert run("discover x.csv --known out/q.csv -o out").exit_code == 2  # it would be replaced


def test_noise_leaves_no_matrix_not_even_an_earlier_one(tmp_path):
    assert json.loads(run("discover x.csv --attributes 2 --json -o out").stdout)["q"][0]["A2"] < 2
    pd.DataFrame(np.random.default_rng(0).integers(0, 2, X.shape), columns=X.columns).to_csv(
        "n.csv"
    )
    done = run("discover n.csv -o out")
    assert done.exit_code == 0 and "no Q-matrix to learn" in done.stdout
    assert {path.name for path in tmp_path.glob("out/*")} == {"report.html", "discovery.json"}


def test_somebody_elses_matrix_is_not_replaced(tmp_path):
    Q.to_csv("q.csv")
    done = run("discover x.csv -o .")
    assert done.exit_code == 2 and not (tmp_path / "report.html").exists()


def test_a_user_without_a_matrix_is_sent_here():
    assert "cogdiag discover" in run("analyze x.csv").output
    assert "cogdiag discover" not in run("analyze").output
    with pytest.raises(cd.CogdiagError, match="discover_q"):
        cd.analyze(X, None)


def test_the_heat_map_shows_every_entry_and_every_doubt():
    found = cd.discover_q(X[:200], 3)
    texts = [text.get_text() for text in cd.plot.q_heatmap(found).texts]
    assert sum(text != "?" for text in texts) == found.q.to_numpy().sum()
    assert sum("?" in text for text in texts) == len(found.unsure) > 0


def test_the_graph_has_each_attribute_below_its_prerequisites():
    x, q, links = with_hierarchy("convergent", 3000, 0)
    ax = cd.plot.hierarchy(cd.discover_hierarchy(cd.fit(x, q, starts=1)))
    heights = {text.get_text()[:2]: text.get_position()[1] for text in ax.texts}
    assert all(heights[first] == heights[second] + 1 for first, second in links)
    assert sum(hasattr(text, "arrow_patch") for text in ax.texts) == len(links)
