"""``sosdecomp decompose FILE``: from a tensor file to its components."""

import argparse
import json
import logging
from pathlib import Path

from sosdecomp.cli.figures import check_figure, figure_saved_to
from sosdecomp.cli.tensor_options import add_tensor_options, check_output, describe, read_tensor
from sosdecomp.plots.decomposition import decomposition_components, decomposition_weights
from sosdecomp.programs import SOLVERS
from sosdecomp.recovery.decompose import METHODS, decompose
from sosdecomp.recovery.result import Decomposition
from sosdecomp.recovery.saving import as_record, result_format

_ROWS_SHOWN, _COLUMNS_SHOWN = 20, 8

_log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rank", type=int, metavar="K", help="the number of components (default: from the data)"
    )
    add_method_options(parser)
    parser.add_argument(
        "--symmetrize",
        action="store_true",
        help="fit the symmetric part even if the tensor is far from symmetric",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="stop searching after about this long, and report the best result so far",
    )
    add_tensor_options(parser)
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print one JSON object, not a summary")
    output.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="RESULT",
        help="write the result as .npz, .mat, .json or .csv; may be given more than once",
    )
    output.add_argument(
        "--plot",
        nargs="?",
        const="",
        metavar="FIGURE",
        help="draw weights and components as .png, .pdf or .svg (default: NAME-components.png)",
    )


def add_method_options(parser: argparse.ArgumentParser) -> None:
    """The options that `sosdecomp sweep` has too."""
    parser.add_argument(
        "--method", type=str.lower, choices=METHODS, default="auto", help="(default: auto)"
    )
    parser.add_argument(
        "--solver",
        type=str.lower,
        choices=SOLVERS,
        default="auto",
        help="a named solver solves the lecture's stated SDP (default: auto, the fast route)",
    )
    parser.add_argument(
        "--no-refine",
        dest="refine",
        action="store_false",
        help="keep the components as rounding gives them",
    )
    parser.add_argument("--seed", type=_seed, default=0, help="for every random draw (default: 0)")


def run(arguments: argparse.Namespace) -> int:
    plot = arguments.plot
    if plot == "":
        plot = f"{Path(arguments.file).stem}-components.png"
    for path in arguments.output:
        check_output(path, arguments.file)
        result_format(path)
    if plot:
        check_figure(plot, arguments.file)
    _log.info("reading %s", arguments.file)
    file = read_tensor(arguments)
    result = decompose(
        file.tensor,
        arguments.rank,
        method=arguments.method,
        refine=arguments.refine,
        solver=arguments.solver,
        symmetrize=arguments.symmetrize,
        rng=arguments.seed,
        time_limit=arguments.time_limit,
    )
    # Neither a full disk nor a closed pipe may cost the other copy of the result.
    try:
        for path in arguments.output:
            result.save(path)
        if plot:
            _draw(result, plot)
    finally:
        if arguments.json:
            print(json.dumps(as_record(result) | {"input_notes": file.notes}))
        else:
            print(*describe(file), result, *_components(result), sep="\n")
    if not arguments.json:
        for path in filter(None, [*arguments.output, plot]):
            print(f"Wrote {path}")
    return 0


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 0")
    return int(text)


def _components(result: Decomposition) -> list[str]:
    """A table that fits a terminal: one component a row."""
    if not result.rank:
        return []
    shown = result.components[:_COLUMNS_SHOWN, :_ROWS_SHOWN].T
    more = " ..." if result.dimension > _COLUMNS_SHOWN else ""
    lines = [f"\n{'weight':>12}   component"]
    for weight, entries in zip(result.weights, shown, strict=False):
        lines.append(f"{weight:>12.6g}  {' '.join(f'{entry:z7.4f}' for entry in entries)}{more}")
    if shown.size < result.components.size:
        lines.append("This is part of the result; -o or --json gives all of it.")
    return lines


def _draw(result: Decomposition, path: str) -> None:
    _log.info("drawing %s", path)
    with figure_saved_to(path, 9, 3.8) as figure:
        decomposition_weights(result, figure.add_subplot(1, 2, 1))
        decomposition_components(result, figure.add_subplot(1, 2, 2))
        verdict = "certified" if result.certified else "not certified"
        figure.suptitle(f"Method {result.method}, residual {result.residual:.3g}, {verdict}")
