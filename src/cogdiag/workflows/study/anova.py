"""Which factors matter: a factorial analysis of variance over the conditions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from cogdiag.arrays import Floats

_COLUMNS = ["measure", "effect", "df", "df_error", "f", "p", "partial_eta_squared"]
_Effects = tuple[tuple[str, ...], ...]


def anova(factors: pd.DataFrame, measures: pd.DataFrame) -> pd.DataFrame:
    """Main effects and two-way interactions, by type II sums of squares.

    Each measure uses the conditions that have it. Higher interactions serve as the error; where
    there are none, the two-way ones do. A measure that leaves no error has no rows.
    """
    alike = defaultdict(list)
    for name, values in measures.items():
        alike[values.notna().to_numpy().tobytes()].append(name)
    rows = []
    for names in alike.values():
        if (present := measures[names[0]].notna()).any():
            rows += list(_tests(factors[present], measures.loc[present, names]))
    rows.sort(key=lambda row: measures.columns.get_loc(row[0]))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _tests(factors: pd.DataFrame, measures: pd.DataFrame) -> Iterator[Sequence[Any]]:
    codes = {name: pd.factorize(levels)[0] for name, levels in factors.items()}
    dummies = {name: np.eye(each.max() + 1)[each, 1:] for name, each in codes.items() if each.any()}
    values = measures.to_numpy(float)

    def columns(effect: tuple[str, ...]) -> Floats:
        block = np.ones((len(values), 1))
        for name in effect:
            block = (block[:, :, None] * dummies[name][:, None]).reshape(len(values), -1)
        return block

    @cache
    def left_by(effects: _Effects) -> tuple[Floats, int]:
        # Ranks, not column counts: a measure can be absent from whole cells of the design.
        design = np.hstack([columns(effect) for effect in ((), *effects)])
        solution, _, rank, _ = np.linalg.lstsq(design, values, rcond=1e-9)
        return ((values - design @ solution) ** 2).sum(axis=0), len(values) - int(rank)

    mains: _Effects = tuple((name,) for name in dummies)
    both = mains + tuple(combinations(dummies, 2))
    effects = both if left_by(both)[1] else mains
    error, df_error = left_by(effects)
    for effect in effects if df_error else ():
        others = tuple(other for other in effects if not set(effect) <= set(other))
        without, df_without = left_by(others)
        within, df_within = left_by(tuple(e for e in effects if e in others or e == effect))
        df, explained = df_without - df_within, (without - within).clip(min=0)
        for name, gain, rest in zip(measures.columns, explained, error, strict=True):
            if df and rest > 1e-20:
                f = gain / df / (rest / df_error)
                p = fdtrc(df, df_error, f)
                yield name, " x ".join(effect), df, df_error, f, p, gain / (gain + rest)
