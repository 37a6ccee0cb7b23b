import numpy as np
import pytest
from small_tests import CHAIN, dina_data, q_frame

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.models.specify import specify
from cogdiag.reporting.verdicts import Verdict, verdicts

TWINS = "100 011 100 011 100 011 111 111"
STRUCTURES = ["saturated", "independent", "loglinear", "higher-order", "higher-order:2pl"]


def in_waves(n=1500):
    """Group a is asked nothing on A3."""
    scores, q = dina_data(n)
    groups = np.resize(["a", "b"], n)
    scores = scores.astype(float)
    scores.loc[groups == "a", q["A3"] == 1] = np.nan
    return scores, q, groups


@pytest.mark.usefixtures("short_chains")
@pytest.mark.parametrize("structure", STRUCTURES)
def test_attributes_that_only_come_together_are_open_under_every_structure(structure):
    fit = cd.fit(*dina_data(1000, TWINS), "dina", structure=structure, starts=2)
    assert fit.open_attributes == ["A2", "A3"]
    assert fit.undetermined.mean().tolist() == pytest.approx([0, 0.72, 0.72], abs=0.05)
    ends = fit.prevalence_range.loc[["A2", "A3"], ["lowest", "highest"]]
    np.testing.assert_allclose(ends, [[0.25, 1]] * 2, atol=0.04)
    assert fit.n_identified_params == 16 + (2 if structure == "independent" else 3)
    assert "'A2', 'A3' cannot be determined" in str(fit) and "Class proportions" not in str(fit)
    assert "'A2', 'A3'" in cd.accuracy(fit).notes[0]


@pytest.mark.parametrize(
    ("structure", "is_open"), list(zip(STRUCTURES, [True, False, True, False, True], strict=True))
)
def test_a_structure_with_few_enough_parameters_settles_what_the_items_leave(structure, is_open):
    fit = cd.fit(*dina_data(500, "10 10 10 11 11 11"), "dina", structure=structure, starts=1)
    assert fit.undetermined.any().tolist() == [False, is_open]
    assert fit.n_identified_params == 12 + 2


@pytest.mark.parametrize("structure", STRUCTURES[1:])
@pytest.mark.parametrize("hierarchy", [None, CHAIN[:1]])
@pytest.mark.parametrize("rows", ["110 011 101", "1000 1100 1110 0011", "1000 0100 1011 0111"])
def test_the_count_is_the_rank_of_the_totals_by_differences(rows, hierarchy, structure):
    model = specify(as_qmatrix(q_frame(rows)), "dina", structure=structure, hierarchy=hierarchy)
    params = model.structure.neutral()
    params = params + np.random.default_rng(5).uniform(-0.4, 0.4, len(params))

    def totals(at):
        return np.bincount(model.equivalence_classes.of_class, model.structure.proportions(at)[0])

    slopes = [(totals(params + h) - totals(params - h)) / 2e-5 for h in 1e-5 * np.eye(len(params))]
    assert model.identification.n_params == np.linalg.matrix_rank(slopes, 1e-8)


def test_attributes_that_can_trade_places_are_open_unless_given_values_name_them():
    scores, q = dina_data(1000, TWINS)
    fit = cd.fit(scores, q, "acdm", starts=1)
    assert fit.open_attributes == ["A2", "A3"] and "which is which" in str(fit)
    assert fit.n_identified_params == fit.n_params and "which is which" in str(cd.check_q(q))
    shares = fit.class_proportions.groupby(lambda profile: profile[1:]).sum()
    ends = fit.prevalence_range.loc["A2", ["lowest", "highest"]].tolist()
    assert ends == pytest.approx([shares["11"], 1 - shares["00"]], abs=1e-4)
    fixed = {"i2": {"00": 0.1, "10": 0.2, "01": 0.7, "11": 0.8}}
    assert not cd.fit(scores, q, "acdm", fixed=fixed, starts=1).undetermined.any(axis=None)


def test_many_classes_are_decided_too():
    rows = np.eye(15, dtype=int)
    rows[13:, 0] = rows[13, 14] = rows[14, 13] = rows[12, 1] = 1
    model = specify(as_qmatrix(rows), "dina", structure="higher-order")
    assert np.flatnonzero(model.identification.open).tolist() == [13, 14]


