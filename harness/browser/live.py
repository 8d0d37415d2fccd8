"""One game in real time, on the same kernel and policies as the evaluator."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.browser import scenes
from harness.browser.clock import Clock
from harness.browser.cooks import Agent, Keyboard
from harness.browser.messages import Control, Hold, Press
from harness.browser.saving import GameFiles, Tick, TicksHeader
from harness.browser.scenes import Json
from harness.common.arrays import Ints, States
from harness.episodes import streams
from harness.episodes.recording import Recording, Seat
from harness.episodes.rollout import Move, Rollout
from harness.game.codes import CLOCK, DELIVER, OBSERVATIONS, STAY
from harness.game.engine import Game
from harness.policies.loading import load_policy
from harness.policies.mixture import Mixture
from harness.policies.provenance import Provenance

_COUNTDOWN_TICKS, _LONGEST_COUNTDOWN = 20, 3.0
_PATIENCE = 5.0  # seconds for an agent's thought, while the clock stands still anyway


@dataclass(frozen=True)
class Booking:
    game: Game
    policies: tuple[Mixture | None, Mixture | None]
    """None seats the person."""
    labels: tuple[str, str]
    """What the page calls each seat."""
    step_ms: int
    path: Path
    """Where the game is saved. If that holds a part of it already, it goes on from there."""

    def opening(self) -> Recording:
        first, second = (Seat(name=each.name if each else "human", human=not each) for each in self.policies)
        agents = [each for each in self.policies if each]
        own = Provenance(partners=tuple(each.name for each in agents), data=("recorded",))
        seen = own.including(each.provenance for each in agents)
        return Recording(self.game, self.game.start(1)[0], np.empty((0, 2), np.int64), (first, second), seen)


class Summary(NamedTuple):
    score: float
    soups: int
    missed_ticks: int
    resumes: int


class LiveGame:
    def __init__(self, booking: Booking, send: Callable[[Json], None]) -> None:
        self._booking, self._send, self._game = booking, send, booking.game
        # The key follows from the file's name, so a resumed game meets the same clone or seed again.
        key = streams.root_key("play", booking.path.parts[-2:])
        self._agents = {seat: Agent(each, seat, key) for seat, each in enumerate(booking.policies) if each}
        self._person = next((seat for seat in (0, 1) if seat not in self._agents), None)
        self._keyboard = Keyboard()
        self._clock = Clock(booking.step_ms / 1000)
        first, second = (self._agents[seat].member if seat in self._agents else None for seat in (0, 1))
        header = TicksHeader(step_ms=booking.step_ms, members=(first, second))
        self._files = GameFiles(booking.path, booking.opening(), header)
        states, outcome = self._files.earlier.played
        self._state = states[-1:].copy()
        self._score, self._soups = self._files.earlier.score, int((outcome.events == DELIVER).sum())

    def hear(self, message: Press | Hold | Control) -> None:
        if isinstance(message, Press):
            self._keyboard.press(message.action)
        elif isinstance(message, Hold):
            self._keyboard.held = message.action
        elif self._person is None:  # a person gets no extra time to think
            self._clock.control(message.type)

    async def play(self) -> Summary:
        try:
            await self._begin()
            while self._step < self._game.horizon:
                late = await self._clock.tick()
                if self._clock.paused:
                    await self._wait_for_agents()
                self._advance(late)
        finally:
            self._files.close()
            for agent in self._agents.values():
                agent.stop()
        ticks = self._files.ticks
        missed, resumes = sum(bool(each.missed) for each in ticks), sum(each.resumed for each in ticks)
        return Summary(self._score, self._soups, missed, resumes)

    @property
    def _step(self) -> int:
        return int(self._state[0, CLOCK])

    async def _begin(self) -> None:
        booking, earlier = self._booking, self._files.earlier
        for agent in self._agents.values():
            agent.start()
        self._think(earlier.played[0], np.vstack([[STAY, STAY], earlier.actions]))
        if self._step:
            await self._wait_for_agents()
        period = self._clock.period
        countdown = period if self._person is None else min(_COUNTDOWN_TICKS * period, _LONGEST_COUNTDOWN)
        facts = {"labels": booking.labels, "you": self._person, "kitchen": scenes.kitchen(self._game)}
        times = {"steps": self._game.horizon, "step_ms": booking.step_ms, "countdown_ms": countdown * 1000}
        self._send({"type": "game", **facts, **times, "frame": self._frame([])})
        self._clock.start(countdown)

    def _advance(self, late: float) -> None:
        chosen = [(self._agents.get(seat) or self._keyboard).action() for seat in (0, 1)]
        actions = np.array([[STAY if action is None else action for action in chosen]])
        tick = Tick(
            late_ms=round(late * 1000, 1),
            missed=tuple(seat for seat, action in enumerate(chosen) if action is None),
            resumed=0 < self._step == len(self._files.earlier.actions),
        )
        self._files.add(actions[0].tolist(), tick)
        outcome = self._game.step(self._state, actions)
        served = np.flatnonzero(outcome.events[0] == DELIVER).tolist()
        self._score, self._soups = self._score + float(outcome.reward[0]), self._soups + len(served)
        self._send(self._frame(served))
        if self._step < self._game.horizon:
            self._think(self._state, actions)

    def _frame(self, served: list[int]) -> Json:
        scene = scenes.scene(self._game.layout, self._state[0].tolist())
        return {"type": "frame", "step": self._step, "score": self._score, "served": served, **scene}

    def _think(self, states: States, last_actions: Ints) -> None:
        for seat, agent in self._agents.items():
            if agent.thought is None:
                thought = agent.think(states, last_actions)
                if self._person is None:
                    thought.add_done_callback(partial(self._show_thought, seat))

    def _show_thought(self, seat: int, thought: asyncio.Future[Move]) -> None:
        if not thought.cancelled() and not thought.exception():
            _, probabilities, actions = thought.result()
            shares = [round(each, 4) for each in probabilities[0].tolist()]
            self._send({"type": "thought", "seat": seat, "probabilities": shares, "action": int(actions[0])})

    async def _wait_for_agents(self) -> None:
        if thoughts := [agent.thought for agent in self._agents.values() if agent.thought]:
            await asyncio.wait(thoughts, timeout=_PATIENCE)


def warm_up() -> None:
    """Load or compile the kernels now. On their first use in a game, that would stall every clock."""
    game = Game()
    Rollout(game, load_policy("idle", game), load_policy("bc_train", game), np.array([0]), 0).step()
    for observation in OBSERVATIONS:
        game.observe(observation, game.start(1), 0)
    game.play_out(game.start(1)[0], np.empty((0, 2), np.int64))
