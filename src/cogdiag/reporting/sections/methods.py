"""What was done, with which settings and software, in words fit for a paper."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

from cogdiag import __version__
from cogdiag.diagnostics.one_ability import GRID
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.tables import group_labels
from cogdiag.reporting.blocks import Block, Text
from cogdiag.reporting.sections.groups import CONFIRMATION
from cogdiag.results.fit import Fit
from cogdiag.results.notes import cautions
from cogdiag.workflows.analysis import Analysis
from cogdiag.workflows.analysis.candidates import MIX, RULE
from cogdiag.workflows.analysis.findings import left_out_by_row, name_of
from cogdiag.workflows.analysis.higher_order import PREFIX
from cogdiag.workflows.analysis.wording import counted, joined

_Q_METHODS = {
    "evidence": "Bayes factors and the proportion of variance accounted for (PVAF)",
    "pvaf": "the proportion of variance accounted for (PVAF)",
    "iterative": "iterative PVAF",
    "wald": "stepwise Wald tests",
}
_CLASSIFYING = {"map": "their most probable profile (MAP)", "mle": "their likeliest profile (MLE)"}


def blocks(analysis: Analysis) -> Iterator[Block]:
    for paragraph in (_estimation, _persons, _evaluation, software):
        if text := " ".join(paragraph(analysis)):
            yield Text(text)
    warned = set(cautions(analysis.fit))
    yield from (Text(note, "note") for note in analysis.fit.notes if note not in warned)


def versions() -> dict[str, str]:
    """Of cogdiag, Python and the numerical libraries."""
    libraries = {name: version(name) for name in ("NumPy", "SciPy", "Numba", "pandas")}
    return {"cogdiag": __version__, "Python": platform.python_version(), **libraries}


def _estimation(analysis: Analysis) -> Iterator[str]:
    fit = analysis.fits[analysis.general]
    model, settings, names = fit.model, fit.settings, fit.model.q.attributes
    titles = [
        name_of(title) for title in analysis.fits if title != MIX and not title.startswith(PREFIX)
    ]
    in_groups = f" in each of {len(analysis.cohorts)} groups" if analysis.cohorts else ""
    if analysis.occasions:
        in_groups += " at the first occasion"
    yield (
        f"{joined(titles, 20)} {'were' if len(titles) > 1 else 'was'} fitted to {fit.n:,} "
        f"respondents and {counted(len(model.q.items), 'item')} by "
        f"{'Bayes-modal estimation' if settings.prior else 'marginal maximum likelihood'} (EM), "
        f"{'with' if model.monotone else 'without'} monotonicity constraints, and with the "
        f"{model.structure_name} distribution over {len(model.classes):,} profiles{in_groups}."
    )
    if model.q.graded:
        yield "Graded items followed the sequential model."
    if model.q.options:
        yield (
            "Items with coded options followed MC-DINA, and are shown with the attributes of all "
            "their options. Statistics of absolute, item and person fit concern right and wrong."
        )
    if model.q.strategies:
        yield f"Under {analysis.general}, an item had the attributes of all its strategies."
    if analysis.higher_order:
        yield "The item models were also tried with a higher-order trait of one common slope."
    if mixing := analysis.fit.mixing:
        chains = analysis.fit.chains
        yield (
            f"The estimates shown for {name_of(analysis.chosen)} are posterior means from "
            f"{chains.n_chains} chains of {chains.n_sweeps:,} sweeps (R-hat at most "
            f"{mixing.r_hat:.3f}; at least {mixing.ess:,.0f} effective draws)."
        )
    if analysis.fit.prior:
        yield f"The prior of {name_of(analysis.chosen)}: {analysis.fit.prior.description}."
    if pairs := [f"{names[first]} before {names[then]}" for first, then in model.classes.hierarchy]:
        yield f"The hierarchy put {joined(pairs, 100)}."
    if model.copies:
        owners = joined(f"{kind}s" for kind in group_labels(model))
        yield f"The {owners} had their own parameters for {joined(model.copies, 100)}."
    if analysis.dropped:
        yield f"Left out: {joined(analysis.dropped, 100)}."
    if fit.responses.weights is not None:
        yield "Sampling weights were scaled to sum to the number of respondents."
    if run := fit.convergence:
        yield (
            f"EM stopped when no parameter moved by {settings.tolerance:g}, or after "
            f"{settings.max_iterations:,} iterations. For {analysis.general}, {run.n_at_best} of "
            f"{counted(run.n_starts, 'start')} reached the best value."
        )
    if share := analysis.share_missing:
        yield (
            f"Missing responses ({share:.1%}) were left out of the likelihood, which assumes that "
            "they are missing at random. M2 assumes more: that they are missing completely at "
            "random, or by a booklet design."
        )


def _persons(analysis: Analysis) -> Iterator[str]:
    fit = analysis.fit
    if not isinstance(model := fit.model, PersonModel):
        return
    if model.occasions:
        own = "each group and interval" if model.cohorts else "each interval"
        yield (
            f"The {len(model.occasions)} occasions ({joined(model.occasions, 20)}) were joined in "
            "a latent transition model: a first-order Markov chain with "
            f"{model.structure.transitions.title}, for {own}, in which an attribute "
            f"{'can' if model.forgetting else 'cannot'} be lost. "
            f"{'The other items' if model.copies else 'Items'} were held invariant over time. "
            "Information criteria count persons. Missed occasions are taken as missing at random."
        )
    if model.terms:
        outcomes = (
            "mastery at the first occasion and on transitions" if model.occasions else "mastery"
        )
        yield (
            f"The effects of {joined(model.terms, 100)} on {outcomes} were estimated together with "
            "the items (one-step latent regression), and are given on the scale of a logistic "
            "regression of each attribute. Covariates were not used to classify anyone."
        )
    if model.occasions and not analysis.is_noise:
        yield f"Prevalence at each occasion, growth and transitions are {_source_of_growth(fit)}."
    yield (
        "Absolute fit, residuals, person fit, the baselines, Q-matrix validation and tests of DIF"
        f"{' and drift' if model.occasions else ''} leave out {left_out_by_row(analysis)}."
    )
    if model.occasions:
        yield "In M2 and the tests of DIF and drift, a person's sittings count as a cluster."


def _source_of_growth(fit: Fit) -> str:
    if not (fit.is_sampled or fit.mixing) or fit.responses.clusters is not None:
        return "taken at the estimates, with intervals by the delta method"
    sampled = fit.chains.draws.model
    assert isinstance(sampled, PersonModel)
    aside = " and no covariates" if fit.model.structure.covariates and not sampled.terms else ""
    return (
        f"posterior means with 95% intervals, under {name_of(sampled.title)} with "
        f"{sampled.structure.transitions.title}{aside}"
    )


def _evaluation(analysis: Analysis) -> Iterator[str]:
    options = analysis.options
    if (validation := analysis.q_validation) and len(analysis.fit.model.classes) > 2:
        origin = ", predicted from the data" if options.q_cutoff == "auto" else ""
        locks = "" if options.locked is None else " and some entries locked"
        yield (
            f"The Q-matrix was validated under {analysis.general} by "
            f"{_Q_METHODS[validation.method]}, with a cut-off of {validation.cutoff:.3g}{origin}"
            f"{locks}, and was not changed."
        )
    if (absolute := analysis.absolute_fit[analysis.general]) and absolute.p is not None:
        yield "Absolute fit was judged by M2, with RMSEA2 and SRMSR."
    if analysis.residuals[analysis.general]:
        yield (
            "Residuals of proportions correct, and of the transformed correlations and log odds "
            "ratios of item pairs, were tested with the model's exact moments and "
            f"{options.adjust.title()}'s adjustment."
        )
    if len(analysis.fits) > 1:
        yield "The models were compared by AIC, BIC and likelihood-ratio tests."
        if MIX in analysis.fits:
            test = "Wald" if options.selection_test == "wald" else "likelihood-ratio"
            yield f"For the mix, each item's model was chosen by {test} tests."
        if analysis.fit.model.monotone and analysis.item_selection:
            yield "Tests of single items' models use estimates continued without monotonicity."
        yield f"The recommended model is that with {RULE}."
        if analysis.comparison["search"].any():
            yield "The mix's BIC counts the choice of each item's model as one more parameter."
    if analysis.baselines:
        yield (
            "The chosen model was compared with independent items, and with a two-parameter "
            f"logistic model of one normal ability on {len(GRID)} quadrature points."
        )
    if analysis.groups and analysis.chosen.startswith(PREFIX):
        structure = analysis.fits[analysis.general].model.structure_name
        yield f"The groups' prevalence was compared under the {structure} distribution."
    if analysis.dif and analysis.dif.method == "score":
        yield "Differential item functioning was tested by score tests."
    elif analysis.dif:
        yield (
            "Differential item functioning was tested by Wald tests, or by likelihood ratios where "
            "an estimate was on a bound."
        )
        if analysis.dif.method == "confirmed":
            yield CONFIRMATION
    if options.bootstrap:
        yield f"Each bootstrap drew {counted(options.bootstrap, 'sample')}."
    if analysis.standard_errors:
        yield f"Standard errors: {analysis.standard_errors.description}."
    if analysis.accuracy[analysis.chosen]:
        yield (
            "Classification was judged by its accuracy and consistency, and by its agreement with "
            "a parallel test."
        )
    by_attribute = (
        f"each attribute's posterior probability (EAP), with a cut-off of {options.cutoff:g}"
    )
    yield f"Respondents were classified by {_CLASSIFYING.get(options.method, by_attribute)}."
    if (draws := analysis.fit.calibration.draws) is None:
        yield f"Those probabilities take the estimates of {name_of(analysis.chosen)} as true."
        return
    shares = "those of learning" if analysis.occasions else "prevalence"
    yield (
        f"Those probabilities, {shares} and accuracy are averages over {len(draws)} draws from "
        f"the posterior of the parameters of {name_of(draws.model.title)} with the "
        f"{draws.model.structure_name} distribution, made by Markov chain Monte Carlo under a "
        "hierarchical prior and picked to represent the whole of the chains."
    )
    if analysis.averages_models:
        yield "That model contains the reduced ones, and its prior learns which way the items lean."


def software(analysis: Analysis) -> Iterator[str]:
    """The sentence on versions and the seed."""
    first, *rest = (" ".join(pair) for pair in versions().items())
    yield f"The analysis used {first} ({', '.join(rest)}) with seed {analysis.fit.settings.seed}."
