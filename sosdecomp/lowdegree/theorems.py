"""Predicates for the paper's Theorems 2.1 (hard) and 2.2 (easy) that name what fails."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from sosdecomp.errors import InputError
from sosdecomp.lowdegree.problem import checked_order
from sosdecomp.lowdegree.weights import Number, WeightList, Weights, rational, whole


@dataclass(frozen=True, slots=True, kw_only=True)
class TheoremCheck:
    """Whether a theorem's explicit hypotheses hold; as a bool, that answer."""

    name: str
    failing: tuple[str, ...]
    unchecked: tuple[str, ...] = ()
    degree: int | None  # the degree that the conclusion is about
    log10_rank_limit: float  # the least r of (6), or the greatest of (7)
    mmse_bound: float  # below the MMSE in Theorem 2.1 and above it in 2.2, if the theorem applies
    conclusion: str

    @property
    def holds(self) -> bool:
        return not self.failing

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        if self.failing:
            return f"{self.name} does not apply: {'; '.join(self.failing)}."
        proviso = "".join(f" Not checked: {text}." for text in self.unchecked)
        return f"{self.name} gives {self.conclusion}.{proviso}"


def theorem_2_1_rank(n: Number, degree: int, k: int = 3, *, smallest: Number = 1) -> int:
    """Return the least r that (6) allows: r ≥ 19 k^k D^(k+4) n^(k/2) / smallest²."""
    n, degree, k = whole("n", n), whole("degree", degree, least=0), checked_order(k)
    if (weight := rational("smallest", smallest)) == 0:
        raise InputError("smallest=0 is not a weight. Pass the least absolute weight.")
    square = math.ceil((19 * k**k * degree ** (k + 4) / weight**2) ** 2 * n**k)
    return math.isqrt(square - 1) + 1 if square else 1


def theorem_2_1(n: Number, weights: WeightList, degree: int, k: int = 3) -> TheoremCheck:
    """Check the lower bound: under (6), the MMSE at this degree is at least 1 − n^(−1/2)."""
    n, degree, parsed = whole("n", n), whole("degree", degree, least=0), Weights.parse(weights)
    least = theorem_2_1_rank(n, degree, k, smallest=parsed.smallest)
    failing = _order_failures(parsed)
    if parsed.rank < least:
        failing.append(f"(6) needs r >= {Decimal(least):.3g}, and r = {Decimal(parsed.rank):.3g}")
    deficit = math.exp(-math.log(n) / 2)
    return TheoremCheck(
        name="Theorem 2.1",
        failing=tuple(failing),
        degree=degree,
        log10_rank_limit=math.log10(least),
        mmse_bound=1 - deficit,
        conclusion=f"MMSE >= 1 - {deficit:.3g} at degree {degree}",
    )


def theorem_2_2(n: Number, weights: WeightList, k: int = 3) -> TheoremCheck:
    """Check the upper bound: under (7), a polynomial of degree O(log n) has MMSE at most (8).

    The theorem also asks for n ≥ n₀(k), a constant that the paper does not give.
    """
    n, parsed, k = whole("n", n), Weights.parse(weights), checked_order(k)
    second = max(parsed.magnitudes, default=Fraction(0))
    failing, log_n, log_r = _order_failures(parsed), math.log10(n), math.log10(parsed.rank)
    if 1 - second < (gap := 10 ** (-log_n / 52)):
        failing.append(f"the gap needs |lambda_2| <= 1 - n^(-1/52) = {1 - gap:.3g}")
    degree, log_limit, log_bound = None, -math.inf, math.inf
    if second < 1:
        degree = math.ceil(Fraction(k * math.log(n)) / (1 - second)) | 1
        log_k, log_d = math.log10(k), math.log10(degree)
        log_limit = k / 2 * (log_n - log_k) - 27 * k * log_d - math.log10(2)
        log_bound = 1 + (k - 1) * log_k + 52 * k * log_d + log_r - (k - 2 + k % 2) * log_n
        if log_r > log_limit:
            failing.append(
                f"(7) needs r <= 10^{log_limit:.1f} at its degree {degree}, and r = 10^{log_r:.1f}"
            )
    return TheoremCheck(
        name="Theorem 2.2",
        failing=tuple(failing),
        unchecked=("n >= n_0(k), a constant that the paper does not give",),
        degree=degree,
        log10_rank_limit=log_limit,
        mmse_bound=10**log_bound if log_bound < 308 else math.inf,
        conclusion=f"MMSE <= 10^{log_bound:.1f} at degree {degree}",
    )


def _order_failures(weights: Weights) -> list[str]:
    larger = any(size > 1 for size in weights.magnitudes)
    return ["the model needs the first weight to be the largest in size"] if larger else []
