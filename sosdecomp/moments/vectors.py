"""Vectors of polynomials. The variables, the lift and their tensor powers stay symbolic."""

from __future__ import annotations

import abc
import functools
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from sosdecomp.errors import InputError, checked_integer
from sosdecomp.moments import monomials as mono
from sosdecomp.moments import sphere_basis
from sosdecomp.moments.polynomial import Polynomial, as_polynomial, tensor_polynomial
from sosdecomp.resources import require_memory
from sosdecomp.tensors.arrays import Array, column_vectors, real_array
from sosdecomp.tensors.symmetric import as_tensor, column_powers, symmetric_part

if TYPE_CHECKING:
    from scipy.sparse import csr_array as Sparse


class PolynomialVector(abc.ABC):
    """A vector ℓ(x). It takes indexing, `@`, and entrywise arithmetic."""

    __array_ufunc__ = None
    dimension: int

    @property
    @abc.abstractmethod
    def degree(self) -> int: ...

    @property
    @abc.abstractmethod
    def size(self) -> int: ...

    @abc.abstractmethod
    def entry(self, index: int) -> Polynomial: ...

    @abc.abstractmethod
    def at(self, points: Array) -> Array:
        """Return the (size, m) array of values at the columns."""

    @property
    def squared_norm(self) -> float | None:
        """‖ℓ‖² on the sphere, where it is known to be constant."""
        return None

    @property
    def span(self) -> int:
        """A bound on the dimension of the space in which the values lie."""
        return min(self.size, sphere_basis.size(self.dimension, self.degree))

    def gram(self, points: Array) -> Array:
        """Return the inner products ⟨ℓ(aᵢ), ℓ(aⱼ)⟩."""
        values = self.at(points)
        return values.T @ values

    def coefficients(self) -> Sparse:
        """Return C with ℓ = C·z on the sphere, for the compact basis z of ℓ's degree."""
        rows = [scipy.sparse.csr_array(p.sphere_coefficients(self.degree)[None]) for p in self]
        return scipy.sparse.vstack(rows, format="csr")

    def reduced(self) -> Sparse:
        """Return R with few rows and RᵀR = CᵀC: R·z is ℓ in orthonormal coordinates."""
        return _fewest_rows(self.coefficients())

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Polynomial]:
        return map(self.entry, range(self.size))

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self.size)[index]
        return self.entry(chosen) if isinstance(chosen, int) else as_vector(map(self.entry, chosen))

    def __matmul__(self, other: Any) -> Any:
        return _dot(self, other) if _is_flat(other) else np.asarray(other).T @ self

    def __rmatmul__(self, other: Any) -> Any:
        return _dot(self, other) if _is_flat(other) else as_vector(_dot(self, r) for r in other)

    def _entrywise(self, operation: Callable[[Any, Any], Any], other: Any) -> PolynomialVector:
        others = [other] * self.size if isinstance(other, Polynomial | numbers.Number) else other
        if len(others) != self.size:
            raise InputError(f"Vectors of lengths {self.size} and {len(others)} do not match.")
        return as_vector(map(operation, self, others))

    def __add__(self, other: Any) -> PolynomialVector:
        return self._entrywise(operator.add, other)

    def __sub__(self, other: Any) -> PolynomialVector:
        return self._entrywise(operator.sub, other)

    def __rsub__(self, other: Any) -> PolynomialVector:
        return -self + other

    def __mul__(self, other: Any) -> PolynomialVector:
        return self._entrywise(operator.mul, other)

    def __truediv__(self, other: Any) -> PolynomialVector:
        return self._entrywise(operator.truediv, other)

    def __pow__(self, exponent: int) -> PolynomialVector:
        return self._entrywise(operator.pow, exponent)

    def __neg__(self) -> PolynomialVector:
        return self * -1

    __radd__, __rmul__ = __add__, __mul__


@dataclass(frozen=True, repr=False)
class Variables(PolynomialVector):
    """x itself."""

    dimension: int

    @property
    def degree(self) -> int:
        return 1

    @property
    def size(self) -> int:
        return self.dimension

    @property
    def squared_norm(self) -> float:
        return 1.0

    def entry(self, index: int) -> Polynomial:
        return Polynomial.from_terms(self.dimension, {(index,): 1})

    def at(self, points: Array) -> Array:
        return points

    def coefficients(self) -> Sparse:
        return scipy.sparse.eye_array(self.dimension, self.dimension + 1, format="csr")

    def __repr__(self) -> str:
        return "x"


