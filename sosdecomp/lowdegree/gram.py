"""The Gram matrix G = LᵀΓL at a given n and given weights, exactly or as a square root."""

import decimal
import functools
import itertools
import math
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from typing import Any

import flint
import numpy as np

from sosdecomp.lowdegree.features import Block, Expansion, Orbit
from sosdecomp.lowdegree.graded import Column
from sosdecomp.lowdegree.weights import Sums, Weights

_PRIME = 3141592653589793239


def exact_gram(expansion: Expansion, n: int, weights: Weights) -> tuple[Any, Any]:
    """Return G and the column c = (E[F_H a₁₁]) as matrices of rationals."""
    sums = Sums(weights, flint.fmpq)
    moments = functools.cache(lambda orbits: flint.fmpq_mat(_moments(orbits, sums)))
    L, weighted = expansion.matrix.toarray(), []
    for start, block in expansion.starts():
        rows = L[start : start + len(block.orbits)]
        scale = flint.fmpq(block.symmetries, math.perm(n - 1, block.vertices))
        weighted += (moments(block.orbits) * scale * flint.fmpz_mat(rows.tolist())).tolist()
    G = flint.fmpz_mat(L.T.tolist()) * flint.fmpq_mat(weighted)
    return G, flint.fmpq_mat(expansion.targets[:, None].tolist())


def independent_classes(expansion: Expansion, weights: Weights) -> list[int] | None:
    """Return classes that form a basis, or None if a₁₁ itself is a combination of classes.

    With r ≥ max(D, 2) each class has a feature of its own, and nothing needs to be computed.
    Otherwise ranks are taken modulo a prime of 62 bits.
    """
    classes = expansion.classes
    if weights.rank >= max(expansion.degree, 2):
        return list(range(classes))
    everyone, tail = (Sums(weights, flint.fmpq, first=first) for first in (True, False))

    @functools.cache
    def spanning(orbits: tuple[Orbit, ...], holds_target: bool) -> list[list[int]]:
        moments = flint.fmpq_mat(_moments(orbits, tail if holds_target else everyone))
        echelon, rank = moments.rref()
        return [list(map(int, row)) for row in echelon.numer_denom()[0].tolist()[:rank]]

    rows = [
        (start, row)
        for start, block in expansion.starts()
        for row in spanning(block.orbits, block.holds_target)
    ]
    # The last row is c. The last column, which marks that row, is in the span of the others
    # just when some combination of classes has a correlation and no noise.
    matrix = flint.nmod_mat(len(rows) + 1, classes + 1, _PRIME)
    rows.append((0, [1] * len(expansion.blocks[0].orbits)))
    for j, column in enumerate(_product(rows, expansion)):
        for i, value in column.items():
            matrix[i, j] = value
    matrix[len(rows) - 1, classes] = 1
    *basis, last = _pivots(matrix)
    return basis if last == classes else None


def _pivots(matrix: Any) -> list[int]:
    """Return the first columns that span a matrix over a field, which is overwritten."""
    _, rank = matrix.rref(inplace=True)
    pivots: list[int] = []
    for j in range(matrix.ncols()):
        if len(pivots) < rank and matrix[len(pivots), j] != 0:
            pivots.append(j)
    return pivots


def noise_root(expansion: Expansion, n: int, weights: Weights, bits: int) -> list[Column]:
    """Return the columns of R, with their entries of c, in units of 2^-bits.

    RᵀR = G − ccᵀ is the covariance of the part of the basis that is orthogonal to a₁₁.
    """
    largest = weights.rank * math.ceil(max([Fraction(1), *weights.magnitudes])) ** 2
    # A Cholesky factor keeps half the digits of its matrix, whose entries reach largest^degree.
    digits = 30 + math.ceil(2 * bits * math.log10(2) + expansion.degree * math.log10(largest))
    context = decimal.Context(digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
    with decimal.localcontext(context):
        everyone, tail = (Sums(weights, context.divide, first=first) for first in (True, False))
        unit = Decimal(2) ** -bits

        @functools.cache
        def root(orbits: tuple[Orbit, ...], holds_target: bool) -> list[list[Decimal]]:
            return _square_root(_moments(orbits, tail if holds_target else everyone), unit**2)

        @functools.cache
        def scale_of(symmetries: int, vertices: int) -> Decimal:
            return (Decimal(symmetries) / math.perm(n - 1, vertices)).sqrt() / unit

        @functools.cache
        def scaled_root(block: Block) -> list[list[int]]:
            scale = scale_of(block.symmetries, block.vertices)
            return [[int(scale * x) for x in row] for row in root(block.orbits, block.holds_target)]

        rows = [(start, row) for start, block in expansion.starts() for row in scaled_root(block)]
    # A dropped pivot is below one unit before its scale, which is at most √|Aut(K)| < 2^7.
    errors = abs(expansion.matrix).sum(axis=0) << 8
    return [
        Column(entries, target << bits, error)
        for entries, target, error in zip(
            _product(rows, expansion), expansion.targets.tolist(), errors.tolist(), strict=True
        )
    ]


def _product(rows: list[tuple[int, list[int]]], expansion: Expansion) -> list[dict[int, int]]:
    """Multiply L on the left by rows, each given from its first feature; return the columns."""
    L = expansion.matrix
    cells = [
        (i, start + j, x) for i, (start, row) in enumerate(rows) for j, x in enumerate(row) if x
    ]
    row_of, feature_of, value_of = np.array(cells, dtype=object).reshape(-1, 3).T
    terms = L[feature_of.astype(int)].tocsc()
    terms.sort_indices()
    term_rows = row_of.astype(int)[terms.indices]
    term_columns = np.repeat(np.arange(L.shape[1]), np.diff(terms.indptr))
    firsts = np.flatnonzero(np.diff(term_columns * len(rows) + term_rows, prepend=-1))
    values = np.add.reduceat(value_of[terms.indices] * terms.data, firsts).tolist()
    places = term_rows[firsts].tolist()
    limits = itertools.pairwise(np.searchsorted(firsts, terms.indptr).tolist())
    return [dict(zip(places[a:b], values[a:b], strict=True)) for a, b in limits]


def _moments(orbits: tuple[Orbit, ...], sums: Sums) -> list[list[Any]]:
    """Return one block of Γ without its factor: M(m + m'), averaged over the orbit of m'."""
    return [
        [
            sum(
                count * sums.distinct(exponents) for exponents, count in _pairings(first[0], second)
            )
            / len(second)
            for second in orbits
        ]
        for first in orbits
    ]


@functools.cache
def _pairings(m: tuple[int, ...], orbit: Orbit) -> list[tuple[tuple[int, ...], int]]:
    return list(Counter(tuple(sorted(map(int.__add__, m, other))) for other in orbit).items())


def _square_root(matrix: list[list[Decimal]], floor: Decimal) -> list[list[Decimal]]:
    """Return the rows of a Cholesky factor with the largest pivot first, as many as the rank."""
    rest, rows = np.array(matrix, dtype=object), []
    while rest[pivot := rest.diagonal().argmax(), pivot] > floor:
        row = rest[pivot] / rest[pivot, pivot].sqrt()
        rows.append(row.tolist())
        rest -= np.outer(row, row)
        rest[pivot] = rest[:, pivot] = Decimal(0)
    return rows
