"""What the server refuses. Each test asks only a server that it started."""

import io
import os
import signal
import socket
import stat
import subprocess
import sys
import zipfile
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import psutil
import pytest
from typer.testing import CliRunner
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from cogdiag.app.uploads import Uploads
from cogdiag.cli.app import app
from cogdiag.errors import InputError, LimitError

ELSEWHERE = ["http://example.invalid", "http://127.0.0.1:1", "null"]  # only named in headers


def ask(address, path, method="GET", body=None, **headers):
    with closing(HTTPConnection(urlsplit(address).netloc, timeout=60)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, body, named)
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        return response


def new_tab(address):
    return ask(address, "/").headers["location"].removesuffix("/files")


def act(address, path, action, **headers):
    form = {"Content_Type": "application/x-www-form-urlencoded", **headers}
    return ask(address, path, "POST", urlencode({"action": action}), **form)


def test_other_hosts_and_origins_are_refused(address, temporary):
    tab, own, port = new_tab(address), address.rstrip("/"), urlsplit(address).port
    for host in "example.invalid", f"localhost.example.invalid:{port}":
        assert ask(address, f"{tab}/files", Host=host).status == 400
    assert ask(address, f"{tab}/files", Host=f"localhost:{port}").status == 200
    for origin in ELSEWHERE:
        assert ask(address, f"{tab}/files", Origin=origin).status == 403
        assert act(address, f"{tab}/files", "demo:class", Origin=origin).status == 403
    assert act(address, f"{tab}/files", "demo:class").status == 403
    assert ask(address, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="image").status == 403
    assert not list(temporary.rglob("*.xlsx"))
    answer = act(address, f"{tab}/files", "demo:class", Origin=own)
    assert "30 pupils" in answer.text and answer.headers["cache-control"] == "no-store"
    assert "default-src 'none'" in answer.headers["content-security-policy"]


def test_so_they_are_on_the_websocket(address):
    tab, place = new_tab(address), urlsplit(address)

    def open_socket(host, origin):
        own_socket = socket.create_connection((place.hostname, place.port))
        with connect(f"ws://{host}{tab}/presence", sock=own_socket, origin=origin) as opened:
            assert opened.ping().wait(30)

    refused = [(place.netloc, origin) for origin in (*ELSEWHERE, None)]
    for host, origin in [*refused, ("example.invalid", "http://example.invalid")]:
        with pytest.raises(InvalidStatus):
            open_socket(host, origin)
    open_socket(place.netloc, address.rstrip("/"))


def test_a_tab_reaches_only_its_own_work(address, temporary):
    first, second = new_tab(address), new_tab(address)
    act(address, f"{first}/files", "demo:class", Origin=address.rstrip("/"))
    assert "simulated-class.xlsx" in ask(address, f"{first}/files").text
    assert "simulated-class.xlsx" not in ask(address, f"{second}/files").text
    assert ask(address, "/tab/guessed/files").status == 410
    assert ask(address, f"{first}/results/all.zip").status == 404
    (upload,) = temporary.rglob("*.xlsx")
    assert stat.S_IMODE(upload.parents[2].stat().st_mode) == 0o700


def test_a_large_upload_is_refused_before_it_is_read(address):
    headers = {"Origin": address.rstrip("/"), "Content_Type": "multipart/form-data; boundary=b"}
    answer = ask(address, f"{new_tab(address)}/files", "POST", Content_Length=10**9, **headers)
    assert answer.status == 413


def test_uploads_stay_in_their_folder_and_within_limits(tmp_path, monkeypatch):
    uploads = Uploads(tmp_path / "uploads")
    names = ["../../a.csv", r"C:\marks\A.CSV", "..", "b\n?.csv", "é" * 300 + ".csv"]
    kept = [uploads.add(name, io.BytesIO(b"1")) for name in names]
    assert kept[:4] == ["a.csv", "a.csv", "file", "b__.csv"] and kept[4].endswith("é.csv")
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {uploads.folder}
    with pytest.raises(InputError):
        uploads["../uploads/a.csv"]
    monkeypatch.setattr("cogdiag.app.uploads._MOST_MEGABYTES_UNPACKED", 1)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", bytes(2 * 10**6))
    with pytest.raises(LimitError, match="unpacked"):
        uploads.add("book.xlsx", packed)
    with pytest.raises(LimitError, match="up to 20 files"):
        for number in range(20):
            uploads.add(f"{number}.csv", io.BytesIO())


def test_a_port_in_use_is_named(address):
    port = urlsplit(address).port
    result = CliRunner().invoke(app, ["app", "--no-browser", "--port", str(port)])
    assert result.exit_code == 2 and f"Cannot use port {port}" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="it takes POSIX signals")
def test_the_command_listens_on_loopback_and_ctrl_c_leaves_nothing(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "cogdiag", "app", "--no-browser"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    ) as process:
        try:
            address = process.stdout.readline().split()[-1]
            sockets = psutil.Process(process.pid).net_connections()
            assert [each.laddr.ip for each in sockets] == ["127.0.0.1"]
            tab, own = new_tab(address), address.rstrip("/")
            act(address, f"{tab}/files", "demo:study", Origin=own)
            assert act(address, f"{tab}/skills", "run", Origin=own).status == 303
            assert len(list(tmp_path.rglob("*.xlsx"))) >= 2
        finally:
            process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[1].endswith("Stopped.\n")
    assert process.returncode == 130 and not list(tmp_path.iterdir())
