"""Where low-degree polynomials stop: the exact curves, and the phase diagram."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from sosdecomp.errors import InputError
from sosdecomp.lowdegree.problem import checked_order
from sosdecomp.lowdegree.threshold import TRANSITION_EXPONENTS
from sosdecomp.plots.canvas import (
    BLUE,
    COLORS,
    GREEN,
    ORANGE,
    THEORY,
    VERMILION,
    labelled_axes,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALPHA = r"$\alpha = \log r \,/\, \log n$"
_DEGREE_COLORS = ("#56B4E9", *COLORS, "#777777")


def correlation_curves(rows: Sequence[Mapping[str, Any]], ax: "Axes | None" = None) -> "Axes":
    """Draw Corr² against α, one curve for each degree, from a sweep of `lowdegree.curve_point`."""
    if not rows or any({"alpha", "degree", "corr2"} - row.keys() for row in rows):
        raise InputError(
            "There are no curves to draw. Pass the rows of sweeps.run(lowdegree.curve_point, "
            "sweeps.grid(n=..., alpha=..., degree=...))."
        )
    ax = labelled_axes(ax, _ALPHA, r"Corr$^2$")
    degrees = sorted({row["degree"] for row in rows})
    for degree in degrees:
        curve = sorted((row for row in rows if row["degree"] == degree), key=lambda r: r["alpha"])
        alphas, color = [row["alpha"] for row in curve], _DEGREE_COLORS[(degree - 1) % 7]
        width = 4 if _hidden(rows, degree) else 1.6
        ax.plot(
            alphas, [row["corr2"] for row in curve], color=color, lw=width, label=f"$D = {degree}$"
        )
    if bounded := [(row["alpha"], row["bound"]) for row in curve if row["bound"] is not None]:
        ax.plot(
            *zip(*bounded, strict=True), "--", color=color, label=f"bound (19)\nfor $D = {degree}$"
        )

    k, entries = rows[0]["k"], str(rows[0]["entries"])
    table = TRANSITION_EXPONENTS.get(entries.replace("upper", "top"), {}) if k == 3 else {}
    marks = {table[degree]: 0.6 for degree in degrees if degree in table} | {Fraction(k, 2): 2}
    marks = {alpha: width for alpha, width in marks.items() if alphas[0] <= alpha <= alphas[-1]}
    for alpha, width in marks.items():
        ax.axvline(float(alpha), color=THEORY, lw=width, zorder=1)
    top = ax.secondary_xaxis("top")
    top.set_xticks(list(map(float, marks)), list(map(str, marks)))
    top.spines["top"].set_visible(False)
    ax.set_ylim(-0.03, 1.03)
    ax.margins(x=0)
    ax.legend(loc="upper right", fontsize="small", frameon=False, handlelength=1.5, borderpad=0)
    return ax


def phase_diagram(k: int = 3, ax: "Axes | None" = None) -> "Axes":
    """Draw the regimes of rank r = n^α and, for order 3, the α that each degree reaches."""
    k = checked_order(k)
    ax = labelled_axes(ax, "degree $D$", _ALPHA)
    borders = (-0.12, k / 2, k - 1, k, k + k / 8)
    regimes = (
        (GREEN, r"easy: degree $O(\log n)$ recovers $a_1$"),
        (ORANGE, "hard for low degree, yet unique"),
        (VERMILION, "uniqueness not guaranteed" + ("; detected at degree 4" if k == 3 else "")),
        (THEORY, "the detection test fails too"),
    )
    for low, high, (color, text) in zip(borders, borders[1:], regimes, strict=False):
        ax.axhspan(low, high, color=color, alpha=0.13, lw=0)
        middle = (low + high) / 2 if low > 0 else k / 6
        ax.text(7.6, middle, text, ha="right", va="center", size="small")
    ax.axhline(k / 2, color=THEORY, lw=2)
    ax.set(xlim=(0.5, 7.7), ylim=(borders[0], borders[-1]), xticks=range(1, 8))
    if k != 3:
        return ax
    styles = ((BLUE, "o", 11), (VERMILION, "s", 7), (GREEN, "^", 4))
    for (entries, row), (color, marker, size) in zip(
        TRANSITION_EXPONENTS.items(), styles, strict=True
    ):
        alphas = list(map(float, row.values()))
        ax.plot(list(row), alphas, marker, ms=size, color=color, mfc="none", mew=1.5, label=entries)
    for degree in range(2, 8):
        best = max(row.get(degree, Fraction(0)) for row in TRANSITION_EXPONENTS.values())
        ax.text(degree + 0.17, float(best), str(best), va="top", size="x-small")
    ax.legend(
        title="entries seen",
        loc="center left",
        bbox_to_anchor=(0, 0.72),
        fontsize="small",
        title_fontsize="small",
        edgecolor="none",
    )
    return ax


def _hidden(rows: Sequence[Mapping[str, Any]], degree: int) -> bool:
    """Whether the curve of the next degree would cover this one."""
    own, following = (
        {r["alpha"]: r["corr2"] for r in rows if r["degree"] == d} for d in (degree, degree + 1)
    )
    return all(abs(following.get(alpha, -1) - value) < 0.03 for alpha, value in own.items())
