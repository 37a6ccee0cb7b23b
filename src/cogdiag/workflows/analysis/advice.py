"""What deserves a second look after an analysis, in plain sentences."""

import shlex
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from cogdiag.estimation import summary
from cogdiag.estimation.result import Fit
from cogdiag.workflows.analysis import rules
from cogdiag.workflows.analysis.findings import name_of
from cogdiag.workflows.analysis.wording import counted, joined

if TYPE_CHECKING:
    from cogdiag.workflows.analysis.result import Analysis

_MOST_CHANGES_SPELLED_OUT, _MANY_CHANGES = 3, 0.2
_MOST_ITEMS_TO_DROP = 12


def sentences(analysis: "Analysis") -> Iterator[str]:
    """From what could undo the results to what merely qualifies them."""
    for topic in (_estimation, _q_matrix, _suggestions, _dependence, _items, _groups, _respondents):
        yield from topic(analysis)


def _estimation(analysis: "Analysis") -> Iterator[str]:
    for name, absent in analysis.not_fitted.items():
        yield f"{name} could not be fitted. {absent.reason}"
    if stopped := [name_of(name) for name, fit in analysis.fits.items() if not fit.converged]:
        yield f"The estimation of {joined(stopped)} did not converge. Raise --max-iterations."
    if analysis.fit.converged:
        yield from summary.cautions(analysis.fit)
    if (model := analysis.fit.model).saturated_structure and len(model.classes) > analysis.fit.n:
        yield (
            f"There are more profiles ({len(model.classes):,}) than respondents, and each has its "
            "own proportion. Consider --structure higher-order, or a --hierarchy."
        )
    # The results rest on these two models. One sentence on each matter is enough.
    for matter in (_lone_maximum, _on_bounds):
        texts = (matter(analysis.fits[name], name) for name in (analysis.chosen, analysis.general))
        yield from islice(filter(None, texts), 1)


def _lone_maximum(fit: Fit, name: str) -> str | None:
    run = fit.convergence
    if not run or run.n_at_best > 1 or run.n_starts <= 2:
        return None
    return (
        f"Only one of {run.n_starts} starts reached the best likelihood of {name_of(name)}, so a "
        "higher one may exist. See if another --seed changes the results."
    )


def _on_bounds(fit: Fit, name: str) -> str | None:
    bound = fit.model.on_bound(fit.estimates.probabilities)
    if fit.prior or bound.mean() <= rules.MOST_SHARE_ON_BOUND:
        return None
    return (
        f"Under {name_of(name)}, {bound.sum():,} of {len(bound):,} item probabilities sit on a "
        'bound, a sign of few respondents. Consider --prior auto (prior="auto") to steady them.'
    )


def _q_matrix(analysis: "Analysis") -> Iterator[str]:
    if check := analysis.q_check:
        counts, parts = check.attributes, []
        if len(few := counts.index[counts["items"] < 3]):
            parts.append(f"Fewer than three items measure {joined(few)}.")
        if len(entangled := counts.index[counts["alone"] == 0]):
            parts.append(f"No item measures {joined(entangled, word='or')} alone.")
        errors = analysis.standard_errors
        if check.identifiable == "no":
            parts.append(f"With this Q-matrix, {analysis.general} is not identifiable.")
        elif errors and errors.rank != errors.n_params:
            parts.append(
                f"The responses do not determine every parameter of {name_of(analysis.chosen)}."
            )
        yield from [" ".join(parts)] * bool(parts)
    fit = analysis.fit
    if (undetermined := fit.undetermined[fit.responses.answered]).any(axis=None):
        names = joined(undetermined.columns[undetermined.any()], word="or")
        yield (
            f"Under {name_of(analysis.chosen)} the test cannot always determine {names}: "
            f"{undetermined.any(axis=1).mean():.0%} of respondents are flagged for that. An item "
            "that needs only the attribute would settle it."
        )


