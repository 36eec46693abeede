"""The options that several commands have, so that each is spelt and checked in one way."""

import argparse

Options = argparse._ActionsContainer  # a parser, or one of its groups


def add_seed(options: Options, default: int | None = 0) -> None:
    shown = "a fresh one" if default is None else default
    options.add_argument(
        "--seed", type=_seed, default=default, help=f"for every random draw (default: {shown})"
    )


def add_json(options: Options) -> None:
    options.add_argument("--json", action="store_true", help="print one JSON object")


def add_plot(options: Options, what: str, default: str) -> None:
    options.add_argument(
        "--plot",
        nargs="?",
        const=default,
        type=path,
        metavar="FIGURE",
        help=f"draw {what} as .png, .pdf, .svg or .jpg (default: {default})",
    )


def add_overwrite(options: Options, what: str) -> None:
    options.add_argument(
        "--overwrite", action="store_true", help=f"let {what} replace any file of that name"
    )


def path(text: str) -> str:
    """An unset shell variable must not pass for the current folder, or for no option at all."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 0")
    return int(text)
