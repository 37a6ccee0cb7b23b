"""Runs that are killed, and runs that write into one folder at once."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cogdiag.data import replacing, scratch
from cogdiag.reporting.folder import if_all_present, replacing_files, require_room

NAMES = ("a.csv", "tables/b.csv", "c.csv")
HALF_WAY = """
import time, typer
from cogdiag.cli.terminal import attended
from cogdiag.data import replacing

def command():
    with replacing("slow.csv") as temporary:
        temporary.write_text("half")
        print(flush=True)
        time.sleep(60)

typer.run(attended(command))
"""


def write(folder, text, earlier=if_all_present(*NAMES), **options):  # noqa: B008
    with replacing_files(folder, earlier, **options) as new:
        (new / "tables").mkdir()
        for name in NAMES:
            (new / name).write_text(text)


@pytest.fixture
def half_way(tmp_path):
    command = [sys.executable, "-c", HALF_WAY]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        yield run
        run.kill()


def test_the_next_run_clears_what_a_killed_one_left_but_not_a_living_ones(tmp_path, half_way):
    write(tmp_path, "first")
    assert len(list(tmp_path.glob(".*/**/slow.csv"))) == 1
    half_way.kill()
    half_way.wait()
    write(tmp_path, "second")
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "tables", "c.csv"}


@pytest.mark.skipif(os.name != "posix", reason="Windows ends a process without notice")
def test_a_command_that_is_asked_to_end_leaves_nothing(tmp_path, half_way):
    half_way.terminate()
    assert half_way.wait() == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_runs_at_once_all_succeed_and_never_mix_their_files(tmp_path):
    def run(number):
        require_room(tmp_path / "out", NAMES, if_all_present(*NAMES))
        write(tmp_path / "out", str(number))
        with scratch.turn(tmp_path / "out"):
            return {(tmp_path / "out" / name).read_text() for name in NAMES}

    with ThreadPoolExecutor(4) as pool:
        assert {len(texts) for texts in pool.map(run, range(40))} == {1}
    assert not list(tmp_path.glob("out/.*"))


def test_no_file_is_ever_there_without_the_record(tmp_path, monkeypatch):
    write(tmp_path, "first")
    move, seen = Path.replace, []

    def watched(source, target):
        move(source, target)
        seen.append({name for name in NAMES if (tmp_path / name).exists()})

    monkeypatch.setattr(Path, "replace", watched)
    write(tmp_path, "second", record="c.csv")
    assert len(seen) == 6
    assert all("c.csv" in present for present in seen if present)


def test_a_file_system_without_locks_is_written_all_the_same(tmp_path, monkeypatch):
    def unsupported(*arguments, **options):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr(scratch, "lock_file", unsupported)
    with replacing(tmp_path / "slow.csv") as temporary:
        temporary.write_text("slow")
        write(tmp_path, "quick")
    assert [(tmp_path / name).read_text() for name in ("slow.csv", "a.csv")] == ["slow", "quick"]
