import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cogdiag.data import as_qmatrix, as_responses, stream_responses
from cogdiag.data.response_input import widened
from cogdiag.errors import CogdiagError, InputError, LimitError

ITEMS = [f"i{item}" for item in range(40)]
Q = as_qmatrix(pd.DataFrame({"item": ITEMS, "skills": ["add", "carry"] * 20}))


@pytest.fixture
def log():
    """Thirty people answer two of forty items each, in shuffled rows."""
    rng = np.random.default_rng(0)
    person = np.arange(60) // 2
    frame = pd.DataFrame(
        {
            "id": [f"00{each}" for each in person],
            "item": (ITEMS * 2)[:60],
            "score": rng.integers(2, size=60),
            "class": person % 3,
            "w": person % 4 + 1,
            "wave": np.arange(60) % 2,
        }
    )
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture
def sparsely(monkeypatch):
    def sparsely(read):
        with monkeypatch.context() as patch:
            patch.setattr(widened, "SPARSE_ABOVE_CELLS", 0)
            return read()

    return sparsely


def spelt(log, *spellings):
    return log.assign(score=[spellings[row % len(spellings)] for row in range(len(log))])


@pytest.mark.parametrize("suffix", [None, ".csv", ".parquet"])
@pytest.mark.parametrize(
    "spellings, options",
    [
        ((0, 1, 1), {}),
        ((0, 1, 9, None), {"missing": 9}),
        (("y", "n"), {"recode": "y=1,n=0"}),
        (("A", "b", "C"), {"key": dict(zip(ITEMS, "ABCA" * 10, strict=True))}),
        ((0, 1), {"groups": "class", "weights": "w", "clusters": "class", "covariates": "w"}),
        ((0, 1), {"frequencies": "w"}),
        ((0, 1), {"occasion": "wave"}),
    ],
)
def test_sparse_and_dense_readings_agree(log, sparsely, tmp_path, suffix, spellings, options):
    source = spelt(log, *spellings)
    if suffix:
        path = tmp_path / f"log{suffix}"
        source.to_csv(path, index=False) if suffix == ".csv" else source.to_parquet(path)
        source = path
    dense = as_responses(source, Q, **options)
    sparse = sparsely(lambda: as_responses(source, Q, **options))
    assert sparse.is_sparse and not dense.is_sparse
    assert "scores" not in vars(sparse)
    assert sparse.notes == dense.notes
    pd.testing.assert_frame_equal(sparse.as_table(), dense.as_table())
    assert_array_equal(sparse.weights, dense.weights)
    assert_array_equal(sparse.clusters, dense.clusters)


def test_a_log_is_its_pivot(log, sparsely):
    expected = log.pivot(index="id", columns="item", values="score").loc[log.id.unique(), ITEMS]
    read = sparsely(lambda: as_responses(log, Q))
    assert list(read.ids) == list(expected.index)
    assert_array_equal(read.to_frame(), expected)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda log: spelt(log, 0, 1, 1, 0, 99), "row 5 .*'99' is not a score.*missing"),
        (lambda log: spelt(log, 1, 2), "If 1 is wrong and 2 is right"),
        (lambda log: spelt(log, 1), "but no 0"),
        (lambda log: pd.concat([log, log[:1]]), "row 61 .*a second response.*attempts='first'"),
        (lambda log: log.assign(item="x" + log.item), "no column for"),
    ],
)
def test_sparse_and_dense_refusals_agree(log, sparsely, change, message):
    def refusal():
        with pytest.raises(CogdiagError, match=message) as caught:
            as_responses(change(log), Q)
        return str(caught.value)

    assert sparsely(refusal) == refusal()


def test_unanswered_items_are_refused_only_in_a_small_test(log, sparsely):
    log = log[log.item != "i7"]
    with pytest.raises(InputError, match="'i7'"):
        as_responses(log, Q)
    bank = as_qmatrix(pd.DataFrame({"item": ITEMS, "skills": np.arange(40) % 13 + 1}))
    for read in (sparsely(lambda: as_responses(log, Q)), as_responses(log, bank)):
        assert "Nobody answered 1 of the Q-matrix's items: 'i7'." in read.notes
        assert (read.scores[:, 7] == -1).all()


def test_sparse_responses_are_matched_to_another_qmatrix(log, sparsely):
    other = as_qmatrix(pd.DataFrame({"item": ["new", *ITEMS[:4:-1]], "skills": "add"}))
    read = sparsely(lambda: as_responses(as_responses(log, Q), other))
    assert read.is_sparse
    assert_array_equal(read.scores, as_responses(log, other, subset=True).scores)
    graded = sparsely(lambda: as_responses(spelt(log, 0, 2), as_qmatrix(Q, graded=2)))
    with pytest.raises(InputError, match="'2' is not a score of 0 or 1"):
        as_responses(graded, Q)


