"""The information in a fit's responses: the outer product of the respondents' scores.

A probability on a bound, or tied to another by monotonicity, stays in it as a free parameter: the
truth need not be there, and its neighbours' errors allow for that. Empty classes are held at zero.
"""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.errors import LimitError, UnavailableError
from cogdiag.estimation.covariance import Covariance, invert
from cogdiag.estimation.posterior import expected_counts
from cogdiag.estimation.result import Fit
from cogdiag.estimation.row_scores import RowScores, Support
from cogdiag.estimation.sampling_design import count_clusters
from cogdiag.estimation.score_products import score_products
from cogdiag.estimation.unseen import UnseenResponses
from cogdiag.models.model import Model
from cogdiag.threads import one_blas_thread

MOST_COLUMNS = 5_000
MOST_CLASSES_BY_CELLS = 2**25
# A class or a cell with fewer expected respondents than this is empty.
_LEAST_RESPONDENTS = 0.01
# Squared scores that should cancel leave about 1e-32 of their terms' size.
_ROUNDING = 1e-24


@dataclass(frozen=True, eq=False)
class Information:
    """What the responses say about the free parameters: the items', then the structure's.

    Attributes
    ----------
    parameters : Covariance
    n_item_params : int
    item_jacobian : ndarray or None
        Cells x item parameters; None if the cells' probabilities are the parameters.
    supports : tuple of Support
        One per group; none if the class proportions were taken as known.
    """

    parameters: Covariance
    n_item_params: int
    item_jacobian: Floats | None
    supports: tuple[Support, ...]

    @property
    def n_params(self) -> int:
        """The order of the information matrix."""
        return len(self.parameters.matrix)

    @property
    def rank(self) -> int:
        """The rank of the information matrix."""
        return self.n_params - self.parameters.drift.shape[1]

    @cached_property
    def cells(self) -> Covariance:
        """The covariance of the cells' probabilities."""
        items = self.parameters[: self.n_item_params]
        return items if self.item_jacobian is None else items.of(self.item_jacobian)

    @property
    def structure(self) -> Covariance:
        """The covariance of the parameters that the supports refer to."""
        return self.parameters[self.n_item_params :]


_known: WeakKeyDictionary[Fit, dict[bool, Information]] = WeakKeyDictionary()


@one_blas_thread()
def information(fit: Fit, *, items_only: bool = False) -> Information:
    """The information in a fit, computed once; `items_only` takes class proportions as known."""
    known = _known.setdefault(fit, {})
    if items_only not in known:
        known[items_only] = _compute(fit, () if items_only else _supports(fit))
    return known[items_only]


def _compute(fit: Fit, supports: tuple[Support, ...]) -> Information:
    model = fit.model
    n_structural = supports[-1].columns.stop if supports else 0
    _require_size(fit, n_structural)
    n_clusters, values = count_clusters(fit), fit.estimates
    answers, _ = expected_counts(
        model.cells, values.probabilities, values.proportions, fit.sample, fit.settings.n_threads
    )
    sizes = answers.sum(axis=1)
    unseen = UnseenResponses(values, sizes) if supports else None  # the proportions need them
    bread, meat = score_products(fit, RowScores(values, supports), unseen)
    item_jacobian = _item_jacobian(model, values.probabilities)
    curvature = _prior_curvature(fit, supports, n_structural) if fit.prior else 0.0
    # An empty cell's scores are all but zero; scaled up, they would pass for information.
    kept = np.append(sizes >= _LEAST_RESPONDENTS, _informed(fit, supports, bread))

    def for_parameters(products: Floats) -> Floats:
        matrix = products * kept * kept[:, None] + curvature
        if item_jacobian is None:
            return matrix
        for _ in ("rows", "columns"):
            by_cell, structural = np.split(matrix, [model.n_cells])
            matrix = np.vstack([item_jacobian.T @ by_cell, structural]).T
        return matrix

    parameters = invert(
        for_parameters(bread), None if meat is None else for_parameters(meat), n_clusters
    )
    return Information(parameters, model.n_item_params, item_jacobian, supports)


