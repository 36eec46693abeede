"""The command, as a student and as an instructor use it."""

import csv
import json
import runpy
import subprocess
import sys

import pytest

from sosdecomp import InputError, homework
from sosdecomp.cli.main import main

OWN = '''
import numpy as np
from sosdecomp.homework import Exercise, Mistake

def cubes(v):
    """Sum the cubes.

    Return the sum of the cubes of the entries of v.
    """
    return np.sum(v**3)  # the secret

print("loaded")
exercise = Exercise(
    "sum-cubes",
    cubes,
    lambda rng, size: rng.standard_normal(size),
    points=2.5,
    forbidden=["numpy.linalg.norm", "math.fsum"],
    mistakes=[Mistake("Cube, do not square.", lambda v: v @ v)],
)
'''


@pytest.fixture
def command(capsys):
    def run(*words):
        code = main(["homework", *map(str, words)])
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    return tmp_path / "mine.py"


def test_the_untouched_starter_scores_zero(command, tmp_path):
    assert command("start", tmp_path / "hw")[0] == 0
    code, out, _ = command("check", tmp_path / "hw", "--json")
    results = json.loads(out)
    assert (code, results["score"], len(results["tests"])) == (1, 0, 19)
    assert {test["output"] for test in results["tests"]} == {"not attempted"}


def test_the_printed_solutions_score_full_marks(command, submit):
    code, out, err = command("check", submit({e.id: True for e in homework.select()}))
    assert (code, err) == (0, "") and "Score: 23/23" in out


@pytest.mark.parametrize("exercise", homework.select(), ids=lambda exercise: exercise.id)
def test_a_starter_runs_its_example_once_it_is_answered(exercise, tmp_path, capsys):
    [path] = homework.start(tmp_path, exercise)
    heading, script = path.read_text(encoding="ascii").split("if __name__")
    assert ("reconstruction" in heading) == exercise.id.startswith("pset2")
    path.write_text(f"{heading}{homework.solution(exercise)}\nif __name__{script}")
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


def test_start_never_overwrites(command, submit):
    folder = submit({"count-good": "mine", "Round-Once": "", "draws-needed": ""})
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "left alone: 3" in command("start", folder)[1]
    assert {path: path.read_bytes() for path in before} == before
    assert len(list(folder.iterdir())) == 19


def test_files_are_found_as_students_save_them(submit):
    folder = submit({"helper": "from math import floor"}, "student/unzipped")
    source = "from helper import floor\r\ngood = lambda k, d, t: k - floor(d * k / t)  # θ\r\n"
    (folder / "Count-Good.PY").write_bytes(source.encode("utf-8-sig"))
    (folder / "random.py").write_text("raise SystemExit")
    submit({"count-good": "old"}, "student/.ipynb_checkpoints")
    for copy in "ab":
        submit({"draws-needed": True}, f"student/{copy}")
    report = homework.check_folder(folder.parent, ["COUNT_GOOD.py", "draws-needed", "round-once"])
    assert [result.status for result in report.results] == ["correct", "wrong", "not attempted"]
    assert "a/draws_needed.py, b/draws_needed.py" in report["draws-needed"].message
    assert "unzipped/helper.py" in report.notes[0]


def test_json_follows_gradescope(command, submit):
    """Field names and values are those of Gradescope's "Autograder Specifications"."""
    folder = submit({"pset2-q3a": True, "pset2-q3b": "def inner(U, t):\n    raise OSError('<b>')"})
    _, out, _ = command("check", folder, "--json", "--seed", 4, "pset2-q3")
    results = json.loads(out)
    assert set(results) <= {
        *("score", "output", "output_format", "test_output_format", "test_name_format"),
        *("execution_time", "visibility", "stdout_visibility", "extra_data", "tests"),
    }
    assert results["output_format"] == results["test_output_format"] == "text"
    assert (results["score"], results["extra_data"]["seed"]) == (1, 4)
    assert [(t["name"], t["score"], t["max_score"], t["status"]) for t in results["tests"]] == [
        ("pset2-q3a", 1, 1, "passed"),
        *((f"pset2-q3{part}", 0, 1, "failed") for part in "bcd"),
    ]
    assert command("check", folder, "pset2-q3", "--json", "--seed", 4)[1] == out


def test_an_empty_submission_still_gives_results_json(command, tmp_path):
    results = json.loads(command("check", tmp_path, "--json")[1])
    assert results["score"] == 0 and "No file is named after an exercise" in results["output"]


