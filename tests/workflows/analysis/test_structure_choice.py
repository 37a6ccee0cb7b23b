import pytest

import cogdiag as cd
from cogdiag.data import as_qmatrix, as_responses
from cogdiag.estimation.settings import Settings
from cogdiag.models.specify import ModelOptions
from cogdiag.workflows.analysis.fitter import PAIRWISE, Fitter

Q = cd.random_q(items=27, attributes=9, seed=0)


def simulated(q, n):
    return cd.simulate(q, n, "dina", seed=0).responses


@pytest.mark.parametrize(
    ("k", "n", "options", "expected"),
    [
        (9, 2559, {}, PAIRWISE),
        (9, 2560, {}, None),
        (8, 100, {}, None),
        (9, 100, {"structure": "saturated"}, "saturated"),
        (9, 100, {"hierarchy": [(0, 1)]}, None),
    ],
)
def test_attributes_are_linked_in_pairs_only_where_profiles_are_many(k, n, options, expected):
    q = as_qmatrix(given := cd.random_q(items=27, attributes=k, seed=0))
    data = as_responses(simulated(given, n), q)
    assert Fitter(data, q, ModelOptions(**options), Settings()).structure == expected


def test_the_findings_name_the_structure_and_mastery_does_not_assume_it():
    analysis = cd.analyze(simulated(Q, 150), Q, models="dina", starts=1)
    assert analysis.fits["G-DINA"].model.structure_name == PAIRWISE
    assert "each of 512 profiles" in analysis.findings[0]
    assert analysis.fit.calibration.draws.model.structure_name == "saturated"
