import dataclasses

import numpy as np
import pandas as pd
import pytest

import cogdiag as cd
from cogdiag.cli import reading as flags
from cogdiag.data import as_qmatrix, as_responses, stream_responses
from cogdiag.errors import CogdiagWarning, InputError, LimitError

SCORES = [[1, 0, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0], [0, 0, 0, 0], [1, 0, 1, 0]]


def spelt(right, wrong):
    rows = [";".join([f"p{n}", *(right if x else wrong for x in r)]) for n, r in enumerate(SCORES)]
    return "\n".join(["id;E1;E2;E3;E4", *rows, ""])


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("Correct", "incorrect"), ("✓", "✗"), ("1.00 / 1", "0.00 / 1"), ("2,0/2", "0/2")],
)
def test_scores_in_words(q, write, right, wrong):
    assert as_responses(write(spelt(right, wrong)), q).scores.tolist() == SCORES


@pytest.mark.parametrize(
    ("right", "wrong", "advice", "options"),
    [
        ("1", "", "blanks='wrong'", {"blanks": "wrong"}),
        ("x", "", "recode='x=1'.*blanks='wrong'", {"recode": "x=1", "blanks": "wrong"}),
        ("3", "0", "recode='3=1'", {"recode": {3: 1}}),
        ("10", "0", "recode='10=1'", {"recode": "10=1"}),
        ("2.5", "0", "recode='2.5=1'", {"recode": "2.5=1"}),
        ("100%", "0%", "recode=", {"recode": "100%=1,0%=0"}),
        ("2", "1", "recode='1=0,2=1'", {"recode": "1=0,2=1"}),
        ("1", "-1", "recode='-1=0'", {"recode": "-1=0"}),
        ("Yes", "No", "recode=", {"recode": {"yes": 1, "no": 0}}),
        ("ok", "0", "recode='ok=1'", {"recode": "ok=1"}),
        ("1", "x", "recode='x=0'", {"recode": "x=0"}),
    ],
)
def test_the_advice_gives_the_clean_result(q, write, right, wrong, advice, options):
    path = write(spelt(right, wrong))
    with pytest.raises(InputError, match=advice) as refusal:
        as_responses(path, q)
    assert "missing=" not in str(refusal.value)
    assert as_responses(path, q, **options).scores.tolist() == SCORES
    assert as_responses(pd.read_csv(path, sep=";"), q, **options).scores.tolist() == SCORES
    assert next(stream_responses(path, q, **options)).scores.tolist() == SCORES


@pytest.mark.parametrize("cell", ["0.46", "0,667", "1 / 2", "Partially correct", "50%"])
def test_partial_credit_is_never_called_missing(q, write, cell):
    with pytest.raises(InputError, match="partial credit") as refusal:
        as_responses(write(spelt("1", "0") + f"z;1;{cell};0;1\n"), q)
    assert "missing=" not in str(refusal.value)


def test_points_out_of_a_graded_item(q, write):
    path = write("E1,E2,E3,E4\n1/2,1/1,0/1,1/1\n2/2,0/1,0/1,1/1\n")
    assert as_responses(path, as_qmatrix(q, graded={"E1": 2})).scores[:, 0].tolist() == [1, 2]


def test_blanks_beside_missing_codes_and_absent_items(q, write):
    path = write("id,E1,E2\na,1,\nb,abs,1\n")
    data = as_responses(path, q, blanks="wrong", missing="abs", subset=True)
    assert data.scores.tolist() == [[1, 0, -1, -1], [-1, 1, -1, -1]]
    assert as_responses(write(spelt("1", "")), q, blanks="missing").scores[0, 1] == -1
    with pytest.raises(InputError, match="empty row 3 may be a respondent"):
        as_responses(write("E1,E2,E3,E4\n1,,1,\n,,,\n1,1,,\n"), q, blanks="wrong")


SCANNED = "id,E1,E2,E3,E4\nKEY,A,B,C,D\n1,A,C,C,D\nKey,B,B,A,D\n"


def test_a_key_row_is_no_respondent(q, write):
    key = write("key,item\nA,E1\nB,E2\nC,E3\nD,E4\n", "key.csv")
    for options in ({}, {"key": key}):
        data = as_responses(write(SCANNED), q, **options)
        assert (data.ids.tolist(), data.scores.tolist()) == (["1", "Key"], SCORES[:2])
        assert "row 2 ('KEY')" in " ".join(data.notes)
    with pytest.raises(InputError, match="'B' as the key of 'E2'"):
        as_responses(write(SCANNED), q, key=list("AACD"))


