"""A simulation study's report, as one HTML file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup

from cogdiag.checks import takes
from cogdiag.models.model import LEAST_PROBABILITY
from cogdiag.reporting import page
from cogdiag.reporting.plots.study import (
    Lines,
    main_factor,
    measure_title,
    panels,
    reliability_panels,
)
from cogdiag.workflows.simulation.effects import EFFECT_KINDS
from cogdiag.workflows.simulation.items import LOGIT_KINDS
from cogdiag.workflows.study import Study
from cogdiag.workflows.study.functions import is_reference
from cogdiag.workflows.study.measures import MEASURES
from cogdiag.workflows.study.person_measures import LEARNING
from cogdiag.workflows.study.summaries import EFFECT_STATISTICS, PROBABILITY_KINDS

_MOST_FAILURES_SHOWN, _MOST_CONDITIONS_SHOWN = 50, 1000
_MOST_FIGURES_PLOTTED, _FIGURES_PER_TABLE = 6, 4


class _Section(NamedTuple):
    title: str
    text: str
    blocks: list[Markup]


@takes(Study, "cogdiag.run_study")
def write_study_report(study: Study, path: str | PathLike[str]) -> None:
    """Write a study's figures and tables as one self-contained HTML page.

    Parameters
    ----------
    study : Study
        From `cogdiag.run_study` or `cogdiag.load_study`.
    path : path
    """
    shown = ["replications", "failed", "fits_at_bound", "profile_accuracy", "profile_accuracy_se"]
    shown += ["profile_ceiling", "attribute_accuracy", "probability_rmse", "probability_rmse_se"]
    conditions = _as_text(study.summary, study.factors)[study.factors + shown]
    failures = _as_text(study.failures, [*study.factors, "seed"])
    figures = dict(_figures(study)) if study.factors else {}
    page.write_page(
        path,
        "study.html",
        title=study.design.name,
        study=study,
        bound=LEAST_PROBABILITY,
        settings=_settings(study),
        overview=study.overview.rename(columns=measure_title),
        figures=figures,
        measures=list(_measure_sections(study, figures)),
        robust=_robust(study),
        inference=list(_inference_tables(study)),
        learning=_learning(study),
        effects=list(_effect_tables(study)),
        conditions=conditions.rename(columns={name: _heading(name) for name in shown}).head(
            _MOST_CONDITIONS_SHOWN
        ),
        failures=failures.head(_MOST_FAILURES_SHOWN),
    )


def _heading(measure: str) -> str:
    short = {"replications": "Reps", "probability_rmse": "RMSE"}
    return "±" if measure.endswith("_se") else short.get(measure, measure_title(measure))


def _as_text(frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(columns, str))


def _settings(study: Study) -> pd.DataFrame:
    def words(settings: dict[str, Any]) -> str:
        return "; ".join(f"{name} = {_value(name, value)}" for name, value in settings.items())

    design = study.design
    rows = [("Fixed", words(design.fixed | {"seed": design.seed}))]
    for factor, levels in design.factors.items():
        if all(_is_own_label(factor, *level) for level in levels):
            rows.append((factor, ", ".join(str(label) for label, _ in levels)))
        else:
            rows += [(f"{factor}: {label}", words(settings)) for label, settings in levels]
    return pd.DataFrame(rows, columns=["Factor", "Levels and settings"])


def _is_own_label(factor: str, label: Any, settings: dict[str, Any]) -> bool:
    value = settings.get(factor)
    return len(settings) == 1 and label == (value["function"] if is_reference(value) else value)


def _value(name: str, value: Any) -> str:
    if name in ("q", "fit_q"):
        return " ".join("".join(map(str, row)) for row in value["data"])
    if is_reference(value):
        return f"the function {value['function']}"
    if name == "measures":
        return ", ".join(
            f"{key} ({_value('', each)})" if each else key for key, each in value.items()
        )
    return json.dumps(value, ensure_ascii=False).replace('"', "")


def _figures(study: Study) -> Iterator[tuple[str, list[Markup]]]:
    """The figures of each section; each generating model has its own panels."""
    x, summary = main_factor(study), study.summary
    own = {
        column: measure_title(name or measure)
        for measure, columns in study.measure_columns.items()
        for name, column in columns.items()
    }
    signed = [
        name for name in summary.columns.drop([*study.factors, *own]) if name.endswith("_bias")
    ]
    summary = summary.assign(**{name: summary[name].abs() for name in signed})
    facet = study.design.factor_of("model")
    facet = None if facet == x else facet
    groups = summary.groupby(facet, sort=False) if facet else [("", summary)]
    parts = {str(label): rows for label, rows in groups}
    lines = Lines(study, x, exclude=[facet] if facet else [])

    def across_models(caption: str, *measures: str) -> list[Markup]:
        titles = {name: own.get(name, _title(name)) for name in measures}
        shown = [
            (f"{label}: {titles[measure]}" if label else titles[measure], rows, measure)
            for label, rows in parts.items()
            for measure in measures
            if measure in rows and rows[measure].notna().any()
        ]
        draw = partial(panels, lines, shown, min(2, len(shown)))
        return [page.figure(draw, caption)] if shown else []

    yield "recovery", [f for label, rows in parts.items() for f in _recovery(lines, label, rows)]
    yield "accuracy", across_models("Share of profiles that are right.", "profile_accuracy")
    yield (
        "probabilities",
        across_models(
            "RMSE of the item probabilities over all cells, and the share of their estimates "
            "that lie on a bound.",
            "probability_rmse",
            "estimates_at_bound",
        ),
    )
    plotted = ("bias", "rmse", "coverage", "power", "false_positives")
    by_kind = (
        across_models(f"{measure_title(kind)}.", *(f"{kind}_{each}" for each in plotted))
        for kind in EFFECT_KINDS
    )
    yield "inference", [figure for figures in by_kind for figure in figures]
    yield "learning", across_models("Verdicts on learning: right, and claimed to be.", *LEARNING)
    for name, columns in study.measure_columns.items():
        yield (
            f"measure {name}",
            across_models(f"{_about(study, name)[0]}, by {x}.", *_plotted(columns)),
        )


def _plotted(columns: Mapping[str, str]) -> list[str]:
    """The figures of a measure that say most; its table has them all."""
    telling = [name for name in columns if name.split("_")[-1] not in ("p", "untested")]
    verdicts = [name for name in telling if name.endswith("_right")]
    return [columns[name] for name in verdicts or telling][:_MOST_FIGURES_PLOTTED]


def _about(study: Study, name: str) -> tuple[str, str]:
    """A measure's title, and what its figures mean."""
    given = (each.get("measures", {}).get(name) for each in study.design.every_setting)
    if name in MEASURES and not any(map(is_reference, given)):
        return MEASURES[name].title, MEASURES[name].meaning
    return name, "Means of what this function gave. Rejected is the share of p-values below 0.05."


