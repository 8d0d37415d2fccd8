"""Uvicorn on a thread of its own, so that a script or a notebook can go on beside it."""

import errno
import ipaddress
import socket
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from threading import Thread
from typing import Self

import uvicorn

from harness.browser import limits
from harness.browser.app import build_app
from harness.browser.guards import SameSite
from harness.browser.visits import Host
from harness.common.errors import HarnessError

_SECONDS_TO_CLOSE = 2


class Server:
    """Serves at `url` until it is stopped, and saves games in `folder`. It is a context manager too."""

    def __init__(
        self, host: Host, address: tuple[str, int], names: Iterable[str], max_games: int, held: ExitStack
    ) -> None:
        """`held` is taken over, and released when the server stops."""
        listener = held.enter_context(_listen(*address))
        bound, port = ipaddress.ip_address(listener.getsockname()[0]), listener.getsockname()[1]
        shown = "localhost" if bound.is_unspecified else f"[{bound}]" if bound.version == 6 else bound
        self.url, self.folder, self.public = f"http://{shown}:{port}/", host.folder, not bound.is_loopback
        config = uvicorn.Config(
            SameSite(build_app(host, max_games), [address[0], *names], any_address=self.public),
            lifespan="off",
            # Anything below an error would log participants' addresses.
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws_max_size=limits.MESSAGE_BYTES,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=_SECONDS_TO_CLOSE,
        )
        config.load()
        self._uvicorn = uvicorn.Server(config)
        self._thread = Thread(target=self._uvicorn.run, args=([listener],), name="play", daemon=True)
        self._thread.start()
        self._held = held.pop_all()

    def wait(self) -> None:
        """Serve until Ctrl+C."""
        with self, suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                time.sleep(0.2)

    def stop(self) -> None:
        self._uvicorn.should_exit = True
        with self._held:
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # to a socket, no address means every address
        raise HarnessError("--host is empty. Give an address, such as 127.0.0.1.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise HarnessError(f"Port {port} is in use. Choose another with --port.") from error
        raise HarnessError(
            f"Cannot listen on {host!r:.80}, port {port}. Give --host an address of this machine, and --port "
            "a number from 1024."
        ) from error
    # Connections inherit it. Without it, a small message can wait 40 ms for the last one's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
