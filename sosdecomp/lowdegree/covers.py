"""The isomorphism classes of even covers: the monomials that can correlate with a₁₁."""

import numpy as np

from sosdecomp.lowdegree.hypergraphs import Integers, Masks, canonical


def even_covers(sizes: tuple[int, ...], degree: int, slots: int) -> dict[int, Masks]:
    """Return the canonical even covers with d = 1..degree edges and at most `slots` vertices."""
    states = np.zeros((1, slots), dtype=np.uint8)
    covers = {}
    for d in range(1, degree + 1):
        grown = _add_edge(states, d - 1, sizes, spare=max(sizes, default=0) * (degree - d))
        states = canonical(grown, d)[0]
        covers[d] = states[~_defects(states).any(axis=1)]
    return covers


def _defects(states: Masks) -> Integers:
    """Mark the vertices of the wrong parity: only the root may lie in an odd number of edges."""
    defects = np.bitwise_count(states) & 1
    defects[:, 0] ^= 1
    return defects


def _add_edge(states: Masks, edge: int, sizes: tuple[int, ...], spare: int) -> Masks:
    """Add one edge in every way that leaves at most `spare` vertices of the wrong parity."""
    defects, largest = _defects(states), max(sizes, default=0)
    # Some later edge must mend the first wrong vertex, so it may as well be this one.
    forced = defects.astype(bool) & (defects.cumsum(axis=1) == 1)
    parent = np.arange(len(states))
    grown, size, wrong = states, np.zeros_like(parent), np.zeros_like(parent)
    for slot in range(states.shape[1]):
        defect = defects[parent, slot]
        skip = ~forced[parent, slot] & (wrong + defect <= spare)
        take = (size < largest) & (wrong + 1 - defect <= spare)
        if slot > 1:  # Of vertices that are still alike, only the first few are taken.
            take &= grown[:, slot - 1] != grown[:, slot]
        choices = np.concatenate([np.flatnonzero(skip), np.flatnonzero(take)])
        taken = (np.arange(len(choices)) >= skip.sum()).astype(np.uint8)
        parent, grown = parent[choices], grown[choices]
        size, wrong = size[choices] + taken, wrong[choices] + (defect[choices] ^ taken)
        grown[:, slot] |= taken << edge
    return grown[np.isin(size, sizes)]
