"""Search for the decomposition with the least Σ|wᵢ|, and for the dual tensor that matches it.

This is the method of multipliers. Each round minimises ½‖T + μY − Σ wᵢuᵢ^⊗m‖² + μΣ|wᵢ|, adding an
atom wherever the next dual tensor, Y + residual/μ, peaks above 1. Nothing here is checked.
"""

import logging
import math
from dataclasses import dataclass

import numpy as np
import scipy

from sosdecomp.moments.monomials import Indices
from sosdecomp.norms.bounding import random_starts, senses
from sosdecomp.resources import Deadline
from sosdecomp.search import least_squares, peaks
from sosdecomp.search.minimize import minimize
from sosdecomp.search.packed import PackedTensor
from sosdecomp.tensors.arrays import Array, unit_columns
from sosdecomp.tensors.symmetric import evaluate, from_components

logger = logging.getLogger(__name__)

_ROUNDS, _STEPS = 150, 300
_MOST_ATOMS = 1200
_SHRINK = 0.3
_CONTACT = 1e-5
# Of the first μ. A small μ makes the rounds stiff, so it is used only where they stall.
_USUAL_PENALTY, _LEAST_PENALTY = 0.03, 1e-3


@dataclass(frozen=True, eq=False)
class Witnesses:
    weights: Array
    components: Array
    dual: Array  # its highest known peak is 1
    contacts: Array  # the points at which it comes near ±1


def decomposition_cost(T: Array, weights: Array, components: Array) -> float:
    """Bound the nuclear norm of T by Σ|wᵢ|, plus that of each matrix slice of the residual."""
    residual = T - from_components(components, weights, T.ndim)
    paid = np.linalg.svd(residual.reshape(-1, len(T), len(T)), compute_uv=False).sum()
    terms = np.abs(weights) @ np.linalg.norm(components, axis=0) ** T.ndim
    return float(terms + paid) * (1 + 8 * np.finfo(float).eps.item() * math.sqrt(T.size))


def search_witnesses(
    S: Array, tol: float, rng: np.random.Generator, deadline: Deadline
) -> Witnesses:
    """Return the best of each side, once they agree to `tol` or the time is up."""
    w, U, size = np.zeros(0), np.zeros((len(S), 0)), float(np.linalg.norm(S))
    if not size:
        return Witnesses(w, U, S, U)
    S = S / size
    packed, Y = PackedTensor.of(S), np.zeros_like(S)
    points, heights, top = _new_peaks(S, w, U, rng)
    mu = first_mu = _SHRINK * top
    heights, last_error = heights / mu, math.inf
    upper, terms = math.inf, (w, U)
    lower, dual, contacts = 1 / top, S / top, points[:, :1]
    for _ in range(_ROUNDS):
        if upper - lower <= tol * lower or deadline.expired:
            break
        logger.info("Nuclear norm: %d atoms, gap about %.1e", len(w), upper / lower - 1)
        added = np.flatnonzero(np.abs(heights) > 1 + tol / 4)[: _MOST_ATOMS - len(w)]
        signs, U = np.sign(np.append(w, heights[added])), np.hstack([U, points[:, added]])
        w, U = _minimise(S + mu * Y, signs, U, mu, deadline)
        step = (S - from_components(U, w, S.ndim)) / mu
        points, heights, top = _new_peaks(Y + step, w, U, rng)
        if (reached := float(np.vdot(S, Y + step)) / top) > lower:
            lower, dual, contacts = reached, (Y + step) / top, U
        # Closing the residual changes Σ|wᵢ| as the dual predicts, so the gap is of second order.
        fit = least_squares.refine(packed, w, U, deadline, steps=20)
        for candidate in ((fit.weights, fit.components), (w, U)):
            if (cost := decomposition_cost(S, *candidate)) < upper:
                upper, terms = cost, candidate
        error = float(np.linalg.norm(step))
        if top - 1 < max(error / np.linalg.norm(Y + step), tol):
            is_stalled = mu * error > last_error / 2
            Y, last_error = Y + step, mu * error
            if mu > first_mu * (_LEAST_PENALTY if is_stalled else _USUAL_PENALTY):
                mu *= _SHRINK
    if upper - lower < _CONTACT * lower and not deadline.expired:
        levelled, points = _levelled(dual, contacts, rng)
        if np.vdot(S, levelled) / _new_peaks(levelled, w, U, rng)[2] > lower * (1 - tol):
            dual, contacts = levelled, points
    return Witnesses(size * terms[0], terms[1], dual, contacts)


