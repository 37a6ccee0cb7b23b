"""A study's results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cogdiag.data import write_csv
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import InputError
from cogdiag.workflows.simulation.effects import EFFECT_KINDS
from cogdiag.workflows.study.anova import anova
from cogdiag.workflows.study.design import Design
from cogdiag.workflows.study.person_measures import EFFECT_LISTS, LEARNING
from cogdiag.workflows.study.store import Store
from cogdiag.workflows.study.summaries import COLUMNS, EFFECT_STATISTICS, GENERAL, summarise

_LISTS = ("errors", *EFFECT_LISTS)


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """The results of a simulation study.

    Attributes
    ----------
    design : Design
        ``design.data(condition, replication)`` gives any of the data sets.
    results : DataFrame
        A row per condition and replication, with its seed; failed ones too.
    summary : DataFrame
        A row per condition: accuracy, bias and RMSE, with Monte Carlo errors (``_se``).
    """

    design: Design
    results: pd.DataFrame
    summary: pd.DataFrame

    def _parts(self) -> Iterator[Part]:
        yield "\n".join([self.design.name, *self.notes])
        yield ShownTable(self.overview, number_format="{:.3f}")
        if len(effects := self.effects):
            title = "Growth and slopes"
            yield ShownTable(effects, title, number_format="{:.3f}", most_rows=40)
        yield Exported("design", "notes", "summary", anova=lambda: self.anova)
        yield Exported(failures=lambda: self.failures.reset_index())

    @property
    def factors(self) -> list[str]:
        """The names of the factors."""
        return list(self.design.factors)

    @property
    def failures(self) -> pd.DataFrame:
        """The replications whose analysis failed, with their seeds and messages."""
        return self.results.loc[self.results["failure"].notna(), [*self.factors, "seed", "failure"]]

    @property
    def overview(self) -> pd.DataFrame:
        """The main measures at each level of each factor, averaged over its conditions."""
        shown = ["profile_accuracy", "profile_ceiling", "probability_rmse", "fits_at_bound"]
        shown += [name for name in LEARNING if name in self.summary]
        if not self.factors:
            return self.summary[shown]
        means = {
            name: self.summary.groupby(name, sort=False)[shown].mean() for name in self.factors
        }
        labelled = {name: table.rename(index=str) for name, table in means.items()}
        return pd.concat(labelled, names=["factor", "level"])

    @property
    def effects(self) -> pd.DataFrame:
        """The summary's columns on growth and slopes, as a row per kind of effect and condition."""
        summary, tables = self.summary, []
        for kind in (kind for kind in EFFECT_KINDS if f"{kind}_true" in summary):
            rows = summary[summary[f"{kind}_true"].notna()]
            figures = rows.reindex(columns=[f"{kind}_{name}" for name in EFFECT_STATISTICS])
            labels = pd.Series(kind, rows.index, name="effect")
            parts = [labels, rows[self.factors], figures.set_axis(EFFECT_STATISTICS, axis=1)]
            tables.append(pd.concat(parts, axis=1))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    @cached_property
    def anova(self) -> pd.DataFrame:
        """Partial eta squared of main effects and two-way interactions; bias enters unsigned."""
        measures = self.summary.columns.drop(self.factors)
        names = [name for name in measures if name.endswith(("_accuracy", "_rmse", "_bias"))]
        return anova(self.summary[self.factors], self.summary[names].abs())

    @property
    def notes(self) -> tuple[str, ...]:
        """How much was run, and what went wrong."""
        counts, planned = self.summary["replications"], self.design.replications
        fewest, most = counts.min(), counts.max()
        each = f"{fewest} to {most}" if fewest < most else f"{fewest}"
        notes = [f"Conditions: {len(counts):,}. Replications of each: {each}."]
        if len(counts) < len(self.design) or counts.min() < planned:
            notes.append(
                f"Unfinished: the design has {len(self.design):,} conditions of {planned} "
                "replications. Run it again into the same folder to go on."
            )
        if len(failures := self.failures):
            notes.append(
                f"{len(failures):,} of {len(self.results):,} fits failed, and are in no mean. "
                f"The first: {failures['failure'].iloc[0]}"
            )
        if stopped := int(self.results["converged"].eq(False).sum()):
            notes.append(f"Fits that stopped at the iteration limit, and are kept: {stopped:,}.")
        return tuple(notes)

    def write_tables(self, folder: Path) -> None:
        """Write results.csv, summary.csv and anova.csv."""
        write_csv(self.results, folder / "results.csv")
        write_csv(self.summary, folder / "summary.csv")
        write_csv(self.anova.set_index("measure"), folder / "anova.csv")


def load_study(folder: str | PathLike[str]) -> Study:
    """Read the study in a folder, whether it is finished or not.

    Parameters
    ----------
    folder : path
        Where `run_study` or ``cogdiag study`` wrote it.

    Returns
    -------
    Study
    """
    store = Store(Path(folder).expanduser())
    design, _ = store.manifest()
    rows, tables = {}, []
    for condition, table in store.by_condition(len(design)):
        rows[condition] = summarise(table)
        tables.append(table.select([c for c in table.column_names if c not in _LISTS]))
    if not rows:
        raise InputError(f"The study in {folder} has no finished replication yet.")
    summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("condition")
    summary = summary.reindex(columns=[c for c in COLUMNS if c in summary or c in GENERAL])
    results = pa.concat_tables(tables, promote_options="default").to_pandas()
    results = results.astype({"converged": "boolean"})
    labels = design.conditions
    results = labels.loc[results["condition"]].reset_index(drop=True).join(results)
    return Study(
        design,
        results.set_index(["condition", "replication"]),
        labels.join(summary, how="inner").reindex(columns=[*labels, *summary]),
    )
