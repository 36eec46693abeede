"""The default route: a true law below, and the cheapest proof above."""

import numpy as np

from sosdecomp.errors import TooLargeError
from sosdecomp.evidence.certificate import TraceCertificate
from sosdecomp.evidence.orthonormal import OrthonormalCertificate
from sosdecomp.evidence.solution import Solution
from sosdecomp.model.program import Program
from sosdecomp.moments.pseudo_expectation import PseudoExpectation
from sosdecomp.sdp.backends import Budget
from sosdecomp.search.orthonormal import best_orthonormal_set
from sosdecomp.solve.record import Record
from sosdecomp.solve.relaxation import solve_relaxation
from sosdecomp.tensors.arrays import Array


def climb_ladder(
    program: Program,
    tol: float,
    budget: Budget,
    rng: np.random.Generator,
    start: Array | None,
    rungs: int,
) -> Solution:
    record = Record(program, tol)
    for place in program.essential:
        record.offer_certificate(TraceCertificate(place), "the trace of a cap")
    caps = list(program.essential.values())
    if (
        not record.is_closed
        and set(program.goal.forms) == {3}
        and len(caps) == 1
        and caps[0].degree == 2
    ):
        U = best_orthonormal_set(
            program.goal.forms[3].tensor, round(1 / caps[0].bound), rng, start=start
        )
        record.offer_pseudo_expectation(
            PseudoExpectation.from_atoms(U, None, program.degree), "orthonormal atoms"
        )
        record.offer_certificate(OrthonormalCertificate(U), "closed form")
    try:
        for degree in range(program.least_degree, program.degree + 1, 2):
            if not record.is_closed and rungs > 1:
                solve_relaxation(record, degree, "scs", budget)
    except TooLargeError:
        if record.E is None:
            raise
    return record.solution()