def _informed(fit: Fit, supports: tuple[Support, ...], bread: Floats) -> Flags:
    """Per parameter of the structure: whether its scores are more than rounding error.

    They cancel where it only moves respondents between classes that their items do not tell apart.
    """
    observed = bread.diagonal()[fit.model.n_cells :]
    if_classes_were_known = np.zeros_like(observed)
    for group, (classes, columns, jacobian) in enumerate(supports):
        # A class that holds nobody adds no rounding error either.
        shares = fit.estimates.proportions[group, classes].clip(min=_LEAST_RESPONDENTS / fit.n)
        if_classes_were_known[columns] += fit.group_sizes[group] * (1 / shares) @ jacobian**2
    return observed > _ROUNDING * if_classes_were_known


def _require_size(fit: Fit, n_structural: int) -> None:
    n_cells, n_classes = fit.model.n_cells, len(fit.model.classes)
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    if n_cells + n_structural > MOST_COLUMNS:
        raise UnavailableError(
            f"The information matrix would have {n_cells + n_structural:,} rows; the limit is "
            f"{MOST_COLUMNS:,}. Simpler items or a higher-order structure need fewer."
        )
    if n_cells * n_classes > MOST_CLASSES_BY_CELLS:
        raise UnavailableError(
            f"The information matrix needs {n_classes:,} classes x {n_cells:,} item "
            f"probabilities; the limit is {MOST_CLASSES_BY_CELLS:,}. A hierarchy would help."
        )


def _item_jacobian(model: Model, probabilities: Floats) -> Floats | None:
    """Cells x free item parameters. Where each cell has its own, that is its probability."""
    if all(block.steps[0].design.free_cells and not block.fixed for block in model.blocks):
        return None
    jacobian, first = np.zeros((model.n_cells, model.n_item_params)), 0
    for block in (block for block in model.blocks if not block.fixed):
        design, columns = block.steps[0].design, slice(first, first := first + len(block.terms))
        slopes = design.model.link.slope(probabilities[block.cells])[:, None]
        own = np.eye(design.n_cells) if design.free_cells else slopes * block.matrix
        jacobian[block.cells, columns] = own
    return jacobian


def _supports(fit: Fit) -> tuple[Support, ...]:
    model, values = fit.model, fit.estimates
    _require_size(fit, 0)
    if not model.saturated_structure:
        every, columns = np.arange(len(model.classes)), slice(0, model.structure.n_params)
        try:
            return tuple(
                Support(every, columns, model.structure.jacobian(values.structure_params, group))
                for group in range(model.n_groups)
            )
        except LimitError as error:
            raise UnavailableError(f"No information matrix: {error}") from None
    supports, first = [], 0
    for proportions, size in zip(values.proportions, fit.group_sizes, strict=True):
        classes = _occupied_sets(model, proportions, size)
        _require_size(fit, last := first + len(classes) - 1)
        jacobian = np.eye(len(classes), len(classes) - 1, -1)
        jacobian[0] = -1
        supports.append(Support(classes, slice(first, first := last), jacobian))
    return tuple(supports)


def _occupied_sets(model: Model, proportions: Floats, size: float) -> Ints:
    """The largest class of each set that is not empty, from the largest set down."""
    set_of_class, _ = model.class_sets
    by_size = np.argsort(-proportions, kind="stable")
    largest = by_size[np.unique(set_of_class[by_size], return_index=True)[1]]
    shares = np.bincount(set_of_class, proportions)
    order = np.argsort(-shares, kind="stable")
    return largest[order[: max(np.count_nonzero(shares * size >= _LEAST_RESPONDENTS), 1)]]


def _prior_curvature(fit: Fit, supports: tuple[Support, ...], n_structural: int) -> Floats:
    """Minus the second derivatives of the log prior, laid out as the scores are."""
    assert fit.prior
    model, chances = fit.model, fit.estimates.probabilities
    wrong, right = fit.prior.answers.T
    by_cell = wrong / (1 - chances) ** 2 + right / chances**2
    curvature = np.diag(np.append(by_cell, np.zeros(n_structural)))
    structural = curvature[model.n_cells :, model.n_cells :]
    for group, (classes, columns, jacobian) in enumerate(supports):
        sizes, shares = fit.prior.sizes[group], fit.estimates.proportions[group]
        if model.saturated_structure:
            sets = model.class_sets[0]
            sizes, shares = (np.bincount(sets, each)[sets] for each in (sizes, shares))
        logs = jacobian / shares[classes, None].clip(min=1e-300)
        structural[columns, columns] += (logs.T * sizes[classes]) @ logs
    return curvature
