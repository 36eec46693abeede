"""`sosdecomp lowdegree`: Corr², MMSE and the paper's bounds, and the two panels."""

import argparse
import math
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from sosdecomp import plots, sweeps
from sosdecomp.cli.options import add_json, add_overwrite, add_plot
from sosdecomp.cli.outputs import check_figure, figure_saved_to, print_json
from sosdecomp.errors import InputError, checked_integer
from sosdecomp.lowdegree.bounds import bounds_if_any
from sosdecomp.lowdegree.correlation import corr2, mmse
from sosdecomp.lowdegree.models import checked_delta
from sosdecomp.lowdegree.problem import CONVENTIONS, Problem, degree_limit
from sosdecomp.lowdegree.theorems import theorem_2_1, theorem_2_2
from sosdecomp.lowdegree.threshold import curve_point
from sosdecomp.lowdegree.weights import Weights, rational, tail_weights, whole

_COLUMNS = {"corr2": "Corr^2", "mmse": "MMSE", "b19": "bound (19)", "b23": "bound (23)"}
_POINTS = 37


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The tensor is a weighted sum of r random sign vectors of length n, each to the power k. "
        "Corr^2 is the best squared correlation of a polynomial in its entries with one coordinate "
        "of the first vector. Numbers may be written as 1000, 1e9 or 3/4."
    )
    parser.add_argument("-n", "--n", "--dimension", default="1e6", help="dimension (default: 1e6)")
    parser.add_argument("-r", "--r", "--rank", help="rank (default: n^(k/2), the threshold)")
    parser.add_argument("-D", "--degree", help="highest degree (default: 5, or the limit for k)")
    parser.add_argument("-k", "--k", "--order", default="3", help="order (default: 3)")
    parser.add_argument(
        "--entries",
        default="all",
        help=f"the entries seen: {', '.join(CONVENTIONS)}, or sizes such as 1,3 (default: all)",
    )
    weights = parser.add_argument_group("weights").add_mutually_exclusive_group()
    weights.add_argument(
        "--tail",
        help="weights (1, TAIL, ..., TAIL); write a negative one as --tail=-1/2 (default: 1/2)",
    )
    weights.add_argument("--delta", help="weights (1 + DELTA, 1, ..., 1)")
    weights.add_argument(
        "--weights", nargs="+", help="any weights, such as 1,3/4,-1/2; 1/2x999 repeats 1/2"
    )
    output = parser.add_argument_group("output")
    output.add_argument("--exact", action="store_true", help="give fractions, with no rounding")
    add_json(output)
    add_plot(output, "Corr^2 against the rank, and the phase diagram,", "lowdegree.png")
    add_overwrite(output, "the figure")
    output.add_argument("--workers", type=int, default=1, help="processes for --plot (default: 1)")


def run(arguments: argparse.Namespace) -> int:
    n, k = whole("n", arguments.n), whole("k", arguments.k, least=3)
    entries = arguments.entries.lower()
    if entries[:1].isdigit():
        entries = [whole("A size in entries", size) for size in _items([entries])]
    limit = degree_limit(k, entries)
    degree = min(5, limit) if arguments.degree is None else whole("degree", arguments.degree, 0)
    weights = _weights(arguments, n, k)
    problem = Problem.parse(n, weights, degree, k, entries)
    r = problem.weights.rank
    if arguments.plot:
        check_figure(arguments.plot, arguments.overwrite)
        checked_integer("workers", arguments.workers)
        tail = _plotted_tail(problem, weights)

    # The highest degree comes first, since only it can be refused.
    degrees = range(degree, 0, -1) or [0]
    rows = [_row(n, weights, d, k, entries, arguments.exact) for d in degrees][::-1]
    theorems = [theorem_2_1(n, weights, degree, k), theorem_2_2(n, weights, k)]
    if arguments.plot:
        _draw(arguments, problem, tail, k, entries)
    if arguments.json:
        rows = [{name: _plain(value) for name, value in row.items()} for row in rows]
        checks = {
            check.name: {
                "holds": check.holds,
                "failing": check.failing,
                "unchecked": check.unchecked,
            }
            for check in theorems
        }
        problem_fields = {"n": n, "r": r, "k": k, "entries": entries}
        print_json(problem_fields | rows[-1] | {"degrees": rows, "theorems": checks})
        return 0

    exponent = f" = n^{math.log(r) / math.log(n):.3f}" if n > 1 else ""
    print(f"n = {_short(n)}, r = {_short(r)}{exponent}, order k = {k}, entries: {entries}")
    print(f"weights: {_describe(problem.weights)}\n")
    print(*_exact_lines(rows) if arguments.exact else _table(rows), sep="\n")
    if rows[-1]["b19"] is None:
        print(f"The bounds need a degree of at most r, and of at most {degree_limit(k)}.")
    print("", *theorems, sep="\n")
    if arguments.plot:
        print(f"Wrote {arguments.plot}")
    return 0


