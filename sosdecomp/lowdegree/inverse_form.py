"""The value of cᵀ(RᵀR)⁻¹c from a float factor, accepted only on a residual taken in integers."""

import itertools
from fractions import Fraction

import numpy as np
import scipy

from sosdecomp.lowdegree.graded import GOOD_BITS, Column
from sosdecomp.lowdegree.hypergraphs import Integers
from sosdecomp.resources import blas_threads_for
from sosdecomp.tensors.arrays import Array

_MOST_STEPS = 12
_TOLERANCE = 1e-14
_CHOLESKY_CONDITION, _QR_CONDITION = 1e13, 1e27  # of RᵀR; past these a factor may mislead


def inverse_form(columns: list[Column]) -> Fraction | None:
    """Return cᵀ(RᵀR)⁻¹c to about 14 digits, or None if the columns do not allow that."""
    shifts = [column.size().bit_length() - GOOD_BITS for column in columns]
    scaled = list(zip(columns, shifts, strict=True))
    unit = max(column.target.bit_length() - shift for column, shift in scaled) - GOOD_BITS
    if any(column.error.bit_length() > shift + min(unit, 0) for column, shift in scaled):
        return None
    c = np.array([column.target >> shift + unit for column, shift in scaled], dtype=object)
    values = [value >> shift for column, shift in scaled for value in column.entries.values()]
    rows = np.fromiter(itertools.chain.from_iterable(x.entries for x in columns), dtype=int)
    lengths = [len(column.entries) for column in columns]
    R = _IntegerMatrix(np.array(values, dtype=object), rows, lengths)
    with blas_threads_for(len(c) ** 3 / 10):
        factor = _triangular_factor(R.rounded())
        value = None if factor is None else _refine(R, c, factor)
    return None if value is None else value * Fraction(4) ** unit


class _IntegerMatrix:
    """A sparse matrix, given column by column, in units of 2^-GOOD_BITS."""

    def __init__(self, values: Integers, rows: Integers, lengths: list[int]) -> None:
        self._values, self._rows, self._lengths = values, rows, lengths
        self._starts = np.cumsum([0, *lengths])

    def rounded(self) -> "scipy.sparse.csr_array":
        floats = np.ldexp(self._values.astype(float), -GOOD_BITS)
        floats[np.abs(floats) < 1e-20] = 0
        matrix = scipy.sparse.csc_array((floats, self._rows, self._starts)).tocsr()
        matrix.eliminate_zeros()
        return matrix

    def gram_times(self, x: Integers) -> Integers:
        image = np.zeros(self._rows.max() + 1, dtype=object)
        np.add.at(image, self._rows, self._values * np.repeat(x, self._lengths))
        products = self._values * (image >> GOOD_BITS)[self._rows]
        return np.add.reduceat(products, self._starts[:-1]) >> GOOD_BITS


def _triangular_factor(R: "scipy.sparse.csr_array") -> Array | None:
    """Return U with UᵀU close to RᵀR in every direction, or None if floats cannot give one."""
    lapack, width = scipy.linalg.lapack, R.shape[1]
    norm = (abs(R).T @ (abs(R) @ np.ones(width))).max()
    crowded = np.diff(R.indptr) > width / 25
    sparse, dense = R[~crowded], R[crowded].toarray().T
    G = (sparse.T @ sparse).toarray(order="F")
    if dense.size:
        G = scipy.linalg.blas.dsyrk(1, dense, 1, G, overwrite_c=True)
    U, failed = lapack.dpotrf(G, overwrite_a=True, clean=False)
    if not failed and lapack.dpocon(U, norm)[0] * _CHOLESKY_CONDITION > 1:
        return U
    used = R[np.diff(R.indptr) > 0].toarray(order="F")
    if len(used) < width:
        return None
    U = np.asfortranarray(lapack.dgeqrt(min(width, 64), used, overwrite_a=True)[0][:width])
    return U if lapack.dpocon(U, norm)[0] * _QR_CONDITION > 1 else None


def _refine(R: _IntegerMatrix, c: Integers, U: Array) -> Fraction | None:
    """For any x, with ρ = c − RᵀRx, the value is (c + ρ)ᵀx + ρᵀ(RᵀR)⁻¹ρ; shrink the last term."""
    x, residual = np.zeros_like(c), c
    for _ in range(_MOST_STEPS):
        half = scipy.linalg.solve_triangular(U, residual.astype(float), "T", check_finite=False)
        value = int((c + residual) @ x)
        if half @ half < _TOLERANCE * value:
            return Fraction(value + int(half @ half), 4**GOOD_BITS)
        step = scipy.linalg.solve_triangular(U, half, check_finite=False)
        x = x + np.array([int(entry) for entry in step], dtype=object)
        residual = c - R.gram_times(x)
    return None
