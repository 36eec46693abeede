"""Corr² from its definition, by least squares over every outcome. It is the check on `corr2`."""

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from sosdecomp.errors import TooLargeError
from sosdecomp.lowdegree.problem import Entries, entry_sizes
from sosdecomp.lowdegree.weights import WeightList, weight_array, weight_runs, whole
from sosdecomp.tensors.arrays import Array

Monomial = tuple[int, ...]  # a sorted multiset of sets of coordinates, each set as a bit mask

MOST_SIGNS = 20
_MOST_MONOMIALS = 10**6
_MOST_CELLS = 2**26


def brute_force_corr2(
    n: int, weights: WeightList, degree: int, k: int = 3, entries: Entries = "all"
) -> float:
    """Return Corr² by fitting a₁₁ over all outcomes of the signs; n·r is at most 20."""
    return float(best_fit(n, weights, degree, k, entries).mean())


def best_fit(
    n: int, weights: WeightList, degree: int, k: int = 3, entries: Entries = "all"
) -> Array:
    """Return the values of the best polynomial on the outcomes with a₁ = (1, ..., 1).

    Negating a coordinate of every component keeps the law, so these outcomes stand for all, and
    only monomials whose sets add up to {1} can help.
    """
    n, degree, sizes = whole("n", n), whole("degree", degree, least=0), entry_sizes(k, entries)
    runs = weight_runs(weights)
    if n * sum(count for _, count in runs) > MOST_SIGNS:
        raise TooLargeError(
            f"Brute force lists every outcome, so it needs n*r <= {MOST_SIGNS}. Call corr2 instead."
        )
    values = weight_array(runs)
    covers = list(literal_covers(visible_sets(n, sizes), degree))
    if (len(covers) + MOST_SIGNS) << n * (len(values) - 1) > _MOST_CELLS:
        raise TooLargeError(
            f"Brute force would fit {len(covers)} monomials to 2^{n * (len(values) - 1)} outcomes. "
            "Lower the degree, or call corr2."
        )
    table = monomial_table(outcomes(n, len(values)), values / np.abs(values).max(), covers)
    lengths = np.linalg.norm(table, axis=0)
    table = table[:, lengths > 0] / lengths[lengths > 0]
    return table @ np.linalg.lstsq(table, np.ones(len(table)), rcond=1e-11)[0]


def outcomes(n: int, r: int, *, first_fixed: bool = True) -> Array:
    """Return every (n, r) array of signs, stacked; by default those whose first column is 1."""
    free = n * (r - first_fixed)
    bits = np.arange(2**free)[:, None] >> np.arange(n * r)
    return (1.0 - 2 * (bits & 1)).reshape(-1, r, n)[:, ::-1].transpose(0, 2, 1)


def visible_sets(n: int, sizes: Sequence[int]) -> list[int]:
    """Return the sets of coordinates with these sizes, as increasing bit masks."""
    return [mask for mask in range(2**n) if mask.bit_count() in sizes]


def multisets(sets: Sequence[int], degree: int) -> Iterator[Monomial]:
    """Yield every monomial of at most this degree, the constant included."""
    if degree > 64 or math.comb(len(sets) + degree, degree) > _MOST_MONOMIALS:
        raise TooLargeError("Brute force would list too many monomials. Lower the degree or n.")
    for d in range(degree + 1):
        yield from itertools.combinations_with_replacement(sets, d)


def literal_covers(sets: Sequence[int], degree: int) -> Iterator[Monomial]:
    """Yield the monomials of at most this degree whose sets add up to the first coordinate."""
    allowed = set(sets)
    for start in multisets(sets, degree - 1) if degree else ():
        last = functools.reduce(operator.xor, start, 1)
        if last in allowed and last >= max(start, default=0):
            yield (*start, last)


def monomial_table(signs: Array, weights: Array, monomials: Sequence[Monomial]) -> Array:
    """Return the value of each monomial (a column) at each array of signs (a row)."""

    @functools.cache
    def entry(mask: int) -> Array:
        coordinates = [i for i in range(signs.shape[1]) if mask >> i & 1]
        return signs[:, coordinates].prod(axis=1) @ weights

    table = np.ones((len(monomials), len(signs)))
    for row, monomial in zip(table, monomials, strict=True):
        for mask in monomial:
            row *= entry(mask)
    return table.T
