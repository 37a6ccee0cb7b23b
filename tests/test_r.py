"""The manual's page on R runs, and gives R what Python has."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cogdiag as cd
from cogdiag.data import as_qmatrix, as_responses

PAGE = Path(__file__).resolve().parents[1] / "docs/r.md"
RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
CHECKS = """
stopifnot(
  identical(rownames(mastery), responses$id), identical(people$id, responses$id),
  is.character(items$item), is.numeric(items$se), is.numeric(m2$p), people$responses[2] == 8,
  identical(rownames(criteria), comparison$model), all(nchar(people$profile) == 2),
  isTRUE(all.equal(criteria$BIC, comparison$BIC)),
  isTRUE(all.equal(analysis$respondents$add, people$add))
)
loglik <- function(x, ...) cd$fit(x, q, starts = 1L, ...)$loglik
for (kind in c(as.logical, as.numeric, as.character, as.factor)) {
  stopifnot(abs(loglik(data.frame(lapply(responses[-1], kind)), "dina") - fit$loglik) < 1e-3)
}
stopifnot(
  abs(loglik(as.matrix(responses[-1]), "dina") - fit$loglik) < 1e-3,
  loglik(responses, "dina", hierarchy = list(c("add", "carry"))) < fit$loglik,
  loglik(responses, model = list(i7 = "dina")) > fit$loglik
)
write.csv(mastery, "from-r.csv")
"""


def test_the_page_on_r(tmp_path):
    if not RSCRIPT or subprocess.run([RSCRIPT, "-e", "library(reticulate)"]).returncode:
        pytest.skip("there is no Rscript with reticulate, on the PATH or in RSCRIPT")
    examples = re.findall(r"^```r\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S)
    (tmp_path / "page.R").write_text("\n".join([*examples, CHECKS]), "utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable, "PATH": path}
    subprocess.run([RSCRIPT, "page.R"], cwd=tmp_path, env=environment, check=True)
    own = cd.fit(tmp_path / "responses.csv", tmp_path / "q.csv", "dina", seed=1).mastery
    np.testing.assert_allclose(pd.read_csv(tmp_path / "from-r.csv", index_col=0), own, atol=1e-9)


def test_an_integer_na_of_r_is_missing():
    scores = np.array([[1, -(2**31)], [0, 1]], np.int32)
    for given in (scores, pd.DataFrame(scores)):
        assert as_responses(given, as_qmatrix([[1], [1]])).scores.tolist() == [[1, -1], [0, 1]]
