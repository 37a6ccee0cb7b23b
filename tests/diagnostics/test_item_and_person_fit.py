import numpy as np
import pandas as pd
import pytest
from small_tests import dina_data, enumerated_joint, with_gaps

import cogdiag as cd


def test_item_fit_matches_its_formulas():
    scores, q = dina_data(rows="10 01 10 01 11 11")
    scores = with_gaps(scores, 0.2).dropna(how="all")
    fit = cd.fit(scores, q, "dino", starts=1)
    chances = np.vstack([part for _, part in fit.plug_in.posteriors()])
    guess, slip = fit.guess_slip.loc["i5", ["guess", "slip"]]
    expected, shares = np.array([guess, *[1 - slip] * 3]), fit.class_proportions.to_numpy()
    gaps = (scores.i5 == 1) @ chances / (scores.i5.notna() @ chances) - expected
    gdi = float(np.cov(expected, aweights=chances.sum(axis=0), ddof=0))
    assert cd.item_fit(fit).table.loc["i5"].tolist() == pytest.approx(
        [1 - slip - guess, gdi, np.sqrt(shares @ gaps**2), shares @ gaps]
    )


def test_an_item_that_a_group_never_took_is_left_out_of_the_average():
    scores, q = dina_data()
    groups = np.array(["b", "a"] * 500)
    scores["i15"] = scores.i15.mask(groups == "b")
    result = cd.item_fit(cd.fit(scores, q, "dina", groups=groups, starts=1))
    assert result.by_group.loc["i15", "b"].isna().all()
    np.testing.assert_allclose(result.table.loc["i15"], result.by_group.loc["i15", "a"])


def test_lz_of_graded_items_with_gaps_matches_its_definition():
    scores, q = dina_data(300)
    scores["i15"] *= 1 + scores.i1
    scores = with_gaps(scores, 0.2)
    fit = cd.fit(scores, q, "dina", graded={"i15": 2}, starts=1)
    person = scores.i15.idxmax()
    profile = "".join(map(str, fit.assigned("map")[person]))
    gap = variance = 0
    for item, score in scores.loc[person].dropna().items():
        rows = (pd.Series({item: x}) for x in range(2 + (item == "i15")))
        joint = np.array([enumerated_joint(fit.calibration, row)[profile] for row in rows])
        logs = np.log(joint / joint.sum())
        gap += logs[int(score)] - np.average(logs, weights=joint)
        variance += np.cov(logs, aweights=joint, ddof=0)
    assert cd.person_fit(fit).table.lz[person] == pytest.approx(gap / np.sqrt(variance))


@pytest.mark.parametrize("missing", [0, 0.3])
def test_person_fit_keeps_its_level_and_finds_guessers(missing):
    scores, q = dina_data(6000)
    fit = cd.fit(with_gaps(scores, missing, seed=1), q, "dina", starts=1)
    assert 0.04 < cd.person_fit(fit).share_flagged < 0.06
    guesses = with_gaps(dina_data(500, noise=0.5)[0], missing, seed=1)
    assert cd.person_fit(fit.calibration.evaluate(guesses)).share_flagged > 0.35
