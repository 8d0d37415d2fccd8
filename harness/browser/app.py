"""The web application: a fixed set of assets, and one socket for each page."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from harness.browser import limits, scenes
from harness.browser.guards import RateLimit
from harness.browser.messages import MESSAGE
from harness.browser.visits import Close, Host, RunningGames, Visit

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_BROKE_THE_RULES, _TRY_LATER = 1008, 1013


def build_app(host: Host, max_games: int) -> Starlette:
    games = RunningGames(max_games)
    visits: set[Visit] = set()

    async def converse(socket: WebSocket) -> None:
        await socket.accept()
        if len(visits) >= limits.PAGES_PER_GAME * max(max_games, limits.USUAL_GAMES):
            await socket.close(_TRY_LATER, "The server is full.")
            return
        visits.add(visit := Visit(host, games))
        listening = asyncio.create_task(_listen(socket, visit))
        try:
            await _speak(socket, visit)
        finally:
            listening.cancel()
            visits.remove(visit)

    # Each asset is a route of its own, so no request's path ever reaches the file system.
    routes = [
        Route(path, Response(content, headers=_HEADERS, media_type=kind), methods=["GET"])
        for path, (content, kind) in _assets().items()
    ]
    return Starlette(routes=[*routes, WebSocketRoute("/socket", converse)])


def _assets() -> dict[str, tuple[bytes, str]]:
    sheet, names = scenes.sprite_sheet()
    assets = {
        f"/{path.name}": (path.read_bytes(), _TYPES[path.suffix]) for path in _STATIC.iterdir() if path.suffix in _TYPES
    }
    return assets | {
        "/": assets["/index.html"],
        "/icon.png": (scenes.icon(), "image/png"),
        "/sprites.png": (sheet, "image/png"),
        "/sprites.json": (json.dumps(names).encode(), "application/json"),
    }


async def _listen(socket: WebSocket, visit: Visit) -> None:
    rate_limit, close = RateLimit(), Close(1011, "The connection was lost.")
    try:
        while (event := await socket.receive())["type"] == "websocket.receive":
            if not rate_limit.spend():
                close = Close(_BROKE_THE_RULES, "The page sent too many messages.")
                break
            try:
                message = MESSAGE.validate_json(event.get("text") or "")
            except ValidationError:
                close = Close(_BROKE_THE_RULES, "The server did not understand the page.")
                break
            await visit.hear(message)
    finally:
        visit.dismiss(close)


async def _speak(socket: WebSocket, visit: Visit) -> None:
    # The page may be gone at any moment. Uvicorn says so with a RuntimeError once it has closed the socket.
    with suppress(WebSocketDisconnect, RuntimeError):
        while not isinstance(message := await visit.outbox.get(), Close):
            await socket.send_json(message)
        await socket.close(*message)
