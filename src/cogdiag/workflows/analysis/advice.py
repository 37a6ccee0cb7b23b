"""What deserves a second look after an analysis, in plain sentences."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cogdiag.estimation import summary
from cogdiag.workflows.analysis import rules
from cogdiag.workflows.analysis.findings import name_of
from cogdiag.workflows.analysis.wording import counted, joined

if TYPE_CHECKING:
    from cogdiag.workflows.analysis.result import Analysis

_MOST_CHANGES_SPELLED_OUT = 3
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
    fit = analysis.fit
    if fit.converged:
        yield from summary.cautions(fit)
    # The mix is a continuation of the general model, so that one's search stands for both.
    for name in dict.fromkeys([analysis.general, analysis.chosen]):
        run = analysis.fits[name].convergence
        if run and run.n_at_best == 1 and run.n_starts > 2:
            yield (
                f"Only one of {run.n_starts} starts reached the best likelihood of {name_of(name)}, "
                "so a higher one may exist. See if another --seed changes the results."
            )
            break
    bound = fit.model.on_bound(fit.calibration.probabilities)
    if bound.mean() > rules.MOST_SHARE_ON_BOUND and not fit.prior:
        yield (
            f"{bound.sum():,} of {len(bound):,} item probabilities sit on a bound, a sign of few "
            'respondents for this model. Consider --prior auto (prior="auto"), which steadies them.'
        )


def _q_matrix(analysis: "Analysis") -> Iterator[str]:
    check, fit = analysis.q_check, analysis.fit
    if check and check.identifiable in ("no", "not guaranteed"):
        yield " ".join(check.findings)
    elif check and len(few := check.attributes.index[check.attributes["items"] < 3]):
        yield f"Fewer than three items measure {joined(few)}."
    if (undetermined := fit.undetermined[fit.responses.answered]).any(axis=None):
        names = undetermined.columns[undetermined.any()]
        yield (
            f"Under {name_of(analysis.chosen)} the test cannot determine {joined(names, word='or')} for some "
            f"respondents; {undetermined.any(axis=1).mean():.0%} have at least one such attribute "
            "and are flagged. Items that need only that attribute would settle it."
        )


def _suggestions(analysis: "Analysis") -> Iterator[str]:
    if not analysis.q_validation or (changes := analysis.q_validation.changes).empty:
        return
    described = list(changes.index)
    if len(changes) <= _MOST_CHANGES_SPELLED_OUT:
        edits = (
            "; ".join(f"{verb} {row[verb]}" for verb in ("add", "remove") if row[verb])
            for _, row in changes.iterrows()
        )
        described = [f"{item} ({edit})" for item, edit in zip(described, edits, strict=True)]
    yield " ".join(
        [
            f"The data suggest other attributes for {counted(len(changes), 'item')}: "
            f"{joined(described)}. Nothing was changed; judge each by its content.",
            *analysis.q_validation.notes,
        ]
    )


def _dependence(analysis: "Analysis") -> Iterator[str]:
    result = analysis.residuals[analysis.general]
    if not result or not result.summary["significant"].any():
        return
    pairs = result.pairs
    p = pairs[["correlation_p_adjusted", "log_odds_p_adjusted"]].min(axis=1)
    text = f"{analysis.general} misfits the mean score of some items."
    if len(found := pairs[p < rules.LEVEL]):
        worst = found.loc[found[["correlation_z", "log_odds_z"]].abs().max(axis=1).idxmax()]
        names = joined(sorted([worst["item_1"], worst["item_2"]]))
        text = (
            f"{analysis.general} does not explain the association within "
            f"{counted(len(found), 'pair')} of items{', above all' if len(found) > 1 else ':'} {names}."
        )
    if len(result.drop) > _MOST_ITEMS_TO_DROP:
        text += f" Clearing that would take the removal of {len(result.drop)} items."
    elif result.drop:
        option = shlex.quote(",".join([*analysis.dropped, *result.drop]))
        text += f" Leaving out {counted(len(result.drop), 'item')} would clear that at these estimates: --drop {option}"
    yield text


def _items(analysis: "Analysis") -> Iterator[str]:
    yield from (note for note in analysis.fit.notes if "reverse-keyed" in note)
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
        if len(low):
            yield (
                f"Accuracy is below {rules.LEAST_ACCURACY:.0%} for {joined(low.index)}: too low "
                "for decisions about individuals."
            )
    if analysis.person_fit and analysis.person_fit.share_flagged > rules.MOST_SHARE_UNUSUAL:
        yield (
            f"{analysis.person_fit.share_flagged:.0%} of respondents have an unusual response "
            f"pattern, where chance gives {rules.LEVEL:.0%}."
        )