def _measure_sections(study: Study, figures: Mapping[str, list[Markup]]) -> Iterator[_Section]:
    for name, columns in study.measure_columns.items():
        title, text = _about(study, name)
        blocks = [*figures.get(f"measure {name}", [])]
        if name == "calibration" and len(study.reliability):
            caption = "Reliability: calibrated probabilities lie on the diagonal."
            blocks.append(page.figure(partial(reliability_panels, study), caption))
        yield _Section(title, text, blocks + list(_measure_tables(study, name, columns, title)))


def _measure_tables(
    study: Study, measure: str, columns: Mapping[str, str], title: str
) -> Iterator[Markup]:
    """Each figure beside its Monte Carlo error, in tables that fit on the page."""
    summary, failed = study.summary, f"{measure}_failed"
    headings = {
        column: measure_title(name or measure)
        for name, column in columns.items()
        if (summary[column].any() if name.endswith("untested") else summary[column].notna().any())
    }
    headings |= {failed: "Failed"} if summary[failed].any() else {}
    for at in range(0, len(headings), _FIGURES_PER_TABLE):
        some = list(headings)[at : at + _FIGURES_PER_TABLE]
        shown = [name for each in some for name in (each, f"{each}_se") if name in summary]
        names = {name: headings.get(name, "±") for name in shown}
        caption = f"{title}, continued." if at else f"{title}, with Monte Carlo standard errors."
        yield page.table(_by_condition(study, shown).rename(columns=names), caption, index=False)


