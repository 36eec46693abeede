"""The search behind `method="nuclear"`: penalised descents, stepped down and refined.

Two moves do the work. *Filling* fits new atoms to the residual, at the residual's own scale, so
that weights may differ by many powers of ten. A *hop* adds spare atoms to the terms, lets all of
them move under the nuclear norm, and steps back down, which leaves a local minimum.
"""

import itertools
import logging
import math
from collections.abc import Iterator

import numpy as np

from sosdecomp.recovery.pruning import is_degenerate, prune, refine_roughly
from sosdecomp.recovery.target import Target
from sosdecomp.resources import Deadline, require_memory
from sosdecomp.search.least_squares import Fit, step_down
from sosdecomp.search.penalised import PenalisedFit, highest_peak
from sosdecomp.tensors.arrays import Array

Terms = tuple[Array, Array]
logger = logging.getLogger(__name__)

# (μ, q) for stepping down. Even weights are found most easily at q = 2, uneven ones at a small μ.
_HOPS = ((0.01, 1.0), (0.006, 2.0), (0.003, 1.0), (0.008, 2.0), (0.001, 1.0), (0.01, 1.33))
_CROWDED = 0.6  # of the capacity; local minima abound from here on
# Costs are multiplications in one gradient.
_CHEAP = 1e7  # up to here, no rank is left untried
_AFFORDABLE = 2e9  # beyond it, the rank stops growing when nothing shows above the noise


