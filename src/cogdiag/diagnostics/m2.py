"""The M2 statistic: what is left of the margins' residuals once the parameters have had theirs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from cogdiag import progress
from cogdiag.arrays import Floats, Ints
from cogdiag.diagnostics.m2_iterative import Standardized, is_quicker, quadratic_form
from cogdiag.diagnostics.margins import Margins
from cogdiag.diagnostics.moments import rows_by_group, runs
from cogdiag.diagnostics.span import Columns, Span, dense
from cogdiag.errors import UnavailableError
from cogdiag.likelihood.enumeration import require_enumerated
from cogdiag.results.fit import Fit
from cogdiag.threads import blas_threads_for
from cogdiag.uncertainty.sampling_design import has_design

MOST_MOMENTS_PER_GROUP = 8_000
MOST_MOMENTS = 16_000
MOST_MOMENTS_BY_CLASSES = 2**26
LEAST_SAMPLING_UNITS = 20
_UNITS_AT_ONCE = 1_024  # a second's work at most, so that Ctrl-C is heard
_SPARSE_PER_DENSE = 4  # with fewer columns of items for each of the structure, all are kept dense
_Transform = Callable[[Columns], Columns]


class M2(NamedTuple):
    """The statistic, and what it rests on."""

    value: float
    df: int
    n_moments: int
    n_groups: int
    fewest_respondents: float  # on any one moment


def m2_statistic(fit: Fit) -> M2:
    """Compute M2, or raise an error that says why it has no valid value."""
    require_enumerated(fit.plug_in.posterior, "M2")
    if fit.prior:
        raise UnavailableError(
            "M2 is not chi-square for estimates made under a prior. Fit without one to test fit."
        )
    groups = [Margins(fit, group, rows) for group, rows in rows_by_group(fit).items()]
    if (fewest := min(len(group.rows) for group in groups)) < LEAST_SAMPLING_UNITS:
        where = " in every group" if len(groups) > 1 else ""
        raise UnavailableError(
            f"M2 needs at least {LEAST_SAMPLING_UNITS} respondents{where}, not {fewest}."
        )
    _refuse_large(fit, groups)
    n_moments = sum(map(len, groups))
    with progress.task(f"M2 on {n_moments:,} moments"):
        value, df = _by_iterating(fit, groups) or _by_factoring(fit, groups)
    return M2(value, df, n_moments, len(groups), min(group.counts.min() for group in groups))


def _by_iterating(fit: Fit, groups: list[Margins]) -> tuple[float, int] | None:
    """A design needs the covariance's inverse for every sampling unit, and so its factor."""
    if has_design(fit) or not is_quicker(groups):
        return None
    standardized = [Standardized(group) for group in groups]
    residuals, reach, df = _left_over(fit, groups, [each.whiten for each in standardized])
    value = quadratic_form(standardized, residuals, reach)
    return None if value is None else (value, df)


def _by_factoring(fit: Fit, groups: list[Margins]) -> tuple[float, int]:
    residuals, reach, df = _left_over(fit, groups, [group.whiten for group in groups])
    value = float(residuals @ residuals)
    if has_design(fit):
        unit_of_row = _sampling_units(fit)
        batches = _unit_residuals(unit_of_row, groups, reach)
        value = _corrected_for_design(value, df, *_squared_products(batches, unit_of_row.max() + 1))
    return value, df


def _left_over(
    fit: Fit, groups: list[Margins], transforms: list[_Transform]
) -> tuple[Floats, Span, int]:
    """The transformed residuals outside the parameters' reach, that reach, and the df."""
    pairs = list(zip(groups, transforms, strict=True))
    reach = _reach(
        [transform(group.item_jacobian()) for group, transform in pairs],
        [transform(group.structure_jacobian()) for group, transform in pairs],
        is_shared=_share_parameters(fit, groups),
    )
    if (df := sum(map(len, groups)) - reach.rank) <= 0:
        raise UnavailableError(
            "M2 has no degrees of freedom: the parameters can match every moment."
        )
    residuals = np.concatenate([transform(group.residuals) for group, transform in pairs])
    return reach.outside(residuals), reach, df


def _refuse_large(fit: Fit, groups: list[Margins]) -> None:
    sizes, model = [len(group) for group in groups], fit.model
    if max(sizes) > MOST_MOMENTS_PER_GROUP or sum(sizes) > MOST_MOMENTS:
        raise UnavailableError(
            f"M2 would need {sum(sizes):,} moments; the limit is {MOST_MOMENTS_PER_GROUP:,} in a "
            f"group (126 items that are all taken together) and {MOST_MOMENTS:,} in all."
        )
    n_classes = len(model.equivalence_classes) * (
        1 if _share_parameters(fit, groups) else len(groups)
    )
    if sum(sizes) * max(n_classes, model.n_item_params) > MOST_MOMENTS_BY_CLASSES:
        raise UnavailableError(
            f"M2 would need {sum(sizes):,} moments for each of {n_classes:,} classes and "
            f"{model.n_item_params:,} item parameters; the limit on that product is "
            f"{MOST_MOMENTS_BY_CLASSES:,}."
        )


