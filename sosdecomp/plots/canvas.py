"""The axes and the colours that the figures share."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7"
COLORS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE)
THEORY = "#222222"


def labelled_axes(ax: "Axes | None", xlabel: str, ylabel: str) -> "Axes":
    """Label and return `ax`, or new axes if it is None. Only then does pyplot load."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(layout="constrained")
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def with_legend(ax: "Axes", place: Any = "best") -> "Axes":
    ax.legend(loc=place, fontsize="small", framealpha=0.85, edgecolor="none")
    return ax


def points_under_bound(
    ax: "Axes", x: ArrayLike, measured: ArrayLike, bounds: ArrayLike, label: str
) -> None:
    """Draw measurements as points, and their bounds as one line."""
    order = np.argsort(x)
    ax.plot(x, measured, ".", color=BLUE, ms=4, alpha=0.5, label="measured")
    ax.plot(np.asarray(x)[order], np.asarray(bounds)[order], color=THEORY, label=label)


def grouped_bars(ax: "Axes", series: Mapping[str, ArrayLike]) -> int:
    """Draw named series side by side over the positions 1, 2, …, and return how many there are."""
    heights = np.array(list(series.values()))
    positions, width = np.arange(1, heights.shape[1] + 1), 0.8 / len(series)
    for index, (name, color) in enumerate(zip(series, cycle(COLORS))):
        offset = (index + 0.5) * width - 0.4
        ax.bar(positions + offset, heights[index], width, color=color, alpha=0.8, label=name)
    ax.locator_params(axis="x", integer=True)
    return len(positions)
