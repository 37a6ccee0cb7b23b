"""Small and lopsided samples, where the attributes are sampled one at a time."""

import numpy as np
import pytest
from scipy.special import logit

import cogdiag as cd
from cogdiag.errors import LimitError, UnavailableError

pytestmark = pytest.mark.usefixtures("few_sweeps")
Q = cd.random_q(36, 15)


def responses(n):
    return cd.simulate(Q, n, "dina", guess=0.1, slip=0.1).responses.astype(float)


def test_plausible_values_of_an_unasked_attribute_are_drawn_for_each_respondent():
    x = responses(400)
    x.loc[100:, Q["A1"] > 0] = np.nan
    shares = cd.plausible_values(cd.fit(x, Q, "dina"), 64).profiles[:, 100:, 0].mean(axis=1)
    assert shares.std() < 0.1  # with one random number for all of them it would be over 0.2


def test_one_respondent_shows_no_structure_and_one_response_is_refused():
    x = responses(1)
    analysis = cd.analyze(x, Q, models="dina")
    assert analysis.is_noise and analysis.comparison["se"].isna().all()
    x.iloc[:, 1:] = np.nan
    with pytest.raises(UnavailableError, match="20 responses or more, not 1"):
        cd.analyze(x, Q, models="dina")


@pytest.mark.parametrize("n_clusters", [1, 2])
def test_few_clusters_do_not_shrink_the_error_of_a_comparison(n_clusters):
    x = responses(40)
    plain, clustered = (
        cd.compare(cd.fit(x, Q, "dina", clusters=clusters)).loc["No structure", "se"]
        for clusters in (None, np.arange(40) % n_clusters)
    )
    assert clustered == pytest.approx(plain)


def test_three_clusters_widen_the_intervals_as_a_t_with_two_degrees_does():
    x = responses(90)
    plain, clustered = (
        np.diff(logit(cd.fit(x, Q, "dina", clusters=each).prevalence_interval[["lower", "upper"]]))
        for each in (None, np.arange(90) % 3)
    )
    assert (clustered / plain).min() == pytest.approx(4.303 / 1.96, rel=1e-3)


def test_plots_and_scored_blanks_work_or_say_why_not():
    x = responses(30)
    fit = cd.fit(x, Q, "dina")
    bars = cd.plot.prevalence(fit).patches
    assert [bar.get_width() for bar in bars] == pytest.approx(fit.prevalence.tolist(), abs=1e-6)
    assert len(cd.plot.profile(fit, 3).get_yticks()) == 15
    for plot, result in ((cd.plot.residual_heatmap, cd.residuals), (cd.plot.mesa, cd.validate_q)):
        with pytest.raises(UnavailableError, match="sampled one at a time"):
            plot(result(fit))
    with pytest.raises(UnavailableError, match="No respondent has any response"):
        cd.residuals(fit.calibration.evaluate(x * np.nan))


def test_the_accuracy_of_a_calibration_of_too_many_items_is_refused(monkeypatch):
    calibration = cd.fit(responses(30), Q, "dina").calibration
    monkeypatch.setattr("cogdiag.diagnostics.accuracy._MOST_ITEMS_SAMPLED", 35)
    with pytest.raises(LimitError, match="accuracy of a fit"):
        cd.accuracy(calibration)


def test_dif_lists_the_classes_as_its_command_does(monkeypatch):
    monkeypatch.setattr("cogdiag.models.attributewise.choosing.MOST_CLASSES_BY_DEFAULT", 2)
    q = cd.random_q(8, 2)
    x = cd.simulate(q, 200, "dina").responses
    assert len(cd.dif(x, q, ["a", "b"] * 100, "dina", starts=1).table) == 8
