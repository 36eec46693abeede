"""Figures of the orthogonal program and its rounding. Norms are in units of the cap τ."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sosdecomp.plots.canvas import (
    BLUE,
    COLORS,
    THEORY,
    VERMILION,
    grouped_bars,
    labelled_axes,
    points_under_bound,
    with_legend,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def component_mass(
    quartics: Mapping[str, ArrayLike], cap: float, ax: "Axes | None" = None
) -> "Axes":
    """Draw Ẽ⟨uᵢ,x⟩⁴ by component, for each named pseudo-expectation, against the cap."""
    ax = labelled_axes(ax, "component $i$", r"$\tilde{\mathbb{E}}\,\langle u_i, x\rangle^4$")
    grouped_bars(ax, quartics)
    ax.axhline(cap, color=THEORY, label=r"the cap $\tau$")
    return with_legend(ax)


def signal_error(
    cases: Mapping[str, tuple[ArrayLike, ArrayLike]], ax: "Axes | None" = None
) -> "Axes":
    """Draw named pairs (deficits, signal errors) under the bound √ε, and beside ε itself."""
    ylabel = r"signal error $\|M_{a\otimes a} - \tau aa^\top\|\,/\,\tau$"
    ax = labelled_axes(ax, r"deficit $\varepsilon$", ylabel)
    for (name, (deficits, errors)), color in zip(cases.items(), cycle(COLORS)):
        layer = 1 + 1 / max(np.size(deficits), 1)  # a few points lie on top of many
        ax.loglog(deficits, errors, ".", color=color, label=name, zorder=layer)
    ends = np.array([ax.dataLim.minposx, 1.0])
    ax.loglog(ends, np.sqrt(ends), color=THEORY, label=r"bound $\sqrt{\varepsilon}$")
    ax.loglog(ends, ends, ":", color=THEORY, label=r"$\varepsilon$, which is no bound")
    return with_legend(ax)


def noise_norms(
    norms: ArrayLike, mean_bound: float, tail_bound: float, ax: "Axes | None" = None
) -> "Axes":
    """Draw the sampled norms of the noise term, with the bounds on their mean and their tail."""
    ax = labelled_axes(ax, r"noise $\|M_h\|\,/\,\tau$", "density")
    ax.hist(norms, bins=45, density=True, color=BLUE, alpha=0.6, label="measured")
    ax.axvline(float(np.mean(np.asarray(norms))), color=BLUE, ls="--", label="measured mean")
    ax.axvline(mean_bound, color=THEORY, ls="--", label="bound on the mean")
    ax.axvline(tail_bound, color=THEORY, label="tail bound")
    return with_legend(ax)


def eigenvector_error(
    norms: ArrayLike, errors: ArrayLike, bounds: ArrayLike, ax: "Axes | None" = None
) -> "Axes":
    """Draw how far perturbations of the given norms move a top eigenvector."""
    ax = labelled_axes(ax, r"perturbation $\rho = \|\Delta\|$", r"error $1 - \langle v,a\rangle^2$")
    points_under_bound(ax, norms, errors, bounds, r"bound $(1 - \sqrt{1 - 4\rho^2})/2$")
    return with_legend(ax)


def rounding_error(
    gammas: ArrayLike, errors: ArrayLike, bounds: ArrayLike, ax: "Axes | None" = None
) -> "Axes":
    """Draw the error of single rounding draws against γ. A bound is NaN where none applies."""
    ylabel = r"error $1 - \langle v,a\rangle^2$"
    ax = labelled_axes(ax, r"weight of the signal, $\gamma = \langle g, a\otimes a\rangle$", ylabel)
    points_under_bound(ax, gammas, errors, bounds, r"bound, with probability $1 - q$")
    ax.axhline(0.01, color=VERMILION, ls="--", label="success: error below 0.01")
    ax.set(xscale="log", yscale="log")
    ax.set_ylim(bottom=max(ax.get_ylim()[0], 1e-17), top=30)
    return with_legend(ax, "upper right")


def success_rates(rates: Mapping[str, ArrayLike], ax: "Axes | None" = None) -> "Axes":
    """Draw the share of draws that return each of d components, against 1/d."""
    ax = labelled_axes(ax, "component $i$", r"share of draws that return $\pm u_i$")
    ax.axhline(1 / grouped_bars(ax, rates), color=THEORY, label="$1/d$")
    return with_legend(ax)