class TermSearch:
    def __init__(self, target: Target, rng: np.random.Generator, deadline: Deadline) -> None:
        self._target, self._T, self._noise = target, target.packed, target.noise
        self._rng, self._deadline = rng, deadline
        self._empty = Fit(np.zeros(0), np.zeros((self._T.dimension, 0)), 1.0)
        self._lean = self._empty  # the best that any fit so far came to, once pruned
        self._peaks: dict[Fit, float] = {}

    def run(self, rank: int | None, start: Fit | None = None) -> Fit:
        """Return the best fit found with at most `rank` terms, refined only roughly."""
        fit = self._empty
        if start is not None:
            fit = self._refined(start.weights, start.components, rank or len(start))
        if self._is_solved(self._lean):
            return self._lean
        if rank is not None and rank < self._noise.capacity:
            fit = self._best_of_size(fit, rank, self._patience(rank))
        else:
            fit = self._grown(rank)
        if len(self._lean) != rank:
            self._thin_out()
        if self._is_solved(self._lean) and len(self._lean) >= max(self._noise.capacity, 3):
            self._tame()
        if rank is None or self._is_solved(self._lean) or self._is_conclusive(rank):
            return self._lean
        return fit

    def _grown(self, rank: int | None) -> Fit:
        """Try rising sizes until the tensor is explained, or no size is left to try."""
        noise, fit, size = self._noise, self._lean, max(len(self._lean) - 1, 0)
        small, last_chance = noise.capacity <= 30, math.ceil(0.75 * noise.capacity)
        largest = rank or (2 * math.ceil(noise.capacity) if small else noise.most_testable)
        while size < largest:
            size = min(self._next_size(fit, size), largest)
            patience = self._patience(size) // (1 if size == rank else 2 if small else 8)
            fit = self._best_of_size(fit, size, patience)
            if self._is_solved(self._lean) or self._deadline.expired:
                break
            if self._is_conclusive(rank):
                # Many even terms look like noise until enough atoms are fitted to them.
                if size < last_chance <= noise.most_testable and self._cost(last_chance) <= _CHEAP:
                    self._filled(self._lean, last_chance)
                if self._is_solved(self._lean) or self._is_conclusive(rank):
                    break
            if rank is None and size >= noise.most_testable and noise.score(self._lean) < 0:
                break
            if self._cost(size) > _AFFORDABLE and not self._is_peaked(fit):
                break
        return fit

    def _next_size(self, fit: Fit, size: int) -> int:
        capacity = self._noise.capacity
        if capacity <= 8:
            return size + 1
        wanted = len(fit) + math.ceil(2 * fit.error / self._peak(fit) ** 2)
        roomy = min(max(wanted, 2 * size), math.ceil(_CROWDED * capacity))
        return max(roomy, size + math.ceil(0.25 * (capacity - size)), size + 1) if size else roomy

    def _patience(self, size: int) -> int:
        """Return how many hops in a row may fail to lower the error."""
        if self._is_crowded(size):
            return 8 if self._noise.capacity <= 8 else 48
        return 6 if self._cost(size) <= _CHEAP else 2

    def _best_of_size(self, fit: Fit, size: int, patience: int) -> Fit:
        best = fit = self._filled(fit, size)
        failures, schedule, before_restart = 0, itertools.cycle(_HOPS), None
        while failures < patience and not (self._is_solved(self._lean) or self._deadline.expired):
            # A crowded fit that is stuck can prune down to a few strong terms and "noise".
            doubt = self._is_crowded(size) and len(self._lean) < len(best) and failures < 4
            if self._is_conclusive(size) and not doubt:
                break
            logger.info("fitting %d terms: residual %.2g", size, math.sqrt(best.error))
            failures += 1
            if failures % 6 == 0:
                fit, before_restart = self._filled(self._empty, size), best
            fit = self._hopped(fit, size, *next(schedule))
            fit = self._filled(fit, size, swap=not self._is_crowded(size))
            if best is before_restart and _same_components(fit, best):
                break  # an independent start found it again
            if fit.error < best.error:
                best, failures = fit, 0 if fit.error < 0.5 * best.error else failures
        return best

    def _filled(self, fit: Fit, size: int, swap: bool = False) -> Fit:
        """Fit atoms to the residual, while there is room for them or, with `swap`, a peak."""
        while not (self._noise.is_exact(fit.error) or self._is_solved(self._lean)):
            if len(fit) >= size and not (swap and self._is_peaked(fit)):
                break
            logger.info("adding to %d terms: residual %.2g", len(fit), math.sqrt(fit.error))
            fuller = self._extended(fit, size)
            gained = fuller.error < 0.8 * fit.error or len(fuller) > len(fit)
            if fuller.error < fit.error:
                fit = fuller
            if not gained or fit is not fuller or self._deadline.expired:
                break
        return fit

    def _extended(self, fit: Fit, size: int) -> Fit:
        room = max(size - len(fit), 1)
        self._require_room(size)
        unit = min(math.sqrt(fit.error / room), self._peak(fit))
        held, terms = _split(fit, 20 * unit)
        if len(terms[0]):
            unit = min(float(np.median(np.abs(terms[0]))), self._peak(fit))
        descent = PenalisedFit(self._T.minus(held[1], held[0]), unit, self._deadline)
        spare = 0.3 if self._T.order % 2 else 0.6  # at even order, some start with the wrong sign
        terms = descent.with_fresh(*terms, room + math.ceil(spare * room) + 2, self._rng)
        terms = descent.descend(*terms, 0.1, 1.0, 30)
        terms = descent.descend(*terms, 0.03, 2 / 3, 50)
        if size > len(held[0]):
            terms = self._stepped_down(descent, terms, size - len(held[0]), 0.01, 1.0, 25)
        return self._refined(*_joined(held, descent.descend(*terms, 0.003, 2 / 3, 40)), size)

    def _hopped(self, fit: Fit, size: int, mu: float, q: float) -> Fit:
        if not len(fit):
            return fit
        degenerate = is_degenerate(fit, self._T.order)
        held, terms = _split(fit, np.inf if degenerate else 20 * np.median(np.abs(fit.weights)))
        rest, room = self._T.minus(held[1], held[0]), size - len(held[0])
        descent = PenalisedFit(rest, math.sqrt(rest.squared_norm / room), self._deadline)
        terms = descent.with_fresh(*terms, size - len(fit) + 2 + room // 6, self._rng)
        terms = descent.descend(*terms, max(mu, 0.003), 1.0, 80)
        terms = self._stepped_down(descent, terms, room, mu, q, 80)
        return self._refined(*_joined(held, descent.descend(*terms, mu / 3, q, 80)), size)

    def _thin_out(self) -> None:
        """Within a subspace, many terms can add up to a few. Their weights then sum to more."""
        count = math.inf
        while 1 < len(lean := self._lean) < count:
            count, unit = len(lean), float(np.median(np.abs(lean.weights)))
            held, terms = _split(lean, 20 * unit)
            descent = PenalisedFit(self._T.minus(held[1], held[0]), unit, self._deadline)
            terms = descent.descend(*descent.descend(*terms, 0.05, 1.0, 60), 0.03, 2 / 3, 60)
            if len(held[0]) + len(terms[0]) < count:
                self._filled(self._refined(*_joined(held, terms), len(lean)), len(lean) - 1)

    def _tame(self) -> None:
        """Many decompositions of this size may be exact. Look for one with small weights."""
        for mu in (0.03, 0.01, 0.003):
            self._hopped(self._lean, len(self._lean), mu, 1.0)

    def _stepped_down(
        self,
        descent: PenalisedFit,
        terms: tuple[Array, Array],
        size: int,
        *stage: float,
    ) -> tuple[Array, Array]:
        mu, q, steps = stage
        for kept in _halvings(len(terms[0]), size):
            terms = descent.descend(*step_down(*terms, self._T.order, kept), mu, q, int(steps))
        return terms

    def _refined(self, weights: Array, components: Array, size: int) -> Fit:
        """Refine at most `size` of the terms, and record what they come to when pruned."""
        terms = step_down(weights, components, self._T.order, size)
        fit = refine_roughly(self._target, terms, self._deadline)
        lean = prune(self._target, fit, self._deadline)
        if not len(self._lean) or self._merit(lean) < self._merit(self._lean):
            self._lean = lean
        return fit

    def _is_solved(self, fit: Fit) -> bool:
        return self._noise.is_exact(fit.error) and np.abs(fit.weights).max() < 1e3

    def _is_conclusive(self, rank: int | None) -> bool:
        """Return whether the lean fit stands clear of a residual that looks like noise."""
        lean = self._lean
        # A rank that was asked for gives way only to ample evidence.
        if rank is not None and len(lean) < rank and self._noise.freedom(len(lean)) < 20:
            return False
        return (
            self._noise.stands_clear(lean)
            and not is_degenerate(lean, self._T.order)
            and not self._is_peaked(lean)
        )

    def _merit(self, fit: Fit) -> tuple[float, ...]:
        if self._is_solved(fit):
            return 0, len(fit), np.abs(fit.weights).sum()
        return 1, self._noise.score(fit) + 3 * is_degenerate(fit, self._T.order)

    def _is_peaked(self, fit: Fit) -> bool:
        return self._noise.is_peaked(fit.error, self._peak(fit))

    def _peak(self, fit: Fit) -> float:
        if fit not in self._peaks:
            self._peaks[fit] = highest_peak(self._T.minus(fit.components, fit.weights), self._rng)
        return self._peaks[fit]

    def _is_crowded(self, size: int) -> bool:
        return size >= _CROWDED * self._noise.capacity

    def _cost(self, size: int) -> float:
        return size * (self._T.table.size + 2 * size * self._T.dimension)

    def _require_room(self, size: int) -> None:
        require_memory(
            24 * size * self._T.table.shape[1] + 100 * size**2,
            f"Fitting {size} terms in dimension {self._T.dimension}",
            "Pass a lower rank.",
        )


def _split(fit: Fit, limit: float) -> tuple[Terms, Terms]:
    """Return the terms above the limit and the rest: one descent cannot serve both scales."""
    held = np.abs(fit.weights) > limit
    w, U = fit.weights, fit.components
    return (w[held], U[:, held]), (w[~held], U[:, ~held])


def _same_components(first: Fit, second: Fit) -> bool:
    overlaps = np.abs(first.components.T @ second.components)
    return len(first) == len(second) and bool((overlaps.max(axis=0, initial=0) > 0.99).all())


def _joined(first: Terms, second: Terms) -> Terms:
    return np.append(first[0], second[0]), np.hstack([first[1], second[1]])


def _halvings(count: int, size: int) -> Iterator[int]:
    """Yield counts that halve the distance to `size`, ending on it."""
    while count > size:
        count = size + (count - size) // 3
        yield count
