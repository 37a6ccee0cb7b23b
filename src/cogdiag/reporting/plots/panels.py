"""Many small panels in one Axes, set like words on a page: Matplotlib is slow per Axes.

Each panel shows values from 0 to 1. Coordinates are inches across, and lines downwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from cogdiag.arrays import Floats, Ints
from cogdiag.reporting import canvas
from cogdiag.reporting.canvas import INK, MUTED, PALE

SMALL = 6.5  # points
CHARACTER = 0.056  # inches, at that size
_LINE, _GAP, _HEIGHT, _TITLE = canvas.WIDTH - 0.6, 0.14, 0.95, 0.38
_LONGEST_TITLE = 22
_PAGE = 8


@dataclass(frozen=True)
class Panel:
    """A title, a second line under it, and the label of each slot along the bottom."""

    title: str
    subtitle: str
    labels: Sequence[str]
    least_width: float = 0.5

    @property
    def _longest(self) -> int:
        return max(map(len, self.labels))

    @property
    def upright(self) -> bool:
        """Whether the labels are short enough to lie flat."""
        return self._longest <= 3

    @property
    def labelled(self) -> bool:
        """Whether there is room for the labels."""
        return len(self.labels) <= 64

    @property
    def width(self) -> float:
        """In inches."""
        slot = max(self._longest * CHARACTER + 0.06, 0.22) if self.upright else 0.125
        heading = max(min(len(self.title), _LONGEST_TITLE) * 1.2, len(self.subtitle)) * CHARACTER
        return min(max(slot * len(self.labels), heading, self.least_width), _LINE)

    @property
    def depth(self) -> float:
        """The room that the labels take below the panel, in inches."""
        return 0.08 + (0.1 if self.upright or not self.labelled else self._longest * CHARACTER)


def _flow(panels: Sequence[Panel]) -> tuple[Ints, Floats, Floats]:
    """Each panel's line and left edge, and each line's full height."""
    lines, lefts, heights, end = [], [], list[float](), np.inf
    for panel in panels:
        if end + panel.width > _LINE:
            heights.append(0)
            end = 0
        lines.append(len(heights) - 1)
        lefts.append(end)
        heights[-1] = max(heights[-1], _TITLE + _HEIGHT + panel.depth)
        end += panel.width + _GAP
    return np.array(lines), np.array(lefts), np.array(heights)


def pages(panels: Sequence[Panel]) -> list[slice]:
    """Runs of panels that each fit on a printed page."""
    lines, _, heights = _flow(panels)
    page_of_line = (heights.cumsum() - 1e-9) // (heights.sum() / np.ceil(heights.sum() / _PAGE))
    edges = [*np.unique(page_of_line[lines], return_index=True)[1].tolist(), len(panels)]
    return [slice(*pair) for pair in pairwise(edges)]


class Sheet:
    """Panels drawn empty on an Axes, and the places of their slots.

    Attributes
    ----------
    ax : Axes
    x, slot_width, panel : ndarray
        For every slot of every panel in turn: its centre, its width, and its panel's position.
    """

    def __init__(
        self,
        panels: Sequence[Panel],
        among: Sequence[str],
        ax: Axes | None,
        extra_height: float = 0,
    ) -> None:
        # Titles are told apart from all of the test's, since others may be on another page.
        self._titles = dict(zip(among, canvas.labels(among, _LONGEST_TITLE), strict=True))
        lines, self._lefts, heights = _flow(panels)
        self._rights = self._lefts + [each.width for each in panels]
        floors = _TITLE + _HEIGHT + heights.cumsum() - heights
        self._floors = -floors[lines]
        counts = np.array([len(each.labels) for each in panels])
        self.panel = np.arange(len(panels)).repeat(counts)
        self.slot_width = ((self._rights - self._lefts) / counts)[self.panel]
        places = np.concatenate([np.arange(count) + 0.5 for count in counts])
        self.x = self._lefts[self.panel] + places * self.slot_width
        self.ax = ax = canvas.axes(ax, heights.sum() + 0.1 + extra_height)
        ax.spines[:].set_visible(False)
        ticks = np.add.outer(-floors, np.array([0, 0.5, 1]) * _HEIGHT)
        ax.set_yticks(ticks.ravel(), ["0", "0.5", "1"] * len(floors))
        ax.tick_params(labelsize=SMALL, labelcolor=MUTED, length=0)
        ax.set(xticks=[], xlim=(0, _LINE), ylim=(-heights.sum(), 0))
        self._boxes(self._lefts, self._rights, self._floors, self._floors + _HEIGHT, PALE)
        self.rule(0.5, color="white", linewidth=0.8, zorder=1)
        self._write(panels)

    def y(self, values: Floats) -> Floats:
        """The height of a value in each slot."""
        return self._floors[self.panel] + _HEIGHT * np.asarray(values)

    def bars(self, values: Floats, colours: Sequence[str] | str) -> None:
        """Draw a bar in each slot."""
        half = (0.38 * self.slot_width).clip(max=0.12)
        self._boxes(self.x - half, self.x + half, self.y(0 * values), self.y(values), colours)

    def rule(self, value: float, **style: object) -> None:
        """Draw a line across every panel."""
        self.ax.hlines(self._floors + value * _HEIGHT, self._lefts, self._rights, **style)  # type: ignore[arg-type]

    def _boxes(
        self, left: Floats, right: Floats, low: Floats, high: Floats, colours: Sequence[str] | str
    ) -> None:
        corners = np.array([[left, low], [left, high], [right, high], [right, low]])
        boxes = PolyCollection(corners.transpose(2, 0, 1), facecolors=colours, edgecolors="none")  # type: ignore[arg-type]
        self.ax.add_collection(boxes, autolim=False)

    def _write(self, panels: Sequence[Panel]) -> None:
        def write(x: float, y: float, text: str, **style: object) -> None:
            self.ax.text(x, y, text, {"size": SMALL, "color": MUTED} | style, in_layout=False)

        raised = 0.12 if any(each.subtitle for each in panels) else 0.04
        for at, panel in enumerate(panels):
            left, floor = self._lefts[at], self._floors[at]
            title = self._titles[panel.title]
            write(left, floor + _HEIGHT + 0.05 + raised, title, color=INK, size=SMALL + 1)
            if panel.subtitle:
                write(left, floor + _HEIGHT + 0.05, panel.subtitle)
            turn = {"va": "top", "ha": "center", "rotation": 0 if panel.upright else 90}
            if panel.labelled:
                for x, label in zip(self.x[self.panel == at], panel.labels, strict=True):
                    write(x, floor - 0.04, label, **turn)
