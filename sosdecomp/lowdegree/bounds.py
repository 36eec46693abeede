"""The paper's upper bounds (19) and (23) on Corr², from its recurrence (22), class by class."""

import functools
import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import flint
import numpy as np

from sosdecomp.errors import InputError
from sosdecomp.lowdegree import hypergraphs
from sosdecomp.lowdegree.contractions import Contractions, live_blocks
from sosdecomp.lowdegree.covers import even_covers
from sosdecomp.lowdegree.hypergraphs import Integers, Masks
from sosdecomp.lowdegree.problem import Problem, degree_limit
from sosdecomp.lowdegree.weights import Number, Sums, WeightList, Weights, to_float, to_fraction


@dataclass(frozen=True, slots=True)
class Bounds:
    """Corr² ≤ b19 ≤ b23, for every convention of entries. Either may exceed 1."""

    b19: float | Fraction
    b23: float | Fraction


@dataclass(frozen=True, slots=True)
class CoverClass:
    """One isomorphism class of even covers S, with the paper's numbers for it."""

    example: tuple[tuple[int, ...], ...]  # the sets of one S, with coordinates counted from 0
    count: int  # how many S the class holds
    repeats: int  # rep(S), the ways to permute equal sets
    c: Fraction  # c_S of (26)
    v: Fraction  # v_S of (22)


def upper_bounds(
    n: Number, weights: WeightList, degree: int, k: int = 3, *, exact: bool = False
) -> Bounds:
    """Return the bounds (19) and (23), as floats or, with `exact`, Fractions. They need r ≥ D."""
    problem = _parse(n, weights, degree, k)
    sums, r = Sums(problem.weights, flint.fmpq), problem.weights.rank
    smallest = flint.fmpq(*problem.weights.smallest.as_integer_ratio())
    plain, ordered = ([flint.fmpq(0)] * (problem.degree + 1) for _ in range(2))
    for shape, _, v in _recurrence(problem):
        d, total = len(shape.example), shape.members(problem.n) * v**2
        plain[d] += total
        ordered[d] += total / shape.repeats
    b19 = sum(x * sums.distinct([-2] * d) / math.perm(r, d) ** 2 for d, x in enumerate(ordered))
    b23 = sum(x / (smallest ** (2 * d) * math.perm(r, d)) for d, x in enumerate(plain))
    values = [to_fraction(b19), to_fraction(b23)]
    return Bounds(*values) if exact else Bounds(*map(to_float, values))


def bounds_if_any(
    n: Number, weights: WeightList, degree: int, k: int = 3, *, exact: bool = False
) -> Bounds | None:
    """`upper_bounds`, or None if r < D or the degree is past the limit for entries="all"."""
    if degree > min(Weights.parse(weights).rank, degree_limit(k)):
        return None
    return upper_bounds(n, weights, degree, k, exact=exact)


def recurrence(n: Number, weights: WeightList, degree: int, k: int = 3) -> list[CoverClass]:
    """Solve the recurrence (22) for every class of even covers with at most `degree` sets."""
    problem = _parse(n, weights, degree, k)
    return [
        CoverClass(
            shape.example, shape.members(problem.n), shape.repeats, to_fraction(c), to_fraction(v)
        )
        for shape, c, v in _recurrence(problem)
    ]


class _Shape(NamedTuple):
    """What (22) needs of a class, apart from n and the weights."""

    example: tuple[tuple[int, ...], ...]
    vertices: int
    repeats: int
    symmetries: int
    signal: list[tuple[tuple[int, ...], int]]  # sizes of the dead blocks, and how often
    earlier: list[tuple[int, tuple[int, ...], int]]  # the class of S', the exponents, how often

    def members(self, n: int) -> int:
        return math.perm(n - 1, self.vertices) * self.repeats // self.symmetries


def _parse(n: Number, weights: WeightList, degree: int, k: int) -> Problem:
    problem = Problem.parse(n, weights, degree, k, "all")
    if (r := problem.weights.rank) < problem.degree:
        raise InputError(
            f"The paper's bounds need r >= degree, and here r={r} and degree={degree}. "
            f"Pass a degree of at most {r}, or call corr2, which takes any r."
        )
    return problem


