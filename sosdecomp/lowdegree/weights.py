"""Weights held as distinct rationals with counts, and the symmetric sums that depend on them."""

import math
import numbers
import reprlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any

import numpy as np

from sosdecomp.errors import InputError, TooLargeError
from sosdecomp.resources import require_memory
from sosdecomp.tensors.arrays import Array

Number = int | float | Fraction | Decimal | str
WeightList = Iterable[Any]  # each item is a Number or a (Number, count) pair

MOST_DIGITS = 1000


def rational(name: str, value: object) -> Fraction:
    """Read a number or text such as "3/4" or "1e9"; a float stands for its shortest decimal."""
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        number = Fraction(int(value.numerator), int(value.denominator))
    else:
        try:
            above, slash, below = str(value).partition("/")
            number = _decimal(name, above) / _decimal(name, below if slash else "1")
        except (InvalidOperation, ZeroDivisionError):
            raise InputError(
                f"{name}={reprlib.repr(value)} is not a finite number. "
                "Pass one such as 2, 0.5, 1e9 or 3/4."
            ) from None
    if max(abs(number.numerator), number.denominator).bit_length() > MOST_DIGITS * 10 // 3:
        raise _too_long(name)
    return number


def whole(name: str, value: object, least: int = 1) -> int:
    """Read a whole number, which may be written as 1e12."""
    number = rational(name, value)
    if number.denominator != 1 or number < least:
        raise InputError(
            f"{name}={reprlib.repr(value)} is not usable. Pass an integer of at least {least}."
        )
    return number.numerator


def to_fraction(value: Any) -> Fraction:
    """Convert a rational of FLINT."""
    return Fraction(int(value.numerator), int(value.denominator))


def to_float(value: Fraction) -> float:
    """Round a non-negative rational, to infinity if it is past the range of floats."""
    return float(value) if value < sys.float_info.max else math.inf


def tail_weights(r: Number, tail: Number) -> list[Any]:
    """Return the r weights (1, tail, ..., tail) in the short form that every function takes."""
    return [1, (tail, whole("r", r) - 1)]


@dataclass(frozen=True, slots=True)
class Weights:
    """The weights, divided by the first. That one is therefore 1, and `tail` holds the rest."""

    tail: tuple[tuple[Fraction, int], ...]

    @classmethod
    def parse(cls, weights: WeightList) -> "Weights":
        (first, count), *rest = weight_runs(weights)
        tail = Counter({first: count - 1})
        for value, count in rest:
            tail[value] += count
        return cls(tuple((value / first, count) for value, count in tail.items() if count))

    @property
    def rank(self) -> int:
        return 1 + sum(count for _, count in self.tail)

    @property
    def magnitudes(self) -> list[Fraction]:
        """The absolute values of the weights after the first."""
        return [abs(value) for value, _ in self.tail]

    @property
    def height(self) -> int:
        """The bits of the longest numerator or denominator."""
        return max((max(x.as_integer_ratio()).bit_length() for x in self.magnitudes), default=1)

    @property
    def smallest(self) -> Fraction:
        return min([Fraction(1), *self.magnitudes])


class Sums:
    """Power sums p_m and distinct sums M of the weights, in the arithmetic that `divide` makes."""

    def __init__(
        self, weights: Weights, divide: Callable[[int, int], Any] = Fraction, *, first: bool = True
    ) -> None:
        self.divide = divide
        runs = [(Fraction(1), int(first)), *weights.tail]
        self._runs = [(divide(*value.as_integer_ratio()), count) for value, count in runs]
        self._count = sum(count for _, count in runs)
        self._powers: dict[int, Any] = {}
        self._distinct: dict[tuple[int, ...], Any] = {(): divide(1, 1)}

    def power(self, m: int) -> Any:
        if m not in self._powers:
            self._powers[m] = sum(count * value**m for value, count in self._runs)
        return self._powers[m]

    def distinct(self, exponents: Iterable[int]) -> Any:
        """Return the sum, over distinct components, of their weights raised to the exponents."""
        key = tuple(sorted(exponents))
        if len(key) > self._count:
            return self.divide(0, 1)
        if key not in self._distinct:
            *rest, last = key
            clashes = ([*rest[:i], m + last, *rest[i + 1 :]] for i, m in enumerate(rest))
            free = self.power(last) * self.distinct(rest)
            self._distinct[key] = free - sum(map(self.distinct, clashes))
        return self._distinct[key]


def weight_runs(weights: WeightList) -> list[tuple[Fraction, int]]:
    """Return the weights as (value, count) pairs, in the order given."""
    if isinstance(weights, str | bytes | Mapping | Set) or not np.iterable(weights):
        raise InputError(
            f"weights={reprlib.repr(weights)} is not a list. Pass numbers or (number, count) "
            "pairs with the target's weight first, such as [1, (0.5, 999)]."
        )
    runs = []
    for place, item in enumerate(weights):
        paired = isinstance(item, tuple | list) and len(item) == 2
        value = rational(f"weights[{place}]", item[0] if paired else item)
        if value == 0:
            raise InputError(
                f"weights[{place}] is zero, and a component with no weight is not in the tensor. "
                "Leave it out, or pass a nonzero weight."
            )
        if count := whole(f"The count of weights[{place}]", item[1], least=0) if paired else 1:
            runs.append((value, count))
    if not runs:
        raise InputError("weights is empty, so r = 0. Pass at least one, such as [1, (0.5, 999)].")
    return runs


def weight_array(weights: WeightList, bytes_each: int = 8) -> Array:
    """List the weights as floats, for a job that needs `bytes_each` for every component."""
    values, counts = zip(*weight_runs(weights), strict=True)
    require_memory(
        sum(counts) * bytes_each,
        f"Listing {Decimal(sum(counts)):.3g} components",
        "Lower r; corr2 takes any r, since it draws no tensor.",
    )
    if not all(1e-100 <= abs(value) <= 1e100 for value in values):
        raise InputError("A weight lies outside 1e-100 to 1e100 in size. Rescale the weights.")
    return np.repeat(np.array(values, dtype=float), counts)


def _decimal(name: str, text: str) -> Fraction:
    number = Decimal(text)
    if not number.is_finite():
        raise InvalidOperation
    if abs(number.adjusted()) > MOST_DIGITS:
        raise _too_long(name)
    return Fraction(number)


def _too_long(name: str) -> TooLargeError:
    return TooLargeError(f"{name} has more than {MOST_DIGITS} digits. Pass a shorter number.")
