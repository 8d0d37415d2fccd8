"""One epoch of any learner here: choose partners, collect, pay the rewards, update."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial

import numpy as np
import torch

from harness import Context, GameInterface, HarnessError, Member, Mixture, Network, Provenance, Rollout, Trainer
from harness.common.arrays import Array, Floats, Ints, States
from harness.episodes import humans, streams
from harness.game.codes import CLOCK
from harness.game.layouts import Layout
from harness_agents.checkpoints import part, prefixed
from harness_agents.experience import Experience, collect
from harness_agents.learner import Returns, RolloutLearner
from harness_agents.matchmaker import Matchmaker

Terms = Callable[[Experience, dict[str, Array]], Mapping[str, Floats]]


class RolloutTrainer(Trainer):
    def __init__(self, settings: RolloutLearner, context: Context, terms: Terms | None = None) -> None:
        """`terms` stands in for the learner's, for a reward that depends on more than this one policy."""
        self.settings, self.context = settings, context
        self.game: GameInterface = context.game
        self.terms = terms or settings.terms
        self.key = streams.root_key("training", context.seed, self.game.digest)
        self.epochs = 0
        self.returns: list[Returns] = []
        self.state: dict[str, Array] = {}

        rng = np.random.default_rng(self.key)
        with seeded(rng):
            self.agent = settings.agent(context, rng)
        cloned_from = context.partner.provenance if context.partner and settings.human_starts else Provenance()
        self.human_states = _human_states(cloned_from, context.game.layout) if cloned_from.data else None
        self.matchmaker = Matchmaker(settings, context)
        self.rollout = Rollout(context.game, *self._players(0.0), np.resize(context.seats, settings.envs), self.key)
        self.rollout.states[:] = self._new_starts(rng, settings.envs)
        # Stagger the clocks by whole rollouts, so that each epoch sees every stage of an episode.
        stages = max(1, self.game.horizon // settings.rollout_steps)
        self.rollout.states[:, CLOCK] = np.arange(settings.envs) // 2 % stages * settings.rollout_steps

    def epoch(self) -> dict[str, float]:
        settings, steps = self.settings, self.epochs * self.settings.epoch_steps
        progress, rng = steps / settings.steps, np.random.default_rng([self.key, self.epochs + 1])
        self.rollout.agent.policy, self.rollout.partner.policy = self._players(progress)
        experience = collect(self.rollout, settings.rollout_steps, partial(self._restart, rng))
        self.matchmaker.record(experience)
        rewards, metrics = self._pay(experience, steps)
        with seeded(rng):
            metrics |= self.agent.learn(experience, rewards, progress, rng)
        if others := self.matchmaker.others:
            metrics["warm_up"] = float(np.mean(experience.partner_members == len(others)))
        self.epochs += 1
        return {"steps": steps + settings.epoch_steps, **metrics}

    def network(self) -> Network | bytes:
        return self.agent.saved()

    def checkpoint(self) -> dict[str, Array]:
        history = np.frombuffer(json.dumps([self.epochs, self.returns]).encode(), np.uint8)
        own: dict[str, Array] = {"history": history, "tally": self.matchmaker.tally, **self.rollout.checkpoint()}
        return own | prefixed({"state": self.state, "agent": self.agent.checkpoint()})

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        self.epochs, self.returns = json.loads(checkpoint["history"].tobytes())
        self.state = part(checkpoint, "state")
        self.matchmaker.tally = checkpoint["tally"].copy()
        self.rollout.restore(checkpoint)
        self.agent.restore(part(checkpoint, "agent"))

    def _players(self, progress: float) -> tuple[Mixture, Mixture]:
        network = self.agent.current_policy()
        agent = Mixture(self.context.game, "in training", [Member(network)])
        return agent, self.matchmaker.partners(self.settings.itself(network, self.context, self.state), progress)

    def _restart(self, rng: np.random.Generator, rows: Ints) -> None:
        starts = self._new_starts(rng, len(rows))
        self.rollout.restart(rows, starts, *self.matchmaker.draw(self.rollout.partner.policy, rng, len(rows)))

    def _new_starts(self, rng: np.random.Generator, n: int) -> States:
        states = self.game.start(n)
        if self.human_states is not None:
            rows = np.flatnonzero(rng.random(n) < self.settings.human_starts)
            states[rows] = self.human_states[rng.integers(len(self.human_states), size=len(rows))]
        rows = np.flatnonzero(rng.random(n) < self.settings.random_starts)
        if len(rows):
            states[rows] = self.game.random_starts(len(rows), rng)
        states[:, CLOCK] = 0
        return states

    def _pay(self, experience: Experience, steps: int) -> tuple[Floats, dict[str, float]]:
        """r = sum of weight * term, where the extrinsic term is sparse + max(0, 1 - t / fade_steps) * stage."""
        settings = self.settings
        stage_share = settings.stage_share(steps)
        terms = {"extrinsic": experience.sparse + stage_share * experience.stage}
        for name, values in self.terms(experience, self.state).items():
            if np.shape(values) != experience.sparse.shape or not np.isfinite(values).all() or name in terms:
                raise HarnessError(
                    f"The reward term {name!r} needs a name of its own and a finite number for each step."
                )
            terms[name] = np.asarray(values, np.float32)
        weights = dict.fromkeys(terms, 1.0) | dict(settings.weights(self.epochs, self.returns))
        rewards = settings.reward_scale * np.sum([weights[name] * term for name, term in terms.items()], axis=0)

        def episode_return(values: Floats) -> float:
            return float(values.mean(dtype=np.float64)) * self.game.horizon

        score, stage = episode_return(experience.sparse), episode_return(experience.stage)
        returns = {name: episode_return(term) for name, term in terms.items()} | {"extrinsic": score + stage}
        self.returns = [*self.returns[-1:], returns]
        return rewards, {
            "score": score,
            "return/stage": stage,
            **{f"return/{name}": value for name, value in returns.items()},
            **{f"weight/{name}": float(weights[name]) for name in terms},
            "weight/stage": stage_share,
        }


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Seed the global generators, which modules and Tianshou draw from, and put them back afterwards."""
    seed, before = int(rng.integers(2**32)), np.random.get_state()
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(before)


@lru_cache(maxsize=8)
def _human_states(cloned_from: Provenance, layout: Layout) -> States | None:
    games = humans.games_behind(cloned_from, layout)
    return np.concatenate([game.played[0] for game in games]) if games else None
