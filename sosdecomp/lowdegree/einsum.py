"""Contract copies of one symmetric tensor in pairs, in the cheapest order and in bounded memory."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sosdecomp.tensors.arrays import Array

_SMALL = 2**21  # entries; no intermediate is larger than this or than the tensor itself
_MOVE_COST = 40  # of writing and transposing an entry, in multiplications of a matrix product


class _Labelled(NamedTuple):
    array: Array
    labels: list[int]  # one for each axis
    symmetric: bool = False  # then it never needs transposing


@dataclass(eq=False, slots=True)
class _Step:
    """A node of the network, or the contraction of two earlier steps."""

    labels: list[int]  # those left open
    nodes: list[list[int]]
    parts: tuple["_Step", ...]
    last: tuple[dict[int, int], _Labelled] | None = None  # reused while a loop leaves it alone


class Contractor:
    """Evaluates networks on one tensor, and keeps the costly small pieces that they share."""

    def __init__(self, T: Array) -> None:
        self._T, self._n, self._limit = T, len(T), max(T.size, _SMALL)
        self._triples: dict[object, Array] = {}

    def contract(self, nodes: list[list[int]], output: list[int]) -> Array:
        """Sum the product of T[labels] over the nodes, over all labels but the one in `output`."""
        return self._value(_plan(nodes, output, self._n), {}).array

    def _value(self, step: _Step, fixed: dict[int, int]) -> _Labelled:
        """Evaluate a step with some of its open labels held at given values."""
        fixed = {label: index for label, index in fixed.items() if label in step.labels}
        if not step.parts:
            free = [label for label in step.labels if label not in fixed]
            return _Labelled(self._T[tuple(fixed.values())], free, symmetric=True)
        if not fixed and len(step.nodes) == len(step.labels) == 3 and self._wide_parts(step, {}):
            return self._shared(step)
        if step.last is None or step.last[0] != fixed:
            step.last = None
            step.last = fixed, self._join(step, fixed)
        return step.last[1]

    def _shared(self, step: _Step) -> _Labelled:
        """Evaluate a step once for all that are isomorphic to it."""

        def describe(
            nodes: tuple[list[int], ...],
        ) -> tuple[tuple[tuple[bool, ...], ...], list[int]]:
            roles = {
                label: (label in step.labels, *(label in node for node in nodes))
                for label in set().union(*nodes)
            }
            return tuple(sorted(roles.values())), sorted(step.labels, key=roles.__getitem__)

        shape, labels = min(map(describe, itertools.permutations(step.nodes)))
        if shape not in self._triples:
            array, found, _ = self._join(step, {})
            self._triples[shape] = array.transpose([found.index(label) for label in labels])
        return _Labelled(self._triples[shape], labels)

    def _wide_parts(self, step: _Step, fixed: dict[int, int]) -> list[list[int]]:
        free = [[label for label in part.labels if label not in fixed] for part in step.parts]
        return [labels for labels in free if self._n ** len(labels) > self._limit]

    def _join(self, step: _Step, fixed: dict[int, int]) -> _Labelled:
        """Multiply the two parts, looping over a label as long as either would be too large."""
        if not (wide := self._wide_parts(step, fixed)):
            left, right = (self._value(part, fixed) for part in step.parts)
            return _multiply(left, right, step.labels, self._n)
        label = min(wide[0], key=lambda x: _cost_of_looping(step, x, wide))
        pieces = (self._join(step, fixed | {label: index}) for index in range(self._n))
        first, labels, _ = next(pieces)
        if label not in step.labels:
            return _Labelled(sum((piece.array for piece in pieces), start=first), labels)
        stacked = np.empty((self._n, *first.shape))
        stacked[0] = first
        for index, piece in enumerate(pieces, start=1):
            stacked[index] = piece.array
        return _Labelled(stacked, [label, *labels])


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
        inside = [node for place, node in enumerate(nodes) if group >> place & 1]
        return _Step(labels, inside, (build(part), build(group ^ part)) if part else ())

    return build(everything)


def _cost_of_looping(step: _Step, label: int, wide: list[list[int]]) -> tuple[int, int]:
    """Prefer a label that every wide part has, and then one that leaves no wide step out."""
    return sum(label not in labels for labels in wide), _widest_without(step, label)


def _widest_without(step: _Step, label: int) -> int:
    own = len(step.labels) - (label in step.labels)
    return max([own, *(_widest_without(part, label) for part in step.parts)])


def _multiply(left: _Labelled, right: _Labelled, keep: list[int], n: int) -> _Labelled:
    """Contract two arrays as one batch of matrix products."""
    # The array that would cost most to transpose dictates the order of the labels.
    left, right = sorted((left, right), key=lambda part: (part.symmetric, -len(part.labels)))
    a, b = left.labels, right.labels
    batch = [label for label in a if label in b and label in keep]
    summed = [label for label in a if label in b and label not in keep]
    rows, columns = [x for x in a if x not in b], [x for x in b if x not in a]

    def stack(part: _Labelled, *groups: list[int]) -> Array:
        order = [part.labels.index(label) for group in groups for label in group]
        array = part.array if part.symmetric else part.array.transpose(order)
        return array.reshape([n ** len(group) for group in groups])

    A, B = stack(left, batch, rows, summed), stack(right, batch, summed, columns)
    labels = batch + rows + columns
    return _Labelled((A @ B if summed else A * B).reshape((n,) * len(labels)), labels)
