"""A learnt Q-matrix, with how far to trust it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cogdiag.data import QMatrix
from cogdiag.data.names import listing
from cogdiag.diagnostics.baselines import Verdict
from cogdiag.diagnostics.q_check import QCheck, check_q
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.workflows.discovery.beliefs import Origins
from cogdiag.workflows.discovery.held_out import HeldOut, compare_held_out
from cogdiag.workflows.discovery.task import Task

SURE = 0.9
FLATTERY = (
    "A learnt Q-matrix was chosen to fit these responses, so their fit statistics, tests and "
    "accuracy flatter it. Confirm it on new respondents."
)
_TYPICAL_ITEMS = 4
_CLOSE = 10  # in the criterion, which is on the scale of -2LL


@dataclass(frozen=True, eq=False, repr=False)
class Discovery(Result):
    """A Q-matrix that was learnt from responses.

    Attributes
    ----------
    q : DataFrame
        Items x attributes, as `cogdiag.fit` takes it.
    certainty : DataFrame
        The probability that each entry is right, if the number of attributes is. It is NaN if the
        verdict is "no structure" or "one ability".
    effects : DataFrame
        By how much each attribute raises each item's success rate, on average.
    by_size : DataFrame
        For each number of attributes that was tried, the best Q-matrix's -2LL and parameters, its
        BIC with a charge for choosing the q-vectors, and the ``criterion`` that the search lowers.
    baselines : DataFrame
        The same for no structure and for one continuous ability.
    verdict : {"no structure", "one ability", "diagnosis", "undecided"}
        No structure as in `cogdiag.baselines`; otherwise whichever leads by 10 in the criterion.
    n : int
        The number of respondents.
    notes : tuple of str
    """

    q: pd.DataFrame
    certainty: pd.DataFrame
    effects: pd.DataFrame
    by_size: pd.DataFrame
    baselines: pd.DataFrame
    verdict: Verdict
    n: int
    notes: tuple[str, ...]
    _qmatrix: QMatrix
    _prevalence: pd.Series
    _believed: pd.DataFrame
    _origins: Origins
    _task: Task
    _is_size_given: bool

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """Per attribute: its prevalence, its items, those of its own, and the most typical ones."""
        # Typical items gain much from the attribute, and little from others.
        typical = self.effects**2 / self.effects.sum(axis=1).clip(lower=1e-9).to_numpy()[:, None]
        best = [typical[k][self.q[k] > 0].nlargest(_TYPICAL_ITEMS).index for k in self.q]
        table = self.identifiability.attributes.copy()
        table.insert(0, "prevalence", self._prevalence.to_numpy())
        return table.assign(typical=[", ".join(each) for each in best])

    @cached_property
    def identifiability(self) -> QCheck:
        """What `cogdiag.check_q` says of the matrix."""
        return check_q(self._qmatrix, self._task.model or "gdina")

    @cached_property
    def unsure(self) -> pd.DataFrame:
        """The entries with a certainty below 90%, the least certain first."""
        return self._entries_where(self.certainty < SURE).sort_values("certainty", kind="stable")

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The entries that differ from those of the doubtful Q-matrix."""
        return self._entries_where((self._believed - self.q).abs() > 0.5)

    @cached_property
    def held_out(self) -> HeldOut | None:
        """The learnt Q-matrix against the experts', on respondents whom the search did not see.

        It repeats the search five times. None unless the experts gave every entry, and the result
        differs from their matrix.
        """
        believed = self._task.beliefs.entries
        is_whole = believed.size and (believed != 0.5).all()
        is_usable = (believed > 0.5).any(axis=0).all() and (believed > 0.5).any(axis=1).all()
        is_theirs = self._origins == self._task.beliefs.origins and self.changes.empty
        if not (is_whole and is_usable) or is_theirs or self.verdict == "no structure":
            return None
        return compare_held_out(self._task)

    @property
    def n_items(self) -> int:
        """A graded item counts once."""
        return len(self._qmatrix.items)

    @property
    def items_by_attribute(self) -> list[str]:
        """The rows, by the attribute that helps most; those that need the fewest others first."""
        effects = self.effects.to_numpy() + self.q.to_numpy()
        keys = -effects.max(axis=1), self.q.sum(axis=1), effects.argmax(axis=1)
        return list(self.q.index[np.lexsort(keys)])

    @property
    def models(self) -> pd.DataFrame:
        """`baselines` and `by_size` in one table."""
        sizes = self.by_size.rename(index="K = {}".format)
        return pd.concat([self.baselines, sizes]).rename_axis("model")

    @property
    def headline(self) -> str:
        """The main finding."""
        if self.verdict == "no structure":
            return "The responses show no evidence of structure, so there is no Q-matrix to learn."
        if self.verdict == "one ability" and not self._is_size_given:
            return (
                "The test looks one-dimensional: one continuous ability fits better than any "
                "Q-matrix that was found. The attributes may only mark levels of that ability."
            )
        size = self.q.shape[1]
        opening = "A Q-matrix was learnt for" if self._is_size_given else "The responses suggest"
        found = f"{opening} {size} attributes" if size > 1 else f"{opening} a single attribute"
        if self.verdict == "one ability":
            return f"{found}, but one continuous ability fits better."
        if self.verdict == "undecided":
            return f"{found}, but one continuous ability fits about as well."
        return f"{found}, with a better fit than one continuous ability."

    @property
    def findings(self) -> list[str]:
        """What else a reader should know, most important first."""
        return (
            [] if self.verdict == "no structure" else [*self._on_attributes(), *self._on_entries()]
        )

    def _entries_where(self, flags: pd.DataFrame) -> pd.DataFrame:
        at = np.nonzero(flags.to_numpy())
        columns = {"item": self.q.index[at[0]], "attribute": self.q.columns[at[1]]}
        values = {"entry": self.q.to_numpy()[at], "certainty": self.certainty.to_numpy()[at]}
        return pd.DataFrame(columns | values)

    def _on_attributes(self) -> Iterator[str]:
        size, criteria = self.q.shape[1], self.by_size["criterion"]
        rivals = criteria.index[criteria < criteria[size] + _CLOSE].drop(size)
        if len(rivals) and (self._is_size_given or self.verdict != "one ability"):
            others = " or ".join(map(str, rivals))
            yield f"The number of attributes is in doubt: {others} would fit as well, or better."
        theirs = self._task.beliefs.attributes
        for name, origin in zip(self.q, self._origins, strict=True):
            if len(origin) > 1:
                parts = listing(theirs[k] for k in sorted(origin))
                yield f"The responses do not separate {parts}, which were merged as '{name}'."
            elif theirs and not origin:
                typical = self.attributes.at[name, "typical"]
                yield f"'{name}' is an attribute that the experts did not list; see {typical}."

    def _on_entries(self) -> Iterator[str]:
        if n_changed := len(self.changes):
            yield f"Entries that differ from the experts': {n_changed}."
        if self.q.shape[1] > 1 and self.verdict != "one ability":
            n_sure = self.q.size - len(self.unsure)
            yield (
                f"Given that number of attributes, {n_sure} of the {self.q.size} entries are at "
                f"least {SURE:.0%} certain."
            )
        yield from self.identifiability.findings

    def _parts(self) -> Iterator[Part]:
        yield self.headline
        yield ShownTable(self.models, number_format="{:.1f}")
        if self.verdict != "no structure":
            yield ShownTable(self.attributes, key="attributes", number_format="{:.2f}")
            yield "\n".join(self.findings)
            yield Exported("q", "certainty", "effects", "identifiability")
        flattery = () if self.verdict == "no structure" else (FLATTERY,)
        yield Notes((*flattery, *self.notes))
        yield Exported("verdict", "n", "by_size", "baselines", "findings")