def _recurrence(problem: Problem) -> list[tuple[_Shape, Any, Any]]:
    weights = problem.weights
    everyone, tail = (Sums(weights, flint.fmpq, first=first) for first in (True, False))
    moment = functools.cache(everyone.distinct)
    solved = []
    shares: list[Any] = []  # v_S / (r)_|S| for each class
    for shape in _shapes(problem.sizes, problem.degree, problem.slots):
        c = sum(count * tail.distinct(dead) for dead, count in shape.signal)
        v = c - sum(shares[j] * (moment(m) * count) for j, m, count in shape.earlier)
        shares.append(v / math.perm(weights.rank, len(shape.example)))
        solved.append((shape, c, v))
    return solved


@functools.lru_cache(maxsize=8)
def _shapes(sizes: tuple[int, ...], degree: int, slots: int) -> list[_Shape]:
    if degree == 0:
        return []
    contractions = Contractions(even_covers(sizes, degree, slots))
    class_of = _live_classes(contractions)
    shapes: list[_Shape] = []
    for d in range(1, degree + 1):
        graphs = contractions.forms[d][contractions.given[d]]
        if not len(graphs):
            continue
        level = _describe(graphs, d)
        live, own = live_blocks(graphs, d), np.arange(len(graphs))
        terms = []
        for blocks, forms, _ in contractions.partitions(d):
            alive = live[list(blocks)]
            lengths = np.array([block.bit_count() for block in blocks])[:, None]
            # A multiset of exponents is stored with one octal digit for each value.
            exponents = (8 ** (lengths - alive)).sum(axis=0)
            if len(blocks) < d:
                target = class_of[len(blocks)][forms]
                terms.append(np.column_stack([own, target, exponents])[target >= 0])
            dead = (8**lengths * ~alive).sum(axis=0)
            terms.append(np.column_stack([own, -np.ones_like(own), dead])[alive.sum(axis=0) == 1])
        distinct, places = hypergraphs.distinct_rows(np.vstack(terms))
        for (i, j, code), count in zip(
            distinct.tolist(), np.bincount(places).tolist(), strict=True
        ):
            if j < 0:
                level[i].signal.append((_multiset(code), count))
            else:
                level[i].earlier.append((j, _multiset(code), count))
        shapes += level
    return shapes


def _describe(graphs: Masks, d: int) -> list[_Shape]:
    vertices = hypergraphs.vertex_counts(graphs).tolist()
    symmetries = hypergraphs.twin_factors(graphs) * hypergraphs.automorphisms(graphs, d).sum(axis=1)
    shapes = []
    for masks, v, count in zip(graphs.tolist(), vertices, symmetries, strict=True):
        sets = sorted(tuple(i for i, mask in enumerate(masks) if mask >> e & 1) for e in range(d))
        repeats = math.prod(map(math.factorial, Counter(sets).values()))
        shapes.append(_Shape(tuple(sets), v, repeats, count, [], []))
    return shapes


def _live_classes(contractions: Contractions) -> dict[int, Integers]:
    """Give each contraction the class of its nonempty edges, or −1 if one is too large."""
    class_of: dict[int, Integers] = {}
    classes = 0
    for s, graphs in sorted(contractions.forms.items()):
        given = contractions.given[s]
        class_of[s] = np.full(len(graphs), -1)
        class_of[s][given] = classes + np.arange(len(given))
        classes += len(given)
        empty = hypergraphs.edge_members(graphs, s).max(axis=2) == 0
        if len(forms := np.flatnonzero(empty.any(axis=1))):
            # Adding an empty edge to any other deletes it.
            edge = empty[forms].argmax(axis=1)
            class_of[s][forms] = class_of[s - 1][
                contractions.merge(s, forms, edge, (edge + 1) % s)[0]
            ]
    return class_of


@functools.cache
def _multiset(code: int) -> tuple[int, ...]:
    return tuple(value for value in range(8) for _ in range(code >> 3 * value & 7))
