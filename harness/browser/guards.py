"""Whom the server answers, and how often."""

import ipaddress
from collections.abc import Iterable
from time import monotonic
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from harness.browser import limits


class SameSite:
    """Refuses other sites' pages: by Origin, and by Host, for a name that was pointed at this machine."""

    def __init__(self, app: ASGIApp, names: Iterable[str], any_address: bool) -> None:
        self._app, self._any_address = app, any_address
        self._names = {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.allows(Headers(scope=scope), needs_origin=scope["type"] == "websocket"):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            reason = "Wrong Host or Origin. To serve under another name, pass --allow-host NAME."
            await PlainTextResponse(reason, 403)(scope, receive, send)

    def allows(self, headers: Headers, needs_origin: bool) -> bool:
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if (origin or needs_origin) and origin not in (f"http://{host}", f"https://{host}"):
            return False
        try:
            name = urlsplit(f"//{host}").hostname or ""
            # No other site can be reached under a bare address of this machine.
            return name in self._names or ipaddress.ip_address(name).is_loopback or self._any_address
        except ValueError:
            return False


class RateLimit:
    """A token bucket for one page's messages."""

    def __init__(self) -> None:
        self._left, self._when = float(limits.MESSAGE_BURST), monotonic()

    def spend(self) -> bool:
        now = monotonic()
        earned = (now - self._when) * limits.MESSAGES_PER_SECOND
        self._left, self._when = min(self._left + earned, limits.MESSAGE_BURST) - 1, now
        return self._left >= 0
