import json
from pathlib import Path

import numpy as np
import pytest

import sosdecomp as sd
from sosdecomp.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_recovery_falls_with_noise_and_agrees_with_the_saved_trials():
    rates = sd.sweeps.recovery_rate(
        5, noises=[0, 3], trials=3, method="orthogonal", path="s.jsonl", workers=1
    )
    clean, noisy = rates
    assert (clean.k, clean.rate, clean.share, clean.certified) == (5, 1, 1, 1)
    trials = [json.loads(line) for line in Path("s.jsonl").read_text().splitlines()[1:]]
    overlaps = [x for t in trials if t["cell"]["noise"] == 3 for x in t["result"]["overlaps"]]
    assert noisy.rate == 0 and noisy.share == sum(x >= 0.9 for x in overlaps) / 15
    line = sd.plots.recovery_curves(rates).lines[0]
    np.testing.assert_array_equal(line.get_xydata(), [[0, 1], [3, noisy.share]])


def test_recovery_stops_past_the_identifiability_limit():
    rates = sd.sweeps.recovery_rate([3, 4], [2, 6], trials=2, method="nuclear", workers=1)
    assert [(r.d, r.k, r.rate) for r in rates] == [(3, 2, 1), (3, 6, 0), (4, 2, 1), (4, 6, 0)]
    assert rates[0].rounded_share is None
    (mesh,) = sd.plots.recovery_map(rates).collections
    np.testing.assert_array_equal(mesh.get_array(), [[1, 1], [0, 0]])


def test_the_command_resumes_and_extends(capsys):
    sweep = "sweep noise -d 3 --trials 2 --method orthogonal --workers 1 --noise"
    assert main([*sweep.split(), "0.3"]) == 0
    assert "sweep.jsonl" in capsys.readouterr().out
    assert main([*sweep.split(), "0:0.3:0.1", "--json", "--plot"]) == 0
    rates = json.loads(capsys.readouterr().out)["rates"]
    assert [point["noise"] for point in rates] == [0, 0.1, 0.2, 0.3] and rates[0]["rate"] == 1
    assert len(Path("sweep.jsonl").read_text().splitlines()) == 1 + 4 * 2
    assert Path("sweep-noise.png").read_bytes().startswith(b"\x89PNG")


def test_trials_of_another_release_are_not_reused(monkeypatch):
    for release in ("1", "1", "2"):
        monkeypatch.setattr("importlib.metadata.version", lambda _, release=release: release)
        sd.sweeps.recovery_rate(3, trials=1, path="s.jsonl", workers=1)
    assert len(Path("s.jsonl").read_text().splitlines()) == 1 + 2


def test_an_orthogonal_sweep_leaves_out_ranks_above_the_dimension(capsys):
    sweep = "sweep rank -d 2,3 -k 2:3 --model orthogonal --trials 1 --workers 1 --json"
    assert main([*sweep.split(), "--plot", "map.svg"]) == 0
    rates = json.loads(capsys.readouterr().out)["rates"]
    assert [(point["d"], point["k"]) for point in rates] == [(2, 2), (3, 2), (3, 3)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rank -d 4.5", "d=4.5"),
        ("rank -d four", "'four' is neither"),
        ("rank -k 8:4", "'8:4' is neither"),
        ("rank -k 1:1e12", "1,000,000 values"),
        ("rank --noise 0 1", "one noise level"),
        ("rank --trials 0", "trials=0"),
        ("rank -o rates.csv", ".jsonl"),
        ("rank --plot missing/f.png", "folder that exists"),
        ("noise --noise nan", "'nan' is neither"),
        ("noise -d 3 -k 4", "k <= d"),
        ("noise --threshold 2", "above 1"),
    ],
)
def test_bad_options_are_refused_before_any_work(capsys, arguments, message):
    assert main(["sweep", *arguments.split()]) == 2
    assert message in capsys.readouterr().err and not list(Path().iterdir())