def _share_parameters(fit: Fit, groups: list[Margins]) -> bool:
    """Whether the same parameters of the structure move every group's margins."""
    columns = fit.model.structure.columns
    return columns(groups[0].group) == columns(groups[-1].group)


def _reach(items: list[Columns], structure: list[Floats], *, is_shared: bool) -> Span:
    """The ways in which the parameters move the margins, from each group's Jacobians."""
    if is_shared:
        blocks = [list(pair) for pair in zip(items, structure, strict=True)]
        n_dense, n_sparse = structure[0].shape[1], items[0].shape[1] * sparse.issparse(items[0])
        joined = (
            sparse.block_array(blocks, format="csr")
            if _SPARSE_PER_DENSE * n_dense < n_sparse
            else np.block([[dense(each) for each in row] for row in blocks])
        )
        return Span.of(_unit_columns(joined))
    # A group's own parameters move only its own margins, so they are taken out group by group.
    own = [Span.of(_unit_columns(each)) for each in structure]
    stacked = _unit_columns(np.vstack([dense(each) for each in items]))
    parts = np.split(stacked, np.cumsum([len(each) for each in structure[:-1]]))
    left = Span.of(np.vstack([span.outside(part) for part, span in zip(parts, own, strict=True)]))
    return left._replace(others=np.hstack([left.others, block_diag(*(s.basis for s in own))]))


def _unit_columns(matrix: Columns) -> Columns:
    lengths = np.sqrt((matrix * matrix).sum(axis=0))
    return matrix @ sparse.diags_array(1 / np.where(lengths > 0, lengths, 1))


def _sampling_units(fit: Fit) -> Ints:
    """Each row's cluster, or its own number; -1 if it does not count."""
    clusters, counted = fit.responses.clusters, fit.sample.counted
    unit_of_row = np.full(len(counted), -1)
    unit_of_row[counted] = (
        np.arange(fit.n) if clusters is None else np.unique_inverse(clusters[counted])[1]
    )
    if (n_units := unit_of_row.max() + 1) < LEAST_SAMPLING_UNITS:
        raise UnavailableError(f"M2 needs at least {LEAST_SAMPLING_UNITS} clusters, not {n_units}.")
    return unit_of_row


def _unit_residuals(unit_of_row: Ints, groups: list[Margins], reach: Span) -> Iterator[Floats]:
    """Batches of sampling units x margins, which add up to M2's residuals."""
    n_units = unit_of_row.max() + 1
    for begin in progress.each("M2: the sampling design", range(0, n_units, _UNITS_AT_ONCE)):
        batch = unit_of_row - begin, min(_UNITS_AT_ONCE, n_units - begin)
        whitened = np.vstack([group.whiten(_unit_sums(group, *batch).T) for group in groups])
        yield reach.outside(whitened).T


def _unit_sums(group: Margins, unit_of_row: Ints, n_units: int) -> Floats:
    units = unit_of_row[group.rows]
    rows = group.rows[(units >= 0) & (units < n_units)]
    rows = rows[unit_of_row[rows].argsort(kind="stable")]
    sums = np.zeros((n_units, len(group)))
    for run in runs(len(rows), len(group)):
        present, begins = np.unique(unit_of_row[rows[run]], return_index=True)
        parts = group.contributions(rows[run])
        sums[present] += parts if len(present) == len(parts) else np.add.reduceat(parts, begins)
    return sums


def _squared_products(batches: Iterator[Floats], n_units: int) -> tuple[Floats, float]:
    """Each unit's product with itself, and the sum of the squared products of any two units.

    The products between margins have the same sum of squares, and serve where those are fewer.
    """
    own, earlier, squares = [], list[Floats](), 0.0
    between_margins: Floats | float = 0.0
    for batch in batches:
        own.append(np.einsum("um,um->u", batch, batch))
        with blas_threads_for(batch.shape[1]):
            if n_units > batch.shape[1]:
                between_margins += batch.T @ batch
            else:
                squares += 2 * sum(np.sum((each @ batch.T) ** 2) for each in earlier)
                squares += np.sum((batch @ batch.T) ** 2)
                earlier.append(batch)
    return np.concatenate(own), float(squares + np.vdot(between_margins, between_margins))


def _corrected_for_design(value: float, df: int, own: Floats, squares: float) -> float:
    """Shift and scale `value` to a chi-square's mean and variance under the design's covariance.

    That covariance cannot be inverted with fewer units than margins, and its inverse rejects far
    too often with not many more. Instead: `value` is the sum of all products of two units'
    residuals. Those of different units have mean zero, and their squares give the variance.
    """
    excess = value - own.sum()
    variance = squares - own @ own - excess**2 / (len(own) * (len(own) - 1))
    if not variance > 1e-9 * (own @ own):
        raise UnavailableError("The clusters differ too little to give M2 a variance.")
    return max(df + float(excess * np.sqrt(df / variance)), 0.0)
