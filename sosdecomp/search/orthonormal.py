"""The orthonormal set with the largest Σᵢ |T(uᵢ)|, by polar iteration."""

import logging
from collections.abc import Callable

import numpy as np
import scipy

from sosdecomp.resources import Deadline
from sosdecomp.tensors.arrays import Array
from sosdecomp.tensors.planted import random_orthonormal
from sosdecomp.tensors.symmetric import contract_all_but_one, evaluate

logger = logging.getLogger(__name__)

_STEPS_BEFORE_SHIFT = 20
_STEPS_ON_A_FULL_BASIS = 30


def best_orthonormal_set(
    T: Array,
    k: int,
    rng: np.random.Generator,
    starts: int = 1,
    start: Array | None = None,
    *,
    steps: int = 200,
    tolerance: float = 1e-9,
    deadline: Deadline | None = None,
) -> Array:
    """Return the best of several local maxima. At odd order every T(uᵢ) is ≥ 0."""
    d, deadline = len(T), deadline or Deadline()
    found: list[Array] = []
    for attempt in range(starts):
        U = start if start is not None and attempt == 0 else random_orthonormal(d, d, rng)
        if U.shape[1] > k:
            # Spare columns keep a weak component from holding a place that a strong one needs.
            U = _iterate(T, U, _STEPS_ON_A_FULL_BASIS, 1e-3, deadline)
            U = U[:, np.argsort(-np.abs(evaluate(T, U)))[:k]]
        found.append(_iterate(T, U, steps, tolerance, deadline))
        if deadline.expired:
            break
    return found[0] if starts == 1 else max(found, key=lambda U: np.abs(evaluate(T, U)).sum())


def polar_factor(A: Array) -> Array:
    left, _, right = np.linalg.svd(A, full_matrices=False)
    return left @ right


def _iterate(T: Array, U: Array, steps: int, tolerance: float, deadline: Deadline) -> Array:
    for step in range(steps):
        G = contract_all_but_one(T, U)
        values = np.einsum("ij,ij->j", G, U)
        signs = np.where(values < 0, -1.0, 1.0)
        U, G = (U * signs, G) if T.ndim % 2 else (U, G * signs)
        size = np.abs(values).mean()
        # U is stationary where G = U·S for a symmetric S.
        error = np.linalg.norm(G - U @ (G.T @ U))
        if error <= tolerance * size or deadline.expired or step == steps - 1:
            break
        U = polar_factor(G + 0.1 * size * U if step >= _STEPS_BEFORE_SHIFT else G)
    return U
