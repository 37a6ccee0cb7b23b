"""Use an installed cogdiag from outside the checkout. This script has no main guard on purpose."""

import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import cogdiag as cd
from cogdiag.workflows.study import load_design

package = Path(cd.__file__).parent
assert "site-packages" in package.parts
assert (package / "py.typed").exists()
assert all(getattr(cd, name) for name in cd.__all__)
assert len(load_design("sen-cohen").conditions) == 384

command = Path(sys.executable).with_name("cogdiag")
subprocess.run([command, "demo", "-o", "demo"], check=True, stdout=subprocess.DEVNULL)
assert "simulated" in Path("demo/report.html").read_text("utf-8").lower()

design = {"fixed": {"items": 12, "attributes": 3, "model": "dina"}, "factors": {"n": [100, 400]}}
study = cd.run_study(design, "study", reps=30, workers=2)
cd.write_study_report(study, "study/report.html")
assert study.summary.probability_rmse.is_monotonic_decreasing

assert cd.plan("demo/simulated-q.csv", "dina", rmse=0.05).n > 50
with subprocess.Popen([command, "app", "--no-browser"], stdout=subprocess.PIPE, text=True) as app:
    try:
        address, local = app.stdout.readline().split()[-1], build_opener(ProxyHandler({}))
        assert b"blank template" in local.open(address).read()
        assert b"WebSocket" in local.open(f"{address}static/app.js").read()
    finally:
        app.terminate()
print("The installed package runs the demo, a study, a plan and the app.")
