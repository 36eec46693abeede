"""The checked statement of one question: n, the weights, the degree and the visible entries."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sosdecomp.errors import InputError, TooLargeError, checked_choice
from sosdecomp.lowdegree.weights import Number, WeightList, Weights, whole

Entries = str | Iterable[int]

CONVENTIONS = ("all", "top", "upper", "tensor")
LARGEST_ORDER = 80


def checked_order(k: int) -> int:
    k = whole("k", k, least=3)
    if k > LARGEST_ORDER:
        raise TooLargeError(f"k={k} is past the limit. Pass an order from 3 to {LARGEST_ORDER}.")
    return k


def entry_sizes(k: int = 3, entries: Entries = "all") -> tuple[int, ...]:
    """Return the sizes of the sets I whose entries T_I a polynomial may use."""
    k = checked_order(k)
    if isinstance(entries, str) or not np.iterable(entries):
        name = checked_choice("entries", entries, CONVENTIONS)
        least = {"all": 1, "top": k, "upper": k - 1 + k % 2, "tensor": 2 - k % 2}[name]
        return tuple(range(least, k + 1, 2 if name == "tensor" else 1))
    sizes = sorted({whole("A size in entries", size) for size in entries})
    if not sizes or sizes[-1] > k:
        raise InputError(
            f"entries={sizes} is not usable at order k={k}. "
            f"Pass sizes from 1 to {k}, or one of: {', '.join(CONVENTIONS)}."
        )
    return tuple(sizes)


def degree_limit(k: int = 3, entries: Entries = "all") -> int:
    """Return the highest degree that `corr2` takes; each limit keeps to a few thousand classes."""
    return _degree_limit(entry_sizes(k, entries))


@dataclass(frozen=True, slots=True)
class Problem:
    """Arguments that have been checked."""

    n: int
    weights: Weights
    degree: int
    sizes: tuple[int, ...]  # those that fit in n coordinates

    @classmethod
    def parse(
        cls, n: Number, weights: WeightList, degree: int, k: int, entries: Entries
    ) -> "Problem":
        n, degree = whole("n", n), whole("degree", degree, least=0)
        stated = entry_sizes(k, entries)
        sizes = tuple(size for size in stated if size <= n)
        if degree > (limit := max(_degree_limit(stated), _degree_limit(sizes))):
            raise TooLargeError(
                f"degree={degree} is past the limit of {limit} for k={k} and entries={entries!r}: "
                f"the classes of monomials become too many. Pass a degree of at most {limit}."
            )
        return cls(n, Weights.parse(weights), degree, sizes)

    @property
    def slots(self) -> int:
        """The most vertices of an even cover: all but the root lie in two edges or more."""
        return min(self.n, (max(self.sizes, default=1) * self.degree + 1) // 2)


def _degree_limit(sizes: tuple[int, ...]) -> int:
    if sizes == (3,):
        return 7
    if sizes in ((5,), (1, 5), (3, 5), (1, 3, 5)):
        return 5
    limits = {3: 6, 4: 5, 7: 4, 20: 3, LARGEST_ORDER: 2}
    return next(limit for size, limit in limits.items() if max(sizes, default=0) <= size)
