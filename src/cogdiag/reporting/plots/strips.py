"""Dots for groups that are too many to tell apart by colour."""

import numpy as np
from matplotlib.axes import Axes

from cogdiag.arrays import Floats
from cogdiag.reporting import canvas


def strips(ax: Axes, values: Floats, what: str) -> None:
    """Draw a strip of dots for each row of `values`, and say `what` its columns are."""
    n_rows, n_columns = values.shape
    heights = np.arange(n_rows)[:, None] + np.linspace(-0.25, 0.25, n_columns)
    dots = ax.plot(values.ravel(), heights.ravel(), "o", color=canvas.BLUE, alpha=0.5, ms=3, mew=0)
    canvas.legend(ax, dots, [f"one of {n_columns} {what}"])
