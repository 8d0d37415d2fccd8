"""An epoch's play, as reward terms and the update see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from harness import Game, Rollout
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
    partner_actions: Ints
    partner_members: Ints
    """Which member of `partner` was playing."""
    sparse: Floats
    stage: Floats
    """Stage rewards, unfaded and summed over the team."""
    events: Array
    """[n, 2]: what the agent and the partner did, as indices into `harness.game.codes.EVENTS`."""

    def counterfactual(self, *, agent_stays: bool = False, partner_stays: bool = False) -> States:
        """The next states, had one player stayed while the other did what it really did."""
        stay, states = np.full_like(self.actions, STAY), self.states.copy()
        own, other = stay if agent_stays else self.actions, stay if partner_stays else self.partner_actions
        self.game.step(states, joint_actions(own, other, self.seats))
        return states

    def agent_probabilities(self, states: States) -> Floats:
        """What the policy that collected this would do in other `states`, one for each row."""
        return self._probabilities(self.agent, states, self.seats, np.zeros_like(self.seats))

    def partner_probabilities(self, states: States) -> Floats:
        """The same for each row's partner: with a new memory, no modifiers and no unstuck rule."""
        members = [replace(member, policy=unwrapped(member.policy)) for member in self.partner.members]
        plain = Mixture(self.game, self.partner.name, members)
        return self._probabilities(plain, states, 1 - self.seats, self.partner_members)

    def _probabilities(self, policy: Mixture, states: States, seats: Ints, members: Ints) -> Floats:
        observations = self.game.observe(policy.observation, states, seats)
        return policy.step(observations, np.full((len(states), 2), STAY), policy.memory_for(members))[0]


def collect(rollout: Rollout, steps: int, new_starts: Callable[[int], States]) -> Experience:
    """Play `steps` steps in every env. An env that reaches the horizon goes on from `new_starts`."""
    rows = []
    for _ in range(steps):
        states, members = rollout.states.copy(), rollout.partner.policy.chosen(rollout.partner.memory)
        agent, partner, outcome = rollout.step()
        rows.append((states, rollout.states.copy(), *agent, partner.actions, members, *outcome))
        finished = np.flatnonzero(rollout.states[:, CLOCK] >= rollout.game.horizon)
        if len(finished):
            rollout.restart(finished, new_starts(len(finished)))
    *columns, stage, events = map(np.concatenate, zip(*rows, strict=True))
    seats = np.tile(rollout.seats, steps)
    return Experience(
        *(rollout.game, rollout.agent.policy, rollout.partner.policy, len(rollout.seats), seats),
        *(*columns, stage[:, 0] + stage[:, 1], by_seat(events, seats)),
    )
