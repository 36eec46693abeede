"""Run submitted files in a child process, within limits of time and memory.

The child is a fresh interpreter on every system, as with the spawn start method. Unlike a child of
multiprocessing it never imports the caller's script, which may hold an instructor's solutions.
"""

import json
import os
import pickle
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from sosdecomp.errors import InputError
from sosdecomp.homework.guard import Outcome, Task, overdue
from sosdecomp.homework.values import from_json
from sosdecomp.resources import Deadline

MOST_MEMORY = 2 * 10**9  # bytes
_START_SECONDS = 120  # a slow start is not the student's fault
_GRACE_SECONDS = 1  # for the child to say at which line it was stopped
_SERVE = (
    "import sys; sys.path.append(sys.argv[1]); import sosdecomp.homework.worker as w; w.serve()"
)
_SETTINGS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "Agg"}


class Child:
    """A process that serves one student. It starts when needed, and again after `close`."""

    def __init__(self, cancelled: threading.Event | None = None) -> None:
        self._cancelled = cancelled or threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.hit_limit = False  # whether the last task ran out of time or memory

    @property
    def used(self) -> bool:
        return self._process is not None

    def run(self, path: Path, task: Task) -> list[Outcome]:
        """Return one outcome for each call of the task, or fewer that end with a problem."""
        process = self._process or self._start()
        assert process.stdin
        with suppress(OSError):  # a dead child shows below, as the end of its output
            process.stdin.write(pickle.dumps((path.absolute(), task)))
            process.stdin.flush()
        self.hit_limit = False
        outcomes: list[Outcome] = []
        deadline = Deadline(_START_SECONDS)
        while not self._cancelled.is_set():
            try:
                message = json.loads(self._lines.get(timeout=0.05))
            except queue.Empty:
                if not (problem := self._passed_limit(process, task, deadline)):
                    continue
                self.hit_limit = True
            except ValueError:
                problem = "Your code ended Python itself, by a crash or a call such as os._exit."
            else:
                if message == "started":
                    deadline = Deadline(task.seconds + _GRACE_SECONDS)
                elif message == "finished":
                    return outcomes
                elif message == "overdue":
                    self.hit_limit = True
                else:
                    answer = message["answer"] and from_json(message["answer"])
                    outcomes.append(Outcome(**{**message, "answer": answer}))
                continue
            self.close()
            return [*outcomes, Outcome(problem=problem, called=bool(outcomes))]
        raise KeyboardInterrupt

    def close(self) -> None:
        """End the process and those that it started."""
        if process := self._process:
            self._process = None
            for member in _family(process):
                with suppress(psutil.Error):
                    member.kill()
            process.wait()
            assert process.stdin
            with suppress(OSError):
                process.stdin.close()

    def _start(self) -> subprocess.Popen[bytes]:
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE, str(Path(__file__).parents[2])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _SETTINGS,
        )
        # Windows cannot wait on a pipe with a time limit, so a thread reads it.
        self._lines = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(process.stdout, self._lines), daemon=True).start()
        with suppress(queue.Empty):
            while line := self._lines.get(timeout=_START_SECONDS):
                if line.strip() == b'"ready"':
                    return process
        raise InputError(
            f"{sys.executable} could not start a process to run the answers, so nothing was "
            "graded. Check that it can import sosdecomp."
        )

    def _passed_limit(
        self, process: subprocess.Popen[bytes], task: Task, deadline: Deadline
    ) -> str:
        if deadline.expired:
            return overdue(task)
        with suppress(psutil.Error):
            if sum(member.memory_info().rss for member in _family(process)) > MOST_MEMORY:
                return (
                    f"Your code used more than {MOST_MEMORY / 1e9:g} GB of memory. "
                    "Look for a list that never stops growing."
                )
        return ""


def _relay(stream: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put(b"")


def _family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    try:
        root = psutil.Process(process.pid)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []
