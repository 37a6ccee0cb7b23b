"""What deserves a second look after an analysis, in plain sentences."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cogdiag.estimation.convergence import imprecision
from cogdiag.interface import option
from cogdiag.likelihood.undetermined import unasked
from cogdiag.models.model import LEAST_PROBABILITY
from cogdiag.results.fit import Fit
from cogdiag.results.notes import cautions
from cogdiag.workflows.analysis import change, effects, rules
from cogdiag.workflows.analysis.absent import Absent
from cogdiag.workflows.analysis.findings import name_of
from cogdiag.workflows.analysis.statistics import with_results
from cogdiag.workflows.analysis.step_results import StepResults
from cogdiag.workflows.analysis.wording import counted, joined

_MOST_CHANGES_SPELLED_OUT = 3
_MANY_CHANGES = 0.2  # as a share of the items
_MOST_ITEMS_TO_DROP = 12  # a longer list is in the report, and too long to type
_FEW_ANSWERS = 100  # among which a probability of 0.03 may well be estimated as zero


def sentences(analysis: StepResults) -> Iterator[str]:
    """From what could undo the results to what merely qualifies them."""
    if analysis.is_noise:  # any advice would be about chance
        return
    of_the_test = [
        _trouble,
        _estimation,
        _q_matrix,
        _undetermined,
        _suggestions,
        _dependence,
        _keys,
        _items,
    ]
    if analysis.is_class_sized:  # whose estimates of the items are mostly chance, and go unused
        of_the_test = [_trouble, _q_matrix, _undetermined, _suggestions, _keys]
    for topic in (*of_the_test, _groups, _drift, _effects, _respondents):
        yield from topic(analysis)
    for statistic, result in with_results(analysis.statistics):
        yield from statistic.advice(result)


def _trouble(analysis: StepResults) -> Iterator[str]:
    for name, absent in analysis.not_fitted.items():
        yield f"{name} could not be fitted. {absent.reason}"
    by_em = {name: fit for name, fit in analysis.fits.items() if not fit.mixing}
    if stopped := [name_of(name) for name, fit in by_em.items() if not fit.converged]:
        raising = f"Raise {option('max_iterations')}."
        yield f"The estimation of {joined(stopped)} did not converge. {raising}"
    if analysis.fit.converged or analysis.fit.mixing:
        yield from cautions(analysis.fit)
    if analysis.fit.is_sampled:
        yield from imprecision(analysis.fit.mastery_chains)


def _estimation(analysis: StepResults) -> Iterator[str]:
    model = analysis.fit.model
    if not model.structure.terms() and len(model.classes) > analysis.fit.n:
        yield (
            f"There are more profiles ({len(model.classes):,}) than respondents, and each has its "
            f"own proportion. Consider {option('structure', 'higher-order')}, or "
            f"{option('hierarchy')}."
        )
    # The results rest on these two models. One sentence on each matter is enough.
    for matter in (_lone_maximum,) if analysis.fit.mixing else (_lone_maximum, _on_bounds):
        texts = (matter(analysis.fits[name], name) for name in (analysis.chosen, analysis.general))
        yield from islice(filter(None, texts), 1)


def _lone_maximum(fit: Fit, name: str) -> str | None:
    run = fit.convergence
    if not run or run.n_at_best > 1 or run.n_starts <= 2:
        return None
    return (
        f"Only one of {run.n_starts} starts reached the best likelihood of {name_of(name)}, so a "
        f"higher one may exist. See if another {option('seed')} changes the results."
    )


def _on_bounds(fit: Fit, name: str) -> str | None:
    bound = fit.model.on_bound(fit.estimates.probabilities)
    if fit.prior or bound.mean() <= rules.MOST_SHARE_ON_BOUND:
        return None
    count = f"{bound.sum():,} of {len(bound):,}"
    text = f"Under {name_of(name)}, {count} item probabilities sit on a bound"
    values = fit.estimates
    answers = fit.plug_in.posterior.expected_answers
    lower, upper = fit.model.bounds
    given = np.where(values.probabilities - lower < upper - values.probabilities, lower, 1 - upper)
    if np.mean(given[bound] > 2 * LEAST_PROBABILITY) > 0.5:
        return f"{text}, most of them on one that you set. Check those bounds."
    if np.median(answers.sum(axis=1)[bound]) >= _FEW_ANSWERS:
        return f"{text}, though many answers bear on them. Look for items that give others away."
    return (
        f"{text}, since few answers come from their patterns of attributes. To steady them, use "
        f"{option('estimator', 'bayes')}."
    )


def _q_matrix(analysis: StepResults) -> Iterator[str]:
    if check := analysis.q_check:
        counts, parts = check.attributes, []
        if len(few := counts.index[counts["items"] < 3]):
            parts.append(f"Fewer than three items measure {joined(few)}.")
        if check.entangled:
            parts.append(f"No item measures {joined(check.entangled, word='or')} alone.")
        errors = analysis.standard_errors
        if check.identifiable == "no":
            parts.append(f"With this Q-matrix, {analysis.general} is not identifiable.")
        elif errors and errors.rank != errors.n_params and not analysis.is_class_sized:
            parts.append(
                f"The responses do not determine every parameter of {name_of(analysis.chosen)}."
            )
        if parts:
            yield " ".join(parts)


def _undetermined(analysis: StepResults) -> Iterator[str]:
    """A sentence for each cause of respondents' flags."""
    fit, model, answered = analysis.fit, analysis.fit.model, analysis.fit.responses.answered
    flagged, skipped = fit.undetermined.to_numpy()[answered], unasked(model, fit.sample)[answered]
    by_design = model.identification.open[fit.sample.groups[answered]]

    def described(flags: np.ndarray) -> tuple[str, str]:
        share = flags.any(axis=1).mean()
        names = joined(np.array(model.q.attributes)[flags.any(axis=0)], word="or")
        return names, f"{share:.0%}" if share > 0.005 else "under 1%"

    if (flags := flagged & ~skipped & by_design).any():
        names, share = described(flags)
        remedy = "An item that needs only the attribute would settle it."
        if max(model.classes.levels) > 2:
            remedy = "For each level, an item that needs only the attribute would settle it."
        yield (
            f"Under {name_of(analysis.chosen)} the test cannot always determine {names}: {share} "
            f"of {analysis.rows} are flagged for that. {remedy}"
        )
    if (flags := flagged & ~skipped & ~by_design).any():
        names, share = described(flags)
        cause = "nobody in their group answered those. Give those items to every group."
        if analysis.occasions:
            who = "nobody in their group" if analysis.cohorts else "nobody"
            cause = f"{who} answered those at that occasion. Give those items every time."
        yield (
            f"The test has items that single out {names}, but {share} of {analysis.rows} are "
            f"flagged because {cause}"
        )
    if skipped.any():
        names, share = described(skipped)
        who = "which" if analysis.occasions else "who"
        lacking = "answered no item or step" if model.q.graded else "answered no item"
        yield (
            f"Missing responses leave {names} undetermined for {share} of {analysis.rows}, "
            f"{who} {lacking} on the attribute and are flagged. "
            "It takes their answers to settle it."
        )


