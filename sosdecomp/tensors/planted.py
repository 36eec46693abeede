"""Tensors with a known answer, and the score of an estimate against it."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from sosdecomp.errors import InputError, checked_integer, checked_number
from sosdecomp.resources import require_memory
from sosdecomp.tensors.arrays import (
    Array,
    Seed,
    column_vectors,
    generator,
    random_units,
    unit_columns,
)
from sosdecomp.tensors.symmetric import flattening_norm, from_components, symmetric_part


def planted_orthogonal(
    d: int,
    k: int | None = None,
    noise: float = 0.0,
    rng: Seed = 0,
    *,
    weights: ArrayLike | None = None,
    order: int = 3,
) -> tuple[Array, Array]:
    """Return (T, U) with T = Σᵢ wᵢ uᵢ^⊗order + E, for k random orthonormal columns (default d).

    E is a symmetric Gaussian tensor whose flattening norm is `noise`.
    """
    d = checked_integer("d", d)
    k = d if k is None else checked_integer("k", k)
    if k > d:
        raise InputError(
            f"k={k} vectors cannot be orthogonal in dimension {d}. "
            f"Lower k, or call planted_overcomplete({d}, {k})."
        )
    _require_room(d, k, order)
    rng = generator(rng)
    return _plant(random_orthonormal(d, k, rng), weights, order, noise, rng)


def planted_overcomplete(
    d: int,
    k: int,
    noise: float = 0.0,
    rng: Seed = 0,
    *,
    weights: ArrayLike | None = None,
    order: int = 3,
) -> tuple[Array, Array]:
    """As `planted_orthogonal`, for k independent uniform unit vectors; k may exceed d."""
    d, k = checked_integer("d", d), checked_integer("k", k)
    _require_room(d, k, order)
    rng = generator(rng)
    return _plant(random_units(rng, d, k), weights, order, noise, rng)


def random_orthonormal(d: int, k: int, rng: np.random.Generator) -> Array:
    """Return k orthonormal columns, uniformly distributed."""
    Q, R = np.linalg.qr(rng.standard_normal((d, k)))
    return Q * np.sign(np.diag(R))


def regular_simplex(d: int) -> Array:
    """Return d + 1 unit columns in ℝᵈ whose inner products all equal −1/d."""
    return unit_columns(scipy.linalg.helmert(checked_integer("d", d) + 1))


def symmetric_noise(d: int, norm: float = 1.0, rng: Seed = 0, *, order: int = 3) -> Array:
    """Return a symmetric Gaussian tensor with the given flattening norm."""
    d, norm = checked_integer("d", d), checked_number("noise", norm, zero_allowed=True)
    _require_room(d, 1, order)
    E = symmetric_part(generator(rng).standard_normal((d,) * order))
    E *= norm / flattening_norm(E)
    return E


def match(U: ArrayLike, V: ArrayLike) -> Array:
    """Return cos² between each column of U and its own column of V, paired for the best total.

    A column of U that is left without a partner scores 0.
    """
    truth, found = column_vectors(U, "U"), column_vectors(V, "V")
    if len(truth) != len(found):
        raise InputError(
            f"U has shape {truth.shape} and V has shape {found.shape}. "
            "Pass vectors of one dimension, as columns."
        )
    overlaps = np.minimum((unit_columns(truth).T @ unit_columns(found)) ** 2, 1.0)
    rows, columns = scipy.optimize.linear_sum_assignment(overlaps, maximize=True)
    scores = np.zeros(truth.shape[1])
    scores[rows] = overlaps[rows, columns]
    return scores


def _require_room(d: int, k: int, order: int) -> None:
    order = checked_integer("order", order, least=2)
    require_memory(
        8 * (4 * d**order + d * k),
        f"A tensor of order {order} in dimension {d}",
        "Lower the dimension or the order.",
    )


def _plant(
    U: Array, weights: ArrayLike | None, order: int, noise: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    T = from_components(U, weights, order)
    if checked_number("noise", noise, zero_allowed=True):
        T += symmetric_noise(len(U), noise, rng, order=order)
    return T, U
