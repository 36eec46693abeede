"""A certificate written out as polynomials, to read or to check by hand."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sosdecomp.evidence.certificate import Certificate
from sosdecomp.evidence.explicit import explicit
from sosdecomp.evidence.gram import GramCertificate, positive_factor
from sosdecomp.model.constraints import Constraint, OpnormCap, PolynomialConstraint
from sosdecomp.model.program import Program
from sosdecomp.moments.polynomial import Polynomial
from sosdecomp.moments.printing import plain_terms
from sosdecomp.tensors.arrays import Array

_NEGLIGIBLE = 1e-12  # relative to the objective's scale
_MOST_SQUARES_SHOWN = 12


class Term(NamedTuple):
    """What one constraint adds to the identity; a feasible Ẽ gives `polynomial` a value ≥ 0.

    A cap adds Σ (bound·‖w‖² − ⟨w, ℓ⟩²), and `squares` lists the ⟨w, ℓ⟩. An inequality g ≥ 0 adds g
    times the sum of `squares` squared. An equality adds a free multiple of itself.
    """

    constraint: Constraint
    polynomial: Polynomial
    multiplier: Polynomial
    squares: tuple[Polynomial, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """left = Σ square² + Σ term.polynomial on the sphere, up to rounding error.

    `left` is bound − objective for a maximum, objective − bound for a minimum, and a negative
    constant for an infeasible program.
    """

    left: Polynomial
    squares: tuple[Polynomial, ...]
    terms: tuple[Term, ...]

    def residual(self) -> Polynomial:
        """Return left side minus right side, which is near 0 on the sphere."""
        right = [*(square**2 for square in self.squares), *(term.polynomial for term in self.terms)]
        return self.left - sum(right)

    def __repr__(self) -> str:
        lines = [f"On the sphere, {_short(self.left)} ="]
        lines += [f"  + ({_short(square)})^2" for square in self.squares[:_MOST_SQUARES_SHOWN]]
        if hidden := self.squares[_MOST_SQUARES_SHOWN:]:
            lines.append(f"  + {len(hidden)} more squares")
        lines += [f"  + ({_short(t.polynomial)})   [from {t.constraint}]" for t in self.terms]
        return "\n".join(lines)


def write_out(program: Program, certificate: Certificate) -> Proof:
    gram = explicit(program, certificate)
    terms = (constraint_term(program, gram, place) for place in gram.multipliers)
    left = gram.constant - (0 * program.goal if gram.is_refutation else program.goal)
    factor = _significant_factor(gram.gram, _floor(program, gram))
    squares = _polynomials(program.dimension, gram.degree // 2, factor)
    return Proof(left, squares, tuple(term for term in terms if term.polynomial.forms))


def constraint_term(program: Program, gram: GramCertificate, place: int) -> Term:
    d, constraint, W = program.dimension, program.constraints[place], gram.multipliers[place]
    zero, floor = Polynomial(d, {}), _floor(program, gram)
    if isinstance(constraint, OpnormCap):
        R = constraint.vector.reduced()
        factor = _significant_factor(W, floor / (float(R.power(2).sum()) or 1))
        squares = _polynomials(d, constraint.vector.degree, R.T @ factor)
        multiplier = sum((square**2 for square in squares), zero)
        ceiling = constraint.bound * float(np.sum(factor**2))
        return Term(constraint, ceiling - multiplier, multiplier, squares)
    assert isinstance(constraint, PolynomialConstraint)
    degree = constraint.multiplier_degree(gram.degree)
    squares = ()
    if constraint.is_equality:
        multiplier = _polynomials(d, degree, W[:, None])[0]
    else:
        squares = _polynomials(d, degree, _significant_factor(W, floor / constraint.scale))
        multiplier = sum((square**2 for square in squares), zero)
    return Term(constraint, multiplier * constraint.polynomial, multiplier, squares)


def _floor(program: Program, gram: GramCertificate) -> float:
    return _NEGLIGIBLE * (abs(gram.constant) if gram.is_refutation else program.goal.scale)


def _polynomials(d: int, degree: int, columns: Array) -> tuple[Polynomial, ...]:
    return tuple(Polynomial.from_sphere_coefficients(d, degree, c) for c in columns.T)


def _significant_factor(matrix: Array, floor: float) -> Array:
    factor = positive_factor(matrix)
    factor = factor[:, (factor**2).sum(axis=0) > floor]
    return np.where(np.abs(factor) > 1e-12 * np.abs(factor).max(initial=0), factor, 0)


def _short(polynomial: Polynomial) -> str:
    return plain_terms(polynomial.forms, digits=4)
