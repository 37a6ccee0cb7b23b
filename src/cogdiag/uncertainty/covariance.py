"""Covariances of estimates of which some may not be identified."""

from dataclasses import dataclass

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.threads import blas_threads_for, stop_if_cancelled

# An eigenvalue of the information, scaled to a unit diagonal, below which it counts as zero.
_LEAST_EIGENVALUE = 1e-10
# A squared component in the null space above this share of a variance is not rounding error.
MOST_NULL_SHARE = 1e-6
_LARGE = 500  # the order from which it pays to look for a quicker way


@dataclass(frozen=True, eq=False)
class Covariance:
    """The sampling covariance of some estimates.

    Attributes
    ----------
    matrix : ndarray
        Meaningful only for combinations of the estimates that are orthogonal to the null space.
    null_space : ndarray
        Estimates x directions: the ways in which they can move and leave the likelihood as it is.
    n_clusters : int or None
        The number of clusters that it rests on, if the sample has any.
    """

    matrix: Floats
    null_space: Floats
    n_clusters: int | None = None

    def __getitem__(self, at: slice | Ints) -> "Covariance":
        return Covariance(self.matrix[at][:, at], self.null_space[at], self.n_clusters)

    def of(self, gradient: Floats) -> "Covariance":
        """The covariance of functions whose derivatives are the rows of `gradient`."""
        matrix = gradient @ self.matrix @ gradient.T
        return Covariance(matrix, gradient @ self.null_space, self.n_clusters)

    def errors(self, gradient: Floats | None = None) -> Floats:
        """Standard errors of the estimates or of functions of them; NaN if not identified."""
        if gradient is None:
            variances, null_space = self.matrix.diagonal(), self.null_space
        else:
            variances = np.einsum("ij,ij->i", gradient @ self.matrix, gradient)
            null_space = gradient @ self.null_space
        variances = variances.clip(min=0)
        unidentified: Flags = (null_space**2).sum(axis=1) > MOST_NULL_SHARE * variances
        return np.where(unidentified, np.nan, np.sqrt(variances))

    @property
    def critical_value(self) -> float:
        """The half-width of a 95% interval, in standard errors."""
        from scipy.special import ndtri, stdtrit

        return float(stdtrit(self.n_clusters - 1, 0.975) if self.n_clusters else ndtri(0.975))

    def p_values(self, z: Floats) -> Floats:
        """Two-sided, for estimates over their standard errors."""
        from scipy.special import ndtr, stdtr

        return 2 * (stdtr(self.n_clusters - 1, -np.abs(z)) if self.n_clusters else ndtr(-np.abs(z)))


def invert(
    information: Floats, meat: Floats | None = None, n_clusters: int | None = None
) -> Covariance:
    """The inverse of an information matrix; with `meat`, the sandwich around that."""
    scale = np.sqrt(information.diagonal().clip(min=0))[:, None]
    scale[scale == 0] = 1
    matrix = np.zeros_like(information) if meat is None else meat.copy()
    null_spaces = [np.empty((len(information), 0))]
    for at in _blocks(information):
        stop_if_cancelled()
        block, own = np.ix_(at, at), scale[at]
        with blas_threads_for(len(at)):
            root, null = (part / own for part in _inverse_root(information[block] / own / own.T))
            if meat is None:
                matrix[block] = root @ root.T
            else:
                matrix[at] = root @ (root.T @ matrix[at])
                matrix[:, at] = (matrix[:, at] @ root) @ root.T
        null_spaces.append(np.zeros((len(information), null.shape[1])))
        null_spaces[-1][at] = null
    return Covariance(matrix, np.hstack(null_spaces), n_clusters)


def _blocks(information: Floats) -> list[Ints]:
    """Sets of parameters that bear on no others, such as each group's when no item is shared."""
    if len(information) < _LARGE:
        return [np.arange(len(information))]
    from scipy.sparse import csgraph, csr_array

    count, labels = csgraph.connected_components(csr_array(information != 0), directed=False)
    return [np.flatnonzero(labels == label) for label in range(count)]


def _inverse_root(matrix: Floats) -> tuple[Floats, Floats]:
    """A root of the pseudo-inverse, and a basis of the null space."""
    from scipy.linalg import lapack

    factor, failed = lapack.dpotrf(matrix)
    if len(matrix) and not failed:  # far quicker than eigenvalues
        root, _ = lapack.dtrtri(factor)
        if (root**2).sum() < 1 / _LEAST_EIGENVALUE:
            return root, root[:, :0]
    if len(matrix) >= _LARGE and (found := _by_pivoting(matrix)):
        return found
    values, vectors = np.linalg.eigh(matrix)
    known = values > _LEAST_EIGENVALUE
    return vectors[:, known] / np.sqrt(values[known]), vectors[:, ~known]


def _by_pivoting(matrix: Floats) -> tuple[Floats, Floats] | None:
    """The same in a tenth of the time of eigenvalues; None if the rank is not clear."""
    from scipy.linalg import lapack, qr

    factor, pivots, rank, _ = lapack.dpstrf(matrix, tol=_LEAST_EIGENVALUE)
    stop_if_cancelled()
    inverse, _ = lapack.dtrtri(np.triu(factor[:rank, :rank]))
    root, null_space = np.zeros((len(matrix), rank)), np.empty((len(matrix), len(matrix) - rank))
    root[pivots[:rank] - 1] = inverse
    null_space[pivots[:rank] - 1] = -inverse @ factor[:rank, rank:]
    null_space[pivots[rank:] - 1] = np.eye(len(matrix) - rank)
    stop_if_cancelled()
    null_space = qr(null_space, mode="economic")[0]
    root -= null_space @ (null_space.T @ root)
    return (root, null_space) if (root**2).sum() < 1 / _LEAST_EIGENVALUE else None
