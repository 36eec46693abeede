"""The baseline: the compact moment SDP with only its first cap, in plain cvxpy.

Nothing here comes from sosdecomp. The unknowns are the moments of the two top degrees, each scaled
by the root of its multinomial coefficient; lower moments follow from ‖x‖² = 1.
"""

import itertools
import math

import cvxpy as cp
import numpy as np
import scipy.linalg
import scipy.sparse as sp


class Moments:
    """Sparse maps from the unknowns to the plain moments of each degree."""

    def __init__(self, d, degree, odd=True):
        self.d = d
        self.rows = {n: _monomials(d, n) for n in range(degree + 1)}
        top, below = (1 / _roots(self.rows[n]) for n in (degree, degree - 1))
        below = below if odd else below[:0]
        unscale = sp.diags_array(np.concatenate([top, below]), format="csr")
        self.size = unscale.shape[0]
        self.maps = {degree: unscale[: len(top)], degree - 1: unscale[len(top) :]}
        for n in range(degree - 2, -1, -1 if odd else -2):
            squares = np.repeat(np.arange(d)[:, None], 2, axis=1)
            picked = self.of_products(self.rows[n], squares)
            self.maps[n] = sp.kron(sp.eye_array(len(self.rows[n])), np.ones((1, d))) @ picked

    def of(self, rows):
        digits = self.d ** np.arange(rows.shape[1])[::-1]
        known = self.rows[rows.shape[1]] @ digits
        return self.maps[rows.shape[1]].tocsr()[np.searchsorted(known, np.sort(rows) @ digits)]

    def of_products(self, left, right):
        pairs = np.repeat(left, len(right), axis=0), np.tile(right, (len(left), 1))
        return self.of(np.hstack(pairs))

    def block(self, y, a, b):
        left, right = self.rows[a], self.rows[b]
        scale = sp.diags_array(np.outer(_roots(left), _roots(right)).ravel())
        entries = (scale @ self.of_products(left, right)) @ y
        return cp.reshape(entries, (len(left), len(right)), order="C")


def solve(T, degree, cap=None, lifted=False, solver="SCS", accuracy=1e-6):
    """Return the maximum of Ẽ⟨T, x^⊗m⟩ for symmetric T, with an optional cap on x or its lift."""
    d, r, odd = len(T), degree // 2, T.ndim % 2 == 1
    moments = Moments(d, degree, odd)
    y = cp.Variable(moments.size)
    matrix = moments.block(y, r, r)
    if odd:
        cross = moments.block(y, r, r - 1)
        matrix = cp.bmat([[matrix, cross], [cross.T, moments.block(y, r - 1, r - 1)]])
    constraints = [matrix >> 0, moments.maps[0] @ y == 1]
    if cap is not None and lifted:
        i, j = moments.rows[2].T
        pick = sp.eye_array(len(i), format="csr")
        P = sp.vstack([pick[i < j], sp.csr_array(scipy.linalg.helmert(d)) @ pick[i == j]])
        constraints.append(P @ moments.block(y, 2, 2) @ P.T << cap * np.eye(len(i) - 1))
    elif cap is not None and math.isclose(cap * d, 1):
        constraints.append(moments.maps[2] @ y == np.equal(*moments.rows[2].T) / d)
    elif cap is not None:
        constraints.append(moments.block(y, 1, 1) << cap * np.eye(d))
    rows = moments.rows[T.ndim]
    objective = (T[tuple(rows.T)] * _roots(rows) ** 2) @ moments.maps[T.ndim] @ y
    options = {"eps": accuracy} if solver == "SCS" else {}
    return cp.Problem(cp.Maximize(objective), constraints).solve(solver=solver, **options)


def _monomials(d, n):
    rows = list(itertools.combinations_with_replacement(range(d), n))
    return np.array(rows, dtype=np.int64).reshape(len(rows), n)


def _roots(rows):
    """Return the roots of the multinomial coefficients of sorted rows."""
    repeats = np.tril(rows[:, :, None] == rows[:, None, :]).sum(axis=2)
    return np.sqrt(math.factorial(rows.shape[1]) / repeats.prod(axis=1))