def _items(texts: list[str]) -> list[str]:
    return " ".join(texts).replace(",", " ").split()


def _weights(arguments: argparse.Namespace, n: int, k: int) -> list[Any]:
    if arguments.weights:
        items = (item.lower().partition("x") for item in _items(arguments.weights))
        weights = [(value, count) if times else value for value, times, count in items]
        rank = Weights.parse(weights).rank
        if arguments.r is not None and whole("r", arguments.r) != rank:
            raise InputError(f"r={arguments.r}, but there are {rank} weights. Leave r out.")
        return weights
    r = math.isqrt(n**k) if arguments.r is None else arguments.r
    if arguments.delta is None:
        return tail_weights(r, "1/2" if arguments.tail is None else arguments.tail)
    return tail_weights(r, 1 / (1 + checked_delta(arguments.delta)))


def _row(
    n: int, weights: list[Any], degree: int, k: int, entries: Any, exact: bool
) -> dict[str, Any]:
    bounds = bounds_if_any(n, weights, degree, k, exact=exact)
    return {
        "degree": degree,
        "corr2": corr2(n, weights, degree, k, entries, exact=exact),
        "mmse": mmse(n, weights, degree, k, entries, exact=exact),
        "b19": bounds and bounds.b19,
        "b23": bounds and bounds.b23,
    }


def _table(rows: list[dict[str, Any]]) -> list[str]:
    lines = [["degree", *_COLUMNS.values()]]
    for row in rows:
        cells = ("-" if row[name] is None else f"{row[name]:.10g}" for name in _COLUMNS)
        lines.append([str(row["degree"]), *cells])
    return [f"{first:>6}" + "".join(f"{cell:>18}" for cell in rest) for first, *rest in lines]


def _exact_lines(rows: list[dict[str, Any]]) -> list[str]:
    return [
        f"degree {row['degree']}  {title:<10} = {_plain(row[name])}"
        for row in rows
        for name, title in _COLUMNS.items()
        if row[name] is not None
    ]


def _plain(value: Any) -> Any:
    """Write a fraction as text, and infinity as JSON's null."""
    if isinstance(value, Fraction):  # Python's own conversion stops at 4300 digits.
        return f"{Decimal(value.numerator)}/{Decimal(value.denominator)}".removesuffix("/1")
    return None if value == math.inf else value


def _short(count: int) -> str:
    """Write a count in the shorter of its plain and scientific forms, rounded only if long."""
    scientific = f"{Decimal(count).normalize(Context(prec=15)):e}".replace("+", "")
    return scientific if count >= 10**6 and len(scientific) < len(str(count)) else str(count)


def _describe(weights: Weights) -> str:
    runs = [f"{value}" + f" ({_short(count)} times)" * (count > 1) for value, count in weights.tail]
    return ", ".join(["1", *runs[:8], *["..."] * (len(runs) > 8)])


def _plotted_tail(problem: Problem, weights: list[Any]) -> Fraction:
    if problem.n == 1 or problem.degree == 0:
        raise InputError("There are no curves to plot for n=1 or degree=0. Pass larger values.")
    first, *rest = (rational("A weight", w[0] if isinstance(w, tuple) else w) for w in weights)
    if len(set(rest)) != 1:
        raise InputError(
            "The plot varies the rank, so all weights after the first must be equal. "
            "Use --tail in place of --weights, or leave out --plot."
        )
    return rest[0] / first


def _draw(
    arguments: argparse.Namespace, problem: Problem, tail: Fraction, k: int, entries: Any
) -> None:
    alphas = [k / 2 - 0.7 + 0.9 * step / (_POINTS - 1) for step in range(_POINTS)]
    cells = sweeps.grid(degree=range(1, problem.degree + 1), alpha=alphas)
    settings = {"n": problem.n, "k": k, "entries": entries, "tail": str(tail)}
    rows = sweeps.run(curve_point, cells, settings=settings, workers=arguments.workers)
    with figure_saved_to(arguments.plot, 11.5, 4.6) as figure:
        left, right = figure.subplots(1, 2)
        title = f"A. Best correlation at n = {_short(problem.n)} (tail {tail}, entries: {entries})"
        plots.correlation_curves(rows, left).set_title(title)
        title = "B. The rank that each degree reaches" if k == 3 else f"B. Regimes at order {k}"
        plots.phase_diagram(k, right).set_title(title)
