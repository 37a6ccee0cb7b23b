"""Score a file of any length with a calibration, piece by piece."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from cogdiag import progress
from cogdiag.data import Reading, replacing_csv, stream_responses, write_csv
from cogdiag.reporting.feedback import write_feedback
from cogdiag.reporting.verdicts import CERTAINTY
from cogdiag.results.fit import Calibration, Fit
from cogdiag.results.occasions import learning_table


@dataclass
class Tally:
    """What was scored: the number of rows, how many carry each flag, and notes on the file."""

    rows: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)


def write_scores(
    calibration: Calibration,
    responses: Path,
    output: Path,
    feedback: Path | None = None,
    *,
    learning: Path | None = None,
    certainty: float = CERTAINTY,
    method: str = "eap",
    cutoff: float = 0.5,
    reading: Reading | None = None,
) -> Tally:
    """Write each respondent's results to `output` as CSV, and their pages to `feedback`.

    Each one's probabilities of gain and loss go to `learning`.
    """
    pieces = stream_responses(responses, calibration.model.q, subset=True, reading=reading)
    tally = Tally()
    with ExitStack() as files:
        file = files.enter_context(replacing_csv(output))
        fits = _written(map(calibration.evaluate, pieces), file, tally, method, cutoff)
        if learning:
            fits = _with_learning(fits, files.enter_context(replacing_csv(learning)))
        if feedback:
            write_feedback(fits, feedback, certainty=certainty, method=method, cutoff=cutoff)
        else:
            deque(fits, maxlen=0)
    return tally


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
