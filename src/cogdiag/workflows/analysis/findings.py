"""The main results of an analysis, in plain sentences."""

from collections import Counter
from collections.abc import Iterator
from math import log

from cogdiag.diagnostics.absolute_fit import AbsoluteFit
from cogdiag.diagnostics.baselines import ONE_ABILITY
from cogdiag.interface import option
from cogdiag.results.prevalence import (
    identified_prevalence,
    prevalence_with_interval,
    profiles_are_identified,
)
from cogdiag.uncertainty.sampling_design import unequal_weights
from cogdiag.workflows.analysis import baseline_findings
from cogdiag.workflows.analysis.absent import present
from cogdiag.workflows.analysis.candidates import MIX, TIE
from cogdiag.workflows.analysis.fitter import PAIRWISE
from cogdiag.workflows.analysis.higher_order import PREFIX
from cogdiag.workflows.analysis.rules import LEVEL, judge_fit, limits_exceeded
from cogdiag.workflows.analysis.statistics import with_results
from cogdiag.workflows.analysis.step_results import StepResults
from cogdiag.workflows.analysis.wording import counted, joined, p_value, percent, span

_MOST_ATTRIBUTES_LISTED = 6
_COMMON = 0.1  # where no profile has this share, the largest are not worth naming
_GOOD = ("exact", "close")
# So few respondents put the indices past their limits by chance, so the test alone must decide.
_CLEAR_MISFIT = 0.01
_ON_RESPONDENTS = ("growth", "growth_differences", "regression")


def sentences(analysis: StepResults) -> Iterator[str]:
    """One short paragraph per topic."""
    on_models = _model, _fit, _baselines, _inseparable, _dropping, _tests
    topics = [_baselines(analysis), _dropping(analysis)]
    if analysis.is_class_sized and not analysis.is_noise:
        topics = _for_a_class(analysis)
    elif not analysis.is_noise:
        topics = [topic(analysis) for topic in (*on_models, _mastery)]
        topics += [iter(each.findings(found)) for each, found in with_results(analysis.statistics)]
        topics += [topic(analysis) for topic in (_accuracy, _groups, _hierarchy)]
    return filter(None, map(" ".join, topics))


def _for_a_class(analysis: StepResults) -> list[Iterator[str]]:
    """What is known of the respondents. A check of the model appears only if it fails."""
    topics = [_mastery(analysis)]
    for each, found in with_results(analysis.statistics):
        if each.name in _ON_RESPONDENTS:
            topics.append(iter(each.findings(found)))
    topics += [topic(analysis) for topic in (_accuracy, _inseparable, _hierarchy)]
    general = analysis.absolute_fit[analysis.general]
    is_clear = general and (general.p is None or general.p < _CLEAR_MISFIT)
    if is_clear and _verdict(analysis, analysis.general) == "poor":
        topics.append(_fit(analysis))
    if analysis.baselines and analysis.baselines.verdict == "one ability":
        topics.append(_baselines(analysis))
    return [*topics, left_out(analysis)]


def left_out(analysis: StepResults) -> Iterator[str]:
    """The items, and the statistics, that the report on a class does without."""
    if analysis.dropped:
        yield f"Left out, as you asked: {joined(analysis.dropped)}."
    yield (
        f"With {counted(analysis.fit.n, 'respondent')}, comparisons of models and tests of fit and "
        "of items tell little, so they are left out, but for clear warnings. To see them all, "
        f"give {option('full_report', True)}."
    )


def name_of(title: str) -> str:
    """A model's title as the subject of a sentence."""
    names = {MIX: "the mixed model", PREFIX + MIX: "the higher-order mixed model"}
    return names.get(title, title.replace("Your", "your").replace(PREFIX, PREFIX.lower()))


def left_out_by_row(analysis: StepResults) -> str:
    """What the statistics that take each row by itself do not see."""
    parts = ["the covariates"] if analysis.fit.model.structure.covariates else []
    if analysis.occasions:
        parts.append("the links between a person's sittings")
    return joined(parts)


def _baselines(analysis: StepResults) -> Iterator[str]:
    result, name, best = analysis.baselines, name_of(analysis.chosen), analysis.recommended
    if not result:
        return
    if analysis.is_noise:
        row = "one respondent at one occasion" if analysis.occasions else "one respondent"
        yield from baseline_findings.no_structure(result, name, row)
        return
    yield from baseline_findings.against_one_ability(result, name, analysis.rows)
    if analysis.is_by_person:  # the comparison's BIC is then not on the baselines' scale
        yield f"The comparison with one ability leaves out {left_out_by_row(analysis)}."
        return
    fit = analysis.fits[best]  # charged as in the baselines: only for what is identified
    bic = analysis.comparison["BIC"][best] - (fit.n_params - fit.n_identified_params) * log(fit.n)
    if result.lead < 0 and best != analysis.chosen and bic < result.table["BIC"][ONE_ABILITY]:
        yield f"But {name_of(best)} has a lower BIC than one ability."


