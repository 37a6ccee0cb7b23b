"""The main results of an analysis, in plain sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cogdiag.diagnostics.absolute_fit import AbsoluteFit
from cogdiag.workflows.analysis.absent import present
from cogdiag.workflows.analysis.candidates import MIX
from cogdiag.workflows.analysis.rules import LEVEL, judge_fit
from cogdiag.workflows.analysis.wording import counted, joined, p_value, span

if TYPE_CHECKING:
    from cogdiag.workflows.analysis.result import Analysis

_MOST_ATTRIBUTES_LISTED = 6


def sentences(analysis: "Analysis") -> Iterator[str]:
    """One short paragraph per topic."""
    for topic in (_model, _fit, _dropping, _tests, _mastery, _accuracy, _groups, _hierarchy):
        if text := " ".join(topic(analysis)):
            yield text


def name_of(title: str) -> str:
    """A model's title as the subject of a sentence."""
    return "the mixed model" if title == MIX else title.replace("Your", "your")


def _model(analysis: "Analysis") -> Iterator[str]:
    best, general, fits = analysis.recommended, analysis.general, analysis.fits
    if same := [each.title for each in analysis.candidates.redundant]:
        yield (
            f"Every item measures one attribute, so {joined([general, *same])} are one and the "
            f"same model, shown as {general}."
        )
    if len(fits) > 1:
        bic, aic = analysis.comparison["BIC"], analysis.comparison["AIC"]
        rivals = bic.drop(best)[lambda values: values > bic[best] - 0.01]
        among = "that converged" if len(rivals) < len(fits) - 1 else "compared"
        lead = (
            f", {abs(rivals.min() - bic[best]):,.1f} below {name_of(rivals.idxmin())}"
            if len(rivals)
            else ""
        )
        yield f"Recommended: {name_of(best)}. It has the lowest BIC of the models {among}{lead}."
        if aic.min() < aic[best] - 0.01:
            yield f"AIC prefers {name_of(aic.idxmin())}."
    if best == MIX:
        steps = [step for step in fits[MIX].model.steps if len(step.attributes) > 1]
        titles = list({step.row: step.design.model.title for step in steps}.values())
        counts = [f"{title} on {titles.count(title)}" for title in sorted(set(titles))]
        yield f"Of the items that need several attributes, it puts {joined(counts)}."
    if analysis.chosen != best:
        yield f"Respondents are classified with {name_of(analysis.chosen)}, as you asked."


def _indices(result: AbsoluteFit) -> str:
    named = {"RMSEA2": result.rmsea2, "SRMSR": result.srmsr}
    return ", ".join(f"{name} = {value:.3f}" for name, value in named.items() if value is not None)


def _fit(analysis: "Analysis") -> Iterator[str]:
    result, name = analysis.absolute_fit[analysis.chosen], name_of(analysis.chosen)
    subject = name[0].upper() + name[1:]
    if not result:
        yield f"The fit of {name} could not be tested. {result.reason}"
        return
    test = (
        ""
        if result.p is None
        else f"M2 = {result.m2:,.1f}, df = {result.df:,}, {p_value(result.p)}"
    )
    indices = _indices(result) or "no indices"
    yield {
        "exact": f"{subject} shows no significant misfit ({test}; {indices}).",
        "close": f"{subject} fits closely ({indices}), though not exactly ({test}).",
        "poor": f"{'Even ' + name if len(analysis.fits) > 1 and analysis.chosen == analysis.recommended else subject} "
        f"fits badly ({'; '.join(filter(None, [test, indices]))}), so treat its results with caution.",
        "untested": f"There is no overall test of the fit of {name} ({indices}). {result.reason}",
    }[judge_fit(result, analysis.residuals[analysis.chosen])]


