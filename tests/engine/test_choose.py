import numpy as np

from cogdiag.engine.choose import draw_classes


def test_evenly_spread_numbers_draw_each_class_in_its_share():
    shares, n = np.array([0.0, 0.25, 0.0, 0.05, 0.7, 0.0]), 1000
    drawn = np.empty(n, np.intp)
    draw_classes(np.tile(3 * shares, (n, 1)), (np.arange(n) + 0.5) / n, drawn)
    assert np.bincount(drawn, minlength=len(shares)).tolist() == [0, 250, 0, 50, 700, 0]
