"""An epoch's play, as reward terms and the update see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness import Game, Mixture, Policy, Rollout
from harness.common.arrays import Array, Floats, Ints, States
from harness.episodes.rollout import by_seat, joint_actions
from harness.game.codes import CLOCK
from harness.policies.modifiers import unwrapped


class _Column[Kind](cached_property[Kind]):
    """An array that is put together from the steps only if it is asked for."""

    def __init__(self) -> None:
        super().__init__(lambda experience: experience.joined(self.attrname))


@dataclass
class Experience:
    """Each array has one row a step: all envs' first step, then all envs' second, and so on."""

    game: Game
    agent: Mixture
    partner: Mixture
    envs: int
    steps: list[dict[str, Array]]

    seats = _Column[Ints]()
    """The agent's seat."""
    states, next_states = _Column[States](), _Column[States]()
    observations, probabilities, actions = _Column[Array](), _Column[Floats](), _Column[Ints]()
    memories_before, memories = _Column[Floats](), _Column[Floats]()
    """The agent's, before and after the step."""
    partner_actions = _Column[Ints]()
    partner_members = _Column[Ints]()
    """Which member of `partner` was playing."""
    sparse = _Column[Floats]()

    def joined(self, name: str) -> Any:
        return np.concatenate([step[name] for step in self.steps])

    @cached_property
    def stage(self) -> Floats:
        """Stage rewards, unfaded and summed over the team."""
        of_seats: Floats = self.joined("stage")
        return of_seats[:, 0] + of_seats[:, 1]

    @cached_property
    def events(self) -> Array:
        """[n, 2]: what the agent and the partner did, as indices into `harness.game.codes.EVENTS`."""
        return by_seat(self.joined("events"), self.seats)

    @cached_property
    def last_actions(self) -> Ints:
        """[n, 2]: the agent's and the partner's, before the step."""
        return by_seat(self.joined("last_actions"), self.seats)

    @property
    def both_actions(self) -> Ints:
        """[n, 2]: the agent's and the partner's."""
        return np.column_stack([self.actions, self.partner_actions])

    @cached_property
    def at_horizon(self) -> Array:
        """Whether the step was the last of its episode."""
        return np.asarray(self.next_states[:, CLOCK] >= self.game.horizon)

    @cached_property
    def ends(self) -> Array:
        """Whether it was that, or its env's last in this epoch."""
        return np.asarray(self.at_horizon | (np.arange(len(self.actions)) >= len(self.actions) - self.envs))

    def next_observations(self, rows: Array) -> Array:
        return self.game.observe(self.agent.observation, self.next_states[rows], self.seats[rows])

    def memories_at(self, chosen: Array) -> Floats:
        """`memories[chosen]` for a mask, without putting the rest together."""
        by_step = zip(self.steps, chosen.reshape(-1, self.envs), strict=True)
        return np.concatenate([step["memories"][mask] for step, mask in by_step if mask.any()])

    def counterfactual(self, *, agent_stays: bool = False, partner_stays: bool = False) -> States:
        """The next states, had one player stayed while the other did what it really did."""
        stay, states = np.full_like(self.actions, self.game.stay), self.states.copy()
        own, other = stay if agent_stays else self.actions, stay if partner_stays else self.partner_actions
        self.game.step(states, joint_actions(own, other, self.seats))
        return states

    def agent_probabilities(self, states: States, *, agent_stayed: bool = False) -> Floats:
        """What the policy that collected this would do if the next states were `states`, one for each row."""
        observations = self.game.observe(self.agent.observation, states, self.seats)
        remembered = self.both_actions
        if agent_stayed:
            remembered[:, 0] = self.game.stay
        return self.agent.step(observations, remembered, self.memories)[0]

    def probabilities_of(self, other: Policy, memory: Floats | None = None) -> tuple[Floats, Floats]:
        """What another policy would have done in the agent's place, and its memory for the next epoch."""
        memory = other.initial_memory(self.envs) if memory is None else memory
        chances = []
        for step, ends in zip(self.steps, self.at_horizon.reshape(-1, self.envs), strict=True):
            probabilities, memory = other.step(
                step["observations"], by_seat(step["last_actions"], step["seats"]), memory
            )
            chances.append(probabilities)
            if ends.any():
                memory = memory * ~ends[:, None]
        return np.concatenate(chances), memory

    def partner_probabilities(self, states: States) -> Floats:
        """What each row's partner would do in `states`: with a new memory, no modifiers and no unstuck rule."""
        members = [replace(member, policy=unwrapped(member.policy)) for member in self.partner.members]
        plain = Mixture(self.game, self.partner.name, members)
        observations = self.game.observe(plain.observation, states, 1 - self.seats)
        stays = np.full((len(states), 2), self.game.stay)
        return plain.step(observations, stays, plain.memory_for(self.partner_members))[0]


def collect(rollout: Rollout, steps: int, restart: Callable[[Ints], None]) -> Experience:
    """Play `steps` steps in every env. `restart` is given the envs that have reached the horizon."""
    played, states = [], rollout.states.copy()
    for _ in range(steps):
        step: dict[str, Array] = {"seats": rollout.seats.copy(), "states": states}
        step |= {"last_actions": rollout.last_actions, "memories_before": rollout.agent.memory}
        step["partner_members"] = rollout.partner.policy.chosen(rollout.partner.memory)
        agent, partner, outcome = rollout.step()
        step["next_states"] = states = rollout.states.copy()
        step |= {"memories": rollout.agent.memory, "partner_actions": partner.actions, "sparse": outcome.reward}
        played.append(step | agent._asdict() | {"stage": outcome.stage, "events": outcome.events})
        if states[:, CLOCK].max() >= rollout.game.horizon:
            restart(np.flatnonzero(states[:, CLOCK] >= rollout.game.horizon))
            states = rollout.states.copy()
    return Experience(rollout.game, rollout.agent.policy, rollout.partner.policy, len(rollout.seats), played)