@pytest.mark.parametrize("cell", ["BLANK", "MULT", "AB", "X", "?"])
def test_a_word_among_lettered_options(q, write, cell):
    path = write(SCANNED + f"3,A,{cell},C,D\n")
    with pytest.raises(InputError, match=r"missing=.*recode="):
        as_responses(path, q)
    assert as_responses(path, q, missing=cell).scores[2].tolist() == [1, -1, 1, 1]
    assert as_responses(path, q, recode={cell: 0}).scores[2].tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("id,E1,E2,E3,E4\nPoints Possible,1,1,1,1\n{}Mean (all),.5,.5,.5,1\n", ["2", "5"]),
        ("id,E1,E2,E3,E4\nMax,1,1,1,1\n{}Total:,1,1,1,2\n", ["2", "5"]),
        ("id,E1,E2,E3,E4\n,1,1,1,1\n{}", ["2"]),
        ("id,E1,E2,E3,E4\nMax\xa0marks,1,1,1,1\n{}", ["2"]),
        ("Skill,add,carry,both,add\nMax,1,1,1,1\nNom,E1,E2,E3,E4\n{}", ["1", "2"]),
        ("id,E1,E2,E3,E4\n{}Max,1,1,1,1\nMin,0,0,0,0\nNote: all sat it\n", ["4", "5", "6"]),
        ("id,E1,E2,E3,E4\n{}\nSource: the school's office\n", ["5"]),
    ],
)
def test_summaries_and_footnotes_are_left_out_by_name(q, write, text, left_out):
    data = as_responses(write(text.format("a,1,0,1,1\nb,0,1,0,1\n")), q)
    assert data.scores.tolist() == SCORES[:2]
    assert all(f"row {row} (" in " ".join(data.notes) for row in left_out)


@pytest.mark.parametrize("label", ["Täydet pisteet", "满分", ""])
@pytest.mark.parametrize("row", [2, 7])
def test_maxima_under_any_label_among_numbered_ids(q, write, label, row):
    lines = spelt("1", "0").splitlines()
    lines.insert(row - 1, f"{label};1;1;1;1")
    data = as_responses(write("\n".join(lines)), q)
    assert data.scores.tolist() == SCORES
    assert f"no respondents: row {row} (" in data.notes[0]


def test_full_marks_at_an_end_among_names_stay_with_a_note(q, write):
    data = as_responses(write("name,E1,E2,E3,E4\nLea,1,0,1,1\nBo,0,0,1,1\nUte,1,1,1,1\n"), q)
    assert data.ids.tolist() == ["Lea", "Bo", "Ute"]
    assert "'Ute') has full marks" in data.notes[0]
    assert not as_responses(write(spelt("1", "0") + "p9;1;1;1;1\n"), q).notes


@pytest.mark.parametrize("row", ["id;E1;E2;E3;E4", "Keskiarvo;0,6;0,4;0,4;0,4", "Razem;3;2;2;2"])
def test_a_lone_row_of_other_things_is_to_be_skipped(q, write, row):
    path = write(spelt("1", "0") + row)
    with pytest.raises(InputError, match=r"0 or 1\. If the row is no .*skip_rows='7'\.$"):
        as_responses(path, q)
    assert as_responses(path, q, skip_rows=7).scores.tolist() == SCORES


def test_a_long_name_with_answers_in_words_is_no_footnote(q, write):
    text = spelt("Correct", "Incorrect").replace("p4", "María de los Ángeles García López")
    assert as_responses(write(text), q).scores.tolist() == SCORES


def test_a_key_row_that_has_an_id(q, write):
    path = write("id,name,E1,E2,E3,E4\n0,ANSWER KEY,A,B,C,D\n1,Key,A,C,C,D\n2,Bo,B,B,A,D\n")
    assert as_responses(path, q).scores.tolist() == SCORES[:2]


def test_the_ends_of_a_piece_are_not_those_of_the_file(q, write):
    rows = [f"{n},1,0,1,1\n" for n in range(400)]
    rows[199:201] = ["Max,1,1,1,1\n", ",1,1,1,1\n"]
    pieces = stream_responses(write("id,E1,E2,E3,E4\n" + "".join(rows)), q, rows=200)
    assert sum(len(piece.scores) for piece in pieces) == 400


def test_a_pupil_called_max_may_have_full_marks(q, write):
    data = as_responses(write("name,E1,E2,E3,E4\nLea,1,0,1,1\nMax,1,1,1,1\nMin,0,1,0,1\n"), q)
    assert data.ids.tolist() == ["Lea", "Max", "Min"]


def test_a_column_that_says_average_drops_nobody(q, write):
    rows = "{},1,0,1,1\n{},0,1,0,1\n{},1,1,0,0\n"
    for text in (
        "id,level,E1,E2,E3,E4\n" + rows.format("a,low", "b,average", "c,high"),
        "level,E1,E2,E3,E4\n" + rows.format("average", "average", "high"),
    ):
        assert as_responses(write(text), q).scores.tolist() == SCORES[:3]


