"""The value of cᵀG⁻¹c on a basis of classes, by dense elimination in FLINT: slow and certain."""

from fractions import Fraction
from typing import Any

import flint

from sosdecomp.lowdegree.weights import to_fraction


def solve_exactly(G: Any, c: Any, basis: list[int]) -> Fraction:
    G, c = _restrict(G, c, basis)
    return to_fraction((c.transpose() * G.solve(c))[0, 0])


def solve_in_balls(G: Any, c: Any, basis: list[int], bits: int) -> Fraction:
    """Double the precision until ball arithmetic proves 60 bits of the value."""
    G, c = _restrict(G, c, basis)
    while True:
        with flint.ctx.workprec(bits):
            column = flint.arb_mat(c)
            value = (column.transpose() * flint.arb_mat(G).solve(column, nonstop=True))[0, 0]
        if value.is_finite() and value.rel_accuracy_bits() >= 60:
            mantissa, exponent = map(int, value.mid().man_exp())
            return mantissa * Fraction(2) ** exponent
        bits *= 2


def _restrict(G: Any, c: Any, basis: list[int]) -> tuple[Any, Any]:
    rows = G.tolist()
    square = flint.fmpq_mat([[rows[i][j] for j in basis] for i in basis])
    return square, flint.fmpq_mat([[c[i, 0]] for i in basis])
