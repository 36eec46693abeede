"""What commands put out: JSON, figures, and the checks of a path that come before the work."""

import json
import mmap
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sosdecomp.errors import InputError
from sosdecomp.storage import FilePath, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

JSON_VERSION = 1

_FIGURE_MARK = "sosdecomp figure"
_MARKING: dict[str, dict[str, Any]] = {
    **{suffix: {"metadata": {"Creator": _FIGURE_MARK}} for suffix in (".png", ".pdf", ".svg")},
    **{suffix: {"pil_kwargs": {"comment": _FIGURE_MARK}} for suffix in (".jpg", ".jpeg")},
}


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps({"version": JSON_VERSION, **content}, allow_nan=False))


def check_output(path: FilePath, source: FilePath | None = None) -> None:
    """Refuse a path that cannot be written or that is the input."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file in it.")
    if source and target.exists() and Path(source).exists() and target.samefile(source):
        raise InputError(f"Cannot write {path}: it is the input file. Choose another name.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only. Choose another name.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that exists and that you "
            "can write to."
        ) from error


def check_suffix(path: FilePath, what: str, *suffixes: str) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(
            f"{path} does not name a format for {what}. End the name in {', '.join(suffixes)}."
        )


def keep_existing(path: FilePath, unless_marked: str | None = None) -> None:
    """Refuse to replace a file, unless it is empty or holds the mark of an earlier output."""
    if not Path(path).is_file() or not Path(path).stat().st_size:
        return
    if unless_marked:
        # NumPy stores text in UTF-32.
        marks = [unless_marked.encode(codec) for codec in ("ascii", "utf-32-le")]
        with (
            Path(path).open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            if any(content.find(mark) >= 0 for mark in marks):
                return
    cause = f" and is not a {unless_marked}" if unless_marked else ""
    raise InputError(f"{path} exists{cause}. Choose another name, or pass --overwrite.")


def check_figure(path: str, overwrite: bool, source: str | None = None) -> None:
    check_suffix(path, "figures", *_MARKING)
    check_output(path, source)
    if not overwrite:
        keep_existing(path, _FIGURE_MARK)


@contextmanager
def figure_saved_to(path: str, width: float, height: float) -> Iterator["Figure"]:
    """Yield an empty figure of this size in inches, and write it when the block ends."""
    from matplotlib.figure import Figure

    figure, suffix = Figure((width, height), layout="constrained"), Path(path).suffix.lower()
    yield figure
    with replacing(path) as stream:
        figure.savefig(stream, format=suffix[1:], dpi=150, **_MARKING[suffix])