@dataclass(frozen=True, repr=False)
class Lift(PolynomialVector):
    """L(x) = vec(xxᵀ − ‖x‖²I/d)."""

    dimension: int

    @property
    def degree(self) -> int:
        return 2

    @property
    def size(self) -> int:
        return self.dimension**2

    @property
    def squared_norm(self) -> float:
        return 1 - 1 / self.dimension

    @property
    def span(self) -> int:
        return max(mono.count(self.dimension, 2) - 1, 1)

    def entry(self, index: int) -> Polynomial:
        d = self.dimension
        i, j = divmod(index, d)
        terms: dict[tuple[int, ...], float] = {(a, a): -1 / d for a in range(d)} if i == j else {}
        terms[i, j] = terms.get((i, j), 0) + 1
        return Polynomial.from_terms(d, terms)

    def at(self, points: Array) -> Array:
        values = column_powers(points, 2)
        values[:: self.dimension + 1] -= (points**2).sum(axis=0) / self.dimension
        return values

    def gram(self, points: Array) -> Array:
        inner = points.T @ points
        return inner**2 - np.outer(np.diag(inner), np.diag(inner)) / self.dimension

    def reduced(self) -> Sparse:
        d = self.dimension
        i, j = mono.monomials(d, 2).T
        pick = scipy.sparse.eye_array(len(i), sphere_basis.size(d, 2), format="csr")
        traceless = scipy.sparse.csr_array(scipy.linalg.helmert(d) if d > 1 else np.zeros((1, 1)))
        return scipy.sparse.vstack([pick[i < j], traceless @ pick[i == j]], format="csr")

    def __repr__(self) -> str:
        return "L(x)"


@dataclass(frozen=True, repr=False)
class TensorPower(PolynomialVector):
    """base^⊗exponent, flattened row by row."""

    dimension: int
    base: PolynomialVector
    exponent: int

    @property
    def degree(self) -> int:
        return self.base.degree * self.exponent

    @property
    def size(self) -> int:
        return self.base.size**self.exponent

    @property
    def squared_norm(self) -> float | None:
        return None if self.base.squared_norm is None else self.base.squared_norm**self.exponent

    @property
    def span(self) -> int:
        return min(super().span, mono.count(self.base.span, self.exponent))

    def entry(self, index: int) -> Polynomial:
        factors = np.unravel_index(index, (self.base.size,) * self.exponent)
        return functools.reduce(operator.mul, (self.base.entry(int(i)) for i in factors))

    def at(self, points: Array) -> Array:
        return column_powers(self.base.at(points), self.exponent)

    def gram(self, points: Array) -> Array:
        return self.base.gram(points) ** self.exponent

    def coefficients(self) -> Sparse:
        return self._power(self.base.coefficients(), lambda rows: rows)

    def reduced(self) -> Sparse:
        if isinstance(self.base, Variables):
            d, n = self.dimension, self.degree
            return scipy.sparse.eye_array(mono.count(d, n), sphere_basis.size(d, n), format="csr")
        return _reduced_power(self)

    def _power(self, factor: Sparse, shrink: Callable[[Sparse], Sparse]) -> Sparse:
        power, step = factor, self.base.degree
        for degree in range(step, self.degree, step):
            require_memory(
                64 * power.nnz * factor.nnz,
                f"Expanding {self}",
                "Lower the dimension or the power.",
            )
            pairs = scipy.sparse.kron(power, factor, format="csr")
            power = shrink(pairs @ sphere_basis.product_map(self.dimension, degree, step))
        return power

    def __repr__(self) -> str:
        return f"{self.base}^(x){self.exponent}"


@dataclass(frozen=True, repr=False, eq=False)
class Entries(PolynomialVector):
    """Any list of polynomials."""

    dimension: int
    entries: tuple[Polynomial, ...]

    @property
    def degree(self) -> int:
        return max(p.degree for p in self.entries)

    @property
    def size(self) -> int:
        return len(self.entries)

    def entry(self, index: int) -> Polynomial:
        return self.entries[index]

    def at(self, points: Array) -> Array:
        return np.array([p(points) for p in self.entries])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entries) and self.entries == other.entries

    def __hash__(self) -> int:
        return hash((self.dimension, self.size))

    def __repr__(self) -> str:
        return f"({', '.join(map(str, self.entries[:6]))}{', ...' if self.size > 6 else ''})"


