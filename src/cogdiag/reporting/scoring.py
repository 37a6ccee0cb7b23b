"""Score a file of any length with a calibration, piece by piece."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

from cogdiag import progress
from cogdiag.data import Reading, Responses, replacing, replacing_csv, stream_responses, write_csv
from cogdiag.data.descriptions import as_descriptions
from cogdiag.reporting.class_page import MOST_ROWS, require_few_enough, write_classes
from cogdiag.reporting.feedback import write_pupils
from cogdiag.reporting.page_options import PageOptions
from cogdiag.reporting.pupils import Pupils
from cogdiag.results.fit import Calibration, Fit
from cogdiag.results.occasions import learning_table

_MOST_ROWS_AT_ONCE, _MOST_VALUES_AT_ONCE = 100_000, 2**23


@dataclass
class Tally:
    """What was scored: the number of rows, how many carry each flag, and notes on the file."""

    rows: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)


@dataclass(frozen=True)
class Pages:
    """Which pages to write, and where. The options also say how to classify."""

    options: PageOptions = field(default_factory=PageOptions)
    class_page: Path | None = None
    feedback: Path | None = None
    per_pupil: bool = False


def write_scores(
    calibration: Calibration,
    responses: Path,
    output: Path,
    pages: Pages | None = None,
    *,
    learning: Path | None = None,
    reading: Reading | None = None,
) -> Tally:
    """Write each respondent's results to `output` as CSV, and any `pages`.

    Each one's probabilities of gain and loss go to `learning`.
    """
    pages, q, tally = pages or Pages(), calibration.model.q, Tally()
    options = replace(pages.options, descriptions=as_descriptions(pages.options.descriptions, q))
    rows = min(_MOST_ROWS_AT_ONCE, _MOST_VALUES_AT_ONCE // len(q.attributes))
    pieces = stream_responses(responses, q, rows=rows, subset=True, reading=reading)
    with ExitStack() as files:
        file = files.enter_context(replacing_csv(output))
        fits: Iterator[Fit] = map(calibration.evaluate, pieces)
        if pages.class_page:
            fit = calibration.evaluate(_only_piece(pieces))
            write_classes(Pupils(fit, options), files.enter_context(replacing(pages.class_page)))
            fits = iter([fit])
        fits = _written(fits, file, tally, options.method, options.cutoff)
        if learning:
            fits = _with_learning(fits, files.enter_context(replacing_csv(learning)))
        if pages.feedback:
            pupils = (Pupils(each, options) for each in fits)
            write_pupils(pupils, pages.feedback, options.title, per_pupil=pages.per_pupil)
        else:
            deque(fits, maxlen=0)
    return tally


def _only_piece(pieces: Iterator[Responses]) -> Responses:
    """The responses of a file that is short enough for class pages."""
    first, *second = islice(pieces, 2)
    require_few_enough(MOST_ROWS + 1 if second else first.n_rows)
    return first


def _with_learning(fits: Iterable[Fit], file: TextIO) -> Iterator[Fit]:
    for fit in fits:  # a repeated test comes in one piece
        write_csv(learning_table(fit), file)
        yield fit


def _written(
    fits: Iterable[Fit], file: TextIO, tally: Tally, method: str, cutoff: float
) -> Iterator[Fit]:
    """Pass each fit on once its rows are in `file`, so that the responses are read only once."""
    with progress.task("Scoring") as advance:
        for fit in fits:
            table = fit.respondents(method, cutoff)
            write_csv(table, file, header=not tally.rows)
            tally.rows += len(table)
            for flags, count in table.iloc[:, -1].value_counts().items():
                kinds = [flag.partition(":")[0] for flag in flags.split("; ") if flag]
                tally.flags.update(dict.fromkeys(kinds, count))
            tally.notes.update(dict.fromkeys(fit.responses.notes))
            yield fit
            advance(len(table))