def _suggestions(analysis: "Analysis") -> Iterator[str]:
    if not (validation := analysis.q_validation) or (changes := validation.changes).empty:
        return
    described = list(changes.index)
    if len(changes) <= _MOST_CHANGES_SPELLED_OUT:
        edits = (
            "; ".join(f"{verb} {row[verb]}" for verb in ("add", "remove") if row[verb])
            for _, row in changes.iterrows()
        )
        described = [f"{item} ({edit})" for item, edit in zip(described, edits, strict=True)]
    text = (
        f"The data suggest other attributes for {counted(len(changes), 'item')}: "
        f"{joined(described)}. Nothing was changed; judge each by its content."
    )
    if len(changes) > _MANY_CHANGES * len(validation.current):
        text += " Many of them may be chance: see which remain with --q-cutoff auto or --bootstrap."
    yield text


def _dependence(analysis: "Analysis") -> Iterator[str]:
    result, general = analysis.residuals[analysis.general], analysis.general
    if not result or not result.summary["significant"].any():
        return
    pairs = result.pairs
    found = pairs[
        pairs[["correlation_p_adjusted", "log_odds_p_adjusted"]].min(axis=1) < rules.LEVEL
    ]
    text = f"{general} misfits the mean score of some items."
    if len(found):
        worst = found.loc[found[["correlation_z", "log_odds_z"]].abs().max(axis=1).idxmax()]
        names = " with ".join(sorted([worst["item_1"], worst["item_2"]]))
        link = ", above all" if len(found) > 1 else ":"
        text = (
            f"{general} leaves dependence in {counted(len(found), 'pair')} of items{link} {names}."
        )
    if result.drop:
        text += (
            f" Leaving out {counted(len(result.drop), 'item')} would clear that at these estimates"
        )
        option = shlex.quote(",".join([*analysis.dropped, *result.drop]))
        text += f": --drop {option}" if len(result.drop) <= _MOST_ITEMS_TO_DROP else "."
    yield text


def _items(analysis: "Analysis") -> Iterator[str]:
    yield from (note for note in analysis.fit.notes if "reverse-keyed" in note)
    error_free = [
        item
        for item, chances in analysis.fit.estimates.probabilities_by_item().items()
        if {round(chance, 2) for chance in chances.values()} == {0, 1}
    ]
    if error_free:
        yield (
            f"The fit leaves no guessing or slipping on {joined(error_free)}. Such an item may "
            "have come to define an attribute by itself, which overstates accuracy."
        )
    if analysis.item_fit:
        gaps = analysis.item_fit.table["discrimination"].sort_index().sort_values(kind="stable")
        if len(weak := gaps.index[gaps < rules.LEAST_DISCRIMINATION]):
            yield (
                f"Discrimination is weak (below {rules.LEAST_DISCRIMINATION:.2f}) in "
                f"{counted(len(weak), 'item')}: {joined(weak)}."
            )


def _groups(analysis: "Analysis") -> Iterator[str]:
    if analysis.dif and analysis.dif.flagged:
        yield (
            f"At equal mastery the groups differ on {joined(analysis.dif.flagged)}. Review the "
            "content, and compare the groups again with --free-items."
        )


def _respondents(analysis: "Analysis") -> Iterator[str]:
    if result := analysis.accuracy[analysis.chosen]:
        low = result.attributes[result.attributes < rules.LEAST_ACCURACY]
        if figures := [f"{name} ({value:.1%})" for name, value in low.items()]:
            yield (
                f"Accuracy is below {rules.LEAST_ACCURACY:.0%} for {joined(figures)}, which is low "
                "for decisions about individuals."
            )
    if agreement := analysis.agreement.get(analysis.chosen):
        kappa = agreement.kappa
        if len(shaky := kappa.index[kappa <= rules.LEAST_KAPPA]):
            yield (
                f"Who has mastered {joined(shaky)} depends on the model: kappa between "
                f"{name_of(analysis.chosen)} and {analysis.general} is at most {rules.LEAST_KAPPA}."
            )
    if analysis.person_fit and analysis.person_fit.share_flagged > rules.MOST_SHARE_UNUSUAL:
        yield (
            f"{analysis.person_fit.share_flagged:.0%} of respondents have an unusual response "
            f"pattern, where chance gives {rules.LEVEL:.0%}."
        )
