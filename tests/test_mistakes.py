"""Empty input and the wrong kind of argument give a result or our own error, never a raw one."""

import inspect
import json
from contextlib import suppress

import numpy as np
import pytest
from small_tests import dina_data

import cogdiag as cd

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
RESPONSES, Q = dina_data(200, "100 110 001 " * 3)
GROUPS = ["a", "b"] * 100
RESULTS = {"fit", "a", "small", "analysis", "study", "plan", "result", "residuals", "validation"}
PUBLIC = [getattr(module, name) for module in (cd, cd.plot) for name in module.__all__]
# The public functions of a result, as the name of their first parameter shows.
OF_RESULTS = [
    each
    for each in filter(inspect.isfunction, PUBLIC)
    if next(iter(inspect.signature(each).parameters)) in RESULTS
]


@pytest.fixture(scope="module")
def fit():
    return cd.fit(RESPONSES, Q, groups=GROUPS, starts=1)


@pytest.fixture(scope="module")
def blank(fit):
    return fit.calibration.evaluate(RESPONSES.iloc[:2] * np.nan, groups=GROUPS[:2])


def call(function, first, folder):
    others = {
        "path": folder / "x.html",
        "folder": folder,
        "respondent": 0,
        "b": first,
        "large": first,
    }
    names = list(inspect.signature(function).parameters)[1:]
    return function(first, **{name: others[name] for name in names if name in others})


def test_blank_rows_print(blank):
    assert (
        "0 respondents" in str(blank) and "2 of the rows have no responses" in blank._repr_html_()
    )
    figures = json.loads(json.dumps(blank.to_dict(), allow_nan=False))
    assert (figures["n"], figures["bic"], figures["prevalence"]) == (0, None, {})


@pytest.mark.parametrize("function", OF_RESULTS)
def test_no_raw_error_comes_of_blank_rows_or_of_the_wrong_argument(function, blank, tmp_path):
    with pytest.raises(cd.CogdiagError):
        call(function, RESPONSES, tmp_path)
    assert not list(tmp_path.iterdir())
    with suppress(cd.CogdiagError):
        str(call(function, blank, tmp_path))


def test_a_group_without_respondents_has_no_bars(fit):
    scored = fit.calibration.evaluate(RESPONSES, groups=["b"] * 200)
    widths = [bar.get_width() for bars in cd.plot.prevalence(scored).containers for bar in bars]
    assert widths == pytest.approx(scored.prevalence.tolist(), abs=0.05)


def test_refit_reads_responses_as_fit_does(fit):
    other = dina_data(200, "100 110 001 " * 3, seed=1)[0].assign(sex=GROUPS).iloc[:, ::-1]
    expected = cd.fit(other, Q, groups="sex")
    assert fit.refit(responses=other, groups="sex").loglik == pytest.approx(
        expected.loglik, abs=0.1
    )
    for mistake in ("dina", other):
        with pytest.raises(cd.CogdiagError, match="refit takes"):
            fit.refit(mistake)
