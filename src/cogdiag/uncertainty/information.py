"""The information in a fit's responses: the outer product of the respondents' gradients.

A probability on a bound, or tied to another by monotonicity, stays in it as a free parameter: the
truth need not be there, and its neighbours' errors allow for that. Empty classes are held at zero.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from cogdiag.arrays import Flags, Floats
from cogdiag.errors import LimitError, UnavailableError
from cogdiag.estimation.solution import Solution
from cogdiag.models.model import Model
from cogdiag.models.structures.base import Support
from cogdiag.models.structures.saturated import LEAST_RESPONDENTS
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.covariance import Covariance, invert
from cogdiag.uncertainty.gradient_products import Products, gradient_products
from cogdiag.uncertainty.person_information import PersonCoordinates
from cogdiag.uncertainty.row_gradients import RowGradients
from cogdiag.uncertainty.sampling_design import count_clusters
from cogdiag.uncertainty.unseen import UnseenResponses

MOST_COLUMNS = 5_000
MOST_CLASSES_BY_PROBABILITIES = 2**25
# Squared gradients that should cancel leave about 1e-32 of their terms' size.
_ROUNDING = 1e-24


@dataclass(frozen=True, eq=False)
class Information:
    """What the responses say about the free parameters: the items', then the structure's.

    Attributes
    ----------
    parameters : Covariance
    n_item_params : int
    item_jacobian : ndarray or None
        Latent groups x item parameters; None if the success probabilities are the parameters.
    supports : tuple of Support
        One per group; none if the class proportions were taken as known.
    coordinates : PersonCoordinates or None
        What the structure's parameters are, under a model of persons.
    """

    parameters: Covariance
    n_item_params: int
    item_jacobian: Floats | None
    supports: tuple[Support, ...]
    coordinates: PersonCoordinates | None = None

    @property
    def n_params(self) -> int:
        """The order of the information matrix."""
        return len(self.parameters.matrix)

    @property
    def rank(self) -> int:
        """The rank of the information matrix."""
        return self.n_params - self.parameters.null_space.shape[1]

    @cached_property
    def latent_groups(self) -> Covariance:
        """The covariance of the success probabilities."""
        items = self.parameters[: self.n_item_params]
        return items if self.item_jacobian is None else items.of(self.item_jacobian)

    @property
    def structure(self) -> Covariance:
        """The covariance of the parameters that the supports refer to."""
        return self.parameters[self.n_item_params :]


_known: WeakKeyDictionary[Solution, dict[bool, Information]] = WeakKeyDictionary()


@one_blas_thread()
def information(fit: Solution, *, items_only: bool = False) -> Information:
    """The information in a fit, computed once; `items_only` takes class proportions as known."""
    known = _known.setdefault(fit, {})
    if items_only not in known:
        _require_size(fit, 0)
        compute = _of_persons if fit.model.structure.differs_by_person else _of_rows
        known[items_only] = compute(fit, items_only)
    return known[items_only]


def _of_rows(fit: Solution, items_only: bool) -> Information:
    supports, values = () if items_only else _supports(fit), fit.estimates
    _require_size(fit, supports[-1].columns.stop if supports else 0)
    sizes = fit.plug_in.posterior.expected_answers.sum(axis=1)
    unseen = UnseenResponses(values, sizes) if supports else None  # the proportions need them
    products = gradient_products(fit, RowGradients(values, supports), unseen)
    return _inverted(fit, products, supports, _informed(fit, supports, products.bread))


def _of_persons(fit: Solution, items_only: bool) -> Information:
    try:
        coordinates = PersonCoordinates(fit)
    except LimitError as error:
        raise UnavailableError(f"No information matrix: {error}") from None
    _require_size(fit, 0 if items_only else coordinates.n_params)
    products = coordinates.products(items_only=items_only)
    # Nobody gave the rare response behind a probability on its bound, so its gradient would merely
    # echo the structure's. It gets the information of known classes, which all but holds it.
    probabilities, sizes = (
        fit.estimates.probabilities,
        fit.plug_in.posterior.expected_answers.sum(axis=1),
    )
    held = np.flatnonzero(fit.model.on_bound(probabilities))
    for matrix in (each for each in products if each is not None):
        matrix[held, held] += (sizes / (probabilities * (1 - probabilities)))[held]
    informed = products.bread.diagonal()[fit.model.n_latent_groups :] > _ROUNDING * fit.n
    found = _inverted(fit, products, (), informed)
    if items_only:
        return found
    return replace(found, supports=coordinates.supports, coordinates=coordinates)


def _inverted(
    fit: Solution, products: Products, supports: tuple[Support, ...], informed: Flags
) -> Information:
    model, (bread, meat), n_clusters = fit.model, products, count_clusters(fit)
    item_jacobian = _item_jacobian(model, fit.estimates.probabilities)
    curvature = _prior_curvature(fit, supports, len(informed)) if fit.prior else 0.0
    # An empty latent group's gradients are all but zero; scaled up, they would pass for
    # information.
    sizes = fit.plug_in.posterior.expected_answers.sum(axis=1)
    kept = np.append(sizes >= LEAST_RESPONDENTS, informed)

    def for_parameters(products: Floats) -> Floats:
        matrix = products * kept * kept[:, None] + curvature
        if item_jacobian is None:
            return matrix
        for _ in ("rows", "columns"):
            by_latent_group, structural = np.split(matrix, [model.n_latent_groups])
            matrix = np.vstack([item_jacobian.T @ by_latent_group, structural]).T
        return matrix

    parameters = invert(
        for_parameters(bread), None if meat is None else for_parameters(meat), n_clusters
    )
    return Information(parameters, model.n_item_params, item_jacobian, supports)


def _informed(fit: Solution, supports: tuple[Support, ...], bread: Floats) -> Flags:
    """Per parameter of the structure: whether its gradients are more than rounding error.

    They cancel where it only moves respondents between classes that their items do not tell apart.
    """
    observed = bread.diagonal()[fit.model.n_latent_groups :]
    if_classes_were_known = np.zeros_like(observed)
    for group, (classes, columns, jacobian, _) in enumerate(supports):
        # A class that holds nobody adds no rounding error either.
        shares = fit.estimates.proportions[group, classes].clip(min=LEAST_RESPONDENTS / fit.n)
        if_classes_were_known[columns] += fit.group_sizes[group] * (1 / shares) @ jacobian**2
    return observed > _ROUNDING * if_classes_were_known


def _require_size(fit: Solution, n_structural: int) -> None:
    n_latent_groups, n_classes = fit.model.n_latent_groups, len(fit.model.classes)
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    if n_latent_groups + n_structural > MOST_COLUMNS:
        raise UnavailableError(
            f"The information matrix would have {n_latent_groups + n_structural:,} rows; "
            f"the limit is {MOST_COLUMNS:,}. Simpler items or a higher-order structure need fewer."
        )
    if n_latent_groups * n_classes > MOST_CLASSES_BY_PROBABILITIES:
        raise UnavailableError(
            f"The information matrix needs {n_classes:,} classes x {n_latent_groups:,} item "
            f"probabilities; the limit is {MOST_CLASSES_BY_PROBABILITIES:,}. "
            "A hierarchy would help."
        )


def _item_jacobian(model: Model, probabilities: Floats) -> Floats | None:
    """Latent groups x free item parameters. A saturated item's are its probabilities."""
    if all(block.steps[0].design.is_saturated and not block.fixed for block in model.blocks):
        return None
    jacobian, first = np.zeros((model.n_latent_groups, model.n_item_params)), 0
    for block in (block for block in model.blocks if not block.fixed):
        design, columns = block.steps[0].design, slice(first, first := first + len(block.terms))
        own = np.eye(len(block.terms)) if design.is_saturated else block.jacobian(probabilities)
        jacobian[block.latent_groups, columns] = own
    return jacobian


def _supports(fit: Solution) -> tuple[Support, ...]:
    structure, params = fit.model.structure, fit.estimates.structure_params
    try:
        return structure.supports(params, fit.group_sizes, fit.model.equivalence_classes)
    except LimitError as error:
        raise UnavailableError(f"No information matrix: {error}") from None


def _prior_curvature(fit: Solution, supports: tuple[Support, ...], n_structural: int) -> Floats:
    """Minus the second derivatives of the log prior, laid out as the gradients are."""
    assert fit.prior
    model, probabilities = fit.model, fit.estimates.probabilities
    wrong, right = fit.prior.answers.T
    by_latent_group = wrong / (1 - probabilities) ** 2 + right / probabilities**2
    curvature = np.diag(np.append(by_latent_group, np.zeros(n_structural)))
    structural = curvature[model.n_latent_groups :, model.n_latent_groups :]
    for group, (classes, columns, jacobian, pooled) in enumerate(supports):
        sizes, shares = (
            np.bincount(pooled, each[group])[pooled]
            for each in (fit.prior.sizes, fit.estimates.proportions)
        )
        logs = jacobian / shares[classes, None].clip(min=1e-300)
        structural[columns, columns] += (logs.T * sizes[classes]) @ logs
    return curvature
