"""One open page: what is sent to it, and the game that it is playing."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from harness.browser import limits
from harness.browser.live import Booking, LiveGame, Summary
from harness.browser.messages import Control, Hold, Message, Press
from harness.browser.scenes import Json
from harness.common.errors import HarnessError
from harness.display.tables import printable


class Close(NamedTuple):
    """Closes the page's socket."""

    code: int
    reason: str


class Host(Protocol):
    """What the server offers: free play, or a study."""

    folder: Path

    async def hear(self, visit: Visit, message: Message) -> None: ...

    def leave(self, visit: Visit) -> None: ...


class RunningGames:
    """The games that are running, of which there may be `limit`."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.tasks: set[asyncio.Task[None]] = set()


class Visit:
    def __init__(self, host: Host, games: RunningGames) -> None:
        self.outbox: asyncio.Queue[Json | Close] = asyncio.Queue()
        self._host, self._games, self._dismissed = host, games, False
        self._playing: tuple[LiveGame, asyncio.Task[None]] | None = None

    @property
    def playing(self) -> bool:
        return self._playing is not None and not self._playing[1].done()

    def send(self, message: Json) -> None:
        """Never waits, so a page that stops reading cannot hold back the clock."""
        if self.outbox.qsize() >= limits.UNSENT_MESSAGES:
            self.dismiss(Close(1013, "The connection is too slow."))
        elif not self._dismissed:
            self.outbox.put_nowait(message)

    def refuse(self, text: str) -> None:
        self.send({"type": "problem", "text": text})

    def dismiss(self, close: Close) -> None:
        if not self._dismissed:
            self._dismissed = True
            self.outbox.put_nowait(close)
            self.stop_game()
            self._host.leave(self)

    async def hear(self, message: Message) -> None:
        if self._dismissed:
            return
        if isinstance(message, Press | Hold | Control):
            if self._playing:
                self._playing[0].hear(message)
            return
        try:
            await self._host.hear(self, message)
        except (HarnessError, OSError) as error:
            self._fail(error)

    def start_game(self, booking: Booking, when_over: Callable[[Summary], None]) -> None:
        self.stop_game()
        if len(self._games.tasks) >= self._games.limit:
            self.refuse("Every kitchen is in use. Try again in a minute.")
        elif not self._dismissed:
            game = LiveGame(booking, self.send)
            task = asyncio.create_task(self._play(game, when_over))
            self._playing = game, task
            self._games.tasks.add(task)
            task.add_done_callback(self._games.tasks.discard)

    def stop_game(self) -> None:
        if self._playing:
            task, self._playing = self._playing[1], None
            task.cancel()
            self._games.tasks.discard(task)

    async def _play(self, game: LiveGame, when_over: Callable[[Summary], None]) -> None:
        try:
            when_over(await game.play())
        except (HarnessError, OSError) as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        # The cause may name an agent or a path, which a participant must not see.
        logging.getLogger("harness").error("%s", printable(str(error)))
        self.refuse("The server had to stop here. Its terminal says why.")
