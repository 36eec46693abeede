"""The nuclear norm: a decomposition above, a dual tensor with an SoS bound below."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sosdecomp.norms.atomic_search import Witnesses, decomposition_cost, search_witnesses
from sosdecomp.norms.bounding import Effort, proved_bound, solve_extremes, solved_bound
from sosdecomp.norms.interval import NormInterval, given_and_symmetric
from sosdecomp.resources import Deadline, blas_threads_for, require_memory
from sosdecomp.tensors.arrays import Array, Seed, generator
from sosdecomp.tensors.symmetric import symmetric_part

_SEARCH_SHARE = 0.4  # of the time limit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NuclearInterval(NormInterval):
    """`upper` is the sum of the absolute `weights` on the unit `components`, plus the residual's
    price. `lower` is ⟨T, dual⟩ over the bound that `solutions` prove on the dual's spectral norm.
    """

    kind = "nuclear"

    weights: Array
    components: Array
    dual: Array

    def _proved_bounds(self) -> tuple[float, float]:
        Y = symmetric_part(self.dual)
        lower = _dual_bound(self.tensor, Y, proved_bound(Y, self.solutions))
        return lower, decomposition_cost(self.tensor, self.weights, self.components)


def nuclear_norm(
    T: ArrayLike,
    *,
    tol: float = 1e-6,
    max_degree: int | None = None,
    time_limit: float | None = 30.0,
    symmetrize: bool = False,
    rng: Seed = 0,
) -> NuclearInterval:
    """Return a checked interval for the least sum of absolute weights in T = Σ wᵢ uᵢ^⊗m.

    The uᵢ are real unit vectors. The options are those of `spectral_norm`.
    """
    (given, S), rng = given_and_symmetric(T, symmetrize), generator(rng)
    effort, size = Effort.planned(S, tol, max_degree, time_limit), float(np.linalg.norm(S))
    require_memory(12 * S.nbytes, "The nuclear norm of this tensor", "Lower its dimension.")
    with blas_threads_for(S.size * len(S)):
        if size:
            deadline = Deadline(_SEARCH_SHARE * effort.deadline.remaining)
            found = search_witnesses(S / size, tol / 4, rng, deadline)
        else:
            found = Witnesses(np.zeros(0), np.zeros((len(S), 0)), S, np.zeros((len(S), 0)))
        order = np.argsort(-np.abs(found.weights))
        weights, components = size * found.weights[order], found.components[:, order]
        if S.ndim % 2:
            weights, components = np.abs(weights), components * np.sign(weights)
        upper, Y = decomposition_cost(given, weights, components), symmetric_part(found.dual)
        # A proof need not be much finer than the gap that the search has left.
        left = 1 - float(np.vdot(S, Y)) / upper if size else 0.0
        effort = replace(effort, tol=max(tol / 2, left / 4))
        solutions, _ = solve_extremes(Y, effort, rng, found.contacts)
    return NuclearInterval(
        tensor=given,
        lower=min(_dual_bound(given, Y, solved_bound(solutions)), upper),
        upper=upper,
        tol=tol,
        solutions=solutions,
        weights=weights,
        components=components,
        dual=Y,
    )


def _dual_bound(T: Array, Y: Array, spectral_bound: float) -> float:
    return abs(float(np.vdot(T, Y))) / spectral_bound if 0 < spectral_bound < math.inf else 0.0
