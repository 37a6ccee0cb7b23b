import numpy as np
import pandas as pd
import pytest

from cogdiag.data import as_qmatrix, as_responses, stream_responses
from cogdiag.errors import CogdiagError, CogdiagWarning

pytestmark = pytest.mark.filterwarnings("error")
Q = as_qmatrix(pd.DataFrame({"add": [1, 0, 1], "carry": [0, 1, 1]}, ["q1", "q2", "q3"]))


@pytest.fixture
def rows():
    return pd.DataFrame(
        {
            "id": ["ann", "ann", "bo", "bo", "cy"],
            "time": ["pre", "post", "pre", "post", "post"],
            "arm": ["a", None, "b", "B", "c"],
            "q1": [0, 1, 1, 1, 0],
            "q2": [0, 1, 0, 0, 1],
            "q3": [None, 0, None, 1, 1],
        }
    )


def widened(rows, name):
    wide = rows.pivot(index="id", columns="time", values=list(Q.items)).dropna(axis=1, how="all")
    wide.columns = [name.format(item=item, time=time) for item, time in wide.columns]
    return wide.assign(arm=["a", "b", "c"]).reset_index()


def assert_as_in_rows(data):
    data = data.take(data.answered)
    assert data.occasions.names == ("pre", "post")
    assert data.occasions.of_row.tolist() == [0, 1, 0, 1, 1]
    assert data.occasions.persons.tolist() == [0, 0, 1, 1, 2]
    assert data.groups.tolist() == [0, 0, 1, 1, 2]
    assert data.index.tolist() == ["ann", "ann", "bo", "bo", "cy"]
    assert data.scores.tolist() == [[0, 0, -1], [1, 1, 0], [1, 0, -1], [1, 0, 1], [0, 1, 1]]
    assert "1 of the 3 people have no responses on some occasion." in data.notes


def test_a_row_per_person_and_occasion(rows, tmp_path):
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    for source in (rows, path, rows.set_index("id"), rows.set_index(["id", "time"])):
        assert_as_in_rows(as_responses(source, Q, occasion="time", groups="arm"))
    assert_as_in_rows(as_responses(rows, Q, occasion=list(rows.time), groups=rows.arm))
    (whole,) = stream_responses(path, Q, rows=1, occasion="time", groups="arm")
    assert_as_in_rows(whole)


def test_a_row_per_response(rows):
    long = rows.melt(["id", "time", "arm"], var_name="item", value_name="score")
    long.loc[5:, "arm"] = None
    assert_as_in_rows(as_responses(long, Q, occasion="time", groups="arm"))
    assert_as_in_rows(as_responses(long, Q, occasion=long.time, groups="arm"))
    with pytest.raises(CogdiagError, match=r"a second response.*occasion="):
        as_responses(long, Q)


@pytest.mark.parametrize(
    "name", ["{time}_{item}", "{item}.{time}", "{time}{item}", "{item} ({time})"]
)
def test_a_row_per_person(rows, name):
    wide = widened(rows, name)
    for occasion in (["pre", "post"], "pre,post"):
        assert_as_in_rows(as_responses(wide, Q, occasion=occasion, groups="arm"))
    long = wide.melt(["id", "arm"], var_name="item", value_name="score")
    assert_as_in_rows(as_responses(long, Q, occasion="pre,post", groups="arm"))


def test_faults_of_a_row_per_person(rows):
    wide = widened(rows, "{time}_{item}")
    with pytest.raises(CogdiagError, match=r"occasion=\['pre', 'post'\]"):
        as_responses(wide[["id", "pre_q1", "post_q1"]], Q)
    with pytest.raises(CogdiagError, match="no item columns for the occasion 'mid'"):
        as_responses(wide, Q, occasion="pre,mid,post")
    with pytest.raises(CogdiagError, match="column 'post_q2': '7'"):
        as_responses(wide.assign(post_q2=[0, 7, 1]), Q, occasion="pre,post")
    with pytest.raises(CogdiagError, match="rows 1 and 3 are both 'ann'"):
        as_responses(wide.assign(id=["ann", "bo", "ann"]), Q, occasion="pre,post")
    with pytest.warns(CogdiagWarning, match="If the person was absent"):
        as_responses(wide, Q, occasion="pre,post", blanks="wrong")


