"""What the server refuses. Every request goes to a server that the test started on loopback."""

import json
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from starlette.datastructures import Headers
from websockets.exceptions import ConnectionClosed, InvalidStatus

from harness.browser import guards, limits


@pytest.fixture
def get(held):
    return held.enter_context(httpx.Client(trust_env=False, timeout=60)).get


def close_code(page):
    with pytest.raises(ConnectionClosed) as closed:
        page.until("nothing")
    return closed.value.rcvd and closed.value.rcvd.code


def test_only_its_own_assets_are_served(serve, get):
    url = serve().url
    page = get(url)
    assert "<main>" in page.text
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert get(f"{url}main.js").headers["content-type"].startswith("text/javascript")
    for path in ("games/", "app.py", "static/main.js", "%2e%2e/app.py"):
        assert get(url + path).status_code == 404


def test_other_hosts_and_origins_are_refused(serve, visit, get):
    url = serve(allow_hosts=["Lab.example"]).url
    hosts = {"localhost:1": 200, "[::1]:1": 200, "lab.example": 200, "other.example": 403, "192.0.2.1": 403}
    assert {host: get(url, headers={"Host": host}).status_code for host in hosts} == hosts
    assert get(url, headers={"Origin": "http://other.example"}).status_code == 403
    for origin in (None, "null", "http://other.example", "http://127.0.0.1:1"):
        with pytest.raises(InvalidStatus, match="403"):
            visit(url, origin=origin)


def test_beyond_loopback_any_address_is_a_host_but_no_unknown_name():
    guard = guards.SameSite(None, [], any_address=True)
    assert guard.allows(Headers({"host": "192.0.2.1:80", "origin": "http://192.0.2.1:80"}), needs_origin=True)
    assert not guard.allows(Headers({"host": "a.example", "origin": "http://a.example"}), needs_origin=True)


def test_a_page_chooses_only_among_what_is_offered(serve, visit):
    page = visit(serve().url)
    for layout, seats in ((0, [None, 999]), (999, [None, 0]), (0, [None, None])):
        assert page.ask("start", layout=layout, seats=seats)["text"] == "This server does not offer that."


def test_malformed_and_oversized_messages_close_only_that_page(serve, visit):
    url = serve().url
    named = json.dumps({"type": "start", "layout": 0, "seats": [None, "runs/mine"]})
    for message in ("{", b"{}", '{"type": "press", "action": 6}', '{"type": "dance"}', named):
        (page := visit(url)).socket.send(message)
        assert close_code(page) == 1008
    (page := visit(url)).socket.send(" " * (limits.MESSAGE_BYTES + 1))
    assert close_code(page) in (1009, None)  # the close may come before the whole message has left
    assert visit(url).ask("hello")["type"] == "lobby"


def test_too_many_messages_close_the_page(serve, visit, monkeypatch):
    monkeypatch.setattr(guards, "monotonic", lambda: 0.0)
    page = visit(serve().url)
    for _ in range(limits.MESSAGE_BURST - 1):
        page.send("press", action=0)
    assert page.ask("hello")["type"] == "lobby"
    page.send("hello")
    assert close_code(page) == 1008


def test_games_and_pages_are_bounded_and_places_are_given_back(serve, visit, monkeypatch):
    monkeypatch.setattr(limits, "USUAL_GAMES", 1)
    monkeypatch.setattr(limits, "PAGES_PER_GAME", 2)
    url = serve(max_games=1, steps=20_000).url
    first, second = visit(url), visit(url)
    first.send("start", layout=0, seats=[None, 0])
    first.until("game")
    assert "Every kitchen is in use" in second.ask("start", layout=0, seats=[None, 0])["text"]
    assert close_code(visit(url)) == 1013
    first.ask("leave")
    second.send("start", layout=0, seats=[None, 0])
    assert second.until("game")["you"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bc_trian"], "Did you mean bc_train"),
        (["--step-ms", "0"], "step_ms must be a whole number from 10"),
        (["--port", "70000"], "port must be"),
        (["--host", ""], "--host is empty"),
        (["idle", "--study", "pilot.toml"], "A study's file sets its agents"),
        (["--study", "missing.toml"], "There is no file at missing.toml"),
    ],
)
def test_bad_options_fail_in_one_line(cli, arguments, message):
    result = cli("play", *arguments)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err


def test_a_taken_port_and_a_missing_extra_name_their_remedies(serve, cli, monkeypatch):
    assert "Choose another with --port" in cli("play", "--port", urlsplit(serve().url).port).err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "pip install 'overcooked-harness[play]'" in cli("play").err
