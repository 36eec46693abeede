"""What becomes of a hypergraph when each block of a partition of its edges is added mod 2.

Only the merger of two edges is ever put in canonical form. A partition is a chain of such
mergers, so its contraction is found by table look-ups, for all hypergraphs at once.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sosdecomp.lowdegree.hypergraphs import Integers, Masks, canonical, relabelling_table


class Partition(NamedTuple):
    """One partition of the d edges, applied to every given hypergraph with d edges."""

    blocks: tuple[int, ...]  # as masks of edges
    forms: Integers  # the contraction of each hypergraph, as a row of Contractions.forms
    places: Integers  # for each hypergraph and block, the edge of the contraction that it became


class Contractions:
    """Hypergraphs, given by their number of edges, and all their contractions.

    `forms[s]` holds the canonical forms with s edges, empty edges included, and `given[s]` the
    rows of it that were asked for.
    """

    def __init__(self, graphs: dict[int, Masks]) -> None:
        self.forms: dict[int, Masks] = {}
        self.given: dict[int, Integers] = {}
        self._merged: dict[int, Integers] = {}
        self._moved: dict[int, Integers] = {}
        top = max(graphs)
        nothing = mergers = graphs[top][:0]
        for s in range(top, 0, -1):
            own = graphs.get(s, nothing)
            self.forms[s], kinds, orders = canonical(np.vstack([own, mergers]), s)
            self.given[s] = kinds[: len(own)]
            if s < top:
                maps = _merger_maps(s + 1)
                self._merged[s + 1] = kinds[len(own) :].reshape(len(maps), -1)
                orders = orders[len(own) :].reshape(len(maps), -1, s)
                self._moved[s + 1] = np.take_along_axis(orders, maps[:, None, :], axis=2)
            if s > 1:
                mergers = np.concatenate(relabelling_table(_merger_maps(s))[:, self.forms[s]])

    def merge(self, s: int, forms: Integers, i: Integers, j: Integers) -> tuple[Integers, Integers]:
        """Merge edges i and j of forms with s edges; return the new forms and where edges went."""
        low, high = np.minimum(i, j).astype(np.intp), np.maximum(i, j).astype(np.intp)
        pair = high * (high - 1) // 2 + low
        return self._merged[s][pair, forms], self._moved[s][pair, forms]

    def partitions(self, d: int) -> Iterator[Partition]:
        """Yield every partition of d edges, applied to the given hypergraphs with d edges."""
        forms = self.given[d]
        if len(forms):
            yield from self._extend((), forms, np.tile(np.arange(d), (len(forms), 1)))

    def _extend(
        self, blocks: tuple[int, ...], forms: Integers, places: Integers
    ) -> Iterator[Partition]:
        """Place the next edge; `places` lists the blocks, then the edges that are still to come."""
        s, done = places.shape[1], len(blocks)
        if done == s:
            yield Partition(blocks, forms, places)
            return
        edge = sum(blocks) + 1
        yield from self._extend((*blocks, edge), forms, places)
        others = np.delete(places, done, axis=1)
        for b in range(done):
            merged, moved = self.merge(s, forms, places[:, b], places[:, done])
            joined = (*blocks[:b], blocks[b] | edge, *blocks[b + 1 :])
            yield from self._extend(joined, merged, np.take_along_axis(moved, others, axis=1))


def live_blocks(graphs: Masks, d: int) -> Integers:
    """Mark, for each set B of edges and each graph, whether the sum of B mod 2 is not empty."""
    blocks = np.arange(2**d, dtype=np.uint8)[:, None, None]
    return (np.bitwise_count(blocks & graphs) & 1).any(axis=2)


def _merger_maps(s: int) -> Integers:
    """Return the new position of each edge for each pair to be merged, in the order of `merge`."""
    pairs = sorted(itertools.combinations(range(s), 2), key=lambda pair: pair[::-1])
    return np.array([[i if e == j else e - (e > j) for e in range(s)] for i, j in pairs])
