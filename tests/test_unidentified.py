"""What the responses leave open gets no number, no suggestion and no charge."""

import json

import numpy as np
import pandas as pd
import pytest
from small_tests import dina_data

import cogdiag as cd
from cogdiag.reporting.blocks import Table, Text
from cogdiag.reporting.sections import accuracy, q_matrix

pytestmark = pytest.mark.filterwarnings("ignore:After .* sweeps")

TWINS = "100 011 100 011 100 011 111 111"
SINGLES = "100 100 100 " * 2 + "010 010 010 " + "001 001 001"


def booklets(*taken, n=400):
    """Simulated responses of groups that each took some of the items."""
    responses, q = dina_data(n * len(taken), SINGLES)
    groups = np.arange(len(taken)).repeat(n)
    answered = np.array([np.isin(range(len(q)), items) for items in taken])
    return responses.where(answered[groups]), q, groups


@pytest.fixture(scope="module")
def occasions():
    """The first group shares no item with the others, and nobody answered on both A1 and A3."""
    responses, q, groups = booklets(range(3), range(3, 9), range(6, 12))
    return cd.analyze(responses, q, groups=groups, models="dina", starts=1)


def tables_of(section, analysis):
    return {each.name: each.frame for each in section.blocks(analysis) if isinstance(each, Table)}


@pytest.mark.parametrize("method", ["evidence", "pvaf", "iterative", "wald"])
def test_entries_of_attributes_that_can_trade_places_stay_and_others_are_mended(method):
    responses, q = dina_data(2000, TWINS)
    wrong = q.copy()
    wrong.loc["i2", "A1"] = 1
    result = cd.validate_q(cd.fit(responses, wrong, starts=2), method)
    assert (result.suggested[["A2", "A3"]] == q[["A2", "A3"]]).all(axis=None)
    assert result.changes.loc["i2", "remove"] == "A1"
    assert any("not checked: 'A2', 'A3'" in note for note in result.notes)


def test_an_attribute_open_in_one_group_is_still_checked_on_the_items_of_another():
    responses, q, groups = booklets(range(3), range(3, 12), n=1000)
    wrong = q.copy()
    wrong.loc["i4", "A2"] = 1
    result = cd.validate_q(cd.fit(responses, wrong, groups=groups, starts=1))
    assert result.changes["remove"].to_dict() == {"i4": "A2"}
    assert any("in some groups" in note for note in result.notes)


@pytest.mark.parametrize("options", [{}, {"structure": "loglinear", "clusters": range(500)}])
def test_the_interval_of_an_open_attribute_reaches_past_its_range(options):
    fit = cd.fit(*dina_data(500, TWINS), "dina", starts=1, **options)
    table = fit.prevalence_interval.join(fit.prevalence_range[["lowest", "highest"]])
    twins = table.loc[["A2", "A3"]]
    assert (twins["lower"] < twins["lowest"] - 0.02).all()  # the end is itself an estimate
    assert twins["upper"].tolist() == pytest.approx([1, 1])
    assert table.loc["A1", "upper"] - table.loc["A1", "lower"] < 0.15


def test_only_identified_attributes_have_accuracy_correlations_and_cut_offs():
    analysis = cd.analyze(*dina_data(500, TWINS), models="dina", starts=1)
    tables = tables_of(accuracy, analysis)
    assert set(tables["accuracy"].dropna(how="all").index.get_level_values("attribute")) == {"A1"}
    assert "accuracy_profiles" not in tables
    found = json.loads(json.dumps(analysis.baselines.to_dict(), allow_nan=False))
    assert found["correlations"]["A1"] == {"A1": 1, "A2": None, "A3": None}
    assert list(found["total_score"]["attributes"]) == ["A1"]
    assert found["total_score"]["profile"] is None


def test_attributes_that_nobody_answered_together_have_no_figures(occasions):
    correlations = occasions.baselines.correlations
    assert np.argwhere(correlations.isna()).tolist() == [[0, 2], [2, 0]]
    assert occasions.baselines.total_score is None
    assert tables_of(accuracy, occasions)["accuracy"].isna().all(axis=None)


def test_each_model_is_charged_for_what_can_be_identified(occasions):
    table = cd.baselines(occasions.fits["G-DINA"]).table
    # Besides 12 items: one linked group's mean and variance, or 1 + 3 + 3 proportions.
    assert table["parameters"].tolist() == [15, 24 + 2, 24 + 7]
    assert table["BIC"].iloc[2] == pytest.approx(table["-2LL"].iloc[2] + 31 * np.log(1200))


def test_the_q_matrix_is_not_called_identifiable_against_the_other_findings(occasions):
    assert cd.check_q(dina_data(1, TWINS)[1]).identifiable == "no"
    text = next(each for each in q_matrix.blocks(occasions) if isinstance(each, Text)).text
    assert "is identifiable" not in text and "do not determine every parameter" in text


@pytest.mark.parametrize("structure", ["saturated", "loglinear"])
def test_a_group_with_items_of_its_own_has_the_errors_that_it_has_alone(structure):
    responses, q, groups = booklets(range(3), range(3, 9), range(6, 12))
    together = cd.standard_errors(cd.fit(responses, q, groups=groups, structure=structure))
    alone = cd.standard_errors(cd.fit(responses.iloc[:400, :3], q.iloc[:3, :1]))
    assert together.rank == 24 + 7
    pd.testing.assert_series_equal(together.items["se"][:6], alone.items["se"], rtol=0.01)
