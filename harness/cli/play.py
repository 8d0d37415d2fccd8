"""The command that serves the browser game."""

import os
import sys
import webbrowser
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import harness
from harness.browser import limits
from harness.cli import output
from harness.cli.options import Board, TrustCode, Whole


def play(
    *policies: Annotated[str, Parameter(name="POLICY")],
    layout: list[str] | None = None,
    study: Path | None = None,
    steps: Whole | None = None,
    step_ms: Whole | None = None,
    out: Path | None = None,
    host: str = "127.0.0.1",
    port: Whole = 8000,
    allow_host: list[str] | None = None,
    max_games: Whole = limits.USUAL_GAMES,
    no_browser: bool = False,
    board: Board = None,
    trust_code: TrustCode = False,
    json: bool = False,
) -> None:
    """Cook with an agent in the browser, watch two agents, or run a study.

    Example: harness play bc_train --layout coordination_ring

    Args:
        policies: Policies to offer first. All partners and entries, ./runs and ./clones are offered too.
        layout: A layout's name or file to offer first. May be repeated.
        study: Run the study that this TOML file describes.
        steps: The length of a game. By default, 400.
        step_ms: Milliseconds in a step. By default, 150, as in the human games.
        out: Where games are saved. By default, games, or games/NAME for the study in NAME.toml.
        host: The address to listen on. With 0.0.0.0, anybody on your network can play.
        port: The port to listen on, or 0 for any free one.
        allow_host: A name under which others reach this server, such as a proxy's. May be repeated.
        max_games: How many games may run at once.
        no_browser: Do not open the page.
        json: Print the address and the folder as one JSON document.
    """
    with harness.play(
        *policies,
        layout=layout,
        study=study,
        steps=steps,
        step_ms=step_ms,
        out=out,
        host=host,
        port=port,
        allow_hosts=allow_host or (),
        max_games=max_games,
        board=board,
        trust_code=trust_code,
        wait=False,
    ) as server:
        if json:
            output.print_json({"url": server.url, "folder": str(server.folder)})
            sys.stdout.flush()
        output.say(f"Open {server.url} to play. Games are saved in {server.folder}. Ctrl+C stops the server.")
        if server.public:
            output.say("Anybody who can reach this machine can play, and the traffic is not encrypted.")
        if not no_browser and _has_desktop():
            webbrowser.open(server.url)
        server.wait()
    if study:
        output.say(f"For the results, run: harness report {server.folder}")


def _has_desktop() -> bool:
    """Without one, `webbrowser` would take over the terminal with a text browser."""
    windowed = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    return windowed and sys.stderr.isatty()


COMMANDS = (play,)
