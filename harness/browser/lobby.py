"""Free play: the page picks a layout and who cooks in each seat."""

import asyncio
import secrets
import time
from pathlib import Path

from harness.browser import scenes
from harness.browser.live import Booking, Summary
from harness.browser.messages import Hello, Look, Message, Plain, Start
from harness.browser.offers import Offers
from harness.browser.visits import Visit
from harness.episodes import recording


class Lobby:
    def __init__(self, offers: Offers, folder: Path, step_ms: int) -> None:
        self.folder, self._offers, self._step_ms = folder, offers, step_ms
        self._welcome = {
            "type": "lobby",
            "kitchens": [scenes.kitchen(game) for game in offers.games],
            "featured": offers.featured,
            "layout": offers.first_layout,
            "policies": [
                {"name": label, "group": offer.group, "description": offer.description}
                for label, offer in zip(offers.labels, offers.policies, strict=True)
            ],
        }

    async def hear(self, visit: Visit, message: Message) -> None:
        match message:
            case Hello() | Plain(type="leave"):
                visit.stop_game()
                visit.send(self._welcome)
            case Look(layout=layout) if layout < len(self._offers.games):
                playable = await asyncio.to_thread(self._offers.playable, layout)
                visit.send({"type": "playable", "layout": layout, "policies": playable})
            case Start() if booking := await asyncio.to_thread(self._book, message):
                visit.start_game(booking, lambda summary: self._finish(visit, booking, summary))
            case _:
                visit.refuse("This server does not offer that.")

    def leave(self, visit: Visit) -> None:
        """Nothing is kept about a page."""

    def _book(self, choice: Start) -> Booking | None:
        offers, agents = self._offers, {each for each in choice.seats if each is not None}
        if choice.layout >= len(offers.games) or not agents or agents - {*offers.playable(choice.layout)}:
            return None
        game = offers.games[choice.layout]
        first, second = (None if each is None else offers.load(each, choice.layout) for each in choice.seats)
        labels = first.name if first else "You", second.name if second else "You"
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{game.layout.name:.60}-{secrets.token_hex(4)}"
        # Apart, so that a clone of the people's games inherits nothing from agents that were only watched.
        path = self.folder / ("watched" if first and second else "played") / (name + recording.SUFFIX)
        return Booking(game, (first, second), labels, self._step_ms, path)

    def _finish(self, visit: Visit, booking: Booking, summary: Summary) -> None:
        saved = booking.path.relative_to(self.folder).as_posix()
        visit.send({"type": "over", **summary._asdict(), "file": saved})
