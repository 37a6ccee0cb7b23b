"""The space that some columns span, to within rounding error."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.sparse import issparse

from cogdiag.arrays import Floats
from cogdiag.threads import blas_threads_for

_RANK_CUTOFF = 1e-8  # the root of a double's precision: smaller singular values are rounding
_LONG = 1e-3  # a singular value that the columns' products give to ten digits
Columns = Any  # an array, dense or sparse


def dense(columns: Columns) -> Floats:
    """The same as a dense array."""
    return columns.toarray() if issparse(columns) else columns


class Span(NamedTuple):
    """Its orthonormal basis is ``columns @ rotation``, which is dear to form, and `others`."""

    columns: Columns
    rotation: Floats
    others: Floats

    @classmethod
    def of(cls, columns: Columns) -> "Span":
        """The span of columns that are no longer than one."""
        with blas_threads_for(min(columns.shape)):
            if columns.shape[1] > columns.shape[0]:
                columns = qr(dense(columns).T, mode="r")[0][: columns.shape[0]].T
            # Their products are far quicker than an SVD, but resolve only the long directions.
            squares, directions = np.linalg.eigh(dense(columns.T @ columns))
            largest = squares.max(initial=1)
            is_long = squares > _LONG**2 * largest
            rotation = directions[:, is_long] / np.sqrt(squares[is_long])
            long = cls(columns, rotation, np.empty((columns.shape[0], 0)))
            short = long.outside(long.outside(columns @ directions[:, ~is_long]))
            others, sizes, _ = np.linalg.svd(short, full_matrices=False)
        return long._replace(others=others[:, sizes > _RANK_CUTOFF * np.sqrt(largest)])

    @property
    def rank(self) -> int:
        """Its dimension."""
        return self.rotation.shape[1] + self.others.shape[1]

    @property
    def basis(self) -> Floats:
        """Orthonormal columns."""
        return np.hstack([self.columns @ self.rotation, self.others])

    def outside(self, vectors: Floats) -> Floats:
        """What is left of a vector, or of columns, once their part in the span is taken out."""
        within = self.rotation @ (self.rotation.T @ (self.columns.T @ vectors))
        return vectors - self.columns @ within - self.others @ (self.others.T @ vectors)
