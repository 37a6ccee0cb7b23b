"""A replication of a study with a measure, beside the same fit and statistic in GDINA.

Ours includes simulating the data, measuring recovery and writing the folder; GDINA gets the data.
"""

from time import process_time

from measuring import show

import cogdiag as cd

_FIXED = {"items": 20, "attributes": 4, "n": 1000, "guess": [0.1, 0.3], "slip": [0.1, 0.3]}
_FIT = "f <- GDINA(x, q, verbose = 0)"
_MODELS = 'c("GDINA", "DINA", "DINO", "ACDM", "LLM", "RRUM")'
_OURS, _THEIRS = 50, 5  # replications
CASES = {
    "absolute_fit": ({}, {}, f"{_FIT}; modelfit(f)"),
    "validate_q": ({"method": "pvaf"}, {"q_errors": 0.05}, f"{_FIT}; Qval(f)"),
    "select_item_models": ({}, {}, f"{_FIT}; modelcomp(f)"),
    "coverage": ({}, {}, f'{_FIT}; extract(f, "catprob.se", SE.type = 3)'),
    "calibration": ({}, {}, f"{_FIT}; CA(f)"),
    "compare": ({}, {}, f"for (m in {_MODELS}) GDINA(x, q, m, verbose = 0)"),
    "dif": ({"method": "wald"}, {"groups": 2}, "GDINA::dif(x, q, g[, 1])"),
}


def run(peer):
    rows = []
    for name, (options, settings, code) in CASES.items():
        design = {"fixed": _FIXED | settings | {"measures": {name: options}}}
        cd.run_study(design, reps=1, workers=1)
        began = process_time()
        study = cd.run_study(design, reps=_OURS, workers=1)
        ours, theirs = (process_time() - began) / _OURS, 0
        assert study.failures.empty
        for at in range(_THEIRS):
            data, q = study.design.data(0, at), study.design.fitted_q(0, at)
            groups = {"g": data.responses[["group"]].astype(int)} if "groups" in settings else {}
            peer.give(x=data.responses[q.index], q=q, **groups)
            theirs += peer.value(f"sum(system.time({{{code}}})[1:2])") / _THEIRS
        rows.append({"measure": name, "ours": ours, "GDINA": theirs, "times": theirs / ours})
    show("CPU seconds per replication: G-DINA, 1,000 x 20, K=4", rows)
