import numpy as np
import pandas as pd
import pytest

from cogdiag.data import as_qmatrix
from cogdiag.errors import InputError

ENTRIES = [[1, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "item,add,carry\n01,1,0\n02,0,1\n03,1,1\n",
        "Grade 4\n\n Item ; add ; carry \r\n01;1;0\r\n;;\r\n02;0;1,0\r\n03;1;1\r\n",
        '"","add","carry"\n"01",TRUE,FALSE\n"02",FALSE,TRUE\n"03",TRUE,TRUE\n',
        '"add" "carry"\n"01" 1 0\n"02" 0 1\n"03" 1 1\n',
        ",item,add,carry\n1,01,1,0\n2,02,0,1\n3,03,1,1\n",
        "add,carry,item,Remarks,\n1,0,01,easy,\n0,1,02,,\n1,1,03,hard,\n",
        "item,add,carry\n01,1,\n02,,1\n03,1,1\n",
        "item,add,carry\n01,x,\n02,,✓\n03,X,yes\n",
        "item,add,carry\n01,1,\n02,0,x\n03,1,x\n",
        'Question,Skills\n01,add\n02,carry\n03,"Add, carry"\n',
        "item;Teilkompetenz\n01;add\n02;carry\n03;add + carry\n",
        "item,skills\n01,add.\n02,carry\n03,add/carry\n",
        "item,skills\n01,add\n02,carry\n03,add and carry\n\nVersion 2\n",
        "item,skills\n01,add\n02,carry\n03,add et carry\n",
        "item,add,carry\n01,1,0\n02,0,1\n03,1,1\nTotaal,2,2\n",
        "item,add,carry\n01,1,0\n02,0,1\n03,1,1\n,2,2\n",
        "item,skill\n01,add\n02,carry\n03,add\n03,carry\n",
        "item,Skill 1,Skill 2\n01,add,\n02,carry,\n03,carry,add\n",
        "item,skills\n01,['add']\n02,['carry']\n03,\"['add', 'carry']\"\n",
    ],
)
def test_spellings_of_one_file(write, text):
    q = as_qmatrix(write(text))
    assert (q.items, q.attributes, q.named) == (("01", "02", "03"), ("add", "carry"), True)
    assert q.entries.tolist() == ENTRIES


@pytest.mark.parametrize(
    "text",
    [
        "1,0\n0,1\n1,1\n",
        " 1  0\n 0  1\n 1  1",
        "A1,A2\n1,0\n0,1\n1,1",
        ",A1,A2\n1,1,0\n2,0,1\n3,1,1",
    ],
)
def test_unnamed_items(write, text):
    for q in (as_qmatrix(write(text)), as_qmatrix(ENTRIES), as_qmatrix(pd.DataFrame(ENTRIES))):
        assert (q.items, q.attributes, q.named) == (
            ("item1", "item2", "item3"),
            ("A1", "A2"),
            False,
        )
        assert q.entries.tolist() == ENTRIES


def test_one_attribute_with_row_names(write):
    q = as_qmatrix(write(",add\na,1\nb,1\n"))
    assert (q.items, q.attributes) == (("a", "b"), ("add",))


def test_entries_are_a_locked_copy_and_levels_stay():
    source = np.array([[2, 0], [0, 1], [1, 1]], np.int8)
    q = as_qmatrix(source)
    source[0, 0] = 1
    assert q.entries[0, 0] == 2
    assert q.entries.dtype == np.int8
    assert not q.entries.flags.writeable
    assert as_qmatrix(q) is q


def test_steps_are_gathered_and_read_back(write):
    q = as_qmatrix(write("item,Cat,A,B\nx,2,0,1\ny,1,1,1\nx,1,1,0\n"))
    for each in (q, as_qmatrix(q.to_frame()), as_qmatrix(write(q.to_frame().to_csv()))):
        assert each.row_labels == ("x:1", "x:2", "y")
        assert each.entries.tolist() == ENTRIES
        assert each.step_of_row.tolist() == [1, 2, 1]
        assert each.max_scores.tolist() == [2, 1]


def test_graded_option_repeats_rows(q):
    graded = as_qmatrix(q, graded={"e2": 3})
    assert graded.row_labels == ("E1", "E2:1", "E2:2", "E2:3", "E3", "E4")
    assert graded.entries[1:4].tolist() == [[0, 1]] * 3
    assert as_qmatrix(ENTRIES, graded=2).max_scores.tolist() == [2, 2, 2]
    assert graded.select(["E3", "E2"]).row_labels == ("E2:1", "E2:2", "E2:3", "E3")
    with pytest.raises(InputError, match="3 steps"):
        as_qmatrix(graded, graded=2)
    with pytest.raises(InputError, match="top score"):
        as_qmatrix(q, graded=0)


