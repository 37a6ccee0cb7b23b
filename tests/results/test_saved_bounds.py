import json

import pytest
from persons import READ, Q, repeated_test

import cogdiag as cd
from cogdiag.errors import InputError


def test_a_proportion_rounded_past_its_bound_opens_but_a_negative_one_does_not(tmp_path):
    table, _ = repeated_test(60)
    cd.fit(table, Q, "dina", **READ, starts=1, plug_in=True).calibration.save(
        path := tmp_path / "m"
    )
    saved = json.loads(path.read_text("utf-8"))
    first, second, *_ = (p for p in saved["structure_parameters"] if p["term"] == "proportion")

    def load_with(value):
        first["value"], second["value"] = value, first["value"] + second["value"] - value
        path.write_text(json.dumps(saved), "utf-8")
        return cd.load(path)

    assert load_with(9.5e-19).evaluate(table, **READ).mastery.notna().all(axis=None)
    with pytest.raises(InputError, match="do not suit"):
        load_with(-1e-6)
