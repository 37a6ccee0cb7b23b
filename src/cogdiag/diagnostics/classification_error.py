"""Mastery scores whose errors average out, whatever a respondent's true attributes.

These are the weights of Bolck, Croon and Hagenaars (2004), for all attributes together. With f the
true attributes and a constant, and m their posterior means, a respondent's corrected mastery is
``m' E[m m']^-1 E[f f']``. Its error is uncorrelated with every attribute, so a covariate of one
attribute does not pass for a covariate of another.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.diagnostics.moments import rows_by_group
from cogdiag.likelihood.enumeration import require_enumerated
from cogdiag.results.fit import Fit
from cogdiag.uncertainty.information import Information, information
from cogdiag.uncertainty.row_gradients import RowGradients
from cogdiag.uncertainty.sampling_design import has_design

# Of the largest eigenvalue of E[m m']: below it, two attributes are one but for rounding.
_LEAST_EIGENVALUE = 1e-10


class Correction(NamedTuple):
    """What the first two steps hand to the third, which rests on totals of variables x mastery.

    Attributes
    ----------
    mastery : ndarray
        Rows x attributes. Single values can lie outside 0 to 1.
    influence : ndarray
        Attributes x rows x variables: what a row adds to the totals, per unit of weight, by moving
        the model's estimates and the correction.
    calibration_error : ndarray
        Attributes x latent groups x variables: how far the totals move with one standard
        deviation of a probability that an earlier calibration gave.
    """

    mastery: Floats
    influence: Floats
    calibration_error: Floats


def error_rates(fit: Fit, columns: Flags) -> tuple[Floats, Floats, Floats]:
    """Rows x attributes of the modal profiles; how often non-masters get a 1, and masters."""
    posterior, weights = fit.plug_in.posterior, fit.sample.weights
    assigned = fit.model.classes.reaching(posterior.modal_profiles)[:, columns]
    having = posterior.marginals[:, columns]
    false, true = (
        weights @ (each * assigned) / (weights @ each).clip(min=1e-300)
        for each in (1 - having, having)
    )
    return assigned, false, true


def joint_correction(fit: Fit, columns: Flags, variables: Floats) -> Correction:
    """Correct these of the model's level columns together, for rows x variables."""
    require_enumerated(fit.plug_in.posterior, "The three-step method")
    known = _unweighted_information(fit)
    gradients = RowGradients(fit.estimates, known.supports)
    shape = np.count_nonzero(columns), variables.shape[1]
    mastery = np.zeros((len(variables), shape[0]))
    influence = np.zeros((shape[0], *variables.shape))
    derivatives = np.zeros((*shape, gradients.n_params))
    for group, rows in rows_by_group(fit).items():
        part = _GroupCorrection(fit, group, rows, columns, variables[rows])
        mastery[rows], influence[:, rows] = part.mastery, part.influence()
        derivatives += part.derivatives(gradients)
    # A row moves the estimates by the inverse information times its gradient, and they the totals.
    slopes = _times_inverse(derivatives, known)
    sds = _calibration_sds(fit)
    by_fixed_item = derivatives[..., : len(sds)]
    for rows, posterior in _runs(fit, np.flatnonzero(fit.sample.counted)):
        own = gradients.of_shares(fit.sample.take(rows), posterior)
        moves = slopes @ own
        influence[:, rows] += moves.swapaxes(1, 2)
        if sds.any():  # the other estimates make up for a part of a fixed item's error
            by_fixed_item -= moves * fit.sample.weights[rows] @ own[: len(sds)].T
    return Correction(mastery, influence, (by_fixed_item * sds).swapaxes(1, 2))


