"""A game's clock."""

import asyncio
from time import monotonic

from harness.browser import limits
from harness.common.errors import HarnessError


class Clock:
    """Ticks on a fixed schedule, so that small delays do not add up."""

    def __init__(self, period: float) -> None:
        self.paused = False
        self.period, self._due = period, 0.0
        self._steps_asked, self._woken = 0, asyncio.Event()

    def start(self, first_after: float) -> None:
        self._due = monotonic() + first_after

    def control(self, order: str) -> None:
        """`pause`, `resume`, or `step`: pause, and let one tick through."""
        self.paused = order != "resume"
        self._steps_asked = self._steps_asked + 1 if order == "step" else 0
        self._woken.set()

    async def tick(self) -> float:
        """Wait for the next tick, and return by how many seconds it came late."""
        await asyncio.sleep(self._due - monotonic())
        while self.paused:
            if self._steps_asked:
                self._steps_asked, self._due = self._steps_asked - 1, monotonic()
                return 0.0
            await self._wait_for_order()
        late = max(0.0, monotonic() - self._due)
        # After a stall, a rush of ticks to catch up would leave neither player time to act.
        self._due += self.period + (late if late > self.period / 2 else 0)
        return late

    async def _wait_for_order(self) -> None:
        self._woken.clear()
        try:
            async with asyncio.timeout(limits.PAUSE_SECONDS):
                await self._woken.wait()
        except TimeoutError:
            raise HarnessError("The game was paused for too long, and has ended. Start another.") from None
        self._due = monotonic()
