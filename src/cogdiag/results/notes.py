"""What a reader of a fit's results should know."""

from collections.abc import Iterator

import numpy as np

from cogdiag.data.names import listing
from cogdiag.estimation.convergence import imprecision
from cogdiag.estimation.solution import Solution
from cogdiag.interface import option
from cogdiag.likelihood import undetermined
from cogdiag.models.model import Model
from cogdiag.models.steps import Step

_FLAT = 0.005


def notes(fit: Solution) -> Iterator[str]:
    """Everything about the data and the solution that deserves a sentence."""
    yield from on_data(fit)
    model = fit.model
    if fit.convergence and (
        names := [s.name for s in model.scored_steps if _ignores_strategies(model, s)]
    ):
        yield (
            f"{listing(dict.fromkeys(names))} got a probability for each pattern of the attributes "
            "of all strategies together. To model the strategies, choose msdina or gms-acdm, say."
        )
    if fit.n:
        yield from _open_attributes(fit)
    if fit.convergence and model.occasions:
        yield from _unlinked_attributes(fit)
    yield from on_limits(model)
    if fit.convergence:
        yield from cautions(fit)
        if fit.mixing:
            yield "The criteria are those at the posterior means: compare models by PSIS-LOO."
        if fit.is_sampled:
            yield from imprecision(fit.mastery_chains)
        yield from _flat_items(fit)
        bound = model.on_bound(fit.estimates.probabilities)
        steps = (model.steps[at] for at in model.display_order)
        if labels := listing(step.label for step in steps if bound[step.latent_groups].any()):
            yield f"{bound.sum()} of {len(bound)} probabilities sit on a bound, in {labels}."


def on_data(fit: Solution) -> Iterator[str]:
    """What was assumed of the responses, and left out."""
    yield from fit.responses.notes
    if blank := np.count_nonzero(~fit.responses.answered):
        yield f"{blank:,} of the rows have no responses; they stay in the output but not in N."
    model = fit.model
    if model.cohorts and (empty := set(fit.responses.group_names) - set(model.cohorts)):
        yield f"Left out for having no respondents: group {listing(sorted(empty))}."
    if fit.estimates.is_noise:
        yield "The responses behind this model show no structure, so everyone is undetermined."


def on_limits(model: Model) -> Iterator[str]:
    """Which items are fixed or bounded."""
    if model.limits:
        fixed = [model.q.row_labels[row] for row in sorted(model.fixed_rows)]
        held = {step.name for block in model.blocks if block.fixed for step in block.steps}
        bounded = [label for label in model.limits if label not in held]
        if fixed:
            yield f"Fixed at given values: {listing(fixed)}."
        if bounded:
            yield f"Bounds were set on {listing(bounded)}."


def _ignores_strategies(model: Model, step: Step) -> bool:
    return step.name in model.q.strategies and not step.design.model.vectors


def _open_attributes(fit: Solution) -> Iterator[str]:
    model, known = fit.model, fit.identification
    if not known.open.any():
        return
    names, by_design = np.array(model.q.attributes), model.identification.open
    if by_design.any():
        cause = "The same items need some attributes, so the fit cannot say which is which"
        if model.leaves_attributes_open:
            split = "no response shows how a set is split"
            if not model.structure.confounded(model.equivalence_classes).any():
                split = f"the {model.structure_name} structure does not settle how a set is split"
            cause = (
                f"The items tell apart only {len(model.equivalence_classes):,} sets of the "
                f"{len(model.classes):,} profiles, and {split}"
            )
        yield (
            f"{cause}. So {listing(names[by_design.any(axis=0)])} cannot be determined for some "
            "respondents, who are flagged, and prevalence is known only within a range."
        )
    unasked = known.open & undetermined.never_asked(model, fit.sample)
    causes = {
        "an item on": unasked,
        "the items that single out": known.open & ~by_design & ~unasked,
    }
    for items, flags in causes.items():
        for group in np.flatnonzero(flags.any(axis=1)):
            place = "at occasion" if model.occasions and not model.cohorts else "in group"
            who = f"Nobody {place} '{model.groups[group]}'" if model.groups else "Nobody"
            yield (
                f"{who} answered {items} {listing(names[flags[group]])}, so prevalence there is "
                "known only within a range."
            )


def _unlinked_attributes(fit: Solution) -> Iterator[str]:
    model = fit.model
    taken = undetermined.in_each_group(fit.sample, fit.sample.binary >= 0)
    by_occasion = taken.reshape(-1, len(model.occasions), len(model.steps)).any(axis=0)
    is_fixed = [step.row in model.fixed_rows for step in model.steps]
    linking = [
        model.steps[at].row for at in np.flatnonzero((by_occasion.sum(axis=0) > 1) | is_fixed)
    ]
    if names := list(np.array(model.q.attributes)[~model.q.entries[linking].any(axis=0)]):
        yield (
            f"No item on {listing(names)} is shared between occasions, so a harder or an easier "
            "form can pass for change there."
        )


def cautions(fit: Solution) -> Iterator[str]:
    """The notes that are also raised as warnings."""
    if fit.mixing and not fit.converged:
        yield (
            f"The chains of {fit.model.title} still disagree after {fit.chains.n_sweeps:,} sweeps "
            f"each (R-hat up to {fit.mixing.r_hat:.3f}, effective draws down to "
            f"{fit.mixing.ess:,.0f}), so its means and intervals are rough."
        )
    elif fit.convergence and not fit.converged:
        yield (
            f"{fit.model.title} did not converge in {fit.convergence.iterations:,} iterations "
            f"(last change {fit.convergence.last_change:.1e}); these are the last estimates."
        )
    for step in fit.model.steps:
        count = len(step.design.terms)
        if count >= 64 and fit.n < 30 * count and not fit.prior:
            yield (
                f"Item {step.label} has {count} parameters, thinly supported by {fit.n:,} "
                f"respondents. A reduced model, {option('max_order')} or a prior would steady it."
            )


def _flat_items(fit: Solution) -> Iterator[str]:
    for step in fit.model.scored_steps:
        probabilities = fit.estimates.probabilities[step.latent_groups]
        if probabilities[-1] - probabilities[0] < _FLAT:
            opposes = _opposes_the_rest(fit, fit.model.steps.index(step))
            question = " (reverse-keyed?)" if opposes else ""
            yield f"Item {step.label} is no easier for masters than for others{question}."


def _opposes_the_rest(fit: Solution, at: int) -> bool:
    """Whether passing a step goes with fewer right answers elsewhere, by two standard errors."""
    taken = fit.sample.binary[fit.sample.binary[:, at] >= 0]
    unscored = [each for each, step in enumerate(fit.model.steps) if step.option]
    rest = np.delete(taken, [at, *unscored], axis=1)
    share = (rest == 1).sum(axis=1) / (rest >= 0).sum(axis=1).clip(min=1)
    products = (share - share.mean()) * (taken[:, at] - taken[:, at].mean())
    return bool(products.sum() < -2 * np.sqrt((products**2).sum()))