def variables(d: int) -> Variables:
    """Return x = (x[0], …, x[d − 1]). Its entries take + − · and powers, with numbers too."""
    return Variables(checked_integer("d", d))


def lift(x: Any) -> Any:
    """Return L(x) = Π(x⊗x) = vec(xxᵀ − ‖x‖²I/d), for variables, a vector, or each column."""
    if isinstance(x, Variables):
        return Lift(x.dimension)
    if _is_symbolic(x):
        raise InputError(f"lift takes variables(d) or numbers, but got {x}. Pass x itself.")
    points = column_vectors(x, "x")
    return Lift(len(points)).at(points).reshape(len(points) ** 2, *np.shape(x)[1:])


def tensor_power(x: Any, t: int) -> Any:
    """Return x^⊗t flattened, for a vector of polynomials, a vector of numbers, or each column."""
    t = checked_integer("t", t)
    if not _is_symbolic(x):
        points = column_vectors(x, "x")
        require_memory(16 * len(points) ** t * points.shape[1], f"The power {t}", "Lower it.")
        return column_powers(points, t).reshape(len(points) ** t, *np.shape(x)[1:])
    base, exponent = base_and_exponent(as_vector(x))
    return base if exponent * t == 1 else TensorPower(base.dimension, base, exponent * t)


def contract(T: ArrayLike, x: Any) -> Any:
    """Return ⟨T, x^⊗m⟩ for any cubical array T of order m; only its symmetric part counts.

    The result is a polynomial if x holds polynomials, and the value at each column otherwise.
    """
    form = tensor_polynomial(symmetric_part(as_tensor(T, least_order=1)))
    if not _is_symbolic(x):
        return form(x)
    vector = as_vector(x)
    if vector.size != form.dimension:
        raise InputError(
            f"The tensor has side {form.dimension}, but x has {vector.size} entries. "
            f"Pass variables({form.dimension})."
        )
    if isinstance(vector, Variables):
        return form
    terms = (math.prod(map(vector.entry, row), start=c) for row, c in form.terms().items())
    return sum(terms, Polynomial(vector.dimension, {}))


def as_vector(entries: Iterable[Any] | Polynomial) -> PolynomialVector:
    """Return a vector as it is, and a polynomial or a list of them as a vector."""
    if isinstance(entries, PolynomialVector):
        return entries
    listed = list(entries) if isinstance(entries, Iterable) else [entries]
    d = next((p.dimension for p in listed if isinstance(p, Polynomial)), None)
    if d is None:
        raise InputError(
            "Expected a vector of polynomials. Pass x, lift(x), tensor_power(x, t) or a list of "
            "polynomials."
        )
    return Entries(d, tuple(as_polynomial(p, d) for p in listed))


def base_and_exponent(vector: PolynomialVector) -> tuple[PolynomialVector, int]:
    return (vector.base, vector.exponent) if isinstance(vector, TensorPower) else (vector, 1)


def _is_symbolic(x: Any) -> bool:
    return isinstance(x, PolynomialVector) or (
        isinstance(x, list | tuple) and any(isinstance(p, Polynomial) for p in x)
    )


def _is_flat(other: Any) -> bool:
    return _is_symbolic(other) or np.ndim(other) == 1


def _dot(vector: PolynomialVector, other: Any) -> Polynomial:
    if isinstance(vector, Variables) and not _is_symbolic(other) and len(other) == vector.size:
        return tensor_polynomial(real_array(other, "The vector").copy())
    return sum(vector * other, Polynomial(vector.dimension, {}))


def _fewest_rows(C: Sparse) -> Sparse:
    used = np.unique(C.indices)
    if C.shape[0] <= max(len(used), 1):
        return C
    squares, directions = np.linalg.eigh((C[:, used].T @ C[:, used]).toarray())
    kept = squares > 1e-14 * squares.max(initial=0)
    R = np.zeros((max(kept.sum(), 1), C.shape[1]))
    R[: kept.sum(), used] = (directions[:, kept] * np.sqrt(squares[kept])).T
    return scipy.sparse.csr_array(R)


@functools.lru_cache(maxsize=8)
def _reduced_power(power: TensorPower) -> Sparse:
    return power._power(power.base.reduced(), _fewest_rows)
