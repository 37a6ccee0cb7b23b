"""The example of docs/architecture.md: a structure is one class, and one line that lists it."""

from itertools import pairwise
from typing import ClassVar

import numpy as np
import pytest
from features import inputs

import cogdiag as cd
from cogdiag.models import structures
from cogdiag.models.structures.loglinear import LogLinear


class Neighbours(LogLinear):
    """Each attribute is associated only with the next in the alphabet."""

    spellings: ClassVar = {"neighbours": "neighbours"}
    usage = "neighbours"

    def attribute_sets(self):
        order = self.classes.canonical_attributes
        return [(k,) for k in order] + list(pairwise(order))


def test_it_is_fitted_sampled_tested_and_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(structures, "FAMILIES", [*structures.FAMILIES, Neighbours])
    responses, q, _ = inputs((), 200)
    fits = {
        name: cd.fit(responses, q, "dina", structure=name, starts=1)
        for name in ("independent", "neighbours", "loglinear")
    }
    fit = fits["neighbours"]
    assert list(fit.estimates.structure_coefficients["term"]) == [
        "A1",
        "A2",
        "A3",
        "A1:A2",
        "A2:A3",
    ]
    assert cd.lr_test(fits["independent"], fit).df == 2
    assert cd.lr_test(fit, fits["loglinear"]).df == 1
    with pytest.raises(cd.CogdiagError, match="not nested"):
        cd.lr_test(fits["loglinear"], fit)
    assert cd.absolute_fit(fit).df == cd.absolute_fit(fits["loglinear"]).df + 1
    assert cd.standard_errors(fit).classes["se"].notna().all()
    fit.calibration.save(tmp_path / "model.json")
    scored = cd.load(tmp_path / "model.json").evaluate(responses)
    np.testing.assert_allclose(scored.mastery, fit.mastery)
    np.testing.assert_allclose(fit.mastery, fits["loglinear"].mastery, atol=0.1)
