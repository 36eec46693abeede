"""Contract copies of one symmetric tensor in pairs, in the cheapest order and in bounded memory."""

import math
from dataclasses import dataclass

import numpy as np

from sosdecomp.tensors.arrays import Array

_SMALL = 2**21  # entries; no intermediate is larger than this or than the tensor itself
_MOVE_COST = 40  # of writing and transposing an entry, in multiplications of a matrix product

Labelled = tuple[Array, list[int]]  # an array and the label of each of its axes


@dataclass(eq=False, slots=True)
class _Step:
    """A node of the network, or the contraction of two earlier steps."""

    labels: list[int]  # those left open
    parts: tuple["_Step", ...] = ()
    last: tuple[dict[int, int], Labelled] | None = None  # reused while a loop leaves it alone


def contract_network(T: Array, nodes: list[list[int]], output: list[int]) -> Array:
    """Sum the product of T[labels] over the nodes, over every label that is not in `output`."""
    return _Evaluation(T).value(_plan(nodes, output, len(T)), {})[0]


def _plan(nodes: list[list[int]], output: list[int], n: int) -> _Step:
    """Find the cheapest tree of pairwise products by dynamic programming over sets of nodes."""
    everything = 2 ** len(nodes) - 1
    touched = [0]
    for labels in nodes:
        bits = sum(1 << label for label in labels)
        touched += [earlier | bits for earlier in touched]
    kept = sum(1 << label for label in output)
    exposed = [bits & (kept | touched[everything ^ group]) for group, bits in enumerate(touched)]
    powers = [n**count for count in range(touched[-1].bit_length() + 1)]
    costs, splits = [0.0] * len(touched), [0] * len(touched)
    for group in range(1, everything + 1):
        rest = part = group & group - 1
        best = math.inf if rest else 0
        while part:
            other = group ^ part
            cost = costs[part] + costs[other] + powers[(exposed[part] | exposed[other]).bit_count()]
            if cost < best:
                best, splits[group] = cost, part
            part = part - 1 & rest
        costs[group] = best + _MOVE_COST * powers[exposed[group].bit_count()]

    def build(group: int) -> _Step:
        labels = [label for label in range(len(powers)) if exposed[group] >> label & 1]
        part = splits[group]
        return _Step(labels, (build(part), build(group ^ part)) if part else ())

    return build(everything)


class _Evaluation:
    def __init__(self, T: Array) -> None:
        self._T, self._n, self._limit = T, len(T), max(T.size, _SMALL)

    def value(self, step: _Step, fixed: dict[int, int]) -> Labelled:
        """Evaluate a step with some of its open labels held at given values."""
        fixed = {label: index for label, index in fixed.items() if label in step.labels}
        if not step.parts:  # T is symmetric, so any axis will do for a fixed label.
            return self._T[tuple(fixed.values())], [x for x in step.labels if x not in fixed]
        if step.last is None or step.last[0] != fixed:
            step.last = None
            step.last = fixed, self._join(step, fixed)
        return step.last[1]

    def _join(self, step: _Step, fixed: dict[int, int]) -> Labelled:
        """Multiply the two parts, looping over a label as long as either would be too large."""
        free = [[label for label in part.labels if label not in fixed] for part in step.parts]
        wide = [labels for labels in free if self._n ** len(labels) > self._limit]
        if not wide:
            return _multiply(*(self.value(part, fixed) for part in step.parts), keep=step.labels)
        label = min(wide[0], key=lambda x: _cost_of_looping(step, x, wide))
        pieces = (self._join(step, fixed | {label: index}) for index in range(self._n))
        first, labels = next(pieces)
        if label not in step.labels:
            return sum((piece for piece, _ in pieces), start=first), labels
        stacked = np.empty((self._n, *first.shape))
        stacked[0] = first
        for index, (piece, _) in enumerate(pieces, start=1):
            stacked[index] = piece
        return stacked, [label, *labels]


def _cost_of_looping(step: _Step, label: int, wide: list[list[int]]) -> tuple[int, int]:
    """Prefer a label that every wide part has, and then one that leaves no wide step out."""
    return sum(label not in labels for labels in wide), _widest_without(step, label)


def _widest_without(step: _Step, label: int) -> int:
    own = len(step.labels) - (label in step.labels)
    return max([own, *(_widest_without(part, label) for part in step.parts)])


def _multiply(left: Labelled, right: Labelled, keep: list[int]) -> Labelled:
    """Contract two arrays as one batch of matrix products."""
    (A, a), (B, b) = sorted((left, right), key=lambda part: -part[0].ndim)
    batch = [label for label in a if label in b and label in keep]
    summed = [label for label in a if label in b and label not in keep]
    rows, columns = [x for x in a if x not in b], [x for x in b if x not in a]
    n = len(A) if a else 1

    def stack(array: Array, labels: list[int], *groups: list[int]) -> Array:
        order = [labels.index(label) for group in groups for label in group]
        return array.transpose(order).reshape([n ** len(group) for group in groups])

    A, B = stack(A, a, batch, rows, summed), stack(B, b, batch, summed, columns)
    labels = batch + rows + columns
    return (A @ B if summed else A * B).reshape((n,) * len(labels)), labels
