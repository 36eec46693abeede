"""The rank at which Corr² falls through 1/2, and how that rank grows with n."""

import math
from fractions import Fraction
from typing import Any

import scipy

from sosdecomp.errors import InputError, checked_number
from sosdecomp.lowdegree.bounds import bounds_if_any
from sosdecomp.lowdegree.correlation import corr2, mmse
from sosdecomp.lowdegree.problem import Entries, Problem
from sosdecomp.lowdegree.weights import MOST_DIGITS, Number, rational, tail_weights, whole
from sosdecomp.tensors.arrays import Seed

# For order 3 and a constant tail, by convention and degree: the simple fractions that
# `transition_exponent` approaches as n grows. They are computed, not proved.
TRANSITION_EXPONENTS: dict[str, dict[int, Fraction]] = {
    entries: {degree: Fraction(text) for degree, text in enumerate(row.split(), 1) if text != "-"}
    for entries, row in {
        "all": "0 1 4/3 4/3 7/5 7/5",
        "tensor": "0 0 1 1 4/3 4/3",
        "top": "- - 0 0 4/3 4/3 10/7",
    }.items()
}


def critical_rank(
    n: Number, degree: int, k: int = 3, entries: Entries = "all", *, tail: Number = 0.5
) -> int:
    """Return the rank at which Corr² crosses 1/2, for weights (1, tail, ..., tail).

    This is the greatest r with Corr² ≥ 1/2, to six digits, and 0 if there is none.
    """
    n = Problem.parse(n, [1, tail], degree, k, entries).n

    def log_odds(r: int) -> float:
        case = (n, tail_weights(r, tail), degree, k, entries)
        return math.log(max(corr2(*case), 1e-300) / max(mmse(*case), 1e-300))

    # Come down from above: small ranks in a large dimension are the costly ones.
    step = max(4, _rank_at(math.log(n) / 8))
    low = high = math.ceil(4 * math.isqrt(n ** whole("k", k)) / rational("tail", tail) ** 2)
    while log_odds(high) >= 0:
        low, high = high, high * step
    while log_odds(low) < 0:
        if low == 1:
            return 0
        low, high = max(low // step, 1), low
    if high - low > 1000:
        root = scipy.optimize.brentq(
            lambda x: log_odds(_rank_at(x)), math.log(low), math.log(high), xtol=1e-7
        )
        if (rank := _rank_at(root)) > 10**6:
            return rank
        low, high = max(rank - 2, low), min(rank + 2, high)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if log_odds(middle) >= 0 else (low, middle)
    return low


def transition_exponent(
    degree: int,
    k: int = 3,
    entries: Entries = "all",
    *,
    tail: Number = 0.5,
    between: tuple[Number, Number] = (10**9, 10**12),
) -> float:
    """Return the slope of log `critical_rank` against log n, between two values of n."""
    small, large = (whole("n", n) for n in between)
    if small == large:
        raise InputError(f"between={between} gives no slope. Pass two different values of n.")
    first, second = (critical_rank(n, degree, k, entries, tail=tail) for n in (small, large))
    if not first or not second:
        raise InputError(
            f"Corr^2 is below 1/2 at every rank for degree={degree} and entries={entries!r}, "
            "so there is no transition. Pass a higher degree, or entries='all'."
        )
    return (math.log(second) - math.log(first)) / (math.log(large) - math.log(small))


def curve_point(
    n: Number,
    alpha: float,
    degree: int,
    k: int = 3,
    entries: Entries = "all",
    tail: Number = 0.5,
    rng: Seed = None,
) -> dict[str, Any]:
    """Return Corr² and min(1, bound (19)) at rank n^alpha, as a cell of `sosdecomp.sweeps.run`.

    The bound is None where it does not apply. Nothing is random, so `rng` is not used.
    """
    alpha = checked_number("alpha", alpha, zero_allowed=True)
    r = _rank_at(min(alpha * math.log(whole("n", n)), 3 * MOST_DIGITS))
    weights = tail_weights(r, tail)
    value, bounds = corr2(n, weights, degree, k, entries), bounds_if_any(n, weights, degree, k)
    return {
        "k": k,
        "entries": entries,
        "r": r,
        "corr2": value,
        "bound": bounds and min(1, bounds.b19),
    }


def _rank_at(logarithm: float) -> int:
    """Round e^logarithm to a whole number of at least 1, also beyond the range of floats."""
    shift = max(int(logarithm / math.log(2)) - 60, 0)
    return max(round(math.exp(logarithm - shift * math.log(2))), 1) << shift
