"""The file of a sweep: a line with its version, then one line of JSON for each finished cell."""

import hashlib
import inspect
import json
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from types import CodeType
from typing import Any, BinaryIO, Self

import numpy as np

from sosdecomp.errors import InputError
from sosdecomp.storage import FilePath

FORMAT, VERSION = "sosdecomp sweep", 1


def as_json(values: dict[str, Any]) -> str:
    def plain(value: object) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise InputError(
            f"A sweep cannot save a {type(value).__name__}. "
            "Use real numbers, strings, lists and arrays."
        )

    return json.dumps(values, default=plain)


def identity(values: dict[str, Any]) -> str:
    """Return one text for equal values, whatever their order, and with 1.0 the same as 1."""
    whole = {k: int(v) for k, v in values.items() if isinstance(v, float) and v.is_integer()}
    return json.dumps(values | whole, sort_keys=True)


def fingerprint(function: Callable[..., Any]) -> str:
    """Return a text that changes with the function's code, its constants and our own release."""
    function = inspect.unwrap(function)

    def stable(value: object) -> object:
        if isinstance(value, CodeType):
            outer = tuple(map(function.__globals__.get, value.co_names))
            return value.co_code, value.co_names, stable(value.co_consts), stable(outer)
        if isinstance(value, tuple):
            return [stable(item) for item in value]
        if isinstance(value, frozenset):  # its order differs from one process to the next
            return sorted(map(repr, value))
        return value if isinstance(value, int | float | str) else None

    parts: list[object] = [metadata.version("sosdecomp")]
    if inspect.isfunction(function):
        parts += [function.__code__, function.__defaults__]
        parts += (function.__kwdefaults__ or {}).values()
        parts += (cell.cell_contents for cell in function.__closure__ or ())
    return hashlib.sha256(repr(stable(tuple(parts))).encode()).hexdigest()[:16]


class Journal:
    """The results of one job, by `identity` of their cell. The file may hold other jobs too."""

    def __init__(self, path: FilePath | None, job: dict[str, Any]) -> None:
        self.results: dict[str, dict[str, Any]] = {}
        self._path, self._job = path, job
        self._stream: BinaryIO | None = None

    def __enter__(self) -> Self:
        if self._path is not None:
            try:
                ending = self._recall(Path(self._path))
                self._stream = Path(self._path).open("ab")
            except OSError as error:
                raise InputError(
                    f"Cannot use {self._path} for the sweep: {error.strerror}. Choose a file in a "
                    "folder that exists and that you can write to."
                ) from error
            self._append(ending)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._stream:
            self._stream.close()

    def add(self, cell: dict[str, Any], result: dict[str, Any]) -> None:
        self.results[identity(cell)] = result
        self._append(json.dumps({**self._job, "cell": cell, "result": result}) + "\n")

    def _append(self, text: str) -> None:
        if self._stream:
            self._stream.write(text.encode())
            self._stream.flush()

    def _recall(self, path: Path) -> str:
        """Read this job's results, and return what must be written before the next line."""
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return json.dumps({"format": FORMAT, "version": VERSION}) + "\n"
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            header = _record(line := lines.readline(200))
            if header.get("format") != FORMAT:
                raise InputError(
                    f"{path} exists and is not the file of a sweep. Choose another name."
                )
            if header.get("version") != VERSION:
                raise InputError(
                    f"{path} has format version {header.get('version')}, and this release reads "
                    f"version {VERSION}. Upgrade sosdecomp, or choose another name."
                )
            for line in lines:
                record = _record(line)
                cell, result = record.pop("cell", None), record.pop("result", None)
                if record == self._job and isinstance(cell, dict) and isinstance(result, dict):
                    self.results[identity(cell)] = result
        return "" if line.endswith("\n") else "\n"


def _record(line: str) -> dict[str, Any]:
    """A line that a kill cut short counts as empty, so its cell runs again."""
    try:
        record = json.loads(line)
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}
