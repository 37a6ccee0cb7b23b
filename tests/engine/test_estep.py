import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from cogdiag.engine.equal_rows import equal_rows
from cogdiag.engine.estep import expect, posterior
from cogdiag.engine.rows import pack
from cogdiag.engine.tiles import LatentGroups, allocate_tile


@pytest.mark.parametrize(
    ("n_rows", "n_steps", "n_classes", "n_groups", "missing", "extreme"),
    [
        (1, 1, 2, 1, 0.0, False),
        (300, 20, 5, 1, 0.0, False),
        (300, 25, 19, 3, 0.3, False),
        (200, 60, 70, 50, 0.9, False),
        (60, 30, 9001, 2, 0.1, False),  # several tiles
        (20, 1500, 8, 1, 0.0, True),  # a likelihood far below the smallest double
        (10, 600, 1000, 2, 0.2, True),  # both
    ],
)
def test_matches_dense_arithmetic(n_rows, n_steps, n_classes, n_groups, missing, extreme):
    rng = np.random.default_rng(n_steps)
    binary = rng.integers(0, 2, (n_rows, n_steps), np.int8)
    binary[rng.random(binary.shape) < missing] = -1
    groups, weights = rng.integers(0, n_groups, n_rows), rng.choice([1, 1, 2.5], n_rows)
    latent_groups = LatentGroups(
        rng.integers(0, 3, (n_steps, n_classes), np.uint16), 3 * np.arange(n_steps + 1)
    )
    p = rng.choice([1e-4, 0.5, 1 - 1e-4], 3 * n_steps) if extreme else rng.random(3 * n_steps)
    proportions = rng.dirichlet(np.ones(n_classes), n_groups)

    latent_group = latent_groups.of_class + latent_groups.first[:-1, None]
    logs = (binary == 1) @ np.log(p[latent_group]) + (binary == 0) @ np.log(1 - p[latent_group])
    logs += np.log(proportions[groups])
    totals = logsumexp(logs, axis=1)
    chances = np.exp(logs - totals[:, None])
    mass = chances * weights[:, None]
    answers = [
        np.bincount(latent_group.ravel(), ((binary == x).T @ mass).ravel(), len(p)) for x in (0, 1)
    ]
    sizes = [mass[groups == group].sum(axis=0) for group in range(n_groups)]

    rows, point = pack(binary, groups, weights, n_groups), np.append(p, proportions)
    tile, counts = allocate_tile([rows], latent_groups), np.zeros(len(p) + len(point))
    for memory in tile[1:]:
        memory[:] = np.nan  # what it held before must not matter
    expect(rows, latent_groups, point, tile, counts, 0, 1)
    loglik = expect(rows, latent_groups, point, tile, counts, 1, 2 * n_classes)
    out = np.zeros_like(chances)
    posterior(rows, latent_groups, point[None], tile, out)
    assert loglik == pytest.approx(weights @ totals, rel=1e-12)
    assert_allclose(counts, np.append(np.column_stack(answers), sizes), rtol=1e-9, atol=1e-12)
    assert_allclose(out, chances, rtol=1e-9, atol=1e-12)


def test_collapsing_finds_each_distinct_row_once():
    rng = np.random.default_rng(0)
    binary, groups = rng.integers(-1, 2, (500, 4), np.int8), rng.integers(0, 2, 500)
    order, beginnings = equal_rows(binary, groups, np.ones(500))
    table = np.column_stack([binary, groups])
    sizes = np.diff(beginnings, append=500)
    assert len(beginnings) == len(np.unique(table, axis=0))
    assert (table[order] == table[order[beginnings]].repeat(sizes, axis=0)).all()
