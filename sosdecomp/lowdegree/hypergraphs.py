"""Canonical forms of small rooted hypergraphs, many at a time.

A hypergraph with d edges is a row of d-bit masks, one for each vertex, that name the edges
holding it. Slot 0 is the root and a zero elsewhere is an unused slot. Renaming the other vertices
is undone by sorting, so only the d! orders of the edges are searched, all in one matrix product.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sosdecomp.tensors.arrays import Array

Masks = NDArray[np.uint8]
Integers = NDArray[Any]

_SCORES_AT_ONCE = 2**18


@functools.cache
def edge_orders(d: int) -> Integers:
    """Return all d! relabellings, the identity first; entry e is the new position of edge e."""
    return np.array(list(itertools.permutations(range(d))), dtype=np.uint8)


def relabelling_table(positions: Integers) -> Masks:
    """Return the image of every mask under each map of edges; edges that meet are added mod 2."""
    d = positions.shape[-1]
    bits = (np.arange(2**d)[:, None] >> np.arange(d) & 1).astype(np.uint8)
    return np.bitwise_xor.reduce(bits << positions.astype(np.uint8)[..., None, :], axis=-1)


def distinct_rows(rows: Integers) -> tuple[Integers, Integers]:
    """Return the distinct rows, and the place of each given row among them."""
    rows = np.ascontiguousarray(rows)
    keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], places


def canonical(graphs: Masks, d: int) -> tuple[Masks, Integers, Integers]:
    """Return the distinct canonical forms and, for each graph, its form and its edges' places."""
    distinct, places = distinct_rows(_sort_vertices(graphs))
    best = np.concatenate([scores.argmin(axis=1) for scores in _scores(distinct, d)])
    forms, kinds = distinct_rows(_sort_vertices(_images(d)[best[:, None], distinct]))
    return forms, kinds[places], edge_orders(d)[best[places]]


def automorphisms(graphs: Masks, d: int) -> NDArray[np.bool_]:
    """Mark, for each graph, the rows of `edge_orders` that leave it unchanged."""
    return np.concatenate([scores == scores[:, :1] for scores in _scores(graphs, d)])


def vertex_counts(graphs: Masks) -> Integers:
    """Return v(H), the number of vertices other than the root."""
    return np.count_nonzero(graphs[:, 1:], axis=1)


def edge_members(graphs: Masks, d: int) -> Integers:
    """Return the 0/1 incidence array, indexed by graph, edge and vertex."""
    return graphs[:, None, :] >> np.arange(d, dtype=np.uint8)[:, None] & 1


def twin_factors(graphs: Masks) -> Integers:
    """Return tw(H) for canonical graphs: the ways to permute vertices that lie in equal edges."""
    factors, run = np.ones(len(graphs), dtype=object), np.ones(len(graphs), dtype=int)
    for before, masks in itertools.pairwise(graphs[:, 1:].T):
        run = np.where((masks == before) & (masks != 0), run + 1, 1)
        factors *= run
    return factors


def _sort_vertices(graphs: Masks) -> Masks:
    return np.hstack([graphs[:, :1], np.sort(graphs[:, 1:], axis=1)[:, ::-1]])


@functools.cache
def _images(d: int) -> Masks:
    return relabelling_table(edge_orders(d))


@functools.cache
def _score_table(d: int) -> Array:
    """Give each mask a random score under each order, and another one as the root's mask.

    The scores are integers of 46 bits, so that sums over up to 128 vertices are exact.
    """
    scores = np.random.default_rng(d).integers(2**46, size=(2, 2**d)).astype(float)
    return scores[:, _images(d).T].reshape(2 ** (d + 1), -1)


def _scores(graphs: Masks, d: int) -> Iterator[Array]:
    """Yield blocks of the score of each graph under each order of its edges."""
    table = _score_table(d)
    lines = graphs.astype(np.intp)
    lines[:, 0] += 2**d
    step = max(_SCORES_AT_ONCE // table.shape[1], 128)
    for start in range(0, max(len(graphs), 1), step):
        block = lines[start : start + step]
        cells = block + len(table) * np.arange(len(block))[:, None]
        counts = np.bincount(cells.ravel(), minlength=len(block) * len(table))
        counts = counts.reshape(-1, len(table))
        used = counts.any(axis=0)
        yield counts[:, used].astype(float) @ table[used]
