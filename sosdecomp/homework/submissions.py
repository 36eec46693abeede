"""Check a function, a student's folder, or a folder of students."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from sosdecomp.errors import InputError, checked_integer, checked_number
from sosdecomp.homework.catalogue import Choice, as_id, select
from sosdecomp.homework.exercise import Exercise
from sosdecomp.homework.exercises import BUILT_IN
from sosdecomp.homework.instances import chosen_seed
from sosdecomp.homework.process import Child
from sosdecomp.homework.results import Report, Result
from sosdecomp.homework.values import printable
from sosdecomp.homework.verdict import judge, run_here
from sosdecomp.storage import FilePath

_log = logging.getLogger(__name__)


def check(
    exercise: str | Exercise,
    function: Callable[..., Any],
    *,
    seed: int | None = None,
    time_limit: float | None = None,
) -> Result:
    """Check a function in this process, as in a notebook. Without a seed, instances are fresh."""
    if not callable(function) or not isinstance(exercise, str | Exercise):
        raise InputError(
            "check needs an id and then a function, as in check('tightest-cap', cap). "
            "Pass the function itself, without calling it; for a folder, call check_folder."
        )
    parts = select(exercise)
    named = [part for part in parts if part.solution.__name__ == getattr(function, "__name__", "")]
    if len(parts) > 1 and not named:
        ids = ", ".join(part.id for part in parts)
        raise InputError(f"{exercise} has several parts. Pass one of: {ids}.")
    return judge((named or parts)[0], partial(run_here, function), chosen_seed(seed), time_limit)


def check_folder(
    folder: FilePath,
    exercises: Choice = None,
    *,
    seed: int | None = None,
    time_limit: float | None = None,
) -> Report:
    """Check a student's files in a child process. `time_limit` is in seconds for each exercise."""
    return _check_folder(
        _existing(folder), select(exercises), chosen_seed(seed), time_limit, Child()
    )


def grade_class(
    folder: FilePath,
    exercises: Choice = None,
    *,
    seed: int | None = None,
    time_limit: float | None = None,
    workers: int | None = None,
) -> dict[str, Report]:
    """Check each subfolder as one student's, all on the same instances, `workers` at a time."""
    root, chosen, seed = _existing(folder), select(exercises), chosen_seed(seed)
    # Time limits are wall-clock, so by default half of the processors stay free.
    half = min(max((os.cpu_count() or 1) // 2, 1), 8)
    workers = half if workers is None else checked_integer("workers", workers)
    students = sorted(_subfolders(root), key=lambda path: path.name.casefold())
    if not students:
        raise InputError(
            f"{folder} has no subfolders. Give each student a folder in it, unpacking any zip "
            "files. For one student's folder, use 'sosdecomp homework check'."
        )
    cancelled = threading.Event()

    def grade(student: Path) -> Report:
        return _check_folder(student, chosen, seed, time_limit, Child(cancelled))

    pool = ThreadPoolExecutor(workers)
    try:
        return dict(zip((path.name for path in students), pool.map(grade, students), strict=True))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def answer_files(folder: Path, depth: int = 3) -> dict[str, list[Path]]:
    """Group Python files by the id that their name spells, keeping those nearest to the top.

    Looking below the top finds answers that were zipped together with their folder.
    """
    found: dict[str, list[Path]] = {}
    level = [folder]
    for _ in range(depth + 1):
        here: dict[str, list[Path]] = {}
        for path in sorted(path for parent in level for path in parent.glob("[!.]*.[pP][yY]")):
            here.setdefault(as_id(path.name), []).append(path)
        found = here | found
        level = [child for parent in level for child in _subfolders(parent)]
    return found


def _check_folder(
    folder: Path, exercises: list[Exercise], seed: int, time_limit: float | None, child: Child
) -> Report:
    if time_limit is not None:
        checked_number("time_limit", time_limit)
    files, results = answer_files(folder), []
    with closing(child):
        for exercise in exercises:
            _log.info("checking %s of %s", exercise.id, printable(folder.name))
            paths = files.get(exercise.id, [])
            if len(paths) == 1:
                results.append(_check_file(exercise, paths[0], child, seed, time_limit))
            elif paths:
                message = f"Several files answer this exercise: {_listed(paths, folder)}. Keep one."
                results.append(Result(exercise, "wrong", seed, message))
            else:
                message = f"There is no file {exercise.filename}."
                results.append(Result(exercise, "not attempted", seed, message))
    notes = []
    known = {exercise.id for exercise in (*BUILT_IN, *exercises)}
    if not known & files.keys():
        notes.append(f"No file is named after an exercise, such as {exercises[0].filename}.")
    if others := [path for name in files if name not in known for path in files[name]]:
        notes.append(f"Not checked, as no exercise here has that name: {_listed(others, folder)}.")
    return Report(tuple(results), seed, tuple(notes))


def _check_file(
    exercise: Exercise, path: Path, child: Child, seed: int, time_limit: float | None
) -> Result:
    """Files share a process, for speed, but a failure counts only in a process of its own."""
    shared = child.used
    result = judge(exercise, partial(child.run, path), seed, time_limit)
    if result.status == "wrong" and shared and not child.hit_limit:
        child.close()
        result = judge(exercise, partial(child.run, path), seed, time_limit)
    if result.status == "wrong":
        child.close()
    return result


def _existing(folder: FilePath) -> Path:
    if Path(folder).suffix.lower() == ".py" and Path(folder).is_file():
        raise InputError(
            f"{folder} is not a folder. To check that one answer, pass its folder and then its "
            f"id: {Path(folder).parent} {as_id(Path(folder).name)}"
        )
    if not Path(folder).is_dir():
        raise InputError(
            f"{folder} is not a folder. Pass the folder that holds the answers; "
            "'sosdecomp homework start DIR' makes one."
        )
    return Path(folder)


def _subfolders(folder: Path) -> list[Path]:
    """Leave out what tools put there: hidden folders, caches and virtual environments."""
    return [
        path
        for path in folder.glob("[!.]*")
        if path.name not in ("__pycache__", "__MACOSX")
        and path.is_dir()
        and not any(path.glob("pyvenv.cfg"))
    ]


def _listed(paths: list[Path], folder: Path) -> str:
    return printable(", ".join(path.relative_to(folder).as_posix() for path in paths), 200)
