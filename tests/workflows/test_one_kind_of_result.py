import json

import pytest
from samples import Q, dina

import cogdiag as cd
from cogdiag.data import as_qmatrix, as_responses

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
        (lambda: as_qmatrix(Q), "A3", "entries"),
        (lambda: as_responses(dina(n=9), as_qmatrix(Q), groups=["<script>"] * 9), "i15", "groups"),
    ],
)
def test_a_result_prints_shows_and_exports(make, shown, key):
    result = make()
    html = result._repr_html_()
    assert shown in str(result) and shown in html
    assert "<table" in html and "<script>" not in html
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))[key]
