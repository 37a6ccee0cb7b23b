import numpy as np
import pandas as pd
import pytest
from samples import ITEMS, Q, fit, in_groups

import cogdiag as cd
from cogdiag.errors import UnavailableError

MANY = "abcdefghijkl"


def test_one_biased_group_in_twelve_is_found_and_drawn():
    result = cd.dif(fit(in_groups(names=MANY, n=200, biased="i10"), "dina", groups="group"))
    assert (result.method, result.flagged) == ("score", ["i10"])
    suspects = "i01", "i10"  # the first by chance
    assert result.anchors == tuple(item for item in ITEMS if item not in suspects)
    assert (result.table["df"] == 2 * 11).all()
    dots = cd.plot.dif(result).lines[-1].get_xdata()
    assert sorted(dots) == pytest.approx(sorted(result.effects["signed"]))


def test_it_agrees_with_the_lr_test_in_large_groups():
    shared = fit(in_groups(n=4000), "dina", groups="group")
    score = cd.dif(shared, method="score").table["statistic"]
    freed = (fit(shared.responses, "dina", free_items=[item]) for item in ITEMS)
    lr = [cd.lr_test(shared, each).statistic for each in freed]
    assert score.tolist() == pytest.approx(lr, rel=0.2, abs=0.3)


@pytest.mark.parametrize(("weighted", "top"), [(False, 1), (True, 1), (False, 2)])
def test_fair_items_hold_the_level_in_small_groups_that_differ_in_mastery(weighted, top):
    p, graded = [], {"graded": top} if top > 1 else {}
    for seed in range(12):
        rng = np.random.default_rng(seed)
        parts = [
            cd.simulate(Q, 60, "dina", seed=100 * seed + at, base_rate=rate, guess=0.2, slip=0.2)
            for at, rate in enumerate(np.linspace(0.3, 0.7, 10))
        ]
        data = pd.concat([each.responses for each in parts], ignore_index=True)
        if graded:  # a second step that is like the first
            data += data * (rng.random(data.shape) < 0.6)
        weights = rng.lognormal(0, 0.5, 600) if weighted else None
        found = fit(data, "dina", groups=np.arange(600) // 60, weights=weights, **graded)
        p += cd.dif(found).table["p"].tolist()
    assert 0.01 <= np.mean(np.array(p) < 0.05) <= 0.09  # 2.5 standard errors
    assert np.mean(p) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(("n", "method"), [(499, "score"), (500, "confirmed")])
def test_small_groups_take_the_score_test(n, method):
    assert cd.dif(fit(in_groups(n=n), "dina", groups="group")).method == method


def test_the_default_holds_the_level_where_wald_tests_do_not():
    q, p = cd.random_q(15, 5), {"auto": [], "wald": []}
    for seed in range(40):
        data = cd.simulate(q, 1000, groups=2, seed=seed)
        found = cd.fit(data.responses, q, groups="group", starts=1, tolerance=1e-4)
        for method, values in p.items():
            values += cd.dif(found, method=method).table["p"].tolist()
    default, wald = np.array(list(p.values()))
    assert (default >= wald).all()
    assert 0.01 < np.mean(default < 0.05) < 0.068 < np.mean(wald < 0.05)  # two standard errors


def test_items_with_dif_do_not_hide_each_other_from_the_default():
    q, biased = cd.random_q(15, 5), [f"item{at}" for at in (1, 2, 7, 8, 13, 14)]
    by_default = by_wald = 0
    for seed in range(10):
        data = cd.simulate(q, 2000, groups=2, dif=dict.fromkeys(biased, -0.1), seed=seed)
        found = cd.fit(data.responses, q, groups="group", starts=1)
        result = cd.dif(found)
        by_default += len(set(biased) & set(result.flagged))
        by_wald += len(set(biased) & set(cd.dif(found, method="wald").flagged))
    assert by_default >= 0.85 * by_wald > 25
    assert "Wald tests confirmed by scores" in str(result)


def test_clusters_take_the_wald_test():
    data = in_groups(names="abcde", n=200)
    clustered = fit(data, "dina", groups="group", clusters=np.arange(1000) // 10)
    assert cd.dif(clustered).method == "wald"
    with pytest.raises(UnavailableError, match="does not allow for clusters"):
        cd.dif(clustered, method="score")


def test_biased_items_do_not_get_fair_ones_flagged():
    biased, accused, found = [f"item{at}" for at in (1, 2, 7, 8, 14)], 0, 0
    for seed in range(25):
        q, effects = cd.random_q(15, 5, seed=seed), dict.fromkeys(biased, -0.15)
        data = cd.simulate(q, 3000, groups=6, impact={"base_rate": 0.35}, dif=effects, seed=seed)
        grouped = cd.fit(data.responses, q, groups="group", starts=1, tolerance=1e-4)
        flagged = set(cd.dif(grouped).flagged)
        accused, found = accused + bool(flagged - set(biased)), found + len(flagged & set(biased))
    assert accused <= 3  # 5% and 1.5 standard errors; freeing only the flagged items gives 24%
    assert found > 35
