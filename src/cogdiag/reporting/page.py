"""Self-contained HTML pages: templates, tables and embedded figures."""

import base64
import io
import re
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cache
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cogdiag import __version__
from cogdiag.data import replacing_text
from cogdiag.silencing import ignoring
from cogdiag.workflows.analysis.wording import counted, joined

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ABSENT = "\N{EN DASH}"
_SVG = {"savefig.format": "svg", "svg.fonttype": "none", "svg.hashsalt": "cogdiag"}
# Only the options that advice gives with a value take the next word: "--seed changes" has none.
_OPTION = re.compile(
    r"""(?<!\S)(
        --(?:drop|free-items)\ (?:'[^']*'|"[^"]*"|[\w@%+=:,./-])+  # as a shell quotes it
        | --(?:bootstrap|estimator|q-method|structure)\ [\w-]+
        | --[a-z][a-z-]+
        | (?:drop|free_items)=\[.*\]
        | [a-z][a-z_]+=(?:'[^']*'|\w+)?
    )""",
    re.VERBOSE,
)


def render(template: str, /, **context: Any) -> str:
    """Fill a template of this package. Everything that is not `Markup` is escaped."""
    return _environment().get_template(template).render(context)


def write_page(path: str | PathLike[str], template: str, /, **context: Any) -> None:
    """Fill a template piece by piece into a file, which appears only when it is complete."""
    with replacing_text(path) as file:
        file.writelines(_environment().get_template(template).generate(context))


def is_own_page(path: Path) -> bool:
    """Whether this file is a report that cogdiag wrote."""
    try:
        return b"<footer>Made with cogdiag " in path.read_bytes()
    except OSError:
        return False


def table(
    frame: pd.DataFrame,
    caption: str = "",
    *,
    note: str = "",
    formats: Mapping[Any, str] | None = None,
    marked: Collection[tuple[Hashable, Hashable]] = (),
    index: bool = True,
) -> Markup:
    """A frame as a numbered table.

    Parameters
    ----------
    frame
        Fractions get three decimals, and missing values a dash.
    caption, note
        The text above and below it.
    formats
        Format specifications by column, such as ``".1%"``; ``"p"`` is for p-values.
    marked
        The row and column labels of cells to set in bold.
    index
        Whether the index is shown, as the first columns.
    """
    specs, marks = [(formats or {}).get(name, "") for name in frame.columns], set(marked)
    shown = frame.reset_index(allow_duplicates=True) if index else frame
    n_labels = shown.shape[1] - frame.shape[1]
    names = [name or "" for name in frame.index.names][:n_labels] + list(frame.columns)
    numeric = [kind.kind in "iuf" and at >= n_labels for at, kind in enumerate(shown.dtypes)]
    columns = list(zip(names, [""] * n_labels + specs, numeric, strict=True))
    rows = [
        [
            (cell(value, spec), is_number, (label, name) in marks)
            for value, (name, spec, is_number) in zip(row, columns, strict=True)
        ]
        for label, row in zip(frame.index, shown.itertuples(index=False, name=None), strict=True)
    ]
    return Markup(render("table.html", caption=caption, note=note, columns=columns, rows=rows))


def cell(value: Any, spec: str = "") -> str:
    """One value as a table shows it."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ABSENT
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return str(value)
    if spec == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    text = format(value, spec or ("," if isinstance(value, Integral) else "z,.3f"))
    return text.replace("-", "\N{MINUS SIGN}")


def figure(draw: Callable[[], "Figure | Axes"], caption: str = "", *, note: str = "") -> Markup:
    """Draw a figure, or the figure of an Axes, as a numbered image inside the page."""
    from cogdiag.reporting.canvas import own_style

    buffer = io.BytesIO()
    # Matplotlib warns of scripts that its font lacks, but the browser draws the text.
    with own_style(_SVG), ignoring(UserWarning):
        drawn: Any = draw().figure
        if engine := drawn.get_layout_engine():  # `savefig` would draw it all twice for this
            engine.execute(drawn)
            drawn.set_layout_engine(None)
        drawn.savefig(buffer, dpi=150, metadata={"Date": None})
    image = base64.b64encode(buffer.getvalue()).decode()
    return Markup(render("figure.html", image=image, caption=caption, note=note))


def _with_options(text: str) -> Markup:
    """A sentence with its options, as flags or keywords, and their values set as code."""
    parts = _OPTION.split(text)
    parts[1::2] = map(Markup("<code>{}</code>").format, parts[1::2])
    return Markup().join(parts)


def templates_of(package: str) -> Environment:
    """A package's templates. They escape every value, and refuse a name that was not given."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@cache
def _environment() -> Environment:
    environment = templates_of("cogdiag.reporting")
    environment.globals.update(table=table, figure=figure, version=__version__)
    environment.filters.update(
        cell=cell, counted=counted, joined=joined, with_options=_with_options
    )
    return environment
