"""Tensors from TensorLy and pyttb, results for them, and the size limit on what is made dense."""

import math
import numbers
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from sosdecomp.errors import TooLargeError
from sosdecomp.resources import require_memory
from sosdecomp.tensors.arrays import Array

ENTRY_LIMIT = 2**28  # 2 GiB of float64: dimension 645 at order 3, and 128 at order 4
ORDER_LIMIT = 20


def require_dense(shape: Sequence[int], name: str) -> None:
    """Refuse a shape whose dense array would pass the limits or the free memory."""
    if len(shape) > ORDER_LIMIT:
        raise TooLargeError(f"{name} has order {len(shape)}. The limit is order {ORDER_LIMIT}.")
    sides = " x ".join(f"{Decimal(int(side)):.12g}" for side in shape)
    entries = math.prod(max(int(side), 1) for side in shape)
    remedy = "Check the indices and sizes, or project the data onto fewer dimensions."
    if entries > ENTRY_LIMIT:
        raise TooLargeError(
            f"{name} has shape {sides}, too large to hold as a dense array: the limit is "
            f"{ENTRY_LIMIT:,} entries (dimension 645 at order 3). {remedy}"
        )
    require_memory(16 * entries, f"{name}, of shape {sides},", remedy)


def to_dense(tensor: Any) -> Any:
    """Return a TensorLy, pyttb or sparse tensor as a dense array, and anything else unchanged."""
    if isinstance(tensor, np.ndarray):
        return tensor
    if hasattr(tensor, "full") and hasattr(tensor, "double"):  # pyttb; PyTorch has only double
        expand = tensor.double
    else:  # TensorLy's factorised types; the sparse arrays of its sparse back end and of SciPy
        expand = getattr(tensor, "to_tensor", None) or getattr(tensor, "todense", None)
    shape = getattr(tensor, "shape", None)
    if expand is None or shape is None or not all(isinstance(n, numbers.Integral) for n in shape):
        return tensor
    require_dense(shape, f"The {type(tensor).__name__}")
    return to_dense(expand())  # sparse factors expand to a sparse array


def to_tensorly(weights: Array, components: Array, order: int) -> Any:
    """Return Σᵢ wᵢ uᵢ^⊗order as a `tensorly.cp_tensor.CPTensor`, in the active back end."""
    import tensorly

    weights, *factors = map(tensorly.tensor, _cp_parts(weights, components, order))
    return tensorly.cp_tensor.CPTensor((weights, factors))


def to_pyttb(weights: Array, components: Array, order: int) -> Any:
    """Return Σᵢ wᵢ uᵢ^⊗order as a `pyttb.ktensor`."""
    import pyttb

    weights, *factors = _cp_parts(weights, components, order)
    return pyttb.ktensor(factors, weights)


def _cp_parts(weights: Array, components: Array, order: int) -> list[Array]:
    """Copy the weights, and the factor for each axis: both libraries change them in place."""
    if len(weights) == 0:  # neither library works at rank 0
        weights, components = np.zeros(1), np.eye(len(components), 1)
    return [np.array(part) for part in (weights, *[components] * order)]
