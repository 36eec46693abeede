"""The paper's definitions, summed term by term: slow, and independent of the code they check."""

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from sosdecomp.lowdegree.brute_force import Monomial, multisets, outcomes, visible_sets
from sosdecomp.lowdegree.networks import Network
from sosdecomp.tensors.arrays import Array

# Three weights that are unequal, with one negative, so that no term drops out by accident.
W = (Fraction(1), Fraction(3, 4), Fraction(-1, 2))


def is_even_cover(S: Monomial) -> bool:
    return functools.reduce(operator.xor, S, 0) == 1


def recurrence(
    n: int, weights: Sequence[Fraction], degree: int, coordinate: int = 0
) -> dict[Monomial, Fraction]:
    """Return v_S of (22) for every multiset S, at order 3, for one coordinate of a₁ as target."""
    r = len(weights)
    v: dict[Monomial, Fraction] = {}
    for S in multisets(visible_sets(n, (1, 2, 3)), degree):
        total = Fraction(0)
        for labelling in itertools.product(range(r), repeat=len(S)):
            columns = [0] * r
            for entry, j in zip(S, labelling, strict=True):
                columns[j] ^= entry
            live = [j for j in range(r) if columns[j]]
            smaller = tuple(sorted(columns[j] for j in live))
            factor = Fraction(live == [0] and columns[0] == 1 << coordinate)
            if len(smaller) < len(S) and v.get(smaller):
                factor -= v[smaller] / math.prod(weights[j] for j in live) / math.perm(r, len(live))
            if factor:
                total += factor * math.prod(weights[j] for j in labelling)
        v[S] = total
    return v


def bounds(
    v: dict[Monomial, Fraction], weights: Sequence[Fraction], *, repeats: bool = True
) -> tuple[Fraction, Fraction]:
    """Return the sums (19) and (23); without `repeats`, rep(S) is taken as 1."""
    b19 = b23 = Fraction(0)
    for S, value in v.items():
        d, arrangements = len(S), math.perm(len(weights), len(S))
        rep = math.prod(map(math.factorial, Counter(S).values())) if repeats else 1
        inverse = sum(Fraction(math.prod(c)) ** -2 for c in itertools.permutations(weights, d))
        b19 += value**2 * inverse / (arrangements**2 * rep)
        b23 += value**2 / (min(map(abs, weights)) ** (2 * d) * arrangements)
    return b19, b23


def all_tensors(n: int, weights: Sequence[Fraction]) -> Array:
    """Stack the tensors of order 3 for every outcome in which a₁ = (1, ..., 1)."""
    A = outcomes(n, len(weights))
    return np.einsum("saj,sbj,scj->sabc", A * np.array(weights, dtype=float), A, A)


def network_mean(T: Array, network: Network, leg: int | None = None) -> Array:
    """Average a network over all distinct labels, for a tensor or a stack; `leg` is label 0."""
    others = [i for i in range(T.shape[-1]) if i != leg]
    choices = itertools.permutations(others, max(map(max, network)))
    labels = np.array([(leg or 0, *choice) for choice in choices]).T
    return np.mean(
        math.prod(T[..., labels[a], labels[b], labels[c]] for a, b, c in network), axis=-1
    )
