"""A plan: the sample size, or why none will do."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.workflows.bullets import bulleted
from cogdiag.workflows.planning.ceiling import MOST_NEW_ITEMS, Lengthening
from cogdiag.workflows.planning.curve import LEAST_N, Targets
from cogdiag.workflows.planning.effect import Effect


class Detection(NamedTuple):
    """What a plan for power is to detect."""

    effect: Effect
    hardest: str  # the attribute with the least power


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """How many respondents a test needs.

    Attributes
    ----------
    n : int or None
        The smallest sample that meets the targets on average; None if they are out of reach.
    interval : (int, int or None), or None
        Its 95% Monte Carlo interval; the upper end is None if it lies past all that was simulated.
    targets : Targets
        With `accuracy`, `rmse` and `power`.
    ceiling, ceiling_se : float
        The profile accuracy that endless data would give, and its Monte Carlo error.
    attribute_ceilings : Series
        The accuracy of each attribute with known parameters.
    curve : DataFrame
        Accuracy and RMSE, with Monte Carlo errors, at each simulated sample size. In a plan for
        power: that, and the `asymptotic` power, which small samples fall short of.
    fitted : DataFrame
        The smooth curve through those, from which `n` is read.
    lengthening : Lengthening or None
        Where the test is too short for the target: the `counts` of items to add by attribute,
        their `guess` and `slip`, and the `ceiling` with them.
    assumptions : tuple of str
    detection : Detection or None
        In a plan for power: the `effect`, and the attribute in which it is `hardest` to detect.
    """

    n: int | None
    interval: tuple[int, int | None] | None
    targets: Targets
    ceiling: float
    ceiling_se: float
    attribute_ceilings: pd.Series
    curve: pd.DataFrame
    fitted: pd.DataFrame
    lengthening: Lengthening | None
    assumptions: tuple[str, ...]
    detection: Detection | None = None

    @property
    def weakest(self) -> str:
        """The attribute that is classified least accurately."""
        return str(self.attribute_ceilings.sort_index().idxmin())

    @property
    def more_items(self) -> int | None:
        """About how many more items would bring the target within reach, if the test is short."""
        return sum(self.lengthening.counts.values()) if self.lengthening else None

    @property
    def verdict(self) -> str:
        """The answer in a sentence or two."""
        accuracy, rmse = self.targets.accuracy, self.targets.rmse
        wishes = [f"a profile accuracy of {accuracy:g}"] if accuracy else []
        wanted = " and ".join(wishes + ([f"an RMSE of {rmse:g}"] if rmse else []))
        average = " on average"
        if self.detection:
            wanted = f"a power of {self.targets.power:g} to detect {self.detection.effect}"
            average = ""
        if self.n == LEAST_N:
            return f"N = {LEAST_N}, the smallest sample tried, already gives {wanted}."
        if self.interval:
            low, high = self.interval
            span = f"{low:,} to {high:,}" if high else f"{low:,} to over {self.fitted.index[-1]:,}"
            return f"N = {self.n:,} gives {wanted}{average} (95% Monte Carlo interval {span})."
        if accuracy and accuracy >= self.ceiling:
            return f"No sample size gives {wishes[0]}: the ceiling is {self.ceiling:.3f}."
        return f"No sample size up to {self.fitted.index[-1]:,} gives {wanted}."

    def _parts(self) -> Iterator[Part]:
        lines = [
            self.verdict,
            f"Ceiling of profile accuracy: {self.ceiling:.3f} (Monte Carlo error "
            f"{self.ceiling_se:.4f}). Weakest attribute: {self.weakest}, right "
            f"{self.attribute_ceilings.min():.1%} of the time with known parameters.",
            *self.advice,
        ]
        yield "\n".join(textwrap.fill(line, 100) for line in lines)
        yield ShownTable(self.curve.dropna(axis=1).reset_index())
        yield bulleted("Assumed", self.assumptions)
        yield Exported(
            "n", "interval", "verdict", "assumptions", "curve", targets=vars(self.targets)
        )
        yield Exported("ceiling", "ceiling_se", "attribute_ceilings", "weakest")
        yield Exported("more_items", "lengthening")
        if found := self.detection:
            yield Exported(effect=vars(found.effect), hardest=found.hardest)

    @property
    def advice(self) -> list[str]:
        """What follows from the verdict, such as how many items to add."""
        if found := self.detection:
            return [f"The power is that of {found.hardest}, where it is lowest."]
        if more := self.lengthening:
            counts = ", ".join(f"{count} on {name}" for name, count in more.counts.items())
            return [
                f"More items needed: about {self.more_items} ({counts}), each on one attribute, "
                f"with guess {more.guess:.2f} and slip {more.slip:.2f}. They would raise the "
                f"ceiling to {more.ceiling:.3f}; add them to the Q-matrix and plan again for N."
            ]
        if self.targets.accuracy is None or self.targets.accuracy < self.ceiling:
            return []
        if self.curve["rmse"].isna().all():
            return ["That is this classifier's ceiling; a fitted model's may be higher."]
        return [f"Even {MOST_NEW_ITEMS} more items of this quality would not do."]
