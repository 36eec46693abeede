"""Choose the command, and turn errors and Ctrl-C into messages and exit codes.

Each command is the module of its name, with `configure(parser)` and `run(arguments) -> int`.
Only the chosen one is imported.
"""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from sosdecomp.cli.progress import showing_progress
from sosdecomp.errors import InputError

COMMANDS = {
    "demo": "run the lecture's algorithm, then the fast route",
    "decompose": "find the components of a tensor in a file",
    "norm": "bound the spectral, nuclear or SoS norm of a tensor in a file",
    "verify": "check a saved solution again",
    "claims": "measure the claims of the lecture and the paper",
    "lectures": "write the lectures out as notebooks",
    "homework": "start, check or grade the exercises",
    "lowdegree": "compute where low-degree polynomials stop",
    "sweep": "measure the recovery rate over a grid",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 on a failed check, 2 on bad input and 130 on Ctrl-C."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        with showing_progress():
            code = int(arguments.run(arguments))
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        # The reader has left; keep the interpreter's last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"sosdecomp: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("sosdecomp: Memory ran out. Try a smaller problem.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("sosdecomp: Interrupted.", file=sys.stderr)
        return 130


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="sosdecomp",
        description="Sum-of-Squares tensor decomposition with checked certificates.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            module = importlib.import_module(f"sosdecomp.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv or ["--help"])
