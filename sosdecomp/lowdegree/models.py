"""The paper's random tensors, the reduction between its two problems, and the parity shortcut."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from sosdecomp.errors import InputError, TooLargeError, checked_number
from sosdecomp.lowdegree.problem import checked_order
from sosdecomp.lowdegree.weights import (
    Number,
    WeightList,
    rational,
    to_float,
    weight_array,
    weight_runs,
    whole,
)
from sosdecomp.resources import require_memory
from sosdecomp.tensors.arrays import Array, Seed, frozen, generator, real_array
from sosdecomp.tensors.symmetric import as_tensor, from_components

_MOST_AXES = 32
_ENTRIES_AT_ONCE = 2**22


@dataclass(frozen=True, slots=True, eq=False)
class Instance:
    """A tensor Σⱼ weights[j] aⱼ^⊗k, with its sign vectors aⱼ as the columns of `components`."""

    tensor: Array
    components: Array
    weights: Array


def random_instance(
    n: int, weights: WeightList, k: int = 3, *, noise: float = 0.0, rng: Seed = 0
) -> Instance:
    """Draw uniform sign vectors, one for each weight, and return their tensor of order k.

    `noise` is the standard deviation of a Gaussian added to each distinct entry.
    """
    n, k = _checked_shape(n, k)
    noise, rng = checked_number("noise", noise, zero_allowed=True), generator(rng)
    values = weight_array(weights, bytes_each=16 * n + 8)
    A = rng.choice([-1.0, 1.0], size=(n, len(values)))
    T = noise * _gaussian_tensor(n, k, rng) if noise else np.zeros((n,) * k)
    step = max(_ENTRIES_AT_ONCE // n ** (k - k // 2), n)
    for start in range(0, len(values), step):
        T += from_components(A[:, start : start + step], values[start : start + step], k)
    return Instance(frozen(T), frozen(A), frozen(values))


def largest_component(
    n: int, r: int, delta: Number, k: int = 3, *, noise: float = 0.0, rng: Seed = 0
) -> Instance:
    """Draw Problem 1.1, with weights (1 + δ, 1, ..., 1). Its task is to find component 1."""
    weights = [1 + checked_delta(delta), (1, whole("r", r) - 1)]
    return random_instance(n, weights, k, noise=noise, rng=rng)


def semirandom(
    n: int,
    r: int,
    delta: Number,
    k: int = 3,
    *,
    weights: WeightList | None = None,
    noise: float = 0.0,
    rng: Seed = 0,
) -> Instance:
    """Draw Problem 1.2, whose task is to find every weight and component.

    The r weights may be any in [1, 1 + δ]; if none are given they are drawn uniformly.
    """
    (n, k), r, rng = _checked_shape(n, k), whole("r", r), generator(rng)
    top = float(weight_array([1 + checked_delta(delta)])[0])
    values = weight_array([(1, r)] if weights is None else weights, bytes_each=16 * n + 200)
    if weights is None:
        values = rng.uniform(1, top, r)
    if len(values) != r or values.min() < 1 or values.max() > top * (1 + 1e-15):
        raise InputError(
            f"There are {len(values)} weights, from {values.min():g} to {values.max():g}. "
            f"Pass r={r} of them, between 1 and 1 + delta = {top:g}."
        )
    return random_instance(n, values, k, noise=noise, rng=rng)


def largest_by_reduction(
    T: ArrayLike, solver: Callable[[Array], Iterable[tuple[float, ArrayLike]]]
) -> Array:
    """Solve Problem 1.1 with a solver for Problem 1.2, which returns (weight, vector) pairs."""
    pairs = list(solver(as_tensor(T)))
    if not pairs:
        raise InputError("The solver returned nothing. It must return (weight, vector) pairs.")
    return real_array(max(pairs, key=lambda pair: pair[0])[1], "The solver's vector")


def noiseless_shortcut(T: ArrayLike, r: int, delta: Number) -> Array:
    """Read the first component of Problem 1.1 off n entries of T, modulo 2 (Remark 1.3).

    This works at every rank, and only without noise. An even order hides the overall sign, so
    there the first coordinate is returned as +1.
    """
    tensor, r, shift = as_tensor(T), whole("r", r), checked_delta(delta)
    if shift.denominator == 1:
        raise InputError(
            f"delta={delta} is an integer, so both signs of the component leave the same "
            "remainder modulo 2. The shortcut needs a delta that is not an integer."
        )
    if tensor.ndim % 2:
        entries = tensor[(np.arange(len(tensor)),) * tensor.ndim]
    else:
        entries = tensor.reshape(len(tensor), -1)[:, 0]
    return nearest_signs(entries - (r - 1) % 2, 1 + shift, period=2)


def nearest_signs(values: Array, weight: Fraction, period: int) -> Array:
    """Return the signs s for which s·weight is nearer to each value, on a circle of this length."""
    plus, minus = (
        np.abs((values - float(sign * weight % period) + period / 2) % period - period / 2)
        for sign in (1, -1)
    )
    return np.where(plus <= minus, 1.0, -1.0)


def null_tensor(n: int, weights: WeightList, k: int = 3, *, rng: Seed = 0) -> Array:
    """Draw the null of the detection test: distinct entries are independent N(0, Σⱼ λⱼ²)."""
    n, k = _checked_shape(n, k)
    variance = sum(count * value**2 for value, count in weight_runs(weights))
    return math.sqrt(to_float(Fraction(variance))) * _gaussian_tensor(n, k, generator(rng))


def _gaussian_tensor(n: int, k: int, rng: np.random.Generator) -> Array:
    indices = np.indices((n,) * k, dtype=np.min_scalar_type(n))
    indices.sort(axis=0)
    return rng.standard_normal((n,) * k)[tuple(indices)]


def _checked_shape(n: int, k: int) -> tuple[int, int]:
    n, k = whole("n", n), checked_order(k)
    if k > _MOST_AXES:
        raise TooLargeError(
            f"k={k} is past the limit for a dense tensor. Pass at most {_MOST_AXES}."
        )
    require_memory(
        (32 + 2 * k) * n**k,
        f"A tensor of order {k} in dimension {n}",
        "Lower n; corr2 takes any n, since it draws no tensor.",
    )
    return n, k


def checked_delta(delta: Number) -> Fraction:
    if (shift := rational("delta", delta)) <= 0:
        raise InputError(f"delta={delta} leaves no largest weight. Pass a number above 0.")
    return shift
