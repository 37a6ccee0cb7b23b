"""Every plot. Each takes a result and, optionally, the Axes to draw on, and returns the Axes.

Without an Axes it makes a figure that pyplot does not know: save it with ``ax.figure.savefig``,
or show it in a notebook with ``ax.figure``.
"""

from cogdiag.reporting.plots.adaptive import accuracy_by_length, exposure
from cogdiag.reporting.plots.classes import class_proportions, prevalence, profile
from cogdiag.reporting.plots.dif import dif
from cogdiag.reporting.plots.discovery import hierarchy, q_heatmap
from cogdiag.reporting.plots.growth import growth
from cogdiag.reporting.plots.items import item_probabilities
from cogdiag.reporting.plots.mesa import mesa
from cogdiag.reporting.plots.odds_ratios import odds_ratios
from cogdiag.reporting.plots.plan import plan_curve
from cogdiag.reporting.plots.residuals import residual_heatmap
from cogdiag.reporting.plots.study import study_curves

__all__ = [
    "accuracy_by_length",
    "class_proportions",
    "dif",
    "exposure",
    "growth",
    "hierarchy",
    "item_probabilities",
    "mesa",
    "odds_ratios",
    "plan_curve",
    "prevalence",
    "profile",
    "q_heatmap",
    "residual_heatmap",
    "study_curves",
]
