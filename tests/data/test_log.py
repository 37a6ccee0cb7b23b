import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from cogdiag.data import Log, Responses
from cogdiag.errors import LimitError

matrices = arrays(np.int8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(-1, 2))


def both_ways(scores):
    items = tuple(f"i{item}" for item in range(scores.shape[1]))
    dense = Responses(scores, items, pd.Index([f"p{row}" for row in range(len(scores))]))
    return dense, dense.with_scores(dense.log)


def assert_same(sparse, dense):
    assert sparse.is_sparse and not dense.is_sparse
    assert (sparse.n_rows, sparse.items, sparse.notes) == (dense.n_rows, dense.items, dense.notes)
    assert sparse.index.equals(dense.index)
    assert_array_equal(sparse.answered, dense.answered)
    for part, expected in zip(sparse.log, dense.log, strict=True):
        assert_array_equal(part, expected, strict=True)
    assert "responses" in str(sparse)
    assert "scores" not in vars(sparse)
    assert_array_equal(sparse.scores, dense.scores, strict=True)


def test_a_log_lists_what_was_given():
    log = Log.of_matrix(np.array([[1, -1, 0], [-1, -1, -1], [-1, 2, -1]], np.int8))
    assert [part.tolist() for part in log] == [[0, 2, 2, 3], [0, 2, 1], [1, 0, 2]]
    assert [part.dtype for part in log] == [np.int64, np.int32, np.int8]


@given(matrices, st.data())
def test_sparse_responses_do_what_dense_ones_do(scores, data):
    dense, sparse = both_ways(scores)
    rows = data.draw(st.lists(st.integers(0, len(scores) - 1), min_size=1))
    items = data.draw(st.lists(st.integers(0, scores.shape[1] - 1), min_size=1))
    assert_same(sparse.take(rows), dense.take(rows))
    assert_same(sparse.select(items), dense.select(items))
    assert_same(sparse.noting("A note."), dense.noting("A note."))
    order = data.draw(st.permutations(range(len(dense.log.items))))
    shuffled = [part[order] for part in (dense.log.rows(), *dense.log[1:])]
    assert_same(dense.with_scores(Log.of_responses(*shuffled, len(scores))), dense)


def test_a_matrix_past_the_limit_is_refused():
    one = np.zeros(1, np.int8)
    few = Responses(one[None], tuple(map(str, range(10_000))))
    many = few.with_scores(Log.of_responses(one, one, one, 100_000))
    with pytest.raises(LimitError, match="100,000 respondents x 10,000 items"):
        many.to_frame()
