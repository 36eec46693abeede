"""The protocol of a certificate, and the two that need no search."""

import abc
import math
from dataclasses import dataclass

import numpy as np

from sosdecomp.errors import InputError
from sosdecomp.model.constraints import ROUNDING, OpnormCap
from sosdecomp.model.program import Program
from sosdecomp.moments.forms import DenseForm, Form
from sosdecomp.moments.pseudo_expectation import PseudoExpectation
from sosdecomp.tensors.arrays import Array
from sosdecomp.tensors.symmetric import flattening_norm

EPSILON = float(np.finfo(float).eps)


class Certificate(abc.ABC):
    """Data from which a bound is computed. Wrong data gives a weak bound, never a false one."""

    @abc.abstractmethod
    def bound(self, program: Program) -> float:
        """Return an upper bound on Ẽ[program.goal]: −∞ if nothing is feasible, ∞ if it fails."""

    def multiplier(self, program: Program, place: int) -> Array | None:
        """Return the multiplier of a constraint's slack, or None where it is zero."""
        return None

    def charge(self, program: Program, E: PseudoExpectation) -> float:
        """Return the value that E's violations can have bought, at the multipliers' prices."""
        return 0.0

    def as_gram(self, program: Program) -> "Certificate":
        """Return the same proof with an explicit Gram matrix."""
        raise InputError(
            "This bound comes from a closed formula and has no explicit squares. "
            'Solve with solver="scs" to get them.'
        )


@dataclass(frozen=True, eq=False)
class NormCertificate(Certificate):
    """Cauchy–Schwarz: no form's pseudo-expectation exceeds the norm of a flattening."""

    def bound(self, program: Program) -> float:
        forms = program.goal.forms
        constant = float(forms[0].tensor) if 0 in forms else 0.0
        norms = sum(_flattening_bound(form) for degree, form in forms.items() if degree)
        return constant + norms * (1 + program.dimension**2 * 8 * EPSILON)


@dataclass(frozen=True, eq=False)
class TraceCertificate(Certificate):
    """A cap cannot hold if its bound, times the matrix's side, is below the matrix's trace."""

    place: int

    def bound(self, program: Program) -> float:
        caps = program.constraints[self.place : self.place + 1]
        refuted = any(isinstance(cap, OpnormCap) and cap.room < -ROUNDING for cap in caps)
        return -math.inf if refuted else math.inf


def _flattening_bound(form: Form) -> float:
    # The d × d² flattening pairs x with x⊗x; a higher order would need a higher degree.
    if isinstance(form, DenseForm) and form.tensor.ndim in (2, 3):
        return flattening_norm(form.tensor)
    return form.norm
