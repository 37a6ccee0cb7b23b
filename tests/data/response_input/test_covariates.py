import numpy as np
import pandas as pd
import pytest

from cogdiag.data import as_qmatrix, as_responses
from cogdiag.errors import CogdiagError, CogdiagWarning

Q = as_qmatrix(pd.DataFrame({"add": [1, 0], "carry": [0, 1]}, ["q1", "q2"]))


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(24),
            "ses": rng.normal(size=24).round(2),
            "sex": ["m", "f", "F"] * 8,
            "grade": [4, 5] * 12,
            "q1": rng.integers(2, size=24),
            "q2": rng.integers(2, size=24),
        }
    )


def test_every_way_to_give_them_has_one_result(frame, tmp_path):
    frame.to_csv(path := tmp_path / "x.csv", index=False, sep=";", decimal=",")
    long = frame.melt(["id", "ses", "sex", "grade"], var_name="item", value_name="score")
    for source in (frame, path, long):
        for given in (["ses", "sex"], "ses,sex", "ses + sex", "~ ses + sex", frame[["ses", "sex"]]):
            found = as_responses(source, Q, covariates=given).covariates
            assert found.terms == ("ses", "sex[m]")
            assert np.array_equal(found.matrix, np.c_[frame.ses, frame.sex == "m"])
    assert as_responses(frame, Q, covariates="ses + sex + grade").notes == ()


def test_a_formula_has_interactions_categories_and_functions(frame):
    found = as_responses(frame, Q, covariates="ses * sex + C(grade) + np.exp(ses)").covariates
    assert found.terms == ("ses", "sex[m]", "grade[5]", "np.exp(ses)", "ses:sex[m]")
    assert np.array_equal(found.matrix[:, -1], frame.ses * (frame.sex == "m"))
    scaled = as_responses(frame, Q, covariates="scale(ses) + I(ses**2)").covariates
    assert scaled.matrix[:, 0].std(ddof=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "formula, terms",
    [
        ("poly(ses, 2)", ("poly(ses, 2)[1]", "poly(ses, 2)[2]")),
        ("center(`a b`)", ("center(`a b`)",)),
        ("C(sex, contr.treatment('m'))", ("sex[f]",)),
    ],
)
def test_a_column_may_stand_only_inside_a_function(frame, formula, terms):
    frame["a b"] = frame.ses
    assert as_responses(frame, Q, covariates=formula).covariates.terms == terms


def test_the_first_category_of_a_categorical_is_the_reference(frame):
    frame["grade"] = pd.Categorical(frame.grade, [6, 5, 4])
    assert as_responses(frame, Q, covariates="grade").covariates.terms == ("grade[4]",)


def test_names_of_columns_are_not_evaluated(frame, capsys):
    name = "print('ran')"
    frame = frame.rename(columns={"ses": name})
    for given in (name, [name], f"{name},grade", f"`{name}` + grade", frame[[name]]):
        found = as_responses(frame, Q, covariates=given).covariates
        assert np.array_equal(found.matrix[:, 0], frame[name])
    assert capsys.readouterr().out == ""


def test_what_describes_a_person_carries_over_occasions(frame):
    frame = frame.assign(id=frame.id // 2, ses=frame.ses.where(frame.grade == 5), hours=frame.id)
    found = as_responses(frame, Q, occasion="grade", covariates="ses,hours").covariates
    assert np.array_equal(found.matrix, np.c_[frame.ses.bfill(), frame.hours])


@pytest.mark.parametrize(
    "change, given, message",
    [
        ({"x": [None, *range(23)]}, "x", "row 1.*column 'x': the covariate is missing"),
        ({"x": [-99, *range(23)]}, "x", "'-99', which is declared missing"),
        ({"x": ["n.k.", *range(23)]}, "x", "'n.k.' is not a number"),
        ({"x": ["1,000", "2,500"] * 12}, "x", "ambiguous"),
        ({"x": 3}, "x + ses", "'x' is '3' for everyone"),
        ({"x": [1, 0] * 12}, "ses,grade,x", "'x' is collinear with 'grade', so"),
        ({}, "sess + sex", "Unknown covariate column 'sess'. Did you mean 'ses'"),
        ({}, "np.log(ses)", r"row 2.*'np.log\(ses\)' is not a finite"),
        ({}, "ses + (", "cannot be used"),
        ({}, "nothing(ses)", "Unknown.*'nothing'"),
        ({}, "q1 ~ ses", "only what predicts"),
        ({}, "~ .", "Name each covariate"),
        ({}, "0 + sex", "own intercepts"),
        ({}, "C(id) + ses", "24 terms for 24 rows"),
        ({}, np.ones(24), "takes columns' names"),
        ({}, pd.DataFrame({"x": [1, 2]}), "have 2 rows"),
    ],
)
def test_faults_are_named(frame, change, given, message):
    with pytest.raises(CogdiagError, match=message):
        as_responses(frame.assign(**change), Q, covariates=given, missing=-99)


def test_a_measurement_given_as_groups_gets_a_pointer(frame):
    with pytest.warns(CogdiagWarning, match="covariates='ses'"):
        as_responses(frame, Q, groups="ses")
