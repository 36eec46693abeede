"""MATLAB files of version 7.3: HDF5, with the axes of every array reversed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from sosdecomp.errors import InputError
from sosdecomp.tensors.exchange import require_dense
from sosdecomp.tensors.files.variables import Variable

_NUMBERS = ("double", "single", "logical", "int", "uint")


@contextmanager
def variables(stream: BinaryIO) -> Iterator[dict[str, Variable]]:
    import h5py

    with h5py.File(stream, "r") as file:
        yield {
            name: Variable(_kind(item), getattr(item, "shape", ())[::-1], partial(_value, item))
            for name, item in _members(file).items()
        }


def _members(group: Any) -> dict[str, Any]:
    """Leave out MATLAB's bookkeeping, and links, which could lead to other files."""
    import h5py

    return {
        name: group[name]
        for name in group
        if not name.startswith("#") and isinstance(group.get(name, getlink=True), h5py.HardLink)
    }


def _kind(item: Any) -> str:
    matlab_class = np.bytes_(item.attrs.get("MATLAB_class", b"double")).decode()
    if "MATLAB_sparse" in item.attrs:
        return "sparse matrix"
    if matlab_class.startswith(_NUMBERS):
        return "array" if hasattr(item, "shape") else "struct"
    return "text" if matlab_class == "char" else matlab_class


def _value(item: Any) -> Any:
    """Return an array, a list for a cell, or a dict of fields."""
    if not hasattr(item, "shape"):
        return {name: _value(member) for name, member in _members(item).items()}
    if item.attrs.get("MATLAB_empty"):  # the data is then the shape
        return np.zeros((0, 0))
    if item.external or item.is_virtual:
        raise InputError("The array's data is kept in other files. Save it in a file of its own.")
    require_dense(item.shape[::-1], "The array")
    data = item[()]
    if _kind(item) == "cell":
        return [_value(item.file[reference]) for reference in data.ravel()]
    return (data["real"] + 1j * data["imag"] if data.dtype.names else data).T
