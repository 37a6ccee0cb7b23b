"""What such an analysis found, in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.diagnostics.attributewise.held_out import ONE_ABILITY, HeldOut
from cogdiag.interface import option
from cogdiag.results.attributewise.fit import TraitFit
from cogdiag.results.fit import Fit
from cogdiag.workflows.analysis.findings import left_out
from cogdiag.workflows.analysis.result import Analysis
from cogdiag.workflows.analysis.rules import LEAST_ACCURACY, LEAST_DISCRIMINATION, LEVEL
from cogdiag.workflows.analysis.wording import counted, joined, percent, span

RULE = "the simplest model within one standard error of the best"
_LEAST_ITEMS = 3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TraitAnalysis(Analysis):
    """The results of `cogdiag.analyze` where the attributes are sampled one at a time.

    `fits` holds only the model that classifies, and `comparison` is on held-out responses, as from
    `cogdiag.compare`. Each step that needs a list of the classes is `Absent`. For a sparse
    log of over 2**24 respondents times attributes, `respondents` is the fit's `mastery_log`.
    """

    held_out: HeldOut

    @property
    def fit(self) -> TraitFit:
        """The fit that classifies."""
        fit = self.fits[self.chosen]
        assert isinstance(fit, TraitFit)
        return fit

    @property
    def as_reported(self) -> dict[str, Fit]:
        """The one fit."""
        return self.fits

    @cached_property
    def share_missing(self) -> float:
        """The share of responses that are missing, among the rows that count."""
        given = np.diff(self.fit.responses.log.first)[self.fit.sample.counted]
        return 1 - float(given.mean()) / len(self.fit.model.q.items)

    @property
    def pair_residuals(self) -> Any:
        """The `TraitResiduals` of the fit, or why there are none."""
        return self.residuals[self.chosen]

    def _overview(self) -> pd.DataFrame:
        return self.comparison

    @cached_property
    def findings(self) -> tuple[str, ...]:
        """The main results, in plain sentences."""
        topics = [self._method(), self._models(), self._mastery()]
        if self.is_noise:
            topics = [self._noise()]
        elif self.is_class_sized:
            topics = [self._mastery(), left_out(self)]
        return tuple(" ".join(topic) for topic in topics)

    def _noise(self) -> Iterator[str]:
        yield (
            "The responses show no evidence of structure: no model predicts held-out answers "
            "better than each item's share of right ones does. Every respondent is therefore "
            "undetermined."
        )

    def _method(self) -> Iterator[str]:
        model = self.fit.model
        traits = "one trait" if len(model.traits) == 1 else f"{len(model.traits)} correlated traits"
        yield (
            f"The {counted(len(model.q.attributes), 'attribute')} are taken to depend on {traits} "
            "(a higher-order structure), and the models are estimated by sampling one attribute at "
            "a time."
        )
        if self.model_options.structure is None and self.model_options.traits is None:
            many = "log is too sparse" if self.fit.responses.is_sparse else "profiles are too many"
            yield f"The {many} to give each profile a free proportion."
        if self.dropped:
            yield f"Left out, as you asked: {joined(self.dropped)}."

    def _models(self) -> Iterator[str]:
        name, compared = self.recommended, self.held_out
        yield f"On held-out responses, {name} is {RULE} (AUC {compared.aucs[name]:.3f})."
        if self.chosen != name:
            reason = (
                "as you asked"
                if self.options.model
                else "which allows for not knowing the item model"
            )
            yield f"Respondents are classified under {self.chosen}, {reason}."
        if compared.is_better(name, ONE_ABILITY):
            yield "It predicts them better than one continuous ability does."
        elif compared.is_better(ONE_ABILITY, name):
            yield (
                "One continuous ability predicts them better than that, so the differences between "
                "a respondent's attributes may be less real than their probabilities suggest."
            )
        else:
            yield "One continuous ability predicts them about as well."

    def _mastery(self) -> Iterator[str]:
        table = self.fit.prevalence_interval.sort_values("prevalence")
        least, most = (
            f"{percent(share)} ({name}; 95% interval {span(ends)})"
            for name, share, *ends in table.iloc[[0, -1]].itertuples()
        )
        yield f"The share with mastery runs from {least} to {most}."
        if found := self.accuracy[self.chosen]:
            yield (
                f"If the model holds, {percent(found.attributes.mean())} of the classifications on "
                f"single attributes are right ({span(found.attributes)}, by attribute)."
            )

    @cached_property
    def advice(self) -> tuple[str, ...]:
        """What to look into, in plain sentences."""
        return (*self.fit.cautions, *(() if self.is_noise else self._concerns()))

    def _concerns(self) -> Iterator[str]:
        if (suggested := self.q_validation) and len(changed := suggested.changes.index):
            yield f"The responses suggest other attributes for {joined(changed)}: see Q-matrix."
        if (found := self.pair_residuals) and len(pairs := found.significant):
            named = joined(
                map(" with ".join, zip(pairs["item_1"], pairs["item_2"], strict=True)), 3
            )
            yield (
                f"The attributes do not explain how {counted(len(pairs), 'pair')} of items go "
                f"together ({named}). Items that share a passage make mastery look surer than it "
                "is."
            )
        if items := self.item_fit:
            table = items.table
            if len(names := table.index[(table["adjusted_p"] < LEVEL) & (table["z"] > 0)]):
                yield f"Abler respondents do better on {joined(names)} than the attributes explain."
            if len(names := table.index[table["discrimination"] < LEAST_DISCRIMINATION]):
                yield (
                    f"Masters do little better than others on {joined(names)}. To leave items out, "
                    f"give {option('drop')}."
                )
        if self.q_check and (entangled := self.q_check.entangled):
            yield (
                f"No item needs {joined(entangled, word='or')} alone, so telling them from the "
                "attributes that they come with leans on the prior and the trait."
            )
        q = self.fit.model.q
        if len(names := np.array(q.attributes)[np.count_nonzero(q.entries, axis=0) < _LEAST_ITEMS]):
            yield (
                f"Fewer than {_LEAST_ITEMS} items measure {joined(names)}, so that rests largely "
                "on the trait."
            )
        if (right := self.accuracy[self.chosen]) and len(
            low := right.attributes.index[right.attributes < LEAST_ACCURACY]
        ):
            yield f"Under {LEAST_ACCURACY:.0%} of the classifications are right on {joined(low)}."
