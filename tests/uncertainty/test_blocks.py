import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from cogdiag.uncertainty import covariance


@pytest.mark.parametrize("sandwich", [False, True])
def test_inverting_block_by_block_and_with_pivots_gives_the_same(sandwich, monkeypatch):
    rng = np.random.default_rng(0)
    roots = block_diag(rng.normal(size=(4, 9)), np.zeros((1, 1)), rng.normal(size=(5, 3)))
    roots = rng.permutation(roots)
    units = roots @ rng.normal(size=(13, 30))
    given = roots @ roots.T, units @ units.T if sandwich else None
    whole = covariance.invert(*given)
    monkeypatch.setattr(covariance, "_LARGE", 0)
    split = covariance.invert(*given)
    assert len(covariance._blocks(given[0])) == split.null_space.shape[1] == 3
    assert_allclose(split.matrix, whole.matrix, atol=1e-9)
    assert_allclose(split.errors(), whole.errors())
