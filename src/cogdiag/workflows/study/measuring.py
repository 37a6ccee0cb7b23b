"""Take a condition's measures of one replication."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from cogdiag.errors import Cancelled
from cogdiag.workflows.study.functions import MEASURE, Function, Packed, SetupError, is_reference
from cogdiag.workflows.study.measures import MEASURES, own
from cogdiag.workflows.study.measures.values import Values
from cogdiag.workflows.study.outcome import Outcome

# A figure is kept as the sum and the number of its values, so that it can be pooled.
_FIGURE = {"measure": pa.string(), "name": pa.string(), "total": pa.float64(), "count": pa.int64()}
MEASURE_FIELDS = {
    "figures": pa.list_(pa.struct(_FIGURE)),
    "measures": pa.list_(pa.struct({"measure": pa.string(), "failure": pa.string()})),
}


@contextmanager
def keeping_failure(row: dict[str, Any]) -> Iterator[None]:
    """An error in the block is a result of the study, whatever its cause."""
    try:
        yield
    except (Cancelled, SetupError):
        raise
    except (Exception, SystemExit) as error:
        text = f"{type(error).__name__}: {error}"
        row["failure"] = text.encode(errors="backslashreplace").decode()


class Measures:
    """Those of one condition, on a worker."""

    def __init__(self, settings: Mapping[str, Any], functions: Packed) -> None:
        self._each: dict[str, tuple[Callable[[Outcome], Values], bool]] = {}
        for name, given in settings.get("measures", {}).items():
            if is_reference(given):
                function = Function(given, functions, MEASURE)
                self._each[name] = partial(own.measured, function), function.asks_for("fit")
            else:
                measure = MEASURES[name]
                self._each[name] = partial(measure.function, **given), measure.needs_fit

    def __bool__(self) -> bool:
        return bool(self._each)

    def take(self, outcome: Outcome) -> dict[str, Any]:
        """The values of `MEASURE_FIELDS`. One measure's failure leaves the others standing."""
        figures, taken = [], []
        for measure, (function, needs_fit) in self._each.items():
            if outcome.fit is not None or not needs_fit:
                taken.append(record := {"measure": measure})
                with keeping_failure(record):
                    figures += [_figure(measure, *pair) for pair in function(outcome).items()]
        return {"figures": figures, "measures": taken}


def _figure(measure: str, name: str, value: Any) -> dict[str, Any]:
    numbers = np.asarray(value, float)
    known = numbers[~np.isnan(numbers)]
    return {"measure": measure, "name": name, "total": known.sum(), "count": known.size}
