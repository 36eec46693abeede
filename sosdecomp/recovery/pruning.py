"""Removing the terms that a fit does not need, and spotting those that cancel."""

from collections.abc import Iterator

import numpy as np

from sosdecomp.recovery.target import Target
from sosdecomp.resources import Deadline
from sosdecomp.search.least_squares import (
    Fit,
    Terms,
    eliminations,
    merged,
    power,
    refine,
    step_down,
)


def refine_roughly(target: Target, terms: Terms, deadline: Deadline) -> Fit:
    """Refine until a step gains less than one more term would gain by chance."""
    noise = target.noise
    gain = noise.dimension / max(noise.freedom(len(terms[0])), 1)
    return refine(target.packed, *terms, deadline, gain=min(max(gain, 0.01), 0.1), steps=60)


def prune(target: Target, fit: Fit, deadline: Deadline) -> Fit:
    """Return the fit without the terms that are zero, stand in for fewer, or only follow noise.

    An exact fit stays exact, and at least one term stays.
    """
    while len(fit) > 1 and not deadline.expired:
        smaller = _without_weak(target, fit, deadline) or _without_redundant(target, fit, deadline)
        if smaller is None:
            break
        fit = smaller
    return fit


def is_degenerate(fit: Fit, order: int) -> bool:
    """Return whether terms all but cancel, as they do when weights run off to infinity."""
    w = fit.weights
    squares = np.add.outer(w**2, w**2)
    pairs = squares + 2 * np.outer(w, w) * power(fit.components.T @ fit.components, order)
    return bool((pairs < 0.05 * squares).any() or np.abs(w).max(initial=0) > 4)


def _without_weak(target: Target, fit: Fit, deadline: Deadline) -> Fit | None:
    noise = target.noise
    costs = [cost for cost, _ in eliminations(fit.weights, fit.components, target.order)]
    if noise.is_exact(fit.error):
        needed = np.count_nonzero(~noise.is_exact(fit.error + np.cumsum(costs)))
    else:
        # Once the others turn, they take up part of a lost term: more, the more they are.
        shares = np.maximum(1 - np.arange(len(fit))[::-1] / noise.capacity, 0.05)
        needed = (
            noise.scores((fit.error + np.cumsum([0.0, *(costs * shares)]))[::-1])[1:].argmin() + 1
        )
    if needed == len(fit):
        return None
    terms = step_down(fit.weights, fit.components, target.order, int(needed))
    return _if_no_worse(target, refine_roughly(target, terms, deadline), fit)


def _without_redundant(target: Target, fit: Fit, deadline: Deadline) -> Fit | None:
    """Such a term looks needed until the others are free to turn, so each suspect gets a trial."""
    for terms in _simplifications(target, fit):
        smaller = refine_roughly(target, terms, deadline)
        if _if_no_worse(target, smaller, fit):
            return smaller
    return None


def _if_no_worse(target: Target, smaller: Fit, fit: Fit) -> Fit | None:
    noise = target.noise
    if noise.is_exact(smaller.error):
        return smaller
    return None if noise.is_exact(fit.error) or noise.score(smaller) > noise.score(fit) else smaller


def _simplifications(target: Target, fit: Fit) -> Iterator[Terms]:
    U, order, noise = fit.components, target.order, target.noise
    if len((terms := merged(fit.weights, U, order, 0.95))[0]) < len(fit):
        yield terms
    kernel = power(U.T @ U, order) + 1e-9 * np.eye(len(fit))
    suspects, sizes = _suspects(fit), np.sort(np.abs(fit.weights))
    if sizes[0] < np.median(sizes) / 2 and not (
        noise.is_exact(fit.error) or noise.stands_clear(fit)
    ):
        suspects.append(int(np.abs(fit.weights).argmin()))
    for suspect in dict.fromkeys(suspects):
        kept = np.arange(len(fit)) != suspect
        yield np.linalg.solve(kernel[kept][:, kept], kernel[kept] @ fit.weights), U[:, kept]


def _suspects(fit: Fit) -> list[int]:
    """Return two terms that straddle one direction, or three that share a plane, if any do.

    Those are the ways in which more terms add up to fewer.
    """
    G, each = fit.components.T @ fit.components, np.arange(len(fit))
    nearest = (np.abs(G) - 2 * np.eye(len(G))).argmax(axis=1)
    cosines = G[each, nearest]
    apart = 1 - cosines**2
    # The squared distance of each component from the plane of component i and its nearest.
    off_plane = 1 - G**2 - (G[nearest] - cosines[:, None] * G) ** 2 / (apart[:, None] + 1e-15)
    off_plane[each, each] = off_plane[each, nearest] = np.inf
    i, third = np.unravel_index(off_plane.argmin(), G.shape)
    # A lighter term can lean on a heavier one from further off.
    apart *= np.minimum(np.abs(fit.weights / fit.weights[nearest]), 1) ** 0.5
    pair = [int(apart.argmin())] if apart.min() < 0.1 and abs(cosines[apart.argmin()]) > 0.7 else []
    triple = [int(i), int(nearest[i]), int(third)] if off_plane.min() < 0.02 else []
    return pair + sorted(triple, key=lambda j: abs(fit.weights[j]))
