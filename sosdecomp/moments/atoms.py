"""Weighted points, and how to read them from a flat moment matrix."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy

from sosdecomp.moments import monomials as mono
from sosdecomp.moments import sphere_basis
from sosdecomp.tensors.arrays import Array, frozen, unit_columns

_RANK_TOLERANCE = 1e-5
_MATCH_TOLERANCE = 1e-4


class Atoms(NamedTuple):
    """A law with weights[j] on the column points[:, j]."""

    points: Array
    weights: Array


def extract_atoms(
    d: int, degree: int, moments: Array, matched_degree: int, rng: np.random.Generator
) -> Atoms | None:
    """Return a law whose moments agree up to `matched_degree`, or None.

    For a law on few points, multiplication by a polynomial is an operator on the range of the
    moment matrix, and the joint eigenvalues of such operators give the points.
    """
    target = sphere_basis.lowering(d, matched_degree, degree) @ moments
    for half, step in itertools.product(reversed(range(degree // 2)), (1, 2)):
        lowered = sphere_basis.lowering(d, 2 * half + step, degree) @ moments
        points = _joint_eigenvalues(d, half, step, lowered, rng)
        if not points.size:
            continue
        weights, error = scipy.optimize.nnls(sphere_basis.values(points, matched_degree), target)
        if error <= _MATCH_TOLERANCE and (used := weights > _RANK_TOLERANCE / 10).any():
            return Atoms(frozen(points[:, used]), frozen(weights[used] / weights[used].sum()))
    return None


def _joint_eigenvalues(
    d: int, half: int, step: int, moments: Array, rng: np.random.Generator
) -> Array:
    """Multiply by each x_i (step 1), or by each x_i·x_j (step 2), which finds the pairs ±a."""
    shifted = sphere_basis.product_map(d, 2 * half, step) @ moments
    shifted = shifted.reshape(-1, sphere_basis.size(d, step))
    side = sphere_basis.size(d, half) if step == 1 else mono.count(d, half)

    def localized(factor: Array) -> Array:
        return sphere_basis.moment_matrix(d, 2 * half, shifted @ factor)[:side, :side]

    masses, directions = np.linalg.eigh(localized(sphere_basis.one(d, step)))
    whiten = directions[:, masses > _RANK_TOLERANCE] / np.sqrt(masses[masses > _RANK_TOLERANCE])
    factors = np.eye(mono.count(d, step), shifted.shape[1])
    operators = np.array([whiten.T @ localized(factor) @ whiten for factor in factors])
    joint = np.linalg.eigh(np.tensordot(rng.standard_normal(len(factors)), operators, 1))[1]
    values = ((operators @ joint) * joint).sum(axis=1)
    if step == 1 or not values.size:
        return unit_columns(values)
    axes = np.linalg.eigh([mono.to_tensor(d, 2, column) for column in values.T])[1][:, :, -1].T
    return np.hstack([axes, -axes])
