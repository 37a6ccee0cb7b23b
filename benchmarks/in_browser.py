"""The app's steps in Chromium, on simulated tests of growing size.

python benchmarks/in_browser.py [RESPONDENTS,ITEMS,ATTRIBUTES ...]

Each time runs from a click until the page shows its result. It needs `chromium` on the PATH.
"""

import shutil
import sys
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

from measuring import show
from playwright.sync_api import sync_playwright

import cogdiag as cd
from cogdiag.app.server import serving

SIZES = ["30,20,4", "300,36,6", "3000,36,6", "30000,36,6", "1000,120,40"]


def press(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()
    page.wait_for_selector("body:not(.busy)")


def upload(page, *files):
    page.wait_for_load_state()  # or the page's script may not be listening yet
    page.set_input_files("#upload", files)
    page.wait_for_selector("body:not(.busy)")


def steps(browser, address, size, folder):
    """The seconds that each step takes."""
    n, *shape = map(int, size.split(","))
    q = cd.random_q(*shape)
    cd.simulate(q, n, seed=33).responses.to_csv(answers := folder / "answers.csv", index=False)
    q.to_csv(skills := folder / "skills.csv")
    row, page = {"N, J, K": size}, browser.new_page()
    page.set_default_timeout(120_000)

    @contextmanager
    def timing(step):
        began = perf_counter()
        yield
        row[step] = perf_counter() - began

    page.goto(address)
    with timing("upload"):
        upload(page, answers, skills)
    with timing("skills"):
        press(page, "Next")
    with timing("analyze"):
        press(page, "Analyze the test")
        page.wait_for_selector("#download")
    with timing("one pupil"):
        press(page, "One pupil", "link")
    with timing("download"), page.expect_download() as download:
        page.click("#download")
    model = zipfile.ZipFile(download.value.path()).extract("results/model.json", folder)
    page.goto(address)
    press(page, "Score new pupils", "link")
    upload(page, answers, model)
    with timing("score"):
        press(page, "Score the pupils")
        page.wait_for_selector("#download")
    page.close()
    return row


def main():
    with tempfile.TemporaryDirectory() as folder, serving() as address, sync_playwright() as tools:
        browser = tools.chromium.launch(executable_path=shutil.which("chromium"))
        steps(browser, address, "100,12,3", Path(folder))  # which loads the engine
        rows = [steps(browser, address, size, Path(folder)) for size in sys.argv[1:] or SIZES]
    show("The app, in seconds", rows)


if __name__ == "__main__":
    main()