class _GroupCorrection:
    """The correction in one group, whose posteriors rest on its own class proportions."""

    def __init__(self, fit: Fit, group: int, rows: Ints, columns: Flags, variables: Floats) -> None:
        self._fit, self._group, self._rows = fit, group, rows
        self._weights = weights = fit.sample.weights[rows]
        self._true = true = _with_constant(fit.model.classes.reaching()[:, columns])
        self._means = means = _with_constant(fit.plug_in.posterior.marginals[rows][:, columns])
        self._products = (true.T * fit.estimates.proportions[group]) @ true[:, 1:]
        inverse = np.linalg.pinv((means.T * weights) @ means, _LEAST_EIGENVALUE, hermitian=True)
        self._to_mastery = inverse @ self._products * weights.sum()
        self._to_variables = inverse @ (means.T * weights) @ variables
        self.mastery = means @ self._to_mastery
        self._predicted = means @ self._to_variables
        self._residuals = variables - self._predicted

    def influence(self) -> Floats:
        """Attributes x rows x variables: each row's effect through E[m m']."""
        expected = self._products.T @ self._to_variables
        return expected[:, None] - self.mastery.T[:, :, None] * self._predicted

    def derivatives(self, gradients: RowGradients) -> Floats:
        """Attributes x variables x the model's parameters: the derivatives of the totals."""
        fit, true, n_variables = self._fit, self._true[:, 1:], self._residuals.shape[1]
        factors = np.hstack([self._residuals, self.mastery]) * self._weights[:, None]
        # The derivative of a posterior mean is its covariance with the gradient of a known class.
        sums = np.zeros((true.shape[1], gradients.n_params, factors.shape[1]))
        posterior = fit.plug_in.posterior
        for run, by_class in posterior.pattern_runs(posterior.every_attribute, self._rows):
            sample = fit.sample.take(self._rows[run])
            for total, column, means in zip(sums, true.T, self._means[run, 1:].T, strict=True):
                shares = by_class * (column - means[:, None])
                total += gradients.of_shares(sample, shares) @ factors[run]
        by_residual, by_mastery = sums[..., :n_variables], sums[..., n_variables:]
        found = np.einsum("lk,lpv->kvp", self._to_mastery[1:], by_residual)
        found -= np.einsum("lv,lpk->kvp", self._to_variables[1:], by_mastery)
        classes, columns, jacobian, _ = gradients.supports[self._group]
        by_class = true[classes].T[:, None] * (self._true[classes] @ self._to_variables).T
        found[..., fit.model.n_latent_groups :][..., columns] += (
            self._weights.sum() * by_class @ jacobian
        )
        return found


def _with_constant(columns: Floats) -> Floats:
    return np.column_stack([np.ones(len(columns)), columns])


def _runs(fit: Fit, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
    posterior = fit.plug_in.posterior
    for run, by_class in posterior.pattern_runs(posterior.every_attribute, rows):
        yield rows[run], by_class


def _unweighted_information(fit: Fit) -> Information:
    """The information with no sandwich around it: the third step makes its own."""
    if not has_design(fit):
        return information(fit)
    return information(replace(fit, responses=replace(fit.responses, weights=None, clusters=None)))


def _times_inverse(derivatives: Floats, known: Information) -> Floats:
    """Multiply by the inverse information, laid out as the gradients are."""
    if known.item_jacobian is None:
        return derivatives @ known.parameters.matrix
    from scipy.linalg import block_diag

    jacobian = block_diag(known.item_jacobian, np.eye(known.n_params - known.n_item_params))
    return derivatives @ jacobian @ known.parameters.matrix @ jacobian.T


def _calibration_sds(fit: Fit) -> Floats:
    """Per latent group: the posterior SD that came with a fixed probability, or else zero."""
    model, sds = fit.model, np.zeros(fit.model.n_latent_groups)
    anchors = fit.sampled_model.anchors.items if fit.sampled_model else {}
    for step in (step for step in model.steps if step.label in anchors):
        # A latent group of several patterns is known as well as the best known of them.
        for pattern, latent_group in model.patterns(step).items():
            a, b = anchors[step.label][pattern]
            sd = np.sqrt(a * b / (a + b + 1)) / (a + b)
            sds[latent_group] = min(sds[latent_group] or sd, sd)
    return sds
