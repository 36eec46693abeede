"""Measured recovery rates, beside the ranks at which theory expects them to fall."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from sosdecomp.errors import InputError
from sosdecomp.plots.canvas import COLORS, THEORY, VERMILION, labelled_axes, with_legend
from sosdecomp.tensors.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def recovery_map(rates: Sequence[Any], ax: "Axes | None" = None) -> "Axes":
    """Colour each (d, k) of `sweeps.recovery_rate`, at one noise level, by its recovery rate."""
    if len(noises := {point.noise for point in rates}) != 1:
        raise InputError(f"The rates have {len(noises)} noise levels. Pass those of one level.")
    ax = labelled_axes(ax, "dimension $d$", "rank $k$")
    dimensions, columns = np.unique([point.d for point in rates], return_inverse=True)
    ranks, rows = np.unique([point.k for point in rates], return_inverse=True)
    table = np.full((len(ranks), len(dimensions)), np.nan)
    table[rows, columns] = [point.rate for point in rates]
    across, up = _edges(dimensions), _edges(ranks)
    mesh = ax.pcolormesh(across, up, table, cmap="YlGnBu", vmin=0, vmax=1, alpha=0.5)
    ax.figure.colorbar(mesh, ax=ax, label="share of trials with every component found")
    d = np.linspace(across[0], across[-1], 100)
    ax.plot(d, d, ":", color=THEORY, label="$k = d$")
    ax.plot(d, d**1.5, color=THEORY, label="$k = d^{1.5}$")
    ax.plot(d, (d + 1) * (d + 2) / 6, "--", color=VERMILION, label="identifiability limit")
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    ax.set(xticks=dimensions[:: len(dimensions) // 12 + 1], yticks=ranks[:: len(ranks) // 12 + 1])
    return with_legend(ax)


def recovery_curves(rates: Sequence[Any], ax: "Axes | None" = None) -> "Axes":
    """Draw the share of components found against noise, one colour for each (d, k).

    Dashed lines show the share before refinement, where that differs.
    """
    ax = labelled_axes(ax, "noise (flattening norm)", "share of components found")
    for (d, k), color in zip(sorted({(point.d, point.k) for point in rates}), cycle(COLORS)):
        points = sorted((p for p in rates if (p.d, p.k) == (d, k)), key=lambda p: p.noise)
        noises, shares, rounded = np.array(
            [(p.noise, p.share, p.rounded_share) for p in points], float
        ).T
        ax.plot(noises, shares, "o-", color=color, ms=4, label=f"$d = {d}$, $k = {k}$")
        if (np.abs(rounded - shares) > 0).any():
            ax.plot(noises, rounded, "x--", color=color, ms=4, label="before refinement")
    ax.set_ylim(-0.03, 1.03)
    return with_legend(ax)


def _edges(centres: Array) -> Array:
    """Return the borders of cells around ascending values."""
    steps = np.diff(centres) if len(centres) > 1 else np.ones(1)
    last = centres[-1] + steps[-1] / 2
    return np.r_[max(centres[0] - steps[0] / 2, 0.5), (centres[:-1] + centres[1:]) / 2, last]
