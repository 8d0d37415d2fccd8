"""Checkers for plug-ins. Each raises `CheckError` with the first fault that it finds."""

import os
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

from harness.common.arrays import Array
from harness.common.errors import CheckError, HarnessError
from harness.common.imports import pickled
from harness.episodes import behaviour
from harness.episodes.rollout import Rollout, by_seat
from harness.game.engine import Game
from harness.game.layouts import LayoutLike
from harness.policies.loading import PolicyLike, load_policy
from harness.policies.mixture import Mixture
from harness.training.jobs import Checkpoint, Job, Slice, train_alone, train_slice
from harness.training.learner import Learner
from harness.training.run import learner_code

_EPISODES, _STEPS = 8, 100


def check_policy(policy: PolicyLike, layout: LayoutLike = "cramped_room") -> None:
    """A partner gives probabilities, keeps to its memory, treats each row alone, and can go to a worker."""
    try:
        loaded = load_policy(policy, layout)
        rollout = Rollout(loaded.game, loaded, load_policy("random", layout), np.arange(_EPISODES) % 2, 0)
        for _ in range(_STEPS):
            _check_step(loaded, rollout)
            rollout.step()
        behaviour.checked(loaded)
    except HarnessError as error:
        raise CheckError(str(error)) from error
    _check_pickles(loaded, loaded.name)


def check_learner(
    agent: str | os.PathLike[str] | type[Learner], layout: LayoutLike = "cramped_room", **settings: Any
) -> list[dict[str, float]]:
    """A learner or a reward module trains, repeats itself for a seed, and resumes exactly. Returns its metrics.

    It trains three times for 20,000 steps, unless `settings` say otherwise. So does each member of its
    population, for its own steps.
    """
    try:
        kind = agent if isinstance(agent, type) else learner_code(os.fspath(agent)).target
        return train_alone(kind.with_settings({"steps": 20_000} | settings, kind.__name__), Game(layout), _check_job)[
            -1
        ].rows
    except HarnessError as error:
        raise CheckError(str(error)) from error


def check_reward(
    agent: str | os.PathLike[str] | type[Learner], layout: LayoutLike = "cramped_room", **settings: Any
) -> None:
    """`check_learner`, and besides, the module pays at least one term of its own."""
    rows: list[Mapping[str, float]] = list(check_learner(agent, layout, **settings))
    own = {name for row in rows for name, value in row.items() if name.startswith("return/") and value}
    _require(
        bool(own - {"return/stage", "return/extrinsic"}),
        "The reward module's terms are missing or always zero.",
    )


def _check_job(job: Job) -> Slice:
    _check_pickles(job, job.method)
    whole, again = (train_slice(job, None, float("inf")) for _ in range(2))
    _require(whole == again, f"{job.method} trains differently each time. Draw random numbers from context.seed.")
    outcome = train_slice(job, None, 0).outcome
    while isinstance(outcome, Checkpoint):
        outcome = train_slice(job, outcome, 0).outcome
    advice = "Keep what lasts from epoch to epoch in the reward's `state` or the trainer's checkpoint."
    _require(outcome == whole.outcome, f"{job.method} ends with another policy when it is resumed. {advice}")
    return whole


def _check_step(policy: Mixture, rollout: Rollout) -> None:
    observations = policy.game.observe(policy.observation, rollout.states, rollout.seats)
    arguments: list[Array] = [observations, by_seat(rollout.last_actions, rollout.seats), rollout.agent.memory]
    given = [each.copy() for each in arguments]
    first = [each.copy() for each in policy.step(*given)]
    _require(
        all(map(np.array_equal, given, arguments, strict=True)),
        f"{policy.name} changes its arguments. Copy them first.",
    )
    advice = "Return probabilities instead of sampling, and keep all state in the memory."
    _require(
        all(map(np.array_equal, first, policy.step(*given), strict=True)),
        f"{policy.name} answers differently each time. {advice}",
    )
    alone = policy.step(*(each[-1:] for each in given))
    same = all(np.allclose(whole[-1:], part, atol=1e-4) for whole, part in zip(first, alone, strict=True))
    _require(same, f"{policy.name} plays a row differently alone than in a batch. Treat each row separately.")


def _check_pickles(value: object, name: str) -> None:
    try:
        pickle.loads(pickled(value))
    except Exception as error:
        raise CheckError(
            f"{name} cannot be sent to a worker process ({error}). Give it a __reduce__ method."
        ) from error


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise CheckError(message)
