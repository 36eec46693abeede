"""The --plot option: check its path before the work, and write the figure after it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sosdecomp.cli.tensor_options import check_output
from sosdecomp.errors import InputError
from sosdecomp.storage import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def check_figure(path: str, source: str | None = None) -> None:
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"{path} does not name a format for figures. "
            f"End the name in one of: {', '.join(_SUFFIXES)}."
        )
    check_output(path, source)


@contextmanager
def figure_saved_to(path: str, width: float, height: float) -> Iterator["Figure"]:
    """Yield an empty figure of this size in inches, and write it when the block ends."""
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")
    yield figure
    with replacing(path) as stream:
        figure.savefig(stream, format=Path(path).suffix[1:].lower(), dpi=150)
