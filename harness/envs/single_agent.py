"""The Gymnasium env: one agent, with its partner inside."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from harness.common.arrays import Array, States
from harness.common.errors import whole_number
from harness.envs.episode import Episode, Info, checked
from harness.envs.setup import METADATA, Setup, checked_seed
from harness.episodes import behaviour
from harness.episodes.rollout import Player
from harness.game.codes import HORIZON, N_ACTIONS
from harness.game.engine import Game
from harness.game.layouts import LayoutLike
from harness.policies.loading import PolicyLike, load_policy, record_policy
from harness.policies.usage import watching


class OvercookedGymEnv(gymnasium.Env[Array, Any]):
    """Each reset draws the partner's clone and, unless `seat` is given, the agent's seat.

    This env is for training, so it refuses a held-out partner unless `allow_held_out` is set.
    """

    metadata = METADATA

    def __init__(
        self,
        partner: PolicyLike = "bc_train",
        layout: LayoutLike = "cramped_room",
        observation: str = "features",
        rules: str | None = None,
        horizon: int = HORIZON,
        render_mode: str | None = None,
        *,
        seat: int | None = None,
        allow_held_out: bool = False,
    ) -> None:
        self.game = Game(layout, rules, horizon)
        setup = Setup(self.game, observation, render_mode)
        with watching(allow_held_out) as usage:
            self.partner = behaviour.checked(load_policy(partner, self.game))
            record_policy(self.partner)
        self.provenance = usage.provenance
        """What an agent that trains here has seen. Pass it to `save_policy`."""
        self.observation_space, self.action_space = (
            setup.observation_space(),
            gymnasium.spaces.Discrete(N_ACTIONS),
        )
        self.render_mode, self._episode = render_mode, Episode(setup)
        self._seats = (0, 1) if seat is None else (whole_number("seat", seat, 0, 1),)
        arguments = {"partner": partner, "layout": layout, "observation": observation, "rules": rules}
        arguments |= {"horizon": horizon, "seat": seat, "allow_held_out": allow_held_out}  # type: ignore[dict-item]
        self.spec = EnvSpec("harness/overcooked-v0", "harness:gym_env", kwargs=arguments)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, Info]:
        super().reset(seed=checked_seed(seed))
        observations = self._episode.reset(self.np_random, options)
        self.seat, key = int(self.np_random.choice(self._seats)), int(self.np_random.integers(2**62))
        self._player = Player(self.partner, np.array([1 - self.seat]), key, np.zeros(1, np.int64))
        return observations[self.seat], self._info()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        episode, action = self._episode, checked(action)
        episode.require_play()
        other = self._player.move(episode.states, episode.actions).actions[0]
        observations, reward = episode.step(other, action) if self.seat else episode.step(action, other)
        return observations[self.seat], reward, False, episode.over, self._info()

    def state(self) -> States:
        return np.array(self._episode.states[0])

    def render(self) -> Any:
        return self._episode.render()

    def close(self) -> None:
        self._episode.setup.close()

    def _info(self) -> Info:
        own, other = self._episode.info(self.seat), self._episode.info(1 - self.seat)
        return own | {
            "partner_event": other["event"],
            "partner_stage_reward": other["stage_reward"],
            "seat": self.seat,
        }


gym_env = OvercookedGymEnv
