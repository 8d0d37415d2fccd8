"""Who stands in a seat: a person at a keyboard, or an agent that thinks on a thread of its own."""

import asyncio
from collections import deque
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread

import numpy as np

from harness.browser import limits
from harness.common.arrays import Ints, States
from harness.episodes.rollout import Move, Player
from harness.game.codes import STAY
from harness.policies.mixture import Mixture


class Keyboard:
    """Each press gets a tick of its own, in order. Between presses, a held direction repeats."""

    def __init__(self) -> None:
        self.held = STAY
        self._presses: deque[int] = deque()

    def press(self, action: int) -> None:
        if len(self._presses) < limits.WAITING_PRESSES:
            self._presses.append(action)

    def action(self) -> int:
        return self._presses.popleft() if self._presses else self.held


class Agent:
    """Thinks between ticks. The clock never waits for it."""

    def __init__(self, policy: Mixture, seat: int, key: int) -> None:
        self._player = Player(policy, np.array([seat]), key, np.array([0]))
        self.member = int(policy.chosen(self._player.memory)[0])
        self.thought: asyncio.Future[Move] | None = None
        self._requests: SimpleQueue[tuple[Future[Move], States, Ints] | None] = SimpleQueue()

    def start(self) -> None:
        # A daemon, and no pool: a policy that hangs holds up neither another game nor the exit.
        Thread(target=self._work, name="agent", daemon=True).start()

    def stop(self) -> None:
        if self.thought:
            self.thought.cancel()
        self._requests.put(None)

    def think(self, states: States, last_actions: Ints) -> asyncio.Future[Move]:
        """Begin to choose a move for the last of `states`. Any before it only refresh the memory."""
        answer: Future[Move] = Future()
        self._requests.put((answer, states.copy(), last_actions.copy()))
        self.thought = asyncio.wrap_future(answer)
        return self.thought

    def action(self) -> int | None:
        """The chosen action, or None while it is still thinking. A late choice is played when it comes."""
        if self.thought is None or not self.thought.done():
            return None
        move, self.thought = self.thought.result(), None
        return int(move.actions[0])

    def _work(self) -> None:
        while request := self._requests.get():
            answer, states, last_actions = request
            if answer.set_running_or_notify_cancel():
                try:
                    for state, last in zip(states[:, None], last_actions[:, None], strict=True):
                        move = self._player.move(state, last)
                    answer.set_result(move)
                except Exception as error:
                    answer.set_exception(error)
