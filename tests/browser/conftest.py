"""Servers on free loopback ports, and pages for them. Every game here is test data."""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from websockets.sync.client import connect

import harness

PATIENCE = 60  # seconds. Only a failing test waits this long.
STUDY = """
consent = "May we record your moves?"
agents = ["random", "idle"]
steps = 6
step_ms = 10
practice_steps = 3

[[questions]]
name = "fluency"
text = "We worked well together."

[[questions]]
name = "comment"
text = "Anything else?"
kind = "text"
"""


class Page:
    """Speaks to the server as the page's script does, and keeps all that it hears."""

    def __init__(self, socket):
        self.socket, self.heard = socket, []

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def until(self, *kinds):
        while True:
            self.heard.append(message := json.loads(self.socket.recv(PATIENCE)))
            if message["type"] in kinds:
                return message
            assert message["type"] != "problem", message

    def ask(self, kind, **fields):
        """Send, and wait for the next screen or problem."""
        self.send(kind, **fields)
        return self.until("lobby", "consent", "full", "briefing", "questions", "done", "over", "problem")

    def all(self, kind):
        return [message for message in self.heard if message["type"] == kind]

    @property
    def tokens(self):
        return {message["study"]: message["token"] for message in self.all("token")}

    def finish_study(self, screen, answers=None):
        while screen["type"] != "done":
            if screen["type"] == "questions":
                screen = self.ask("answers", round=screen["round"], answers=answers or {"fluency": 4})
            else:
                screen = self.ask({"consent": "consent", "briefing": "begin"}[screen["type"]])
        return screen


@pytest.fixture
def held():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(held):
    def start(*policies, **options):
        return held.enter_context(harness.play(*policies, **{"port": 0, "wait": False} | options))

    return start


@pytest.fixture
def visit(held):
    def open_page(url, **options):
        options = {
            "origin": url.rstrip("/"),
            "proxy": None,
            "open_timeout": PATIENCE,
            "max_queue": None,
        } | options
        return Page(held.enter_context(connect(f"ws{url[4:]}socket", **options)))

    return open_page


@pytest.fixture
def study_file():
    """Write the small study, with each (old, new) replaced."""

    def write(*changes, name="pilot.toml"):
        text = STUDY
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        Path(name).write_bytes(text.encode())
        return Path(name)

    return write


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No Chromium. On Debian: apt-get install chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def tab(chromium):
    """A tab that must end with no script error, and with nothing fetched from anywhere but loopback."""
    faults = []
    with chromium.new_context(viewport={"width": 900, "height": 600}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda each: each.url.startswith("http://127.0.0.1:") or faults.append(each.url))
        yield page
    assert not faults