def _dropping(analysis: "Analysis") -> Iterator[str]:
    if before := analysis.before_dropping:
        yield f"Left out, as you asked: {joined(analysis.dropped)}."
        old, new = before.absolute_fit, analysis.absolute_fit[analysis.general]
        if old and new and _indices(old) and _indices(new):
            yield f"{analysis.general} had {_indices(old)} on all items, and has {_indices(new)} now."


def _tests(analysis: "Analysis") -> Iterator[str]:
    tests, general = present(analysis.lr_tests), analysis.general
    rejected = [name_of(name) for name, test in tests.items() if test.p <= LEVEL]
    retained = [name_of(name) for name, test in tests.items() if test.p > LEVEL]
    if rejected:
        rest = f", but not {joined(retained, word='or')}" * bool(retained)
        yield f"Against {general}, likelihood-ratio tests reject {joined(rejected)}{rest}."
    elif retained:
        yield f"Against {general}, likelihood-ratio tests do not reject {joined(retained, word='or')}."
    if shares := [each.profile for each in present(analysis.agreement).values()]:
        yield f"The other models give the same profile as {general} to {span(shares, '.0%')} of respondents."


def _mastery(analysis: "Analysis") -> Iterator[str]:
    fit = analysis.fit
    ranges = fit.prevalence_range.sort_index().sort_values(
        "prevalence", ascending=False, kind="stable"
    )
    shares = [f"{name} {span([low, high], '.0%')}" for name, _, low, high in ranges.itertuples()]
    if len(shares) > _MOST_ATTRIBUTES_LISTED:
        yield f"Mastered most often: {joined(shares[:3])}. Least often: {joined(shares[:-4:-1])}."
    else:
        yield f"Share of respondents with mastery: {joined(shares)}."
    if len(fit.model.classes) > 2 and not fit.model.leaves_attributes_open:
        largest = fit.class_proportions.nlargest(2).items()
        described = [f"{_describe(analysis, profile)} ({share:.0%})" for profile, share in largest]
        yield f"The most common profiles are {joined(described)}."


def _describe(analysis: "Analysis", profile: str) -> str:
    names = analysis.fit.model.q.attributes
    if set(profile) == {"0"}:
        return "nothing mastered"
    if max(analysis.fit.model.classes.levels) > 2:
        return profile
    held = [name for name, digit in zip(names, profile, strict=True) if digit == "1"]
    if len(held) == len(names):
        return "everything mastered"
    if len(held) == len(names) - 1 > 1:
        return f"all but {names[profile.index('0')]}"
    return f"only {' + '.join(held)}" if len(held) <= 3 else profile


def _accuracy(analysis: "Analysis") -> Iterator[str]:
    if not (result := analysis.accuracy[analysis.chosen]):
        return
    each = span(result.attributes, ".0%")
    if len(result.attributes) == 1:
        yield f"If the model holds, {each} of respondents are classified correctly."
    else:
        yield (
            f"If the model holds, {each} of respondents are classified correctly on each "
            f"attribute, and {result.test:.0%} on their whole profile."
        )


def _groups(analysis: "Analysis") -> Iterator[str]:
    if analysis.groups and len(tests := analysis.groups.tests.dropna(subset="p")):
        differing = tests["attribute"][tests["adjusted_p"] <= LEVEL]
        yield (
            f"The groups differ significantly in their mastery of {joined(differing)}."
            if len(differing)
            else f"The groups do not differ significantly in mastery ({counted(len(tests), 'test')})."
        )
    if analysis.dif and (tested := int(analysis.dif.table["p"].count())):
        flagged = len(analysis.dif.flagged) or "none"
        yield f"DIF tests flag {flagged} of {counted(tested, 'item')}."


def _hierarchy(analysis: "Analysis") -> Iterator[str]:
    if test := analysis.hierarchy_test:
        verdict = "rejects" if test.p <= LEVEL else "does not reject"
        yield (
            f"A bootstrap test {verdict} the hierarchy (LR = {test.statistic:.1f}, "
            f"{p_value(test.p)}, {counted(test.replicates, 'replicate')})."
        )
