"""Free play, through the server's socket."""

import asyncio
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import harness
import harness_partners
from harness.browser import clock, limits
from harness.browser.cooks import Keyboard
from harness.browser.saving import read_ticks
from harness.game.codes import EAST, INTERACT, NORTH, SOUTH, STAY, WEST

OWN_KITCHEN = "XXPXXX\nO1  2O\nXDXXSX\n"
GATED = """
import time
from pathlib import Path
import numpy as np
from harness_partners.trivial import Random

class Gated(Random):
    probabilities = np.eye(6, dtype=np.float32)[1]

    def step(self, *given):
        while not Path(GATE).exists():
            time.sleep(0.01)
        return super().step(*given)

class Broken(Random):
    def step(self, *given):
        raise KeyError("secret")
"""


@pytest.fixture
def gate(tmp_path):
    """agents.py:Gated goes south, but thinks until this file exists."""
    path = tmp_path / "gate"
    Path("agents.py").write_text(f"GATE = {str(path)!r}\n{GATED}")
    yield path
    path.touch()


def test_a_played_game_replays_exactly_and_feeds_clone_on_an_own_layout(serve, visit, cli):
    Path("galley.txt").write_text(OWN_KITCHEN)
    page = visit(serve("scripted", layout="galley.txt", steps=120, step_ms=10).url)
    page.send("start", layout=0, seats=[0, None])
    presses = [EAST, INTERACT, SOUTH, NORTH, EAST]
    for action in presses:
        page.send("press", action=action)
    over = page.until("over")

    path = Path("games", over["file"])
    game = harness.replay(path)
    assert [action for action in game.actions[:, 1] if action != STAY] == presses
    shown = [[[chef["x"], chef["y"]] for chef in frame["chefs"]] for frame in page.all("frame")]
    assert shown == game.played[0][1:, [[1, 2], [5, 6]]].tolist()
    assert cli("replay", path, "--terminal", "--json").json["score"] == over["score"] == game.score
    assert [(seat.name, seat.human) for seat in game.seats] == [("scripted", False), ("human", True)]

    clones = harness.clone(games="games", seeds=1, workers=1)
    assert harness.load_policy(clones, "galley.txt").provenance.data == ("recorded",)
    lobby = visit(serve("clones/games", layout="galley.txt").url).ask("hello")
    assert lobby["policies"][0]["name"] == "games"


def test_a_game_is_saved_as_it_goes_with_what_its_agent_had_seen(serve, visit, tmp_path):
    page = visit(serve("bc_test", steps=20_000, step_ms=10).url)
    page.send("start", layout=0, seats=[None, 0])
    step = page.until("frame")["step"]
    (path,) = Path("games/played").glob("*.jsonl")
    game = harness.Recording.load(path)
    assert len(game.actions) >= step == 1
    assert game.provenance.data == ("recorded", "test")
    assert game.provenance.held_out
    assert str(tmp_path) not in path.read_text() + path.with_suffix(".ticks").read_text()


