"""The page itself, in real Chromium."""

import asyncio
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import harness
from harness.browser.clock import Clock
from harness.browser.study_report import study_report
from harness.game.codes import CLOCK, PLAYERS, POTS, STAY, TICKS_LEFT, X

MARKUP = "<b id=injected>bold</b> & co"


def click(tab, name):
    tab.get_by_role("button", name=name).click()


def press(tab, keys):
    for key in keys.split():
        tab.keyboard.press(key)


def wait_for_state(tab, pattern, reached):
    """The saved game, once its last state passes `reached`."""
    for _ in range(1500):
        for path in Path("games").rglob(pattern):
            if reached(harness.Recording.load(path).played[0][-1]):
                return path
        tab.wait_for_timeout(30)
    raise AssertionError("The game never got there.")


def test_cook_and_serve_a_soup_by_keyboard(serve, tab):
    tab.goto(serve("idle", steps=20_000, step_ms=20).url)
    click(tab, "Start cooking")
    expect(tab.locator(".cover")).to_have_attribute("hidden", "")
    # Far faster than the clock. Every walk ends at a wall, so a key that a busy machine holds does no harm.
    press(tab, "ArrowUp" + " ArrowLeft Space ArrowRight ArrowUp Space" * 3 + " a s Space w d w")
    path = wait_for_state(tab, "*.jsonl", lambda state: state[POTS + TICKS_LEFT] == 0)
    press(tab, "Space s d s Space")
    expect(tab.locator("#score")).to_have_text("20")
    click(tab, "Leave the game")
    expect(tab.get_by_role("button", name="Start cooking")).to_be_enabled()
    game = harness.replay(path)
    assert game.score == 20
    assert (game.actions[:, 0] != STAY).sum() >= 27


def test_a_held_key_keeps_walking_in_the_chosen_kitchen_and_seat(serve, tab):
    tab.goto(serve("idle", steps=20_000, step_ms=20).url)
    click(tab, "counter circuit"), click(tab, "Swap seats"), click(tab, "Start cooking")
    tab.wait_for_selector("#score")
    tab.keyboard.down("ArrowRight")
    path = wait_for_state(tab, "*.jsonl", lambda state: state[PLAYERS + 4 + X] == 6)
    assert harness.replay(path).game.layout.name == "counter_circuit"


def test_watch_pause_step_and_play_again(serve, tab, monkeypatch):
    # Each clock starts paused, so that no game can end before a slow machine has clicked.
    monkeypatch.setattr(Clock, "start", lambda clock, first_after: clock.control("pause"))
    tab.goto(serve("idle", "random", steps=3).url)
    click(tab, "Watch two agents")
    click(tab, "Start watching")
    click(tab, "Step")
    expect(tab.locator("#step")).to_have_text("step 1 of 3")
    expect(tab.get_by_role("button", name="Resume")).to_be_visible()
    expect(tab.locator(".blue .share")).to_have_text(["17%"] * 6)
    expect(tab.locator(".green .chosen")).to_have_text("stay100%")
    press(tab, "ArrowRight")
    expect(tab.locator("#step")).to_have_text("step 2 of 3")
    click(tab, "Resume")
    expect(tab.locator("#step")).to_have_text("step 3 of 3")
    click(tab, "Play again")
    expect(tab.get_by_role("button", name="Pause")).to_be_enabled()


@pytest.fixture
def halt_round_one(monkeypatch):
    """Stop the clock once, after three steps of round 1, so that a reload lands inside it on any machine."""
    tick, halted = Clock.tick, []

    async def halting(clock):
        games = [] if halted else Path("games").rglob("round1.jsonl")
        if any(len(harness.Recording.load(path).actions) == 3 for path in games):
            halted.append(clock)
            await asyncio.Event().wait()
        return await tick(clock)

    monkeypatch.setattr(Clock, "tick", halting)


def test_finish_a_study_across_a_reload_and_a_restart(serve, tab, study_file, halt_round_one):
    texts = [(old, MARKUP) for old in ("May we record your moves?", "We worked well together.")]
    path = study_file(*texts)
    server = serve(study=path)
    tab.goto(server.url)
    expect(tab.locator(".prose")).to_have_text(MARKUP)
    click(tab, "I agree"), click(tab, "Start the round")
    expect(tab.locator("h1")).to_have_text("Cook with Partner A")
    click(tab, "Start the round")
    wait_for_state(tab, "round1.jsonl", lambda state: state[CLOCK] == 3)
    tab.reload()
    click(tab, "Continue the round")

    expect(tab.locator("legend").first).to_have_text(MARKUP)
    tab.get_by_role("radio", name="6").check()
    tab.get_by_role("textbox").fill(MARKUP)
    server.stop()
    expect(tab.get_by_role("alert")).to_contain_text("Trying again")
    serve(study=path, port=urlsplit(server.url).port)
    expect(tab.get_by_role("alert")).to_be_hidden()
    click(tab, "Continue")

    expect(tab.locator("#place")).to_have_text("Round 2 of 2")
    click(tab, "Start the round")
    tab.get_by_role("radio", name="2").check()
    click(tab, "Continue")
    code = tab.locator("#code").inner_text()

    report = study_report("games/pilot")
    (person,) = report.participants
    assert person.code == code
    assert (person.played[1].resumes, person.played[1].answers) == (1, {"fluency": 6, "comment": MARKUP})
    agents = report.to_dict()["agents"]
    assert [each["ratings"]["fluency"]["mean"] for each in agents] == [6, 2]
    assert agents[0]["bc_test"] == harness.evaluate("random").overall.model_dump()

    tab.once("dialog", lambda dialog: dialog.accept())
    click(tab, "Hand over")
    click(tab, "I do not agree")
    expect(tab.locator("main")).to_contain_text("Nothing was recorded")
