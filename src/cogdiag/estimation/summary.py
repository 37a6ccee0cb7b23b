"""A fit in words, for a terminal, a notebook and JSON."""

from collections.abc import Iterator
from html import escape
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cogdiag.data.names import listing
from cogdiag.errors import UnavailableError
from cogdiag.estimation import undetermined
from cogdiag.estimation.sampler import Chains

if TYPE_CHECKING:
    from cogdiag.estimation.result import Fit

_FLAT = 0.005
_MOST_MASTERY_ERROR = 0.04
_MOST_CLASSES_SHOWN = 16
_MOST_CLASSES_LISTED = 4096
CRITERIA = {
    "deviance": "-2LL",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "caic": "CAIC",
    "sabic": "SABIC",
}


def notes(fit: "Fit") -> Iterator[str]:
    """Everything about the data and the solution that deserves a sentence."""
    yield from fit.responses.notes
    if blank := np.count_nonzero(~fit.responses.answered):
        yield f"{blank:,} of the rows have no responses; they stay in the output but not in N."
    model = fit.model
    if model.groups and (empty := set(fit.responses.group_names) - set(model.groups)):
        yield f"Left out for having no respondents: group {listing(sorted(empty))}."
    if fit.estimates.is_noise:
        yield "The responses behind this model show no structure, so everyone is undetermined."
    if fit.n:
        yield from _open_attributes(fit)
    if model.limits:
        fixed = [model.q.row_labels[row] for row in sorted(model.fixed_rows)]
        bounded = [label for label in model.limits if label not in fixed]
        yield from [f"Fixed at given values: {listing(fixed)}."] * bool(fixed)
        yield from [f"Bounds were set on {listing(bounded)}."] * bool(bounded)
    if fit.convergence:
        yield from cautions(fit)
        if fit.mixing:
            yield "The criteria are those at the posterior means: compare models by PSIS-LOO."
        if fit.is_sampled:
            yield from imprecision(fit.mastery_chains)
        yield from _flat_items(fit)
        bound = model.on_bound(fit.estimates.probabilities)
        steps = (model.steps[at] for at in model.display_order)
        if labels := listing(step.label for step in steps if bound[step.cells].any()):
            yield f"{bound.sum()} of {len(bound)} probabilities sit on a bound, in {labels}."


def _open_attributes(fit: "Fit") -> Iterator[str]:
    model, known = fit.model, fit.identification
    if not known.open.any():
        return
    names, by_design = np.array(model.q.attributes), model.identification.open
    if by_design.any():
        cause = "The same items need some attributes, so the fit cannot say which is which"
        if model.leaves_attributes_open:
            split = "no response shows how a set is split"
            if not model.saturated_structure:
                split = f"the {model.structure_name} structure does not settle how a set is split"
            cause = (
                f"The items tell apart only {len(model.class_sets[1]):,} sets of the "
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
            who = f"Nobody in group '{model.groups[group]}'" if model.groups else "Nobody"
            yield (
                f"{who} answered {items} {listing(names[flags[group]])}, so prevalence there is "
                "known only within a range."
            )


def cautions(fit: "Fit") -> Iterator[str]:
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
                "respondents. A reduced model, max_order or a prior would steady it."
            )


def imprecision(chains: Chains) -> Iterator[str]:
    """A sentence, if the sampler stopped at its limit well short of its aim."""
    if chains.mastery_error > _MOST_MASTERY_ERROR:
        yield (
            f"After {chains.n_sweeps:,} sweeps of the sampler, the mastery probabilities still "
            f"have a Monte Carlo error of about {chains.mastery_error:.2f}: another seed would "
            "move them that much."
        )


def _flat_items(fit: "Fit") -> Iterator[str]:
    for at in fit.model.display_order:
        step = fit.model.steps[at]
        chances = fit.estimates.probabilities[step.cells]
        if chances[-1] - chances[0] < _FLAT:
            question = " (reverse-keyed?)" * _opposes_the_rest(fit, at)
            yield f"Item {step.label} is no easier for masters than for others{question}."


def _opposes_the_rest(fit: "Fit", at: int) -> bool:
    """Whether passing a step goes with fewer right answers elsewhere, by two standard errors."""
    taken = fit.sample.binary[fit.sample.binary[:, at] >= 0]
    rest = np.delete(taken, at, axis=1)
    share = (rest == 1).sum(axis=1) / (rest >= 0).sum(axis=1).clip(min=1)
    products = (share - share.mean()) * (taken[:, at] - taken[:, at].mean())
    return bool(products.sum() < -2 * np.sqrt((products**2).sum()))


