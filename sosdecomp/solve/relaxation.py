"""Solve the SDP of one degree, tightening the solver until the checked gap closes."""

import numpy as np
import scipy

from sosdecomp.evidence.solution import allowed_violation
from sosdecomp.model.program import Program
from sosdecomp.moments import sphere_basis
from sosdecomp.moments.pseudo_expectation import PseudoExpectation
from sosdecomp.resources import require_memory
from sosdecomp.sdp.backends import BACKENDS, NAMES, Budget, memory_needed
from sosdecomp.sdp.conic import ConicForm, conic_form
from sosdecomp.solve.record import Record
from sosdecomp.tensors.arrays import Array


def require_room(program: Program, degree: int, solver: str) -> None:
    d = program.dimension
    require_memory(
        memory_needed(program, degree, solver),
        f"The degree-{degree} SDP in dimension {d}, with a moment matrix of side "
        f"{sphere_basis.size(d, degree // 2):,} on {NAMES[solver]},",
        "Lower the degree or the dimension, or try "
        + ('solver="auto".' if solver == "scs" else 'solver="scs" or "auto".'),
    )


def solve_relaxation(
    record: Record, degree: int, solver: str, budget: Budget, label: str = ""
) -> None:
    """Offer the solver's bounds, and its moments or, below the stated degree, their atoms."""
    program = record.program
    require_room(program, degree, solver)
    form = conic_form(program, degree)
    is_stated = degree == program.degree
    source = f"{'the stated' if is_stated else 'the'} degree-{degree} SDP on {NAMES[solver]}{label}"
    for answer in BACKENDS[solver](form, budget):
        record.offer_certificate(form.certificate(answer), source)
        reached = -np.inf  # the optimum of a lower degree, past which tightening gains nothing
        if answer.moments is not None and is_stated:
            y = _repaired(form, answer.moments, allowed_violation(record.tol) / 10)
            record.offer_pseudo_expectation(form.pseudo_expectation(y), source, refines=True)
        elif answer.moments is not None:
            E = form.pseudo_expectation(answer.moments)
            reached = E(program.goal)
            if not record.is_closed and (atoms := E.find_atoms(program.least_degree)):
                law = PseudoExpectation.from_atoms(*atoms, program.degree)
                record.offer_pseudo_expectation(law, f"atoms of {source}")
        if record.is_closed or record.bound - reached <= record.slack / 4:
            return


def _repaired(form: ConicForm, y: Array, target: float) -> Array:
    """Meet the equalities, then mix in as little of the uniform law as brings y near the cones."""
    A = form.equalities()
    error = A @ y - np.eye(1, A.shape[0])[0]
    y = y - scipy.sparse.linalg.lsqr(A, error, atol=1e-8, btol=1e-8)[0]
    uniform = sphere_basis.uniform_moments(form.program.dimension, form.degree)[form.kept]
    share = 0.0
    for cone in (cone for cone in form.cones if not cone.is_zero):
        scale = 1.0 if cone.place < 0 else form.program.constraints[cone.place].scale / cone.unit
        ours = np.linalg.eigvalsh((cone.rows @ y).reshape(cone.side, -1))[0] / scale
        if ours < -target:
            theirs = np.linalg.eigvalsh((cone.rows @ uniform).reshape(cone.side, -1))[0] / scale
            share = max(share, (-target - ours) / (theirs - ours) if theirs > 0 else 0)
    mixed = (1 - share) * y + share * uniform
    # The uniform law may break other constraints, and then mixing does more harm than good.
    violations = [form.program.violation(form.pseudo_expectation(z)) for z in (mixed, y) if share]
    return y if share and violations[1] < violations[0] else mixed
