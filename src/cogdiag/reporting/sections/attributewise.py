"""The report's sections where the attributes are sampled one at a time."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from cogdiag.diagnostics.attributewise.held_out import N_FOLDS, NO_STRUCTURE, ONE_ABILITY
from cogdiag.likelihood.attributewise.people import N_CHAINS
from cogdiag.reporting.blocks import Block, Missing, Plot, Table, Text, missing
from cogdiag.reporting.plots.attributes import item_ends, ranked_prevalence
from cogdiag.reporting.sections.methods import software
from cogdiag.workflows.analysis import Absent
from cogdiag.workflows.analysis.attributewise.result import RULE, TraitAnalysis
from cogdiag.workflows.analysis.wording import counted, joined

_MOST_ROWS_SHOWN = 60  # of tables that have a row per item or pair; the files have all


def sections(analysis: TraitAnalysis) -> dict[str, list[Block]]:
    """The blocks under each heading."""
    builders = {
        "Model comparison": _comparison,
        "Mastery": _mastery,
        "Q-matrix": _q_matrix,
        "Items": _items,
        "Methods": _methods,
    }
    return {heading: list(build(analysis)) for heading, build in builders.items()}


def _comparison(analysis: TraitAnalysis) -> Iterator[Block]:
    note = (
        "The log loss is per response, and lower is better. The difference is from the best row, "
        f"with its standard error. In bold is {RULE}. “{ONE_ABILITY}” is a "
        f"two-parameter logistic model, and “{NO_STRUCTURE}” each item's share of right answers."
    )
    table = analysis.comparison.rename(columns={"log_loss": "log loss", "auc": "AUC"})
    formats = dict.fromkeys(["log loss", "difference", "SE"], ".4f")
    caption, marked = (
        "How well each model predicts held-out responses.",
        [(analysis.recommended, "log loss")],
    )
    yield Table("comparison", caption, table, note, formats, marked)
    yield from missing("The fit", analysis.not_fitted | dict.fromkeys(table.index))
    yield from missing("Absolute fit", analysis.absolute_fit)


def _mastery(analysis: TraitAnalysis) -> Iterator[Block]:
    if analysis.is_noise:
        yield Missing("Mastery", "The responses show no structure, so everyone is undetermined.")
        return
    fit, table = analysis.fit, analysis.fit.prevalence_interval
    yield Plot(
        "The share who have mastered each attribute, with 95% intervals.",
        partial(ranked_prevalence, table),
    )
    note = "Lower and upper are the ends of a 95% interval for the population."
    if isinstance(accuracy := analysis.accuracy[analysis.chosen], Absent):
        yield Missing("Accuracy", accuracy.reason)
    else:
        table = table.assign(accuracy=accuracy.attributes)
        note += (
            " Accuracy is the share of classifications that are right if the model holds, counting "
            f"those on attributes that were not asked. {accuracy.test:.0%} of whole profiles are "
            "right."
        )
    yield Table("prevalence_interval", "Prevalence and accuracy.", table, note)
    if fit.model.groups:
        by_group = fit.prevalence_by_group.drop(index="", level="group")
        note = "Each group's estimates are drawn towards what the groups have in common."
        yield Table("prevalence_by_group", "Prevalence in each group.", by_group, note)
        yield from missing("Differential item functioning", {"": analysis.dif})
    structure = fit.estimates.structure_coefficients.set_index("attribute")
    if (structure["level"] == 1).all():
        structure = structure.drop(columns="level")
    yield Table(
        "higher_order",
        fit.model.structure.caption,
        structure,
        shown=len(structure) <= _MOST_ROWS_SHOWN,
    )
    yield from missing("Person fit", {"": analysis.person_fit})


def _q_matrix(analysis: TraitAnalysis) -> Iterator[Block]:
    q = analysis.fit.model.q
    rows, columns = q.entries.nonzero()
    needs = {
        "attribute": np.array(q.attributes, object)[columns],
        "level": q.entries[rows, columns],
    }
    index = pd.Index(np.array(q.row_labels, object)[rows], name="item")
    yield Table(
        "q_matrix", "The attributes that each item needs.", pd.DataFrame(needs, index), shown=False
    )
    if check := analysis.q_check:
        note = "“Alone” counts the items that need nothing else."
        yield Table(
            "attributes",
            "Items per attribute.",
            check.attributes,
            note,
            shown=len(q.attributes) <= _MOST_ROWS_SHOWN,
        )
    if isinstance(validation := analysis.q_validation, Absent):
        yield Missing("Q-matrix validation", validation.reason)
        return
    if len(validation.changes):
        note = (
            "The effect is the difference in success between having the attribute and lacking it. "
            "Nothing is applied."
        )
        yield Table("q_changes", "Suggested changes to the Q-matrix.", validation.changes, note)
    else:
        yield Text("The responses suggest no change to the Q-matrix.")
    yield from (Text(sentence, "note") for sentence in validation.notes)


def _items(analysis: TraitAnalysis) -> Iterator[Block]:
    fit, table = analysis.fit, analysis.fit.guess_slip
    yield Plot(
        "Each item's posterior mean success.",
        partial(item_ends, table),
        "Items near the diagonal tell little.",
    )
    if item_fit := analysis.item_fit:
        table = table.join(item_fit.table)
    note = (
        "RMSD and MD are over fifths of the trait. z is above zero where abler respondents do "
        "better than the attributes explain."
    )
    is_short = len(table) <= _MOST_ROWS_SHOWN
    yield Table("items", "Items: estimates and fit.", table, note, shown=is_short)
    if item_fit and not is_short:
        worst = table.loc[table["z"].abs().nlargest(_MOST_ROWS_SHOWN // 3).index]
        yield Table(
            None, "The items that fit least well. All are in tables/items.csv.", worst, note
        )
    yield Table(
        "item_probabilities",
        "Success probabilities.",
        fit.item_probabilities.set_index("item"),
        shown=False,
    )
    if isinstance(residuals := analysis.pair_residuals, Absent):
        yield Missing("Residuals", residuals.reason)
        return
    pairs = residuals.significant.set_index(["item_1", "item_2"])
    yield Text(
        f"Of {counted(len(residuals.pairs), 'pair')} of items with enough responses, "
        f"{len(pairs) or 'none'} went together more or less than their attributes explain."
    )
    if len(pairs):
        yield Table("residual_pairs", "Those pairs.", pairs, shown=False)
        yield Table(
            None, "The pairs with the largest residuals.", pairs.head(_MOST_ROWS_SHOWN // 3)
        )
    yield from (
        Text(sentence, "note")
        for sentence in (*(item_fit.notes if item_fit else ()), *residuals.notes)
    )


def _methods(analysis: TraitAnalysis) -> Iterator[Block]:
    fit, kept = analysis.fit, analysis.fit.posterior.kept
    model, compared = fit.model, analysis.comparison.index.drop([ONE_ABILITY, NO_STRUCTURE])
    traits = "one trait" if len(model.traits) == 1 else f"{len(model.traits)} correlated traits"
    yield Text(
        f"{analysis.chosen} was fitted to {counted(fit.n, 'respondent')} and "
        f"{counted(len(model.q.items), 'item')}, {'with' if model.monotone else 'without'} "
        f"monotonicity constraints, under a higher-order distribution of "
        f"{counted(len(model.q.attributes), 'attribute')} on {traits}. The posterior was sampled "
        f"one attribute at a time under hierarchical priors, in {N_CHAINS} chains of "
        f"{kept.n_sweeps:,} sweeps after warm-up. The estimates are posterior means, and the "
        f"mastery probabilities have a Monte Carlo error of {kept.mastery_error:.3f} (root mean "
        "square). An attribute counted as mastered where its probability exceeded "
        f"{analysis.options.cutoff:g}."
    )
    yield Text(
        f"{joined(compared, 20)} and two baselines were fitted to {N_FOLDS - 1} of {N_FOLDS} "
        "random folds of the responses, and judged by their log loss on the other. Items, pairs of "
        "items and the Q-matrix were tested on the drawn attributes, with "
        f"{analysis.options.adjust.title()}'s adjustment for the pairs."
    )
    yield Text(" ".join(software(analysis)))
    yield from (Text(note, "note") for note in fit.notes if note not in fit.cautions)
