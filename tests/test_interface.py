"""Each interface words the options in messages its own way."""

import ast
import re
import shlex
from dataclasses import fields
from inspect import signature
from pathlib import Path

import pytest
import typer
from samples import Q, dina
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.data import as_qmatrix, as_responses
from cogdiag.data.names import pick
from cogdiag.interface import Option, as_flag, comma_separated, option, renaming, wording
from cogdiag.threads import map_in_threads

SOURCE = Path(cd.__file__).parent
COMMANDS = typer.main.get_command(app).commands.values()
FLAGS = {flag for command in COMMANDS for each in command.params for flag in each.opts}
FUNCTIONS = [each for name in cd.__all__ if name.islower() and callable(each := getattr(cd, name))]
KEYWORDS = {name for each in FUNCTIONS for name in signature(each).parameters}
KEYWORDS |= {each.name for each in fields(cd.Reading)}
FLAG = re.compile(r"(?<![\w-])--[a-z]")
KEYWORD = re.compile(rf"(?<![\w-])({'|'.join(KEYWORDS)})=")


def nodes():
    """All code of the library, apart from docstrings."""
    for path in SOURCE.rglob("*.py"):
        if "cli" not in path.relative_to(SOURCE).parts:
            found = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            docstrings = {id(node.value) for node in found if isinstance(node, ast.Expr)}
            texts = [node for node in found if isinstance(node, ast.Constant)]
            yield from ((path.name, node) for node in texts if id(node) not in docstrings)
            yield from ((path.name, node) for node in found if isinstance(node, ast.Call))


@pytest.fixture(scope="module")
def code():
    return list(nodes())


def test_no_message_spells_an_option_itself(code):
    spelt = [
        (file, text)
        for file, node in code
        if isinstance(text := getattr(node, "value", None), str)
        and (FLAG.search(text) or KEYWORD.search(text))
        and "(?<!" not in text  # the pattern by which a page sets options as code
    ]
    assert spelt == []


def test_every_option_in_a_message_exists_in_both_interfaces(code):
    named = {
        node.args[0].value
        for _, node in code
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).rpartition(".")[2] == "option"
        and isinstance(node.args[0], ast.Constant)
    }
    assert len(named) > 20 and named <= KEYWORDS
    only_in_python = {"reading", "doubtful", "test"}  # analyze renames the last
    assert {as_flag(Option(name)) for name in named - only_in_python} <= FLAGS


@pytest.mark.parametrize("items", [["a", "b"], ["Best buy"], ["$x", "it's", 'a"b', "`c`"]])
def test_advice_can_be_typed_as_it_stands(items):
    assert shlex.split(as_flag(Option("drop", items))) == ["--drop", ",".join(items)]
    assert ast.literal_eval(option("drop", items).removeprefix("drop=")) == items


def test_a_typed_list_keeps_names_with_commas():
    items = ["Add, then carry", '"Half" of x', "plain"]
    _, typed = shlex.split(as_flag(Option("drop", items)))
    assert comma_separated(typed) == items
    assert pick(typed, items[::-1], "item") == [2, 1, 0]


def test_no_wording_is_fixed_when_a_module_is_imported():
    q, chosen = as_qmatrix([[1], [1]]), [["A", "B"], ["C", "D"]]
    for words, expected in (as_flag, "with --key"), (lambda given: given.name.upper(), "with KEY"):
        with wording(words), pytest.raises(cd.CogdiagError, match=expected):
            as_responses(chosen, q)


def test_threads_and_renamed_options_keep_the_wording():
    with wording(as_flag), renaming(test="selection_test"):
        found = map_in_threads(lambda _: option("test", "lr"), range(200), 2)
    assert set(found) == {"--selection-test lr"}
    assert option("test", "lr") == "test='lr'"


def test_one_run_is_worded_for_whoever_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cogdiag.reporting.page.figure", lambda *_, **__: "")  # spares the time
    data = dina(n=60).assign(id=[0, *range(59)], g=["a", "b"] * 30)
    data.iloc[0, 0] = 9
    data.to_csv("x.csv", index=False)
    Q.to_csv("q.csv")
    line = "analyze x.csv q.csv --models dina --plug-in --starts 1 --hierarchy A1>A2 --groups g"
    same = {"models": "dina", "plug_in": True, "starts": 1, "hierarchy": [("A1", "A2")]}

    refusal = CliRunner().invoke(app, line.split()).output
    assert "--missing 9" in refusal and not KEYWORD.search(refusal)
    with pytest.raises(cd.CogdiagError, match=r"missing='9'\.$"):
        cd.analyze("x.csv", "q.csv", **same)

    printed = CliRunner().invoke(app, [*line.split(), "--missing", "9", "-o", "shell"]).output
    with pytest.warns(cd.CogdiagWarning, match="occasion="):
        analysis = cd.analyze("x.csv", "q.csv", missing=9, groups="g", **same)
    cd.write_analysis(analysis, "python")

    def texts(folder, printed):
        page = Path(folder, "report.html").read_text("utf-8").partition("</style>")[2]
        return [printed, re.sub("<.*?>", "", page), Path(folder, "results.json").read_text("utf-8")]

    for text in texts("shell", printed):
        assert FLAG.search(text) and not KEYWORD.search(text)
    for text in texts("python", str(analysis)):
        assert KEYWORD.search(text) and not FLAG.search(text)
