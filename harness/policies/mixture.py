"""`Mixture`: what a policy's name stands for. One member plays each whole episode."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from harness.common import files
from harness.common.arrays import Array, Floats, Ints
from harness.common.errors import HarnessError, blame
from harness.game.engine import Game
from harness.policies.base import Policy
from harness.policies.provenance import Provenance
from harness.policies.stack import MAX_ROWS_EACH, Stack

_draws: ContextVar[Array | None] = ContextVar("draws", default=None)


@dataclass(frozen=True)
class Member:
    policy: Policy
    digest: str = ""
    """Equal digests play alike. It is empty for an object that cannot be recognised again."""
    provenance: Provenance = field(default_factory=Provenance)
    weight: float = 1.0
    sources: Mapping[str, bytes] = field(default_factory=dict)
    """If it is somebody's own Python, the files. It may read others, which its digest does not cover."""
    editable: bool = False
    """That Python is not an entry's, so its digest may change while it plays the same."""


def sharing(share: float, members: Sequence[Member]) -> list[Member]:
    """The members, with their weights scaled to add up to `share`."""
    total = sum(member.weight for member in members)
    return [replace(member, weight=share * member.weight / total) for member in members]


class Mixture(Policy):
    """Five clones, the seeds of a run, a weighted blend, or just one policy.

    With `replicates`, the members are samples of one method. An evaluation then plays each in turn, and
    its interval counts their spread.
    """

    def __init__(self, game: Game, name: str, members: Sequence[Member], replicates: bool = False) -> None:
        self.game, self.name, self.members, self.replicates = game, name, tuple(members), replicates
        wanted = {member.policy.observation for member in members}
        self.observation = wanted.pop() if len(wanted) == 1 else "state"
        weights = np.array([member.weight for member in members])
        self.shares = weights / weights.sum()
        self._widths = [self._member_memory(index, np.zeros(1)).shape[1] for index in range(len(members))]

    @cached_property
    def digest(self) -> str:
        digests = [member.digest for member in self.members]
        return files.digest(digests, self.shares.round(9).tolist(), self.replicates) if all(digests) else ""

    @property
    def cacheable(self) -> bool:
        """Whether the digest alone says how it plays."""
        return bool(self.digest) and not any(member.sources for member in self.members)

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance().including(member.provenance for member in self.members)

    def split(self) -> list[Mixture]:
        """Each replicate on its own."""
        if not self.replicates:
            return [self]
        return [Mixture(self.game, self.name, [replace(member, weight=1.0)]) for member in self.members]

    def initial_memory(self, n: int, draws: Array | None = None) -> Floats:
        """`draws`, uniform on [0, 1), choose each episode's member. Outside a rollout, that choice is unseeded."""
        if draws is None:
            inherited = _draws.get()
            draws = np.random.default_rng().random(n) if inherited is None else np.resize(inherited, n)
        return self.memory_for(np.searchsorted(self.shares.cumsum()[:-1], draws, side="right"), draws)

    def memory_for(self, chosen: Ints, draws: Array | None = None) -> Floats:
        """New memories that are played by the members numbered in `chosen`."""
        # Later digits of each draw go to any mixture that a member wraps.
        passed_on = np.zeros(len(chosen)) if draws is None else draws * 4096 % 1
        if len(self.members) == 1:
            return self._member_memory(0, passed_on)
        memory = np.zeros((len(chosen), 1 + max(self._widths)), np.float32)
        memory[:, 0] = chosen
        for index, width in enumerate(self._widths):
            if width and (rows := chosen == index).any():
                memory[rows, 1 : 1 + width] = self._member_memory(index, passed_on[rows])
        return memory

    def _member_memory(self, index: int, draws: Array) -> Floats:
        token = _draws.set(draws)
        try:
            memory = np.asarray(self.members[index].policy.initial_memory(len(draws)), np.float32)
        except Exception as error:
            raise blame(f"The policy {self.name}", error) from error
        finally:
            _draws.reset(token)
        if memory.ndim != 2 or len(memory) != len(draws):
            raise HarnessError(f"The policy {self.name} must give a memory shaped [n, any width], not {memory.shape}.")
        return memory

    def chosen(self, memory: Floats) -> Ints:
        """The number of the member that plays each row."""
        return memory[:, 0].astype(np.int64) if len(self.members) > 1 else np.zeros(len(memory), np.int64)

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        if len(self.members) == 1:
            return self._step_member(0, observation, last_actions, memory)
        if len(memory) == 1:
            return self._step_sorted([(int(memory[0, 0]), 1)], observation, last_actions, memory.copy())
        chosen = self.chosen(memory)
        counts = list(enumerate(np.bincount(chosen).tolist()))
        if (chosen[:-1] <= chosen[1:]).all():  # as in an evaluation
            return self._step_sorted(counts, observation, last_actions, memory.copy())
        order = chosen.argsort(kind="stable")
        probabilities, memory = self._step_sorted(
            counts, observation.take(order, 0), last_actions.take(order, 0), memory.take(order, 0)
        )
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return probabilities.take(back, axis=0), memory.take(back, axis=0)

    def _step_sorted(
        self, counts: list[tuple[int, int]], observation: Array, last_actions: Ints, memory: Floats
    ) -> tuple[Floats, Floats]:
        """Step each (member, count) on its run of rows, writing into `memory`."""
        probabilities, end = np.empty((len(memory), self.game.action_count), np.float32), 0
        if self._stack and len(counts) > 1:
            stacked = np.repeat(*np.transpose(counts[: self._stack.size]))
            if 0 < len(stacked) <= MAX_ROWS_EACH * self._stack.size:
                end, counts, own = len(stacked), counts[self._stack.size :], slice(1, 1 + self._widths[0])
                seen = self._as_seen_by(self._stack.observation, observation[:end])
                probabilities[:end], memory[:end, own] = self._stack.step(
                    stacked, seen, last_actions[:end], memory[:end, own]
                )
        for index, count in counts:
            if count:
                rows, own = slice(end, end + count), slice(1, 1 + self._widths[index])
                probabilities[rows], memory[rows, own] = self._step_member(
                    index, observation[rows], last_actions[rows], memory[rows, own]
                )
                end += count
        return probabilities, memory

    @cached_property
    def _stack(self) -> Stack | None:
        return Stack.of_first([member.policy for member in self.members])

    def _as_seen_by(self, encoding: str, observation: Array) -> Array:
        return observation if encoding == self.observation else self.game.observe(encoding, observation, 0)

    def _step_member(self, index: int, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        policy = self.members[index].policy
        observation = self._as_seen_by(policy.observation, observation)
        try:
            stepped = policy.step(observation, last_actions, memory)
            probabilities, after = (
                np.ascontiguousarray(stepped[0], np.float32),
                np.asarray(stepped[1], np.float32),
            )
        except Exception as error:
            raise blame(f"The policy {self.name}", error) from error
        if probabilities.shape != (expected := (len(memory), self.game.action_count)) or after.shape != memory.shape:
            raise HarnessError(
                f"The policy {self.name} must return probabilities shaped {expected} and memory "
                f"shaped {memory.shape}, not {probabilities.shape} and {after.shape}."
            )
        return probabilities, after
