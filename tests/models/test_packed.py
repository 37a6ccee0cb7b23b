import json
from base64 import b64decode

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from small_tests import ROWS, dina_data

import cogdiag as cd
from cogdiag.errors import InputError
from cogdiag.models.file import storage


@pytest.fixture(scope="module")
def calibration():
    responses, q = dina_data(100, ROWS, 0.15)
    return cd.fit(responses, q.iloc[::-1, ::-1], {"i10": "dina"}).calibration


@pytest.fixture
def saved(calibration, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MOST_NUMBERS_UNPACKED", 0)
    calibration.save(path := tmp_path / "model.json")
    return path, json.loads(path.read_text())


def test_packed_draws_come_back_exactly_in_the_stated_order(calibration, saved):
    path, content = saved
    path.write_text(json.dumps(content, sort_keys=True))
    draws = calibration.draws
    assert_array_equal(cd.load(path).draws.probabilities, draws.probabilities, strict=True)
    table = cd.Calibration(draws.model, draws.probabilities[0], np.zeros(0)).item_probabilities
    equated = (table.item == "i10") & table.duplicated(["item", "probability"])
    first = np.frombuffer(b64decode(content["draws"]["packed_item_probabilities"][0]), "<f8")
    assert_array_equal(first, table.probability[~equated])


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda texts: texts[1:], "must hold"),
        (lambda texts: [], "must hold"),
        (lambda texts: [text[4:] for text in texts], "lacks some values"),
        (lambda texts: ["é" + text for text in texts], "not base 64"),
        (lambda texts: ["/" * 12 + text[12:] for text in texts], "from 0 to 1"),
    ],
)
def test_damaged_draws_are_refused(saved, damage, message):
    path, content = saved
    draws = content["draws"]
    draws["packed_item_probabilities"] = damage(draws["packed_item_probabilities"])
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        cd.load(path)
