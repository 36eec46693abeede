"""Figures of overcomplete components, the lift and the junk term."""

import math
from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sosdecomp.errors import InputError
from sosdecomp.plots.canvas import (
    BLUE,
    COLORS,
    THEORY,
    VERMILION,
    labelled_axes,
    points_under_bound,
    with_legend,
)
from sosdecomp.tensors.arrays import column_vectors, unit_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def fourth_moments(samples: ArrayLike, mean: float, ax: "Axes | None" = None) -> "Axes":
    """Draw samples of k·E⟨u₁,x⟩⁴ under planted laws, with their exact mean."""
    ax = labelled_axes(
        ax, r"$k\,\mathbb{E}\,\langle u_1, x\rangle^4$ under the planted law", "density"
    )
    ax.hist(samples, bins=45, density=True, color=BLUE, alpha=0.6, label="random components")
    ax.axvline(mean, color=THEORY, label=r"mean $1 + 3(k-1)/(d(d+2))$")
    ax.axvline(1, color=THEORY, ls=":", label="orthonormal components")
    return with_legend(ax)


def lifted_spectrum(U: ArrayLike, ax: "Axes | None" = None) -> "Axes":
    """Draw the spectrum of Σ L(uᵢ)L(uᵢ)ᵀ for the directions of U's columns.

    Over it go the Marchenko-Pastur law, and the top eigenvalue without the projection.
    """
    components = unit_columns(column_vectors(U, "U"))
    d, k = components.shape
    if d < 2 or k < 1:
        raise InputError(f"U has shape {(d, k)}. Pass at least one column of two or more entries.")
    squares, D = (components.T @ components) ** 2, (d - 1) * (d + 2) // 2
    spectrum = np.linalg.eigvalsh(squares - 1 / d)[-D:]
    outlier = np.linalg.eigvalsh(squares)[-1]
    low, high = ((1 - 1 / d) * (1 + sign * math.sqrt(k / D)) ** 2 for sign in (-1, 1))
    t = np.linspace(low, high, 300)
    shape = np.sqrt((high - t[1:]) * (t[1:] - low)) / t[1:]
    density = np.append(0, shape) / (2 * math.pi * (1 - 1 / d) * min(k / D, 1))

    ax = labelled_axes(
        ax, rf"eigenvalue of $\Sigma_i\, w_i w_i^\top$ ($d = {d}$, $k = {k}$)", "density"
    )
    ax.hist(spectrum, bins="sqrt", density=True, color=BLUE, alpha=0.6, label="with the projection")
    ax.plot(t, density, color=THEORY, label="Marchenko–Pastur law")
    ax.plot(outlier, 0, "^", color=VERMILION, ms=9, clip_on=False, label="top one, without it")
    ax.axvline(k / d, ymax=0.3, color=THEORY, ls=":", label="$k/d$")
    return with_legend(ax)


def lift_slack(
    dimensions: ArrayLike, slacks: ArrayLike, edges: ArrayLike, ax: "Axes | None" = None
) -> "Axes":
    """Draw the slack Λ that planted laws need, against its predicted edge and its limit 1."""
    ax = labelled_axes(ax, "dimension $d$, with $k = d^{1.5}$", r"slack $\Lambda$")
    points_under_bound(ax, dimensions, slacks, edges, r"edge $s(1 + \sqrt{k/D})^2$")
    ax.axhline(1, color=THEORY, ls=":", label=r"limit as $d \to \infty$")
    return with_legend(ax)


def unlifting_error(
    deltas: ArrayLike, errors: ArrayLike, bounds: ArrayLike, ax: "Axes | None" = None
) -> "Axes":
    """Draw the error after un-lifting against the error δ before it."""
    ax = labelled_axes(ax, r"lifted error $\delta$", r"error $1 - \langle\hat{u},u\rangle^2$")
    points_under_bound(ax, deltas, errors, bounds, r"bound $2s\delta/(1 - \delta)$")
    return with_legend(ax)


def best_overlaps(overlaps: Mapping[str, ArrayLike], ax: "Axes | None" = None) -> "Axes":
    """Draw each component's best squared overlap with any draw, for each named stage."""
    ax = labelled_axes(ax, "components, best first", "best squared overlap")
    for (name, values), color in zip(overlaps.items(), cycle(COLORS)):
        ranked = np.sort(values)[::-1]
        ax.plot(np.arange(1, len(ranked) + 1), ranked, ".", color=color, label=name)
    ax.axhline(0.99, color=THEORY, ls="--", label="0.99, the lemma's success")
    return with_legend(ax)


def junk_scaling(
    dimensions: ArrayLike, norms: ArrayLike, lossy_bounds: ArrayLike, ax: "Axes | None" = None
) -> "Axes":
    """Draw ‖J‖ and its lossy bound at k = d^1.5, each with the power of d that theory gives it.

    The lines' slopes are theory; their heights are fitted.
    """
    ax = labelled_axes(ax, "dimension $d$, with $k = d^{1.5}$", "operator norm")
    d = np.asarray(dimensions, dtype=float)
    ticks = np.unique(d)
    for values, color, name, power, style, rate in (
        (lossy_bounds, VERMILION, r"lossy bound $\mu\|U\|^4$", 0.5, "--", "$k^2/d^{2.5}$"),
        (norms, BLUE, r"junk term $\|J\|$", 0.0, "-", "$k/d^{1.5}$"),
    ):
        height = np.median(np.asarray(values) / d**power)
        ax.loglog(d, values, ".", color=color, alpha=0.6, label=name)
        ax.loglog(ticks, height * ticks**power, style, color=THEORY, label=f"rate {rate}")
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_xticks([], minor=True)
    return with_legend(ax)
