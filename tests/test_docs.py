"""Every Python example in the README and the manual runs, page by page."""

import re
from pathlib import Path

import pytest

import cogdiag as cd

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(example, page.name, "exec"), names)


def test_the_reference_lists_every_public_name():
    listed = set(
        re.findall(r"^::: cogdiag\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    )
    assert set(cd.__all__) <= listed
