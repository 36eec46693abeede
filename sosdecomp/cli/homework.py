"""`sosdecomp homework`: start, check and grade the exercises."""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from sosdecomp import homework
from sosdecomp.cli.options import add_overwrite, add_seed, path
from sosdecomp.cli.outputs import check_output, check_suffix, keep_existing
from sosdecomp.errors import InputError
from sosdecomp.homework.submissions import answer_files
from sosdecomp.homework.values import printable
from sosdecomp.storage import replacing


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(name: str, act: Callable[..., int], summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary)
        action.set_defaults(act=act)
        action.add_argument(
            "--exercises",
            action="append",
            default=[],
            metavar="FILE",
            help="add the exercises in an instructor's Python file; may be repeated",
        )
        return action

    start = add("start", _start, "write starter files; existing files are kept")
    check = add("check", _check, "run one student's answers on fresh random instances")
    hint = add("hint", _hint, "show a hint")
    solution = add("solution", _solution, "show the reference solution")
    add("list", _list, "list the exercises").set_defaults(ids=[])
    grade = add("grade", _grade, "grade a folder with one subfolder per student into a CSV file")
    for action in (start, check, grade):
        action.add_argument("folder", type=path, metavar="DIR")
        action.add_argument(
            "ids", nargs="*", default=[], metavar="ID", help="only these exercises (default: all)"
        )
    for action in (hint, solution):
        action.add_argument("ids", nargs=1, metavar="ID")
    hint.add_argument("number", nargs="?", type=int, default=1, help="which hint (default: 1)")
    for action in (check, grade):
        add_seed(action, default=None)
        action.add_argument(
            "--time-limit",
            type=float,
            metavar="SECONDS",
            help="for each exercise (default: the exercise's own, usually 10)",
        )
    check.add_argument("--json", action="store_true", help="print Gradescope's results.json")
    grade.add_argument(
        "-o",
        "--output",
        type=path,
        default="grades.csv",
        metavar="FILE",
        help="the CSV file to write (default: grades.csv)",
    )
    add_overwrite(grade, "the table")
    grade.add_argument(
        "--workers", type=int, help="students at a time (default: half the processors)"
    )


def run(arguments: argparse.Namespace) -> int:
    # What an instructor's file prints must not end up in results.json.
    with redirect_stdout(sys.stderr):
        extra = [e for file in arguments.exercises for e in homework.load_exercises(file)]
    return int(arguments.act(arguments, homework.select(arguments.ids, extra)))


def _start(arguments: argparse.Namespace, exercises: list[homework.Exercise]) -> int:
    folder = arguments.folder
    written = homework.start(folder, exercises)
    kept = len(exercises) - len(written)
    print(f"Starter files written to {folder}: {len(written)}.", end="")
    print(f" Already there and left alone: {kept}." if kept else "")
    if written and not arguments.exercises:
        quoted = f'"{folder}"' if " " in str(folder) else folder
        print(f"Write your answer in {written[0]}, then run: sosdecomp homework check {quoted}")
    return 0


def _check(arguments: argparse.Namespace, exercises: list[homework.Exercise]) -> int:
    folder = Path(arguments.folder)
    with redirect_stdout(sys.stderr):
        report = homework.check_folder(
            folder, exercises, seed=arguments.seed, time_limit=arguments.time_limit
        )
    if arguments.json:
        print(json.dumps(report.to_gradescope(), indent=2))
    elif not answer_files(folder):
        raise InputError(
            f"{folder} holds no Python files. Pass the folder with your answers, or make one with "
            "'sosdecomp homework start DIR'."
        )
    else:
        print(report)
        if stuck := [
            r.exercise for r in report.results if r.status == "wrong" and r.exercise.hints
        ]:
            print(f"Stuck? Try: sosdecomp homework hint {stuck[0].id}")
    return 0 if all(report.results) else 1


def _hint(arguments: argparse.Namespace, exercises: list[homework.Exercise]) -> int:
    print(homework.hint(exercises, arguments.number))
    if all(arguments.number < len(exercise.hints) for exercise in exercises):
        name = exercises[0].id if len(exercises) == 1 else exercises[0].id[:-1]
        print(f"\nNext: sosdecomp homework hint {name} {arguments.number + 1}")
    return 0


def _solution(arguments: argparse.Namespace, exercises: list[homework.Exercise]) -> int:
    print(homework.solution(exercises), end="")
    return 0


def _list(arguments: argparse.Namespace, exercises: list[homework.Exercise]) -> int:
    width = max(len(exercise.id) for exercise in exercises)
    print(f"{'id':<{width}}  points  title")
    for exercise in exercises:
        print(f"{exercise.id:<{width}}  {exercise.points:>6g}  {exercise.title}")
    return 0


def _grade(arguments: argparse.Namespace, exercises: list[homework.Exercise]) -> int:
    output = Path(arguments.output)
    check_output(output)
    check_suffix(output, "grades", ".csv")
    if not arguments.overwrite:
        keep_existing(output)  # even an earlier table, since marks get adjusted in it
    with redirect_stdout(sys.stderr):
        reports = homework.grade_class(
            arguments.folder,
            exercises,
            seed=arguments.seed,
            time_limit=arguments.time_limit,
            workers=arguments.workers,
        )
    with replacing(output) as stream:
        # The byte order mark tells Excel that the names are in UTF-8.
        stream.write(homework.class_table(reports).encode("utf-8-sig", "backslashreplace"))
    for student, report in reports.items():
        print(
            f"{printable(student)}: {report.score:g}/{report.max_score:g}", *report.notes, sep="  "
        )
    for entry in sorted(Path(arguments.folder).glob("[!.]*")):
        if entry.name not in reports and entry.resolve() != output.resolve():
            print(f"Not graded, as it is not a student's folder: {printable(entry.name)}")
    print(f"Wrote {output} (students: {len(reports)}, seed {next(iter(reports.values())).seed}).")
    return 0