def test_finding_selecting_and_dropping(q):
    assert q.find_items([" e3", 0]) == [2, 0]
    assert q.find_attributes("CARRY") == [1]
    assert q.select("E1").entries.tolist() == [[1, 0]]
    assert q.drop(["E2"]).items == ("E1", "E3", "E4")
    assert q.with_entries(q.entries[::-1]).entries[1].tolist() == [1, 1]
    with pytest.raises(InputError, match="Did you mean 'carry'"):
        q.find_attributes(["cary"])
    with pytest.raises(InputError, match="no anchor at position 4"):
        q.find_items([4], what="anchor")
    with pytest.raises(InputError, match="no item measures 'carry'"):
        q.drop(["E2", "E3"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,A,B\nx,1,0\ny,1,0\n", "no item measures 'B'"),
        ("item,A,B\nx,1,1\ny,0,0\n", "'y' is all zeros"),
        ("item,A,B\nx,1,0\nX,0,1\n", "item 'X' appears twice"),
        ("item,A,A\nx,1,0\ny,0,1\n", "attribute 'A' appears twice"),
        ("item,A,B\nx,1,0\n\ny,0.5,1\n", "row 4, column 'A': '0.5'"),
        ("item,A,B\nx,1,0\ny,,1\n", "row 3, column 'A': the entry is empty"),
        ("item,A,B\nx,1,main\ny,1,minor\n", "column 'B': 'main'"),
        ("item,A,text\nx,1,x\ny,1,\nz,1,?\n", r"column 'text': '\?'"),
        ("item,A,note\nx,1,o\ny,1,\nz,1,o\n", "column 'note': 'o'"),
        ("item,A,B,step\nx,1,0,1\ny,0,1,1\n", "column 'step'.*q_columns="),
        ("item,A,B,Wert\nx,1,0,2\ny,0,1,1\nz,1,1,3\n", "column 'Wert'.*q_columns="),
        ("item,A,B,key\nx,1,0,0\ny,0,1,1\nz,1,1,1\n", "column 'key'.*q_columns="),
        ("item,A,B,skill\nx,1,0,1\ny,0,1,2\nz,1,1,2\n", "column 'skill'.*q_columns="),
        ("item,A,count\nx,1,1\ny,0,1\n", "column 'count'.*q_columns="),
        ("item,A,B\nx,1,0\ny,0,1\nz,,\n", r"row 4 \('z'\) has no entries"),
        ("item,Teil\nx,1\ny,2\nz,2\n", "column 'Teil'.*skill numbers"),
        ("1,0,1\n0,1,1\n1,1,2\n", "column '3'.*q_columns="),
        ("item,skills\nx,1\ny,2\nz,1.2\n", "one skill or two"),
        ('item,skills\nx,"add, carry"\ny,count\n', "always named together"),
        ("item,skills\nx,a\ny,\nz,b\n", "row 3, column 'skills' names no skill"),
        ("id,item,resp,Qmatrix__A\n1,x,1,1\n2,x,0,0\n1,y,1,1\n", "row 3.*differs"),
        ("No,A,B\n1,1,0\n2,0,1\n3,1,1\n", "'No' holds item numbers"),
        ("1 1 0\n2 0 1\n3 1 1\n4 1 0\n", "holds item numbers"),
        ("1,0,1,1,0,1\n0,1,1,0,1,1\n", "transposed"),
        ("item,step,A\nx,1,1\nx,3,1\n", r"'x' has steps \[1, 3\]"),
        ("item,A,B\n", "no items"),
        ("\n", "is empty"),
    ],
)
def test_faults_are_named(write, text, message):
    with pytest.raises(InputError, match=message):
        as_qmatrix(write(text))


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("item,A,B,Total\nx,1,0,1\ny,0,1,1\nz,1,1,2\n", "'Total'"),
        ("item,Points,A,B\nx,1,1,0\ny,1,0,1\nz,1,1,1\n", "'Points'"),
        ("item,key,A,B\nx,4,1,0\ny,1,0,1\nz,2,1,1\n", "'key'"),
        ("item,Answer,A,B\nx,D,1,0\ny,A,0,1\nz,A,1,1\n", "'Answer'"),
        ("item,Category,A,B\nx,algebra,1,0\ny,algebra,0,1\nz,shape,1,1\n", "'Category'"),
        ("item,A,B\nx,1,0\ny,0,1\nz,1,1\n\nLegend\nA,adds\n", "row 6 ('Legend'), row 7"),
        ("item,A,B\nx,1,0\ny,0,1\nz,1,1\n1 = skill needed\n", "row 5"),
        (",Number,Shape\nitem,A,B\nx,1,0\ny,0,1\nz,1,1\n", "row 1"),
        ("item,A,B\nx,1,0\ny,0,1\nz,1,1\nTotal,2,2\n", "row 5 ('Total')"),
        ("item,A,B\nx,1,0\ny,0,1\nz,1,1\n\nNote: agreed, at last\n", "row 6 ('Note: agreed')"),
        (
            "id,item,resp,Qmatrix__A,Qmatrix__B\n1,x,1,1,0\n1,y,1,0,1\n2,x,0,1,0\n2,z,0,1,1",
            "'resp'",
        ),
    ],
)
def test_what_is_left_out_is_named(write, text, left_out):
    q = as_qmatrix(write(text))
    assert (q.items, q.attributes, q.entries.tolist()) == (("x", "y", "z"), ("A", "B"), ENTRIES)
    assert left_out in " ".join(q.notes)


