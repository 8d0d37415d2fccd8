import subprocess
import sys

import pytest

from harness.cli import app, output
from harness.common.files import to_csv
from harness.display.tables import Table

SLOW_MODULES = ("numba", "torch", "tianshou", "pandas", "matplotlib", "pettingzoo")


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("run --agent bdc", 2, "bcd"),
        ("run --partner bc_tset", 2, "bc_test"),
        ("run --train-partner scriptd", 2, "scripted"),
        ("run --layout cramped", 2, "cramped_room"),
        ("run --set discont=0.9", 2, "discount"),
        ("run --preset papr", 2, "paper"),
        ("eval bc_train@nosy", 2, "noisy"),
        ("crossplay idle randm", 2, "random"),
        ("replay scriptd", 2, "scripted"),
        ("clone --layout ring", 2, "coordination_ring"),
        ("list agnts", 2, "agents"),
        ("list partners", 0, ""),
        ("list layouts", 0, ""),
        ("leaderboard", 0, ""),
        ("--help", 0, ""),
    ],
)
def test_names_are_checked_before_any_slow_import(command, status, said):
    code = f"import sys, harness.cli; sys.modules.update(dict.fromkeys({SLOW_MODULES})); sys.exit(harness.cli.main())"
    done = subprocess.run([sys.executable, "-c", code, *command.split()], capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, bool(said))
    assert said in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"run --{option}={value}"
            for option in ("steps", "seeds", "episodes", "workers")
            for value in (0, -1, "nan", 10**30)
        ),
        *(
            f"run --set {setting}"
            for setting in ("discount=nan", "clip=inf", "envs=10000000", "hidden=[0]", "steps=true", "clip")
        ),
        "run --seed=-1",
        "run --device tpu",
        "run --config missing.toml",
        "run --agent missing.py:Agent",
        "run --nonsense",
        "eval idle --episodes 0",
        "eval idle --seed=-1",
        "eval missing/run",
        "eval . ",
        "eval bc_train@clone=5",
        "eval bc_train --layout corridor",
        "crossplay",
        "report",
        "report .",
        "replay idle --seat 2",
        "replay idle --out x.mp4",
        "clone --split tran",
        "clone --games .",
        "leaderboard --format pdf",
        "leaderboard --board missing",
        "verify nobody",
        "submit --name empty",
        "sweep missing.toml",
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, tmp_path, command):
    done = cli(*command.split())
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1 + command.startswith("submit"))
    assert not list(tmp_path.iterdir())


def test_an_unwritable_folder_is_reported_before_training(cli, tmp_path):
    (tmp_path / "file").touch()
    done = cli("run", "--out", "file/runs")
    assert (done.status, len(done.err.splitlines())) == (2, 1)


@pytest.mark.parametrize("command", [name for name in app if not name.startswith("-")])
def test_every_help_has_an_example(capsys, command):
    app([command, "--help"])
    assert f"harness {command} " in capsys.readouterr().out.partition("Example")[2].replace("\n", " ")


def test_list(cli):
    listed = {what: cli("list", what, "--json").json["items"] for what in ("agents", "partners", "layouts")}
    assert {"ppo", "causal", "bcd", "sp"} <= {each["name"] for each in listed["agents"]}
    assert all(each["name"] in cli("list", "partners").out for each in listed["partners"])
    assert all(each["description"] for items in listed.values() for each in items)


def test_text_stays_text():
    table = Table(["a_b"], [["<b>|[x](y) $1 \\input\n\x1b[31m"]])
    assert table.markdown().splitlines()[::2] == ["| a_b |", r"| \<b\>\|\[x\](y) \$1 \\input  \[31m |"]
    assert r"\$1 \textbackslash{}input" in table.latex()
    assert to_csv(["name"], [["=1+1"], [-2]]) == "name\n'=1+1\n-2\n"


def test_a_wide_table_is_shown_in_parts_and_no_cell_is_broken(capsys, monkeypatch):
    monkeypatch.setattr(output, "_UNLIMITED", 40)
    output.print_table(Table(["name", *"abcdef"], [["mine", *(f"{n}00.0 ± 1.0" for n in range(1, 7))]]))
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("mine")]
    assert [row.count("00.0 ± 1.0") for row in rows] == [2, 2, 2]