def test_columns_without_names_in_common_go_by_position():
    wide = pd.DataFrame(
        [[0, 0, 1, 1, 1, 0]] * 3, columns=["t1_a", "t1_b", "t1_c", "t10_a", "t10_b", "t10_c"]
    )
    data = as_responses(wide, as_qmatrix(np.eye(3)), occasion=["t1", "t10"])
    assert data.scores.tolist() == [[0, 0, 1], [1, 1, 0]] * 3
    assert data.occasions.persons.tolist() == [0, 0, 1, 1, 2, 2]


def order_of(times, **options):
    frame = pd.DataFrame({"id": "ann", "when": times, "q1": 0, "q2": 1, "q3": 1})
    data = as_responses(frame, Q, occasion="when", **options)
    return list(data.occasions.names), " ".join(data.notes)


@pytest.mark.parametrize(
    "names",
    [
        "2,10,11.5",
        "2023-11-02,2024-01-15",
        "20.11.2023,3.2.2024",
        "11/20/2023,2/3/2024",
        "Pre-test,mid,posttest,Follow-up",
        "t1,t2,t10",
        "pre,post 1,post 2",
        "post 2023,pre 2024",
        "autumn,winter,spring",
        "Spring 2023,Fall 2023,Spring 2024",
    ],
)
def test_occasions_are_ordered_in_time(names):
    assert order_of(names.split(",")[::-1])[0] == names.split(",")


def test_an_order_that_is_guessed_is_said_and_can_be_given():
    for unclear in (["red", "blue"], ["1/2/2024", "2/1/2024"]):
        names, notes = order_of(unclear)
        assert names == unclear and "as they first appear" in notes
    assert order_of(["red", "blue"], occasion_order="blue,red") == (["blue", "red"], "")
    assert order_of(pd.Categorical(["a", "b"], ["b", "c", "a"], True)) == (["b", "a"], "")
    assert order_of(pd.to_datetime(["2024-05-01", "2024-01-09"]))[0] == ["2024-01-09", "2024-05-01"]


@pytest.mark.parametrize(
    "change, options, message",
    [
        ({"time": ["pre"] * 4 + ["post"]}, {}, "rows 1 and 2 are both 'ann' on the occasion 'pre'"),
        ({"arm": list("abbbb")}, {"groups": "arm"}, "id 'ann'.*group is 'b'.*has 'a'"),
        ({"arm": list("aabcc")}, {"clusters": "arm"}, "id 'bo'.*cluster is 'c'"),
        ({"w": [1, 1, 2, 3, 1]}, {"weights": "w"}, "id 'bo'.*weight is '3'"),
        ({"n": 2}, {"frequencies": "n"}, "does not go with occasions"),
        ({"id": list("abcde")}, {}, "nobody has responses on two occasions"),
        ({"id": list("abcde"), "time": 1}, {}, "only the occasion '1'"),
        ({"id": ["a", "a", None, "b", "b"]}, {}, "row 3 has no id"),
        ({"time": [1, 2, 1, None, 1]}, {}, "row 4.*occasion is missing"),
        ({}, {"occasion_order": "pre,pots"}, "'post', which is not among"),
    ],
)
def test_faults_are_named(rows, change, options, message):
    with pytest.raises(CogdiagError, match=message):
        as_responses(rows.assign(**change), Q, occasion="time", **options)


def test_occasions_need_ids_and_a_column(rows):
    with pytest.raises(CogdiagError, match="needs ids"):
        as_responses(rows.drop(columns="id"), Q, occasion="time")
    with pytest.raises(CogdiagError, match="Did you mean 'time'"):
        as_responses(rows, Q, occasion="tiem")


def test_scoring_takes_any_of_the_occasions(rows):
    later = rows[rows.time == "post"]
    assert as_responses(later, Q, subset=True, occasion="time").occasions.names == ("post",)
    for data in (
        as_responses(later, Q, subset=True, occasion="time", occasion_order=["pre", "post"]),
        as_responses(widened(later, "{time}_{item}"), Q, subset=True, occasion="pre,post"),
    ):
        assert data.occasions.names == ("pre", "post")
        assert data.occasions.of_row.tolist() == [1, 1, 1]