def _inseparable(analysis: StepResults) -> Iterator[str]:
    if analysis.baselines:
        yield from baseline_findings.inseparable(analysis.baselines)


def _model(analysis: StepResults) -> Iterator[str]:
    best, general = analysis.recommended, analysis.general
    if same := [each.title for each in analysis.candidates.redundant]:
        yield (
            f"Every item measures one attribute, so {joined([general, *same])} are one and the "
            f"same model, shown as {general}."
        )
    model = analysis.fits[general].model
    if analysis.model_options.structure is None and model.structure_name == PAIRWISE:
        yield (
            f"The sample is too small for a free proportion for each of {len(model.classes):,} "
            "profiles, so the models link the attributes in pairs (a log-linear structure)."
        )
    if len(analysis.fits) > 1:
        mixed = best.removeprefix(PREFIX) == MIX
        mix = f", with a model chosen item by item ({_mix(analysis)})" if mixed else ""
        yield f"Recommended: {name_of(best)}{mix}."
        yield from _criteria(analysis)
        if best.startswith(PREFIX):
            yield "“Higher-order” means that one general trait links the attributes."
    if analysis.chosen != best:
        yield f"Respondents are classified with {name_of(analysis.chosen)}, as you asked."
    elif analysis.averages_models and len(analysis.fits) > 1:
        yield "Its estimates are reported, but respondents' results allow for any item model."


def _mix(analysis: StepResults) -> str:
    steps = [step for step in analysis.fits[MIX].model.scored_steps if len(step.attributes) > 1]
    counts = Counter(sorted({step.row: step.design.model.title for step in steps}.values()))
    return joined(f"{title} for {count}" for title, count in counts.most_common())


def _criteria(analysis: StepResults) -> Iterator[str]:
    best, bic, aic = analysis.recommended, analysis.comparison["BIC"], analysis.comparison["AIC"]
    if bic.min() < bic[best] - TIE:
        yield "It has the lowest BIC of the models that converged."
    else:
        others = bic.drop(best)
        lead, second = others.min() - bic[best], name_of(others.idxmin())
        margin = f"{lead:,.1f} below" if lead >= 0.05 else "level with"
        searched = analysis.comparison["search"][[best, others.idxmin()]].any()
        charge = ", after a charge for choosing item by item" if searched else ""
        yield f"It has the lowest BIC, {margin} {second}{charge}."
    if aic.min() < aic[best] - TIE:
        yield f"AIC prefers {name_of(aic.idxmin())}."
    if analysis.fit.settings.prior:
        yield "Under a prior the criteria lean to simple models, so weigh absolute fit too."
    if unequal_weights(analysis.fit) or analysis.fit.responses.clusters is not None:
        yield "With weights or clusters the criteria are only a rough guide."


def _indices(result: AbsoluteFit) -> str:
    named = {"RMSEA2": result.rmsea2, "SRMSR": result.srmsr}
    return ", ".join(f"{name} = {value:.3f}" for name, value in named.items() if value is not None)


def _verdict(analysis: StepResults, name: str) -> str:
    return judge_fit(analysis.absolute_fit[name], analysis.residuals[name])


def _fit(analysis: StepResults) -> Iterator[str]:
    result, name = analysis.absolute_fit[analysis.chosen], name_of(analysis.chosen)
    if not result:
        yield f"The fit of {name} could not be tested. {result.reason}"
        return
    subject, indices, test = name[0].upper() + name[1:], _indices(result), ""
    if result.p is not None:
        test = f"M2 = {result.m2:,.1f} on {result.df:,} df, {p_value(result.p)}"
    figures = "; ".join(filter(None, [test, indices]))
    verdict = _verdict(analysis, analysis.chosen)
    if verdict == "exact":
        yield f"{subject} shows no significant misfit ({figures})."
    elif verdict == "close":
        yield f"{subject} fits closely ({indices}), though not exactly ({test})."
    elif verdict == "poor":
        better = [name_of(each) for each in analysis.fits if _verdict(analysis, each) in _GOOD]
        subject = f"Even {name}" if len(analysis.fits) > 1 and not better else subject
        over = joined(
            f"{index} is above its limit of {limit}"
            for index, limit in limits_exceeded(result).items()
        )
        yield f"{subject} fits badly ({figures}): {over}, so treat its results with caution."
        if better:
            yield f"Absolute fit is acceptable for {joined(better)}."
    else:
        aside = f" ({indices})" if indices else ""
        yield f"There is no overall test of fit for {name}{aside}."
        yield str(result.reason)
    if test and analysis.share_missing:
        yield "M2 assumes that responses are missing completely at random, or by design."


def _dropping(analysis: StepResults) -> Iterator[str]:
    if before := analysis.before_dropping:
        yield f"Left out, as you asked: {joined(analysis.dropped)}."
        results = before.absolute_fit, analysis.absolute_fit[analysis.general]
        old, new = (each and _indices(each) for each in results)
        if old and new:
            yield f"{analysis.general} had {old} on all items, and has {new} now."


