"""The parts of a fit and of a calibration, for a terminal, a notebook and JSON."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

from cogdiag.display import Exported, Notes, Part, ShownTable
from cogdiag.errors import UnavailableError
from cogdiag.estimation.solution import Solution
from cogdiag.models.model import Model
from cogdiag.models.parameters import Parameters
from cogdiag.models.persons.model import PersonModel
from cogdiag.models.tables import by_item, class_proportions, guess_slip
from cogdiag.results import prevalence
from cogdiag.results.growth import growth, prevalence_by_occasion, transitions
from cogdiag.results.notes import notes
from cogdiag.results.regression import regression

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
_CONVERGENCE = ("reason", "iterations", "last_change", "n_starts", "n_at_best")


def person_traits(model: Model) -> list[str]:
    """A few words on a model's occasions and covariates, if it has any."""
    if not isinstance(model, PersonModel):
        return []
    traits = [f"covariates {' + '.join(model.terms)}"] if model.terms else []
    if model.occasions:
        traits += [f"{model.n_occasions} occasions", model.structure.transitions.title]
    return traits if model.forgetting else [*traits, "no forgetting"]


def model_title(model: Model, *, weighted: bool = False) -> str:
    """The item model, and in brackets what else sets the model apart."""
    traits = ["monotone" if model.monotone else "not monotone", f"{model.structure_name} structure"]
    if model.classes.hierarchy:
        traits.append("hierarchy")
    if 0 < len(model.q.options) < len(model.q.items):
        traits.append(f"MC-DINA on {len(model.q.options)} of the items")
    if model.cohorts:
        traits.append(f"{len(model.cohorts)} groups")
    traits += person_traits(model)
    if weighted:
        traits.append("weighted")
    return f"{model.title} ({', '.join(traits)})"


def _sizes(model: Model) -> str:
    return (
        f"{len(model.q.items)} items, {len(model.q.attributes)} attributes, "
        f"{len(model.classes):,} classes, {model.n_params:,} parameters"
    )


def headline(fit: Solution) -> list[str]:
    """What was fitted to what, and how the search went."""
    identified = ""
    if fit.n_identified_params < fit.n_params:
        identified = f" ({fit.n_identified_params:,} identified)"
    lines = [
        model_title(fit.model, weighted=fit.responses.weights is not None),
        f"{fit.n:,} respondents, {_sizes(fit.model)}{identified}",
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


def _tables(fit: Solution, about_persons: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    items = guess_slip(fit.model, fit.estimates.probabilities)
    if not fit.n:
        return {"Items": items}
    criteria = {"log-likelihood": fit.loglik} | {
        title: getattr(fit, key) for key, title in CRITERIA.items()
    }
    tables = {"Fit": pd.DataFrame(criteria, [""])}
    if "growth" in about_persons:
        tables["Growth"] = about_persons["growth"]
    if "regression" in about_persons:
        tables["Covariates (log odds)"] = about_persons["regression"].filter(
            regex="^(?!odds_ratio_)"
        )
    if fit.model.occasions:
        return tables | {"Items": items}
    tables["Prevalence"] = prevalence.prevalence_with_interval(fit)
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


def _about_persons(fit: Solution) -> dict[str, pd.DataFrame]:
    """The tables of growth and of covariates that the fit has."""
    tables = {}
    with suppress(UnavailableError):
        tables["growth"], tables["transitions"] = growth(fit).table, transitions(fit)
    with suppress(UnavailableError):
        tables["regression"] = regression(fit)
    return tables


def parts_of_fit(fit: Solution) -> Iterator[Part]:
    """The summary of a fit, and its figures and estimates."""
    yield "\n".join(headline(fit))
    about_persons = _about_persons(fit)
    for title, table in _tables(fit, about_persons).items():
        yield ShownTable(table, title, number_format="{:.3f}")
    model, run = fit.model, fit.convergence
    yield Exported(
        **specification(model),
        prior=fit.prior and fit.prior.description,
        estimator=fit.settings.estimator,
        plug_in=fit.draws is None,
    )
    yield Exported("loglik", "n", "n_params", "n_identified_params", *CRITERIA, "converged")
    yield Exported(
        convergence=run and {key: getattr(run, key) for key in _CONVERGENCE},
        **item_values(fit.estimates),
        **_shares(fit),
        open_attributes=lambda: prevalence.open_attributes(fit),
    )
    yield Exported(**about_persons)
    yield Notes(list(notes(fit)))


def _shares(fit: Solution) -> dict[str, Any]:
    """Prevalence and class proportions for JSON; never over several occasions together."""
    pooled = {
        "class_proportions": lambda: _largest(prevalence.class_proportions(fit).dropna()),
        "prevalence": lambda: prevalence.shares(fit).dropna(),
        "prevalence_range": lambda: _limits(prevalence.ranges(fit)[["lowest", "highest"]]),
        "prevalence_interval": lambda: _intervals(fit),
    }
    if not (fit.model.occasions and fit.responses.occasions):
        return pooled
    by_occasion = prevalence_by_occasion if fit.convergence else prevalence.shares_by_group
    return dict.fromkeys(pooled) | {
        "class_proportions": lambda: _classes_by_group(fit.estimates),
        "prevalence_by_occasion": lambda: by_occasion(fit),
    }


def _classes_by_group(values: Parameters) -> Any:
    classes = pd.DataFrame(class_proportions(values.model, values.proportions))
    by_group = {group: _largest(classes[group]) for group in values.model.groups}
    return by_group or _largest(classes.iloc[:, 0])


def parts_of_calibration(values: Parameters) -> Iterator[Part]:
    """The summary of a calibration, and its values."""
    model = values.model
    yield f"Calibration: {model_title(model)}\n{_sizes(model)}\n{how_it_scores(values)}"
    classes = pd.DataFrame(class_proportions(model, values.proportions))
    yield ShownTable(
        classes, "Class proportions", number_format="{:.3f}", most_rows=_MOST_CLASSES_SHOWN
    )
    yield ShownTable(guess_slip(model, values.probabilities), "Items", number_format="{:.3f}")
    yield Exported(
        **specification(model),
        groups=model.groups,
        plug_in=values.draws is None,
        **item_values(values),
        class_proportions=lambda: _classes_by_group(values),
    )


def how_it_scores(values: Parameters) -> str:
    """Whether a calibration allows for what is unknown about its values."""
    if values.draws is None:
        return "Scoring takes these values as true"
    return f"Scoring averages over {len(values.draws):,} draws of these values"


def specification(model: Model) -> dict[str, Any]:
    """What was fitted, for JSON."""
    return {
        "model": model.title,
        "monotone": model.monotone,
        "structure": model.structure_name,
        "attributes": model.q.attributes,
    }


def item_values(values: Parameters) -> dict[str, Any]:
    """The items' models and probabilities, for JSON."""
    model = values.model
    steps = [model.steps[at] for at in model.display_order]
    return {
        "item_models": {step.label: step.design.model.name for step in steps},
        "item_probabilities": lambda: by_item(model, values.probabilities),
    }


def _largest(classes: pd.Series) -> pd.Series:
    if len(classes) > _MOST_CLASSES_LISTED:
        return classes.nlargest(_MOST_CLASSES_LISTED)
    return classes


def _limits(table: pd.DataFrame) -> dict[Any, list[float]]:
    return table.dropna().T.to_dict("list")


def _intervals(fit: Solution) -> dict[Any, list[float]] | None:
    table = prevalence.prevalence_with_interval(fit)
    return _limits(table[["lower", "upper"]]) if "lower" in table else None
