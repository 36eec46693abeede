"""The best evidence found so far, on each side."""

import math
from dataclasses import replace

from sosdecomp.evidence.certificate import Certificate, NormCertificate
from sosdecomp.evidence.solution import Solution, allowed_violation, assess
from sosdecomp.model.constraints import ROUNDING
from sosdecomp.model.program import Program
from sosdecomp.moments.pseudo_expectation import PseudoExpectation


class Record:
    """Keeps the highest feasible pseudo-expectation and the lowest checked bound."""

    def __init__(self, program: Program, tol: float) -> None:
        self.program, self.tol = program, tol
        self.E: PseudoExpectation | None = None
        self.value, self.violation, self.bound = -math.inf, math.inf, math.inf
        self.certificate: Certificate = NormCertificate()
        self._found_by, self._proved_by = "no pseudo-expectation", "a flattening norm"
        self._assessed: Solution | None = None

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
        # Any real violation still owes its charge to the gap.
        return self.violation <= ROUNDING or self.solution().status == "optimal"

    def offer_pseudo_expectation(
        self, E: PseudoExpectation, source: str, *, refines: bool = False
    ) -> bool:
        """Keep E if it is better, and return whether it is feasible.

        With `refines`, E is a more accurate answer from the same source, and may be a little lower.
        """
        violation, allowed = self.program.violation(E), allowed_violation(self.tol)
        value = E(self.program.goal) if math.isfinite(violation) else -math.inf
        is_newer = refines and source == self._found_by and violation <= allowed
        ours, theirs = (
            (max(self.violation, allowed), -self.value),
            (max(violation, allowed), -value),
        )
        if is_newer or theirs < ours:
            self.E, self.value, self.violation, self._found_by = E, value, violation, source
            self._assessed = None
        return violation <= allowed

    def offer_certificate(self, certificate: Certificate, source: str) -> None:
        if (bound := certificate.bound(self.program)) < self.bound:
            self.certificate, self.bound, self._proved_by = certificate, bound, source
            self._assessed = None

    def solution(self, remark: str = "") -> Solution:
        if not self.bound - self.value <= self.slack and self.bound > -math.inf:
            self.offer_certificate(NormCertificate(), "a flattening norm")
        E = None if self.bound == -math.inf else self.E
        same = E is None or self._found_by == self._proved_by
        route = self._proved_by if same else f"{self._found_by}, bounded by {self._proved_by}"
        if self._assessed is None:
            self._assessed = assess(self.program, E, self.certificate, self.tol, route, self.bound)
        return replace(self._assessed, route=route + remark)
