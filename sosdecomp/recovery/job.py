"""What each method of `decompose` is given, and what it hands back."""

from dataclasses import dataclass

import numpy as np

from sosdecomp.evidence.solution import Solution
from sosdecomp.programs import SphereProgram
from sosdecomp.recovery.target import Target
from sosdecomp.resources import Deadline
from sosdecomp.search.least_squares import Fit
from sosdecomp.tensors.arrays import Array


@dataclass(frozen=True)
class Job:
    target: Target
    rank: int | None
    refine: bool
    solver: str
    rng: np.random.Generator
    deadline: Deadline

    def solve(self, program: SphereProgram, rungs: int, start: Array | None = None) -> Solution:
        seconds = self.deadline.remaining
        limit = seconds if np.isfinite(seconds) else None
        return program.solve(self.solver, time_limit=limit, rng=self.rng, rungs=rungs, start=start)


@dataclass(frozen=True)
class Outcome:
    method: str
    fit: Fit  # to `target.packed`
    solution: Solution | None = None
    rounded: Array | None = None
    bound: float | None = None
    certified: bool = False
    notes: tuple[str, ...] = ()
