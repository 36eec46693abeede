"""Weighted points, and how to read them from a flat moment matrix."""

from typing import NamedTuple

import numpy as np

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

    For a law on few points, multiplication by x_i is an operator on the range of the moment
    matrix, and the points are the joint eigenvalues of those d operators.
    """
    target = sphere_basis.lowering(d, matched_degree, degree) @ moments
    for half in reversed(range(degree // 2)):
        lowered = sphere_basis.lowering(d, 2 * half + 1, degree) @ moments
        shifted = (sphere_basis.product_map(d, 2 * half, 1) @ lowered).reshape(-1, d + 1)
        *times_x, plain = (sphere_basis.moment_matrix(d, 2 * half, y) for y in shifted.T)
        masses, directions = np.linalg.eigh(plain)
        kept = masses > _RANK_TOLERANCE
        if not kept.any():
            continue
        whiten = directions[:, kept] / np.sqrt(masses[kept])
        operators = whiten.T @ np.array(times_x) @ whiten
        joint = np.linalg.eigh(np.tensordot(rng.standard_normal(d), operators, 1))[1]
        points = unit_columns(((operators @ joint) * joint).sum(axis=1))
        design = sphere_basis.values(points, matched_degree)
        weights = np.maximum(np.linalg.lstsq(design, target)[0], 0)
        if np.linalg.norm(design @ weights - target) <= _MATCH_TOLERANCE:
            used = weights > 0
            return Atoms(frozen(points[:, used]), frozen(weights[used] / weights.sum()))
    return None
