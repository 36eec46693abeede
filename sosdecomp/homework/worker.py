"""The child process: it loads students' files, and answers the tasks that arrive on its input."""

import dataclasses
import inspect
import json
import os
import pickle
import signal
import sys
import threading
import types
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sosdecomp.homework.guard import Guard, MissingFunction, Outcome, Task
from sosdecomp.homework.values import to_json


def serve() -> None:
    """Read pickled tasks, and reply in lines of JSON, which the parent can read without trust."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="ascii")
    # Nothing that the student's code reads or writes may touch those two pipes.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    lock = threading.RLock()

    def send(message: Any) -> None:
        with lock:
            replies.write(json.dumps(message) + "\n")
            replies.flush()

    def emit(outcome: Outcome) -> None:
        answer = None if outcome.problem else to_json(outcome.answer)
        send(vars(dataclasses.replace(outcome, answer=answer)))

    def interrupt(outcome: Outcome) -> None:
        try:
            with lock:
                emit(outcome)
                send("overdue")
        finally:
            os._exit(1)

    send("ready")
    while requests.peek(1):
        path, task = pickle.load(requests)
        send("started")
        Guard(task, f"{path.parent}{os.sep}").run(partial(_load, path, task), emit, interrupt)
        send("finished")
    os._exit(0)  # without waiting for threads that a student started


def _load(path: Path, task: Task) -> Callable[..., Any]:
    os.chdir(path.parent)
    # Last, so that answers can import each other but a file named random.py hides nothing.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    sys.argv = [str(path)]
    source = path.read_bytes()
    if not source.strip():
        raise MissingFunction
    module = sys.modules["submitted"] = types.ModuleType("submitted")
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), vars(module))
    function = getattr(module, task.name, None)
    wanted = f"{task.name}({', '.join(task.parameters)})"
    if not callable(function):
        raise MissingFunction(f"{path.name} has no function {wanted}. Keep the starter's name.")
    if inspect.isfunction(function):
        try:
            inspect.signature(function).bind(*task.calls[0])
        except TypeError:
            raise MissingFunction(
                f"The function at line {function.__code__.co_firstlineno} of {path.name} cannot be "
                f"called as {wanted}. Keep the starter's parameters."
            ) from None
    return function