def test_a_class_is_graded_into_one_table(command, submit, tmp_path):
    submit({"count-good": True}, "class/Zoë, 李")
    submit({"count-good": "raise ValueError('\\n=1+1')"}, "class/=SUM(A1)")
    submit({}, "class/absent")
    (tmp_path / "class/late.zip").touch()
    (submit({}, "class/venv") / "pyvenv.cfg").touch()
    table = tmp_path / "grades.csv"
    words = ("grade", tmp_path / "class", "count-good", "-o", table, "--seed", 9, "--workers", 2)
    code, out, _ = command(*words)
    assert code == 0 and "late.zip" in out and "folder: venv" in out
    with table.open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [(row["student"], row["score"], row["count-good"], row["seed"]) for row in rows] == [
        ("'=SUM(A1)", "0", "0", "9"),
        ("absent", "0", "0", "9"),
        ("Zoë, 李", "1", "1", "9"),
    ]
    assert rows[0]["feedback"].startswith("count-good: ") and "\n" not in rows[0]["feedback"]

    table.write_text("edited")
    code, _, err = command(*words)
    assert (code, table.read_text()) == (2, "edited") and "--overwrite" in err


def test_an_instructor_adds_an_exercise_and_keeps_its_solution(command, own, tmp_path):
    command("start", tmp_path / "hw", "sum-cubes", "--exercises", own)
    [starter] = (tmp_path / "hw").iterdir()
    assert "def cubes(v):" in starter.read_text() and "**3" not in starter.read_text()

    def test_of(body):
        starter.write_text(f"import math, numpy as np\ndef cubes(v):\n    return {body}\n")
        out = command("check", starter.parent, "sum-cubes", "--exercises", own, "--json")[1]
        return json.loads(out)["tests"][0]

    assert test_of("v @ v**2")["score"] == 2.5
    assert "Cube, do not square." in test_of("sum(v**2)")["output"]
    assert "library's norm" in test_of("np.linalg.norm(v)")["output"]
    assert "library's fsum" in test_of("math.fsum(v**3)")["output"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("np.sum(v**3)", "v[99]", "line 10: IndexError"),
        ("np.sum(v**3)", "0", "constant answer"),
        ("np.sum(v**3)", "np.nan", "its solution returned NaN"),
        ("points=2.5", "judge=lambda *_: False", "fails its own check"),
        ("points=2.5", "judge=lambda *_: None", "judge returned None"),
        ("points=2.5", "hints='Cube.'", "list of str"),
        ("rng.standard_normal(size)", "cubes", "send code"),
        ("def cubes(v):", "def cubes(v, power=3):", "each of: v, power"),
        ('"sum-cubes"', '"../cubes"', "cannot name a file"),
        ('"sum-cubes"', '"count-good"', "Two exercises"),
        ("exercise = ", "", "defines no exercise"),
        ("def cubes(v):", "def cubes(v)", "SyntaxError"),
    ],
)
def test_a_faulty_exercise_is_refused(old, new, words, own):
    own.write_text(OWN.replace(old, new))
    with pytest.raises(InputError, match=words):
        homework.select(extra=homework.load_exercises(own))


def test_an_answer_that_breaks_a_judge_is_wrong(own):
    own.write_text(OWN.replace("points=2.5", "judge=lambda a, b, v: float(b) / float(a) == 1"))
    [exercise] = homework.load_exercises(own)
    assert "ZeroDivisionError" in homework.check(exercise, lambda v: 0).message


def test_hints_and_solutions_are_separate_requests(command):
    first, second = command("hint", "round-once")[1], command("hint", "round-once", 2)[1]
    assert "hint 1 of 2" in first and "hint 2 of 2" in second and "def " not in first + second
    assert "def round_once(S, g):" in command("solution", "round-once")[1]
    assert len(command("list")[1].splitlines()) == 20


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["check", "missing"], "not a folder"),
        (["check", "."], "no Python files"),
        (["check", ".", "no-such-id"], "no exercise"),
        (["start", "file"], "is a file"),
        (["grade", "."], "no subfolders"),
        (["grade", ".", "-o", "missing/grades.csv"], "folder that exists"),
        (["grade", ".", "-o", "grades.xlsx"], "End the name in .csv"),
        (["start", "file/below"], "as a folder"),
        (["list", "--exercises", "missing.py"], "not a file"),
    ],
)
def test_bad_commands_exit_2(words, cause, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    code, out, err = command(*words)
    assert (code, out) == (2, "") and cause in err


def test_naming_one_file_gets_the_arguments_that_check_it(command, submit, monkeypatch):
    monkeypatch.chdir(submit({"count-good": True}))
    code, _, err = command("check", "count_good.py")
    assert code == 2 and command("check", *err.split()[-2:])[0] == 0


def test_a_number_is_no_id():
    with pytest.raises(InputError, match="no exercise 3"):
        homework.hint(3)


def test_a_script_with_no_main_guard_works_under_spawn(submit, tmp_path):
    (tmp_path / "script.py").write_text(
        "import multiprocessing, os\n"
        "multiprocessing.set_start_method('spawn')\n"
        "vars(os).pop('fork', None)\n"
        "from sosdecomp import homework\n"
        f"print(homework.check_folder({str(submit({'count-good': True}))!r}).score)\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("1", "")
