"""The report's sections, in order. Each is a function from an analysis to blocks.

A `Table` that one of them yields appears on the page, in tables/, in the workbook and in
results.json. A new statistic needs no code here: see workflows/analysis/statistics.py.
"""

from collections.abc import Callable, Iterator
from itertools import chain

from cogdiag.reporting.blocks import Block
from cogdiag.reporting.sections import (
    accuracy,
    attributewise,
    baselines,
    comparison,
    covariates,
    dependence,
    groups,
    growth,
    item_models,
    items,
    mastery,
    methods,
    q_matrix,
    registered,
)
from cogdiag.workflows.analysis import Analysis
from cogdiag.workflows.analysis.attributewise.result import TraitAnalysis

Section = Callable[[Analysis], Iterator[Block]]


def _on_respondents(section: Section) -> Section:
    return lambda analysis: chain(baselines.caution(analysis), section(analysis))


SECTIONS: dict[str, Section] = {
    "Is there a diagnosis?": baselines.blocks,
    "Model comparison": comparison.blocks,
    "Q-matrix": q_matrix.blocks,
    "Item dependence": dependence.blocks,
    "Item models": item_models.blocks,
    "Mastery": _on_respondents(mastery.blocks),
    "Change between occasions": growth.blocks,
    "Covariates": covariates.blocks,
    "Accuracy": _on_respondents(accuracy.blocks),
    "Groups": groups.blocks,
    "Items": items.blocks,
}


def sections_of(analysis: Analysis) -> dict[str, list[Block]]:
    """The blocks under each heading that has any."""
    if isinstance(analysis, TraitAnalysis):
        return attributewise.sections(analysis)
    found = {heading: list(build(analysis)) for heading, build in SECTIONS.items()}
    for heading, blocks in registered.sections(analysis).items():
        found.setdefault(heading, []).extend(blocks)
    found["Methods"] = [*methods.blocks(analysis), *found.pop("Methods", [])]
    return {heading: blocks for heading, blocks in found.items() if blocks}
