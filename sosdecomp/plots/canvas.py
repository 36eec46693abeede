"""The axes and the colours that the figures share."""

from typing import TYPE_CHECKING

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