def headline(fit: "Fit") -> list[str]:
    """What was fitted to what, and how the search went."""
    model = fit.model
    identified = f" ({fit.n_identified_params:,} identified)" * (
        fit.n_identified_params < fit.n_params
    )
    traits = ["monotone" if model.monotone else "not monotone", f"{model.structure_name} structure"]
    traits += ["hierarchy"] * bool(model.classes.hierarchy)
    traits += [f"{len(model.groups)} groups"] * bool(model.groups)
    traits += ["weighted"] * (fit.responses.weights is not None)
    lines = [
        f"{model.title} ({', '.join(traits)})",
        f"{fit.n:,} respondents, {len(model.q.items)} items, {len(model.q.attributes)} attributes, "
        f"{len(model.classes):,} classes, {fit.n_params:,} parameters{identified}",
    ]
    if not (run := fit.convergence):
        return [*lines, "Scored at given values; nothing was estimated"]
    if fit.mixing and fit.prior:
        chains = fit.chains
        return [
            *lines,
            f"Posterior means; prior {fit.prior.description}",
            f"{chains.n_chains} chains of {chains.n_sweeps:,} sweeps: R-hat at most "
            f"{fit.mixing.r_hat:.3f}, at least {fit.mixing.ess:,.0f} effective draws",
        ]
    return [
        *lines,
        f"Prior: {fit.prior.description}" if fit.prior else "Maximum likelihood, no prior",
        f"{'Converged' if fit.converged else 'Stopped at the limit'} after {run.iterations:,} "
        f"iterations; {run.n_at_best} of {run.n_starts} starts reached the best value",
    ]


def _tables(fit: "Fit") -> dict[str, pd.DataFrame]:
    if not fit.n:
        return {"Items": fit.guess_slip}
    criteria = {"log-likelihood": fit.loglik} | {
        title: getattr(fit, key) for key, title in CRITERIA.items()
    }
    tables = {"Fit": pd.DataFrame(criteria, [""]), "Prevalence": prevalence_with_interval(fit)}
    classes, title = fit.class_proportions, "Class proportions"
    if len(classes) > _MOST_CLASSES_SHOWN:
        classes, title = classes.nlargest(_MOST_CLASSES_SHOWN), "Largest classes"
    if fit.open_attributes:
        tables["Prevalence"] = tables["Prevalence"].join(
            fit.prevalence_range[["lowest", "highest"]]
        )
    else:
        tables[title] = classes.to_frame()
    return tables | {"Items": fit.guess_slip}


def identified_prevalence(fit: "Fit") -> pd.Series:
    """Prevalence, without the values that are known only within a range."""
    is_open = undetermined.open_in_groups(fit.model, fit.identification, fit.class_sizes)
    return fit.prevalence.mask(is_open.any(axis=0))


def profiles_are_identified(fit: "Fit") -> bool:
    """Whether the responses settle how common each whole profile is."""
    return not fit.open_attributes and undetermined.whole_profiles_seen(fit.model, fit.sample)


def prevalence_with_interval(fit: "Fit") -> pd.DataFrame:
    """The same, with the columns lower and upper where the fit has an interval."""
    known = identified_prevalence(fit)
    try:
        return fit.prevalence_interval.where(known.notna(), axis=0)
    except UnavailableError:
        return known.to_frame()


def as_text(fit: "Fit") -> str:
    """The summary that `print` shows."""
    parts = ["\n".join(headline(fit))]
    for title, table in _tables(fit).items():
        text = table.to_string(float_format="{:.3f}".format, na_rep="-", index_names=False)
        parts.append(f"{title}\n{text}")
    return "\n\n".join(parts + [f"Note: {note}" for note in fit.notes])


def as_html(fit: "Fit") -> str:
    """The summary that a notebook shows."""
    first, *rest = map(escape, headline(fit))
    parts = [f"<p><strong>{first}</strong><br>{'<br>'.join(rest)}</p>"]
    for title, table in _tables(fit).items():
        parts.append(f"<h4>{title}</h4>{table.to_html(float_format='{:.3f}'.format, na_rep='-')}")
    parts += [f"<p>Note: {escape(note)}</p>" for note in fit.notes]
    # These classes keep Jupyter from reading an item named $x$ as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def as_dict(fit: "Fit") -> dict[str, Any]:
    """The figures and estimates as plain values."""
    model, run = fit.model, fit.convergence
    classes = fit.class_proportions.dropna()
    steps = [model.steps[at] for at in model.display_order]
    figures = ("loglik", "n", "n_params", "n_identified_params", *CRITERIA)
    return {
        "model": model.title,
        "monotone": model.monotone,
        "structure": model.structure_name,
        "prior": fit.prior and fit.prior.description,
        "estimator": fit.settings.estimator,
        "plug_in": fit.calibration.draws is None,
        "attributes": list(model.q.attributes),
        **{key: None if isnan(getattr(fit, key)) else getattr(fit, key) for key in figures},
        "converged": fit.converged,
        "convergence": run
        and {
            key: getattr(run, key)
            for key in ("reason", "iterations", "last_change", "n_starts", "n_at_best")
        },
        "item_models": {step.label: step.design.model.name for step in steps},
        "item_probabilities": fit.estimates.probabilities_by_item(),
        "class_proportions": (
            classes.nlargest(_MOST_CLASSES_LISTED)
            if len(classes) > _MOST_CLASSES_LISTED
            else classes
        ).to_dict(),
        "prevalence": fit.prevalence.dropna().to_dict(),
        "prevalence_range": fit.prevalence_range[["lowest", "highest"]].dropna().T.to_dict("list"),
        "prevalence_interval": _intervals(fit),
        "open_attributes": fit.open_attributes,
        "notes": list(fit.notes),
    }


def _intervals(fit: "Fit") -> dict[Any, list[float]] | None:
    table = prevalence_with_interval(fit)
    return table[["lower", "upper"]].dropna().T.to_dict("list") if "lower" in table else None