def _suggestions(analysis: StepResults) -> Iterator[str]:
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
        if validation.method == "evidence":
            text += " With so many, the attributes themselves may need another look."
        else:
            evidence = option("q_method", "evidence")
            text += f" Many of them may be chance: see which remain with {evidence}."
    yield text


def _dependence(analysis: StepResults) -> Iterator[str]:
    result, general = analysis.residuals[analysis.general], analysis.general
    if not result or not result.summary["significant"].any():
        return
    pairs = result.pairs
    found = pairs[
        pairs[["correlation_adjusted_p", "log_odds_adjusted_p"]].min(axis=1) < rules.LEVEL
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
        dropping = option("drop", [*analysis.dropped, *result.drop])
        text += f": {dropping}" if len(result.drop) <= _MOST_ITEMS_TO_DROP else "."
    yield text


def _keys(analysis: StepResults) -> Iterator[str]:
    yield from (note for note in analysis.fit.notes if "reverse-keyed" in note)


def _items(analysis: StepResults) -> Iterator[str]:
    model = analysis.fit.model
    fixed = {model.q.row_labels[row] for row in model.fixed_rows}
    error_free = [
        item
        for item, probabilities in analysis.fit.estimates.probabilities_by_item().items()
        if item not in fixed
        and {round(probability, 2) for probability in probabilities.values()} == {0, 1}
    ]
    if error_free:
        yield (
            f"The estimates leave no guessing or slipping on {joined(error_free)}. Such an item "
            "may have come to define an attribute by itself."
        )
    if analysis.item_fit:
        gaps = analysis.item_fit.table["discrimination"].sort_index().sort_values(kind="stable")
        if len(weak := gaps.index[gaps < rules.LEAST_DISCRIMINATION]):
            yield (
                f"Discrimination is weak (below {rules.LEAST_DISCRIMINATION:.2f}) in "
                f"{counted(len(weak), 'item')}: {joined(weak)}."
            )


def _groups(analysis: StepResults) -> Iterator[str]:
    if not (analysis.dif and (flagged := analysis.dif.flagged)):
        return
    text = f"At equal mastery the groups differ on {joined(flagged)}. Review the content"
    if set(flagged) <= set(analysis.fit.model.copies):
        yield f"{text}; the comparison of the groups already allows for it."
    else:
        yield f"{text}, and compare the groups again with {option('free_items')}."


def _drift(analysis: StepResults) -> Iterator[str]:
    if analysis.drift:
        yield from change.drift_advice(analysis.drift, analysis.fit)


def _effects(analysis: StepResults) -> Iterator[str]:
    if not isinstance(analysis.regression, Absent | None):
        yield from effects.advice(analysis.regression, analysis.fit)


def _respondents(analysis: StepResults) -> Iterator[str]:
    if result := analysis.accuracy[analysis.chosen]:
        known = result.attributes.drop(analysis.fit.open_attributes)
        low = known[known < rules.LEAST_ACCURACY]
        if figures := [f"{name} ({value:.1%})" for name, value in low.items()]:
            yield (
                f"Accuracy is below {rules.LEAST_ACCURACY:.0%} for {joined(figures)}, which is low "
                "for decisions about individuals."
            )
    if not analysis.averages_models and (agreement := analysis.agreement.get(analysis.chosen)):
        kappa = agreement.kappa
        if len(shaky := kappa.index[kappa <= rules.LEAST_KAPPA]):
            yield (
                f"Who has mastered {joined(shaky)} depends on the model: kappa between "
                f"{name_of(analysis.chosen)} and {analysis.general} is at most {rules.LEAST_KAPPA}."
            )
    if analysis.person_fit and analysis.person_fit.share_flagged > rules.MOST_SHARE_UNUSUAL:
        yield (
            f"{analysis.person_fit.share_flagged:.0%} of {analysis.rows} have an unusual response "
            f"pattern, where chance gives {rules.LEVEL:.0%}."
        )
