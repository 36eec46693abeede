"""Call a student's function and turn whatever goes wrong into a sentence."""

import copy
import dis
import inspect
import io
import linecache
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from numbers import Number
from pathlib import PurePath
from types import FrameType
from typing import Any

import numpy as np

from sosdecomp.homework.exercise import Arguments
from sosdecomp.homework.values import Answer, UnusableAnswer, plain, printable

MOST_OUTPUT = 500_000  # bytes, over all calls of one exercise
_EMPTY_BODY = {"RESUME", "NOP", "LOAD_CONST", "RETURN_CONST", "RETURN_VALUE"}


@dataclass(frozen=True)
class Task:
    """All that the student's side learns about an exercise: no solution, no expected answer."""

    name: str
    parameters: tuple[str, ...]
    calls: list[Arguments]
    forbidden: tuple[str, ...]
    required: tuple[str, ...]
    reading: Callable[..., Any] | None
    seconds: float


@dataclass(frozen=True)
class Outcome:
    """The answer to one call, or the problem that ends the task."""

    answer: Answer = None
    problem: str = ""
    printed: str = ""
    called: bool = True  # False if the problem does not depend on the arguments
    blank: bool = False  # nothing is written yet


class Stop(BaseException):
    """Ends the student's code; `except Exception` does not catch it."""


class MissingFunction(Exception):
    """The student's file lacks the function. It has a message unless the file is empty."""


def overdue(task: Task, place: str = "") -> str:
    return (
        f"Your code was still running at the time limit of {task.seconds:g} s{place}. "
        "Look for a loop that never ends."
    )


class Guard:
    """One run of a task. `home` is the path prefix of the student's own code."""

    def __init__(self, task: Task, home: str) -> None:
        self._task, self._home = task, home
        self._thread = threading.get_ident()
        self._output = _Output(lambda: self._stop(self._flooded()))
        self._called = False
        self._stopped = ""
        self._used: set[str] = set()
        self._names: dict[object, list[str]] = {}

    def run(
        self,
        load: Callable[[], Callable[..., Any]],
        emit: Callable[[Outcome], None],
        interrupt: Callable[[Outcome], None],
    ) -> None:
        """Emit an outcome for each call, up to the first problem.

        At the time limit another thread calls `interrupt`, which must end the student's code.
        """
        timer = threading.Timer(self._task.seconds, lambda: interrupt(self._expired()))
        timer.daemon = True
        stream = io.TextIOWrapper(self._output, "utf-8", "backslashreplace", write_through=True)
        try:
            with redirect_stdout(stream), redirect_stderr(stream):
                timer.start()
                try:
                    function = load()
                    self._called = True
                    for arguments in self._task.calls:
                        self._output.take()
                        emit(
                            Outcome(self._answer(function, arguments), printed=self._output.take())
                        )
                finally:
                    timer.cancel()
                    timer.join()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            emit(self._failure(error))

    def _answer(self, function: Callable[..., Any], arguments: Arguments) -> Answer:
        given = copy.deepcopy(arguments)
        returned = self._watched_call(function, given)
        if self._stopped:
            raise Stop
        for name, before, after in zip(self._task.parameters, arguments, given, strict=False):
            if not _same(before, after):
                raise UnusableAnswer(
                    f"changed its argument {name}{self._place_of_write(function, arguments)}. "
                    f"Work on a copy: {name} = {name}.copy()."
                )
        if returned is None and _is_empty(function):
            raise MissingFunction
        answer = plain(self._task.reading(returned, *given) if self._task.reading else returned)
        for name in self._task.required:
            if name not in self._used:
                raise UnusableAnswer(
                    f"never calls {name.rpartition('.')[2]}(), which this exercise is about."
                )
        return answer

    def _watched_call(self, function: Callable[..., Any], arguments: Arguments) -> Any:
        """Watch the calls as they happen, so that an alias hides none and a comment is none."""
        previous = sys.getprofile()
        sys.setprofile(self._notice)
        try:
            return function(*arguments)
        finally:
            sys.setprofile(previous)

    def _notice(self, frame: FrameType, event: str, builtin: Any) -> None:
        if event == "call":
            key, caller = frame.f_code, frame.f_back
            if (names := self._names.get(key)) is None:
                # The bodies of modules and classes run on import, which is no call.
                module = key.co_flags & inspect.CO_OPTIMIZED and frame.f_globals.get("__name__")
                names = self._names[key] = self._matching(module, key.co_name)
        elif event == "c_call" and frame.f_code.co_filename.startswith(self._home):
            names, caller = self._matching(builtin.__module__, builtin.__name__), frame
        else:
            return
        for name in names:
            self._used.add(name)
            if name in self._task.forbidden and _called_directly(caller, name.partition(".")[0]):
                called = frame.f_code.co_qualname if event == "call" else builtin.__name__
                self._stop(
                    f"Your answer calls the library's {called}{self._place_in(caller)}. "
                    "That is what this exercise teaches, so write the step yourself."
                )

    def _matching(self, module: object, function: str) -> list[str]:
        """List the watched names that mean this module, or this function of a package above it."""
        return [
            name
            for name in self._task.forbidden + self._task.required
            for package, _, last in [name.rpartition(".")]
            if f"{module}.".startswith(f"{name}.")
            or (last == function and f"{module}.".startswith(f"{package}."))
        ]

    def _place_of_write(self, function: Callable[..., Any], arguments: Arguments) -> str:
        """Find the line that changes an argument, by calling again with read-only arrays."""
        locked = copy.deepcopy(arguments)
        for value in locked:
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        try:
            function(*locked)
        except Exception as error:
            return self._place_of(error)
        return ""

    def _stop(self, problem: str) -> None:
        # Kept, because the student's code may swallow the exception.
        self._stopped = self._stopped or problem
        raise Stop

    def _flooded(self) -> str:
        return (
            f"Your code printed more than {MOST_OUTPUT:,} bytes"
            f"{self._place_in(sys._getframe())}. Print less, or nothing."
        )

    def _expired(self) -> Outcome:
        place = self._place_in(sys._current_frames().get(self._thread))
        self._stopped = self._stopped or overdue(self._task, place)
        return Outcome(problem=self._stopped, printed=self._output.take(), called=self._called)

    def _failure(self, error: BaseException) -> Outcome:
        place, blank = self._place_of(error), False
        if self._stopped:
            problem = self._stopped
        elif isinstance(error, UnusableAnswer):
            problem = f"Your function {error}"
        elif isinstance(error, MissingFunction):
            problem, blank = str(error) or "Nothing is written yet.", not error.args
        elif isinstance(error, SystemExit):
            problem = f"Your code calls exit{place}. Return the answer instead."
        elif isinstance(error, SyntaxError) and error.filename:
            place = _at(error.filename, error.lineno, error.text or "")
            problem = f"{type(error).__name__}{place}: {error.msg}"
        else:
            text = traceback.format_exception_only(error)[0].strip()
            problem = f"Your code raised an error{place}:\n{printable(text)}"
            raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
            blank = isinstance(error, NotImplementedError) and raised_in.startswith(self._home)
        return Outcome(None, problem, self._output.take(), self._called, blank)

    def _place_of(self, error: BaseException) -> str:
        return self._place(reversed(list(traceback.walk_tb(error.__traceback__))))

    def _place_in(self, frame: FrameType | None) -> str:
        return self._place(traceback.walk_stack(frame)) if frame else ""

    def _place(self, innermost_first: Iterable[tuple[FrameType, int]]) -> str:
        for frame, line in innermost_first:
            path = frame.f_code.co_filename
            if line and path.startswith(self._home) and "site-packages" not in path:
                return _at(path, line, linecache.getline(path, line))
        return ""