def test_one_form_of_a_bank_is_sparse_too(sparsely):
    form = pd.DataFrame({"i30": ["A", "B", None], "i2": [1, 0, 1], "i11": ["C", "C", "D"]})
    options = {"subset": True, "key": {"i30": "A", "i11": "D", "i5": "B"}}
    read = sparsely(lambda: as_responses(form, Q, **options))
    assert read.is_sparse
    for part, expected in zip(read.log, as_responses(form, Q, **options).log, strict=True):
        assert_array_equal(part, expected, strict=True)


def test_a_large_log_never_becomes_a_matrix(tmp_path):
    names = np.arange(30_000)
    q = as_qmatrix(pd.DataFrame({"item": names, "skills": names % 7 + 1}))
    path = tmp_path / "log.csv"
    pd.DataFrame({"id": names, "item": names[::-1], "score": names % 2}).to_csv(path, index=False)
    pieces = list(stream_responses(path, q, rows=20_000))
    assert [(piece.is_sparse, piece.n_rows) for piece in pieces] == [(True, 20_000), (True, 10_000)]
    assert_array_equal(np.concatenate([piece.log.items for piece in pieces]), names[::-1])
    with pytest.raises(LimitError, match="did not meet is wrong too"):
        as_responses(path, q, blanks="wrong")


def attempts(**columns):
    return pd.DataFrame({"id": "ann", "item": "i0", "score": [0, 1, 2], **columns})


def kept(frame, which, **options):
    read = as_responses(frame, as_qmatrix(Q, graded=2), subset=True, attempts=which, **options)
    return read.scores[0, 0], " ".join(read.notes)


@pytest.mark.parametrize(
    "name, stamps",
    [
        ("attempt", [10, 11, 9]),
        ("order_id", ["10", "11", "9"]),
        ("time", [1.7e9, 1.8e9, 1.6e9]),
        ("Timestamp", ["2025-01-02T10:00Z", "2025-01-02 10:30:05Z", "2025-01-02T11:00+02:00"]),
        ("timestamp", pd.to_datetime(["2025-01-02", "2025-02-01", "2024-12-31"], utc=True)),
        ("date", ["02.01.2025", "01.02.2025", "31.12.2024"]),
        ("date", ["2 Jan 2025 09:00", "1 Feb 2025 08:00", "31 Dec 2024 10:00"]),
        ("time", ["1/2/2025 11:00 AM", "1/2/2025 1:00 PM", "1/2/2025 9:00 AM"]),
    ],
)
def test_attempts_are_ordered_by_their_column(name, stamps):
    frame = attempts(**{name: stamps})
    assert (kept(frame, "first")[0], kept(frame, "last")[0]) == (2, 1)
    assert "left out 2 of 3 responses" in kept(frame, "last")[1]
    assert f"last at an item, by '{name}'" in kept(frame, "last")[1]


@pytest.mark.parametrize("others", [{}, {"time": [12, 40, 3]}, {"time": ["0:12", "0:40", "0:03"]}])
def test_attempts_are_otherwise_in_row_order(others):
    assert (kept(attempts(**others), "first")[0], kept(attempts(**others), "last")[0]) == (0, 2)
    assert kept(attempts(when=[2, 3, 1]), "last", attempt_order="when")[0] == 1


def test_a_row_without_a_response_is_no_attempt():
    frame = attempts(score=[9, 1, None], attempt=[1, 2, None])
    assert kept(frame, "first", missing=9)[0] == kept(frame, "last", missing=9)[0] == 1


@pytest.mark.parametrize("which", ["first", "last"])
def test_attempts_are_those_that_pandas_keeps(which):
    rng = np.random.default_rng(1)
    columns = {"id": rng.integers(9, size=900), "item": rng.choice(ITEMS, 900)}
    frame = pd.DataFrame(columns | {"score": rng.integers(2, size=900)})
    frame["attempt"] = rng.integers(3, size=900)
    single = frame.sort_values("attempt", kind="stable").drop_duplicates(["id", "item"], keep=which)
    read = as_responses(frame, Q, attempts=which).to_frame().sort_index()
    pd.testing.assert_frame_equal(read, as_responses(single, Q).to_frame().sort_index())


@pytest.mark.parametrize(
    "frame, which, message",
    [
        (attempts(date=["1/2/2025", "2/1/2025", "1/3/2025"]), "first", "day or the month first"),
        (attempts(date=["soon", "later", "never"]), "first", "does not hold numbers or dates"),
        (attempts(attempt=[1, None, 3]), "first", "row 2, column 'attempt' is empty"),
        (attempts(date=[1, 2, 3]).drop(columns="id"), "first", "needs an id column"),
        (attempts(), "best", "'first' or 'last'"),
        (pd.DataFrame({"i0": [0, 1]}), "first", "applies to a table with a row per response"),
    ],
)
def test_attempts_without_an_order_are_refused(frame, which, message):
    with pytest.raises(InputError, match=message):
        kept(frame, which)