def _tests(analysis: StepResults) -> Iterator[str]:
    tests, general = present(analysis.lr_tests), analysis.general
    rejected = joined(name_of(name) for name, test in tests.items() if test.p <= LEVEL)
    retained = joined((name_of(name) for name, test in tests.items() if test.p > LEVEL), word="or")
    if tests:
        rest = f", but not {retained}" if retained else ""
        verdict = f"reject {rejected}{rest}" if rejected else f"do not reject {retained}"
        yield f"Against {general}, likelihood-ratio tests {verdict}."
    if shares := [each.profile for each in present(analysis.agreement).values()]:
        yield (
            f"At their estimates, the other models give {span(shares)} of {analysis.rows} the same "
            f"profile as {general}."
        )


def _mastery(analysis: StepResults) -> Iterator[str]:
    if analysis.occasions:  # growth tells of each occasion; a share over all would mean nothing
        return
    fit = analysis.fit
    known = identified_prevalence(fit).sort_index().sort_values(ascending=False, kind="stable")
    table = prevalence_with_interval(fit).loc[known.dropna().index]
    shares = [
        f"{name} {percent(share)} ({span(ends)})" if ends else f"{name} {percent(share)}"
        for name, share, *ends in table.itertuples()
    ]
    aside = " (95% interval)" if "lower" in table else ""
    if len(shares) > _MOST_ATTRIBUTES_LISTED:
        yield f"Mastered most often{aside}: {joined(shares[:3])}."
        yield f"Least often: {joined(shares[:-4:-1])}."
    elif shares:
        yield f"Share of respondents with mastery{aside}: {joined(shares)}."
    if len(ranges := fit.prevalence_range.loc[known.index[known.isna()]]):
        spans = (f"{name} {span([low, high])}" for name, _, low, high in ranges.itertuples())
        yield f"The responses give the share with mastery only within a range: {joined(spans)}."
    if len(fit.model.classes) > 2 and profiles_are_identified(fit) and not analysis.is_class_sized:
        result = analysis.accuracy[analysis.chosen]
        largest = (result.profiles["proportion"] if result else fit.class_proportions).nlargest(2)
        described = (f"{_describe(analysis, key)} ({share:.0%})" for key, share in largest.items())
        if largest.max() > _COMMON:
            yield f"The most common profiles are {joined(described)}."


def _describe(analysis: StepResults, profile: str) -> str:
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


def _accuracy(analysis: StepResults) -> Iterator[str]:
    if not (result := analysis.accuracy[analysis.chosen]):
        return
    fit = analysis.fit
    known = result.attributes.drop(unknown := fit.open_attributes)
    if len(known):
        premise = "If the Q-matrix is right" if analysis.averages_models else "If the model holds"
        text = f"{premise}, {span(known)} of {analysis.rows} are classified correctly"
        if unknown:
            yield f"{text} on {joined(known.index)}."
        elif len(known) == 1:
            yield f"{text}."
        elif profiles_are_identified(fit):
            yield f"{text} on each attribute, and {percent(result.test)} on their whole profile."
        else:
            who = "in some group nobody" if analysis.cohorts else "nobody"
            if analysis.occasions:
                who = f"at some occasion {who}"
            yield f"{text} on each attribute."
            yield f"There is no figure for whole profiles, since {who} answered on every attribute."
    if unknown:
        yield (
            f"No accuracy can be stated for {joined(unknown)}, which the responses leave open, or "
            "for whole profiles."
        )
    if len(known) and not fit.is_sampled:
        yield "These figures take the estimates as true (plug-in), which makes them too high."


def _groups(analysis: StepResults) -> Iterator[str]:
    if analysis.groups:
        tests = analysis.groups.tests.set_index("attribute")
        if len(differing := tests.index[tests["adjusted_p"] <= LEVEL]):
            yield f"The groups differ significantly in their mastery of {joined(differing)}."
        elif tests["p"].count():
            yield "No attribute that could be tested shows a significant gap between the groups."
        for reason, rows in tests[tests["p"].isna()].groupby("reason"):
            yield f"No test across all groups for {joined(rows.index, word='or')} ({reason})."
    if analysis.dif:
        if tested := int(analysis.dif.table["p"].count()):
            flagged = len(analysis.dif.flagged) or "none"
            between = " between the groups" if analysis.occasions else ""
            yield f"DIF tests{between} flag {flagged} of {counted(tested, 'item')}."
        yield from filter(None, [analysis.dif.untested])


def _hierarchy(analysis: StepResults) -> Iterator[str]:
    if test := analysis.hierarchy_test:
        verdict = "rejects" if test.p <= LEVEL else "does not reject"
        yield (
            f"A bootstrap test {verdict} the hierarchy (LR = {test.statistic:.1f}, "
            f"{p_value(test.p)}, {counted(test.replicates, 'replicate')})."
        )
