"""`sosdecomp sweep`: the recovery rate against (d, k), or against noise."""

import argparse
import dataclasses
import sys
from decimal import Decimal
from typing import Any

from sosdecomp.cli.decompose import add_method_options
from sosdecomp.cli.options import add_json, add_overwrite, add_plot, path
from sosdecomp.cli.outputs import check_figure, check_suffix, figure_saved_to, print_json
from sosdecomp.errors import InputError
from sosdecomp.plots.sweeps import recovery_curves, recovery_map
from sosdecomp.sweeps.rates import MODELS, RecoveryRate, recovery_rate
from sosdecomp.sweeps.runner import CELL_LIMIT

_DEFAULTS: dict[str, dict[str, str | None]] = {
    "rank": {"d": "4:8:2", "k": "2:14:3", "noise": "0"},
    "noise": {"d": "6,12", "k": None, "noise": "0:2:0.25"},
}


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(
        title="sweeps", dest="kind", metavar="{rank,noise}", required=True
    )
    for kind, summary in [
        ("rank", "against dimension and rank, for random unit components"),
        ("noise", "against noise, for orthonormal components"),
    ]:
        sweep = kinds.add_parser(
            kind,
            help=summary,
            description=f"Measure the recovery rate {summary}.",
            epilog="VALUES are numbers (4 6 8, or 4,6,8) or ranges with both ends (4:8:2).",
        )
        _configure_kind(sweep, kind)


def _configure_kind(parser: argparse.ArgumentParser, kind: str) -> None:
    for axis, flags, meaning in [
        ("d", ("-d", "--dimension"), "dimensions"),
        ("k", ("-k", "--rank"), "ranks"),
        ("noise", ("--noise",), "flattening norms of the noise"),
    ]:
        default = _DEFAULTS[kind][axis]
        parser.add_argument(
            *flags,
            dest=axis,
            nargs="+",
            default=default and [default],
            metavar="VALUES",
            help=f"{meaning} (default: {default or 'k = d'})",
        )
    parser.add_argument("--trials", type=int, default=5, help="tensors at each point (default: 5)")
    parser.add_argument(
        "--model",
        type=str.lower,
        choices=MODELS,
        default="overcomplete" if kind == "rank" else "orthogonal",
        help="the planted components (default: %(default)s)",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        default=0.9,
        help="the cos^2 at which a component counts as found (default: 0.9)",
    )
    add_method_options(parser)
    place = parser.add_argument_group("where to run").add_mutually_exclusive_group()
    place.add_argument("--workers", type=int, help="local processes (default: one for each core)")
    place.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, tcp://HOST:PORT")
    output = parser.add_argument_group("output")
    add_json(output)
    output.add_argument(
        "-o",
        "--output",
        default="sweep.jsonl",
        type=path,
        metavar="TRIALS",
        help="the file that gets each trial; those in it are not run again (default: sweep.jsonl)",
    )
    add_plot(output, "the rates", f"sweep-{kind}.png")
    add_overwrite(output, "the figure")


def run(arguments: argparse.Namespace) -> int:
    d, k, noise = (_values(texts) for texts in (arguments.d, arguments.k, arguments.noise))
    if arguments.kind == "rank" and len(noise) > 1:
        raise InputError(
            "A rank sweep has one noise level. For several, use: sosdecomp sweep noise"
        )
    check_suffix(arguments.output, "trials (--json prints the rates)", ".jsonl")
    if arguments.plot:
        check_figure(arguments.plot, arguments.overwrite)
    passed = ("model", "method", "refine", "solver", "threshold", "workers", "scheduler")
    try:
        rates = recovery_rate(
            d,
            k if arguments.k else None,
            noise,
            arguments.trials,
            rng=arguments.seed,
            path=arguments.output,
            **{name: getattr(arguments, name) for name in passed},
        )
    except KeyboardInterrupt:
        print(
            f"\nFinished trials are in {arguments.output}; the same command resumes.",
            file=sys.stderr,
        )
        raise
    if arguments.plot:
        with figure_saved_to(arguments.plot, 6.4, 4.4) as figure:
            draw = recovery_map if arguments.kind == "rank" else recovery_curves
            draw(rates, figure.add_subplot()).set_title(
                f"{arguments.model.capitalize()} model, method {arguments.method}, "
                f"{arguments.trials} trials a point"
            )
    if arguments.json:
        print_json({"rates": [dataclasses.asdict(point) for point in rates]})
        return 0
    print(f"{'d':>5}{'k':>6}{'noise':>8}  all found  components  before refining  certified")
    print(*map(_row, rates), sep="\n")
    print(f"Found means cos^2 >= {arguments.threshold:g}. Each trial is in {arguments.output}.")
    if arguments.plot:
        print(f"Wrote {arguments.plot}")
    return 0


def _row(point: RecoveryRate) -> str:
    whole = f"{round(point.rate * point.trials)}/{point.trials}"
    rounded = "-" if point.rounded_share is None else f"{point.rounded_share:.1%}"
    return (
        f"{point.d:>5}{point.k:>6}{point.noise:>8g}{whole:>11}{point.share:>12.1%}"
        f"{rounded:>17}{point.certified:>11.0%}"
    )


def _values(texts: list[str] | None) -> list[Any]:
    """Count in decimals, so that 0:1:0.1 holds the same 0.3 as one that is typed."""
    values: list[Decimal] = []
    for item in ",".join(texts or ()).replace(",", " ").split():
        try:
            numbers = [Decimal(part) for part in item.split(":")]
            first, last, step = (*numbers, *[numbers[0], Decimal(1)][len(numbers) - 1 :])
            count = int((last - first) // step) + 1 if first <= last and step > 0 else 0
        except (ArithmeticError, ValueError):
            count = 0
        if not 0 < count <= CELL_LIMIT:
            raise InputError(
                f"{item!r} is neither a number nor a range of 1 to {CELL_LIMIT:,} values. "
                "Write values as 4,6,8 or as FIRST:LAST:STEP, such as 4:8:2."
            )
        values += [first + step * i for i in range(count)]
    return [int(x) if x.is_integer() else x for x in dict.fromkeys(map(float, values))]
