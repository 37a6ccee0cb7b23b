import json

import pytest
from samples import Q, dina

import cogdiag as cd

DESIGN = {
    "name": "<script>",
    "replications": 2,
    "fixed": {"items": 9, "attributes": 3, "starts": 1},
    "factors": {"n": [50, 100]},
}


@pytest.mark.parametrize(
    "make, shown, key",
    [
        (lambda: cd.analyze(dina(n=150), Q, models="dina", starts=1, plug_in=True), "BIC", "fits"),
        (lambda: cd.run_study(DESIGN, workers=1), "profile_accuracy", "summary"),
        (lambda: cd.run_study(DESIGN, workers=1).design, "2 conditions", "factors"),
        (lambda: cd.plan(Q, "dina", max_n=50, reps=3, threads=1), "Assumed", "curve"),
    ],
)
def test_a_workflows_result_prints_shows_and_exports(make, shown, key):
    result = make()
    html = result._repr_html_()
    assert shown in str(result) and shown in html
    assert "<table" in html and "<script>" not in html
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))[key]
