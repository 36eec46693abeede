"""Figures of the lectures: curves, a polynomial on the sphere, and directions in real data."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from sosdecomp.errors import InputError, checked_integer
from sosdecomp.moments.polynomial import Polynomial
from sosdecomp.plots.canvas import BLUE, COLORS, THEORY, labelled_axes, with_legend
from sosdecomp.tensors.arrays import column_vectors, real_array, unit_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curves(
    x: ArrayLike,
    measured: Mapping[str, ArrayLike],
    theory: Mapping[str, ArrayLike] | None = None,
    *,
    xlabel: str,
    ylabel: str,
    log: Literal["", "x", "y", "xy"] = "",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw named measurements in colour, and named predictions over them in black.

    A measurement has one value for each x, or one row of trials. Trials are drawn as their mean,
    in a band of one standard error. `log` names the logarithmic axes.
    """
    ax, places = labelled_axes(ax, xlabel, ylabel), real_array(x, "x")
    for name, values in (*measured.items(), *(theory or {}).items()):
        if places.ndim != 1 or np.shape(values)[:1] != places.shape:
            raise InputError(
                f"{name!r} has shape {np.shape(values)}, but x has shape {places.shape}. "
                "Pass a list of numbers as x, and one value or one row of trials for each."
            )
    for (name, values), color, marker in zip(measured.items(), cycle(COLORS), cycle("os^Dv")):
        trials = np.reshape(values, (len(places), -1))
        mean, count = trials.mean(axis=1), trials.shape[1]
        ax.plot(places, mean, marker=marker, ms=5, lw=1, color=color, label=name)
        if count > 1:
            error = trials.std(axis=1, ddof=1) / math.sqrt(count)
            ax.fill_between(places, mean - error, mean + error, color=color, alpha=0.2, lw=0)
    for (name, values), style in zip((theory or {}).items(), cycle(("--", ":", "-."))):
        ax.plot(places, values, style, color=THEORY, label=name)
    if "y" in log:
        ax.set_yscale("log")
    if "x" in log:
        ax.set_xscale("log")
        ax.set_xticks(places, [f"{place:g}" for place in places])
        ax.set_xticks([], minor=True)
    return with_legend(ax)


def sphere_map(
    polynomial: Polynomial,
    points: Mapping[str, ArrayLike] | None = None,
    label: str = "value",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a polynomial in three variables as a map of the sphere, with named columns on it."""
    marked = {name: column_vectors(columns, name) for name, columns in (points or {}).items()}
    if sizes := {polynomial.dimension, *map(len, marked.values())} - {3}:
        raise InputError(
            f"Only the sphere in dimension 3 has a map, not that in dimension {min(sizes)}. "
            "Pass a polynomial in variables(3), and points as columns of 3 entries."
        )
    ax = labelled_axes(ax, "longitude (degrees)", "latitude (degrees)")
    east, north = np.meshgrid(np.linspace(-180, 180, 181), np.linspace(-90, 90, 91))
    phi, theta = np.radians(east.ravel()), np.radians(north.ravel())
    grid = np.array([np.cos(theta) * np.cos(phi), np.cos(theta) * np.sin(phi), np.sin(theta)])
    shades = ax.contourf(east, north, polynomial(grid).reshape(east.shape), 16, cmap="Greys_r")
    ax.figure.colorbar(shades, ax=ax, label=label)
    for (name, columns), color in zip(marked.items(), cycle(COLORS)):
        u = unit_columns(columns)
        place = np.degrees([np.arctan2(u[1], u[0]), np.arctan2(u[2], np.hypot(u[0], u[1]))])
        marker, size = ("X", 9) if u.shape[1] <= 20 else (".", 3)
        ax.plot(*place, marker, ms=size, color=color, label=name, clip_on=False)
    ax.set(xticks=range(-180, 181, 90), yticks=range(-90, 91, 45))
    return with_legend(ax) if marked else ax


def component_images(
    components: ArrayLike,
    shape: tuple[int, int],
    titles: Sequence[str] = (),
    columns: int = 6,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw each column as an image of the given shape, scaled to its own largest entry.

    Signed entries are red and blue. If none is negative, they are grey.
    """
    vectors, (height, width) = column_vectors(components, "components"), shape
    if len(vectors) != height * width or not vectors.size:
        raise InputError(
            f"components has shape {vectors.shape}, but an image of shape {shape} has "
            f"{height * width} pixels. Pass one image in each column."
        )
    count, signed = vectors.shape[1], vectors.min() < 0
    columns = min(checked_integer("columns", columns), count)
    across, down = 1.15 * width, 1.5 * height
    ax = labelled_axes(ax, "pixel column, in each image", "pixel row")
    for index, vector in enumerate(vectors.T):
        left, top = index % columns * across, index // columns * down
        picture = ax.imshow(
            vector.reshape(shape) / (np.abs(vector).max() or 1),
            extent=(left, left + width, top + height, top),
            cmap="RdBu_r" if signed else "Greys",
            vmin=-1 if signed else 0,
            vmax=1,
        )
        if index < len(titles):
            ax.text(left + width / 2, top, titles[index], ha="center", va="bottom", size="small")
    ax.set(xlim=(0, columns * across), ylim=(top + height, height - down), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(picture, ax=ax, label="entry / largest entry", shrink=0.7)
    return ax


def projection_histogram(samples: ArrayLike, ax: "Axes | None" = None) -> "Axes":
    """Draw standardised samples against the normal density, which has no skewness."""
    values = real_array(samples, "samples").ravel()
    ax = labelled_axes(ax, r"projection $\langle u, z\rangle$, in standard deviations", "density")
    ax.hist(values, bins=45, density=True, color=BLUE, alpha=0.6, label="data")
    t = np.linspace(values.min(initial=-3), values.max(initial=3), 300)
    ax.plot(t, np.exp(-(t**2) / 2) / math.sqrt(2 * math.pi), color=THEORY, label="normal law")
    return with_legend(ax)
