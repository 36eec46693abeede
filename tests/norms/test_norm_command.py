import json

import numpy as np
import pytest

import sosdecomp as sd
from sosdecomp.cli.main import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "xyz.csv").write_text("i,j,k,value\n1,2,3,1\n")
    np.save("quartic.npy", sd.from_components(np.eye(3), [2, 1, -3], order=4))


def report(capsys, *arguments):
    assert main(["norm", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_summary_names_the_reading_and_rounds_outwards(capsys):
    assert main(["norm", "xyz.csv"]) == 0
    text = capsys.readouterr().out
    assert "spectral norm in [1.15470053, 1.15470054] (closed" in text  # 2/√3 = 1.1547005384
    assert "short form" in text
    assert text.isascii()


@pytest.mark.parametrize(("kind", "truth"), [("spectral", 3), ("nuclear", 6), ("SoS", 3)])
def test_json_and_the_saved_solutions(kind, truth, capsys):
    found = report(
        capsys, "quartic.npy", "--kind", kind, "-o", "a.npz", "--output-opposite", "b.npz"
    )
    assert (found["norm"], found["closed"], found["verified"]) == (kind.lower(), True, True)
    assert [found["lower"], found["upper"]] == pytest.approx([truth] * 2)
    assert main(["verify", "a.npz"]) == main(["verify", "b.npz"]) == 0
    assert {sd.load_solution(name).program.sense for name in ("a.npz", "b.npz")} == {1, -1}
    assert main(["norm", "quartic.npy", "--kind", kind]) == 0
    assert "Both bounds were checked" in capsys.readouterr().out


def test_json_holds_the_witnesses(capsys):
    spectral, nuclear = (
        report(capsys, "quartic.npy", "--kind", k) for k in ("spectral", "nuclear")
    )
    assert (np.abs(spectral["vector"]), spectral["value"]) == (
        pytest.approx([0, 0, 1], abs=1e-9),
        pytest.approx(-3),
    )
    rebuilt = sd.from_components(np.transpose(nuclear["components"]), nuclear["weights"], 4)
    assert rebuilt == pytest.approx(np.load("quartic.npy"), abs=1e-7)


def test_the_first_file_holds_the_side_that_sets_the_norm(capsys):
    assert main(["norm", "quartic.npy", "-o", "a.npz"]) == 0
    assert "bounds the minimum" in capsys.readouterr().out
    assert sd.load_solution("a.npz").bound == pytest.approx(-3)


def test_an_open_interval_is_reported_as_open(capsys):
    assert main(["norm", "xyz.csv", "--kind", "nuclear", "--time-limit", "0"]) == 0
    assert "The interval is open" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.npy"], "missing.npy"),
        (["xyz.csv", "--degree", "5"], "odd"),
        (["xyz.csv", "--no-short-form", "--dimension", "3"], "--symmetrize"),
        (["xyz.csv", "-o", "xyz.csv"], "input file"),
        (["xyz.csv", "--output-opposite", "b.npz"], "odd order"),
        (["quartic.npy", "-o", "a.npz", "--output-opposite", "./a.npz"], "two files"),
    ],
)
def test_mistakes_exit_with_2_and_write_nothing(arguments, message, capsys, tmp_path):
    assert main(["norm", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 2


def test_a_saved_bound_replaces_only_an_earlier_solution(tmp_path):
    tensor, output = tmp_path / "T.npy", tmp_path / "bound.npz"
    np.save(tensor, sd.planted_orthogonal(3)[0])
    np.savez(output, data=np.ones(3))
    command = ["norm", str(tensor), "-o", str(output)]
    assert main(command) == 2 and "data" in np.load(output)
    assert main([*command, "--overwrite"]) == main(command) == 0
