"""The heat map of item pairs' residuals."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from cogdiag.checks import takes
from cogdiag.diagnostics.residuals import Residuals
from cogdiag.errors import UnavailableError
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import FONT_SIZE, INK, MUTED

_LEVEL = 0.05
_DARKEST = 6  # the |z| from which colours stop changing
_MOST_LABELS = 60


@takes(Residuals, "cogdiag.residuals")
def residual_heatmap(
    residuals: Residuals, ax: Axes | None = None, *, statistic: str = "correlation"
) -> Axes:
    """Plot the z of each item pair's residual. A dot marks an adjusted p below 0.05.

    Red pairs go together more than the model expects, and blue ones less. Pairs without a
    statistic stay white.

    Parameters
    ----------
    residuals : Residuals
        From `cogdiag.residuals`.
    ax : Axes, optional
    statistic : {"correlation", "log_odds"}

    Returns
    -------
    Axes
    """
    z, p = (residuals.matrix(statistic, value).iloc[1:, :-1] for value in ("z", "adjusted_p"))
    if z.isna().all(axis=None):
        raise UnavailableError("No pair of items has this statistic.")
    lower, count = np.tri(len(z), dtype=bool), len(z)
    longest = min(max(len(str(name)) for name in [*z.index, *z.columns]), 22)
    side = float(np.clip(0.19 * count + 0.06 * longest + 0.5, 2.4, 6.6))
    ax = canvas.axes(ax, side, side + 0.9)
    colours = colormaps["RdBu_r"].with_extremes(bad="white")
    image = ax.imshow(z.where(lower), colours, vmin=-_DARKEST, vmax=_DARKEST, interpolation="none")
    rows, columns = np.nonzero((p < _LEVEL).to_numpy() & lower)
    dot = np.clip(140 / count, 2.2, 4.5)
    ax.plot(
        columns,
        rows,
        "o",
        color=INK,
        markersize=dot,
        markeredgecolor="white",
        markeredgewidth=dot / 7,
    )
    shown = np.arange(0, count, -(-count // _MOST_LABELS))
    names = np.array(canvas.labels([z.columns[0], *z.index], longest))
    ax.set_xticks(shown, names[shown], rotation=90)
    ax.set_yticks(shown, names[shown + 1])
    if len(shown) < count:
        ax.set_xlabel(f"One item in {shown[1]} is named")
    ax.tick_params(labelsize=FONT_SIZE - (1 if count <= 35 else 2.5))
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.6, aspect=22, extend="both")
    bar.set_label(f"z of the {statistic.replace('_', ' ')} residual", color=MUTED, size=FONT_SIZE)
    bar.ax.tick_params(labelsize=FONT_SIZE - 1, length=0)
    bar.outline.set_visible(False)
    return ax
