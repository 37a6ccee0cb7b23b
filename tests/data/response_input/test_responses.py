import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cogdiag.data import as_qmatrix, as_responses
from cogdiag.errors import CogdiagWarning, InputError

SCORES = [[1, 0, 1, 1], [0, -1, 0, 1], [-1, -1, -1, -1]]


@pytest.fixture
def frame(q):
    return pd.DataFrame(SCORES, columns=q.items).replace(-1, np.nan)


@given(
    arrays(np.int8, st.tuples(st.integers(1, 30), st.just(4)), elements=st.integers(-1, 1)),
    st.permutations("abcd"),
    st.sampled_from(["float64", "float32", "Int64", "boolean", "object", "string", "category"]),
)
def test_column_order_and_type_do_not_matter(scores, order, dtype):
    q = as_qmatrix(pd.DataFrame({"item": list("abcd"), "A": 1}))
    frame = pd.DataFrame(np.where(scores < 0, np.nan, scores), columns=list("abcd"))
    data = as_responses(frame[order].astype(dtype), q)
    assert data.scores.tolist() == scores.tolist()
    assert data.answered.tolist() == (scores >= 0).any(axis=1).tolist()
    assert as_responses(data.to_frame(), q).scores.tolist() == scores.tolist()


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int64, np.uint64, np.float32])
def test_arrays_over_many_blocks(q, dtype):
    source = np.random.default_rng(0).integers(0, 2, (4, 70_000)).astype(dtype).T
    scores = as_responses(source, q).scores
    assert np.array_equal(scores, source)
    assert scores.dtype == np.int8
    assert scores.flags.c_contiguous
    assert not scores.flags.writeable
    assert not np.shares_memory(scores, source)


@pytest.mark.parametrize("value", [9, -1, 2, 256, 257, 0.5, np.inf, -np.inf, 1 + 1e-9, "x"])
def test_invalid_scores_name_the_cell(q, value):
    frame = pd.DataFrame(
        np.ones((70_000, 4), type(value) if value != "x" else object), columns=q.items
    )
    frame.iloc[69_000, 2] = value
    with pytest.raises(InputError, match=r"row 69001, column 'E3': .* is not a score"):
        as_responses(frame, q)
    with pytest.raises(InputError, match="row 69001, column 3"):
        as_responses(frame.to_numpy(), q)


@pytest.mark.parametrize("missing", [9, [9, 99], "9,99", ["9"]])
def test_declared_missing_codes(q, frame, missing):
    for source in (frame.fillna(9), frame.fillna(9).to_numpy(int), frame.fillna(9).astype(str)):
        assert as_responses(source, q, missing=missing).scores.tolist() == SCORES


def test_scores_above_one_need_a_graded_item(q):
    graded = as_qmatrix(q, graded={"E2": 2})
    data = as_responses([[0, 2, 1, 1]], graded)
    assert data.scores.tolist() == [[0, 2, 1, 1]]
    with pytest.raises(InputError, match=r"column 1: '2'.*graded="):
        as_responses([[2, 2, 1, 1]], graded)
    with pytest.raises(InputError, match="column 'E2': '2'"):
        as_responses(data, q)


def test_ids_are_text_and_may_repeat(q, frame):
    with pytest.warns(CogdiagWarning, match="Ids repeat"):
        data = as_responses(frame.assign(school=1, student_id=[7.0, 7.0, 8.0]), q)
    assert (data.index.name, data.index.tolist()) == ("student_id", ["7", "7", "8"])
    assert "'school'" in data.notes[0]
    assert as_responses(frame.assign(who=[3, 1, 2]), q, id="WHO").ids.tolist() == ["3", "1", "2"]
    assert data.take([2, 0]).index.tolist() == ["8", "7"]


def test_a_frame_keeps_its_index(q, frame):
    frame.index = pd.Index([30, 10, 20], name="who")
    data = as_responses(frame, q, weights=pd.Series({10: 1.0, 20: 2.0, 30: 3.0}))
    assert data.ids is None
    assert data.take(data.answered).index.tolist() == [30, 10]
    assert data.weights.tolist() == [3, 1, 2]
    assert as_responses(frame, q, id="who").ids.tolist() == ["30", "10", "20"]


def test_position_is_used_only_where_names_are_absent(q, frame):
    unnamed = as_qmatrix(q.entries)
    data = as_responses(frame.assign(id=list("xyz")), unnamed)
    assert data.scores.tolist() == SCORES
    assert "by position" in data.notes[0]
    assert as_responses(frame.set_axis(["V1", "V2", "V3", "V4"], axis=1), q).items == q.items
    assert as_responses(data.to_frame().iloc[:, ::-1], unnamed).scores.tolist() == SCORES
    with pytest.raises(InputError, match="no column for the Q-matrix's 'E1'"):
        as_responses(frame.set_axis(list("abcd"), axis=1), q)
    with pytest.raises(InputError, match="5 columns for the Q-matrix's 4 items"):
        as_responses(frame.assign(girl=[0, 1, 1]), unnamed)
    with pytest.raises(InputError, match="5 columns"):
        as_responses(np.array([[0, 1, 1, 1, 1], [1, 1, 1, 1, 1]]), q)


def test_names_as_r_and_spreadsheets_change_them():
    q = as_qmatrix(pd.DataFrame({"item": ["8a", "item 2", "00592"], "A": 1}))
    frame = pd.DataFrame({592: [1], "X8a": [0], "item.2": [np.nan]})
    assert as_responses(frame, q).scores.tolist() == [[0, -1, 1]]


