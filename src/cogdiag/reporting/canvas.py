"""What all plots share: figures that need no pyplot, the colours, and labels that stay text."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

from matplotlib import rcParams, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, RULE, PALE = "#1d2733", "#5d6b7a", "#c9d1d9", "#eef1f4"
BLUE, RED = "#2b6a9e", "#b5442e"
# Distinguishable with the common kinds of colour blindness.
PALETTE = (BLUE, "#e08a1e", "#2a9478", RED, "#8a6bb1", "#6fb3e0", "#7a5a3a", "#7f8c99")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
WIDTH = 7.6  # inches: the text of a report
_style_lock = RLock()  # Matplotlib has one style for all threads
FONT_SIZE = 8.5

_LONGEST_LABEL = 32
_PRINT_DPI = 300


class _Figure(Figure):
    """A figure that a notebook shows although pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


@contextmanager
def own_style(settings: Mapping[str, Any]) -> Iterator[None]:
    """Draw and save under Matplotlib's defaults and `settings`, whatever the user has set."""
    with _style_lock, style.context(["default", dict(settings)]):
        yield


def save_picture(draw: Callable[[], Figure | Axes], path: Path) -> None:
    """Draw a picture for a command. It keeps the user's fonts, which names may need."""
    with own_style(_users_fonts()):
        draw().figure.savefig(path, dpi=150)  # type: ignore[union-attr]


def save_for_print(draw: Callable[[], Axes], stem: Path) -> tuple[float, float]:
    """As `save_picture`, to a PDF with TrueType fonts and to a PNG; give the size in inches."""
    with own_style(_users_fonts() | {"pdf.fonttype": 42}):
        figure: Any = draw().figure
        figure.savefig(stem.with_suffix(".png"), dpi=_PRINT_DPI)
        figure.set_layout_engine("none")  # both files have the layout that was just worked out
        figure.savefig(stem.with_suffix(".pdf"), dpi=_PRINT_DPI, metadata={"CreationDate": None})
    return tuple(figure.get_size_inches())


def _users_fonts() -> dict[str, Any]:
    return {key: rcParams[key] for key in ("font.family", "font.sans-serif", "font.serif")}


def new_figure(height: float = 3.2, width: float = WIDTH) -> Figure:
    """An empty figure of this size in inches, which lays itself out."""
    return _Figure(figsize=(width, height), layout="constrained")


def axes(ax: Axes | None = None, height: float = 3.2, width: float = WIDTH) -> Axes:
    """Style `ax`, or the only Axes of a new figure of this size in inches."""
    ax = ax or new_figure(height, width).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    ax.tick_params(color=RULE, labelcolor=INK, labelsize=FONT_SIZE, length=3)
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set(color=MUTED, size=FONT_SIZE + 0.5)
    ax.set_axisbelow(True)
    return ax


def log_ticks(ax: Axes, values: Sequence[float]) -> None:
    """A logarithmic axis, labelled at those of `values` that have room."""
    ticks, room = [min(values)], (max(values) / min(values)) ** (1 / 9)
    for value in sorted(values):
        if value >= ticks[-1] * room:
            ticks.append(value)
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
    ax.minorticks_off()


def plain(text: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's name as a label: never read as mathematics, and shortened in the middle if long."""
    return labels([text], longest)[0]


def labels(texts: Iterable[object], longest: int = _LONGEST_LABEL) -> list[str]:
    """As `plain`, for names that must stay apart: those that are alike keep where they differ."""
    names = [
        " ".join("".join(c if c.isprintable() else " " for c in str(t)).split()) for t in texts
    ]
    alike = defaultdict(list)
    for name in names:
        alike[_without_middle(name, longest)].append(name)
    short = {
        name: label if len(group) == 1 else _around(name, _fork(group), longest)
        for label, group in alike.items()
        for name in group
    }
    shown = [short[name] for name in names]
    if len(set(shown)) < len(shown):
        room = longest - len(f"{len(shown)}. ")
        shown = [f"{at}. {_without_middle(name, room)}" for at, name in enumerate(shown, 1)]
    return [label.replace("$", r"\$") for label in shown]


def _fork(names: Sequence[str]) -> int:
    """The first position at which the names differ."""
    pairs = zip(min(names), max(names), strict=False)
    return next((at for at, (a, b) in enumerate(pairs) if a != b), len(min(names)))


def _without_middle(name: str, longest: int) -> str:
    if len(name) <= longest:
        return name
    return f"{name[: longest - longest // 3 - 1]}…{name[len(name) - longest // 3 :]}"


def _around(name: str, at: int, longest: int) -> str:
    """The beginning of a name, and the part from the word at position `at`."""
    head = longest // 4
    begin = max(name.rfind(" ", 0, at) + 1, at - head)
    if len(name) > longest and begin > head:
        name = f"{name[:head]}…{name[begin:]}"
    return name if len(name) <= longest else f"{name[: longest - 1]}…"


def legend(ax: Axes, handles: Iterable, names: Iterable[object]) -> None:
    """Put a legend in rows above the Axes."""
    shown = labels(names)
    columns = max(1, min(len(shown), 90 // (max(map(len, shown)) + 6)))
    ax.legend(
        list(handles),
        shown,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=FONT_SIZE,
        borderaxespad=0.2,
        handletextpad=0.4,
        columnspacing=1.2,
    )
