"""Corr² and MMSE of the best polynomial of a given degree, exactly by symmetry."""

import dataclasses
import functools
import logging
from fractions import Fraction
from typing import Any

from sosdecomp.errors import TooLargeError
from sosdecomp.lowdegree.contractions import Contractions
from sosdecomp.lowdegree.covers import even_covers
from sosdecomp.lowdegree.dense import solve_exactly, solve_in_balls
from sosdecomp.lowdegree.features import Expansion, expand
from sosdecomp.lowdegree.graded import separate
from sosdecomp.lowdegree.gram import exact_gram, independent_classes, noise_root
from sosdecomp.lowdegree.inverse_form import inverse_form
from sosdecomp.lowdegree.problem import Entries, Problem
from sosdecomp.lowdegree.weights import Number, WeightList
from sosdecomp.resources import require_memory

MOST_DENSE_CLASSES = 900

# Slack, a factor on the bits, and multiplications for each entry of L. The first usually succeeds.
_ATTEMPTS = ((4, 1, 8), (24, 2, 500))
_MOST_MULTIPLICATIONS = 3 * 10**7

logger = logging.getLogger(__name__)


def corr2(
    n: Number,
    weights: WeightList,
    degree: int,
    k: int = 3,
    entries: Entries = "all",
    *,
    exact: bool = False,
) -> Any:
    """Return the best squared correlation of a polynomial in the tensor's entries with a₁₁.

    The tensor is Σⱼ λⱼ aⱼ^⊗k for independent uniform sign vectors aⱼ of length n, and a₁₁ is the
    first coordinate of the first one. A weight λⱼ is a number or a (number, count) pair.
    `entries` is "all", "top", "upper", "tensor" or a set of sizes. The result is a float with at
    least 12 correct digits or, with `exact`, a Fraction.
    """
    problem = Problem.parse(n, weights, degree, k, entries)
    if exact:
        return _solve(problem, exact=True)
    expansion = expansion_of(problem)
    # Few components in a large dimension are the costly case, and there a lower degree often
    # settles every digit, since Corr² cannot fall as the degree grows.
    few = problem.weights.rank < problem.n
    if (
        few
        and expansion
        and expansion.classes > MOST_DENSE_CLASSES
        and _one_degree_lower(problem) == 1
    ):
        return 1.0
    return float(_solve(problem, exact=False))


def mmse(
    n: Number,
    weights: WeightList,
    degree: int,
    k: int = 3,
    entries: Entries = "all",
    *,
    exact: bool = False,
) -> Any:
    """Return the least mean squared error for a₁₁, which is 1 − `corr2`.

    A tiny error keeps all its digits, which subtracting the float `corr2` from 1 would lose.
    """
    value = 1 - _solve(Problem.parse(n, weights, degree, k, entries), exact=exact)
    return value if exact else float(value)


def expansion_of(problem: Problem) -> Expansion | None:
    """Expand all classes of even covers, or return None if there are none."""
    return _expansion(problem.sizes, problem.degree, problem.slots)


@functools.lru_cache(maxsize=32)
def _expansion(sizes: tuple[int, ...], degree: int, slots: int) -> Expansion | None:
    covers = even_covers(sizes, degree, slots)
    return expand(Contractions(covers)) if any(map(len, covers.values())) else None


@functools.lru_cache(maxsize=256)
def _solve(problem: Problem, *, exact: bool) -> Fraction:
    expansion = expansion_of(problem)
    if expansion is None:
        return Fraction(0)
    if exact and expansion.classes > MOST_DENSE_CLASSES:
        raise TooLargeError(
            f"degree={problem.degree} has {expansion.classes} classes of monomials, and a rational "
            f"result is limited to {MOST_DENSE_CLASSES}. Lower the degree, or ask for a float."
        )
    logger.info("Degree %d: solving for %d classes", problem.degree, expansion.classes)
    basis = independent_classes(expansion, problem.weights)
    if basis is None:
        return Fraction(1)
    if exact:
        return solve_exactly(*exact_gram(expansion, problem.n, problem.weights), basis)
    q = _signal_to_noise(problem, expansion, basis)
    return q / (1 + q)


def _signal_to_noise(problem: Problem, expansion: Expansion, basis: list[int]) -> Fraction:
    """Return q = cᵀ(G − ccᵀ)⁻¹c, which gives Corr² and MMSE = 1/(1 + q) with no cancellation."""
    n, weights, degree = problem.n, problem.weights, problem.degree
    spread = problem.slots * n.bit_length() + degree * weights.rank.bit_length()
    bits, entries = 192 + spread // 2 + degree * weights.height, expansion.matrix.nnz
    for slack, growth, passes in _ATTEMPTS:
        require_memory(
            entries * 3 * (150 + growth * bits // 4),
            f"Degree {degree} with numbers this long",
            "Lower the degree, or pass n and weights with fewer digits.",
        )
        every = noise_root(expansion, n, weights, growth * bits)
        columns = [every[j] for j in basis]
        separate(columns, slack, min(passes * entries, _MOST_MULTIPLICATIONS))
        if (q := inverse_form(columns)) is not None:
            return q
        logger.info("Degree %d is badly conditioned here: trying a slower method", degree)
    if expansion.classes <= MOST_DENSE_CLASSES:
        G, c = exact_gram(expansion, n, weights)
        return solve_in_balls(G - c * c.transpose(), c, basis, bits)
    raise TooLargeError(
        f"Corr^2 at degree {degree} is too badly conditioned to compute for this n and these "
        f"weights. It is at least {_one_degree_lower(problem):.12g}, its value at degree "
        f"{degree - 1}. Lower the degree or n."
    )


def _one_degree_lower(problem: Problem) -> float:
    return float(_solve(dataclasses.replace(problem, degree=problem.degree - 1), exact=False))