def _title(measure: str) -> str:
    return measure_title(measure.replace("_bias", "_absolute_bias"))


def _kinds(rows: pd.DataFrame) -> list[str]:
    return [k for k in LOGIT_KINDS if f"{k}_rmse" in rows and rows[f"{k}_rmse"].notna().any()]


def _recovery(lines: Lines, label: str, rows: pd.DataFrame) -> Iterator[Markup]:
    """RMSE beside bias; with many kinds of parameter, a figure for each of the two."""
    names, kinds = {"rmse": "RMSE", "bias": "absolute mean bias"}, _kinds(rows)
    for statistics in [["rmse"], ["bias"]] if len(kinds) > 2 else [["rmse", "bias"]]:
        measures = [f"{kind}_{statistic}" for kind in kinds for statistic in statistics]
        caption = f"{label or 'Items'}: {' and '.join(map(names.__getitem__, statistics))}"
        if shown := [(_title(measure), rows, measure) for measure in measures]:
            yield page.figure(partial(panels, lines, shown, 2), f"{caption} on the logit scale.")


def _robust(study: Study) -> pd.DataFrame:
    """Each logit RMSE beside its robust counterpart, along the main factor."""
    summary = study.summary
    names = [f"{kind}_{each}" for kind in _kinds(summary) for each in ("rmse", "robust")]
    shown = summary[["fits_at_bound", *names] if names else []].rename(columns=measure_title)
    if not study.factors:
        return shown
    return shown.groupby(summary[main_factor(study)], sort=False).mean().rename(index=str)


def _inference_tables(study: Study) -> Iterator[Markup]:
    for kind in (kind for kind in EFFECT_KINDS if f"{kind}_true" in study.summary):
        names = {f"{kind}_{name}": measure_title(name) for name in EFFECT_STATISTICS}
        rows = _by_condition(study, [name for name in names if name in study.summary])
        yield page.table(rows.rename(columns=names), f"{measure_title(kind)}.", index=False)


def _learning(study: Study) -> pd.DataFrame:
    names = [name for name in LEARNING if name in study.summary]
    return _by_condition(study, names).rename(columns={name: _heading(name) for name in names})


def _by_condition(study: Study, measures: list[str]) -> pd.DataFrame:
    """The conditions that have any of these measures."""
    rows = study.summary.dropna(subset=measures, how="all").head(_MOST_CONDITIONS_SHOWN)
    return _as_text(rows, study.factors)[study.factors + measures]


def _effect_tables(study: Study) -> Iterator[Markup]:
    anova = study.anova
    families = {
        "RMSE and absolute bias on the logit scale": LOGIT_KINDS,
        "accuracy, and RMSE on the probability scale": ("profile", "attribute", "probability"),
        "guess, slip and the probabilities between": PROBABILITY_KINDS,
        "growth and learning": ("growth", "learning"),
        "slopes": ("covariate", "treatment"),
    }
    own = {column for columns in study.measure_columns.values() for column in columns.values()}
    usual = [measure for measure in anova["measure"].unique() if measure not in own]
    members = {
        caption: [measure for measure in usual if measure.split("_")[0] in kinds]
        for caption, kinds in families.items()
    }
    members |= {f"the measure {name}": _plotted(c) for name, c in study.measure_columns.items()}
    for caption, measures in members.items():
        if len(rows := anova[anova["measure"].isin(measures)]):
            rows = rows.assign(measure=rows["measure"].map(measure_title))
            table = rows.pivot_table("partial_eta_squared", "effect", "measure", sort=False)
            marked = rows.loc[rows["p"] < 0.05, ["effect", "measure"]].itertuples(False, None)
            yield page.table(table, f"Partial eta squared for {caption}.", marked=set(marked))