def _levelled(Y: Array, contacts: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Move each peak of height near ±1 to exactly that, as a proof on the peaks' face needs."""
    starts, groups = np.hstack([contacts, random_starts(Y, 50 + 2 * contacts.shape[1], rng)]), {}
    for sense in senses(Y):
        points, heights = peaks.climb([sense * Y], starts)
        if (points := points[:, heights > 1 - _CONTACT]).size:
            points = peaks.polish([sense * Y], points)[0]
            groups[sense] = points[:, np.unique(_first_alike(points, Y.ndim, 1e-6))]
    for _ in range(3):
        groups = {sense: peaks.polish([sense * Y], U, 1)[0] for sense, U in groups.items()}
        U = np.hstack([contacts[:, :0], *groups.values()])
        values, kernel = evaluate(Y, U), least_squares.power(U.T @ U, Y.ndim)
        Y = Y + from_components(U, np.linalg.lstsq(kernel, np.sign(values) - values)[0], Y.ndim)
    return Y, U


def _first_alike(points: Array, order: int, closeness: float) -> Indices:
    """Return, for each column, the first column that gives nearly the same rank-one tensor."""
    cosines = points.T @ points
    return np.argmax((cosines if order % 2 else np.abs(cosines)) > 1 - closeness, axis=0)


def _new_peaks(
    Y: Array, w: Array, U: Array, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Return the peaks of ±Y that no atom sits on, their signed heights, and the top of all."""
    found, signed, top = [], [], 0.0
    for sense in senses(Y):
        own = U[:, np.sign(w) == sense]
        starts = np.hstack([own, random_starts(Y, max(50, 2 * len(w)), rng)])
        points, heights = peaks.climb([sense * Y], starts)
        first = _first_alike(np.hstack([own, points]), Y.ndim, 1e-3)[own.shape[1] :]
        is_new = first == own.shape[1] + np.arange(len(heights))
        is_new[: own.shape[1]] = False
        is_new &= heights > 0
        found.append(points[:, is_new])
        signed.append(sense * heights[is_new])
        top = max(top, float(heights.max()))
    return np.hstack(found), np.concatenate(signed), top


def _minimise(
    target: Array, signs: Array, U: Array, mu: float, deadline: Deadline
) -> tuple[Array, Array]:
    """Weigh the atoms, slide them, and merge those that meet."""
    w, U = _weigh(target, signs, U, mu)
    if not len(w):
        return w, U
    w, U = _weigh(target, np.sign(w), _slide(PackedTensor.of(target), w, U, mu, deadline), mu)
    if not len(w):
        return w, U
    first = _first_alike(U, 2, 1e-6)
    kept = np.unique(first)
    if len(kept) == len(w):
        return w, U
    merged = (U * np.abs(w)) @ (np.sign(U.T @ U[:, kept]) * (first[:, None] == kept))
    return _weigh(target, np.sign(w[kept]), unit_columns(merged), mu)


def _weigh(target: Array, signs: Array, U: Array, mu: float) -> tuple[Array, Array]:
    """Return the best weights of the given signs, without the atoms that get none."""
    if not len(signs):
        return signs, U
    kernel = least_squares.power(U.T @ U, target.ndim) * np.outer(signs, signs)
    root = np.linalg.cholesky(kernel + 1e-12 * np.eye(len(signs)))
    right = scipy.linalg.solve_triangular(root, signs * evaluate(target, U) - mu, lower=True)
    sizes = scipy.optimize.nnls(root.T, right, maxiter=50 * len(signs))[0]
    return (signs * sizes)[sizes > 0], U[:, sizes > 0]


def _slide(target: PackedTensor, w: Array, U: Array, mu: float, deadline: Deadline) -> Array:
    """Move the atoms aᵢ = √|wᵢ|·uᵢ by L-BFGS, and return their directions."""
    m, signs = target.order, np.sign(w)
    stretch = 1 / np.sqrt(np.abs(w) + mu)  # evens out the curvature of large and small atoms

    def loss(variables: Array) -> tuple[float, Array]:
        A = variables * stretch
        sizes, U = np.einsum("ik,ik->k", A, A), unit_columns(A)
        weighted, pulls = U * (signs * sizes), target.contract(U)
        left = pulls - weighted @ least_squares.power(U.T @ U, m - 1)
        radial = 2 * mu + (m - 2) * signs * np.einsum("ik,ik->k", U, left)
        value = mu * sizes.sum() - np.vdot(weighted, pulls + left) / 2
        return value, stretch * np.sqrt(sizes) * (U * radial - m * signs * left)

    start = U * (np.sqrt(np.abs(w)) / stretch)
    found = minimize(
        loss, start, steps=_STEPS, tolerance=1e-6 * mu, stop=lambda _: deadline.expired
    )
    return unit_columns(found)