def test_what_run_writes_plays_in_a_new_process(small_runs, visit):
    run = small_runs["ppo"].folder
    options = ["--port", "0", "--steps", "10", "--step-ms", "10", "--json"]
    command = [sys.executable, "-m", "harness", "play", str(run), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads("".join(server.stdout.readline() for _ in range(4)))["url"]
            assert url.startswith("http://127.0.0.1:")
            page = visit(url)
            over = page.ask("start", layout=0, seats=[0, 0])
            assert page.all("game")[0]["labels"] == [run.name] * 2
            assert len(harness.replay(Path("games", over["file"])).actions) == 10
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
            assert "Traceback" not in server.stderr.read()
        finally:
            server.kill()


@pytest.mark.parametrize("entry", ["crowd", "e3t"])
def test_entries_that_remember_play_in_the_browser(serve, visit, entry):
    over = visit(serve(entry, steps=100, step_ms=10).url).ask("start", layout=0, seats=[0, 0])
    assert (harness.replay(Path("games", over["file"])).actions != STAY).sum() > 20


def test_the_game_goes_on_without_a_slow_agent_and_records_the_missed_ticks(serve, visit, gate):
    page = visit(serve("agents.py:Gated", steps=15, step_ms=10).url)
    over = page.ask("start", layout=0, seats=[None, 0])
    path = Path("games", over["file"])
    assert over["missed_ticks"] == 15
    assert [tick.missed for tick in read_ticks(path)] == [(1,)] * 15
    assert (harness.replay(path).actions == STAY).all()


def test_a_late_action_is_played_when_it_comes(serve, visit, gate):
    page = visit(serve("agents.py:Gated", steps=20_000, step_ms=10).url)
    page.send("start", layout=0, seats=[None, 0])
    assert page.until("frame")["chefs"][1]["y"] == 1
    gate.touch()
    while page.until("frame")["chefs"][1]["y"] == 1:
        pass
    (path,) = Path("games").rglob("*.jsonl")
    actions, ticks = harness.Recording.load(path).actions[:, 1], read_ticks(path)
    assert actions.tolist() == [STAY if tick.missed else SOUTH for tick in ticks[: len(actions)]]


def test_a_broken_agent_ends_only_its_own_game(serve, visit, gate, caplog):
    page = visit(serve("agents.py:Broken", "idle", steps=20_000, step_ms=10).url)
    problem = page.ask("start", layout=0, seats=[None, 0])
    assert "terminal" in problem["text"]
    assert "agents.py:Broken failed at agents.py" in caplog.text
    page.send("start", layout=0, seats=[None, 1])
    assert page.until("frame")["step"] == 1


def test_watching_pauses_steps_and_shows_the_probabilities(serve, visit):
    page = visit(serve("random", "idle", steps=3, step_ms=1000).url)
    page.send("start", layout=0, seats=[0, 1])
    for _ in range(3):
        page.send("step")
    over = page.until("over")
    first, second = ([each for each in page.all("thought") if each["seat"] == seat] for seat in (0, 1))
    assert first[0]["probabilities"] == [0.1667] * 6
    assert second[0]["probabilities"] == [0, 0, 0, 0, 1, 0]
    assert over["file"].startswith("watched/")
    played = harness.replay(Path("games", over["file"])).actions[:, 0]
    assert [thought["action"] for thought in first] == played.tolist()


def test_a_person_cannot_pause(serve, visit):
    page = visit(serve(steps=5, step_ms=10).url)
    page.send("start", layout=0, seats=[None, 0])
    assert page.ask("pause")["type"] == "over"
    assert not page.all("thought")


def test_no_press_is_lost_and_a_held_key_repeats_between_presses():
    keyboard = Keyboard()
    keyboard.held = WEST
    for action in (NORTH, INTERACT, INTERACT):
        keyboard.press(action)
    assert [keyboard.action() for _ in range(5)] == [NORTH, INTERACT, INTERACT, WEST, WEST]


def test_the_clock_keeps_its_schedule_but_does_not_rush_after_a_stall(monkeypatch):
    now, delays = [0.0], iter([0.1, 0.2, 5.0, 0.0])

    async def sleep(seconds):
        now[0] += seconds + next(delays)

    async def times():
        ticking = clock.Clock(period=1)
        ticking.start(first_after=3)
        return [(await ticking.tick(), now[0]) for _ in range(4)]

    monkeypatch.setattr(clock, "monotonic", lambda: now[0])
    monkeypatch.setattr(clock.asyncio, "sleep", sleep)
    assert np.allclose(asyncio.run(times()), [(0.1, 3.1), (0.2, 4.2), (5, 10), (0, 11)])


def test_a_game_left_paused_gives_up_its_place(serve, visit, monkeypatch):
    monkeypatch.setattr(limits, "PAUSE_SECONDS", 0.01)
    page = visit(serve(steps=3000, step_ms=10).url)
    page.send("start", layout=0, seats=[0, 0])
    assert page.ask("pause")["type"] == "problem"


def test_the_lobby_finds_runs_and_says_where_each_can_play(serve, visit, small_runs):
    Path("runs").mkdir()
    Path("runs/mine").symlink_to(small_runs["ppo"].folder)
    page = visit(serve().url)
    lobby = page.ask("hello")
    (run,) = (index for index, each in enumerate(lobby["policies"]) if each["group"] == "Runs")
    for layout, fits in ((0, True), (1, False)):
        page.send("look", layout=layout)
        assert (run in page.until("playable")["policies"]) == fits
    assert page.ask("start", layout=1, seats=[None, run])["type"] == "problem"


def test_a_named_policy_opens_on_its_own_layout(serve, visit):
    clone = harness_partners.BC_TRAIN / "coordination_ring" / "seed0.safetensors"
    lobby = visit(serve(clone).url).ask("hello")
    assert lobby["kitchens"][lobby["layout"]]["name"] == "coordination_ring"
    with pytest.raises(harness.HarnessError, match="made for coordination_ring, not for cramped_room"):
        serve(clone, layout="cramped_room")


@pytest.mark.parametrize("trusted", [False, True])
def test_an_entry_that_is_code_is_offered_and_run_only_with_trust(serve, visit, trusted):
    entry = Path("leaderboard/entries/coded")
    entry.mkdir(parents=True)
    (entry / "manifest.json").write_text('{"training": {}}')
    (entry / "policy.py").write_text("open('ran', 'w').close()\nfrom harness_partners.trivial import Idle as policy")
    page = visit(serve(trust_code=trusted).url)
    names = [each["name"] for each in page.ask("hello")["policies"]]
    page.send("look", layout=0)
    page.until("playable")
    assert ("coded" in names) == Path("ran").exists() == trusted
