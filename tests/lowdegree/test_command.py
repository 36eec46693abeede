import json

import pytest
from matplotlib.figure import Figure

import sosdecomp as sd
from sosdecomp.cli.main import main


def output(capsys, line):
    assert main(["lowdegree", *line.split()]) == 0
    return capsys.readouterr().out


def test_table(capsys):
    text = output(capsys, "-n 100 -r 1e4 -D 3")
    row = next(line.split() for line in text.splitlines() if line.split()[:1] == ["3"])
    expected = [3, 9.417666e-4, 1 - 9.417666e-4, 9.630609e-4, 9.632821e-4]
    assert list(map(float, row)) == pytest.approx(expected, rel=1e-6)
    assert text.isascii() and "Theorem 2.1 does not apply: (6)" in text


@pytest.mark.parametrize("weights", ["-r 1000", "-r 1e3 --delta 1", "--weights 2 1X500,1x499"])
def test_json(capsys, weights):
    result = json.loads(output(capsys, f"-n 100 -D 3 --json {weights}"))
    assert result["r"] == 1000 and result["corr2"] == pytest.approx(0.1992848589274191)
    assert [row["degree"] for row in result["degrees"]] == [1, 2, 3]


def test_exact_values_and_missing_bounds(capsys):
    text = output(capsys, "-n 4 --weights 1,3/4,-1/2 -D 4 --exact")
    assert "= 703/1070" in text and "= 6011/972" in text and "The bounds need" in text
    assert len(output(capsys, "-n 1e600 -D 3 --exact")) > 2 * 4300


def test_plot(capsys, tmp_path):
    output(capsys, f"-n 1000 -D 2 --plot {tmp_path / 'panels.svg'}")
    assert "The rank that each degree reaches" in (tmp_path / "panels.svg").read_text("utf-8")


def test_the_panels_show_the_numbers():
    cells = sd.sweeps.grid(n=100, alpha=[1.0, 1.5], degree=[2, 3])
    rows = sd.sweeps.run(sd.lowdegree.curve_point, cells, workers=1)
    left, right = Figure().subplots(1, 2)
    curves = {line.get_label(): line for line in sd.plots.correlation_curves(rows, left).lines}
    assert curves["$D = 3$"].get_ydata()[1] == pytest.approx(0.1992848589274191)
    points = {line.get_label(): line for line in sd.plots.phase_diagram(ax=right).lines}
    assert points["top"].get_xydata()[-1] == pytest.approx([7, 10 / 7])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--tail 0", "is zero"),
        ("-k 2", "at least 3"),
        ("--entries most", "all, top, upper, tensor"),
        ("-D 9", "limit of 6"),
        ("-n many", "not a finite number"),
        ("-r 5 --weights 1,2", "there are 2 weights"),
        ("--weights 1,2,3 --plot", "must be equal"),
        ("--plot panels.txt", "format"),
    ],
)
def test_bad_input(capsys, line, message):
    assert main(["lowdegree", *line.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out
