"""The low-rank form of the nuclear-norm relaxation: a fit that pays for its weights."""

import numpy as np

from sosdecomp.resources import Deadline
from sosdecomp.search.least_squares import merged, power
from sosdecomp.search.minimize import minimize
from sosdecomp.search.packed import PackedTensor
from sosdecomp.tensors.arrays import Array, unit_columns

_DEAD = 2e-3  # of a typical weight


class PenalisedFit:
    """Minimises ½‖T − Σ ±aⱼ^⊗m‖² + μ Σ |wⱼ|^q, where |wⱼ| = ‖aⱼ‖^m, in float32.

    q = 1 is the nuclear norm, a smaller q empties spare atoms, and a larger one evens the weights.
    μ is measured in `unit`, the size of a typical weight.
    """

    def __init__(self, T: PackedTensor, unit: float, deadline: Deadline) -> None:
        self._T, self._unit, self._deadline = T.single(unit), unit, deadline
        # The trace of a cubic is only d numbers, yet sets the stiffest directions. It counts a tenth.
        self._discount = 2.7 / (T.dimension + 2) if T.order == 3 and T.dimension > 3 else 0.0
        self._trace = self._T.cubic_trace() if self._discount else np.zeros(T.dimension)

    def with_fresh(
        self, weights: Array, components: Array, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Add `count` small random atoms."""
        m, d = self._T.order, self._T.dimension
        fresh = unit_columns(rng.standard_normal((d, count)))
        signs = np.ones(count)
        for _ in range(m - 3):  # beyond order 3, the pull on a random atom is too faint to follow
            pulls = self._T.contract(fresh)
            pulls -= (components * weights / self._unit) @ power(components.T @ fresh, m - 1)
            signs = np.where(np.einsum("ik,ik->k", fresh, pulls) < 0, -1.0, 1.0)
            fresh = unit_columns(fresh + signs * unit_columns(pulls))
        return np.append(weights, signs * self._unit / 8), np.hstack([components, fresh])

    def descend(
        self, weights: Array, components: Array, mu: float, q: float, steps: int
    ) -> tuple[Array, Array]:
        """Return the weights and the unit columns of the atoms that survive."""
        T, m, discount = self._T, self._T.order, self._discount
        signs = np.sign(weights).astype(np.float32)
        A = (components * np.abs(weights / self._unit) ** (1 / m)).astype(np.float32)

        def loss(A: Array) -> tuple[float, Array]:
            signed = A * signs
            G = A.T @ A.copy()  # the copy avoids BLAS's symmetric product, which is slower here
            squares = G.diagonal() + 1e-12
            pulls, model = T.contract(A), signed @ power(G, m - 1)
            if discount:
                trace = signed @ squares
                pulls -= _trace_pulls(discount * self._trace, A, squares)
                model -= _trace_pulls(discount * trace, A, squares)
            slopes = mu * squares ** (q * m / 2 - 1)
            value = np.vdot(signed, 0.5 * model - pulls) + slopes @ squares
            return value, (model - pulls) * (m * signs) + A * (q * m * slopes)

        if A.size:
            A = minimize(loss, A, steps=steps, tolerance=3e-4, stop=self._out_of_time)
        sizes = np.linalg.norm(A, axis=0).astype(float) ** m
        alive = sizes > _DEAD
        weights, U = (signs * sizes * self._unit)[alive], unit_columns(A[:, alive].astype(float))
        return merged(weights, U, m, 0.97 if q < 1 else 0.995)

    def _out_of_time(self, _: float) -> bool:
        return self._deadline.expired


def highest_peak(T: PackedTensor, rng: np.random.Generator) -> float:
    """Estimate the largest |T(u)| on the sphere from below, by a few damped power steps."""
    points = unit_columns(rng.standard_normal((T.dimension, 12)))
    for _ in range(12):
        pulls = T.contract(points)
        heights = np.einsum("ik,ik->k", points, pulls)
        points = unit_columns(unit_columns(pulls) + np.copysign(0.3, heights) * points)
    return float(np.abs(heights).max())


def _trace_pulls(v: Array, A: Array, squares: Array) -> Array:
    """Return sym(I ⊗ v)(I, a, a) for each column a."""
    return (v / 3)[:, None] * squares + A * (2 / 3 * v @ A)
