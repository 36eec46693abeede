"""The integer matrix L that expands centred monomials in features; it knows no n and no weights.

A feature (K, m) is a hypergraph K whose edge e carries one component, a different one for each
edge, with its weight raised to the power m[e]. Features with different K are orthogonal.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from sosdecomp.lowdegree import hypergraphs
from sosdecomp.lowdegree.contractions import Contractions, live_blocks
from sosdecomp.lowdegree.hypergraphs import Integers, Masks

Orbit = tuple[tuple[int, ...], ...]  # the images of one m under the automorphisms of K

_DIGIT = 3  # bits for one exponent, which is at most the degree


@dataclass(frozen=True, slots=True)
class Block:
    """The features of one hypergraph K, which are consecutive rows of L."""

    orbits: tuple[Orbit, ...]
    vertices: int  # v(K)
    twins: int  # tw(K)
    automorphisms: int

    @property
    def symmetries(self) -> int:
        return self.twins * self.automorphisms

    @property
    def holds_target(self) -> bool:
        """Whether K is the single edge {1}, whose features alone correlate with a₁₁."""
        return len(self.orbits[0][0]) == 1


@dataclass(frozen=True, slots=True, eq=False)
class Expansion:
    """L, with one column for each class of even covers, and the blocks of its rows."""

    matrix: "scipy.sparse.csr_array"
    blocks: tuple[Block, ...]
    degree: int

    @property
    def classes(self) -> int:
        return self.matrix.shape[1]

    @property
    def targets(self) -> Integers:
        """c_H = E[F_H a₁₁], from the first block, whose K is the single edge {1}."""
        return self.matrix[: len(self.blocks[0].orbits)].sum(axis=0)

    def starts(self) -> Iterator[tuple[int, Block]]:
        """Yield each block with the number of its first row."""
        sizes = (len(block.orbits) for block in self.blocks)
        return zip(itertools.accumulate(sizes, initial=0), self.blocks, strict=False)


def expand(contractions: Contractions) -> Expansion:
    """Expand the given hypergraphs, of which there must be at least one."""
    degree = max(contractions.forms)
    terms: dict[int, list[Integers]] = {s: [] for s in range(1, degree + 1)}
    classes = 0
    for d in range(1, degree + 1):
        graphs = contractions.forms[d][contractions.given[d]]
        psi, columns = _wick_coefficients(graphs, d), classes + np.arange(len(graphs))
        for blocks, forms, places in contractions.partitions(d):
            sizes = np.array([block.bit_count() for block in blocks])
            keys = forms << _DIGIT * degree | (sizes << _DIGIT * places.astype(int)).sum(axis=1)
            values = psi[list(blocks)].prod(axis=0)
            terms[len(blocks)].append(np.array([keys, columns, values])[:, values != 0])
        classes += len(graphs)

    parts, found = [], []
    for s, level in terms.items():
        if level:
            keys, columns, values = np.hstack(level)
            keys, places = np.unique(keys, return_inverse=True)
            forms, codes = np.divmod(keys, 1 << _DIGIT * degree)
            rows, new = _group_features(contractions.forms[s], s, forms, codes)
            shape = (sum(len(block.orbits) for block in new), classes)
            parts.append(scipy.sparse.csr_array((values, (rows[places], columns)), shape=shape))
            found += new
    matrix = scipy.sparse.vstack(parts, format="csr")
    matrix.eliminate_zeros()
    return Expansion(matrix, tuple(found), degree)


def _wick_coefficients(graphs: Masks, d: int) -> Integers:
    """Return ψ(B) for each set B of edges and each graph, or 0 where B sums to nothing."""
    live = live_blocks(graphs, d)
    psi = live.astype(int)
    for B in range(2**d):
        parts = [C for C in range(1, B) if C & B == C]
        psi[B] -= (psi[[B ^ C for C in parts]] * ~live[parts]).sum(axis=0)
    return psi


def _group_features(
    graphs: Masks, s: int, forms: Integers, codes: Integers
) -> tuple[Integers, list[Block]]:
    """Number the features among the sorted pairs (K, m), joining those that Aut(K) exchanges."""
    used, places = np.unique(forms, return_inverse=True)
    graphs = graphs[used]
    fixing = hypergraphs.automorphisms(graphs, s)
    packed, group_of = hypergraphs.distinct_rows(np.packbits(fixing, axis=1))
    groups = [hypergraphs.edge_orders(s)[np.flatnonzero(np.unpackbits(row))] for row in packed]

    cases, case_of = hypergraphs.distinct_rows(np.column_stack([group_of[places], codes]))
    numbers: dict[Orbit, int] = {}
    orbit_of_case = []
    for group, code in cases.tolist():
        m = np.array([code >> _DIGIT * e & 2**_DIGIT - 1 for e in range(s)])
        orbit = tuple(sorted(set(map(tuple, m[groups[group]].tolist()))))
        orbit_of_case.append(numbers.setdefault(orbit, len(numbers)))

    orbits = list(numbers)
    keys = places * len(orbits) + np.array(orbit_of_case, dtype=int)[case_of]
    features, rows = np.unique(keys, return_inverse=True)
    owners, members = np.divmod(features, len(orbits))
    listed = [orbits[member] for member in members.tolist()]
    limits = itertools.pairwise(np.searchsorted(owners, np.arange(len(used) + 1)).tolist())
    vertices = hypergraphs.vertex_counts(graphs).tolist()
    counts = zip(
        vertices, hypergraphs.twin_factors(graphs), fixing.sum(axis=1).tolist(), strict=True
    )
    return rows, [
        Block(tuple(listed[start:end]), *count)
        for (start, end), count in zip(limits, counts, strict=True)
    ]
