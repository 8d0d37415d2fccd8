"""An epoch's play, as reward terms and the update see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from harness import Game, Network, Rollout
from harness.common.arrays import Array, Floats, Ints, States
from harness.episodes.rollout import by_seat, joint_actions
from harness.game.codes import CLOCK, STAY
from harness.policies.mixture import Mixture
from harness.policies.modifiers import unwrapped


@dataclass(frozen=True)
class Experience:
    """Each array has one row a step: all envs' first step, then all envs' second, and so on."""

    game: Game
    agent: Mixture
    partner: Mixture
    envs: int
    seats: Ints
    """The agent's seat."""
    states: States
    next_states: States
    observations: Array
    probabilities: Floats
    actions: Ints
    memories: Floats
    """The agent's, after the step. They have no columns unless it has a window."""
    partner_actions: Ints
    partner_members: Ints
    """Which member of `partner` was playing."""
    sparse: Floats
    stage: Floats
    """Stage rewards, unfaded and summed over the team."""
    events: Array
    """[n, 2]: what the agent and the partner did, as indices into `harness.game.codes.EVENTS`."""

    @property
    def both_actions(self) -> Ints:
        """[n, 2]: the agent's and the partner's."""
        return np.column_stack([self.actions, self.partner_actions])

    def counterfactual(self, *, agent_stays: bool = False, partner_stays: bool = False) -> States:
        """The next states, had one player stayed while the other did what it really did."""
        stay, states = np.full_like(self.actions, STAY), self.states.copy()
        own, other = stay if agent_stays else self.actions, stay if partner_stays else self.partner_actions
        self.game.step(states, joint_actions(own, other, self.seats))
        return states

    def agent_probabilities(self, states: States, *, agent_stayed: bool = False) -> Floats:
        """What the policy that collected this would do if the next states were `states`, one for each row."""
        observations = self.game.observe(self.agent.observation, states, self.seats)
        remembered = self.both_actions
        if agent_stayed:
            remembered[:, 0] = STAY
        return self.agent.step(observations, remembered, self.memories)[0]

    def probabilities_of(self, other: Network) -> Floats:
        """What another network of the agent's shape would have done in its place."""
        return other.act(other.read(self.memories) if other.architecture.window else self.observations)

    def partner_probabilities(self, states: States) -> Floats:
        """What each row's partner would do in `states`: with a new memory, no modifiers and no unstuck rule."""
        members = [replace(member, policy=unwrapped(member.policy)) for member in self.partner.members]
        plain = Mixture(self.game, self.partner.name, members)
        observations = self.game.observe(plain.observation, states, 1 - self.seats)
        return plain.step(observations, np.full((len(states), 2), STAY), plain.memory_for(self.partner_members))[0]


def collect(rollout: Rollout, steps: int, restart: Callable[[Ints], None]) -> Experience:
    """Play `steps` steps in every env. `restart` is given the envs that have reached the horizon."""
    rows = []
    for _ in range(steps):
        before = rollout.seats.copy(), rollout.states.copy()
        members = rollout.partner.policy.chosen(rollout.partner.memory)
        agent, partner, outcome = rollout.step()
        rows.append((*before, rollout.states.copy(), *agent, rollout.agent.memory, partner.actions, members, *outcome))
        finished = np.flatnonzero(rollout.states[:, CLOCK] >= rollout.game.horizon)
        if len(finished):
            restart(finished)
    seats, *columns, stage, events = map(np.concatenate, zip(*rows, strict=True))
    return Experience(
        *(rollout.game, rollout.agent.policy, rollout.partner.policy, len(rollout.seats), seats),
        *(*columns, stage[:, 0] + stage[:, 1], by_seat(events, seats)),
    )
