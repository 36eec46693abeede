"""A test of degree 4 that tells a low-rank tensor of order 3 from noise, up to r near n³."""

import math
from dataclasses import dataclass
from fractions import Fraction

from numpy.typing import ArrayLike

from sosdecomp.lowdegree.networks import Network, distinct_mean
from sosdecomp.lowdegree.weights import (
    Number,
    Sums,
    WeightList,
    Weights,
    to_float,
    weight_runs,
    whole,
)
from sosdecomp.tensors.symmetric import as_tensor

TETRAHEDRON: Network = ((1, 2, 3), (1, 4, 5), (2, 4, 6), (3, 5, 6))


@dataclass(frozen=True, slots=True, kw_only=True)
class DetectionMoments:
    """The exact moments of the statistic X, whose mean under the null is 0."""

    planted_mean: Fraction
    planted_variance: Fraction
    null_variance: Fraction

    @property
    def separation(self) -> float:
        """The planted mean, in standard deviations of the null."""
        return math.sqrt(to_float(self.planted_mean**2 / self.null_variance))

    @property
    def false_alarm_bound(self) -> float:
        """Chebyshev's bound on the chance of calling noise low rank; above 1 it says nothing."""
        return to_float(4 * self.null_variance / self.planted_mean**2)

    @property
    def miss_bound(self) -> float:
        """Chebyshev's bound on the chance of calling a planted tensor noise."""
        return to_float(4 * self.planted_variance / self.planted_mean**2)


@dataclass(frozen=True, slots=True)
class Detection:
    """The outcome of the test on one tensor."""

    statistic: float
    moments: DetectionMoments

    @property
    def threshold(self) -> float:
        return to_float(self.moments.planted_mean / 2)

    @property
    def low_rank(self) -> bool:
        return self.statistic > self.threshold


def detection_statistic(T: ArrayLike) -> float:
    """Return X, the mean of T_abc T_ade T_bdf T_cef over distinct indices a to f."""
    return float(distinct_mean(T, TETRAHEDRON))


def detection_moments(n: Number, weights: WeightList) -> DetectionMoments:
    """Return the moments of X for these weights, and under a Gaussian null of equal variance."""
    n, runs = whole("n", n, least=6), weight_runs(weights)
    sums, unit = Sums(Weights.parse(runs)), runs[0][0] ** 4
    M = sums.distinct
    variance = (
        24 * M([2, 2, 2, 2]) / math.perm(n, 6)
        + 288 * M([4, 2, 2]) / math.perm(n, 5)
        + 432 * M([4, 4]) / math.perm(n, 4)
        + 96 * (M([6, 2]) + M([4, 4])) / math.perm(n, 3)
    )
    return DetectionMoments(
        planted_mean=unit * sums.power(4),
        planted_variance=unit**2 * variance,
        null_variance=unit**2 * 24 * sums.power(2) ** 4 / math.perm(n, 6),
    )


def detect(T: ArrayLike, weights: WeightList) -> Detection:
    """Decide whether T is a sum of sign vectors cubed, with these weights, or Gaussian noise."""
    tensor = as_tensor(T, order=3)
    moments = detection_moments(len(tensor), weights)
    return Detection(detection_statistic(tensor), moments)