def test_subsets(q, frame):
    for source in (frame[["E4", "E1"]], as_responses(frame, q).select(["E4", "E1"])):
        data = as_responses(source, q, subset=True)
        assert data.scores[0].tolist() == [1, -1, -1, 1]
        assert "'E2', 'E3'" in data.notes[0]
        with pytest.raises(InputError, match="no column for the Q-matrix's 'E2', 'E3'"):
            as_responses(source, q)
    with pytest.raises(InputError, match="no column"):
        as_responses(frame.add_prefix("other"), q, subset=True)


def test_responses_follow_another_q_matrix(q, frame):
    reverse = as_qmatrix(q.to_frame().iloc[::-1])
    data = as_responses(as_responses(frame, q, weights=[1, 2, 3]), reverse, groups=list("bab"))
    assert data.scores[:, ::-1].tolist() == SCORES
    assert (data.weights.tolist(), data.groups.tolist()) == ([1, 2, 3], [1, 0, 1])


def test_groups_and_clusters(q, frame):
    frame["g"] = pd.Categorical(["b", "a", "b"], categories=["c", "b", "a"])
    data = as_responses(frame, q, groups="g", clusters=["k", "K", "k"])
    assert (data.group_names, data.groups.tolist()) == (("a", "b", "c"), [1, 0, 1])
    assert data.clusters.tolist() == [1, 0, 1]
    assert as_responses(frame, q, groups=["NORTH", "North ", "North"]).group_names == ("North",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1, 1]}, "row 2: '-1' is not a weight"),
        ({"weights": [1, 1, np.nan]}, "row 3: the weight is missing"),
        ({"weights": [0, 0, 0]}, "All weights are 0"),
        ({"weights": [1, 1]}, "each of the 3 rows"),
        ({"weights": [[1], [1, 2], 3]}, "is not a weight"),
        ({"weights": ["1,234", "900", "5"]}, "ambiguous"),
        ({"weights": "wt"}, "Unknown weights column 'wt'"),
        ({"groups": ["a", None, "b"]}, "row 2: the group is missing"),
    ],
)
def test_faulty_options(q, frame, options, message):
    with pytest.raises(InputError, match=message):
        as_responses(frame, q, **options)


def test_faulty_shapes(q, frame):
    for source, message in [
        (frame.iloc[:0], "no respondents"),
        ([1, 0, 1, 1], "two-dimensional"),
        ([[1, 0], [1]], "differ in length"),
        (frame.iloc[:, [0, 1, 2, 3, 3]], "'E4' appears twice"),
    ]:
        with pytest.raises(InputError, match=message):
            as_responses(source, q)
    for turned in (q.to_frame().T, q.entries.T):
        with pytest.raises(InputError, match="transposed"):
            as_responses(frame, as_qmatrix(turned))


def test_answer_keys(q, write):
    chosen = write("id,E1,E2,E3,E4\nx,a,C,C ,1\ny,B,9,A,1\nz,,,,\n")
    key = {"E1": "A", "e2": "B", "E3": "c"}
    sources = [
        key,
        pd.Series(key),
        pd.Series(key).to_frame("key"),
        ["A", "B", "C", None],
        write("item,key\nE1,A\nE2,B\nE3,C\n", "tall.csv"),
        write("E1,A\nE2,B\nE3,C\n", "bare.csv"),
        write("E1,E2,E3\nA,B,C\n", "wide.csv"),
        write("item,topic,answer\nE1,x,A\nE2,y,B\nE3,z,C\n", "more.csv"),
    ]
    for source in sources:
        data = as_responses(chosen, q, key=source, missing=9)
        assert data.scores.tolist() == SCORES
        assert "read as scores: 'E4'" in data.notes[0]
    with pytest.raises(InputError, match=r"row 3 \(id 'y'\), column 'E2': '9'.*missing='9'"):
        as_responses(chosen, q, key=key)
    with pytest.raises(InputError, match="key="):
        as_responses(chosen, q)


def test_numbered_options(q):
    assert as_responses([[1, 4, 3, 9]], q, key=[1, 2, 3, 4], missing=9).scores.tolist() == [
        [1, 0, 1, -1]
    ]
    with pytest.raises(InputError, match="missing='9'"):
        as_responses([[1, 4, 3, 9]], q, key=[1, 2, 3, 4])


LONG = (
    "id,item,score,w\n07,E4,1,2\n07,E1,1,2\n03,e1,0,1\n07,E2,0,2\n07,E3,1,2\n03,E3,0,1\n03,E4,1,1\n"
)


def test_long_layout(q, write):
    data = as_responses(write(LONG + "05,E1,NA,4\n"), q, weights="w")
    assert data.scores.tolist() == SCORES
    assert (data.ids.tolist(), data.weights.tolist()) == (["07", "03", "05"], [2, 1, 4])
    melted = data.to_frame().reset_index().melt("id")
    assert as_responses(melted, q).scores.tolist() == SCORES


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("07,E1,0,2", r"row 9 \(id '07'\): a second response to item 'E1'"),
        ("03,E2,9,1", r"row 9 \(id '03'\), column 'E2': '9'"),
        ("03,E2,1,5", "row 9.*'5' differs from '1'"),
    ],
)
def test_faults_in_long_layout(q, write, row, message):
    with pytest.raises(InputError, match=message):
        as_responses(write(LONG + row), q, weights="w")
