"""Every Python example in the README and the manual runs, page by page."""

import re
import runpy
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
ON_TRIAL = ("occasions.md", "covariates.md")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
@pytest.mark.usefixtures("short_chains")
def test_examples_run(page, tmp_path, monkeypatch, request):
    if page.name in ON_TRIAL:
        for path in (request.getfixturevalue("shared") / "data" / "trial").iterdir():
            shutil.copyfile(path, tmp_path / path.name)
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(example, page.name, "exec"), names)


def test_the_reference_lists_every_public_name():
    listed = set(
        re.findall(r"^::: cogdiag\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    )
    assert set(cd.__all__) <= listed


def test_the_command_reference_lists_what_help_lists():
    hook = runpy.run_path(ROOT / "docs/hooks/commands.py")["on_page_markdown"]
    page = hook((ROOT / "docs/commands.md").read_text("utf-8"))
    sections = dict(re.findall(r"^## cogdiag (.+)\n((?:(?!## ).*\n)+)", page, re.M))
    assert len(sections) >= len(app.registered_commands)
    for command, section in sections.items():
        shown = CliRunner().invoke(app, [*command.split(), "--help"], env={"COLUMNS": "300"})
        options = set(re.findall(r"^\W+?(--[\w-]+)", unstyled(shown.output), re.M))
        assert options - {"--help"} == set(re.findall(r"^\| `(--[\w-]+)", section, re.M))
    assert "| `--monotone`, `--no-monotone` | on | Mastering more" in sections["fit"]
    assert "| `--output`, `-o` | required |" in sections["study"]
    assert "cogdiag plan [Q] [OPTIONS]" in sections["plan"]


def unstyled(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)
