"""The PettingZoo envs. Each player gets the team's sparse reward, and the horizon is a truncation."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv, ParallelEnv

from harness.common.arrays import Array, States
from harness.common.errors import HarnessError
from harness.envs.episode import Episode, Info, checked
from harness.envs.setup import METADATA, Options, Setup, checked_seed
from harness.game.codes import HORIZON, N_ACTIONS
from harness.game.engine import Game
from harness.game.layouts import LayoutLike

FIRST, SECOND = AGENTS = ("player_0", "player_1")


class _Kitchen:
    """All that the two PettingZoo interfaces share."""

    metadata: ClassVar[dict[str, Any]] = METADATA | {"is_parallelizable": True}

    def __init__(
        self,
        layout: LayoutLike = "cramped_room",
        observation: str = "features",
        rules: str | None = None,
        horizon: int = HORIZON,
        render_mode: str | None = None,
        *,
        max_cycles: int | None = None,
    ) -> None:
        """`max_cycles` is PettingZoo's name for `horizon`."""
        self.game = Game(layout, rules, horizon if max_cycles is None else max_cycles)
        setup = Setup(self.game, observation, render_mode)
        self.render_mode, self.possible_agents = render_mode, list(AGENTS)
        self.agents: list[str] = []
        self.observation_spaces = {agent: setup.observation_space() for agent in AGENTS}
        self.action_spaces: dict[str, Discrete[Any]] = {agent: Discrete(N_ACTIONS) for agent in AGENTS}
        self.state_space = setup.state_space()
        self._episode, self._rng = Episode(setup), np.random.default_rng()

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete[Any]:
        return self.action_spaces[agent]

    def state(self) -> States:
        """The whole game, in the form that `reset(options={"state": ...})` takes."""
        return np.array(self._episode.states[0])

    def render(self) -> Array | str | None:
        return self._episode.render()

    def close(self) -> None:
        self._episode.setup.close()

    def _begin(self, seed: int | None, options: Options) -> Array:
        if seed is not None:
            self._rng = np.random.default_rng(checked_seed(seed))
        observations = self._episode.reset(self._rng, options)
        self.agents = list(AGENTS)
        return observations

    def _infos(self) -> dict[str, Info]:
        return {FIRST: self._episode.info(0), SECOND: self._episode.info(1)}


class OvercookedParallelEnv(_Kitchen, ParallelEnv):  # type: ignore[misc]
    """Both players act at once."""

    def reset(self, seed: int | None = None, options: Options = None) -> tuple[dict[str, Array], dict[str, Info]]:
        return dict(zip(AGENTS, self._begin(seed, options), strict=True)), self._infos()

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]]:
        if FIRST not in actions or SECOND not in actions:
            self._episode.require_play()
            raise HarnessError(f"Give an action for both {FIRST} and {SECOND}.")
        observations, reward = self._episode.step(actions[FIRST], actions[SECOND])
        if over := self._episode.over:
            self.agents = []
        return (
            {FIRST: observations[0], SECOND: observations[1]},
            {FIRST: reward, SECOND: reward},
            {FIRST: False, SECOND: False},
            {FIRST: over, SECOND: over},
            self._infos(),
        )


class OvercookedEnv(_Kitchen, AECEnv):  # type: ignore[misc]
    """Players act in turn, and the kitchen moves once both have: player_1 cannot see player_0's choice."""

    def reset(self, seed: int | None = None, options: Options = None) -> None:
        self._observations = self._begin(seed, options)
        self.agent_selection, self.infos = FIRST, self._infos()
        self.rewards, self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0), dict.fromkeys(AGENTS, 0.0)
        self.terminations, self.truncations = dict.fromkeys(AGENTS, False), dict.fromkeys(AGENTS, False)

    def observe(self, agent: str) -> Array:
        return np.array(self._observations[AGENTS.index(agent)])

    def step(self, action: Any) -> None:
        if self._episode.over and self.agents:
            self._was_dead_step(action)
            return
        self._episode.require_play()
        if self.agent_selection == FIRST:
            self._first_action, self._cumulative_rewards[FIRST] = checked(action), 0.0
            self.agent_selection, self.rewards = SECOND, {FIRST: 0.0, SECOND: 0.0}
            return
        self._observations, reward = self._episode.step(self._first_action, action)
        self.rewards, self._cumulative_rewards = (
            {FIRST: reward, SECOND: reward},
            {FIRST: reward, SECOND: reward},
        )
        self.agent_selection, self.infos = FIRST, self._infos()
        if self._episode.over:
            self.truncations = dict.fromkeys(AGENTS, True)


env, parallel_env = OvercookedEnv, OvercookedParallelEnv
