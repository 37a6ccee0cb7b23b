"""A study's results."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cogdiag.data import write_csv
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import InputError
from cogdiag.workflows.simulation.effects import EFFECT_KINDS
from cogdiag.workflows.study.anova import anova
from cogdiag.workflows.study.design import Design
from cogdiag.workflows.study.measuring import MEASURE_FIELDS
from cogdiag.workflows.study.person_measures import EFFECT_LISTS, LEARNING
from cogdiag.workflows.study.pooling import Pool
from cogdiag.workflows.study.store import Store
from cogdiag.workflows.study.summaries import COLUMNS, EFFECT_STATISTICS, GENERAL, summarise

_LISTS = ("errors", *EFFECT_LISTS, *MEASURE_FIELDS)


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
    measure_columns : mapping
        For each of the design's measures, the column in those two of each of its figures.
    reliability : DataFrame
        With the measure "calibration": for each condition and tenth of the probabilities' range,
        the share of probabilities in it, their mean, and the share of masters among them.
    """

    design: Design
    results: pd.DataFrame
    summary: pd.DataFrame
    measure_columns: Mapping[str, Mapping[str, str]]
    reliability: pd.DataFrame

    def _parts(self) -> Iterator[Part]:
        yield "\n".join([self.design.name, *self.notes])
        yield ShownTable(self.overview, number_format="{:.3f}")
        if len(effects := self.effects):
            title = "Growth and slopes"
            yield ShownTable(effects, title, number_format="{:.3f}", most_rows=40)
        for name, table in self.measures.items():
            yield ShownTable(table, name, number_format="{:.3f}", most_rows=40)
        yield Exported(reliability=lambda: self.reliability.reset_index())
        yield Exported("design", "notes", "summary", anova=lambda: self.anova)
        yield Exported(failures=lambda: self.failures.reset_index())

    @property
    def factors(self) -> list[str]:
        """The names of the factors."""
        return list(self.design.factors)

    @property
    def failures(self) -> pd.DataFrame:
        """The fits and the measures that failed, with their seeds and messages."""
        results = self.results
        texts = [results["failure"].dropna()]
        texts += [
            f"{name}: " + results[f"{name}_failure"].dropna() for name in self.measure_columns
        ]
        messages = pd.concat(texts).sort_index(kind="stable")
        return results.loc[messages.index, [*self.factors, "seed"]].assign(failure=messages.array)

    @property
    def measures(self) -> dict[str, pd.DataFrame]:
        """For each measure, its figures in the conditions that have it, and any failures."""
        tables = {}
        for measure, columns in self.measure_columns.items():
            failed = self.summary[f"{measure}_failed"].dropna()
            rows = self.summary.loc[failed.index]
            figures = rows[list(columns.values())].set_axis([n or measure for n in columns], axis=1)
            parts = [rows[self.factors], figures, *([failed.rename("failed")] * int(failed.any()))]
            tables[measure] = pd.concat(parts, axis=1)
        return tables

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
        values = self.summary[names].abs()
        for columns in self.measure_columns.values():
            values = values.join(self.summary[[c for c in columns.values() if c not in values]])
        return anova(self.summary[self.factors], values.where(np.isfinite(values)))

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
        if len(failures := self.results["failure"].dropna()):
            notes.append(
                f"{len(failures):,} of {len(self.results):,} fits failed, and are in no mean. "
                f"The first: {failures.iloc[0]}"
            )
        for name in self.measure_columns:
            if len(failures := self.results[f"{name}_failure"].dropna()):
                notes.append(
                    f"The measure {name} failed in {len(failures):,} of the replications, which "
                    f"are in none of its means. The first: {failures.iloc[0]}"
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
    rows, tables, pool = {}, [], Pool(design.factors)
    for condition, table in store.by_condition(len(design)):
        means, values = pool.add(condition, table)
        rows[condition] = summarise(table) | means
        plain = {name: table[name] for name in table.column_names if name not in _LISTS}
        tables.append(pa.table(plain | values))
    if not rows:
        raise InputError(f"The study in {folder} has no finished replication yet.")
    summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("condition")
    usual = [c for c in COLUMNS if c in summary or c in GENERAL]
    summary = summary.reindex(columns=[*usual, *pool.in_order(summary.columns)])
    results = pa.concat_tables(tables, promote_options="default").to_pandas()
    results = results.astype({"converged": "boolean"})
    labels = design.conditions
    results = labels.loc[results["condition"]].reset_index(drop=True).join(results)
    return Study(
        design,
        results.set_index(["condition", "replication"]),
        labels.join(summary, how="inner").reindex(columns=[*labels, *summary]),
        dict(pool.columns),
        pool.reliability,
    )