def test_picked_columns(q):
    columns = [f"{time}_{n}" for n in range(4) for time in ("pre", "post")]
    frame = pd.DataFrame(np.repeat(SCORES, 2, axis=1) * np.tile([0, 1], 4), columns=columns)
    with pytest.raises(InputError, match="by_position="):
        as_responses(frame, q, items="post_*")
    for items in ("post_*", columns[1::2], ",".join(columns[1::2])):
        data = as_responses(frame, q, items=items, by_position=True)
        assert data.scores.tolist() == SCORES
        assert "'pre_0', 'pre_1', 'pre_2', 'pre_3'" in data.notes[-1]


def test_frequencies_count_respondents(q, write):
    frame = pd.DataFrame(SCORES, columns=q.items).assign(count=[3, 1, 0, 2, 5], g=list("aabbb"))
    listed = frame.loc[frame.index.repeat(frame["count"])].drop(columns="count")
    ours = as_responses(frame, q, frequencies="count", groups="g")
    assert ours.scores.tolist() == listed[list(q.items)].to_numpy().tolist()
    assert ours.groups.tolist() == [0] * 4 + [1] * 7
    assert "frequency of 0: row 3" in ours.notes[-1]
    with pytest.raises(InputError, match="frequencies='count'"):
        as_responses(frame, q, weights="count")
    with pytest.warns(CogdiagWarning, match="frequencies='count'"):
        as_responses(frame, q)
    with pytest.warns(CogdiagWarning, match="frequencies='w'"):
        as_responses(frame.rename(columns={"count": "w"}), q, weights="w")
    for wrong in (1.5, "1,000"):
        with pytest.raises(InputError, match="not a frequency"):
            as_responses(frame, q, frequencies=[wrong, 1, 1, 1, 1])
    with pytest.raises(LimitError):
        as_responses(frame, q, frequencies=[1e12] * 5)


def test_a_missing_code_is_no_group(q):
    frame = pd.DataFrame([[1, 9, 0, 1, 9], [1, 0, 0, 1, 8]], columns=[*q.items, "g"])
    with pytest.raises(InputError, match=r"row 1.*declared missing.*recode='9=NA'"):
        as_responses(frame, q, missing=9, groups="g")
    data = as_responses(frame, q, recode="9=NA", groups="g")
    assert (data.group_names, data.scores[0, 1]) == (("8", "9"), -1)


def test_other_columns_of_a_long_table_are_named(q, write):
    path = write("id,item,score,occasion\n" + "".join(f"a,{item},1,pre\n" for item in q.items))
    assert "'occasion'" in as_responses(path, q).notes[0]


def test_one_value_serves_python_and_the_commands(q, write):
    def names(kind):
        return {each.name for each in dataclasses.fields(kind)}

    assert names(flags.Reading) == names(cd.Reading)
    reading = flags.Reading(recode="3=1", header="1").value
    assert as_responses(write(spelt("3", "0")), q, reading=reading).scores.tolist() == SCORES
    with pytest.raises(dataclasses.FrozenInstanceError):
        reading.id = "x"


@pytest.mark.parametrize(
    "options",
    [
        {"header": 0},
        {"separator": "ab"},
        {"encoding": "nonsense"},
        {"blanks": True},
        {"recode": "x"},
        {"recode": {"x": 0.5}},
        {"widths": "0"},
        {"skip_rows": "last"},
        {"sheet": "A"},
    ],
)
def test_a_faulty_option_is_named(q, write, options):
    with pytest.raises(InputError, match=f"{min(options)}="):
        as_responses(write(spelt("1", "0")), q, **options)


def test_a_summary_that_is_alone_in_the_last_piece(q, write):
    rows = "".join(f"{n},1,0,1,1\n" for n in range(200))
    (piece,) = stream_responses(write(f"id,E1,E2,E3,E4\n{rows}Mean,1,0,1,1\n"), q, rows=200)
    assert len(piece.scores) == 200
    assert piece.notes == ("data.csv: left out as no respondents: row 202 ('Mean').",)


@pytest.mark.parametrize(
    ("row", "key"),
    [("abs,abs,abs,abs", None), ("abs,Abs,ABS,abs", None), ("abs,abs,abs,abs", list("ABCD"))],
)
def test_an_absentee_is_offered_a_missing_code_before_being_skipped(q, write, row, key):
    answers = "A,B,C,A" if key else "1,0,1,0"
    present = "".join(f"{pupil},{answers}\n" for pupil in range(10))
    with pytest.raises(InputError, match=r"missing='abs'.*skip_rows='12'"):
        as_responses(write(f"id,E1,E2,E3,E4\n{present}10,{row}\n"), q, key=key)
