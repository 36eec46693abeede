"""Closed forms of the lecture, and the norms of its two junk matrices."""

import math
from collections.abc import Callable

import numpy as np
import scipy

from sosdecomp.tensors.arrays import Array
from sosdecomp.tensors.symmetric import column_powers, symmetric_part


def lifted_square(d: int) -> float:
    """Return s, the squared length of L(x) on the sphere."""
    return 1 - 1 / d


def lifted_dimension(d: int) -> int:
    """Return D, the dimension of the traceless symmetric matrices."""
    return (d - 1) * (d + 2) // 2


def critical_rank(d: int) -> int:
    return round(d**1.5)


def edge(d: int, k: int) -> float:
    """Return the upper end of the lifted spectrum that Marchenko and Pastur's law predicts."""
    return lifted_square(d) * (1 + math.sqrt(k / lifted_dimension(d))) ** 2


def overlap_moment(d: int, power: int) -> float:
    """Return the mean of ⟨u,v⟩^power, an even power, for independent uniform unit vectors."""
    return math.prod((j + 1) / (d + j) for j in range(0, power, 2))


def fitted_exponent(dimensions: tuple[int, ...], values: list[float]) -> float:
    return float(np.polyfit(np.log(dimensions), np.log(values), 1)[0])


def cross_overlaps(U: Array) -> Array:
    """Return the Gram matrix with a zero diagonal."""
    G = U.T @ U
    np.fill_diagonal(G, 0)
    return G


def junk_norm(U: Array) -> float:
    """Return ‖J‖ without forming J."""
    d, G = len(U), cross_overlaps(U)
    return symmetric_norm(lambda V: U @ (G * (U.T @ V @ U)) @ U.T, (d, d)) if G.any() else 0.0


def cubic_junk_norm(U: Array) -> float:
    """Return ‖J₃‖ without forming J₃."""
    d, G, squares = len(U), cross_overlaps(U), column_powers(U, 2)

    def apply(W: Array) -> Array:
        coefficients = G * (U.T @ (symmetric_part(W).reshape(d, d * d) @ squares))
        return symmetric_part((squares @ (coefficients @ U.T)).reshape(d, d, d))

    return symmetric_norm(apply, (d, d, d)) if G.any() else 0.0


def symmetric_norm(apply: Callable[[Array], Array], shape: tuple[int, ...]) -> float:
    """Return the norm of a symmetric operator on arrays of this shape, by Lanczos iteration."""
    side = math.prod(shape)
    operator = scipy.sparse.linalg.LinearOperator(
        (side, side), lambda v: apply(v.reshape(shape)).ravel(), dtype=float
    )
    start = np.random.default_rng(0).standard_normal(side)
    # The eigenvalue's error is about the square of this residual.
    values = scipy.sparse.linalg.eigsh(operator, 1, v0=start, tol=1e-4, return_eigenvectors=False)
    return float(abs(values[0]))
