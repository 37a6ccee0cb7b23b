"""A fit in words, for a terminal, a notebook and JSON."""

from html import escape
from math import isnan
from typing import Any

import pandas as pd

from cogdiag.estimation.solution import Solution
from cogdiag.models.tables import by_item, guess_slip
from cogdiag.results import prevalence
from cogdiag.results.notes import notes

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


def headline(fit: Solution) -> list[str]:
    """What was fitted to what, and how the search went."""
    model = fit.model
    identified = ""
    if fit.n_identified_params < fit.n_params:
        identified = f" ({fit.n_identified_params:,} identified)"
    traits = ["monotone" if model.monotone else "not monotone", f"{model.structure_name} structure"]
    if model.classes.hierarchy:
        traits.append("hierarchy")
    if model.groups:
        traits.append(f"{len(model.groups)} groups")
    if fit.responses.weights is not None:
        traits.append("weighted")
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


def _tables(fit: Solution) -> dict[str, pd.DataFrame]:
    items = guess_slip(fit.model, fit.estimates.probabilities)
    if not fit.n:
        return {"Items": items}
    criteria = {"log-likelihood": fit.loglik} | {
        title: getattr(fit, key) for key, title in CRITERIA.items()
    }
    tables = {
        "Fit": pd.DataFrame(criteria, [""]),
        "Prevalence": prevalence.prevalence_with_interval(fit),
    }
    classes, title = prevalence.class_proportions(fit), "Class proportions"
    if len(classes) > _MOST_CLASSES_SHOWN:
        classes, title = classes.nlargest(_MOST_CLASSES_SHOWN), "Largest classes"
    if prevalence.open_attributes(fit):
        tables["Prevalence"] = tables["Prevalence"].join(
            prevalence.ranges(fit)[["lowest", "highest"]]
        )
    else:
        tables[title] = classes.to_frame()
    return tables | {"Items": items}


def as_text(fit: Solution) -> str:
    """The summary that `print` shows."""
    parts = ["\n".join(headline(fit))]
    for title, table in _tables(fit).items():
        text = table.to_string(float_format="{:.3f}".format, na_rep="-", index_names=False)
        parts.append(f"{title}\n{text}")
    return "\n\n".join(parts + [f"Note: {note}" for note in notes(fit)])


def as_html(fit: Solution) -> str:
    """The summary that a notebook shows."""
    first, *rest = map(escape, headline(fit))
    parts = [f"<p><strong>{first}</strong><br>{'<br>'.join(rest)}</p>"]
    for title, table in _tables(fit).items():
        parts.append(f"<h4>{title}</h4>{table.to_html(float_format='{:.3f}'.format, na_rep='-')}")
    parts += [f"<p>Note: {escape(note)}</p>" for note in notes(fit)]
    # These classes keep Jupyter from reading an item named $x$ as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def as_dict(fit: Solution) -> dict[str, Any]:
    """The figures and estimates as plain values."""
    model, run = fit.model, fit.convergence
    classes = prevalence.class_proportions(fit).dropna()
    steps = [model.steps[at] for at in model.display_order]
    figures = ("loglik", "n", "n_params", "n_identified_params", *CRITERIA)
    return {
        "model": model.title,
        "monotone": model.monotone,
        "structure": model.structure_name,
        "prior": fit.prior and fit.prior.description,
        "estimator": fit.settings.estimator,
        "plug_in": fit.draws is None,
        "attributes": list(model.q.attributes),
        **{key: None if isnan(getattr(fit, key)) else getattr(fit, key) for key in figures},
        "converged": fit.converged,
        "convergence": run
        and {
            key: getattr(run, key)
            for key in ("reason", "iterations", "last_change", "n_starts", "n_at_best")
        },
        "item_models": {step.label: step.design.model.name for step in steps},
        "item_probabilities": by_item(model, fit.estimates.probabilities),
        "class_proportions": (
            classes.nlargest(_MOST_CLASSES_LISTED)
            if len(classes) > _MOST_CLASSES_LISTED
            else classes
        ).to_dict(),
        "prevalence": prevalence.shares(fit).dropna().to_dict(),
        "prevalence_range": prevalence.ranges(fit)[["lowest", "highest"]]
        .dropna()
        .T.to_dict("list"),
        "prevalence_interval": _intervals(fit),
        "open_attributes": prevalence.open_attributes(fit),
        "notes": list(notes(fit)),
    }


def _intervals(fit: Solution) -> dict[Any, list[float]] | None:
    table = prevalence.prevalence_with_interval(fit)
    return table[["lower", "upper"]].dropna().T.to_dict("list") if "lower" in table else None
