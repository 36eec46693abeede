"""What all commands do alike with their arguments."""

import json
from importlib.metadata import version

import pytest

from sosdecomp.cli.main import COMMANDS, main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("words", "message"),
    [
        *(
            ([*command.split(), "--seed", "-1"], "--seed: '-1' is not a whole number")
            for command in ("demo", "claims", "decompose T.npy", "sweep rank", "homework check .")
        ),
        (["claims", "unlift", "--report", ""], "--report: the path is empty"),
        (["lectures", ""], "the path is empty"),
        (["homework", "start", ""], "the path is empty"),
        (["lowdegree", "--plot", ""], "the path is empty"),
        (["decompose"], "FILE. See 'sosdecomp decompose --help'"),
        (["dekompose"], "invalid choice"),
    ],
)
def test_a_bad_argument_gets_one_line(capsys, folder, words, message):
    assert main(words) == 2
    out, err = capsys.readouterr()
    (line,) = err.splitlines()
    assert message in line and not out and not list(folder.iterdir())


def test_ids_may_stand_on_both_sides_of_an_option(capsys):
    assert main(["claims", "unlift", "--list", "--json", "expander"]) == 0
    listed = json.loads(capsys.readouterr().out)["claims"]
    assert [claim["id"] for claim in listed] == ["unlift", "expander"]


@pytest.mark.parametrize(
    "command", ["claims --list", "lowdegree -D 1", "sweep noise -d 2 --noise 0 --workers 1"]
)
def test_json_is_one_object_with_a_version(capsys, command):
    assert main([*command.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["version"] == 1


@pytest.mark.parametrize(
    ("command", "name"), [("lowdegree", "lowdegree.png"), ("sweep rank", "sweep-rank.png")]
)
def test_a_default_figure_keeps_a_picture_of_that_name(capsys, folder, command, name):
    (folder / name).write_text("mine")
    assert main([*command.split(), "--plot"]) == 2
    assert "--overwrite" in capsys.readouterr().err and (folder / name).read_text() == "mine"


@pytest.mark.parametrize("command", [*COMMANDS, "homework grade", "sweep rank"])
def test_help_is_ascii(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    out = capsys.readouterr().out
    assert out.startswith(f"usage: sosdecomp {command}") and out.isascii()


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"sosdecomp {version('sosdecomp')}\n"
