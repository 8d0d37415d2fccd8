"""The tutorial's files and commands, as written, but for far fewer steps."""

import glob
import re
import shlex
import subprocess
import sys
import urllib.request
from pathlib import Path

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"


def words_of(command):
    return [each for word in shlex.split(command) for each in (glob.glob(word) if "*" in word else [word])]  # noqa: PTH207


def page_served_by(arguments):
    command = [sys.executable, "-m", "harness", *arguments, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.STDOUT, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://127\.0\.0\.1:\S+", line)))
            return urllib.request.urlopen(address, timeout=30).read().decode()
        finally:
            server.kill()


def test_the_tutorial_works_from_top_to_bottom(cli, monkeypatch):
    monkeypatch.setattr("harness.common.executors.core_count", lambda: 1)  # starting workers would take longer
    text, printed = TUTORIAL.read_text().replace("2_000_000", "6400"), {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.S):
        if language != "sh":
            Path(block.partition("\n")[0].removeprefix("# ")).write_text(block)
            continue
        for program, *arguments in map(words_of, block.splitlines()):
            if program == "python":
                exec(arguments[1])
            elif arguments[0] == "play":
                printed["play"] = page_served_by(arguments)
            else:
                done = cli(*arguments)
                assert done.status == 0, done.err
                printed[arguments[0]] = done.out + done.err
    assert list(printed) == ["sweep", "run", "report", "submit", "verify", "leaderboard", "crossplay", "play"]
    assert printed["sweep"].count("fine=") == 3
    assert "blocked" in printed["report"]
    assert "courteous is verified" in printed["verify"]
    assert "<title>" in printed["play"]
    assert all(Path("report", name).is_file() for name in re.findall(r"`(\S+\.(?:png|tex|md))`", text))
