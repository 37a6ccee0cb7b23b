import os
import re
import select
import signal
import subprocess
import sys
import time

import pytest
from small_tests import dina_data

from cogdiag import progress

pty = pytest.importorskip("pty")


def test_a_loop_that_fails_ends_its_task():
    heard = []

    class Listening:
        def __init__(self, description, total):
            heard.append(total)

        def __enter__(self):
            return heard.append

        def __exit__(self, *error):
            heard.append("end")

    with progress.listening(Listening), pytest.raises(ZeroDivisionError):
        for unit in progress.each("Dividing", [2, 0, 1]):
            1 / unit
    assert heard == [3, 1, "end"]


def read_until(terminal, pattern):
    shown, deadline = "", time.monotonic() + 300
    while not re.search(pattern, shown) and time.monotonic() < deadline:
        if select.select([terminal], [], [], 1)[0]:
            shown += os.read(terminal, 2**16).decode(errors="replace")
    return shown


def test_a_terminal_shows_the_time_left_and_ctrl_c_leaves_nothing_behind(tmp_path):
    responses, entries = dina_data(500)
    responses.to_csv(x := tmp_path / "x.csv", index=False)
    entries.to_csv(q := tmp_path / "q.csv")
    terminal, other_end = pty.openpty()
    words = ["analyze", x, q, "-o", tmp_path / "out", "--models", "dina", "--bootstrap", "100000"]
    with subprocess.Popen(
        [sys.executable, "-m", "cogdiag", *words],
        stderr=other_end,
        env=os.environ | {"TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "100"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            spent_and_left = r"ootstrap.*% \d:\d\d:\d\d \d+:\d\d:\d\d"
            assert re.search(spent_and_left, read_until(terminal, spent_and_left))
        finally:
            process.send_signal(signal.SIGINT)
        assert "\x1b[?25h" in read_until(terminal, "Stopped")  # the cursor is back
    os.close(terminal), os.close(other_end)
    assert process.returncode == 130
    assert sorted(path.name for path in tmp_path.iterdir()) == ["q.csv", "x.csv"]
