"""What predicts mastery, and gaining and losing it."""

from collections.abc import Iterator
from functools import partial

from cogdiag.reporting.blocks import Block, Missing, Plot, Table, where
from cogdiag.reporting.plots.odds_ratios import MOST_ROWS, odds_ratios
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.effects import slopes
from cogdiag.workflows.analysis.findings import name_of
from cogdiag.workflows.analysis.rules import LEVEL

_LABELS = ["outcome", "attribute", "term"]
_SHOWN = {
    "estimate": "log odds",
    "se": "se",
    "odds_ratio": "odds ratio",
    "odds_ratio_lower": "lower",
    "odds_ratio_upper": "upper",
    "p": "p",
    "adjusted_p": "adjusted_p",
    "reason": "reason",
}


def blocks(analysis: Analysis) -> Iterator[Block]:
    if (regression := analysis.regression) is None:
        return
    if isinstance(regression, Absent):
        yield Missing("Regression", regression.reason)
        return
    caption = f"Effects of the covariates under {name_of(analysis.chosen)}."
    yield Table("regression", caption, regression.set_index(_LABELS), shown=False)
    table = slopes(regression)
    if len(drawn := table[table["se"].notna()].drop_duplicates(["attribute", "term"])):
        note = "Above 1, the odds rise with the covariate. Intervals are not adjusted."
        if len(drawn) > MOST_ROWS:
            note += f" Only the {MOST_ROWS} rows of smallest p are drawn."
        yield Plot("Odds ratios of the covariates.", partial(odds_ratios, analysis.fit), note)
    table = table.set_index(_LABELS)[list(_SHOWN)].rename(columns=_SHOWN)
    note = (
        "Each effect is for one unit of the covariate, with the others held equal. Lower and upper "
        f"bound the odds ratio's 95% interval; a Holm-adjusted p up to {LEVEL} is bold. "
    )
    if analysis.occasions:
        note += (
            "Mastery is that at the first occasion; gain is among those who lack the attribute, "
            "and loss among those who have it. "
        )
    note += "Intercepts are in tables/regression.csv. No covariate enters anyone's own result."
    yield Table(None, caption, table, note, marked=where(table[["adjusted_p"]] <= LEVEL))