class _Output(io.BytesIO):
    """Keeps the start of what each call prints, and reports when the total passes the limit."""

    def __init__(self, flooded: Callable[[], None]) -> None:
        super().__init__()
        self._flooded, self._total, self._kept = flooded, 0, b""

    def write(self, data: Any) -> int:
        self._total += len(data)
        self._kept += data[: 2000 - len(self._kept)]
        if self._total > MOST_OUTPUT:
            self._flooded()
        return len(data)

    def take(self) -> str:
        kept, self._kept = self._kept, b""
        return kept.decode(errors="replace").rstrip()


def _at(path: str, line: int | None, source: str) -> str:
    name = PurePath(path).name
    # A notebook keeps each cell in a file named by a number.
    where = "" if name.startswith("<") or name[:-3].isdigit() else f" of {name}"
    quoted = f" ({printable(source.strip(), 100)})" if source.strip() else ""
    return f" at line {line}{where}{quoted}" if line else f" in {name}"


def _called_directly(caller: FrameType | None, package: str) -> bool:
    """Tell the student's call from one that a library makes for its own purposes."""
    while caller and caller.f_code is not Guard._watched_call.__code__:
        if str(caller.f_globals.get("__name__")).partition(".")[0] in (
            package,
            "sosdecomp",
            "scipy",
        ):
            return False
        caller = caller.f_back
    return True


def _is_empty(function: Callable[..., Any]) -> bool:
    code = getattr(function, "__code__", None)
    return code is not None and {step.opname for step in dis.get_instructions(code)} <= _EMPTY_BODY


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, dict):
        return _same(list(before.items()), list(after.items()))
    if isinstance(before, list | tuple) and isinstance(after, list | tuple):
        return len(before) == len(after) and all(map(_same, before, after))
    if isinstance(before, np.ndarray):
        return np.array_equal(before, after, equal_nan=before.dtype.kind in "fc")
    return not isinstance(before, Number | set) or before == after