@pytest.mark.usefixtures("short_chains")
@pytest.mark.parametrize("structure", STRUCTURES[:3])
def test_a_group_that_was_never_asked_widens_the_range_by_its_share(structure):
    scores, q, groups = in_waves()
    fit = cd.fit(scores, q, "dina", groups=groups, structure=structure, starts=1)
    ranges = fit.prevalence_range
    assert (ranges.highest - ranges.lowest).tolist() == pytest.approx([0, 0, 0.5])
    assert fit.n_params - fit.n_identified_params == {"saturated": 4, "independent": 1}.get(
        structure, 3
    )
    assert "Nobody in group 'a' answered an item on 'A3'" in str(fit)
    table = cd.compare_groups(fit).prevalence
    assert table["prevalence"].isna().tolist() == [False] * 4 + [True, False]
    assert table["reason"][4] == "a group answered no item on it"


def test_no_headline_rests_on_what_a_group_was_never_asked():
    scores, q, groups = in_waves()
    analysis = cd.analyze(scores, q, groups=groups, models="dina", starts=1)
    findings, advice = " ".join(analysis.findings), " ".join(analysis.advice)
    low, high = analysis.fit.prevalence_range.loc["A3", ["lowest", "highest"]]
    assert f"only within a range: A3 {low:.0%} to {high:.0%}." in findings
    assert "most common" not in findings and "on their whole profile" not in findings
    assert "correctly on A1 and A2. No accuracy can be stated for A3" in findings
    assert "7 of the 15 items could not" in findings
    assert "Missing responses leave A3 undetermined for 50%" in advice
    assert "needs only the attribute" not in advice


def test_advice_tells_a_missing_item_from_an_unanswered_one():
    scores, q = dina_data(1500, "10 10 10 11 11 11 01 01")
    groups = np.resize(["a", "b"], 1500)
    options = {"models": "dina", "model": "dina", "starts": 1}
    lacking = " ".join(cd.analyze(scores.iloc[:, :6], q[:6], **options).advice)
    assert "needs only the attribute" in lacking and "Missing responses" not in lacking
    scores = scores.astype(float)
    scores.loc[groups == "a", ["i7", "i8"]] = np.nan
    analysis = cd.analyze(scores, q, groups=groups, **options)
    assert analysis.fit.undetermined["A2"].groupby(groups).any().tolist() == [True, False]
    assert "nobody in their group answered" in (advice := " ".join(analysis.advice))
    assert "needs only the attribute" not in advice


def test_booklets_that_never_join_the_attributes_give_no_whole_profile():
    scores, q = dina_data(1000, "10 01 " * 4)
    scores = scores.mask(np.add.outer(np.arange(1000), np.arange(8)) % 2 == 0)
    findings = " ".join(cd.analyze(scores, q, starts=1).findings)
    assert "most common" not in findings and "nobody answered on every attribute" in findings


def test_in_scoring_flags_do_not_depend_on_the_other_rows():
    scores, q = dina_data(300, "10 10 10 11 11 01 01")
    values = cd.fit(scores, q, "dina", starts=1).estimates
    scores = scores.astype(float)
    scores.loc[:99, ["i6", "i7"]] = np.nan
    whole, part = (values.evaluate(each).undetermined for each in (scores, scores[:100]))
    assert whole[:100].equals(part)


def test_a_step_that_was_not_reached_is_not_called_unanswered():
    scores, q = dina_data(500, "10 10 10 01 01 01")
    q = q.rename({"i4": "i1", "i5": "i2", "i6": "i3"}).reset_index()
    q.insert(1, "step", [1] * 3 + [2] * 3)
    graded = (scores.iloc[:, :3] * (1 + scores.iloc[:, 3:].to_numpy())).astype(float)
    graded.iloc[0], graded.iloc[1] = 0, np.nan
    found = verdicts(cd.fit(graded, q, starts=1))
    assert found[:2, 1].tolist() == [Verdict.NOT_REACHED, Verdict.NOT_ASKED]
