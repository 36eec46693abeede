"""A tensor in the coordinates of the subspace that it lives in, where its norms are the same."""

import numpy as np

from sosdecomp.tensors.arrays import Array
from sosdecomp.tensors.symmetric import flattening_rank, symmetric_part

_SMALL_DIMENSION = 10  # up to here, proofs are cheap in the user's own coordinates


def spanning_basis(S: Array) -> Array:
    """Return orthonormal columns that span the fibres of S: the identity, unless few will do."""
    d = len(S)
    if d <= _SMALL_DIMENSION or (rank := flattening_rank(S)) == d:
        return np.eye(d)
    flat = S.reshape(d, -1)
    return np.linalg.eigh(flat @ flat.T)[1][:, -max(rank, 1) :].copy()


def transformed(T: Array, matrix: Array) -> Array:
    """Return the symmetric part of the tensor of y ↦ T(matrix·y)."""
    order = T.ndim
    if not np.array_equal(matrix, np.eye(len(T))):
        for _ in range(order):
            T = T.reshape(len(matrix), -1).T @ matrix
    return symmetric_part(T.reshape((matrix.shape[1],) * order))


def spectral_bound_from_core(T: Array, core: Array, basis: Array, core_bound: float) -> float:
    """Bound the spectral norm of any T, given that of a symmetric tensor on the basis."""
    outside = np.linalg.norm(T - transformed(core, basis.T))
    return float(core_bound * np.linalg.norm(basis, 2) ** T.ndim + outside)
