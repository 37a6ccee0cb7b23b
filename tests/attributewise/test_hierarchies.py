"""Long and tangled hierarchies, in which one skill at a time would not get far."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import cogdiag as cd

NAMES = [f"A{k:02}" for k in range(60)]
LINKS = {
    "one line": list(pairwise(range(60))),
    "six lines": [(k - 1, k) for k in range(60) if k % 10],
    "layers": [(a, b) for b in range(3, 60) for a in range(b // 3 * 3 - 3, b // 3 * 3)],
}


@pytest.mark.filterwarnings("ignore:After .* sweeps")
@pytest.mark.parametrize("shape", LINKS)
def test_sixty_linked_attributes_are_as_sure_as_they_say(shape):
    rng, links = np.random.default_rng(0), LINKS[shape]
    profiles = rng.logistic(size=(150, 60)) < 4 + 1.5 * rng.normal(size=(150, 1))
    for needed, needing in links:
        profiles[:, needing] &= profiles[:, needed]
    q = pd.DataFrame(np.tile(np.eye(60, dtype=int), (2, 1)), columns=NAMES)
    x = (np.tile(profiles, 2) ^ (rng.random((150, 120)) < 0.2)).astype(int)
    hierarchy = [(NAMES[a], NAMES[b]) for a, b in links]
    fit = cd.fit(x, q, "dina", traits=1, hierarchy=hierarchy, max_iterations=160)
    for found in (fit, fit.calibration.evaluate(x)):
        right = (found.classify().to_numpy() == profiles).mean()
        assert right > 0.95
        assert cd.accuracy(found).attributes.mean() == pytest.approx(right, abs=0.012)
        needed, needing = np.transpose(links)
        assert (found.mastery.to_numpy()[:, needed] >= found.mastery.to_numpy()[:, needing]).all()


def test_crossing_paths_with_one_weak_item_each_do_not_hold_anyone_back():
    rng = np.random.default_rng(2)
    links = [(a, b) for b in range(4, 60) for a in b - 1 - rng.permutation(min(b, 10))[:2]]
    profiles = rng.logistic(size=(200, 60)) < 4.5 + 1.5 * rng.normal(size=(200, 1))
    for needed, needing in links:
        profiles[:, needing] &= profiles[:, needed]
    q = pd.DataFrame(np.eye(60, dtype=int), columns=NAMES)
    x = (profiles ^ (rng.random(profiles.shape) < 0.2)).astype(int)
    fit = cd.fit(x, q, "dina", hierarchy=[(NAMES[a], NAMES[b]) for a, b in links])
    for found in (fit, fit.calibration.evaluate(x)):
        right = (found.classify().to_numpy() == profiles).mean()
        assert cd.accuracy(found).attributes.mean() == pytest.approx(right, abs=0.006)
        assert found.prevalence.mean() == pytest.approx(profiles.mean(), abs=0.006)
