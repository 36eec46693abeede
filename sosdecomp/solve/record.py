"""The best evidence found so far, on each side."""

import math

from sosdecomp.evidence.certificate import Certificate, NormCertificate
from sosdecomp.evidence.solution import Solution, allowed_violation, assess
from sosdecomp.model.program import Program
from sosdecomp.moments.pseudo_expectation import PseudoExpectation


class Record:
    """Keeps the highest feasible pseudo-expectation and the lowest checked bound."""

    def __init__(self, program: Program, tol: float) -> None:
        self.program, self.tol = program, tol
        self.E: PseudoExpectation | None = None
        self.value, self.violation, self.bound = -math.inf, math.inf, math.inf
        self.certificate: Certificate = NormCertificate()
        self._found_by, self._proved_by = "no pseudo-expectation", "flattening norm"

    @property
    def slack(self) -> float:
        """The gap that counts as closed."""
        return self.tol * self.program.objective.scale

    @property
    def is_feasible(self) -> bool:
        return self.violation <= allowed_violation(self.tol)

    @property
    def is_closed(self) -> bool:
        if self.bound == -math.inf:
            return True
        if not self.is_feasible or self.bound - self.value > self.slack:
            return False
        # Atoms are feasible to rounding error; moments may still owe a charge for their violation.
        return (
            self.E is not None and self.E.atoms is not None
        ) or self.solution().status == "optimal"

    def offer_pseudo_expectation(
        self, E: PseudoExpectation, source: str, *, refines: bool = False
    ) -> bool:
        """Keep E if it is better, and return whether it is feasible.

        With `refines`, E is a more accurate answer from the same source, and may be a little lower.
        """
        violation, allowed = self.program.violation(E), allowed_violation(self.tol)
        value = E(self.program.goal) if math.isfinite(violation) else -math.inf
        is_newer = refines and source == self._found_by and violation <= allowed
        if is_newer or (max(violation, allowed), -value) < (
            max(self.violation, allowed),
            -self.value,
        ):
            self.E, self.value, self.violation, self._found_by = E, value, violation, source
        return violation <= allowed

    def offer_certificate(self, certificate: Certificate, source: str) -> None:
        if (bound := certificate.bound(self.program)) < self.bound:
            self.certificate, self.bound, self._proved_by = certificate, bound, source

    def solution(self, remark: str = "") -> Solution:
        if not self.bound - self.value <= self.slack and self.bound > -math.inf:
            self.offer_certificate(NormCertificate(), "flattening norm")
        E = None if self.bound == -math.inf else self.E
        same = E is None or self._found_by == self._proved_by
        route = self._proved_by if same else f"{self._found_by}, bounded by {self._proved_by}"
        return assess(self.program, E, self.certificate, self.tol, route + remark, self.bound)
