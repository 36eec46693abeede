"""`sosdecomp verify`: check a saved solution against the program that is saved with it."""

import argparse
import math

from sosdecomp.cli.options import add_json
from sosdecomp.cli.outputs import print_json
from sosdecomp.evidence.solution import Solution, assess
from sosdecomp.programs import stated_solution


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a file written by Solution.save or `sosdecomp norm -o`"
    )
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    stated = stated_solution(arguments.file)
    checked = assess(
        stated.program, stated.pseudo_expectation, stated.certificate, stated.tol, "the saved file"
    )
    is_verified = stated.follows_from(checked)
    if arguments.json:
        sides = {"stated": _numbers(stated), "checked": _numbers(checked)}
        print_json({"verified": is_verified, **sides})
        return int(not is_verified)
    print(stated.program, checked, sep="\n\n", end="\n\n")
    if is_verified:
        print(f'Verified: the evidence supports "{stated.status}" for the program above.')
    elif stated.status == "unverified":
        print('NOT VERIFIED: the solution was saved as "unverified". Solve the program again.')
    else:
        print(
            f'NOT VERIFIED: the file states "{stated.status}", with value {stated.value:.12g} and '
            f"bound {stated.bound:.12g}, but its evidence gives only what is shown above."
        )
    return int(not is_verified)


def _numbers(solution: Solution) -> dict[str, str | float | None]:
    names = ("value", "bound", "gap", "violation", "tol")
    numbers = {name: getattr(solution, name) for name in names}
    finite = {name: value if math.isfinite(value) else None for name, value in numbers.items()}
    return {"status": solution.status, **finite}
