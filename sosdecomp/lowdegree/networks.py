"""The paper's tensor-network estimator (31) for order 3, and its exact error."""

import functools
import logging
import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sosdecomp.errors import InputError
from sosdecomp.lowdegree.contractions import Contractions
from sosdecomp.lowdegree.einsum import Contractor
from sosdecomp.lowdegree.features import expand
from sosdecomp.lowdegree.gram import exact_gram
from sosdecomp.lowdegree.hypergraphs import canonical
from sosdecomp.lowdegree.weights import Number, WeightList, Weights, to_float, to_fraction, whole
from sosdecomp.resources import blas_threads_for, require_memory
from sosdecomp.tensors.arrays import Array
from sosdecomp.tensors.symmetric import as_tensor, largest_entry

Network = tuple[tuple[int, ...], ...]  # the labels at each node; 0 is the open leg, if there is one
Term = tuple[list[list[int]], int]  # a network in which labels were merged, and its coefficient

# A triple edge, K₄ and K₃,₃, each with one edge led through a new node that carries the leg.
NETWORKS: dict[int, Network] = {
    3: ((0, 1, 2), (1, 3, 4), (2, 3, 4)),
    5: ((0, 1, 2), (1, 3, 4), (2, 5, 6), (3, 5, 7), (4, 6, 7)),
    7: ((0, 1, 2), (1, 3, 4), (5, 6, 7), (8, 9, 10), (2, 5, 8), (3, 6, 9), (4, 7, 10)),
}

logger = logging.getLogger(__name__)


def network_estimate(T: ArrayLike, degree: int = 5) -> Array:
    """Estimate the first component of a symmetric tensor of order 3, with degree 3, 5 or 7.

    Coordinate i is the mean of the network over all distinct labels, with i on the leg. It
    estimates λ₁^degree (a₁)ᵢ, so its sign is the guess for (a₁)ᵢ.
    """
    return distinct_mean(T, _network(degree))


def network_error(n: Number, weights: WeightList, degree: int = 5, *, exact: bool = False) -> Any:
    """Return the mean squared error of `network_estimate` on one coordinate, taking λ₁ as 1."""
    network, n = _network(degree), whole("n", n)
    _require_labels(n, network)
    contractions = Contractions({len(network): np.array([_masks(network)], dtype=np.uint8)})
    G, _ = exact_gram(expand(contractions), n, Weights.parse(weights))
    error = to_fraction(G[0, 0]) - 1
    return error if exact else to_float(error)


def distinct_mean(T: ArrayLike, network: Network, terms: list[Term] | None = None) -> Array:
    """Average a network over distinct labels, as a signed sum of unrestricted contractions."""
    tensor = as_tensor(T, order=3)
    n, masks = len(tensor), _masks(network)
    _require_labels(n, network)
    require_memory(10 * tensor.nbytes, f"A network in dimension {n}", "Lower the dimension.")
    tensor, scale = _off_diagonal(tensor)
    contractor = Contractor(tensor)
    terms = moebius_terms(network) if terms is None else terms
    output = [0] if masks[0] else []
    total = np.zeros((n,) * len(output))
    with blas_threads_for(n**4):
        for done, (nodes, coefficient) in enumerate(terms):
            logger.info("Contracting network %d of %d", done + 1, len(terms))
            total += coefficient * contractor.contract(nodes, output)
    if (exponent := scale * len(network)) > 1000:
        raise InputError("The tensor's entries are so large that this overflows. Scale it down.")
    return np.ldexp(total / math.perm(n - len(output), len(masks) - 1), exponent)


@functools.cache
def moebius_terms(network: Network) -> list[Term]:
    """Return the partitions of the labels with their Möbius values, isomorphic ones added up.

    Labels that meet at a node are never merged, since such entries are set to zero.
    """
    leg, *others = _masks(network)
    # A partition is the block of the leg, then the others; a block is (its nodes, its size).
    partitions: dict[tuple[tuple[int, int], ...], int] = {((leg, 1),): 1}
    for mask in others:
        grown: Counter[tuple[tuple[int, int], ...]] = Counter()
        for blocks, value in partitions.items():
            grown[blocks[0], *sorted([*blocks[1:], (mask, 1)])] += value
            for b, (nodes, size) in enumerate(blocks):
                if nodes and not nodes & mask:
                    joined = [*blocks[:b], (nodes | mask, size + 1), *blocks[b + 1 :]]
                    grown[joined[0], *sorted(joined[1:])] -= size * value
        partitions = grown
    rows = [[nodes for nodes, _ in p] + [0] * (1 + len(others) - len(p)) for p in partitions]
    forms, kinds, _ = canonical(np.array(rows, dtype=np.uint8), len(network))
    values = np.bincount(kinds, list(partitions.values()))
    return [
        ([np.flatnonzero(form >> node & 1).tolist() for node in range(len(network))], int(value))
        for form, value in zip(forms, values, strict=True)
    ]


def _network(degree: int) -> Network:
    if (degree := whole("degree", degree)) not in NETWORKS:
        raise InputError(f"There is no network with degree={degree}. Pass 3, 5 or 7.")
    return NETWORKS[degree]


def _masks(network: Network) -> list[int]:
    """Return, for each label, the nodes at which it stands."""
    labels = range(1 + max(map(max, network)))
    return [sum(1 << e for e, node in enumerate(network) if label in node) for label in labels]


def _require_labels(n: int, network: Network) -> None:
    if n < (labels := len(set().union(*network))):
        raise InputError(
            f"n={n} is too small: the network of degree {len(network)} needs {labels} distinct "
            f"coordinates. Pass a dimension of at least {labels}, or a lower degree."
        )


def _off_diagonal(T: Array) -> tuple[Array, int]:
    """Return T / 2^scale with zeros where an index repeats, and that scale."""
    largest = largest_entry(T)
    if max(largest_entry(T - T.swapaxes(0, axis)) for axis in (1, 2)) > 1e-6 * largest:
        raise InputError("The tensor is not symmetric. Pass sosdecomp.symmetrize(T).")
    scale, i = math.frexp(largest)[1], np.arange(len(T))
    T = np.ldexp(T, -scale, order="C")
    T[i, i, :] = T[i, :, i] = T[:, i, i] = 0
    return T, scale