@pytest.mark.parametrize(
    "text",
    [
        'item_id,knowledge_code\n7,[2]\n8,[10]\n9,"[10, 2]"\n',
        "item,skill\n7,2\n8,10\n9,2\n9,10\n",
        "item,skill1,skill2\n7,2,\n8,10,\n9,2,10\n",
        "item,skill_id\n7,2\n8,10\n9,2_10\n",
        "item;skills\n7;2\n8;10\n9;2,10\n",
    ],
)
def test_skills_by_number(write, text):
    q = as_qmatrix(write(text))
    assert (q.items, q.attributes, q.entries.tolist()) == (("7", "8", "9"), ("2", "10"), ENTRIES)


@pytest.mark.parametrize("name", ["text", "step", "points", "sum", "skill2", "topic"])
def test_an_attribute_may_have_any_name(write, name):
    for column in (("0", "1", "1"), ("", "x", "x")):
        q = as_qmatrix(write("item,skill1,{}\nx,1,{}\ny,0,{}\nsum,1,{}\n".format(name, *column)))
        assert (q.attributes, q.entries.tolist()) == (("skill1", name), ENTRIES)
    ones = write(f"item,A,{name}\nx,1,1\ny,0,1\n")
    assert as_qmatrix(ones, q_columns=f"A:{name}").attributes == ("A", name)


def test_attributes_named_by_numbers(write):
    path = write("1,2\n1,0\n0,1\n1,1\n")
    assert as_qmatrix(path).entries.tolist() == ENTRIES
    assert as_qmatrix(write(",1,2\nx,1,0\ny,0,1\nz,1,1\n", "r.csv")).entries.tolist() == ENTRIES
    assert "q_header='none'" in as_qmatrix(path).notes[0]
    assert as_qmatrix(path, q_header=False, q_columns="1:2").entries.tolist() == [[1, 2], *ENTRIES]


def test_a_last_item_may_need_the_sum_of_the_levels_above(write):
    assert len(as_qmatrix(write("item,A,B\ni1,1,0\ni2,1,1\ni3,0,1\ni4,2,2\n")).items) == 4


@pytest.mark.parametrize("header", [None, ["A1", "A2", "A3"], ["add", "carry", "borrow"]])
def test_an_attribute_with_levels_that_every_item_needs(write, header):
    entries = [[2, 0, 0], [1, 1, 1], [1, 2, 0], [1, 0, 2]]
    frame = pd.DataFrame(entries, columns=header)
    for source in (frame, write(frame.to_csv(index=False, header=bool(header)))):
        assert as_qmatrix(source).entries.tolist() == entries


def test_default_names_are_attributes_even_if_only_one_has_levels(write):
    assert as_qmatrix(write("A1,A2\n2,0\n1,1\n1,0\n")).entries[:, 0].tolist() == [2, 1, 1]


@pytest.mark.parametrize(
    "text",
    [
        "item,A,B,Wert\nx,2,0,2\ny,0,1,1\nz,1,1,2\n",  # the sum
        "item,A,B,Wert\nx,2,0,1\ny,0,1,1\nz,1,2,2\n",  # the count
        "item,A,B,Wert\nx,2,0,4\ny,0,1,1\nz,1,2,3\n",  # above every level
        "item,A,B,part\nx,2,0,1\ny,0,1,2\nz,1,2,2\n",
        "item,skill1,skill2\nx,1,0\ny,2,0\nz,1,2\n",
    ],
)
def test_other_columns_beside_levels_are_still_refused(write, text):
    with pytest.raises(InputError, match="looks like a total"):
        as_qmatrix(write(text))
