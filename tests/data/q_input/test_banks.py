import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cogdiag.data import as_qmatrix


@pytest.mark.parametrize("layout", ["lists", "pairs", "matrix"])
def test_a_bank_is_read_in_each_layout(write, layout):
    entries = np.eye(200, dtype=int)[np.arange(600) % 200]
    entries[np.arange(600), np.random.default_rng(0).integers(200, size=600)] = 1
    items, skills = entries.nonzero()
    pairs = pd.DataFrame({"item_id": items + 1000, "knowledge_code": skills + 1})
    lists = pairs.groupby("item_id").knowledge_code.agg(lambda each: str(each.tolist()))
    frame = {
        "lists": pd.concat([lists, lists[:50]]).reset_index(),
        "pairs": pairs,
        "matrix": pd.DataFrame(entries, lists.index, range(1, 201)).reset_index(),
    }[layout]
    q = as_qmatrix(write(frame.to_csv(index=False)))
    assert q.items == tuple(map(str, range(1000, 1600)))
    assert q.attributes == tuple(map(str, range(1, 201)))
    assert_array_equal(q.entries, entries.astype(np.int8), strict=True)


def test_two_skills_named_together_do_not_stop_a_bank():
    skills = [f"s{skill}" for skill in range(20)] + ["mean, median"]
    q = as_qmatrix(pd.DataFrame({"item": range(21), "skills": skills}))
    assert q.attributes[-2:] == ("mean", "median")
    assert "'mean' and 'median' are always named together" in " ".join(q.notes)
