"""The folder format-1 was written by release 0.1.0, and its table by a longer run of that."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cogdiag as cd

pytestmark = pytest.mark.filterwarnings("ignore:This study was begun with")
BEGUN = Path(__file__).parent / "format-1"
FIXED = {"q": "10 01 11 10 01 11 10 01", "model": "dina", "guess": [0.1, 0.3], "n": 80}
DESIGN = {"fixed": FIXED, "factors": {"q_errors": [0, 0.2]}}


def version(folder):
    return json.loads((folder / "study.json").read_bytes())["version"]


def test_a_folder_of_the_first_release_opens_and_goes_on_as_that_release_would(tmp_path):
    folder = shutil.copytree(BEGUN, tmp_path / "study")
    assert len(cd.load_study(folder).results) == 4
    study = cd.run_study(DESIGN, folder, reps=4, workers=1)
    expected = pd.read_csv(BEGUN / "four-replications.csv", index_col=[0, 1])
    assert list(study.results) == list(expected)
    assert study.results["seed"].equals(expected["seed"])
    numbers = ["profile_accuracy", "attribute_ceiling", "probability_rmse", "loglik"]
    np.testing.assert_allclose(study.results[numbers], expected[numbers], atol=1e-4)
    assert version(folder) == 1
    cd.write_study_report(study, folder / "report.html")


def test_a_design_that_the_first_release_cannot_read_has_a_later_version(tmp_path):
    cd.run_study({"fixed": FIXED | {"measures": "absolute_fit"}}, tmp_path, reps=1, workers=1)
    assert version(tmp_path) == 2
