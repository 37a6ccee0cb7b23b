"""Who has mastered what, and how far the models agree on that."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from cogdiag.models.tables import group_labels
from cogdiag.reporting.blocks import Block, Missing, Plot, Table, Text, missing, where
from cogdiag.reporting.plots.classes import class_proportions, prevalence
from cogdiag.results.occasions import profiles_by_occasion, with_occasion_column
from cogdiag.results.prevalence import identified_prevalence, prevalence_with_interval
from cogdiag.workflows.analysis import Absent, Analysis
from cogdiag.workflows.analysis.absent import present
from cogdiag.workflows.analysis.findings import name_of
from cogdiag.workflows.analysis.rules import LEAST_KAPPA, LEVEL

MOST_PROFILES = 16
_MOST_BARS_PER_PROFILE = 4


def blocks(analysis: Analysis) -> Iterator[Block]:
    if analysis.occasions:  # prevalence is in the section on change
        yield from _profiles_by_occasion(analysis)
    else:
        yield from _prevalence(analysis)
        yield from _profiles(analysis)
    yield from _agreement(analysis)
    yield from _person_fit(analysis)


def _prevalence(analysis: Analysis) -> Iterator[Block]:
    fit, name = analysis.fit, name_of(analysis.chosen)
    is_open = bool(fit.open_attributes)
    note = "A line spans what the data leave open." if is_open else ""
    yield Plot("Prevalence of mastery.", partial(prevalence, fit), note)
    if (ends := prevalence_with_interval(fit)).shape[1] > 1:
        caption = "Prevalence, with a 95% interval for the population."
        yield Table("prevalence_interval", caption, ends, "", dict.fromkeys(ends, ".1%"))
    fits = analysis.as_reported
    table = pd.DataFrame({title: identified_prevalence(each) for title, each in fits.items()})
    caption = "Prevalence under each model."
    yield Table("prevalence", caption, table, shown=False)
    if len(fits) > 1:
        note = "Each model's column takes its estimates as true."
        if fit.is_sampled:
            table = table.rename(columns={analysis.chosen: "Reported"})
        yield Table(None, caption, table, note, dict.fromkeys(table, ".1%"))
    if is_open:
        caption = f"Prevalence under {name}, and its range over splits of inseparable profiles."
        yield Table("prevalence_range", caption, fit.prevalence_range, shown=False)
    if caption := fit.model.structure.caption:
        effects = fit.estimates.structure_coefficients
        effects = effects.set_index("term" if "term" in effects else "attribute")
        yield Table(fit.model.structure.key, caption, effects)


def _profiles(analysis: Analysis) -> Iterator[Block]:
    fit = analysis.fit
    table = pd.DataFrame({title: each.class_proportions for title, each in analysis.fits.items()})
    yield Table("class_proportions", "Proportion of each profile.", table, shown=False)
    yield from _class_errors(analysis)
    if len(table) <= 2:
        return
    which, note = _about_profiles(analysis)
    if len(table) > MOST_PROFILES:
        table = table.nlargest(MOST_PROFILES, analysis.chosen)
    if fit.is_sampled:
        note += (
            " These are the model's estimates. The findings quote the proportions under Accuracy, "
            "which allow for their error."
        )
    draw = partial(class_proportions, fit, most=MOST_PROFILES)
    yield Plot(f"Proportions of {which} under {name_of(analysis.chosen)}.", draw, note)
    if len(analysis.fits) > 1:
        yield Table(None, f"Proportions of {which} under each model.", table)


def _profiles_by_occasion(analysis: Analysis) -> Iterator[Block]:
    fit = analysis.fit
    labels = group_labels(fit.model)[fit.group_sizes > 0]  # a group may have missed an occasion
    wide = {name: profiles_by_occasion(each) for name, each in analysis.as_reported.items()}
    table = pd.DataFrame({title: each.stack() for title, each in wide.items()})
    parts = labels.loc[table.index.get_level_values(1)].reset_index(drop=True)
    parts.insert(0, "profile", table.index.get_level_values(0))
    table.index = pd.MultiIndex.from_frame(parts)
    yield Table("class_proportions", "Proportion of each profile.", table, shown=False)
    yield from _class_errors(analysis)
    if len(fit.model.classes) <= 2 or analysis.is_noise:
        return
    which, note = _about_profiles(analysis)
    caption = f"Proportions of {which} at each occasion."
    note += " These are means of the respondents' own probabilities."
    if len(labels) <= _MOST_BARS_PER_PROFILE:
        yield Plot(caption, partial(class_proportions, fit, most=MOST_PROFILES), note)
    else:
        largest = wide[analysis.chosen]
        largest = largest.loc[largest.mean(axis=1).nlargest(MOST_PROFILES).index]
        yield Table(None, caption, largest.T.set_axis(pd.MultiIndex.from_frame(labels)), note)


def _about_profiles(analysis: Analysis) -> tuple[str, str]:
    """Which profiles are shown, and how to read them."""
    model, which = analysis.fit.model, "the profiles"
    if len(model.classes) > MOST_PROFILES:
        which = f"the {MOST_PROFILES} largest of {len(model.classes):,} profiles"
    note = f"The digits stand for {', '.join(model.q.attributes)}."
    if analysis.fit.open_attributes:
        note += " Of profiles that no answered item tells apart, only the total is known."
    return which, note


def _class_errors(analysis: Analysis) -> Iterator[Block]:
    if errors := analysis.standard_errors:
        caption = f"Proportions under {name_of(analysis.chosen)}, with 95% intervals."
        table = with_occasion_column(errors.classes, analysis.fit.model).set_index("profile")
        yield Table("class_errors", caption, table, shown=False)


def _agreement(analysis: Analysis) -> Iterator[Block]:
    yield from missing("Agreement", analysis.agreement)
    if not (results := present(analysis.agreement)):
        return
    kappa = pd.DataFrame({name: each.kappa for name, each in results.items()})
    whole = {name: [each.rmspd, each.profile] for name, each in results.items()}
    table = pd.concat(
        [pd.DataFrame(whole, ["RMSPD", "same profile"]), kappa.rename(index="kappa: {}".format)]
    )
    note = (
        "RMSPD is the root mean square difference of the profiles' proportions. Rule of thumb for "
        f"Cohen's kappa: above 0.8 almost perfect, above {LEAST_KAPPA} substantial; lower is bold."
    )
    caption = f"Agreement of each model's plug-in classification with that of {analysis.general}."
    yield Table(
        "agreement",
        caption,
        table.rename_axis("measure"),
        note,
        marked=where(table[2:] <= LEAST_KAPPA),
    )


def _person_fit(analysis: Analysis) -> Iterator[Block]:
    if isinstance(result := analysis.person_fit, Absent):
        yield Missing("Person fit", result.reason)
        return
    yield Text(
        f"Person fit: {result.share_flagged:.1%} of {analysis.rows} have a response pattern that "
        f"is unusual for their profile (p < {LEVEL}), where chance gives up to {LEVEL:.0%}. Each "
        "one's statistic is in tables/person_fit.csv, and their results are in mastery.csv."
    )
    table = result.table.copy()
    if analysis.occasions:
        table.insert(0, "occasion", analysis.respondents["occasion"].to_numpy())
    yield Table("person_fit", "Person fit.", table, shown=False, personal=True)
